//! `Cluster.spec.topology`, and what its controller notes on the objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde_json::Value;

use super::{
    DeletionOrder, DeploymentRemediation, DeploymentRollout, HealthChecks, HealthRemediation, MachineDeletion,
    MachineTaint,
};
use crate::condition::Gate;
use crate::crd::any_value;
use crate::meta::{DNS_LABEL, DNS_SUBDOMAIN, TemplateMetadata};
use crate::rollout::RolloutState;
use crate::{apply, model};

const MAX_GROUPS: u32 = 2000;

/// The Cluster's condition that says whether its objects are as its class and its topology ask.
pub const TOPOLOGY_RECONCILED: &str = "TopologyReconciled";
/// A reason of [`TOPOLOGY_RECONCILED`] and of `Stalled`: something is not valid, and nothing has been changed.
pub const RECONCILE_FAILED: &str = "ReconcileFailed";

/// A label on a Cluster with a topology, and on all that is made for it.
pub const OWNED: &str = "topology.cluster.x-k8s.io/owned";
/// Labels with the name that a group of workers has in the topology.
pub const DEPLOYMENT_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";
pub const POOL_NAME: &str = "topology.cluster.x-k8s.io/pool-name";
/// In the metadata of a topology's workers: they keep their version.
pub const DEFER_UPGRADE: &str = "topology.cluster.x-k8s.io/defer-upgrade";
/// Likewise, and so do the later entries of their list.
pub const HOLD_UPGRADE_SEQUENCE: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";
/// On a Cluster: how many MachineDeployments, and how many MachinePools, are upgraded at once.
pub const UPGRADE_CONCURRENCY: &str = "topology.cluster.x-k8s.io/upgrade-concurrency";
/// On a Cluster during an upgrade: the control plane's version. Other projects' control planes read it.
pub const UPGRADE_STEP: &str = "topology.internal.cluster.x-k8s.io/upgrade-step";
/// On a Cluster: it is put under its class even though that changes Machines.
pub const ACCEPT_DIFFERENCES: &str = "unsafe.topology.cluster.x-k8s.io/disable-update-class-name-check";
/// On a Cluster: its version may be lowered.
pub const SKIP_VERSION_CHECK: &str = "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
/// On a Cluster: the versions that an upgrade passes through, joined by commas, where its class lists none.
pub const UPGRADE_THROUGH: &str = "rudderpost.cluster.x-k8s.io/upgrade-through";
/// On a Cluster: the `status.topology.revision` whose turn has come.
pub const ADMITTED_REVISION: &str = "rudderpost.cluster.x-k8s.io/admitted-revision";
/// On a Cluster: the defaults that it has got, and the fields and templates that its topology has written.
pub const RECORD: &str = "rudderpost.cluster.x-k8s.io/topology";

/// A cluster as an instance of a ClusterClass.
#[apply(model)]
pub struct Topology {
    /// The ClusterClass. Changing it moves the cluster to another class that has the same kinds.
    pub class_ref: ClassRef,
    /// The Kubernetes version of the whole cluster.
    #[schemars(length(min = 1, max = 256))]
    pub version: String,
    /// Settings for the control plane.
    pub control_plane: Option<ControlPlaneTopology>,
    /// The groups of workers.
    pub workers: Option<WorkersTopology>,
    /// Values for the class's variables.
    #[schemars(length(max = 1000))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub variables: Vec<Variable>,
}

/// A ClusterClass.
#[apply(model)]
pub struct ClassRef {
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// Its namespace, which must be the Cluster's.
    #[schemars(length(min = 1, max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
}

/// A variable of the class.
#[apply(model)]
pub struct Variable {
    /// Its name.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// Its value, of any type.
    #[schemars(schema_with = "any_value")]
    pub value: Value,
}

/// Variables for one part of the cluster.
#[apply(model)]
pub struct Overrides {
    /// Values that replace the cluster-wide ones, each as a whole.
    #[schemars(length(max = 1000))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub overrides: Vec<Variable>,
}

/// What the control plane and every group of workers can set.
#[apply(model)]
pub struct GroupSettings {
    /// Labels and annotations for the group and its Machines.
    pub metadata: Option<TemplateMetadata>,
    /// How many Machines to keep. Leave it out for an autoscaler.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// Taints to put on the Nodes.
    #[x_kube(merge_strategy = ListMerge::Map(vec!["key".into(), "effect".into()]))]
    pub taints: Vec<MachineTaint>,
    /// Variables for this group alone.
    pub variables: Option<Overrides>,
}

/// The control plane of a topology.
#[apply(model)]
pub struct ControlPlaneTopology {
    #[serde(flatten)]
    pub settings: GroupSettings,
    /// When to replace its Machines.
    pub rollout: Option<ControlPlaneRollout>,
    /// Its health check.
    pub health_check: Option<ControlPlaneHealthCheck>,
    /// Time limits for deleting its Machines.
    pub deletion: Option<MachineDeletion>,
    /// Further conditions that its Machines' readiness depends on.
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub readiness_gates: Vec<Gate>,
}

