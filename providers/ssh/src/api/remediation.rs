use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::{Condition, apply, choice, kind, model, status};

/// The repair steps to try, and the progress of the repair.
#[apply(kind)]
#[columns(
    text("Host", ".spec.progress.host"),
    text("Step", ".spec.progress.action"),
    WAITING_REASON,
    text("Stalled", r#".status.conditions[?(@.type=="Stalled")].reason"#),
    AGE
)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHRemediation")]
#[kube(shortname = "sshr", status = "SSHRemediationStatus")]
#[kube(doc = "The repair of one Machine. A MachineHealthCheck creates it from an SSHRemediationTemplate, and deletes \
    it once the Machine is healthy. Deleting the SSHRemediation yourself restarts the repair.")]
pub struct SSHRemediationSpec {
    /// The repair steps to try, in order. The default is `RestartKubelet`, `Reboot` and `PowerCycle`, once each.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<RepairStep>,
    /// What happens when every step has failed. `Replace` (the default) asks the Machine's owner to replace the
    /// Machine. `Stop` leaves the Machine as it is, and sets the `Stalled` condition.
    pub when_exhausted: Option<WhenExhausted>,
    /// The current or last attempt. The controller writes this field.
    pub progress: Option<RepairProgress>,
}

/// One way to repair a host.
#[apply(model)]
pub struct RepairStep {
    /// The action to take. `RestartKubelet` and `Reboot` are skipped if SSH fails, and `PowerCycle` if the host has no
    /// `bmc` that answers.
    pub action: RepairAction,
    /// How many seconds to wait for the Machine to become healthy after an attempt. The default is 120 seconds for
    /// `RestartKubelet`, and otherwise 600 seconds.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<i32>,
    /// How many times the step is tried. The default is 1.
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

/// The progress of a repair.
#[apply(model)]
pub struct RepairProgress {
    /// The SSHHost's name.
    pub host: String,
    /// The index of the current step in `steps`.
    #[schemars(range(min = 0))]
    pub step: i32,
    /// That step's action.
    pub action: RepairAction,
    /// The number of the attempt within its step, starting at 1.
    #[schemars(range(min = 1))]
    pub attempt: i32,
    /// `Acting` for an action over SSH. A power cycle goes through `PoweringOff`, `Fenced` while the Node is marked out
    /// of service, `PoweringOn` and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step.
    pub phase: RepairPhase,
    /// When the phase began.
    pub since: Option<Time>,
    /// When the BMC was last sent a power command in this phase.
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
#[apply(status)]
pub struct SSHRemediationStatus {
    /// `Waiting` describes the current attempt. When every step has failed, `ReplacementRequested` or `Stalled` is set.
    pub conditions: Vec<Condition>,
}

/// The template for SSHRemediations.
#[apply(kind)]
#[columns()]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHRemediationTemplate", shortname = "sshrt")]
#[kube(doc = "How a MachineHealthCheck repairs a host before its Machine is replaced. Name it in the check's \
    `remediation.templateRef`. An edit applies only to repairs that start after the edit.")]
pub struct SSHRemediationTemplateSpec {
    /// The content of each new SSHRemediation.
    pub template: RemediationTemplate,
}

/// The content of a new SSHRemediation.
#[apply(model)]
pub struct RemediationTemplate {
    /// The spec of each SSHRemediation.
    #[serde(default)]
    pub spec: RemediationSettings,
}

/// The part of an SSHRemediation's spec that users write.
#[apply(model)]
pub struct RemediationSettings {
    /// The repair steps to try, in order. The default is `RestartKubelet`, `Reboot` and `PowerCycle`, once each.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<RepairStep>,
    /// What happens when every step has failed. `Replace` (the default) asks the Machine's owner to replace the
    /// Machine. `Stop` leaves the Machine as it is, and sets the `Stalled` condition.
    pub when_exhausted: Option<WhenExhausted>,
}
