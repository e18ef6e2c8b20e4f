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
    cluster.x-k8s.io/provider: cluster-api
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: machines.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Machine
    plural: machines
    shortNames:
    - ma
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.nodeRef.name
      name: Node Name
      type: string
    - jsonPath: .spec.providerID
      name: Provider ID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].status
      name: Up-to-date
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Waiting
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.version
      name: Version
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          One server that becomes one Node. Its bootstrap data says what to run, and its
          infrastructure machine says where.
        properties:
          spec:
            description: The desired state of the Machine.
            properties:
              bootstrap:
                description: Where the data that turns the server into a Node comes from.
                properties:
                  configRef:
                    description: "The object that makes the data, such as a KubeadmConfig. In a template: the template for that object."
                    properties:
                      apiGroup:
                        description: The object's API group, without a version.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      kind:
                        description: The object's kind.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      name:
                        description: The object's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - apiGroup
                    - kind
                    - name
                    type: object
                  dataSecretName:
                    description: >-
                      The Secret whose `value` key holds the data. Nothing is provisioned until it is
                      set. It is copied once from the object in `configRef`, or you set it yourself.
                    maxLength: 253
                    minLength: 0
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set bootstrap.configRef, or bootstrap.dataSecretName to bring your own data
                  rule: has(self.configRef) || has(self.dataSecretName)
              clusterName:
                description: The Cluster that the Machine belongs to. It cannot change.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot change; create a new object for the other cluster
                  rule: self == oldSelf
              deletion:
                description: Time limits for the steps of deleting the Machine.
                properties:
                  nodeDeletionTimeoutSeconds:
                    description: >-
                      For how many seconds to retry deleting the Node. The default is 10; 0 means no
                      limit.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  nodeDrainTimeoutSeconds:
                    description: How many seconds to spend draining the Node. 0 or unset means no limit.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  nodeVolumeDetachTimeoutSeconds:
                    description: >-
                      How many seconds to wait for the Node's volumes to detach. 0 or unset means no
                      limit.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                type: object
              failureDomain:
                description: The failure domain to place the Machine in.
                maxLength: 256
                minLength: 1
                type: string
              infrastructureRef:
                description: "The object that provides the server, such as an SSHMachine. In a template: the template for that object."
                properties:
                  apiGroup:
                    description: The object's API group, without a version.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  kind:
                    description: The object's kind.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
              minReadySeconds:
                description: >-
                  How many seconds the Machine must stay ready before it counts as available. The
                  default is 0.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              providerID:
                description: >-
                  Copied from the infrastructure machine. The Node with the same value belongs to
                  this Machine.
                maxLength: 512
                minLength: 1
                type: string
              readinessGates:
                description: Further conditions of the Machine that its `Ready` condition depends on.
                items:
                  description: A further condition that must be in its good state.
                  properties:
                    conditionType:
                      description: The type of the condition, which some other controller sets on the same object.
                      maxLength: 316
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                    polarity:
                      description: "`Positive` (the default) if True is the good state, `Negative` if False is."
                      enum:
                      - Positive
                      - Negative
                      type: string
                  required:
                  - conditionType
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - conditionType
                x-kubernetes-list-type: map
              taints:
                description: Taints to put on the Node.
                items:
                  description: A taint for a Machine's Node.
                  properties:
                    effect:
                      description: What happens to Pods that do not tolerate it.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: The taint's key.
                      maxLength: 317
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                      type: string
                    propagation:
                      description: "`Always` keeps the taint on the Node; `OnInitialization` sets it once and lets others remove it."
                      enum:
                      - Always
                      - OnInitialization
                      type: string
                    value:
                      description: The taint's value.
                      maxLength: 63
                      minLength: 1
                      pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                      type: string
                  required:
                  - effect
                  - key
                  - propagation
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: >-
                    Kubernetes or Cluster API manages a taint with one of these keys; use a key
                    under your own domain
                  rule: >-
                    self.all(taint, taint.key == 'node.kubernetes.io/out-of-service' ||
                    !(taint.key.startsWith('node.kubernetes.io/') ||
                    taint.key.startsWith('node.cloudprovider.kubernetes.io/') || taint.key in ['node.cluster.x-k8s.io/uninitialized',
                    'node.cluster.x-k8s.io/outdated-revision', 'node-role.kubernetes.io/master']))
              version:
                description: The Kubernetes version, such as `v1.34.3`.
                maxLength: 256
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: write all three numbers of the Kubernetes version, as in v1.34.3
                  rule: >-
                    self.matches('^v?(0|[1-9][0-9]{0,8})([.](0|[1-9][0-9]{0,8})){2}(-(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)([.](0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*))*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')
            required:
            - bootstrap
            - clusterName
            - infrastructureRef
            type: object
          status:
            description: What the controllers last observed.
            properties:
              addresses:
                description: The server's addresses, from the infrastructure machine.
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
              certificatesExpiryDate:
                description: When the certificates of a control-plane Machine expire.
                format: date-time
                type: string
              conditions:
                description: "`Ready` sums up the Machine; `Waiting` or `Stalled` says why it makes no progress."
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
              deletion:
                description: When the steps of the deletion began.
                properties:
                  nodeDeletionStartTime:
                    description: When the first attempt to delete the Node was made.
                    format: date-time
                    type: string
                  nodeDrainStartTime:
                    description: When the drain began.
                    format: date-time
                    type: string
                  waitForNodeVolumeDetachStartTime:
                    description: When the wait for volumes to detach began.
                    format: date-time
                    type: string
                  waitForPreDrainHookStartTime:
                    description: When the wait for pre-drain hooks began.
                    format: date-time
                    type: string
                  waitForPreTerminateHookStartTime:
                    description: When the wait for pre-terminate hooks began.
                    format: date-time
                    type: string
                type: object
              failureDomain:
                description: The failure domain that the server is really in.
                maxLength: 256
                minLength: 1
                type: string
              initialization:
                description: The completed steps of the initial provisioning. They never revert.
                properties:
                  bootstrapDataSecretCreated:
                    description: The bootstrap data exists.
                    type: boolean
                  infrastructureProvisioned:
                    description: >-
                      The infrastructure provider has reported the server as provisioned, with a
                      ProviderID.
                    type: boolean
                type: object
              lastUpdated:
                description: When `phase` last changed.
                format: date-time
                type: string
              nodeInfo:
                description: What that Node reports about itself.
                properties:
                  architecture:
                    description: Such as `amd64`.
                    type: string
                  bootID:
                    description: Differs after each boot.
                    type: string
                  containerRuntimeVersion:
                    description: The container runtime's name and version.
                    type: string
                  kernelVersion:
                    description: The running kernel's release.
                    type: string
                  kubeProxyVersion:
                    description: Empty with current kubelets.
                    type: string
                  kubeletVersion:
                    description: The version that the kubelet reports.
                    type: string
                  machineID:
                    description: The content of `/etc/machine-id`.
                    type: string
                  operatingSystem:
                    description: Such as `linux`.
                    type: string
                  osImage:
                    description: The distribution's name and release.
                    type: string
                  swap:
                    description: The Node's swap space.
                    properties:
                      capacity:
                        description: Its size in bytes.
                        format: int64
                        type: integer
                    type: object
                  systemUUID:
                    description: The firmware's identifier for the hardware.
                    type: string
                required:
                - architecture
                - bootID
                - containerRuntimeVersion
                - kernelVersion
                - kubeProxyVersion
                - kubeletVersion
                - machineID
                - operatingSystem
                - osImage
                - systemUUID
                type: object
              nodeRef:
                description: The Machine's Node in the workload cluster.
                properties:
                  name:
                    description: The Node's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              phase:
                description: "`Pending` until there is bootstrap data, `Provisioning` until there is a ProviderID, `Provisioned` until there is a Node, then `Running`, whatever the Node's health, and `Updating` during an update in place."
                enum:
                - Pending
                - Provisioning
                - Provisioned
                - Running
                - Updating
                - Deleting
                - Deleted
                - Failed
                - Unknown
                type: string
            type: object
        required:
        - spec
        title: Machine
        type: object
    served: true
    storage: true
    subresources:
      status: {}
