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
  name: rudderpost-templates
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - sshmachinetemplates
      scope: "*"
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - inmemorymachinetemplates
      scope: "*"
    - apiGroups:
      - rudderpost.infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - openstackmachinetemplates
      scope: "*"
    - apiGroups:
      - rudderpost.infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - vspheremachinetemplates
      scope: "*"
    - apiGroups:
      - rudderpost.infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - yandexmachinetemplates
      scope: "*"
    - apiGroups:
      - rudderpost.infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - ovirtmachinetemplates
      scope: "*"
  validations:
  - expression: >-
      (request.dryRun && has(object.metadata.annotations) &&
      'topology.cluster.x-k8s.io/dry-run' in object.metadata.annotations) || dyn(object).?spec.?template.?spec
      == dyn(oldObject).?spec.?template.?spec
    messageExpression: "'spec.template.spec cannot change; create another ' + request.kind.kind + ' and refer to that'"
    reason: Invalid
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
  name: rudderpost-templates
spec:
  policyName: rudderpost-templates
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
      - addonsourcegrants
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
    - apiGroups:
      - stretch.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - stretchsets
      scope: "*"
  validations:
  - expression: "!((has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in oldObject.metadata.annotations ? string(oldObject.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && !has(oldObject.metadata.deletionTimestamp))"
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
  name: rudderpost-protected-namespaces
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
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
  - expression: "!((has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp))"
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
  name: rudderpost-protected-namespaces
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-namespaces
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
  name: rudderpost-protected-parts
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: rudderpost.cluster.x-k8s.io/protected-part
        operator: Exists
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: Namespaced
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
  validations:
  - expression: "!(variables.isGuarded && variables.belongs)"
    messageExpression: >-
      request.kind.kind + ' ' + oldObject.metadata.name + ' is a part of Cluster ' +
      params.metadata.name + ', which is protected. To delete this object alone,
      annotate it with rudderpost.cluster.x-k8s.io/unlocked=true. To delete the cluster,
      first remove its annotation rudderpost.cluster.x-k8s.io/protected'
    reason: Forbidden
  - expression: "!(variables.isGuarded && request.kind.kind == 'Secret' && ('rudderpost.cluster.x-k8s.io/claimed-host' in variables.old.metadata.?finalizers.orValue([])))"
    messageExpression: >-
      request.kind.kind + ' ' + oldObject.metadata.name + ' holds the credentials of
      claimed hosts, which may belong to Cluster ' + params.metadata.name + ', which is
      protected. To delete this object alone, annotate it with
      rudderpost.cluster.x-k8s.io/unlocked=true. To delete the cluster, first remove its annotation
      rudderpost.cluster.x-k8s.io/protected'
    reason: Forbidden
  variables:
  - expression: dyn(oldObject)
    name: old
  - expression: variables.old.metadata.?ownerReferences.orValue([])
    name: owners
  - expression: "(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected-parts' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected-parts']) : '')"
    name: listed
  - expression: "(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !has(oldObject.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/unlocked' in oldObject.metadata.annotations ? string(oldObject.metadata.annotations['rudderpost.cluster.x-k8s.io/unlocked']) : '') != 'true'"
    name: isGuarded
  - expression: >-
      ((has(params.spec.controlPlaneRef) && params.spec.controlPlaneRef.kind ==
      variables.old.kind && params.spec.controlPlaneRef.name ==
      variables.old.metadata.name)) || ((has(params.spec.infrastructureRef) && params.spec.infrastructureRef.kind
      == variables.old.kind && params.spec.infrastructureRef.name ==
      variables.old.metadata.name)) || (request.kind.group == 'cluster.x-k8s.io' &&
      variables.old.?spec.?clusterName.orValue('') == params.metadata.name && !variables.owners.exists(owner,
      owner.?controller.orValue(false))) || (request.kind.kind == 'Addon' &&
      (variables.old.metadata.?labels[?'cluster.x-k8s.io/cluster-name'].orValue('') ==
      params.metadata.name ||
      variables.old.?spec.?clusterSelector.?matchLabels[?'cluster.x-k8s.io/cluster-name'].orValue('') == params.metadata.name)) || (request.kind.kind ==
      'Secret' && ['-kubeconfig', '-ca', '-etcd', '-proxy', '-sa',
      '-apiserver-etcd-client'].exists(suffix, params.metadata.name + suffix == oldObject.metadata.name))
      || (request.kind.group == '' && size(variables.owners) == 0 &&
      variables.old.metadata.?labels[?'cluster.x-k8s.io/cluster-name'].orValue('') ==
      params.metadata.name) || ((request.kind.kind == 'SSHHost') &&
      variables.old.?spec.?claim.?cluster.orValue('') == params.metadata.name && variables.old.spec.claim.?phase.orValue('')
      == 'Held') || (variables.listed.contains('"' + request.kind.group + '/' +
      request.kind.kind + '/' + oldObject.metadata.name + '"')) || (variables.listed == '' &&
      request.kind.kind == 'Secret' && size(variables.owners) == 0) || (variables.listed
      == '' && request.kind.kind.endsWith('Template') && (size(variables.owners) == 0
      || variables.owners.exists(owner, owner.kind == 'Cluster' && owner.name ==
      params.metadata.name)))
    name: belongs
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
  name: rudderpost-protected-parts
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-parts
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
      - key: rudderpost.cluster.x-k8s.io/protected-part
        operator: DoesNotExist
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
      - bootstrap.cluster.x-k8s.io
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
      - cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - machinedeployments
      - machinepools
      - machinesets
      - machines
      - machinehealthchecks
      scope: "*"
    - apiGroups:
      - addons.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - addons
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - secrets
      - configmaps
      scope: "*"
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
  validations:
  - expression: "!(variables.isGuarded && variables.belongs)"
    messageExpression: >-
      request.kind.kind + ' ' + oldObject.metadata.name + ' is a part of Cluster ' +
      params.metadata.name + ', which is protected. To delete this object alone,
      annotate it with rudderpost.cluster.x-k8s.io/unlocked=true. To delete the cluster,
      first remove its annotation rudderpost.cluster.x-k8s.io/protected'
    reason: Forbidden
  - expression: "!(variables.isGuarded && request.kind.kind == 'Secret' && ('rudderpost.cluster.x-k8s.io/claimed-host' in variables.old.metadata.?finalizers.orValue([])))"
    messageExpression: >-
      request.kind.kind + ' ' + oldObject.metadata.name + ' holds the credentials of
      claimed hosts, which may belong to Cluster ' + params.metadata.name + ', which is
      protected. To delete this object alone, annotate it with
      rudderpost.cluster.x-k8s.io/unlocked=true. To delete the cluster, first remove its annotation
      rudderpost.cluster.x-k8s.io/protected'
    reason: Forbidden
  variables:
  - expression: dyn(oldObject)
    name: old
  - expression: variables.old.metadata.?ownerReferences.orValue([])
    name: owners
  - expression: "(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected-parts' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected-parts']) : '')"
    name: listed
  - expression: "(has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !has(oldObject.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/unlocked' in oldObject.metadata.annotations ? string(oldObject.metadata.annotations['rudderpost.cluster.x-k8s.io/unlocked']) : '') != 'true'"
    name: isGuarded
  - expression: >-
      ((has(params.spec.controlPlaneRef) && params.spec.controlPlaneRef.kind ==
      variables.old.kind && params.spec.controlPlaneRef.name ==
      variables.old.metadata.name)) || ((has(params.spec.infrastructureRef) && params.spec.infrastructureRef.kind
      == variables.old.kind && params.spec.infrastructureRef.name ==
      variables.old.metadata.name)) || (request.kind.group == 'cluster.x-k8s.io' &&
      variables.old.?spec.?clusterName.orValue('') == params.metadata.name && !variables.owners.exists(owner,
      owner.?controller.orValue(false))) || (request.kind.kind == 'Addon' &&
      (variables.old.metadata.?labels[?'cluster.x-k8s.io/cluster-name'].orValue('') ==
      params.metadata.name ||
      variables.old.?spec.?clusterSelector.?matchLabels[?'cluster.x-k8s.io/cluster-name'].orValue('') == params.metadata.name)) || (request.kind.kind ==
      'Secret' && ['-kubeconfig', '-ca', '-etcd', '-proxy', '-sa',
      '-apiserver-etcd-client'].exists(suffix, params.metadata.name + suffix == oldObject.metadata.name))
      || (request.kind.group == '' && size(variables.owners) == 0 &&
      variables.old.metadata.?labels[?'cluster.x-k8s.io/cluster-name'].orValue('') ==
      params.metadata.name) || ((request.kind.kind == 'SSHHost') &&
      variables.old.?spec.?claim.?cluster.orValue('') == params.metadata.name && variables.old.spec.claim.?phase.orValue('')
      == 'Held') || (variables.listed.contains('"' + request.kind.group + '/' +
      request.kind.kind + '/' + oldObject.metadata.name + '"')) || (variables.listed == '' &&
      request.kind.kind == 'Secret' && size(variables.owners) == 0) || (variables.listed
      == '' && request.kind.kind.endsWith('Template') && (size(variables.owners) == 0
      || variables.owners.exists(owner, owner.kind == 'Cluster' && owner.name ==
      params.metadata.name)))
    name: belongs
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
  name: rudderpost-protected-machines
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: dyn(request).?options.?preconditions.?uid.orValue('') == ''
    name: by-hand
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - bootstrap.cluster.x-k8s.io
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
      - cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - machinesets
      - machines
      scope: "*"
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
  validations:
  - expression: "!((has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !has(oldObject.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (has(oldObject.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/unlocked' in oldObject.metadata.annotations ? string(oldObject.metadata.annotations['rudderpost.cluster.x-k8s.io/unlocked']) : '') != 'true' && dyn(oldObject).metadata.?labels[?'cluster.x-k8s.io/cluster-name'].orValue('') == params.metadata.name && !request.kind.kind.endsWith('Remediation') && dyn(oldObject).metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && owner.kind in ['MachineDeployment', 'MachinePool', 'MachineSet', 'KubeadmControlPlane', 'Machine']))"
    messageExpression: >-
      request.kind.kind + ' ' + oldObject.metadata.name + ' is a part of Cluster ' +
      params.metadata.name + ', which is protected. To delete this object alone,
      annotate it with rudderpost.cluster.x-k8s.io/unlocked=true. To delete the cluster,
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
  name: rudderpost-protected-machines
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: rudderpost-protected-machines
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
  - expression: "!((has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (oldObject.kind == 'Namespace' || params.spec.clusterName == oldObject.metadata.name))"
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
  - expression: "!((has(params.metadata.annotations) && 'rudderpost.cluster.x-k8s.io/protected' in params.metadata.annotations ? string(params.metadata.annotations['rudderpost.cluster.x-k8s.io/protected']) : 'false').lowerAscii() != 'false' && !(has(params.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in params.metadata.annotations) && !has(params.metadata.deletionTimestamp) && !(has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations) && (oldObject.kind == 'Namespace' || (has(dyn(oldObject).spec.controlPlaneRef) && dyn(oldObject).spec.controlPlaneRef.kind == params.kind && dyn(oldObject).spec.controlPlaneRef.name == params.metadata.name)))"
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
