# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-crds
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: rudderpost.cluster.x-k8s.io/owner
        operator: Exists
    resourceRules:
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - customresourcedefinitions
      scope: "*"
  validations:
  - expression: >-
      has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/unlocked'
      in oldObject.metadata.annotations &&
      oldObject.metadata.annotations['rudderpost.cluster.x-k8s.io/unlocked'] == 'true'
    messageExpression: "'Deleting CRD ' + oldObject.metadata.name + ' deletes every object of its kind, and the clusters that need them. Use `rudderpost delete --include-crd`, or annotate the CRD with rudderpost.cluster.x-k8s.io/unlocked=true'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-crds
spec:
  policyName: rudderpost-crds
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - clusters
      - machinedeployments
      scope: "*"
    - apiGroups:
      - controlplane.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
  validations:
  - expression: "!(has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in oldObject.metadata.annotations && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && !has(oldObject.metadata.deletionTimestamp))"
    messageExpression: >-
      oldObject.kind + ' ' + oldObject.metadata.name + ' is protected. To delete it,
      first remove its annotation rudderpost.cluster.x-k8s.io/protected'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected
spec:
  policyName: rudderpost-protected
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-addon-accounts
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: "!(request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller'])"
    name: not-a-collector
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - addons.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - addons
      - addonbindings
      - clusterresourcesets
      - clusterresourcesetbindings
      scope: "*"
  validations:
  - expression: >-
      variables.objectAccount == '' ||
      authorizer.group('addons.cluster.x-k8s.io').resource('accounts').namespace(request.namespace).name(variables.objectAccount).check('use').allowed()
    messageExpression: "'it applies as the account ' + variables.objectAccount + ', which ' + request.userInfo.username + ' may not use. Set namespace and serviceAccount to one of yours, or ask for the verb use on accounts.addons.cluster.x-k8s.io of that name'"
    reason: Forbidden
  - expression: >-
      variables.oldObjectAccount == '' ||
      authorizer.group('addons.cluster.x-k8s.io').resource('accounts').namespace(request.namespace).name(variables.oldObjectAccount).check('use').allowed()
    messageExpression: "'it applies as the account ' + variables.oldObjectAccount + ', which ' + request.userInfo.username + ' may not use. Set namespace and serviceAccount to one of yours, or ask for the verb use on accounts.addons.cluster.x-k8s.io of that name'"
    reason: Forbidden
  variables:
  - expression: "object == null ? '' : has(object.spec.serviceAccount) && request.kind.kind == 'Addon' ? object.spec.namespace + ':' + object.spec.serviceAccount : 'cluster-admin'"
    name: objectAccount
  - expression: "oldObject == null ? '' : has(oldObject.spec.serviceAccount) && request.kind.kind == 'Addon' ? oldObject.spec.namespace + ':' + oldObject.spec.serviceAccount : 'cluster-admin'"
    name: oldObjectAccount
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-addon-accounts
spec:
  policyName: rudderpost-addon-accounts
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-clusters
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: cluster.x-k8s.io/set-name
        operator: DoesNotExist
    resourceRules:
    - apiGroups:
      - controlplane.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
    - apiGroups:
      - rudderpost.infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - namespaces
      scope: "*"
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
  validations:
  - expression: "!(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (oldObject.kind == 'Namespace' || (has(params.spec.controlPlaneRef) && params.spec.controlPlaneRef.kind == dyn(oldObject).kind && params.spec.controlPlaneRef.name == dyn(oldObject).metadata.name) || (has(params.spec.infrastructureRef) && params.spec.infrastructureRef.kind == dyn(oldObject).kind && params.spec.infrastructureRef.name == dyn(oldObject).metadata.name)))"
    messageExpression: "'Deleting ' + oldObject.kind + ' ' + oldObject.metadata.name + ' would destroy Cluster ' + params.metadata.name + ', which is protected. First remove its annotation rudderpost.cluster.x-k8s.io/protected'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-clusters
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-clusters
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-machinedeployments
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: cluster.x-k8s.io/set-name
        operator: DoesNotExist
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - clusters
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - namespaces
      scope: "*"
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
  validations:
  - expression: "!(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (oldObject.kind == 'Namespace' || params.spec.clusterName == oldObject.metadata.name))"
    messageExpression: "'Deleting ' + oldObject.kind + ' ' + oldObject.metadata.name + ' would destroy MachineDeployment ' + params.metadata.name + ', which is protected. First remove its annotation rudderpost.cluster.x-k8s.io/protected'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-machinedeployments
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-machinedeployments
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-kubeadmcontrolplanes
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: cluster.x-k8s.io/set-name
        operator: DoesNotExist
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - clusters
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - namespaces
      scope: "*"
  paramKind:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
  validations:
  - expression: "!(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (oldObject.kind == 'Namespace' || (has(dyn(oldObject).spec.controlPlaneRef) && dyn(oldObject).spec.controlPlaneRef.kind == params.kind && dyn(oldObject).spec.controlPlaneRef.name == params.metadata.name)))"
    messageExpression: "'Deleting ' + oldObject.kind + ' ' + oldObject.metadata.name + ' would destroy KubeadmControlPlane ' + params.metadata.name + ', which is protected. First remove its annotation rudderpost.cluster.x-k8s.io/protected'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: rudderpost-protected-kubeadmcontrolplanes
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-kubeadmcontrolplanes
  validationActions:
  - Deny
