apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    # A privileged Pod would take the team out of its namespace.
    pod-security.kubernetes.io/enforce: baseline
