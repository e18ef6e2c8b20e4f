# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-addons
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
  - addons.cluster.x-k8s.io
  resources:
  - addons
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addons/status
  verbs:
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - clusterresourcesets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - clusterresourcesets/status
  verbs:
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addonbindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addonbindings/status
  verbs:
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addonsourcegrants
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - clusterresourcesetbindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - accounts
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-addons-lease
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
  - rudderpost-addons
  resources:
  - leases
  verbs:
  - get
  - update
