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
  name: clusterresourcesetbindings.addons.cluster.x-k8s.io
spec:
  group: addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterResourceSetBinding
    plural: clusterresourcesetbindings
    singular: clusterresourcesetbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The record of what ClusterResourceSets have applied to the Cluster of the same
          name. The controller writes it.
        properties:
          spec:
            description: The resources that have been applied to one cluster.
            properties:
              bindings:
                description: One entry for each ClusterResourceSet.
                items:
                  description: The resources of one ClusterResourceSet.
                  properties:
                    clusterResourceSetName:
                      description: The name of the ClusterResourceSet.
                      maxLength: 253
                      minLength: 1
                      type: string
                    resources:
                      description: The resources that the controller has tried to apply.
                      items:
                        description: The last attempt to apply one resource.
                        properties:
                          applied:
                            description: Whether all of the resource's objects were applied.
                            type: boolean
                          hash:
                            description: The hash of the resource's values at that attempt.
                            maxLength: 256
                            minLength: 1
                            type: string
                          kind:
                            description: "`ConfigMap` or `Secret`."
                            enum:
                            - ConfigMap
                            - Secret
                            type: string
                          lastAppliedTime:
                            description: When `hash` or `applied` last changed.
                            format: date-time
                            type: string
                            x-kubernetes-validations:
                            - message: give a time before the year 9999, or leave the field out
                              rule: self < timestamp('9999-01-01T00:00:00Z')
                          name:
                            description: The resource's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - applied
                        - kind
                        - name
                        type: object
                      maxItems: 100
                      type: array
                  required:
                  - clusterResourceSetName
                  type: object
                maxItems: 100
                type: array
              clusterName:
                description: The name of the Cluster.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot change
                  rule: self == oldSelf
            required:
            - clusterName
            type: object
        required:
        - spec
        title: ClusterResourceSetBinding
        type: object
    served: true
    storage: true
