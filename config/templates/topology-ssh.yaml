# The template of `rudderpost generate cluster --flavor topology`: a cluster of the class in class-ssh.yaml.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods: {cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]}
    services: {cidrBlocks: ["${SERVICE_CIDR:=10.96.0.0/12}"]}
  topology:
    classRef: {name: ssh}
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - name: md-0
          class: worker
          replicas: ${WORKER_MACHINE_COUNT}
    variables:
      - {name: endpoint, value: "${CONTROL_PLANE_ENDPOINT_HOST}"}
      - name: port # if own-ports
        value: ${CONTROL_PLANE_ENDPOINT_PORT:=6443} # if own-ports
      - name: bindPort # if own-ports
        value: ${API_SERVER_BIND_PORT:=6443} # if own-ports
      - {name: virtualIP, value: true} # if keepalived
      - {name: podNetwork, value: Flannel} # if flannel
      - {name: podNetwork, value: Calico} # if calico
      - {name: podNetwork, value: Cilium} # if cilium
      - {name: ipFamily, value: ipv6} # if ipv6
      - {name: ipFamily, value: dual-stack} # if dual-stack
      - {name: kubeProxy, value: false} # if no-kube-proxy
