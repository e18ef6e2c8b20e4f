# The template of `rudderpost generate autoscaler`: cluster-autoscaler for one workload cluster. It runs in the
# management cluster, in that cluster's namespace, and can touch nothing outside it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "${CLUSTER_NAME}-autoscaler"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "${CLUSTER_NAME}-autoscaler"
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinesets/scale]
    verbs: [get, patch, update]
  # It marks the Machine that is to go.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, update]
  - apiGroups: [infrastructure.cluster.x-k8s.io, rudderpost.infrastructure.cluster.x-k8s.io]
    resources: [sshmachinetemplates]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "${CLUSTER_NAME}-autoscaler"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "${CLUSTER_NAME}-autoscaler"
subjects:
  - kind: ServiceAccount
    name: "${CLUSTER_NAME}-autoscaler"
    namespace: "${NAMESPACE}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "${CLUSTER_NAME}-autoscaler"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cluster-autoscaler
      app.kubernetes.io/instance: "${CLUSTER_NAME}"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cluster-autoscaler
        app.kubernetes.io/instance: "${CLUSTER_NAME}"
    spec:
      serviceAccountName: "${CLUSTER_NAME}-autoscaler"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-autoscaler
          image: "${AUTOSCALER_IMAGE}"
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=clusterapi
            # The workload cluster. The next flag keeps the service account for the management cluster.
            - --kubeconfig=/etc/workload/value
            - --clusterapi-cloud-config-authoritative
            - "--node-group-auto-discovery=clusterapi:namespace=${NAMESPACE},clusterName=${CLUSTER_NAME}"
            # As long as the health check of the cluster template gives a new Machine.
            - --max-node-provision-time=30m
          resources:
            requests:
              cpu: 100m
              memory: 300Mi
          livenessProbe:
            httpGet:
              path: /health-check
              port: 8085
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: workload
              mountPath: /etc/workload
              readOnly: true
      volumes:
        - name: workload
          secret:
            secretName: "${CLUSTER_NAME}-kubeconfig"
