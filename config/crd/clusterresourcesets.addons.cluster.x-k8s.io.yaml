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
  name: clusterresourcesets.addons.cluster.x-k8s.io
spec:
  group: addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterResourceSet
    plural: clusterresourcesets
    singular: clusterresourceset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ResourcesApplied")].status
      name: Applied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Applies the objects held in ConfigMaps and Secrets to the Clusters of its
          namespace that it selects. Unlike an Addon, it checks no health, repairs no drift and
          deletes nothing.
        properties:
          spec:
            description: Which resources go to which clusters.
            properties:
              clusterSelector:
                description: >-
                  Selects Clusters by their labels. The selector cannot be empty, and cannot
                  change.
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
                x-kubernetes-validations:
                - message: clusterSelector must not be empty; name a label that the Clusters have
                  rule: >-
                    has(self.matchLabels) && size(self.matchLabels) > 0 ||
                    has(self.matchExpressions) && size(self.matchExpressions) > 0
                - message: clusterSelector cannot change; create another ClusterResourceSet
                  rule: self == oldSelf
              resources:
                description: >-
                  The ConfigMaps and Secrets whose values hold the objects, in the order in which
                  they are applied.
                items:
                  description: A ConfigMap, or a Secret of the type `addons.cluster.x-k8s.io/resource-set`.
                  properties:
                    kind:
                      description: "`ConfigMap` or `Secret`."
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: The resource's name, in the same namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
              strategy:
                description: "`ApplyOnce`, the default, creates what is missing, once. `Reconcile` applies a resource again when it changes."
                enum:
                - ApplyOnce
                - Reconcile
                type: string
            required:
            - clusterSelector
            - resources
            type: object
            x-kubernetes-validations:
            - message: strategy cannot change; create another ClusterResourceSet
              rule: "(has(self.strategy) ? self.strategy : 'ApplyOnce') == (has(oldSelf.strategy) ? oldSelf.strategy : 'ApplyOnce')"
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`ResourcesApplied` is True once every selected cluster has every resource that exists."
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
        required:
        - spec
        title: ClusterResourceSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
