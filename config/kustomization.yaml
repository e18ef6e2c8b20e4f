# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd/clusters.cluster.x-k8s.io.yaml
- crd/machines.cluster.x-k8s.io.yaml
- crd/machinesets.cluster.x-k8s.io.yaml
- crd/machinedeployments.cluster.x-k8s.io.yaml
- crd/machinehealthchecks.cluster.x-k8s.io.yaml
- crd/machinedrainrules.cluster.x-k8s.io.yaml
- crd/kubeadmconfigs.bootstrap.cluster.x-k8s.io.yaml
- crd/kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io.yaml
- crd/kubeadmcontrolplanes.controlplane.cluster.x-k8s.io.yaml
- crd/sshhosts.infrastructure.cluster.x-k8s.io.yaml
- crd/sshclusters.infrastructure.cluster.x-k8s.io.yaml
- crd/sshmachines.infrastructure.cluster.x-k8s.io.yaml
- crd/sshmachinetemplates.infrastructure.cluster.x-k8s.io.yaml
- crd/sshhostrolls.infrastructure.cluster.x-k8s.io.yaml
- crd/sshremediations.infrastructure.cluster.x-k8s.io.yaml
- crd/sshremediationtemplates.infrastructure.cluster.x-k8s.io.yaml
- policy/policies.yaml
- rbac/core.yaml
- rbac/bootstrap.yaml
- rbac/controlplane.yaml
- rbac/ssh.yaml
- rbac/people.yaml
- manager/manager.yaml
- manager/inventory.yaml
