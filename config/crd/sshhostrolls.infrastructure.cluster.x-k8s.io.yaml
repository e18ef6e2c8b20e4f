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
  name: sshhostrolls.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHHostRoll
    plural: sshhostrolls
    shortNames:
    - sshroll
    singular: sshhostroll
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.hosts
      name: Hosts
      type: integer
    - jsonPath: .spec.progress.visit.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Complete")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          One round of patching. Host by host, it drains the Node, runs a script,
          reboots, and waits for the Node to serve again. It stops at the first failure, and ends
          when it is deleted.
        properties:
          spec:
            description: What to do on which hosts.
            properties:
              hostSelector:
                description: >-
                  The labels that a host needs, claimed or not. `{}` is every host in the
                  namespace.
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
              progress:
                description: How far it has come. The controller writes it; leave it out of manifests.
                properties:
                  complete:
                    description: It has been to every host, and takes no notice of those that come later.
                    type: boolean
                  done:
                    description: The SSHHosts that it is through with.
                    items:
                      type: string
                    maxItems: 10000
                    type: array
                  visit:
                    description: The host that it is at.
                    properties:
                      bootID:
                        description: The host's boot ID before the reboot.
                        type: string
                      claim:
                        description: The ID of the host's claim, if it has one.
                        type: string
                      cluster:
                        description: The Cluster that claims it, whose pause stops the roll.
                        type: string
                      host:
                        description: The SSHHost's name.
                        type: string
                      id:
                        description: Names the request on the Machine, and the runs on the host.
                        maxLength: 64
                        pattern: ^[a-z0-9]{8,64}$
                        type: string
                      machine:
                        description: The SSHMachine that holds it.
                        type: string
                      retries:
                        description: How often a step has been tried again.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      since:
                        description: When the step began.
                        format: date-time
                        type: string
                        x-kubernetes-validations:
                        - message: give a time before the year 9999, or leave the field out
                          rule: self < timestamp('9999-01-01T00:00:00Z')
                      step:
                        description: "`Drain`, `Script`, `Reboot`, `Verify` and `Uncordon` in turn."
                        enum:
                        - Drain
                        - Script
                        - Reboot
                        - Verify
                        - Uncordon
                        type: string
                    required:
                    - host
                    - id
                    - step
                    type: object
                type: object
              reboot:
                description: Whether each host is rebooted, after the script.
                type: boolean
              script:
                description: >-
                  Runs as root. Without a `#!` line, `sh -e` reads it. A correction reaches the
                  hosts that have yet to run it.
                maxLength: 65536
                minLength: 1
                type: string
              timeoutSeconds:
                description: >-
                  How long the script may run, and how long a host may take to come back. The
                  default is 1800.
                format: int32
                maximum: 86400.0
                minimum: 1.0
                type: integer
            required:
            - hostSelector
            type: object
            x-kubernetes-validations:
            - message: there is nothing to do; set script, reboot or both
              rule: has(self.script) || (has(self.reboot) && self.reboot)
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Complete` is True at the end. Until then `Waiting` gives the step, and `Stalled` a failure."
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
              done:
                description: How many hosts it is through with.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              hosts:
                description: Those, and the ones that it has yet to visit.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        required:
        - spec
        title: SSHHostRoll
        type: object
    served: true
    storage: true
    subresources:
      status: {}
