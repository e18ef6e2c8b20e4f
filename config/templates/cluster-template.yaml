# The template of `rudderpost generate cluster`: a kubeadm cluster on SSHHosts that carry the label
# role=control-plane or role=worker. It uses clusterctl's variable syntax. A flavor takes the place of its comment, or is
# appended; without --flavor, that is flavors/flannel.yaml.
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
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SSHCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}-control-plane"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  # flavor: keepalived
  # flavor: network
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: SSHMachineTemplate
        name: "${CLUSTER_NAME}-control-plane"
  kubeadmConfigSpec:
    # flavor: kube-vip
    initConfiguration:
      localAPIEndpoint:
        advertiseAddress: "{{ ds.meta_data.node_address }}"
        bindPort: ${API_SERVER_BIND_PORT:=6443}
      nodeRegistration:
        kubeletExtraArgs:
          - name: node-ip
            value: "{{ ds.meta_data.node_address }}"
    joinConfiguration:
      controlPlane:
        localAPIEndpoint:
          advertiseAddress: "{{ ds.meta_data.node_address }}"
          bindPort: ${API_SERVER_BIND_PORT:=6443}
      nodeRegistration:
        kubeletExtraArgs:
          - name: node-ip
            value: "{{ ds.meta_data.node_address }}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  updatePolicy:
    inPlace: true
    replacement: AfterApproval
  template:
    spec:
      hostSelector:
        matchLabels:
          role: control-plane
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
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: SSHMachineTemplate
        name: "${CLUSTER_NAME}-md-0"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-md-0"
spec:
  updatePolicy:
    inPlace: true
    replacement: AfterApproval
  template:
    spec:
      hostSelector:
        matchLabels:
          role: worker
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
          kubeletExtraArgs:
            - name: node-ip
              value: "{{ ds.meta_data.node_address }}"
---
# An unhealthy host gets a restart of its kubelet, a reboot and a power cycle. If none helps, its Machine waits for
# the host to come back, or for your approval to replace it.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHRemediationTemplate
metadata:
  name: "${CLUSTER_NAME}-repair"
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
spec:
  template:
    spec:
      whenExhausted: Replace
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
    # A bare host is sent its programs and images within this time.
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions:
      - type: Ready
        status: "False"
        timeoutSeconds: 600
      - type: Ready
        status: Unknown
        timeoutSeconds: 600
  remediation:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: SSHRemediationTemplate
      name: "${CLUSTER_NAME}-repair"
    triggerIf:
      # More failures at once point to a switch or a power feed. A percentage would leave a small pool with none.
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
  checks:
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 600}
      - {type: Ready, status: Unknown, timeoutSeconds: 600}
  # It needs no triggerIf: the control plane gives a Machine up only where the others keep a majority.
  remediation:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: SSHRemediationTemplate
      name: "${CLUSTER_NAME}-repair"
