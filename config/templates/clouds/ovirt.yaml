apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: OVirtCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  credentialsRef:
    name: "${OVIRT_CREDENTIALS:=ovirt}"
  cloudControllerManager: true # if ccm
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  url: "${OVIRT_URL}"
---
apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: OVirtMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-ROLE"
spec:
  template:
    spec:
      template: "${OVIRT_TEMPLATE}"
      cluster: "${OVIRT_CLUSTER:=Default}"
      sockets: ${OVIRT_SOCKETS:=1}
      coresPerSocket: ${OVIRT_CORES_PER_SOCKET:=2}
      memoryMiB: ${OVIRT_MEMORY_MIB:=4096}
      networkProfiles: ["${OVIRT_NETWORK_PROFILE:=ovirtmgmt}"]
