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
  name: sshremediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHRemediationTemplate
    plural: sshremediationtemplates
    shortNames:
    - sshrt
    singular: sshremediationtemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          How a MachineHealthCheck repairs a host before its Machine is replaced. Name it
          in the check's `remediation.templateRef`. An edit applies only to repairs that
          start after the edit.
        properties:
          spec:
            description: The template for SSHRemediations.
            properties:
              template:
                description: The content of each new SSHRemediation.
                properties:
                  spec:
                    default: {}
                    description: The spec of each SSHRemediation.
                    properties:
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
                type: object
            required:
            - template
            type: object
        required:
        - spec
        title: SSHRemediationTemplate
        type: object
    served: true
    storage: true
