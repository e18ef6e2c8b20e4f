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
  name: addonbindings.addons.cluster.x-k8s.io
spec:
  group: addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AddonBinding
    plural: addonbindings
    singular: addonbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.desiredRevision
      name: Desired
      type: string
    - jsonPath: .status.appliedRevision
      name: Applied
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The state of one Addon in one cluster. The controller writes it.
        properties:
          spec:
            description: Which Addon in which Cluster.
            properties:
              addonName:
                description: The name of the Addon.
                maxLength: 63
                minLength: 1
                type: string
              admittedDigest:
                description: "For an Addon with `rollout`: the digest of the content that the rollout allows in this cluster."
                maxLength: 64
                minLength: 1
                type: string
              clusterName:
                description: The name of the Cluster.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - addonName
            - clusterName
            type: object
          status:
            description: What the controller last observed.
            properties:
              addonGeneration:
                description: The generation of the Addon's spec that this status reflects.
                format: int64
                type: integer
              appliedDigest:
                description: The same hash for the content that was last applied in full.
                type: string
              appliedRevision:
                description: The last revision that was applied in full.
                type: string
              conditions:
                description: "`Ready` is True in the state Ready; `Waiting` or `Stalled` gives the cause of any other state."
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
              desiredDigest:
                description: A hash of all inputs of the desired objects, including values.
                type: string
              desiredRevision:
                description: The commit, chart version or content hash that the cluster should have.
                type: string
              leftovers:
                description: >-
                  The first 100 objects that were removed from the source and are still in the
                  cluster.
                items:
                  description: An object that was removed from the source and has not been pruned.
                  properties:
                    message:
                      description: Why the object has not been pruned.
                      type: string
                    object:
                      description: "`Kind/name`, or `Kind/namespace/name`."
                      type: string
                  required:
                  - message
                  - object
                  type: object
                maxItems: 100
                type: array
              message:
                description: The cause, and what to do about it.
                type: string
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              reason:
                description: The cause, as one word.
                type: string
              refresh:
                description: >-
                  The value of the Addon's annotation `rudderpost.cluster.x-k8s.io/refresh` that
                  this status reflects.
                type: string
              since:
                description: When the binding entered that state for the desired content.
                format: date-time
                type: string
              state:
                description: "`Waiting` (such as for a dependency or a rollout), `Progressing`, `Stalled` after the progress deadline, `Failed` until something is corrected, `Unreachable`, or `Ready`."
                enum:
                - Waiting
                - Progressing
                - Stalled
                - Failed
                - Unreachable
                - Ready
                type: string
              waitsForAddon:
                description: The Addon that this binding waits for in this cluster.
                type: string
            type: object
        required:
        - spec
        title: AddonBinding
        type: object
        x-kubernetes-validations:
        - message: >-
            an AddonBinding is named ADDON.CLUSTER, and only the controller creates it;
            create an Addon instead
          rule: self.metadata.name == self.spec.addonName + '.' + self.spec.clusterName
    served: true
    storage: true
    subresources:
      status: {}
