# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/core: inventory
  name: providers.clusterctl.cluster.x-k8s.io
spec:
  group: clusterctl.cluster.x-k8s.io
  names:
    kind: Provider
    plural: providers
    singular: provider
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .type
      name: Type
      type: string
    - jsonPath: .providerName
      name: Provider
      type: string
    - jsonPath: .version
      name: Version
      type: string
    name: v1alpha3
    schema:
      openAPIV3Schema:
        description: A provider that is installed in this management cluster.
        properties:
          providerName:
            description: Its name, without its type.
            type: string
          type:
            description: Such as CoreProvider or InfrastructureProvider.
            type: string
          version:
            description: Its release.
            type: string
          watchedNamespace:
            description: "Unused: providers watch all namespaces."
            type: string
        type: object
    served: true
    storage: true
---
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/core: inventory
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: cluster-api
  namespace: rudderpost-system
providerName: cluster-api
type: CoreProvider
version: v0.1.0
---
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata:
  labels:
    cluster.x-k8s.io/provider: bootstrap-kubeadm
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/core: inventory
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: bootstrap-kubeadm
  namespace: rudderpost-system
providerName: kubeadm
type: BootstrapProvider
version: v0.1.0
---
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata:
  labels:
    cluster.x-k8s.io/provider: control-plane-kubeadm
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/core: inventory
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: control-plane-kubeadm
  namespace: rudderpost-system
providerName: kubeadm
type: ControlPlaneProvider
version: v0.1.0
---
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/core: inventory
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: infrastructure-ssh
  namespace: rudderpost-system
providerName: ssh
type: InfrastructureProvider
version: v0.1.0
