use super::class_patches::ClassPatch;
use super::class_variables::{ClassVariable, VariableStatus};
use super::topology::{DeploymentDeletion, LimitedRemediation};
use super::{HealthChecks, HealthRemediation, MachineDeletion, MachineTaint, RolloutStrategy};
use crate::condition::Gate;
use crate::meta::{TemplateMetadata, VersionedRef};
use crate::rollout::Rollout;
use crate::{Condition, apply, kind, model, status};

/// False while the class's variables, patches or naming templates are not valid.
pub const VARIABLES_READY: &str = "VariablesReady";
/// False while a reference is not at the newest version that its CRD gives for the contract.
pub const REF_VERSIONS_UP_TO_DATE: &str = "RefVersionsUpToDate";

/// What the class's clusters are made from.
#[apply(kind)]
#[columns(
    text("Variables Ready", r#".status.conditions[?(@.type=="VariablesReady")].status"#),
    integer("Clusters", ".status.clusters"),
    integer("Ready", ".status.readyClusters"),
    WAITING_REASON,
    wide(PAUSED),
    AGE
)]
#[kube(group = "cluster.x-k8s.io", kind = "ClusterClass", shortname = "cc", status = "ClusterClassStatus")]
#[kube(doc = "The templates, variables and patches from which every Cluster that names it in `spec.topology` is made.")]
pub struct ClusterClassSpec {
    /// The template for each cluster's shared infrastructure, such as an SSHClusterTemplate.
    pub infrastructure: InfrastructureClass,
    /// The control plane.
    pub control_plane: ControlPlaneClass,
    /// The sorts of workers that a Cluster can have.
    pub workers: Option<WorkerClasses>,
    /// The values that a Cluster can set.
    #[schemars(length(min = 1, max = 1000))]
    pub variables: Vec<ClassVariable>,
    /// Changes to the templates, applied in this order for each Cluster.
    #[schemars(length(min = 1, max = 1000))]
    pub patches: Vec<ClassPatch>,
    /// The versions that a Cluster may have, in ascending order and with no minor version missing. An upgrade over
    /// several minor versions passes through the last one of each.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 256)))]
    pub kubernetes_versions: Vec<String>,
    /// Not supported, since it needs a runtime extension. Use `kubernetesVersions`.
    pub upgrade: Option<ClassUpgrade>,
    /// The `availabilityGates` of the Clusters that have none of their own.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub availability_gates: Vec<Gate>,
    /// Stages every change to the class's clusters, whether it comes from the class or from a Cluster's own variables
    /// and version. Without it, all clusters change at once.
    pub rollout: Option<Rollout>,
}

/// A template of the class.
#[apply(model)]
pub struct ClassTemplate {
    /// The template, in the class's namespace.
    pub template_ref: VersionedRef,
}

/// How an object is named when it is created.
#[apply(model)]
pub struct ClassNaming {
    /// A Go template with `.cluster.name`, `.random` and, for workers, `.machineDeployment.topologyName` or
    /// `.machinePool.topologyName`. The default is those, joined by dashes.
    #[schemars(length(min = 1, max = 1024))]
    pub template: Option<String>,
}

/// The infrastructure of a class.
#[apply(model)]
pub struct InfrastructureClass {
    /// The template, in the class's namespace.
    pub template_ref: VersionedRef,
    /// How the object is named.
    pub naming: Option<ClassNaming>,
}

/// What a class sets alike for the control plane and for workers.
#[apply(model)]
pub struct GroupDefaults {
    /// Labels and annotations for the group and its Machines.
    pub metadata: Option<TemplateMetadata>,
    /// How the group's object is named.
    pub naming: Option<ClassNaming>,
    /// Taints to put on the Nodes.
    #[schemars(length(min = 1, max = 64))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["key".into(), "effect".into()]))]
    pub taints: Vec<MachineTaint>,
}

/// The control plane of a class.
#[apply(model)]
pub struct ControlPlaneClass {
    #[serde(flatten)]
    pub defaults: GroupDefaults,
    /// The control plane's template, such as a KubeadmControlPlaneTemplate.
    pub template_ref: VersionedRef,
    /// The template for its Machines' servers. Leave it out for a control plane without Machines.
    pub machine_infrastructure: Option<ClassTemplate>,
    /// Its health check.
    pub health_check: Option<ControlPlaneClassHealthCheck>,
    /// Time limits for deleting its Machines.
    pub deletion: Option<MachineDeletion>,
    /// Further conditions that its Machines' readiness depends on.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub readiness_gates: Vec<Gate>,
}

