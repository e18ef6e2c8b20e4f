# The lab's pod network. Host N gives its pods addresses from 10.244.N.0/24, whatever its Node's
# podCIDR says; the routes between hosts are part of the lab's network.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lab-cni
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: lab-cni}
  template:
    metadata:
      labels: {app: lab-cni}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations:
        - operator: Exists
      containers:
        - name: install
          image: lab.invalid/busybox:1
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
            - name: CONFIG
              value: |
                {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": {
                  "type": "host-local", "dataDir": "/run/cni-ipam",
                  "ranges": [[{"subnet": "10.244.@HOST@.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
          args:
            - -ec
            - |
              host=`expr "${HOST_IP##*.}" - 10`
              echo "$CONFIG" | sed "s/@HOST@/$host/" >/net.d/.lab
              mv /net.d/.lab /net.d/10-lab.conflist
              exec sleep inf
          volumeMounts:
            - {name: config, mountPath: /net.d}
      volumes:
        - name: config
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
