apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  credentialsRef:
    name: "${OPENSTACK_CREDENTIALS:=openstack}"
  cloudControllerManager: true # if ccm
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}" # if own-endpoint
    host: "${OPENSTACK_FLOATING_IP:=${CONTROL_PLANE_ENDPOINT_HOST}}" # if virtual-ip
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  virtualIP: {network: "${OPENSTACK_NETWORK}", address: "${CONTROL_PLANE_ENDPOINT_HOST}"} # if virtual-ip
---
apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-ROLE"
spec:
  template:
    spec:
      flavor: "${OPENSTACK_FLAVOR}"
      image: "${OPENSTACK_IMAGE}"
      networks: ["${OPENSTACK_NETWORK}"]
      securityGroups: ["${OPENSTACK_SECURITY_GROUP}"]
      bootVolume: # if boot-volume
        sizeGiB: ${OPENSTACK_VOLUME_GIB:=40} # if boot-volume
