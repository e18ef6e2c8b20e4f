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
  name: machinesets.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineSet
    plural: machinesets
    shortNames:
    - ms
    singular: machineset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.availableReplicas
      name: Available
      type: integer
    - jsonPath: .status.upToDateReplicas
      name: Up-to-date
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.template.spec.version
      name: Version
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Keeps a number of Machines made from one template. A MachineDeployment usually
          creates it.
        properties:
          spec:
            description: The desired state of the MachineSet.
            properties:
              clusterName:
                description: The Cluster that the Machines belong to. It cannot change.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot change; create a new object for the other cluster
                  rule: self == oldSelf
              deletion:
                description: Which Machines are deleted first in a scale-down.
                properties:
                  order:
                    description: >-
                      The order among healthy Machines; the default is `Random`. Machines with the
                      annotation `cluster.x-k8s.io/delete-machine` are always deleted first, then those
                      without a healthy Node.
                    enum:
                    - Random
                    - Newest
                    - Oldest
                    type: string
                type: object
              machineNaming:
                description: How new Machines are named.
                properties:
                  template:
                    description: "A pattern for the name. It must hold `{{ .random }}` (five random characters), and may hold `{{ .cluster.name }}` and the owner's name: `{{ .machineSet.name }}` or `{{ .kubeadmControlPlane.name }}`. The default is the owner's name, a dash and the random part. Names are cut to 63 characters."
                    maxLength: 256
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: add {{ .random }}, so that each Machine gets a name of its own
                      rule: self.matches('[{][{] *[.]random *[}][}]')
                type: object
              replicas:
                description: "How many Machines to keep. If unset: as many as there are, within the autoscaler's size annotations; for a new object, the autoscaler's minimum, else 1."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              selector:
                description: >-
                  Which Machines count as this set's. It must match the template's labels. If
                  empty, the label `cluster.x-k8s.io/set-name` is used.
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
              template:
                description: What each Machine is made from.
                properties:
                  metadata:
                    description: >-
                      Labels and annotations for the Machines and their provider objects. Changes
                      also apply to existing Machines.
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
                    description: The spec of each Machine.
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
                    x-kubernetes-validations:
                    - message: remove providerID from the template; each Machine gets its own from its provider
                      rule: "!has(self.providerID)"
                required:
                - spec
                type: object
            required:
            - clusterName
            - template
            type: object
            x-kubernetes-validations:
            - fieldPath: .template.spec.clusterName
              message: template.spec.clusterName must equal clusterName
              rule: self.template.spec.clusterName == self.clusterName
            - fieldPath: .selector
              message: >-
                the selector would not match the Machines; give template.metadata.labels each
                label of the selector
              rule: "!has(self.selector) || !has(self.selector.matchLabels) || self.selector.matchLabels.all(key, key == 'cluster.x-k8s.io/cluster-name' ? self.selector.matchLabels[key] == self.clusterName : key in ['cluster.x-k8s.io/deployment-name', 'cluster.x-k8s.io/set-name'] || has(self.template.metadata) && has(self.template.metadata.labels) && key in self.template.metadata.labels && self.selector.matchLabels[key] == self.template.metadata.labels[key])"
          status:
            description: What the controller last observed.
            properties:
              availableReplicas:
                description: How many Machines have been ready for their `minReadySeconds`.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              conditions:
                description: >-
                  The state of the Machines; `Waiting` or `Stalled` says why the set makes no
                  progress.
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
              readyReplicas:
                description: How many Machines are ready.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              replicas:
                description: How many Machines exist, including those that are being deleted.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              selector:
                description: The label selector in effect, as a string.
                maxLength: 4096
                minLength: 1
                type: string
              upToDateReplicas:
                description: How many Machines match the current template of their MachineDeployment.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              versions:
                description: The Kubernetes versions that the Machines run, oldest first.
                items:
                  description: How many Machines run one Kubernetes version.
                  properties:
                    replicas:
                      description: The number of Machines that run it.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 1.0
                      type: integer
                    version:
                      description: The version.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: MachineSet
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
