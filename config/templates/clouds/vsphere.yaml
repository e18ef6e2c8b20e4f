apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  credentialsRef:
    name: "${VSPHERE_CREDENTIALS:=vsphere}"
  cloudControllerManager: true # if ccm
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  server: "${VSPHERE_SERVER}"
  datacenter: "${VSPHERE_DATACENTER}"
---
apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-ROLE"
spec:
  template:
    spec:
      template: "${VSPHERE_TEMPLATE}"
      folder: "${VSPHERE_FOLDER}"
      resourcePool: "${VSPHERE_RESOURCE_POOL}"
      datastore: "${VSPHERE_DATASTORE}"
      sockets: ${VSPHERE_SOCKETS:=1}
      coresPerSocket: ${VSPHERE_CORES_PER_SOCKET:=2}
      memoryMiB: ${VSPHERE_MEMORY_MIB:=4096}
      diskGiB: ${VSPHERE_DISK_GIB:=40}
      networks:
        - name: "${VSPHERE_NETWORK}"
          nameservers: ["${VSPHERE_NAMESERVER}"] # if address-range
          range: # if address-range
            start: "${VSPHERE_RANGE_START}" # if address-range
            end: "${VSPHERE_RANGE_END}" # if address-range
            prefix: ${VSPHERE_PREFIX:=24} # if address-range
            gateway: "${VSPHERE_GATEWAY}" # if address-range
