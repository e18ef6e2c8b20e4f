apiVersion: v1
kind: Namespace
metadata:
  name: box-system
  labels: {cluster.x-k8s.io/provider: infrastructure-box}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxes.example.com
  labels: {cluster.x-k8s.io/v1beta2: v1}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Box, plural: boxes}
  versions:
  - name: v1
    served: true
    storage: ${BOX_STORES_V1:=true}
    schema: &schema
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - name: v2
    served: true
    storage: ${BOX_STORES_V2:=false}
    schema: *schema
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: ${BOX_PASSWORD}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: box-for-core
  labels: {cluster.x-k8s.io/aggregate-to-manager: "true"}
rules:
- {apiGroups: [example.com], resources: [boxes], verbs: [get, list, watch, patch]}
- {apiGroups: [cluster.x-k8s.io], resources: [machinefleets], verbs: [get]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: box}
spec:
  selector: {matchLabels: {app: box}}
  template:
    metadata: {labels: {app: box}}
    spec:
      containers: [{name: manager, image: "box.invalid/box:v1.0.0"}]
