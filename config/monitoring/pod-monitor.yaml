# Has the Prometheus Operator scrape the managers that `rudderpost init` installs.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rudderpost
  namespace: rudderpost-system
  labels:
    app.kubernetes.io/name: rudderpost
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rudderpost
  podMetricsEndpoints:
    - port: metrics
      # Otherwise the Pod's namespace takes the place of each object's own.
      honorLabels: true
