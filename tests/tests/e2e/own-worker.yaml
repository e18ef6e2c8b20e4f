# A worker whose bootstrap data is the user's own.
apiVersion: v1
kind: Secret
metadata: {name: own-data}
stringData:
  value: |
    #cloud-config
    runcmd:
      - JOIN_COMMAND
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: own
  labels: {node-role.kubernetes.io/edge: ""}
spec:
  clusterName: bare
  bootstrap: {dataSecretName: own-data}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SSHMachine, name: own}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachine
metadata: {name: own}
spec: {}
