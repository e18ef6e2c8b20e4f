---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: inmemory
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: InMemoryClusterTemplate, name: inmemory}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: inmemory}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: InMemoryMachineTemplate, name: inmemory}
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: inmemory}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: InMemoryMachineTemplate, name: inmemory}
        rollout:
          strategy:
            type: RollingUpdate
            rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
        healthCheck:
          checks:
            unhealthyNodeConditions:
              - {type: Ready, status: "False", timeoutSeconds: 30}
              - {type: Ready, status: Unknown, timeoutSeconds: 30}
    machinePools:
      - class: pool
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: inmemory}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: InMemoryMachinePoolTemplate, name: inmemory}
  variables:
    - name: server
      required: false
      schema:
        openAPIV3Schema:
          type: object
          description: The delays and the fault of the simulated servers.
          default: {}
          properties:
            provisioningSeconds: {type: integer, default: 0}
            bootSeconds: {type: integer, default: 0}
            fault: {type: string}
  patches:
    - name: server
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: InMemoryMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: [worker]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec, valueFrom: {variable: server}}
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: InMemoryMachinePoolTemplate
            matchResources: {machinePoolClass: {names: [pool]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/template, valueFrom: {variable: server}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: InMemoryClusterTemplate
metadata:
  name: inmemory
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: inmemory
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: InMemoryMachineTemplate
metadata:
  name: inmemory
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: InMemoryMachinePoolTemplate
metadata:
  name: inmemory
spec:
  template:
    spec: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: inmemory
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ local_hostname }}"
