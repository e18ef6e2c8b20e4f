//! The kinds of `controlplane.cluster.x-k8s.io`.

mod kubeadm;
mod rules;

pub use kubeadm::*;

crate::conditioned!(KubeadmControlPlane);

/// Conditions of a KubeadmControlPlane.
pub const INITIALIZED: &str = "Initialized";
pub const COMPONENTS_HEALTHY: &str = "ControlPlaneComponentsHealthy";
pub const ETCD_CLUSTER_HEALTHY: &str = "EtcdClusterHealthy";

/// Conditions that a KubeadmControlPlane sets on its Machines.
pub const API_SERVER_POD_HEALTHY: &str = "APIServerPodHealthy";
pub const CONTROLLER_MANAGER_POD_HEALTHY: &str = "ControllerManagerPodHealthy";
pub const SCHEDULER_POD_HEALTHY: &str = "SchedulerPodHealthy";
pub const ETCD_POD_HEALTHY: &str = "EtcdPodHealthy";

/// On each control-plane Machine: holds its deletion, after the drain, until etcd can do without it.
pub const PRE_TERMINATE_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup";
/// On a KubeadmControlPlane, with the value `true`: its cluster has been initialised. Unlike the status, this survives
/// a move or a restore, so that `kubeadm init` never runs a second time.
pub const INITIALIZED_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/initialized";
/// On a KubeadmControlPlane: the name of a Machine that is about to be created. It is stored first, so that a manager
/// that takes over repeats the same creation and cannot make a second Machine.
pub const NEXT_MACHINE_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/next-machine";
