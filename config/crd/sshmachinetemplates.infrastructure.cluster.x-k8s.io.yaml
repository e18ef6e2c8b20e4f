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
  name: sshmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHMachineTemplate
    plural: sshmachinetemplates
    shortNames:
    - sshmt
    singular: sshmachinetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.hostSelector.matchLabels
      name: Host Labels
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The template from which a MachineDeployment or control plane creates its
          SSHMachines.
        properties:
          spec:
            description: >-
              The template for SSHMachines, and the policies for updating and replacing their
              Machines.
            properties:
              template:
                description: The metadata and spec of each new SSHMachine.
                properties:
                  metadata:
                    description: Labels and annotations for each SSHMachine.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to put on each object.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to put on each object.
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: "The spec of each SSHMachine. It cannot change: create another template and refer to that."
                    properties:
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
                      swap:
                        description: "`TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may."
                        enum:
                        - TurnOff
                        - NoSwap
                        - LimitedSwap
                        type: string
                    type: object
                type: object
              unhealthyReplacement:
                default: AfterApproval
                description: >-
                  What happens to a Machine that has had a Node and fails its health check.
                  `AfterApproval` (the default) keeps the Machine until its host recovers or the Machine
                  has the annotation `rudderpost.cluster.x-k8s.io/approve-replacement`.
                  `Automatic` deletes the Machine, and its host is wiped even if the host was only switched
                  off. This field can be changed at any time.
                enum:
                - Automatic
                - AfterApproval
                type: string
              updatePolicy:
                description: >-
                  Whether Machines from this template are updated in place, and whether replacing
                  a Machine needs approval. This field can be changed at any time.
                properties:
                  inPlace:
                    description: "Whether a new version, new component or kubelet arguments, volumes, certSANs or files, and expiring certificates are applied to the running server. The default is false: every change replaces the Machine."
                    type: boolean
                  replacement:
                    description: >-
                      What happens on any other change. `Automatic` (the default) replaces the
                      Machine. `AfterApproval` waits until the Machine has the annotation
                      `rudderpost.cluster.x-k8s.io/approve-replacement`.
                    enum:
                    - Automatic
                    - AfterApproval
                    type: string
                type: object
            required:
            - template
            type: object
          status:
            description: >-
              What a Node from this template would be like, so that cluster-autoscaler can
              scale a node group up from zero.
            properties:
              capacity:
                additionalProperties:
                  type: string
                description: >-
                  The smallest `cpu`, `memory` and `ephemeral-storage` among the hosts that the
                  template selects, claimed or not.
                type: object
              conditions:
                description: "`Waiting` says why there is no capacity."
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
              nodeInfo:
                description: The architecture and operating system that the selected hosts have in common.
                properties:
                  architecture:
                    description: The CPU architecture, such as `amd64`. Unset if the hosts differ.
                    type: string
                  operatingSystem:
                    description: Always `linux`.
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        required:
        - spec
        title: SSHMachineTemplate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
