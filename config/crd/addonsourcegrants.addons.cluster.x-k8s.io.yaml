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
  name: addonsourcegrants.addons.cluster.x-k8s.io
spec:
  group: addons.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AddonSourceGrant
    plural: addonsourcegrants
    singular: addonsourcegrant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.accounts
      name: Accounts
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Lets the Addons of some tenants in its namespace fetch from some URLs. An Addon
          with a `serviceAccount` can fetch only from granted URLs.
        properties:
          spec:
            description: Who may fetch, and from where.
            properties:
              accounts:
                description: The tenants' ServiceAccounts, each as `NAMESPACE:NAME`, or `*` for every tenant.
                items:
                  maxLength: 317
                  pattern: ^(\*|[a-z0-9][-a-z0-9]*:[a-z0-9][-a-z0-9.]*)$
                  type: string
                maxItems: 256
                minItems: 1
                type: array
              urls:
                description: "`https://`, `http://`, `ssh://` or `oci://` URLs, without wildcards. Each allows itself and the paths below it."
                items:
                  maxLength: 2048
                  pattern: >-
                    ^(https?://|oci://|ssh://([A-Za-z0-9_][A-Za-z0-9._-]*@)?)([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~+%/-]*)?$
                  type: string
                maxItems: 256
                minItems: 1
                type: array
            required:
            - accounts
            - urls
            type: object
        required:
        - spec
        title: AddonSourceGrant
        type: object
    served: true
    storage: true
