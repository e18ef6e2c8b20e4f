//! Finalizer names. They are upstream Cluster API's, so that either can finish a deletion that the other began.

pub const CLUSTER: &str = "cluster.cluster.x-k8s.io";
pub const MACHINE: &str = "machine.cluster.x-k8s.io";
pub const MACHINE_POOL: &str = "machinepool.cluster.x-k8s.io";
/// Ours: upstream refuses the deletion in a webhook.
pub const CLUSTER_CLASS: &str = "rudderpost.cluster.x-k8s.io/cluster-class";
pub const MACHINE_SET: &str = "cluster.x-k8s.io/machineset";
pub const MACHINE_DEPLOYMENT: &str = "cluster.x-k8s.io/machinedeployment";
pub const KUBEADM_CONTROL_PLANE: &str = "kubeadm.controlplane.cluster.x-k8s.io";
