use k8s_openapi::api::core::v1::ObjectReference;

use super::{MachineTemplate, rules};
use crate::meta::VersionCount;
use crate::{Condition, apply, choice, kind, model, status};

/// On a MachinePool, with any value but `false`: an autoscaler outside Kubernetes decides its size.
pub const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";

/// The desired state of the pool.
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
#[kube(group = "cluster.x-k8s.io", kind = "MachinePool", shortname = "mp", status = "MachinePoolStatus")]
#[kube(doc = "A group of workers that an infrastructure provider scales and replaces by itself, such as a cloud's \
    scaling group.")]
#[kube(validation = rules::name_fits_a_label())]
#[kube(scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"))]
#[x_kube(validation = rules::template_in_same_cluster())]
#[x_kube(validation = Rule::new("!has(self.template.spec.taints)").field_path(".template.spec.taints")
    .message("a MachinePool cannot have taints; register them in its bootstrap config"))]
pub struct MachinePoolSpec {
    /// The Cluster that the pool belongs to. It cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = rules::fixed_cluster_name())]
    pub cluster_name: String,
    /// How many servers to keep. If unset: the autoscaler's minimum, else 1.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// What the servers are made from. It refers to one bootstrap config and one infrastructure pool, not to templates.
    pub template: MachineTemplate,
    /// The servers' ProviderIDs. Copied from the infrastructure pool.
    #[serde(rename = "providerIDList")]
    #[schemars(length(max = 10000), inner(length(min = 1, max = 512)))]
    pub provider_id_list: Vec<String>,
    /// The failure domains to spread the servers over.
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub failure_domains: Vec<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct MachinePoolStatus {
    /// `Available` says whether all wanted Nodes are Ready; `Waiting` or `Stalled` says why there is no progress.
    pub conditions: Vec<Condition>,
    /// The completed steps of the initial provisioning. They never revert.
    pub initialization: Option<MachinePoolInitialization>,
    /// The pool's Nodes.
    #[schemars(length(max = 10000))]
    pub node_refs: Vec<ObjectReference>,
    /// How many servers the provider reports.
    pub replicas: Option<i32>,
    /// How many of the Nodes are Ready.
    pub ready_replicas: Option<i32>,
    /// How many of the Nodes have been Ready for `minReadySeconds`.
    pub available_replicas: Option<i32>,
    /// How many of the Nodes run the template's version.
    pub up_to_date_replicas: Option<i32>,
    /// The Kubernetes versions that the Nodes run, oldest first.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["version".into()]))]
    pub versions: Vec<VersionCount>,
    /// How far the pool has come, and then how its Ready Nodes compare with the wanted number.
    pub phase: Option<MachinePoolPhase>,
}

/// The steps of a pool's first start.
#[apply(model)]
pub struct MachinePoolInitialization {
    /// The infrastructure provider has reported the pool as provisioned.
    pub infrastructure_provisioned: Option<bool>,
    /// The bootstrap data exists.
    pub bootstrap_data_secret_created: Option<bool>,
}

#[apply(choice)]
pub enum MachinePoolPhase {
    #[default]
    Pending,
    Provisioning,
    Provisioned,
    Running,
    ScalingUp,
    ScalingDown,
    Scaling,
    Deleting,
    Failed,
    Unknown,
}
