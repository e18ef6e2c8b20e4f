# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-rudderpost-openstack
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-openstack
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
  - openstackclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackclusters/status
  verbs:
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackmachines
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackmachines/status
  verbs:
  - patch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackmachinetemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackmachinetemplates/status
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
    cluster.x-k8s.io/provider: infrastructure-rudderpost-openstack
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-openstack-lease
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
  - rudderpost-openstack
  resources:
  - leases
  verbs:
  - get
  - update
