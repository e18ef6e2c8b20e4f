apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: YandexCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  credentialsRef:
    name: "${YANDEX_CREDENTIALS:=yandex}"
  cloudControllerManager: true # if ccm
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}" # if own-endpoint
    host: "${YANDEX_ADDRESS}" # if reserved-address
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  loadBalancer: # if load-balancer
    targetPort: ${API_SERVER_BIND_PORT:=6443} # if load-balancer
  folderID: "${YANDEX_FOLDER_ID}"
  zones:
    - name: "${YANDEX_ZONE:=ru-central1-a}"
      subnetID: "${YANDEX_SUBNET_ID}"
---
apiVersion: rudderpost.infrastructure.cluster.x-k8s.io/v1beta2
kind: YandexMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-ROLE"
spec:
  template:
    spec:
      imageID: "${YANDEX_IMAGE_ID}"
      platformID: "${YANDEX_PLATFORM_ID:=standard-v3}"
      cores: ${YANDEX_CORES:=2}
      memoryGiB: ${YANDEX_MEMORY_GIB:=4}
      diskGiB: ${YANDEX_DISK_GIB:=40}
      securityGroupIDs: ${YANDEX_SECURITY_GROUP_IDS:=[]}
      publicIP: ${YANDEX_PUBLIC_IP:=false}
