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
  name: clusterclasses.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterClass
    plural: clusterclasses
    shortNames:
    - cc
    singular: clusterclass
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="VariablesReady")].status
      name: Variables Ready
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.readyClusters
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Waiting
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The templates, variables and patches from which every Cluster that names it in
          `spec.topology` is made.
        properties:
          spec:
            description: What the class's clusters are made from.
            properties:
              availabilityGates:
                description: The `availabilityGates` of the Clusters that have none of their own.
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
              controlPlane:
                description: The control plane.
                properties:
                  deletion:
                    description: Time limits for deleting its Machines.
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
                  healthCheck:
                    description: Its health check.
                    properties:
                      checks:
                        description: What makes a Machine unhealthy.
                        properties:
                          nodeStartupTimeoutSeconds:
                            description: >-
                              How many seconds a new Machine may be without a Node. The default is 600; 0
                              means no limit. Time spent waiting for a free host does not count.
                            format: int32
                            maximum: 2147483647.0
                            minimum: 0.0
                            type: integer
                            x-kubernetes-validations:
                            - message: give at least 30 seconds, or 0 for no limit
                              rule: self == 0 || self >= 30
                          unhealthyMachineConditions:
                            description: Machine conditions that make the Machine unhealthy. One match is enough.
                            items:
                              description: An unhealthy state of a Machine.
                              properties:
                                status:
                                  description: The status that counts as unhealthy.
                                  enum:
                                  - "True"
                                  - "False"
                                  - Unknown
                                  type: string
                                timeoutSeconds:
                                  description: >-
                                    How many seconds the condition must have this status before the Machine is
                                    unhealthy.
                                  format: int32
                                  maximum: 2147483647.0
                                  minimum: 0.0
                                  type: integer
                                type:
                                  description: >-
                                    The condition's type. It cannot be a condition that depends on the result of a
                                    health check.
                                  maxLength: 316
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      this condition follows from the health check itself; name another, such as
                                      NodeReady
                                    rule: "!(self in ['Ready', 'Available', 'HealthCheckSucceeded', 'OwnerRemediated', 'ExternallyRemediated'])"
                              required:
                              - status
                              - timeoutSeconds
                              - type
                              type: object
                            maxItems: 100
                            minItems: 1
                            type: array
                          unhealthyNodeConditions:
                            description: Node conditions that make the Machine unhealthy. One match is enough.
                            items:
                              description: An unhealthy state of a Node.
                              properties:
                                status:
                                  description: The status that counts as unhealthy, such as `"False"`.
                                  maxLength: 64
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: a condition's status is "True", "False" or Unknown, with a capital
                                    rule: self in ['True', 'False', 'Unknown']
                                timeoutSeconds:
                                  description: >-
                                    How many seconds the condition must have this status before the Machine is
                                    unhealthy.
                                  format: int32
                                  maximum: 2147483647.0
                                  minimum: 0.0
                                  type: integer
                                type:
                                  description: The condition's type, such as `Ready`.
                                  minLength: 1
                                  type: string
                              required:
                              - status
                              - timeoutSeconds
                              - type
                              type: object
                            maxItems: 100
                            minItems: 1
                            type: array
                        type: object
                      remediation:
                        description: When and how to remediate.
                        properties:
                          templateRef:
                            description: >-
                              A template for a request to an external remediator, which then acts in place of
                              the Machine's owner.
                            properties:
                              apiVersion:
                                description: The template's API group and version.
                                maxLength: 317
                                minLength: 1
                                pattern: >-
                                  ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              kind:
                                description: The template's kind.
                                maxLength: 63
                                minLength: 1
                                pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                type: string
                              name:
                                description: The template's name.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                          triggerIf:
                            description: Stops remediation while many Machines are unhealthy at once.
                            properties:
                              unhealthyInRange:
                                description: >-
                                  Within this range, ends included, written as `[1-3]`. It overrides
                                  `unhealthyLessThanOrEqualTo`.
                                maxLength: 32
                                minLength: 1
                                pattern: ^\[[0-9]+-[0-9]+\]$
                                type: string
                                x-kubernetes-validations:
                                - message: give the lower number first, and at most nine digits for each
                                  rule: "!self.matches('^.[0-9]+-[0-9]+.$') || self.matches('^.[0-9]{1,9}-[0-9]{1,9}.$') && int(self.substring(1, self.indexOf('-'))) <= int(self.substring(self.indexOf('-') + 1, size(self) - 1))"
                              unhealthyLessThanOrEqualTo:
                                description: "At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or within a timeout count too. The default is 100%."
                                maxLength: 16
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: give a number that is not negative, or a percentage such as 25%
                                  rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^[0-9]{1,6}%$')"
                            type: object
                        type: object
                    type: object
                  machineInfrastructure:
                    description: >-
                      The template for its Machines' servers. Leave it out for a control plane
                      without Machines.
                    properties:
                      templateRef:
                        description: The template, in the class's namespace.
                        properties:
                          apiVersion:
                            description: The template's API group and version.
                            maxLength: 317
                            minLength: 1
                            pattern: >-
                              ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          kind:
                            description: The template's kind.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                            type: string
                          name:
                            description: The template's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - apiVersion
                        - kind
                        - name
                        type: object
                    required:
                    - templateRef
                    type: object
                  metadata:
                    description: Labels and annotations for the group and its Machines.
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
                  naming:
                    description: How the group's object is named.
                    properties:
                      template:
                        description: >-
                          A Go template with `.cluster.name`, `.random` and, for workers,
                          `.machineDeployment.topologyName` or `.machinePool.topologyName`. The default is those, joined
                          by dashes.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    type: object
                  readinessGates:
                    description: Further conditions that its Machines' readiness depends on.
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
                    description: Taints to put on the Nodes.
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
                  templateRef:
                    description: The control plane's template, such as a KubeadmControlPlaneTemplate.
                    properties:
                      apiVersion:
                        description: The template's API group and version.
                        maxLength: 317
                        minLength: 1
                        pattern: >-
                          ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      kind:
                        description: The template's kind.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      name:
                        description: The template's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                required:
                - templateRef
                type: object
              infrastructure:
                description: >-
                  The template for each cluster's shared infrastructure, such as an
                  SSHClusterTemplate.
                properties:
                  naming:
                    description: How the object is named.
                    properties:
                      template:
                        description: >-
                          A Go template with `.cluster.name`, `.random` and, for workers,
                          `.machineDeployment.topologyName` or `.machinePool.topologyName`. The default is those, joined
                          by dashes.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    type: object
                  templateRef:
                    description: The template, in the class's namespace.
                    properties:
                      apiVersion:
                        description: The template's API group and version.
                        maxLength: 317
                        minLength: 1
                        pattern: >-
                          ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      kind:
                        description: The template's kind.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      name:
                        description: The template's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                required:
                - templateRef
                type: object
              kubernetesVersions:
                description: >-
                  The versions that a Cluster may have, in ascending order and with no minor
                  version missing. An upgrade over several minor versions passes through the last one
                  of each.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 100
                minItems: 1
                type: array
              patches:
                description: Changes to the templates, applied in this order for each Cluster.
                items:
                  description: A change to some of the class's templates.
                  properties:
                    definitions:
                      description: The templates to change, each with its operations.
                      items:
                        description: Operations on the templates that a selector matches.
                        properties:
                          jsonPatches:
                            description: The operations, as in RFC 6902.
                            items:
                              description: One operation.
                              properties:
                                op:
                                  description: What to do. `add` also replaces a field that is there.
                                  enum:
                                  - add
                                  - replace
                                  - remove
                                  type: string
                                path:
                                  description: >-
                                    A JSON pointer such as `/spec/template/spec/files/-`. Only `add` may index a
                                    list, with `0` or `-`.
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                value:
                                  description: A fixed value.
                                  x-kubernetes-preserve-unknown-fields: true
                                valueFrom:
                                  description: A value from the variables.
                                  properties:
                                    template:
                                      description: A Go template, whose output is read as YAML.
                                      maxLength: 10240
                                      minLength: 1
                                      type: string
                                    variable:
                                      description: A variable or a part of one, such as `proxy.noProxy[0]`.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                  type: object
                              required:
                              - op
                              - path
                              type: object
                            maxItems: 100
                            minItems: 1
                            type: array
                          selector:
                            description: Which templates to change. It must match one.
                            properties:
                              apiVersion:
                                description: The templates' API group and version, as the class refers to them.
                                maxLength: 317
                                minLength: 1
                                pattern: >-
                                  ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              kind:
                                description: The templates' kind.
                                maxLength: 63
                                minLength: 1
                                pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                type: string
                              matchResources:
                                description: The places. One match is enough.
                                properties:
                                  controlPlane:
                                    description: The control plane, and its Machines' infrastructure.
                                    type: boolean
                                  infrastructureCluster:
                                    description: The cluster's shared infrastructure.
                                    type: boolean
                                  machineDeploymentClass:
                                    description: Sorts of MachineDeployment.
                                    properties:
                                      names:
                                        description: Their names. One may begin or end with `*`.
                                        items:
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                  machinePoolClass:
                                    description: Sorts of MachinePool.
                                    properties:
                                      names:
                                        description: Their names. One may begin or end with `*`.
                                        items:
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                type: object
                            required:
                            - apiVersion
                            - kind
                            - matchResources
                            type: object
                        required:
                        - jsonPatches
                        - selector
                        type: object
                      maxItems: 100
                      type: array
                    description:
                      description: What it is for.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    enabledIf:
                      description: A Go template. If it is set, the patch applies only where it gives `true`.
                      maxLength: 256
                      minLength: 1
                      type: string
                    external:
                      description: Not supported, since it needs a runtime extension.
                      properties:
                        discoverVariablesExtension:
                          description: Not supported.
                          maxLength: 512
                          minLength: 1
                          type: string
                        generatePatchesExtension:
                          description: Not supported.
                          maxLength: 512
                          minLength: 1
                          type: string
                        settings:
                          additionalProperties:
                            type: string
                          description: Not supported.
                          type: object
                        validateTopologyExtension:
                          description: Not supported.
                          maxLength: 512
                          minLength: 1
                          type: string
                      type: object
                    name:
                      description: Its name, for messages.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              rollout:
                description: >-
                  Stages every change to the class's clusters, whether it comes from the class or
                  from a Cluster's own variables and version. Without it, all clusters change at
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
              upgrade:
                description: Not supported, since it needs a runtime extension. Use `kubernetesVersions`.
                properties:
                  external:
                    description: Not supported.
                    properties:
                      generateUpgradePlanExtension:
                        description: Not supported.
                        maxLength: 512
                        minLength: 1
                        type: string
                    type: object
                type: object
              variables:
                description: The values that a Cluster can set.
                items:
                  description: A value that a Cluster can set.
                  properties:
                    deprecatedV1Beta1Metadata:
                      description: Labels and annotations for other tools. Use `x-metadata` in the schema instead.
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
                    name:
                      description: Its name. It has no dot, and is not `builtin`.
                      maxLength: 256
                      minLength: 1
                      type: string
                    required:
                      description: Whether a Cluster must have it. A default counts.
                      type: boolean
                    schema:
                      description: The values that it may have.
                      properties:
                        openAPIV3Schema:
                          description: A structural OpenAPI schema, as in a CRD.
                          properties:
                            additionalProperties:
                              description: The schema of a map's values.
                              x-kubernetes-preserve-unknown-fields: true
                            allOf:
                              description: Schemas that the value must all match.
                              x-kubernetes-preserve-unknown-fields: true
                            anyOf:
                              description: Schemas of which the value must match at least one.
                              x-kubernetes-preserve-unknown-fields: true
                            default:
                              description: >-
                                The value where a Cluster gives none. A Cluster keeps the default that it first
                                got.
                              x-kubernetes-preserve-unknown-fields: true
                            description:
                              description: What the value means.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            enum:
                              description: The only values that are allowed.
                              items:
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 100
                              type: array
                            example:
                              description: An example of the value.
                              x-kubernetes-preserve-unknown-fields: true
                            exclusiveMaximum:
                              description: Whether `maximum` itself is excluded.
                              type: boolean
                            exclusiveMinimum:
                              description: Whether `minimum` itself is excluded.
                              type: boolean
                            format:
                              description: The format of a text, such as `ipv4`. An unknown one is not checked.
                              maxLength: 32
                              minLength: 1
                              type: string
                            items:
                              description: The schema of a list's items.
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems:
                              description: The most items that a list may have.
                              format: int64
                              type: integer
                            maxLength:
                              description: The most characters that a text may have.
                              format: int64
                              type: integer
                            maxProperties:
                              description: The most fields that an object may have.
                              format: int64
                              type: integer
                            maximum:
                              description: The highest number.
                              format: int64
                              type: integer
                            minItems:
                              description: The fewest items that a list may have.
                              format: int64
                              type: integer
                            minLength:
                              description: The fewest characters that a text may have.
                              format: int64
                              type: integer
                            minProperties:
                              description: The fewest fields that an object may have.
                              format: int64
                              type: integer
                            minimum:
                              description: The lowest number.
                              format: int64
                              type: integer
                            not:
                              description: A schema that the value must not match.
                              x-kubernetes-preserve-unknown-fields: true
                            oneOf:
                              description: Schemas of which the value must match exactly one.
                              x-kubernetes-preserve-unknown-fields: true
                            pattern:
                              description: A regular expression that a text must match.
                              maxLength: 512
                              minLength: 1
                              type: string
                            properties:
                              description: The schemas of an object's fields.
                              x-kubernetes-preserve-unknown-fields: true
                            required:
                              description: The fields that an object must have.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 1000
                              minItems: 1
                              type: array
                            type:
                              description: The value's type.
                              enum:
                              - object
                              - array
                              - string
                              - integer
                              - number
                              - boolean
                              type: string
                            uniqueItems:
                              description: Whether a list's items must differ.
                              type: boolean
                            x-kubernetes-int-or-string:
                              description: Whether the value is a whole number or a text.
                              type: boolean
                            x-kubernetes-preserve-unknown-fields:
                              description: Whether an object may have fields that `properties` does not name.
                              type: boolean
                            x-kubernetes-validations:
                              description: CEL rules that the value must pass.
                              items:
                                description: A CEL rule.
                                properties:
                                  fieldPath:
                                    description: The field to name in the message, such as `.port`.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  message:
                                    description: What to say when it gives false.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  messageExpression:
                                    description: An expression that gives that message. If it fails, `message` is used.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  reason:
                                    description: >-
                                      The sort of failure. It has no effect, since a failure is reported in a
                                      condition.
                                    enum:
                                    - FieldValueInvalid
                                    - FieldValueForbidden
                                    - FieldValueRequired
                                    - FieldValueDuplicate
                                    type: string
                                  rule:
                                    description: >-
                                      An expression over `self`. One that uses `oldSelf` is run only when the value
                                      changes.
                                    maxLength: 4096
                                    minLength: 1
                                    type: string
                                required:
                                - rule
                                type: object
                              maxItems: 100
                              minItems: 1
                              type: array
                              x-kubernetes-list-map-keys:
                              - rule
                              x-kubernetes-list-type: map
                            x-metadata:
                              description: Labels and annotations for other tools.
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
                          type: object
                      required:
                      - openAPIV3Schema
                      type: object
                  required:
                  - name
                  - required
                  - schema
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              workers:
                description: The sorts of workers that a Cluster can have.
                properties:
                  machineDeployments:
                    description: Those that become MachineDeployments.
                    items:
                      description: A sort of MachineDeployment.
                      properties:
                        bootstrap:
                          description: The template for the workers' bootstrap data, such as a KubeadmConfigTemplate.
                          properties:
                            templateRef:
                              description: The template, in the class's namespace.
                              properties:
                                apiVersion:
                                  description: The template's API group and version.
                                  maxLength: 317
                                  minLength: 1
                                  pattern: >-
                                    ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                kind:
                                  description: The template's kind.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                  type: string
                                name:
                                  description: The template's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              type: object
                          required:
                          - templateRef
                          type: object
                        class:
                          description: The name by which a Cluster's workers choose it.
                          maxLength: 256
                          minLength: 1
                          type: string
                        deletion:
                          description: The order and time limits of deleting its Machines.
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
                            order:
                              description: Which Machines are deleted first.
                              enum:
                              - Random
                              - Newest
                              - Oldest
                              type: string
                          type: object
                        failureDomain:
                          description: The failure domain of its Machines.
                          maxLength: 256
                          minLength: 1
                          type: string
                        healthCheck:
                          description: Its health check.
                          properties:
                            checks:
                              description: What makes a Machine unhealthy.
                              properties:
                                nodeStartupTimeoutSeconds:
                                  description: >-
                                    How many seconds a new Machine may be without a Node. The default is 600; 0
                                    means no limit. Time spent waiting for a free host does not count.
                                  format: int32
                                  maximum: 2147483647.0
                                  minimum: 0.0
                                  type: integer
                                unhealthyMachineConditions:
                                  description: Machine conditions that make the Machine unhealthy. One match is enough.
                                  items:
                                    description: An unhealthy state of a Machine.
                                    properties:
                                      status:
                                        description: The status that counts as unhealthy.
                                        enum:
                                        - "True"
                                        - "False"
                                        - Unknown
                                        type: string
                                      timeoutSeconds:
                                        description: >-
                                          How many seconds the condition must have this status before the Machine is
                                          unhealthy.
                                        format: int32
                                        maximum: 2147483647.0
                                        minimum: 0.0
                                        type: integer
                                      type:
                                        description: >-
                                          The condition's type. It cannot be a condition that depends on the result of a
                                          health check.
                                        maxLength: 316
                                        minLength: 1
                                        type: string
                                    required:
                                    - status
                                    - timeoutSeconds
                                    - type
                                    type: object
                                  maxItems: 100
                                  minItems: 1
                                  type: array
                                unhealthyNodeConditions:
                                  description: Node conditions that make the Machine unhealthy. One match is enough.
                                  items:
                                    description: An unhealthy state of a Node.
                                    properties:
                                      status:
                                        description: The status that counts as unhealthy, such as `"False"`.
                                        maxLength: 64
                                        minLength: 1
                                        type: string
                                      timeoutSeconds:
                                        description: >-
                                          How many seconds the condition must have this status before the Machine is
                                          unhealthy.
                                        format: int32
                                        maximum: 2147483647.0
                                        minimum: 0.0
                                        type: integer
                                      type:
                                        description: The condition's type, such as `Ready`.
                                        minLength: 1
                                        type: string
                                    required:
                                    - status
                                    - timeoutSeconds
                                    - type
                                    type: object
                                  maxItems: 100
                                  minItems: 1
                                  type: array
                              type: object
                            remediation:
                              description: When, how and how fast to remediate.
                              properties:
                                maxInFlight:
                                  description: "How many Machines may be under remediation at once: a number, or a percentage that is rounded up. The default is no limit."
                                  maxLength: 16
                                  x-kubernetes-int-or-string: true
                                templateRef:
                                  description: >-
                                    A template for a request to an external remediator, which then acts in place of
                                    the Machine's owner.
                                  properties:
                                    apiVersion:
                                      description: The template's API group and version.
                                      maxLength: 317
                                      minLength: 1
                                      pattern: >-
                                        ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                      type: string
                                    kind:
                                      description: The template's kind.
                                      maxLength: 63
                                      minLength: 1
                                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                      type: string
                                    name:
                                      description: The template's name.
                                      maxLength: 253
                                      minLength: 1
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - apiVersion
                                  - kind
                                  - name
                                  type: object
                                triggerIf:
                                  description: Stops remediation while many Machines are unhealthy at once.
                                  properties:
                                    unhealthyInRange:
                                      description: >-
                                        Within this range, ends included, written as `[1-3]`. It overrides
                                        `unhealthyLessThanOrEqualTo`.
                                      maxLength: 32
                                      minLength: 1
                                      pattern: ^\[[0-9]+-[0-9]+\]$
                                      type: string
                                    unhealthyLessThanOrEqualTo:
                                      description: "At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or within a timeout count too. The default is 100%."
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                          type: object
                        infrastructure:
                          description: The template for the workers' servers.
                          properties:
                            templateRef:
                              description: The template, in the class's namespace.
                              properties:
                                apiVersion:
                                  description: The template's API group and version.
                                  maxLength: 317
                                  minLength: 1
                                  pattern: >-
                                    ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                kind:
                                  description: The template's kind.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                  type: string
                                name:
                                  description: The template's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              type: object
                          required:
                          - templateRef
                          type: object
                        metadata:
                          description: Labels and annotations for the group and its Machines.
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
                        minReadySeconds:
                          description: How many seconds a Machine must stay ready before it counts as available.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        naming:
                          description: How the group's object is named.
                          properties:
                            template:
                              description: >-
                                A Go template with `.cluster.name`, `.random` and, for workers,
                                `.machineDeployment.topologyName` or `.machinePool.topologyName`. The default is those, joined
                                by dashes.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          type: object
                        readinessGates:
                          description: Further conditions that its Machines' readiness depends on.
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
                        rollout:
                          description: How its Machines are replaced.
                          properties:
                            strategy:
                              description: The strategy and its limits.
                              properties:
                                rollingUpdate:
                                  description: The limits of a rolling update.
                                  properties:
                                    maxSurge:
                                      description: "How many Machines may exist beyond the wanted ones: a number, or a percentage that is rounded up. The default is 1."
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                    maxUnavailable:
                                      description: "How many of the wanted Machines may be unavailable: a number, or a percentage that is rounded down. The default is 0. The deployment is `Available` while no more than these are missing."
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                  type: object
                                type:
                                  description: "`RollingUpdate` (the default) replaces Machines a few at a time; `OnDelete` replaces only those that you delete."
                                  enum:
                                  - RollingUpdate
                                  - OnDelete
                                  type: string
                              type: object
                          type: object
                        taints:
                          description: Taints to put on the Nodes.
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
                      required:
                      - bootstrap
                      - class
                      - infrastructure
                      type: object
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - class
                    x-kubernetes-list-type: map
                  machinePools:
                    description: Those that become MachinePools.
                    items:
                      description: A sort of MachinePool.
                      properties:
                        bootstrap:
                          description: The template for the workers' bootstrap data, such as a KubeadmConfigTemplate.
                          properties:
                            templateRef:
                              description: The template, in the class's namespace.
                              properties:
                                apiVersion:
                                  description: The template's API group and version.
                                  maxLength: 317
                                  minLength: 1
                                  pattern: >-
                                    ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                kind:
                                  description: The template's kind.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                  type: string
                                name:
                                  description: The template's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              type: object
                          required:
                          - templateRef
                          type: object
                        class:
                          description: The name by which a Cluster's workers choose it.
                          maxLength: 256
                          minLength: 1
                          type: string
                        deletion:
                          description: Time limits for deleting its Machines.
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
                        failureDomains:
                          description: The failure domains that it spreads over.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        infrastructure:
                          description: The template for the workers' servers.
                          properties:
                            templateRef:
                              description: The template, in the class's namespace.
                              properties:
                                apiVersion:
                                  description: The template's API group and version.
                                  maxLength: 317
                                  minLength: 1
                                  pattern: >-
                                    ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                kind:
                                  description: The template's kind.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                  type: string
                                name:
                                  description: The template's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              type: object
                          required:
                          - templateRef
                          type: object
                        metadata:
                          description: Labels and annotations for the group and its Machines.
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
                        minReadySeconds:
                          description: How many seconds a Machine must stay ready before it counts as available.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        naming:
                          description: How the group's object is named.
                          properties:
                            template:
                              description: >-
                                A Go template with `.cluster.name`, `.random` and, for workers,
                                `.machineDeployment.topologyName` or `.machinePool.topologyName`. The default is those, joined
                                by dashes.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          type: object
                        taints:
                          description: Taints to put on the Nodes.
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
                      required:
                      - bootstrap
                      - class
                      - infrastructure
                      type: object
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - class
                    x-kubernetes-list-type: map
                type: object
            required:
            - controlPlane
            - infrastructure
            type: object
          status:
            description: What the controller last observed.
            properties:
              clusters:
                description: How many Clusters have this class.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              conditions:
                description: "`VariablesReady` says whether the class is valid; `Waiting` or `Stalled` says what holds its rollout up."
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
                description: "With `rollout`: how many of them have all changes, and are healthy."
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              variables:
                description: The class's variables, sorted by name.
                items:
                  description: A variable of the class.
                  properties:
                    definitions:
                      description: Its one definition.
                      items:
                        description: A definition, and where it is from.
                        properties:
                          deprecatedV1Beta1Metadata:
                            description: Labels and annotations for other tools. Use `x-metadata` in the schema instead.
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
                          from:
                            description: Always `inline`.
                            maxLength: 256
                            minLength: 1
                            type: string
                          required:
                            description: Whether a Cluster must have it. A default counts.
                            type: boolean
                          schema:
                            description: The values that it may have.
                            properties:
                              openAPIV3Schema:
                                description: A structural OpenAPI schema, as in a CRD.
                                properties:
                                  additionalProperties:
                                    description: The schema of a map's values.
                                    x-kubernetes-preserve-unknown-fields: true
                                  allOf:
                                    description: Schemas that the value must all match.
                                    x-kubernetes-preserve-unknown-fields: true
                                  anyOf:
                                    description: Schemas of which the value must match at least one.
                                    x-kubernetes-preserve-unknown-fields: true
                                  default:
                                    description: >-
                                      The value where a Cluster gives none. A Cluster keeps the default that it first
                                      got.
                                    x-kubernetes-preserve-unknown-fields: true
                                  description:
                                    description: What the value means.
                                    maxLength: 4096
                                    minLength: 1
                                    type: string
                                  enum:
                                    description: The only values that are allowed.
                                    items:
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 100
                                    type: array
                                  example:
                                    description: An example of the value.
                                    x-kubernetes-preserve-unknown-fields: true
                                  exclusiveMaximum:
                                    description: Whether `maximum` itself is excluded.
                                    type: boolean
                                  exclusiveMinimum:
                                    description: Whether `minimum` itself is excluded.
                                    type: boolean
                                  format:
                                    description: The format of a text, such as `ipv4`. An unknown one is not checked.
                                    maxLength: 32
                                    minLength: 1
                                    type: string
                                  items:
                                    description: The schema of a list's items.
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxItems:
                                    description: The most items that a list may have.
                                    format: int64
                                    type: integer
                                  maxLength:
                                    description: The most characters that a text may have.
                                    format: int64
                                    type: integer
                                  maxProperties:
                                    description: The most fields that an object may have.
                                    format: int64
                                    type: integer
                                  maximum:
                                    description: The highest number.
                                    format: int64
                                    type: integer
                                  minItems:
                                    description: The fewest items that a list may have.
                                    format: int64
                                    type: integer
                                  minLength:
                                    description: The fewest characters that a text may have.
                                    format: int64
                                    type: integer
                                  minProperties:
                                    description: The fewest fields that an object may have.
                                    format: int64
                                    type: integer
                                  minimum:
                                    description: The lowest number.
                                    format: int64
                                    type: integer
                                  not:
                                    description: A schema that the value must not match.
                                    x-kubernetes-preserve-unknown-fields: true
                                  oneOf:
                                    description: Schemas of which the value must match exactly one.
                                    x-kubernetes-preserve-unknown-fields: true
                                  pattern:
                                    description: A regular expression that a text must match.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  properties:
                                    description: The schemas of an object's fields.
                                    x-kubernetes-preserve-unknown-fields: true
                                  required:
                                    description: The fields that an object must have.
                                    items:
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    maxItems: 1000
                                    minItems: 1
                                    type: array
                                  type:
                                    description: The value's type.
                                    enum:
                                    - object
                                    - array
                                    - string
                                    - integer
                                    - number
                                    - boolean
                                    type: string
                                  uniqueItems:
                                    description: Whether a list's items must differ.
                                    type: boolean
                                  x-kubernetes-int-or-string:
                                    description: Whether the value is a whole number or a text.
                                    type: boolean
                                  x-kubernetes-preserve-unknown-fields:
                                    description: Whether an object may have fields that `properties` does not name.
                                    type: boolean
                                  x-kubernetes-validations:
                                    description: CEL rules that the value must pass.
                                    items:
                                      description: A CEL rule.
                                      properties:
                                        fieldPath:
                                          description: The field to name in the message, such as `.port`.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        message:
                                          description: What to say when it gives false.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        messageExpression:
                                          description: An expression that gives that message. If it fails, `message` is used.
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        reason:
                                          description: >-
                                            The sort of failure. It has no effect, since a failure is reported in a
                                            condition.
                                          enum:
                                          - FieldValueInvalid
                                          - FieldValueForbidden
                                          - FieldValueRequired
                                          - FieldValueDuplicate
                                          type: string
                                        rule:
                                          description: >-
                                            An expression over `self`. One that uses `oldSelf` is run only when the value
                                            changes.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - rule
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - rule
                                    x-kubernetes-list-type: map
                                  x-metadata:
                                    description: Labels and annotations for other tools.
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
                                type: object
                            required:
                            - openAPIV3Schema
                            type: object
                        required:
                        - from
                        - required
                        - schema
                        type: object
                      maxItems: 100
                      minItems: 1
                      type: array
                    definitionsConflict:
                      description: Always false, since only the class itself defines variables.
                      type: boolean
                    name:
                      description: Its name.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - definitions
                  - name
                  type: object
                maxItems: 1000
                type: array
            type: object
        required:
        - spec
        title: ClusterClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}
