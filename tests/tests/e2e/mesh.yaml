# A Pod on every Node, which serves that Node's name.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mesh
spec:
  selector:
    matchLabels: {app: mesh}
  template:
    metadata:
      labels: {app: mesh}
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: server
          image: lab.invalid/busybox:1
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          args: [-c, 'echo "$NODE" >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait']
