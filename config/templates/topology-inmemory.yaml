# The template of `rudderpost generate cluster --infrastructure inmemory --flavor topology`.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  topology:
    classRef: {name: inmemory}
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - name: md-0
          class: worker
          replicas: ${WORKER_MACHINE_COUNT}
