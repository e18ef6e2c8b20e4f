apiVersion: v1
kind: Pod
metadata:
  name: server
  labels: {app: server}
spec:
  nodeName: SERVER_NODE
  containers:
    - name: server
      image: lab.invalid/busybox:1
      env:
        - name: NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
      args: [-c, 'echo "served on $NODE" >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait']
---
apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  selector: {app: server}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Pod
metadata:
  name: client
spec:
  nodeName: CLIENT_NODE
  containers:
    - name: client
      image: lab.invalid/busybox:1
      args: [-c, 'trap exit TERM; sleep inf & wait']
