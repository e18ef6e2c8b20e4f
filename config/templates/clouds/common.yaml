# What the clouds' templates of `rudderpost generate cluster` have in common. CLOUD stands for the start of the kinds'
# names. A line that ends in a condition is kept only with that flavor, or that sort of endpoint.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]
    services:
      cidrBlocks: ["${SERVICE_CIDR:=10.96.0.0/12}"]
  infrastructureRef:
    apiGroup: rudderpost.infrastructure.cluster.x-k8s.io
    kind: CLOUDCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}-control-plane"
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  # A VM's certificates cannot be renewed in place, so it is replaced before they end.
  rollout:
    before:
      certificatesExpiryDays: 90
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: rudderpost.infrastructure.cluster.x-k8s.io
        kind: CLOUDMachineTemplate
        name: "${CLUSTER_NAME}-control-plane"
  kubeadmConfigSpec:
    # flavor: kube-vip
    initConfiguration:
      localAPIEndpoint:
        bindPort: ${API_SERVER_BIND_PORT:=6443}
      nodeRegistration:
        name: "{{ local_hostname }}"
        kubeletExtraArgs: [{name: cloud-provider, value: external}] # if ccm
    joinConfiguration:
      controlPlane:
        localAPIEndpoint:
          bindPort: ${API_SERVER_BIND_PORT:=6443}
      nodeRegistration:
        name: "{{ local_hostname }}"
        kubeletExtraArgs: [{name: cloud-provider, value: external}] # if ccm
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "${CLUSTER_NAME}-md-0"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  # Spelled out, because cluster-autoscaler reads it.
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
      cluster.x-k8s.io/deployment-name: "${CLUSTER_NAME}-md-0"
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
        cluster.x-k8s.io/deployment-name: "${CLUSTER_NAME}-md-0"
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: "${CLUSTER_NAME}-md-0"
      infrastructureRef:
        apiGroup: rudderpost.infrastructure.cluster.x-k8s.io
        kind: CLOUDMachineTemplate
        name: "${CLUSTER_NAME}-md-0"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "${CLUSTER_NAME}-md-0"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ local_hostname }}"
          kubeletExtraArgs: [{name: cloud-provider, value: external}] # if ccm
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-md-0"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: "${CLUSTER_NAME}-md-0"
  checks:
    nodeStartupTimeoutSeconds: 900
    unhealthyNodeConditions:
      - type: Ready
        status: "False"
        timeoutSeconds: 600
      - type: Ready
        status: Unknown
        timeoutSeconds: 600
  remediation:
    triggerIf:
      # More failures at once point to the cloud or its network. A percentage would leave a small pool with none.
      unhealthyLessThanOrEqualTo: 2
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  # It needs no triggerIf: the control plane replaces a Machine only where the others keep a majority.
  checks:
    nodeStartupTimeoutSeconds: 900
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 600}
      - {type: Ready, status: Unknown, timeoutSeconds: 600}
