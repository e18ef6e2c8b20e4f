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
  dependsOn: ["${CLUSTER_NAME}-cni-crds"] # if calico-crds
  source:
    helm:
      repository: "${CALICO_REPOSITORY:=https://docs.tigera.io/calico/charts}"
      chart: tigera-operator
      version: "${CALICO_VERSION:=CHART_VERSION}"
  namespace: tigera-operator
  releaseName: calico
  values:
    manageCRDs: false
    installation:
      flexVolumePath: None
      calicoNetwork:
        bgp: Disabled
        # With every default spelled out. The operator would rewrite the list to add one, and the Addon would undo that.
        ipPools:
          - cidr: "{{ cluster.podCIDRs[0] }}"
            name: default-ipv4-ippool # if ipv4 dual-stack
            name: default-ipv6-ippool # if ipv6
            blockSize: 26 # if ipv4 dual-stack
            blockSize: 122 # if ipv6
            encapsulation: VXLAN
            natOutgoing: Enabled
            nodeSelector: all()
            allowedUses: [Workload, Tunnel]
            assignmentMode: Automatic
            disableNewAllocations: false
          - cidr: "{{ cluster.podCIDRs[1] }}" # if dual-stack
            name: default-ipv6-ippool # if dual-stack
            blockSize: 122 # if dual-stack
            encapsulation: VXLAN # if dual-stack
            natOutgoing: Enabled # if dual-stack
            nodeSelector: all() # if dual-stack
            allowedUses: [Workload, Tunnel] # if dual-stack
            assignmentMode: Automatic # if dual-stack
            disableNewAllocations: false # if dual-stack
        # By default Calico takes the first address that it finds, which may be the virtual IP.
        nodeAddressAutodetectionV4: {kubernetes: NodeInternalIP} # if ipv4 dual-stack
        nodeAddressAutodetectionV6: {kubernetes: NodeInternalIP} # if ipv6 dual-stack
    # Calico's own policy kinds need apiServer, and its flow logs need the other two.
    apiServer: {enabled: false}
    goldmane: {enabled: false}
    whisker: {enabled: false}
