use super::rules;
use super::topology::{Topology, TopologyStatus};
use crate::annotations::{AWAITING_TAKEOVER, EPOCH, FENCED};
use crate::condition::Gate;
use crate::meta::{ApiEndpoint, FailureDomain, ObjectRef, VersionCount};
use crate::{Condition, MetaExt, apply, choice, kind, model, status};

/// The desired state of the cluster.
#[apply(kind)]
#[columns(
    AVAILABLE,
    integer("CP Desired", ".status.controlPlane.desiredReplicas"),
    integer("CP Available", ".status.controlPlane.availableReplicas"),
    integer("W Desired", ".status.workers.desiredReplicas"),
    integer("W Available", ".status.workers.availableReplicas"),
    PAUSED,
    PHASE,
    AGE
)]
#[kube(group = "cluster.x-k8s.io", kind = "Cluster", shortname = "cl", status = "ClusterStatus")]
#[kube(doc = "A Kubernetes cluster. It ties together the infrastructure, the control plane and the Machines; \
    deleting it deletes them all.")]
#[kube(validation = rules::name_fits_a_label())]
#[kube(validation = Rule::new("has(self.spec.topology) || !has(oldSelf.status) || !has(oldSelf.status.topology)")
    .field_path(".spec.topology").message("topology cannot be removed once the Cluster is under its class"))]
#[x_kube(validation = Rule::new("has(self.infrastructureRef) || has(self.controlPlaneRef) || has(self.topology)")
    .message("set infrastructureRef, controlPlaneRef or both, or else topology"))]
#[x_kube(validation = Rule::new("has(self.infrastructureRef) || !has(oldSelf.infrastructureRef)")
    .message("infrastructureRef cannot be removed, even beside a topology; keep it, or delete the Cluster"))]
#[x_kube(validation = Rule::new("has(self.controlPlaneRef) || !has(oldSelf.controlPlaneRef)")
    .message("controlPlaneRef cannot be removed, even beside a topology; keep it, or delete the Cluster"))]
pub struct ClusterSpec {
    /// Stops every controller from acting on this cluster and its objects. Deletion stops too.
    pub paused: Option<bool>,
    /// The address ranges and DNS domain inside the cluster.
    pub cluster_network: Option<ClusterNetwork>,
    /// Where the cluster's API server is reached. If unset, it is copied from the infrastructure cluster or the
    /// control plane.
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// The object that runs the control plane, such as a KubeadmControlPlane. Without it, the control plane is the
    /// Machines that have the label `cluster.x-k8s.io/control-plane`.
    pub control_plane_ref: Option<ObjectRef>,
    /// The object that provides the cluster's shared infrastructure, such as an SSHCluster.
    pub infrastructure_ref: Option<ObjectRef>,
    /// Builds the cluster from a ClusterClass. The controller then sets `infrastructureRef` and `controlPlaneRef`.
    pub topology: Option<Box<Topology>>,
    /// Further conditions of this Cluster that its `Available` condition depends on.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub availability_gates: Vec<Gate>,
}

/// The network inside a cluster.
#[apply(model)]
pub struct ClusterNetwork {
    /// The port that API servers listen on, for providers that read it. kubeadm takes its own from
    /// `localAPIEndpoint.bindPort`.
    #[schemars(range(min = 1, max = 65535))]
    pub api_server_port: Option<i32>,
    /// The ranges that Services get their addresses from.
    pub services: Option<NetworkRanges>,
    /// The ranges that Pods get their addresses from.
    pub pods: Option<NetworkRanges>,
    /// The DNS suffix of Services. kubeadm's default is `cluster.local`.
    #[schemars(length(min = 1, max = 253))]
    pub service_domain: Option<String>,
}

/// Address ranges.
#[apply(model)]
pub struct NetworkRanges {
    /// The ranges in CIDR notation; one of each IP family for a dual-stack cluster.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 43)))]
    #[x_kube(validation = Rule::new("self.all(block, isCIDR(block))")
        .message("write each range in CIDR notation, as in 10.244.0.0/16"))]
    pub cidr_blocks: Vec<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct ClusterStatus {
    /// `Available` sums up the cluster; `Waiting` or `Stalled` says why it makes no progress.
    pub conditions: Vec<Condition>,
    /// The completed steps of the initial provisioning. They never revert.
    pub initialization: Option<ClusterInitialization>,
    /// Counts of the control-plane Machines.
    pub control_plane: Option<ReplicaSummary>,
    /// Counts of the worker Machines.
    pub workers: Option<ReplicaSummary>,
    /// The failure domains that the infrastructure offers.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub failure_domains: Vec<FailureDomain>,
    /// `Provisioned` means that the infrastructure is there and the endpoint is known. It says nothing about health.
    pub phase: Option<ClusterPhase>,
    /// Where the Cluster stands with its ClusterClass.
    pub topology: Option<TopologyStatus>,
}

/// The steps of a cluster's first start.
#[apply(model)]
pub struct ClusterInitialization {
    /// The infrastructure is ready for Machines.
    pub infrastructure_provisioned: Option<bool>,
    /// The API server has answered, so other Machines can join.
    pub control_plane_initialized: Option<bool>,
}

/// Counts of a group of Machines.
#[apply(model)]
pub struct ReplicaSummary {
    /// How many Machines are wanted.
    pub desired_replicas: Option<i32>,
    /// How many Machines exist.
    pub replicas: Option<i32>,
    /// How many Machines match their owner's current template.
    pub up_to_date_replicas: Option<i32>,
    /// How many Machines are ready.
    pub ready_replicas: Option<i32>,
    /// How many Machines have been ready for their `minReadySeconds`.
    pub available_replicas: Option<i32>,
    /// The Kubernetes versions that the Machines run, oldest first.
    #[schemars(length(min = 1, max = 32))]
    pub versions: Vec<VersionCount>,
    /// The versions that the upgrade of a topology has yet to reach, in order.
    #[schemars(length(min = 1, max = 32))]
    pub upgrade_plan: Vec<UpgradeStep>,
}

/// One step of an upgrade.
#[apply(model)]
pub struct UpgradeStep {
    /// The version to reach.
    #[schemars(length(min = 1, max = 256))]
    pub version: String,
}

#[apply(choice)]
pub enum ClusterPhase {
    #[default]
    Pending,
    Provisioning,
    Provisioned,
    Deleting,
    Failed,
    Unknown,
}

impl Cluster {
    /// A fence or an outstanding takeover pauses it whatever `spec.paused` says.
    pub fn is_paused(&self) -> bool {
        self.spec.paused == Some(true) || [FENCED, AWAITING_TAKEOVER].iter().any(|key| self.annotation(key).is_some())
    }

    /// The name of its ClusterClass.
    pub fn class_name(&self) -> Option<&str> {
        Some(&self.spec.topology.as_ref()?.class_ref.name)
    }

    /// 0 if it has never been taken over.
    pub fn epoch(&self) -> i64 {
        self.annotation(EPOCH).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The endpoint as `host:port`, once it is known.
    pub fn endpoint(&self) -> Option<String> {
        self.spec.control_plane_endpoint.as_ref()?.authority()
    }

    pub fn infrastructure_provisioned(&self) -> bool {
        self.initialization().is_some_and(|done| done.infrastructure_provisioned == Some(true))
    }

    pub fn control_plane_initialized(&self) -> bool {
        self.initialization().is_some_and(|done| done.control_plane_initialized == Some(true))
    }

    fn initialization(&self) -> Option<&ClusterInitialization> {
        self.status.as_ref()?.initialization.as_ref()
    }
}
