use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rudderpost_api::{Condition, apply, choice, model};

/// What to try, and how far that has come.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "SSHRemediation", namespaced)]
#[kube(shortname = "sshr", status = "SSHRemediationStatus", derive = "Default", derive = "PartialEq")]
#[kube(doc = "The repair of one Machine. A MachineHealthCheck creates it from an SSHRemediationTemplate, and deletes \
    it once the Machine is healthy. Deleting it yourself makes the repair begin anew.")]
#[kube(printcolumn(name = "Host", type_ = "string", json_path = ".spec.progress.host"))]
#[kube(printcolumn(name = "Step", type_ = "string", json_path = ".spec.progress.action"))]
#[kube(printcolumn(
    name = "Waiting",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Waiting\")].reason"
))]
#[kube(printcolumn(
    name = "Stalled",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Stalled\")].reason"
))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct SSHRemediationSpec {
    /// What to try, in this order. The default is `RestartKubelet`, `Reboot` and `PowerCycle`, once each.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<RepairStep>,
    /// `Replace` (the default) then hands the Machine to its owner. `Stop` leaves it as it is, and stalls.
    pub when_exhausted: Option<WhenExhausted>,
    /// The last attempt. The controller writes it.
    pub progress: Option<RepairProgress>,
}

/// One way to repair a host.
#[apply(model)]
pub struct RepairStep {
    /// `RestartKubelet` and `Reboot` are skipped if SSH fails, and `PowerCycle` if the host has no `bmc` that answers.
    pub action: RepairAction,
    /// How long an attempt has to make the Machine healthy. The default is 120 for `RestartKubelet`, and otherwise 600.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<i32>,
    /// How often it is tried. The default is 1.
    #[schemars(range(min = 1, max = 10))]
    pub attempts: Option<i32>,
}

#[apply(choice)]
pub enum RepairAction {
    #[default]
    RestartKubelet,
    Reboot,
    PowerCycle,
}

#[apply(choice)]
pub enum WhenExhausted {
    #[default]
    Replace,
    Stop,
}

/// A repair's own record.
#[apply(model)]
pub struct RepairProgress {
    /// The SSHHost's name.
    pub host: String,
    /// The index in `steps`.
    #[schemars(range(min = 0))]
    pub step: i32,
    /// That step's action.
    pub action: RepairAction,
    /// Counts from 1.
    #[schemars(range(min = 1))]
    pub attempt: i32,
    /// `Acting` over SSH. A power cycle is `PoweringOff`, `Fenced` while the Node is marked out of service, `PoweringOn`
    /// and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step.
    pub phase: RepairPhase,
    /// When the phase began.
    pub since: Option<Time>,
    /// When the BMC was last given an order in this phase.
    pub ordered: Option<Time>,
    /// Why earlier steps were skipped or failed.
    #[schemars(length(max = 128))]
    pub notes: Vec<String>,
}

#[apply(choice)]
pub enum RepairPhase {
    #[default]
    Acting,
    PoweringOff,
    Fenced,
    PoweringOn,
    Booting,
    Failed,
    Skipped,
}

/// What the controller last observed.
#[apply(model)]
pub struct SSHRemediationStatus {
    /// `Waiting` gives the attempt. At the end there is `ReplacementRequested`, or `Stalled`.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The pattern for SSHRemediations.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "SSHRemediationTemplate", namespaced)]
#[kube(shortname = "sshrt", derive = "Default", derive = "PartialEq")]
#[kube(doc = "How a MachineHealthCheck repairs a host before its Machine is replaced. Name it in the check's \
    `remediation.templateRef`. An edit reaches the repairs that begin after it.")]
pub struct SSHRemediationTemplateSpec {
    /// What each SSHRemediation starts as.
    pub template: RemediationTemplate,
}

/// The start of an SSHRemediation.
#[apply(model)]
pub struct RemediationTemplate {
    /// The spec of each SSHRemediation.
    #[serde(default)]
    pub spec: RemediationSettings,
}

/// The part of an SSHRemediation's spec that users write.
#[apply(model)]
pub struct RemediationSettings {
    /// What to try, in this order. The default is `RestartKubelet`, `Reboot` and `PowerCycle`, once each.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<RepairStep>,
    /// `Replace` (the default) then hands the Machine to its owner. `Stop` leaves it as it is, and stalls.
    pub when_exhausted: Option<WhenExhausted>,
}
