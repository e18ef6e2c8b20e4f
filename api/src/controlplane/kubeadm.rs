use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{CertificateStatus, EtcdStatus, INITIALIZED_ANNOTATION, rules};
use crate::bootstrap::KubeadmConfigSpec;
use crate::condition::Gate;
use crate::core::{MachineDeletion, MachineTaint};
use crate::meta::{ObjectRef, TemplateMetadata, VersionCount};
use crate::{Condition, KubernetesVersion, MetaExt, apply, choice, kind, model, status};

/// The desired state of the control plane.
#[apply(kind)]
#[columns(
    CLUSTER_LABEL,
    AVAILABLE,
    DESIRED_REPLICAS,
    CURRENT_REPLICAS,
    READY_REPLICAS,
    UP_TO_DATE_REPLICAS,
    wide(PAUSED),
    column("boolean", "Initialized", ".status.initialization.controlPlaneInitialized"),
    wide(integer("Tolerates", ".status.etcd.failuresTolerated")),
    AGE,
    text("Version", ".spec.version")
)]
#[kube(group = "controlplane.cluster.x-k8s.io", kind = "KubeadmControlPlane")]
#[kube(shortname = "kcp", status = "KubeadmControlPlaneStatus")]
#[kube(doc = "A cluster's control plane, made with kubeadm. It keeps the cluster's CAs, its kubeconfig and its \
    control-plane Machines.")]
#[kube(validation = rules::one_minor_at_a_time())]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[x_kube(validation = rules::odd_with_stacked_etcd(), validation = rules::room_to_scale_in())]
#[x_kube(validation = rules::renewal_within_validity(), validation = rules::one_health_check_timeout())]
#[x_kube(validation = rules::fixed("controlPlaneEndpoint", "''"), validation = rules::fixed_etcd_placement())]
#[x_kube(validation = rules::fixed("certificatesDir", "'/etc/kubernetes/pki'"))]
#[x_kube(validation = rules::fixed("caCertificateValidityPeriodDays", "3650"))]
pub struct KubeadmControlPlaneSpec {
    /// How many Machines to keep; an odd number, unless etcd is external. The default is 1.
    #[schemars(range(min = 1))]
    pub replicas: Option<i32>,
    /// The Kubernetes version, such as `v1.34.3`. A change needs a rollout.
    pub version: KubernetesVersion,
    /// What each Machine is made from.
    pub machine_template: ControlPlaneMachineTemplate,
    /// The spec of each Machine's KubeadmConfig. A change needs a rollout.
    pub kubeadm_config_spec: Option<KubeadmConfigSpec>,
    /// When and how Machines are replaced.
    pub rollout: Option<ControlPlaneRollout>,
    /// Limits on replacing unhealthy Machines.
    pub remediation: Option<ControlPlaneRemediation>,
    /// How new Machines are named.
    pub machine_naming: Option<ControlPlaneMachineNaming>,
}

/// The template for control-plane Machines.
#[apply(model)]
pub struct ControlPlaneMachineTemplate {
    /// Labels and annotations for each Machine, its KubeadmConfig and its infrastructure machine. Changes are also
    /// applied to existing Machines.
    pub metadata: Option<TemplateMetadata>,
    /// Machine settings. A new `infrastructureRef` needs a rollout; other changes apply to existing Machines.
    pub spec: ControlPlaneMachineSpec,
}

/// The settings of a control-plane Machine.
#[apply(model)]
pub struct ControlPlaneMachineSpec {
    /// The template for the objects that provide the servers, such as an SSHMachineTemplate.
    pub infrastructure_ref: ObjectRef,
    /// Further conditions that each Machine's `Ready` condition depends on, beside the health of its static Pods.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    #[x_kube(validation = Rule::new("size(self) <= 26")
        .message("a Machine can have 32 readiness gates, and the control plane reserves 6; give at most 26"))]
    pub readiness_gates: Vec<Gate>,
    /// Time limits for the steps of deleting a Machine.
    pub deletion: Option<MachineDeletion>,
    /// Taints to put on each Node.
    #[schemars(length(min = 1, max = 64))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["key".into(), "effect".into()]))]
    #[x_kube(validation = MachineTaint::no_reserved_keys())]
    pub taints: Vec<MachineTaint>,
}

/// When and how control-plane Machines are replaced.
#[apply(model)]
pub struct ControlPlaneRollout {
    /// Triggers a rollout before the Machines' certificates expire.
    pub before: Option<RolloutBefore>,
    /// Triggers a rollout at this time, of the Machines that were created before it.
    pub after: Option<Time>,
    /// How outdated Machines are replaced.
    pub strategy: Option<ControlPlaneStrategy>,
}

/// Deadlines that trigger a rollout.
#[apply(model)]
pub struct RolloutBefore {
    /// A Machine is outdated once its certificates expire within this many days, and is then updated or replaced as for
    /// any change. Without it, certificates are renewed in place 90 days before expiry, and no Machine is replaced.
    #[schemars(range(min = 7))]
    pub certificates_expiry_days: Option<i32>,
}

