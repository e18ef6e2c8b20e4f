use super::{MachineSpec, rules};
use crate::meta::{TemplateMetadata, VersionCount};
use crate::selector::LabelSelector;
use crate::{Condition, apply, choice, kind, model, status};

/// The desired state of the MachineSet.
#[apply(kind)]
#[columns(
    CLUSTER,
    DESIRED_REPLICAS,
    CURRENT_REPLICAS,
    READY_REPLICAS,
    AVAILABLE_REPLICAS,
    UP_TO_DATE_REPLICAS,
    wide(PAUSED),
    AGE,
    text("Version", ".spec.template.spec.version")
)]
#[kube(group = "cluster.x-k8s.io", kind = "MachineSet", shortname = "ms", status = "MachineSetStatus")]
#[kube(doc = "Keeps a number of Machines made from one template. A MachineDeployment usually creates it.")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[x_kube(validation = rules::template_in_same_cluster(), validation = rules::selector_matches_template())]
pub struct MachineSetSpec {
    /// The Cluster that the Machines belong to. It cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = rules::fixed_cluster_name())]
    pub cluster_name: String,
    /// How many Machines to keep. If unset: as many as there are, within the autoscaler's size annotations; for a new
    /// object, the autoscaler's minimum, else 1.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// Which Machines count as this set's. It must match the template's labels. If empty, the label
    /// `cluster.x-k8s.io/set-name` is used.
    pub selector: Option<LabelSelector>,
    /// What each Machine is made from.
    pub template: MachineTemplate,
    /// How new Machines are named.
    pub machine_naming: Option<MachineNaming>,
    /// Which Machines are deleted first in a scale-down.
    pub deletion: Option<ScaleDown>,
}

/// A template for Machines.
#[apply(model)]
pub struct MachineTemplate {
    /// Labels and annotations for the Machines and their provider objects. Changes also apply to existing Machines.
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each Machine.
    #[x_kube(validation = Rule::new("!has(self.providerID)")
        .message("remove providerID from the template; each Machine gets its own from its provider"))]
    pub spec: MachineSpec,
}

/// How Machines are named.
#[apply(model)]
pub struct MachineNaming {
    /// A pattern for the name. It must hold `{{ .random }}` (five random characters), and may hold
    /// `{{ .cluster.name }}` and the owner's name: `{{ .machineSet.name }}` or `{{ .kubeadmControlPlane.name }}`. The
    /// default is the owner's name, a dash and the random part. Names are cut to 63 characters.
    #[schemars(length(min = 1, max = 256))]
    #[x_kube(validation = Rule::new("self.matches('[{][{] *[.]random *[}][}]')")
        .message("add {{ .random }}, so that each Machine gets a name of its own"))]
    pub template: Option<String>,
}

/// How to choose the Machines to delete.
#[apply(model)]
pub struct ScaleDown {
    /// The order among healthy Machines; the default is `Random`. Machines with the annotation
    /// `cluster.x-k8s.io/delete-machine` are always deleted first, then those without a healthy Node.
    pub order: Option<DeletionOrder>,
}

#[apply(choice)]
pub enum DeletionOrder {
    #[default]
    Random,
    Newest,
    Oldest,
}

/// What the controller last observed.
#[apply(status)]
pub struct MachineSetStatus {
    /// The state of the Machines; `Waiting` or `Stalled` says why the set makes no progress.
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
    /// How many Machines match the current template of their MachineDeployment.
    pub up_to_date_replicas: Option<i32>,
    /// The Kubernetes versions that the Machines run, oldest first.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["version".into()]))]
    pub versions: Vec<VersionCount>,
}
