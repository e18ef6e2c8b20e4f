# Two servers under a budget, and a client on the control plane that logs the outcome of each request.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: lab.invalid/busybox:1
          # It goes on serving until kube-proxy has learnt of its end, as a real server must.
          args: [-c, 'echo ok >/tmp/index.html; trap "sleep 5; exit" TERM; httpd -f -p 8080 -h /tmp & wait']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: web}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  clusterIP: 10.96.0.80
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Pod
metadata:
  name: client
spec:
  nodeName: host1
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: lab.invalid/busybox:1
      args: [-c, 'while true; do timeout 5 wget -qO- http://10.96.0.80/ 2>/dev/null || echo failed; sleep 0.2; done']
