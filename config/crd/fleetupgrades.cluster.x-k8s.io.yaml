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
    clusterctl.cluster.x-k8s.io/move: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: fleetupgrades.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: FleetUpgrade
    plural: fleetupgrades
    singular: fleetupgrade
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.upgradedClusters
      name: Upgraded
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Waiting
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          An order to take Clusters to a Kubernetes version, wave by wave. It edits their
          versions, with or without a ClusterClass. `rudderpost fleet upgrade` checks the
          clusters and creates it.
        properties:
          spec:
            description: Which clusters to upgrade, and in what order.
            properties:
              cancelled:
                description: Like `paused`, but for good. Nothing is downgraded.
                type: boolean
              clusters:
                description: >-
                  The names of the Clusters, in this namespace. One that no longer exists is
                  passed over.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
              paused:
                description: >-
                  No further cluster begins, and those that have begun stop after the step that
                  they are in.
                type: boolean
              rollout:
                description: The order. Without it, the clusters are upgraded one at a time, by name.
                properties:
                  approveBefore:
                    description: The waves that begin only once a person has approved the change.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                  maxConcurrent:
                    description: How many clusters may be changing at once. The default is the whole wave.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  minHealthySeconds:
                    description: >-
                      For how many seconds all clusters of a wave must have been healthy before the
                      next wave begins. The default is 0.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  waveLabel:
                    description: The Cluster label that names a cluster's wave.
                    maxLength: 317
                    minLength: 1
                    type: string
                  waves:
                    description: That label's values, in order. Clusters with another value or none come last.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                  window:
                    description: >-
                      When a cluster may begin. One that has begun goes on after the window has
                      closed.
                    properties:
                      days:
                        description: The days on which it opens. The default is every day.
                        items:
                          enum:
                          - Monday
                          - Tuesday
                          - Wednesday
                          - Thursday
                          - Friday
                          - Saturday
                          - Sunday
                          type: string
                        maxItems: 7
                        minItems: 1
                        type: array
                      end:
                        description: The time at which it closes. One that is not after `start` is on the next day.
                        maxLength: 5
                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                        type: string
                      start:
                        description: The time at which it opens, such as `"22:00"`.
                        maxLength: 5
                        pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                        type: string
                      timeZone:
                        description: The IANA name of the time zone, such as `Europe/Berlin`. The default is `UTC`.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - end
                    - start
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set both waveLabel and waves, or neither
                  rule: has(self.waveLabel) == has(self.waves)
                - message: approveBefore names a wave that is not in waves
                  rule: "!has(self.approveBefore) || has(self.waves) && self.approveBefore.all(it, it in self.waves)"
              through:
                description: "The versions to pass through: one of each minor version in between. A class's `kubernetesVersions` come first."
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                  x-kubernetes-validations:
                  - message: write all three numbers of the Kubernetes version, as in v1.34.3
                    rule: >-
                      self.matches('^v?(0|[1-9][0-9]{0,8})([.](0|[1-9][0-9]{0,8})){2}(-(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)([.](0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*))*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')
                maxItems: 32
                minItems: 1
                type: array
              version:
                description: The version to reach. It cannot change.
                maxLength: 256
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: write all three numbers of the Kubernetes version, as in v1.34.3
                  rule: >-
                    self.matches('^v?(0|[1-9][0-9]{0,8})([.](0|[1-9][0-9]{0,8})){2}(-(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)([.](0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*))*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')
            required:
            - clusters
            - version
            type: object
            x-kubernetes-validations:
            - message: version cannot change; cancel this upgrade and create another
              rule: self.version == oldSelf.version
            - message: a cancelled upgrade cannot go on; create another
              rule: "!has(oldSelf.cancelled) || !oldSelf.cancelled || has(self.cancelled) && self.cancelled"
          status:
            description: What the controller last observed.
            properties:
              clusters:
                description: Where each cluster stands.
                items:
                  description: One cluster's part in the upgrade.
                  properties:
                    name:
                      description: The Cluster's name.
                      type: string
                    readySince:
                      description: Since when it is `Ready`.
                      format: date-time
                      type: string
                    state:
                      description: "`Waiting` for its turn, `Progressing`, `Ready` or `Failed`. A cluster that is `Creating` holds no wave up."
                      enum:
                      - Creating
                      - Waiting
                      - Progressing
                      - Ready
                      - Failed
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 5000
                type: array
              conditions:
                description: "`Waiting` or `Stalled` names the cluster that the upgrade waits for."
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
              phase:
                description: "`Stalled` while a cluster has failed. It goes on by itself once that is mended."
                enum:
                - Running
                - Stalled
                - Paused
                - Cancelled
                - Completed
                type: string
              upgradedClusters:
                description: How many clusters run the version, and are healthy.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
            type: object
        required:
        - spec
        title: FleetUpgrade
        type: object
        x-kubernetes-validations:
        - message: metadata.name becomes a label value, so shorten it to 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
