# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-viewer
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - stretch.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rudderpost-core
  - rudderpost-bootstrap
  - rudderpost-controlplane
  - rudderpost-ssh
  - rudderpost-addons
  - rudderpost-inmemory
  - rudderpost-openstack
  - rudderpost-vsphere
  - rudderpost-yandex
  - rudderpost-ovirt
  - rudderpost-stretch
  resources:
  - leases
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-operator
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - stretch.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rudderpost-core
  - rudderpost-bootstrap
  - rudderpost-controlplane
  - rudderpost-ssh
  - rudderpost-addons
  - rudderpost-inmemory
  - rudderpost-openstack
  - rudderpost-vsphere
  - rudderpost-yandex
  - rudderpost-ovirt
  - rudderpost-stretch
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  - clusterclasses
  - fleetupgrades
  - machinepools
  - machinepools/scale
  - machines
  - machinesets
  - machinesets/scale
  - machinedeployments
  - machinedeployments/scale
  - machinehealthchecks
  - machinedrainrules
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - kubeadmconfigs
  - kubeadmconfigtemplates
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - kubeadmcontrolplanes
  - kubeadmcontrolplanes/scale
  - kubeadmcontrolplanetemplates
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshhosts
  - sshclusters
  - sshclustertemplates
  - sshmachines
  - sshmachinetemplates
  - sshhostrolls
  - sshremediations
  - sshremediationtemplates
  - inmemoryclusters
  - inmemorymachines
  - inmemorymachinetemplates
  - inmemorymachinepools
  - inmemoryclustertemplates
  - inmemorymachinepooltemplates
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - rudderpost.infrastructure.cluster.x-k8s.io
  resources:
  - openstackclusters
  - openstackmachines
  - openstackmachinetemplates
  - openstackclustertemplates
  - vsphereclusters
  - vspheremachines
  - vspheremachinetemplates
  - vsphereclustertemplates
  - yandexclusters
  - yandexmachines
  - yandexmachinetemplates
  - yandexclustertemplates
  - ovirtclusters
  - ovirtmachines
  - ovirtmachinetemplates
  - ovirtclustertemplates
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addons
  - addonbindings
  - addonsourcegrants
  - clusterresourcesets
  - clusterresourcesetbindings
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - stretch.cluster.x-k8s.io
  resources:
  - stretchsets
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - accounts
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-addon-author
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
  - addons.cluster.x-k8s.io
  resources:
  - addons
  - addonbindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - addons.cluster.x-k8s.io
  resources:
  - addons
  verbs:
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-crd-reader
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rudderpost-core
  - rudderpost-bootstrap
  - rudderpost-controlplane
  - rudderpost-ssh
  - rudderpost-addons
  - rudderpost-inmemory
  - rudderpost-openstack
  - rudderpost-vsphere
  - rudderpost-yandex
  - rudderpost-ovirt
  - rudderpost-stretch
  resources:
  - leases
  verbs:
  - get