/// When to replace control-plane Machines.
#[apply(model)]
pub struct ControlPlaneRollout {
    /// Triggers a rollout at this time, of the Machines that were created before it.
    pub after: Option<Time>,
}

/// The control plane's health check.
#[apply(model)]
pub struct ControlPlaneHealthCheck {
    /// `false` turns off the health check of the class.
    pub enabled: Option<bool>,
    /// What makes a Machine unhealthy.
    pub checks: Option<HealthChecks>,
    /// When and how to remediate.
    pub remediation: Option<HealthRemediation>,
}

/// The workers of a topology.
#[apply(model)]
pub struct WorkersTopology {
    /// Groups that become MachineDeployments.
    #[schemars(length(max = MAX_GROUPS))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub machine_deployments: Vec<DeploymentTopology>,
    /// Groups that become MachinePools.
    #[schemars(length(max = MAX_GROUPS))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub machine_pools: Vec<PoolTopology>,
}

/// What both sorts of worker group can set.
#[apply(model)]
pub struct WorkerSettings {
    #[serde(flatten)]
    pub settings: GroupSettings,
    /// The worker class, within the ClusterClass, that the group is made from.
    pub class: String,
    /// The group's name within the cluster. Removing or renaming a group deletes its Machines.
    #[schemars(length(min = 1, max = 63), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// How many seconds a Machine must stay ready before it counts as available.
    pub min_ready_seconds: Option<i32>,
}

/// A MachineDeployment of a topology.
#[apply(model)]
pub struct DeploymentTopology {
    #[serde(flatten)]
    pub worker: WorkerSettings,
    /// The failure domain of its Machines.
    pub failure_domain: Option<String>,
    /// Its health check.
    pub health_check: Option<DeploymentHealthCheck>,
    /// The order and time limits of deleting its Machines.
    pub deletion: Option<DeploymentDeletion>,
    /// Further conditions that its Machines' readiness depends on.
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub readiness_gates: Vec<Gate>,
    /// When and how to replace its Machines.
    pub rollout: Option<DeploymentRollout>,
}

/// A MachineDeployment's health check.
#[apply(model)]
pub struct DeploymentHealthCheck {
    /// `false` turns off the health check of the class.
    pub enabled: Option<bool>,
    /// What makes a Machine unhealthy.
    pub checks: Option<HealthChecks>,
    /// When, how and how fast to remediate.
    pub remediation: Option<LimitedRemediation>,
}

/// Remediation with a limit on its pace.
#[apply(model)]
pub struct LimitedRemediation {
    #[serde(flatten)]
    pub remediation: HealthRemediation,
    #[serde(flatten)]
    pub limit: DeploymentRemediation,
}

/// How a MachineDeployment's Machines are deleted.
#[apply(model)]
pub struct DeploymentDeletion {
    #[serde(flatten)]
    pub limits: MachineDeletion,
    /// Which Machines are deleted first.
    pub order: Option<DeletionOrder>,
}

/// A MachinePool of a topology.
#[apply(model)]
pub struct PoolTopology {
    #[serde(flatten)]
    pub worker: WorkerSettings,
    /// The failure domains that it spreads over.
    pub failure_domains: Vec<String>,
    /// Time limits for deleting its Machines.
    pub deletion: Option<MachineDeletion>,
}

/// Where a Cluster stands with its class.
#[apply(model)]
pub struct TopologyStatus {
    /// Stands for the class and its templates, as the controller last saw them.
    pub class_revision: Option<String>,
    /// If the class has `rollout`: stands for what the class and the topology ask of this cluster.
    pub revision: Option<String>,
    /// `Waiting` for its turn, `Progressing`, `Ready` or `Failed`. A cluster that is `Creating` is in no wave.
    pub state: Option<RolloutState>,
    /// Since when it has had this state and revision.
    pub since: Option<Time>,
    /// Why it is not `Ready`, or what was wrong with it before its turn.
    pub message: Option<String>,
}

impl Topology {
    pub fn deployments(&self) -> &[DeploymentTopology] {
        self.workers.as_ref().map_or(&[], |workers| &workers.machine_deployments)
    }

    pub fn pools(&self) -> &[PoolTopology] {
        self.workers.as_ref().map_or(&[], |workers| &workers.machine_pools)
    }
}

/// Whether nothing is left of an upgrade but the workers that the user holds back.
pub fn is_deferred(cluster: &super::Cluster) -> bool {
    crate::Conditioned::condition(cluster, TOPOLOGY_RECONCILED).is_some_and(|it| it.reason.ends_with("UpgradeDeferred"))
}

/// The value of [`TopologyStatus::class_revision`], from the class and then its templates in the order of
/// [`template_refs`](super::ClusterClassSpec::template_refs). One that does not exist is left out.
pub fn class_revision<'a>(objects: impl IntoIterator<Item = &'a ObjectMeta>) -> String {
    let versions: Vec<_> = objects.into_iter().map(|it| (&it.uid, it.generation)).collect();
    format!("{:08x}", crate::labels::fnv1a(serde_json::json!(versions).to_string().as_bytes()))
}
