# A cluster of bare Machines: no control-plane object, no templates, no MachineDeployment.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: bare}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.244.0.0/16]}}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SSHCluster, name: bare}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHCluster
metadata: {name: bare}
spec:
  controlPlaneEndpoint: {host: ENDPOINT_HOST, port: 6443}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: head
  labels: {cluster.x-k8s.io/control-plane: ""}
spec:
  clusterName: bare
  version: v1.33.4
  bootstrap:
    configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: head}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SSHMachine, name: head}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata: {name: head}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachine
metadata: {name: head}
spec: {}