/// The health check of a class's control plane.
#[apply(model)]
pub struct ControlPlaneClassHealthCheck {
    /// What makes a Machine unhealthy.
    pub checks: Option<HealthChecks>,
    /// When and how to remediate.
    pub remediation: Option<HealthRemediation>,
}

/// The sorts of workers.
#[apply(model)]
pub struct WorkerClasses {
    /// Those that become MachineDeployments.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["class".into()]))]
    pub machine_deployments: Vec<DeploymentClass>,
    /// Those that become MachinePools.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["class".into()]))]
    pub machine_pools: Vec<PoolClass>,
}

/// What both sorts of worker class have.
#[apply(model)]
pub struct WorkerClass {
    #[serde(flatten)]
    pub defaults: GroupDefaults,
    /// The name by which a Cluster's workers choose it.
    #[schemars(length(min = 1, max = 256))]
    pub class: String,
    /// The template for the workers' bootstrap data, such as a KubeadmConfigTemplate.
    pub bootstrap: ClassTemplate,
    /// The template for the workers' servers.
    pub infrastructure: ClassTemplate,
    /// How many seconds a Machine must stay ready before it counts as available.
    #[schemars(range(min = 0))]
    pub min_ready_seconds: Option<i32>,
}

/// A sort of MachineDeployment.
#[apply(model)]
pub struct DeploymentClass {
    #[serde(flatten)]
    pub worker: WorkerClass,
    /// The failure domain of its Machines.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// Its health check.
    pub health_check: Option<DeploymentClassHealthCheck>,
    /// The order and time limits of deleting its Machines.
    pub deletion: Option<DeploymentDeletion>,
    /// Further conditions that its Machines' readiness depends on.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub readiness_gates: Vec<Gate>,
    /// How its Machines are replaced.
    pub rollout: Option<DeploymentClassRollout>,
}

/// The health check of a sort of MachineDeployment.
#[apply(model)]
pub struct DeploymentClassHealthCheck {
    /// What makes a Machine unhealthy.
    pub checks: Option<HealthChecks>,
    /// When, how and how fast to remediate.
    pub remediation: Option<LimitedRemediation>,
}

/// How the Machines of a sort of MachineDeployment are replaced.
#[apply(model)]
pub struct DeploymentClassRollout {
    /// The strategy and its limits.
    pub strategy: Option<RolloutStrategy>,
}

/// A sort of MachinePool.
#[apply(model)]
pub struct PoolClass {
    #[serde(flatten)]
    pub worker: WorkerClass,
    /// The failure domains that it spreads over.
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub failure_domains: Vec<String>,
    /// Time limits for deleting its Machines.
    pub deletion: Option<MachineDeletion>,
}

/// A source of upgrade plans.
#[apply(model)]
pub struct ClassUpgrade {
    /// Not supported.
    pub external: Option<ExternalUpgrade>,
}

/// A runtime extension for upgrade plans.
#[apply(model)]
pub struct ExternalUpgrade {
    /// Not supported.
    #[schemars(length(min = 1, max = 512))]
    pub generate_upgrade_plan_extension: Option<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct ClusterClassStatus {
    /// `VariablesReady` says whether the class is valid; `Waiting` or `Stalled` says what holds its rollout up.
    pub conditions: Vec<Condition>,
    /// The class's variables, sorted by name.
    #[schemars(length(max = 1000))]
    pub variables: Vec<VariableStatus>,
    /// How many Clusters have this class.
    pub clusters: Option<i32>,
    /// With `rollout`: how many of them have all changes, and are healthy.
    pub ready_clusters: Option<i32>,
}

impl ClusterClassSpec {
    pub fn deployments(&self) -> &[DeploymentClass] {
        self.workers.as_ref().map_or(&[], |workers| &workers.machine_deployments)
    }

    pub fn pools(&self) -> &[PoolClass] {
        self.workers.as_ref().map_or(&[], |workers| &workers.machine_pools)
    }

    /// Each template once.
    pub fn template_refs(&self) -> Vec<&VersionedRef> {
        let workers = self.deployments().iter().map(|it| &it.worker).chain(self.pools().iter().map(|it| &it.worker));
        let of_machines = workers.flat_map(|it| [&it.bootstrap, &it.infrastructure]);
        let of_machines = of_machines.chain(&self.control_plane.machine_infrastructure).map(|it| &it.template_ref);
        let mut all = vec![&self.infrastructure.template_ref, &self.control_plane.template_ref];
        all.extend(of_machines);
        all.sort();
        all.dedup();
        all
    }
}