/// A way to replace control-plane Machines.
#[apply(model)]
pub struct ControlPlaneStrategy {
    /// `RollingUpdate`, the only one, replaces one Machine at a time.
    #[serde(rename = "type")]
    pub type_: Option<ControlPlaneStrategyType>,
    /// The order of a rolling update.
    pub rolling_update: Option<ControlPlaneRollingUpdate>,
}

#[apply(choice)]
pub enum ControlPlaneStrategyType {
    #[default]
    RollingUpdate,
}

/// The order of a rolling update.
#[apply(model)]
pub struct ControlPlaneRollingUpdate {
    /// With 1, the default, the new Machine is created before the old one is deleted. With 0, it is created afterwards.
    #[schemars(extend("maxLength" = 16))]
    #[x_kube(validation = Rule::new("type(self) == int ? self == 0 || self == 1 : self == '0' || self == '1'")
        .message("control-plane Machines are replaced one at a time; use 0 or 1"))]
    pub max_surge: Option<IntOrString>,
}

/// Limits on replacing a Machine whose replacement fails too.
#[apply(model)]
pub struct ControlPlaneRemediation {
    /// How many times to retry a remediation. Unset means no limit.
    pub max_retry: Option<i32>,
    /// How many seconds to wait before retrying a remediation. The default is 0.
    #[schemars(range(min = 0))]
    pub retry_period_seconds: Option<i32>,
    /// A replacement that fails after this many seconds counts as a new failure, not as a retry. The default is 3600.
    #[schemars(range(min = 0))]
    pub min_healthy_period_seconds: Option<i32>,
}

/// How control-plane Machines are named.
#[apply(model)]
pub struct ControlPlaneMachineNaming {
    /// Text with `{{ .random }}` and, if wanted, `{{ .cluster.name }}` and `{{ .kubeadmControlPlane.name }}`. The
    /// default is `{{ .kubeadmControlPlane.name }}-{{ .random }}`.
    #[schemars(length(min = 1, max = 256))]
    #[x_kube(validation = Rule::new("self.matches('[{][{] *[.]random *[}][}]')")
        .message("add {{ .random }}, so that each Machine gets a name of its own"))]
    pub template: Option<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct KubeadmControlPlaneStatus {
    /// `Available` says whether the control plane works; `Waiting` or `Stalled` says why it makes no progress.
    pub conditions: Vec<Condition>,
    /// The completed steps of the initial provisioning. They never revert.
    pub initialization: Option<ControlPlaneInitialization>,
    /// The label selector of the control-plane Machines, as a string.
    #[schemars(length(min = 1, max = 4096))]
    pub selector: Option<String>,
    /// How many Machines exist, including those that are being deleted.
    pub replicas: Option<i32>,
    /// How many Machines are ready.
    pub ready_replicas: Option<i32>,
    /// How many Machines are available.
    pub available_replicas: Option<i32>,
    /// How many Machines match the current spec.
    pub up_to_date_replicas: Option<i32>,
    /// The oldest Kubernetes version on a Machine that has a Node.
    #[schemars(length(min = 1, max = 256))]
    pub version: Option<String>,
    /// The Kubernetes versions that the Machines run, oldest first.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["version".into()]))]
    pub versions: Vec<VersionCount>,
    /// The latest replacement of an unhealthy Machine.
    pub last_remediation: Option<LastRemediation>,
    /// etcd's members and how many may fail. Unset while no member answers.
    pub etcd: Option<EtcdStatus>,
    /// When the first of the Machines' certificates expires.
    pub certificates_expiry_date: Option<Time>,
    /// When the Machines' certificates, the CAs and the kubeconfig expire; the earliest first.
    #[schemars(length(max = 16))]
    pub certificates: Vec<CertificateStatus>,
}

/// The steps of a control plane's first start.
#[apply(model)]
pub struct ControlPlaneInitialization {
    /// `kubeadm init` has come far enough for other Machines to join.
    pub control_plane_initialized: Option<bool>,
}

/// One replacement of an unhealthy Machine.
#[apply(model)]
pub struct LastRemediation {
    /// The Machine that was replaced.
    #[schemars(length(min = 1, max = 253))]
    pub machine: String,
    /// When the Machine was replaced.
    pub time: Option<Time>,
    /// How many replacements in a row had failed before it.
    #[schemars(range(min = 0))]
    pub retry_count: i32,
}

impl KubeadmControlPlane {
    /// Whether this object records that its cluster was initialized.
    pub fn is_initialized(&self) -> bool {
        let initialization = self.status.as_ref().and_then(|status| status.initialization.as_ref());
        initialization.is_some_and(|done| done.control_plane_initialized == Some(true))
            || self.annotation(INITIALIZED_ANNOTATION) == Some("true")
    }
}
