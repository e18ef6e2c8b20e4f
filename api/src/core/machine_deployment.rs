use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{MachineNaming, MachineTemplate, ScaleDown, rules};
use crate::meta::VersionCount;
use crate::selector::LabelSelector;
use crate::{Condition, apply, choice, kind, model, status};

/// The desired state of the workers.
#[apply(kind)]
#[columns(
    CLUSTER,
    DESIRED_REPLICAS,
    CURRENT_REPLICAS,
    READY_REPLICAS,
    AVAILABLE_REPLICAS,
    UP_TO_DATE_REPLICAS,
    wide(PAUSED),
    PHASE,
    AGE,
    text("Version", ".spec.template.spec.version")
)]
#[kube(group = "cluster.x-k8s.io", kind = "MachineDeployment", shortname = "md", status = "MachineDeploymentStatus")]
#[kube(doc = "A group of identical workers that can be scaled and rolled out. It keeps one MachineSet per template.")]
#[kube(validation = rules::name_fits_a_label())]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[x_kube(validation = rules::template_in_same_cluster(), validation = rules::selector_matches_template())]
pub struct MachineDeploymentSpec {
    /// The Cluster that the Machines belong to. It cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = rules::fixed_cluster_name())]
    pub cluster_name: String,
    /// How many Machines to keep. If unset: the last wanted number, within the autoscaler's size annotations; for a
    /// new object, the autoscaler's minimum, else 1.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// When and how Machines are replaced.
    pub rollout: Option<DeploymentRollout>,
    /// Which Machines count as this deployment's. It must match the template's labels. If empty, the label
    /// `cluster.x-k8s.io/deployment-name` is used.
    pub selector: Option<LabelSelector>,
    /// What each Machine is made from. A new `version`, `bootstrap`, `infrastructureRef` or `failureDomain` needs a
    /// rollout; other changes are applied to the existing Machines.
    pub template: MachineTemplate,
    /// How new Machines are named.
    pub machine_naming: Option<MachineNaming>,
    /// Limits on replacing unhealthy Machines.
    pub remediation: Option<DeploymentRemediation>,
    /// Which Machines are deleted first in a scale-down.
    pub deletion: Option<ScaleDown>,
    /// Pauses rollouts; scaling and remediation continue. To stop everything, pause the Cluster.
    pub paused: Option<bool>,
}

/// When and how Machines are replaced.
#[apply(model)]
pub struct DeploymentRollout {
    /// Triggers a rollout at this time, of the Machines that were created before it.
    pub after: Option<Time>,
    /// How outdated Machines are replaced.
    #[x_kube(validation = Rule::new("!has(self.rollingUpdate) || !has(self.type) || self.type == 'RollingUpdate'")
        .message("remove rollingUpdate, or set type to RollingUpdate"))]
    pub strategy: Option<RolloutStrategy>,
}

/// A way to replace Machines.
#[apply(model)]
pub struct RolloutStrategy {
    /// `RollingUpdate` (the default) replaces Machines a few at a time; `OnDelete` replaces only those that you delete.
    #[serde(rename = "type")]
    pub type_: Option<RolloutStrategyType>,
    /// The limits of a rolling update.
    pub rolling_update: Option<RollingUpdate>,
}

#[apply(choice)]
pub enum RolloutStrategyType {
    #[default]
    RollingUpdate,
    OnDelete,
}

/// The limits of a rolling update.
#[apply(model)]
#[x_kube(validation = Rule::new(
    "!has(self.maxSurge) || !has(self.maxUnavailable) || self.maxSurge != 0 || self.maxUnavailable != 0"
).message("with maxSurge and maxUnavailable both 0 no Machine could be replaced; raise one of them"))]
pub struct RollingUpdate {
    /// How many of the wanted Machines may be unavailable: a number, or a percentage that is rounded down. The default
    /// is 0. The deployment is `Available` while no more than these are missing.
    #[schemars(extend("maxLength" = 16))]
    #[x_kube(validation = rules::number_or_percentage())]
    pub max_unavailable: Option<IntOrString>,
    /// How many Machines may exist beyond the wanted ones: a number, or a percentage that is rounded up. The default
    /// is 1.
    #[schemars(extend("maxLength" = 16))]
    #[x_kube(validation = rules::number_or_percentage())]
    pub max_surge: Option<IntOrString>,
}

/// Limits on replacing unhealthy Machines.
#[apply(model)]
pub struct DeploymentRemediation {
    /// How many Machines may be under remediation at once: a number, or a percentage that is rounded up. The
    /// default is no limit.
    #[schemars(extend("maxLength" = 16))]
    #[x_kube(validation = rules::number_or_percentage())]
    pub max_in_flight: Option<IntOrString>,
}

/// What the controller last observed.
#[apply(status)]
pub struct MachineDeploymentStatus {
    /// `Available` says whether enough Machines are available; `Waiting` or `Stalled` says why there is no progress.
    pub conditions: Vec<Condition>,
    /// The label selector in effect, as a string.
    #[schemars(length(min = 1, max = 4096))]
    pub selector: Option<String>,
    /// How many Machines exist, including those that are being deleted.
    pub replicas: Option<i32>,
    /// How many Machines are ready.
    pub ready_replicas: Option<i32>,
    /// How many Machines have been ready for their `minReadySeconds`.
    pub available_replicas: Option<i32>,
    /// How many Machines match the current template.
    pub up_to_date_replicas: Option<i32>,
    /// The Kubernetes versions that the Machines run, oldest first.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["version".into()]))]
    pub versions: Vec<VersionCount>,
    /// Compares the number of Machines with the wanted number. It says nothing about health.
    pub phase: Option<DeploymentPhase>,
}

#[apply(choice)]
pub enum DeploymentPhase {
    ScalingUp,
    ScalingDown,
    Running,
    Failed,
    #[default]
    Unknown,
}
