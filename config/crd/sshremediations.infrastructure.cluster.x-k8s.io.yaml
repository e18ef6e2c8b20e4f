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
  name: sshremediations.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHRemediation
    plural: sshremediations
    shortNames:
    - sshr
    singular: sshremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.progress.host
      name: Host
      type: string
    - jsonPath: .spec.progress.action
      name: Step
      type: string
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Waiting
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Stalled
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The repair of one Machine. A MachineHealthCheck creates it from an
          SSHRemediationTemplate, and deletes it once the Machine is healthy. Deleting it yourself
          makes the repair begin anew.
        properties:
          spec:
            default: {}
            description: What to try, and how far that has come.
            properties:
              progress:
                description: The last attempt. The controller writes it.
                properties:
                  action:
                    description: That step's action.
                    enum:
                    - RestartKubelet
                    - Reboot
                    - PowerCycle
                    type: string
                  attempt:
                    description: Counts from 1.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  host:
                    description: The SSHHost's name.
                    type: string
                  notes:
                    description: Why earlier steps were skipped or failed.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                  ordered:
                    description: When the BMC was last given an order in this phase.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  phase:
                    description: "`Acting` over SSH. A power cycle is `PoweringOff`, `Fenced` while the Node is marked out of service, `PoweringOn` and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step."
                    enum:
                    - Acting
                    - PoweringOff
                    - Fenced
                    - PoweringOn
                    - Booting
                    - Failed
                    - Skipped
                    type: string
                  since:
                    description: When the phase began.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  step:
                    description: The index in `steps`.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                required:
                - action
                - attempt
                - host
                - phase
                - step
                type: object
              steps:
                description: >-
                  What to try, in this order. The default is `RestartKubelet`, `Reboot` and
                  `PowerCycle`, once each.
                items:
                  description: One way to repair a host.
                  properties:
                    action:
                      description: "`RestartKubelet` and `Reboot` are skipped if SSH fails, and `PowerCycle` if the host has no `bmc` that answers."
                      enum:
                      - RestartKubelet
                      - Reboot
                      - PowerCycle
                      type: string
                    attempts:
                      description: How often it is tried. The default is 1.
                      format: int32
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    timeoutSeconds:
                      description: >-
                        How long an attempt has to make the Machine healthy. The default is 120 for
                        `RestartKubelet`, and otherwise 600.
                      format: int32
                      maximum: 86400.0
                      minimum: 1.0
                      type: integer
                  required:
                  - action
                  type: object
                maxItems: 8
                minItems: 1
                type: array
              whenExhausted:
                description: "`Replace` (the default) then hands the Machine to its owner. `Stop` leaves it as it is, and stalls."
                enum:
                - Replace
                - Stop
                type: string
            type: object
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Waiting` gives the attempt. At the end there is `ReplacementRequested`, or `Stalled`."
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
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        title: SSHRemediation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
