---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: "${CLUSTER_NAME}-flux"
  labels:
    # The Addon is paused and deleted with this Cluster.
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  dependsOn: ["${CLUSTER_NAME}-cni"] # if flannel calico cilium
  source:
    helm:
      repository: "${FLUX_REPOSITORY:=https://fluxcd-community.github.io/helm-charts}"
      chart: flux2
      version: "${FLUX_VERSION:=CHART_VERSION}"
  namespace: flux-system
  releaseName: flux
