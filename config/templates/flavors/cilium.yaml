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
      repository: "${CILIUM_REPOSITORY:=https://helm.cilium.io}"
      chart: cilium
      version: "${CILIUM_VERSION:=CHART_VERSION}"
  namespace: kube-system
  releaseName: cilium
  values:
    ipam:
      mode: kubernetes
    operator:
      # A second one would need a second Node.
      replicas: 1
    kubeProxyReplacement: true # if no-kube-proxy
    k8sServiceHost: "{{ cluster.endpoint.host }}" # if no-kube-proxy
    k8sServicePort: "{{ cluster.endpoint.port }}" # if no-kube-proxy
    ipv6: {enabled: true} # if ipv6 dual-stack
    ipv4: {enabled: false} # if ipv6
    underlayProtocol: ipv6 # if ipv6
