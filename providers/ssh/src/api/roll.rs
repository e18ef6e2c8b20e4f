use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, apply, choice, kind, model, status};

use super::CLAIM_ID;

pub const MAX_SCRIPT_BYTES: usize = 65536;

/// The hosts to patch, and what to run on them.
#[apply(kind)]
#[columns(
    integer("Done", ".status.done"),
    integer("Hosts", ".status.hosts"),
    text("Host", ".spec.progress.visit.host"),
    text("State", r#".status.conditions[?(@.type=="Complete")].reason"#),
    AGE
)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHHostRoll")]
#[kube(shortname = "sshroll", status = "SSHHostRollStatus")]
#[kube(
    doc = "One round of patching. Host by host, it drains the Node, runs a script, reboots, and waits for the Node to \
           be Ready again. The roll stops at the first failure. Delete the SSHHostRoll to cancel it."
)]
#[x_kube(validation = Rule::new("has(self.script) || (has(self.reboot) && self.reboot)")
    .message("there is nothing to do; set script, reboot or both"))]
pub struct SSHHostRollSpec {
    /// Selects the SSHHosts to patch, claimed or not, by their labels. `{}` selects every host in the namespace.
    #[serde_with(skip_apply)]
    #[schemars(required)]
    pub host_selector: Option<LabelSelector>,
    /// The script to run on each host, as root. A script without a `#!` line runs in `sh -e`. An edit applies to the
    /// hosts that have not run the script yet.
    #[schemars(length(min = 1, max = MAX_SCRIPT_BYTES))]
    pub script: Option<String>,
    /// Whether each host is rebooted, after the script.
    pub reboot: Option<bool>,
    /// How many seconds the script may run, and how many seconds a host may take to come back. The default is 1800
    /// seconds.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<i32>,
    /// The progress of the roll. The controller writes this field; leave it out of manifests.
    pub progress: Option<RollProgress>,
}

/// The progress of a roll.
#[apply(model)]
pub struct RollProgress {
    /// The names of the SSHHosts that are done.
    #[schemars(length(max = 10000))]
    pub done: Vec<String>,
    /// The host that is being patched now.
    pub visit: Option<Visit>,
    /// True once every selected host is done. Hosts that are added later are ignored.
    pub complete: Option<bool>,
}

/// The progress of a roll on one host.
#[apply(model)]
pub struct Visit {
    /// Names the request on the Machine, and the runs on the host.
    #[schemars(length(max = 64), pattern(CLAIM_ID))]
    pub id: String,
    /// The SSHHost's name.
    pub host: String,
    /// The ID of the host's claim, if it has one.
    pub claim: Option<String>,
    /// The Cluster that has claimed the host. Pausing that Cluster pauses the roll.
    pub cluster: Option<String>,
    /// The SSHMachine that has claimed the host.
    pub machine: Option<String>,
    /// The current step: `Drain`, `Script`, `Reboot`, `Verify` and `Uncordon`, in that order.
    pub step: VisitStep,
    /// When the step began.
    pub since: Option<Time>,
    /// The host's boot ID before the reboot.
    #[serde(rename = "bootID")]
    pub boot_id: Option<String>,
    /// How many times a step was retried on this host.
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
#[apply(status)]
pub struct SSHHostRollStatus {
    /// `Complete` is True at the end. Until then `Waiting` gives the step, and `Stalled` a failure.
    pub conditions: Vec<Condition>,
    /// The number of hosts that are done.
    pub done: Option<i32>,
    /// The total number of hosts, done or not.
    pub hosts: Option<i32>,
}

/// A condition of an SSHHostRoll.
pub const COMPLETE: &str = "Complete";

impl SSHHostRoll {
    pub fn visit(&self) -> Option<&Visit> {
        self.spec.progress.as_ref()?.visit.as_ref()
    }
}
