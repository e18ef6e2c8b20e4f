use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, apply, choice, model};

use super::CLAIM_ID;

pub const MAX_SCRIPT_BYTES: usize = 65536;

/// What to do on which hosts.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "SSHHostRoll", namespaced)]
#[kube(shortname = "sshroll", status = "SSHHostRollStatus", derive = "Default", derive = "PartialEq")]
#[kube(
    doc = "One round of patching. Host by host, it drains the Node, runs a script, reboots, and waits for the Node \
    to serve again. It stops at the first failure, and ends when it is deleted."
)]
#[kube(printcolumn(name = "Done", type_ = "integer", json_path = ".status.done"))]
#[kube(printcolumn(name = "Hosts", type_ = "integer", json_path = ".status.hosts"))]
#[kube(printcolumn(name = "Host", type_ = "string", json_path = ".spec.progress.visit.host"))]
#[kube(printcolumn(
    name = "State",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Complete\")].reason"
))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[x_kube(validation = Rule::new("has(self.script) || (has(self.reboot) && self.reboot)")
    .message("there is nothing to do; set script, reboot or both"))]
pub struct SSHHostRollSpec {
    /// The labels that a host needs, claimed or not. `{}` is every host in the namespace.
    #[serde_with(skip_apply)]
    #[schemars(required)]
    pub host_selector: Option<LabelSelector>,
    /// Runs as root. Without a `#!` line, `sh -e` reads it. A correction reaches the hosts that have yet to run it.
    #[schemars(length(min = 1, max = MAX_SCRIPT_BYTES))]
    pub script: Option<String>,
    /// Whether each host is rebooted, after the script.
    pub reboot: Option<bool>,
    /// How long the script may run, and how long a host may take to come back. The default is 1800.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<i32>,
    /// How far it has come. The controller writes it; leave it out of manifests.
    pub progress: Option<RollProgress>,
}

/// A roll's own record.
#[apply(model)]
pub struct RollProgress {
    /// The SSHHosts that it is through with.
    #[schemars(length(max = 10000))]
    pub done: Vec<String>,
    /// The host that it is at.
    pub visit: Option<Visit>,
    /// It has been to every host, and takes no notice of those that come later.
    pub complete: Option<bool>,
}

/// A roll's stay at one host.
#[apply(model)]
pub struct Visit {
    /// Names the request on the Machine, and the runs on the host.
    #[schemars(length(max = 64), pattern(CLAIM_ID))]
    pub id: String,
    /// The SSHHost's name.
    pub host: String,
    /// The ID of the host's claim, if it has one.
    pub claim: Option<String>,
    /// The Cluster that claims it, whose pause stops the roll.
    pub cluster: Option<String>,
    /// The SSHMachine that holds it.
    pub machine: Option<String>,
    /// `Drain`, `Script`, `Reboot`, `Verify` and `Uncordon` in turn.
    pub step: VisitStep,
    /// When the step began.
    pub since: Option<Time>,
    /// The host's boot ID before the reboot.
    #[serde(rename = "bootID")]
    pub boot_id: Option<String>,
    /// How often a step has been tried again.
    #[schemars(range(min = 0))]
    pub retries: Option<i32>,
}

impl Visit {
    /// The name of the present step's run on the host.
    pub fn run_name(&self) -> String {
        format!("roll-{}-{:?}-{}", self.id, self.step, self.retries.unwrap_or(0)).to_lowercase()
    }
}

#[apply(choice)]
pub enum VisitStep {
    #[default]
    Drain,
    Script,
    Reboot,
    Verify,
    Uncordon,
}

/// What the controller last observed.
#[apply(model)]
pub struct SSHHostRollStatus {
    /// `Complete` is True at the end. Until then `Waiting` gives the step, and `Stalled` a failure.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// How many hosts it is through with.
    pub done: Option<i32>,
    /// Those, and the ones that it has yet to visit.
    pub hosts: Option<i32>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// A condition of an SSHHostRoll.
pub const COMPLETE: &str = "Complete";

impl SSHHostRoll {
    pub fn visit(&self) -> Option<&Visit> {
        self.spec.progress.as_ref()?.visit.as_ref()
    }
}
