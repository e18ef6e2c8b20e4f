apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
---
# Not the built-in role `edit`: that could delete the namespace's network policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployer
rules:
  - apiGroups: ["", apps, batch]
    resources: [configmaps, secrets, services, persistentvolumeclaims, deployments, statefulsets, jobs, cronjobs]
    verbs: [get, list, create, patch, delete]
  # So that an Addon can say why a Pod does not run.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects:
  - {kind: ServiceAccount, name: deployer}
