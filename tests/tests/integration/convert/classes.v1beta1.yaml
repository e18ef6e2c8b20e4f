# The same for ClusterClass, topologies and MachinePool.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: classy
spec:
  topology:
    class: standard
    classNamespace: classes
    version: v1.33.4
    rolloutAfter: "2025-01-01T00:00:00Z"
    variables:
      - {name: proxy, value: {url: "", hosts: []}, definitionFrom: inline}
    controlPlane:
      nodeDrainTimeout: 1m
      machineHealthCheck: {enable: false, maxUnhealthy: 1}
    workers:
      machineDeployments:
        - class: small
          name: a
          strategy:
            rollingUpdate: {maxSurge: 1, deletePolicy: Random}
            remediation: {maxInFlight: 2}
          machineHealthCheck: {nodeStartupTimeout: 1m}
          variables:
            overrides:
              - {name: size, value: 0, definitionFrom: inline}
      machinePools:
        - {class: many, name: b, nodeVolumeDetachTimeout: 2m}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata:
  name: standard
spec:
  infrastructure:
    ref: {apiVersion: example.com/v1, kind: SiteTemplate, name: site}
  infrastructureNamingStrategy: {template: "{{ .cluster.name }}"}
  controlPlane:
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: main}
    machineInfrastructure:
      ref: {apiVersion: example.com/v1, kind: ServerTemplate, name: large}
    namingStrategy: {template: "{{ .cluster.name }}-main"}
    nodeDeletionTimeout: 3m
  workers:
    machineDeployments:
      - class: small
        template:
          metadata: {labels: {size: small}}
          bootstrap:
            ref: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: small}
          infrastructure:
            ref: {apiVersion: example.com/v1, kind: ServerTemplate, name: small}
        strategy: {type: OnDelete}
  variables:
    - name: size
      required: false
      metadata: {labels: {shown: "yes"}}
      schema:
        openAPIV3Schema: {type: string, default: ""}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata:
  name: patched
spec:
  infrastructure:
    ref: {apiVersion: example.com/v1, kind: SiteTemplate, name: site}
  controlPlane:
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: main}
  patches:
    - name: outside
      external: {generateExtension: generate.mine, validateExtension: validate.mine}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlaneTemplate
metadata:
  name: main
spec:
  template:
    spec:
      machineTemplate: {nodeDrainTimeout: 4m}
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer:
            extraArgs: {profiling: "false"}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachinePool
metadata:
  name: many
spec:
  clusterName: classy
  minReadySeconds: 3
  template:
    spec:
      clusterName: classy
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiVersion: example.com/v1, kind: ServerPool, name: many}
---
apiVersion: addons.cluster.x-k8s.io/v1beta1
kind: ClusterResourceSet
metadata:
  name: cni
spec:
  clusterSelector: {}
  resources:
    - {kind: ConfigMap, name: cni}
