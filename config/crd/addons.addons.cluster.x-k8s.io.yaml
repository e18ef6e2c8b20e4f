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
  name: addons.addons.cluster.x-k8s.io
spec:
  group: addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Addon
    plural: addons
    singular: addon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyClusters
      name: Ready
      type: integer
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Plain YAML, a kustomize folder or a Helm chart, kept applied in the Clusters of
          its namespace that it selects.
        properties:
          spec:
            description: What to deliver, and to which clusters.
            properties:
              allowCRDDowngrade:
                description: Lets a chart replace CRDs that a later version of the chart has installed.
                type: boolean
              approvedDeletions:
                description: >-
                  The CRDs, Namespaces, volumes and owners of volumes that may be pruned, as
                  named in an AddonBinding's `status.leftovers`; and the workloads of a Pod network
                  that a different Pod network may replace.
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              clusterSelector:
                description: Selects Clusters by their labels. `{}` selects every Cluster in the namespace.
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
              dependsOn:
                description: >-
                  Addons that must be Ready in a cluster, at their current revision, before a new
                  revision of this Addon is applied.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 32
                type: array
              healthCheckExprs:
                description: >-
                  Custom health rules, which replace the built-in rules for the kinds that they
                  name.
                items:
                  description: >-
                    CEL expressions that see an object's top-level fields, such as `status`. They
                    are tried in the order `inProgress`, `failed`, `current`, and the first that is
                    true decides. If none is, the object is in progress.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group counts.
                      maxLength: 317
                      minLength: 1
                      type: string
                    current:
                      description: True once the object is healthy.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    failed:
                      description: True if the object will not recover by itself.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    inProgress:
                      description: True while the object is still progressing.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    kind:
                      description: >-
                        The objects' kind. If unset, every kind of that group that has no rule of its
                        own.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                  required:
                  - apiVersion
                  - current
                  type: object
                maxItems: 32
                type: array
              ignore:
                description: >-
                  Fields that are set when their object is created, and then left to other
                  controllers and users.
                items:
                  description: Fields that drift correction leaves alone.
                  properties:
                    kind:
                      description: The objects' kind.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    name:
                      description: The objects' name. If unset, any name matches.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: The objects' namespace. If unset, any namespace matches.
                      maxLength: 63
                      minLength: 1
                      type: string
                    paths:
                      description: JSON pointers, such as `/spec/replicas`.
                      items:
                        maxLength: 512
                        minLength: 2
                        pattern: ^/
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                  required:
                  - kind
                  - paths
                  type: object
                maxItems: 64
                type: array
              intervalSeconds:
                description: >-
                  The seconds between polls of Git for a new commit, and between checks for
                  drift. The default is 60.
                format: int32
                maximum: 600.0
                minimum: 1.0
                type: integer
              namespace:
                description: >-
                  The namespace of a chart's release, and of objects that name none. The default
                  is `default`. Without `serviceAccount` it is created if it is missing.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              onRemoval:
                description: "What becomes of the objects when the Addon is deleted or no longer selects their cluster: `Orphan`, the default, leaves them, and `Delete` prunes them."
                enum:
                - Orphan
                - Delete
                type: string
              progressDeadlineSeconds:
                description: >-
                  How many seconds a cluster may be Progressing before it is Stalled. The default
                  is 600.
                format: int32
                maximum: 86400.0
                minimum: 1.0
                type: integer
              pruneGraceSeconds:
                description: >-
                  The seconds before an object that was removed from the source is pruned, so
                  that another Addon can take it over. The default is 60.
                format: int32
                maximum: 604800.0
                minimum: 0.0
                type: integer
              releaseName:
                description: >-
                  A chart's `.Release.Name`. The default is the Addon's name. A Helm release of
                  that name is taken over.
                maxLength: 53
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              rollout:
                description: >-
                  Rolls a new revision out in waves. If unset, all clusters get the revision at
                  once.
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
              serviceAccount:
                description: >-
                  The ServiceAccount, in `namespace` of each workload cluster, that is
                  impersonated to read, apply and prune. Only administrators may omit it; the Addon then runs
                  as cluster-admin, and needs no AddonSourceGrant for its source.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              source:
                description: Where the objects come from.
                properties:
                  configMap:
                    description: A ConfigMap whose values are YAML documents.
                    properties:
                      name:
                        description: The object's name, which may hold `{{ cluster.name }}` and the like.
                        maxLength: 512
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  git:
                    description: A file or folder in a Git repository.
                    properties:
                      credentialsRef:
                        description: >-
                          A Secret with `username` and `password`, or `ssh-privatekey` and `known_hosts`;
                          `ca.crt` for a private CA.
                        properties:
                          name:
                            description: The Secret's name, in the Addon's namespace.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      path:
                        description: >-
                          A folder with a `kustomization.yaml` or a `Chart.yaml`, or else a file or
                          folder of plain YAML. It may hold `{{ cluster.name }}` and the like. The default is
                          the repository's root.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      ref:
                        description: >-
                          A branch, a tag, or a commit's full hash. The default is the repository's
                          default branch.
                        maxLength: 255
                        minLength: 1
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_./+@-]*$
                        type: string
                      url:
                        description: >-
                          Such as `https://git.example.com/fleet.git` or
                          `ssh://git@git.example.com/fleet.git`.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            give an https://, http:// or ssh:// URL without a password; credentials go into
                            the Secret of credentialsRef
                          rule: >-
                            self.matches('^(https?://|ssh://([A-Za-z0-9_][A-Za-z0-9._-]*@)?)[A-Za-z0-9[][^@/ ]*(/[^ ]*)?$')
                    required:
                    - url
                    type: object
                  helm:
                    description: A chart in a Helm repository or an OCI registry.
                    properties:
                      chart:
                        description: The chart's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      credentialsRef:
                        description: A Secret with `username` and `password`; `ca.crt` for a private CA.
                        properties:
                          name:
                            description: The Secret's name, in the Addon's namespace.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      repository:
                        description: >-
                          The `https://` or `http://` URL that holds `index.yaml`, or the `oci://` path
                          that holds the chart.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            give an https://, http:// or oci:// URL without a password; credentials go into
                            the Secret of credentialsRef
                          rule: self.matches('^(https?|oci)://[A-Za-z0-9[][^@/ ]*(/[^ ]*)?$')
                      version:
                        description: One exact version. The content of a version is assumed never to change.
                        maxLength: 128
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: give one exact version, such as 1.2.3; ranges are not supported
                          rule: self.matches('^v?[0-9]+[.][0-9]+[.][0-9]+([-+][0-9A-Za-z.+-]+)?$')
                    required:
                    - chart
                    - repository
                    - version
                    type: object
                  secret:
                    description: >-
                      A Secret of the type `addons.cluster.x-k8s.io/addon` whose values are YAML
                      documents.
                    properties:
                      name:
                        description: The object's name, which may hold `{{ cluster.name }}` and the like.
                        maxLength: 512
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of git, helm, configMap and secret
                  rule: "[has(self.git), has(self.helm), has(self.configMap), has(self.secret)].filter(it, it).size() == 1"
              substitute:
                description: >-
                  Substitutes `{{ cluster.… }}` and `{{ values.… }}` in the objects' string
                  fields. Not allowed for charts.
                type: boolean
              suspend:
                description: Stops all applying and pruning.
                type: boolean
              values:
                description: >-
                  Values for a chart or for `substitute`. They override those of `valuesFrom`,
                  and may hold `{{ cluster.name }}` and the like.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: Values files in ConfigMaps or Secrets. A later file overrides an earlier one.
                items:
                  description: One YAML file of values.
                  properties:
                    configMap:
                      description: The ConfigMap that holds the file.
                      properties:
                        name:
                          description: The object's name, which may hold `{{ cluster.name }}` and the like.
                          maxLength: 512
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    key:
                      description: The file's key in the ConfigMap or Secret. The default is `values.yaml`.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Whether the ConfigMap or Secret may be missing.
                      type: boolean
                    secret:
                      description: The Secret that holds the file, of the type `addons.cluster.x-k8s.io/addon`.
                      properties:
                        name:
                          description: The object's name, which may hold `{{ cluster.name }}` and the like.
                          maxLength: 512
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set either configMap or secret
                    rule: has(self.configMap) != has(self.secret)
                maxItems: 16
                type: array
            required:
            - clusterSelector
            - source
            type: object
            x-kubernetes-validations:
            - message: >-
                serviceAccount requires namespace, the namespace that holds the ServiceAccount;
                set namespace too
              rule: "!has(self.serviceAccount) || has(self.__namespace__)"
          status:
            description: >-
              What the controller last observed. Each cluster's own state is in its
              AddonBinding.
            properties:
              clusters:
                description: How many Clusters the Addon selects.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              conditions:
                description: "`Ready` is True while every selected cluster is Ready; `Waiting` or `Stalled` says why one is not."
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
              readyClusters:
                description: How many selected Clusters are Ready at their desired revision.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              revision:
                description: The revision that the clusters should have, if it is the same for all.
                type: string
              rolloutWaitsFor:
                description: The Cluster that blocks the rollout to the other Clusters.
                type: string
            type: object
        required:
        - spec
        title: Addon
        type: object
        x-kubernetes-validations:
        - message: give the Addon a name of at most 63 characters, without dots
          rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
