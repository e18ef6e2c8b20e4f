//! The kinds of `controlplane.cluster.x-k8s.io`.

mod certificates;
mod etcd;
mod kubeadm;
mod rules;

pub use certificates::*;
pub use etcd::*;
pub use kubeadm::*;

crate::conditioned!(KubeadmControlPlane);

/// Conditions of a KubeadmControlPlane.
pub const INITIALIZED: &str = "Initialized";
pub const COMPONENTS_HEALTHY: &str = "ControlPlaneComponentsHealthy";
pub const ETCD_CLUSTER_HEALTHY: &str = "EtcdClusterHealthy";
/// Ours: False while one failure domain holds so many etcd members that its loss would cost the quorum.
pub const SURVIVES_DOMAIN_FAILURE: &str = "SurvivesDomainFailure";
/// Ours: present while a certificate nears its end, or is past it, and somebody has to act.
pub const CERTIFICATES_EXPIRING: &str = "CertificatesExpiring";

/// Conditions that a KubeadmControlPlane sets on its Machines.
pub const API_SERVER_POD_HEALTHY: &str = "APIServerPodHealthy";
pub const CONTROLLER_MANAGER_POD_HEALTHY: &str = "ControllerManagerPodHealthy";
pub const SCHEDULER_POD_HEALTHY: &str = "SchedulerPodHealthy";
pub const ETCD_POD_HEALTHY: &str = "EtcdPodHealthy";
pub const ETCD_MEMBER_HEALTHY: &str = "EtcdMemberHealthy";

/// On each control-plane Machine: holds its deletion, after the drain, until etcd can do without it.
pub const PRE_TERMINATE_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup";
/// On a KubeadmControlPlane, with the value `true`: its cluster has been initialized. Unlike the status, this survives
/// a move or a restore, so that `kubeadm init` never runs a second time.
pub const INITIALIZED_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/initialized";
/// On a KubeadmControlPlane: the name of a Machine that is about to be created. It is stored first, so that a manager
/// that takes over repeats the same creation and cannot make a second Machine.
pub const NEXT_MACHINE_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/next-machine";
/// On a control-plane Machine: the ID of its etcd member, once that has a vote. It also shows that the join is over.
pub const ETCD_MEMBER_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/etcd-member";
/// On a KubeadmControlPlane from a remediation until the replacement exists, and then on that. Both hold a
/// [`Remediation`] as JSON.
pub const REMEDIATION_IN_PROGRESS: &str = "controlplane.cluster.x-k8s.io/remediation-in-progress";
pub const REMEDIATION_FOR: &str = "controlplane.cluster.x-k8s.io/remediation-for";
/// On a KubeadmControlPlane: it leaves that add-on alone.
pub const SKIP_KUBE_PROXY: &str = "controlplane.cluster.x-k8s.io/skip-kube-proxy";
pub const SKIP_COREDNS: &str = "controlplane.cluster.x-k8s.io/skip-coredns";
/// On a KubeadmControlPlane: addresses, joined by commas, at which Nodes expect an API server. A Machine that has one of
/// them is not removed.
pub const PINNED_ADDRESSES: &str = "rudderpost.cluster.x-k8s.io/pinned-addresses";
/// On a KubeadmControlPlane while it is rebuilt from a snapshot, and on the Machine that does so: a [`Restore`] as JSON.
pub const RESTORE_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/restore";
