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
          SSHRemediationTemplate, and deletes it once the Machine is healthy. Deleting the
          SSHRemediation yourself restarts the repair.
        properties:
          spec:
            default: {}
            description: The repair steps to try, and the progress of the repair.
            properties:
              progress:
                description: The current or last attempt. The controller writes this field.
                properties:
                  action:
                    description: That step's action.
                    enum:
                    - RestartKubelet
                    - Reboot
                    - PowerCycle
                    type: string
                  attempt:
                    description: The number of the attempt within its step, starting at 1.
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
                    description: When the BMC was last sent a power command in this phase.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  phase:
                    description: "`Acting` for an action over SSH. A power cycle goes through `PoweringOff`, `Fenced` while the Node is marked out of service, `PoweringOn` and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step."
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
                    description: The index of the current step in `steps`.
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
                  The repair steps to try, in order. The default is `RestartKubelet`, `Reboot`
                  and `PowerCycle`, once each.
                items:
                  description: One way to repair a host.
                  properties:
                    action:
                      description: >-
                        The action to take. `RestartKubelet` and `Reboot` are skipped if SSH fails, and
                        `PowerCycle` if the host has no `bmc` that answers.
                      enum:
                      - RestartKubelet
                      - Reboot
                      - PowerCycle
                      type: string
                    attempts:
                      description: How many times the step is tried. The default is 1.
                      format: int32
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    timeoutSeconds:
                      description: >-
                        How many seconds to wait for the Machine to become healthy after an attempt.
                        The default is 120 seconds for `RestartKubelet`, and otherwise 600 seconds.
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
                description: >-
                  What happens when every step has failed. `Replace` (the default) asks the
                  Machine's owner to replace the Machine. `Stop` leaves the Machine as it is, and sets
                  the `Stalled` condition.
                enum:
                - Replace
                - Stop
                type: string
            type: object
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Waiting` describes the current attempt. When every step has failed, `ReplacementRequested` or `Stalled` is set."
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
