---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: "${CLUSTER_NAME}-cni-crds"
  labels:
    # The Addon is paused and deleted with this Cluster.
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  source:
    helm:
      repository: "${CALICO_REPOSITORY:=https://docs.tigera.io/calico/charts}"
      chart: crd.projectcalico.org.v1
      version: "${CALICO_VERSION:=CHART_VERSION}"
  namespace: tigera-operator
  releaseName: calico-crds
