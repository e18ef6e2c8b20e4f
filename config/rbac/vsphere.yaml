# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-rudderpost-vsphere
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-vsphere
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclusters/status
  verbs:
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachines
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachines/status
  verbs:
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachinetemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachinetemplates/status
  verbs:
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-rudderpost-vsphere
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-vsphere-lease
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - list
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rudderpost-vsphere
  resources:
  - leases
  verbs:
  - get
  - update
