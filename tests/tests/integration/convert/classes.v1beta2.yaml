# The same for ClusterClass, topologies and MachinePool.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: classy
spec:
  topology:
    classRef:
      name: standard
      namespace: classes
    version: v1.33.4
    variables:
      - name: proxy
        value:
          url: ""
          hosts: []
    controlPlane:
      deletion:
        nodeDrainTimeoutSeconds: 60
      healthCheck:
        enabled: false
        remediation:
          triggerIf:
            unhealthyLessThanOrEqualTo: 1
    workers:
      machineDeployments:
        - class: small
          name: a
          rollout:
            strategy:
              type: RollingUpdate
              rollingUpdate:
                maxSurge: 1
          deletion:
            order: Random
          healthCheck:
            remediation:
              maxInFlight: 2
            checks:
              nodeStartupTimeoutSeconds: 60
          variables:
            overrides:
              - name: size
                value: 0
      machinePools:
        - class: many
          name: b
          deletion:
            nodeVolumeDetachTimeoutSeconds: 120
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: standard
spec:
  infrastructure:
    templateRef:
      apiVersion: example.com/v1
      kind: SiteTemplate
      name: site
    naming:
      template: "{{ .cluster.name }}"
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: main
    machineInfrastructure:
      templateRef:
        apiVersion: example.com/v1
        kind: ServerTemplate
        name: large
    naming:
      template: "{{ .cluster.name }}-main"
    deletion:
      nodeDeletionTimeoutSeconds: 180
  workers:
    machineDeployments:
      - class: small
        metadata:
          labels:
            size: small
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: small
        infrastructure:
          templateRef:
            apiVersion: example.com/v1
            kind: ServerTemplate
            name: small
        rollout:
          strategy:
            type: OnDelete
  variables:
    - name: size
      required: false
      deprecatedV1Beta1Metadata:
        labels:
          shown: "yes"
      schema:
        openAPIV3Schema:
          type: string
          default: ""
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: patched
spec:
  infrastructure:
    templateRef:
      apiVersion: example.com/v1
      kind: SiteTemplate
      name: site
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta1
      kind: KubeadmControlPlaneTemplate
      name: main
  patches:
    - name: outside
      external:
        generatePatchesExtension: generate.mine
        validateTopologyExtension: validate.mine
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: main
spec:
  template:
    spec:
      machineTemplate:
        spec:
          deletion:
            nodeDrainTimeoutSeconds: 240
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer:
            extraArgs:
              - name: profiling
                value: "false"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: many
spec:
  clusterName: classy
  template:
    spec:
      minReadySeconds: 3
      clusterName: classy
      bootstrap:
        dataSecretName: ""
      infrastructureRef:
        kind: ServerPool
        name: many
        apiGroup: example.com
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: cni
spec:
  clusterSelector: {}
  resources:
    - kind: ConfigMap
      name: cni
