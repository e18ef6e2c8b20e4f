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
  name: machinepools.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachinePool
    plural: machinepools
    shortNames:
    - mp
    singular: machinepool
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
    - jsonPath: .status.phase
      name: Phase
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
          A group of workers that an infrastructure provider scales and replaces by
          itself, such as a cloud's scaling group.
        properties:
          spec:
            description: The desired state of the pool.
            properties:
              clusterName:
                description: The Cluster that the pool belongs to. It cannot change.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot change; create a new object for the other cluster
                  rule: self == oldSelf
              failureDomains:
                description: The failure domains to spread the servers over.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 100
                type: array
              providerIDList:
                description: The servers' ProviderIDs. Copied from the infrastructure pool.
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
              replicas:
                description: "How many servers to keep. If unset: the autoscaler's minimum, else 1."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              template:
                description: >-
                  What the servers are made from. It refers to one bootstrap config and one
                  infrastructure pool, not to templates.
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
            - fieldPath: .template.spec.taints
              message: a MachinePool cannot have taints; register them in its bootstrap config
              rule: "!has(self.template.spec.taints)"
          status:
            description: What the controller last observed.
            properties:
              availableReplicas:
                description: How many of the Nodes have been Ready for `minReadySeconds`.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              conditions:
                description: "`Available` says whether all wanted Nodes are Ready; `Waiting` or `Stalled` says why there is no progress."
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
              initialization:
                description: The completed steps of the initial provisioning. They never revert.
                properties:
                  bootstrapDataSecretCreated:
                    description: The bootstrap data exists.
                    type: boolean
                  infrastructureProvisioned:
                    description: The infrastructure provider has reported the pool as provisioned.
                    type: boolean
                type: object
              nodeRefs:
                description: The pool's Nodes.
                items:
                  description: >-
                    ObjectReference contains enough information to let you inspect or modify the
                    referred object.
                  properties:
                    apiVersion:
                      description: API version of the referent.
                      type: string
                    fieldPath:
                      description: "If referring to a piece of an object instead of an entire object, this string should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2]. For example, if the object reference is to a container within a pod, this would take on a value like: \"spec.containers{name}\" (where \"name\" refers to the name of the container that triggered the event) or if no container name is specified \"spec.containers[2]\" (container with index 2 in this pod). This syntax is chosen only to have some well-defined way of referencing a part of an object."
                      type: string
                    kind:
                      description: "Kind of the referent. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds"
                      type: string
                    name:
                      description: "Name of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                      type: string
                    namespace:
                      description: "Namespace of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/"
                      type: string
                    resourceVersion:
                      description: "Specific resourceVersion to which this reference is made, if any. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency"
                      type: string
                    uid:
                      description: "UID of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids"
                      type: string
                  type: object
                maxItems: 10000
                type: array
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              phase:
                description: >-
                  How far the pool has come, and then how its Ready Nodes compare with the wanted
                  number.
                enum:
                - Pending
                - Provisioning
                - Provisioned
                - Running
                - ScalingUp
                - ScalingDown
                - Scaling
                - Deleting
                - Failed
                - Unknown
                type: string
              readyReplicas:
                description: How many of the Nodes are Ready.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              replicas:
                description: How many servers the provider reports.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              upToDateReplicas:
                description: How many of the Nodes run the template's version.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              versions:
                description: The Kubernetes versions that the Nodes run, oldest first.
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
        title: MachinePool
        type: object
        x-kubernetes-validations:
        - message: metadata.name becomes a label value, so shorten it to 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
