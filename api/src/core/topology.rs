//! The shape of `Cluster.spec.topology`. It is in the schema so that a Cluster that uses ClusterClass is refused by
//! name, instead of having the field dropped.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{
    DeletionOrder, DeploymentRemediation, DeploymentRollout, HealthChecks, HealthRemediation, MachineDeletion,
    MachineTaint,
};
use crate::condition::Gate;
use crate::meta::TemplateMetadata;
use crate::{apply, model};

/// The lists are shorter than upstream's 2,000, which keeps the nested CEL rules inside the API server's cost budget.
const MAX_GROUPS: u32 = 100;

/// A cluster as an instance of a ClusterClass.
#[apply(model)]
pub struct Topology {
    /// The ClusterClass.
    pub class_ref: ClassRef,
    /// The Kubernetes version of the whole cluster.
    pub version: String,
    /// Settings for the control plane.
    pub control_plane: Option<ControlPlaneTopology>,
    /// The groups of workers.
    pub workers: Option<WorkersTopology>,
    /// Values for the class's variables.
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub variables: Vec<Variable>,
}

/// A ClusterClass.
#[apply(model)]
pub struct ClassRef {
    /// Its name.
    pub name: String,
    /// Its namespace, if not the Cluster's.
    pub namespace: Option<String>,
}

/// A variable of the class.
#[apply(model)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its value, of any type.
    #[schemars(schema_with = "anything")]
    pub value: Value,
}

fn anything(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

/// Variables for one part of the cluster.
#[apply(model)]
pub struct Overrides {
    /// Values that replace the cluster-wide ones.
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub overrides: Vec<Variable>,
}

/// What the control plane and every group of workers can set.
#[apply(model)]
pub struct GroupSettings {
    /// Labels and annotations for the group and its Machines.
    pub metadata: Option<TemplateMetadata>,
    /// How many Machines to keep.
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
    /// Whether there is one.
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
    /// The group's name within the cluster.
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
    /// Whether there is one.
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
