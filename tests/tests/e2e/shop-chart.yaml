# A chart's template: a generated password, a claim, and a hook for each of installation and upgrade.
apiVersion: v1
kind: Secret
metadata: {name: shop}
data:
  {{- if .Release.IsInstall }}
  password: {{ randAlphaNum 16 | b64enc }}
  {{- else }}
  password: {{ (lookup "v1" "Secret" .Release.Namespace "shop").data.password }}
  {{- end }}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: shop}
spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, persistentVolumeClaim: {claimName: shop}}]
      containers:
        - name: shop
          image: lab.invalid/busybox:1
          command: [sh, -c, "[ -e /data/first ] || hostname >/data/first; sleep 9999"]
          volumeMounts: [{name: data, mountPath: /data}]
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: shop, key: password}}}
            - {name: GREETING, value: {{ .Values.greeting | default "default" }} }
            - {name: DROPPED, value: "1"}
{{- range list "install" "upgrade" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ . }}-{{ $.Release.Revision }}
  annotations: {helm.sh/hook: pre-{{ . }} }
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: lab.invalid/busybox:1, command: ["true"]}]
{{- end }}
