# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: sshmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHMachine
    plural: sshmachines
    shortNames:
    - sshm
    singular: sshmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.claim.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.providerID
      name: Provider ID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The infrastructure of one Machine. An SSHMachine claims an SSHHost and runs the
          Machine's bootstrap data there. When the SSHMachine is deleted, the host is
          cleaned.
        properties:
          spec:
            default: {}
            description: Which host to claim, and how to run the bootstrap data there.
            properties:
              claim:
                description: The SSHHost that this SSHMachine has chosen. The controller writes this field.
                properties:
                  host:
                    description: The SSHHost's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  id:
                    description: >-
                      A random value. The SSHMachine holds the host while the SSHHost's
                      `spec.claim.id` has the same value.
                    maxLength: 64
                    pattern: ^[a-z0-9]{8,64}$
                    type: string
                  started:
                    description: True if the bootstrap data may have started to run on the host.
                    type: boolean
                required:
                - host
                - id
                type: object
              commandFailurePolicy:
                description: >-
                  What happens when a `bootcmd` or `runcmd` entry fails. `Fail` (the default)
                  ends the bootstrap. `Continue` carries on as cloud-init would, unless the entry runs
                  kubeadm.
                enum:
                - Fail
                - Continue
                type: string
              hostSelector:
                description: >-
                  Selects the SSHHosts that may be claimed, by their labels. If unset, every
                  SSHHost in the namespace matches.
                properties:
                  matchExpressions:
                    description: Further tests of an object's labels.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          maxLength: 16
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: operator must be In, NotIn, Exists or DoesNotExist
                        rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that an object must have, with these values.
                    maxProperties: 64
                    type: object
                type: object
              installPolicy:
                description: "`IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs, packages, images, kernel settings, swap and the firewall to you."
                enum:
                - IfNeeded
                - Never
                type: string
              providerID:
                description: "`ssh://<SSHHost>/<claim ID>`. The controller writes it once the bootstrap data has run."
                maxLength: 512
                minLength: 1
                type: string
              retries:
                description: >-
                  How many times a worker's bootstrap was restarted after an interruption. The
                  controller writes this field.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              swap:
                description: "`TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may."
                enum:
                - TurnOff
                - NoSwap
                - LimitedSwap
                type: string
            type: object
            x-kubernetes-validations:
            - message: providerID and claim cannot change once the machine is provisioned
              rule: "!has(oldSelf.providerID) || (has(self.providerID) && self.providerID == oldSelf.providerID && (!has(oldSelf.claim) || (has(self.claim) && self.claim == oldSelf.claim)))"
          status:
            description: What the controller last observed.
            properties:
              addresses:
                description: The host's name and addresses.
                items:
                  description: One address of a server.
                  properties:
                    address:
                      description: The IP address or name.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: The type of address.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                maxItems: 256
                type: array
              conditions:
                description: "`Ready` gives the current step, or what went wrong. `NodeLinked` says whether the Node has the ProviderID. `CapacityAvailable` is False while the SSHMachine waits for a host. `InMaintenance` is present while the SSHHost has an active `spec.maintenance`."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureDomain:
                description: The host's failure domain.
                maxLength: 256
                minLength: 1
                type: string
              initialization:
                description: Whether the bootstrap data has run.
                properties:
                  provisioned:
                    description: True once the provider has provisioned the infrastructure.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              operations:
                description: The in-place operations that the host supports.
                items:
                  enum:
                  - Update
                  - Repair
                  - Maintenance
                  - Roll
                  type: string
                maxItems: 16
                type: array
              update:
                description: The progress of the Machine's in-place update.
                properties:
                  id:
                    description: The update's ID.
                    type: string
                  message:
                    description: The step, and after a failure the end of its log.
                    type: string
                  state:
                    description: "`Preparing` and `Prepared` leave the server as it is. `Running` ends in `Succeeded`, `RolledBack` or `Failed`."
                    enum:
                    - Preparing
                    - Prepared
                    - Running
                    - Succeeded
                    - RolledBack
                    - Failed
                    type: string
                required:
                - id
                - state
                type: object
              versionObstacles:
                description: Why the host cannot be upgraded in place to some Kubernetes versions.
                items:
                  description: A reason why a server cannot be upgraded to some Kubernetes versions.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    versions:
                      description: The range of those versions, such as `>=1.35`.
                      type: string
                  required:
                  - message
                  - versions
                  type: object
                maxItems: 64
                type: array
            type: object
        title: SSHMachine
        type: object
    served: true
    storage: true
    subresources:
      status: {}
