---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: "${CLUSTER_NAME}-cni"
  labels:
    # The Addon is paused and deleted with this Cluster.
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
    rudderpost.cluster.x-k8s.io/network: ""
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  source:
    helm:
      repository: "${FLANNEL_REPOSITORY:=https://flannel-io.github.io/flannel}"
      chart: flannel
      version: "${FLANNEL_VERSION:=CHART_VERSION}"
  namespace: kube-flannel
  releaseName: flannel
  values:
    podCidr: "{{ cluster.podCIDRs[0] }}" # if ipv4 dual-stack
    podCidr: "" # if ipv6
    podCidrv6: "{{ cluster.podCIDRs[0] }}" # if ipv6
    podCidrv6: "{{ cluster.podCIDRs[1] }}" # if dual-stack
