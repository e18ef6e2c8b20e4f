# Each field that v1beta2 has moved or lost, in the kinds that Rudderpost serves.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: prod
  namespace: default
spec:
  paused: false
  clusterNetwork:
    apiServerPort: 0
    pods:
      cidrBlocks: ["10.244.0.0/16"]
  controlPlaneEndpoint: {host: "", port: 0}
  infrastructureRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1 # any provider
    kind: MetalCluster
    name: prod
    namespace: default
    uid: 7c0e
  controlPlaneRef:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta1
    kind: KubeadmControlPlane
    name: prod
    namespace: other
status:
  infrastructureReady: true
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: prod
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate:
    metadata:
      labels:
        tier: ""
    infrastructureRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: MetalMachineTemplate
      name: prod
    readinessGates:
      - conditionType: Cabled
    taints:
      - {key: dedicated, value: "", effect: NoSchedule, propagation: Always}
    # Databases are slow to leave.
    nodeDrainTimeout: 1h30m
    nodeVolumeDetachTimeout: 90s
    nodeDeletionTimeout: 0s
  rolloutBefore:
    certificatesExpiryDays: 45
  rolloutAfter: "2025-01-01T00:00:00Z"
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 0
  remediationStrategy:
    maxRetry: 2
    retryPeriod: 2m
    minHealthyPeriod: 2h
  machineNamingStrategy:
    template: '{{ .kubeadmControlPlane.name }}-{{ .random }}'
  kubeadmConfigSpec:
    useExperimentalRetryJoin: true
    clusterConfiguration:
      apiVersion: kubeadm.k8s.io/v1beta3
      kind: ClusterConfiguration
      clusterName: prod
      kubernetesVersion: v1.33.4
      networking:
        podSubnet: 10.244.0.0/16
        serviceSubnet: 10.96.0.0/12
        dnsDomain: cluster.local
      apiServer:
        timeoutForControlPlane: 20m
        extraArgs:
          v: 2
          # The auditors ask for it.
          audit-log-path: /var/log/audit.log
      controllerManager:
        extraArgs: {profiling: "false"}
      scheduler:
        extraArgs: {bind-address: 0.0.0.0}
      etcd:
        local:
          extraArgs: {quota-backend-bytes: "8589934592"}
      dns: {}
    initConfiguration:
      kind: InitConfiguration
      bootstrapTokens:
        - token: abcdef.0123456789abcdef
          ttl: 24h0m0s
      localAPIEndpoint: {}
      nodeRegistration:
        taints: []
        kubeletExtraArgs:
          cloud-provider: ""
          node-labels:
    joinConfiguration:
      controlPlane:
        localAPIEndpoint: {bindPort: 0}
      discovery:
        timeout: 1m0.5s
    files:
      - path: /etc/motd
        permissions: "0644"
        append: false
        content: |
          # Not a comment.
            Managed by ${nobody}.
    preKubeadmCommands: []
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: pool
spec:
  clusterName: prod
  replicas: 0
  selector:
    matchLabels: null
  minReadySeconds: 10
  revisionHistoryLimit: 1
  progressDeadlineSeconds: 600
  rolloutAfter: "2025-01-01T00:00:00Z"
  machineNamingStrategy:
    template: "{{ .machineSet.name }}-{{ .random }}"
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
      deletePolicy: Oldest
    remediation:
      maxInFlight: 1
  template:
    metadata: {}
    spec:
      clusterName: prod
      failureDomain: ""
      bootstrap:
        configRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
          kind: KubeadmConfigTemplate
          name: pool
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: MetalMachineTemplate
        name: pool
      nodeDrainTimeout: 5m
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineSet
metadata:
  name: set
spec:
  clusterName: prod
  selector: {}
  deletePolicy: Newest
  minReadySeconds: 5
  machineNamingStrategy: {template: "set-{{ .random }}"}
  template:
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: own}
      infrastructureRef: {apiVersion: example.com/v1, kind: ServerTemplate, name: set}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata:
  name: one
  annotations:
    cluster.x-k8s.io/conversion-data: '{"spec":{"minReadySeconds":7}}'
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"cluster.x-k8s.io/v1beta1"}'
  managedFields:
    - {manager: kubectl}
  ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: set, uid: a1}
spec:
  clusterName: prod
  bootstrap: {dataSecretName: own}
  infrastructureRef: {apiVersion: example.com/v1, kind: Server, name: one}
  nodeDeletionTimeout: 500ms
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: pool
spec:
  clusterName: prod
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  nodeStartupTimeout: 10m
  unhealthyConditions:
  - type: Ready
    status: "False"
    timeout: 300s
  unhealthyMachineConditions:
  - type: NodeHealthy
    status: Unknown
    timeout: 6m
  maxUnhealthy: 40%
  unhealthyRange: "[1-3]"
  remediationTemplate:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: MetalRemediationTemplate
    name: reboot
    resourceVersion: "3"
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDrainRule
metadata:
  name: last
spec:
  drain: {behavior: Drain, order: 0}
  machines: []
  pods:
    - namespaceSelector: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: pool
  annotations:
    cluster.x-k8s.io/conversion-data: '{"spec":{"template":{"spec":{"joinConfiguration":{"timeouts":{"discoverySeconds":9,"tlsBootstrapSeconds":1}}}}}}'
spec:
  template:
    spec:
      joinConfiguration:
        apiVersion: kubeadm.k8s.io/v1beta3
        discovery: {timeout: 2m}
        nodeRegistration:
          name: '{{ ds.meta_data.hostname }}'
          kubeletExtraArgs: {max-pods: "200"}
      users:
        - name: ops
          sshAuthorizedKeys: [""]
          lockPassword: false
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfig
metadata:
  name: plain
spec:
  joinConfiguration: {}
