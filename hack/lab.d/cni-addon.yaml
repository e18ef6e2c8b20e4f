# `hack/lab cni-addon` appends cni.yaml to this.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: lab-cni
  labels:
    rudderpost.cluster.x-k8s.io/network: ""
spec:
  clusterSelector: {}
  source:
    configMap: {name: lab-cni}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lab-cni
  annotations:
    rudderpost.cluster.x-k8s.io/literal: "true"
data:
  cni.yaml: |
