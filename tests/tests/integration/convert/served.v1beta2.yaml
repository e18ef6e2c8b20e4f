# Each field that v1beta2 has moved or lost, in the kinds that Rudderpost serves.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: default
spec:
  paused: false
  clusterNetwork:
    pods:
      cidrBlocks: ["10.244.0.0/16"]
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io # any provider
    kind: MetalCluster
    name: prod
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: prod
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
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
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: MetalMachineTemplate
        name: prod
      readinessGates:
        - conditionType: Cabled
      taints:
        - key: dedicated
          effect: NoSchedule
          propagation: Always
      # Databases are slow to leave.
      deletion:
        nodeDrainTimeoutSeconds: 5400
        nodeVolumeDetachTimeoutSeconds: 90
        nodeDeletionTimeoutSeconds: 0
  rollout:
    before:
      certificatesExpiryDays: 45
    after: "2025-01-01T00:00:00Z"
    strategy:
      type: RollingUpdate
      rollingUpdate:
        maxSurge: 0
  remediation:
    maxRetry: 2
    retryPeriodSeconds: 120
    minHealthyPeriodSeconds: 7200
  machineNaming:
    template: '{{ .kubeadmControlPlane.name }}-{{ .random }}'
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          # The auditors ask for it.
          - name: audit-log-path
            value: /var/log/audit.log
          - name: v
            value: "2"
      controllerManager:
        extraArgs:
          - name: profiling
            value: "false"
      scheduler:
        extraArgs:
          - name: bind-address
            value: "0.0.0.0"
      etcd:
        local:
          extraArgs:
            - name: quota-backend-bytes
              value: "8589934592"
    initConfiguration:
      timeouts:
        controlPlaneComponentHealthCheckSeconds: 1200
      bootstrapTokens:
        - token: abcdef.0123456789abcdef
          ttlSeconds: 86400
      nodeRegistration:
        taints: []
        kubeletExtraArgs:
          - name: cloud-provider
            value: ""
    joinConfiguration:
      controlPlane: {}
      timeouts:
        controlPlaneComponentHealthCheckSeconds: 1200
        tlsBootstrapSeconds: 60
    files:
      - path: /etc/motd
        permissions: "0644"
        append: false
        content: |
          # Not a comment.
            Managed by ${nobody}.
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: pool
spec:
  clusterName: prod
  replicas: 0
  selector: {}
  machineNaming:
    template: "{{ .machineSet.name }}-{{ .random }}"
  rollout:
    after: "2025-01-01T00:00:00Z"
    strategy:
      type: RollingUpdate
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 0
  deletion:
    order: Oldest
  remediation:
    maxInFlight: 1
  template:
    spec:
      minReadySeconds: 10
      clusterName: prod
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: pool
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: MetalMachineTemplate
        name: pool
      deletion:
        nodeDrainTimeoutSeconds: 300
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: set
spec:
  clusterName: prod
  selector: {}
  deletion:
    order: Newest
  machineNaming:
    template: "set-{{ .random }}"
  template:
    spec:
      minReadySeconds: 5
      clusterName: prod
      bootstrap:
        dataSecretName: own
      infrastructureRef:
        kind: ServerTemplate
        name: set
        apiGroup: example.com
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: one
  ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineSet
      name: set
      uid: a1
spec:
  clusterName: prod
  bootstrap:
    dataSecretName: own
  infrastructureRef:
    kind: Server
    name: one
    apiGroup: example.com
  deletion:
    nodeDeletionTimeoutSeconds: 1
  minReadySeconds: 7
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: pool
spec:
  clusterName: prod
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
    - type: Ready
      status: "False"
      timeoutSeconds: 300
    unhealthyMachineConditions:
    - type: NodeHealthy
      status: Unknown
      timeoutSeconds: 360
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 40%
      unhealthyInRange: "[1-3]"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: MetalRemediationTemplate
      name: reboot
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDrainRule
metadata:
  name: last
spec:
  drain:
    behavior: Drain
    order: 0
  pods:
    - namespaceSelector: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: pool
spec:
  template:
    spec:
      joinConfiguration:
        timeouts:
          tlsBootstrapSeconds: 120
          discoverySeconds: 9
        nodeRegistration:
          name: '{{ ds.meta_data.hostname }}'
          kubeletExtraArgs:
            - name: max-pods
              value: "200"
      users:
        - name: ops
          lockPassword: false
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: plain
