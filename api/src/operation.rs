//! Changing a Machine where it stands. The whole state is in the Machine's annotations, so every step is one conditional
//! write, and survives the loss of its status.
//!
//! ```text
//! request --owner grants--> Draining --core--> Running --core--> Verifying --core uncordons--> (none)
//!                              ^                  |
//! owner's update --> Preparing-'                  '--core--> Failed --owner, after a fix--> Preparing
//! ```
//!
//! An update runs until the infrastructure machine echoes its ID with a result; any other operation, until its request is
//! withdrawn. While it runs, each disruption of a control-plane Machine needs a new clearance from the control plane.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::core::Machine;
use crate::meta::ObjectRef;
use crate::{KubernetesVersion, MetaExt, apply, choice, model};

/// On a Machine: the [`Operation`] that its owner has granted.
pub const OPERATION: &str = "rudderpost.cluster.x-k8s.io/operation";
/// On a Machine: the [`Rollback`] that stops its owner's rollout.
pub const ROLLED_BACK: &str = "rudderpost.cluster.x-k8s.io/rolled-back";
/// On a Machine and its bootstrap config: the ID of the last update. While they differ, one of the two is out of date.
pub const LAST_UPDATE: &str = "rudderpost.cluster.x-k8s.io/last-update";
/// On a bootstrap config: it holds the goal of the update with this ID, and goes when that is over.
pub const FOR_UPDATE: &str = "rudderpost.cluster.x-k8s.io/for-update";
/// Set by the user on what has failed, to have it tried again.
pub const RETRY: &str = "rudderpost.cluster.x-k8s.io/retry";
/// Set by the user on a Machine that may be replaced.
pub const APPROVE_REPLACEMENT: &str = "rudderpost.cluster.x-k8s.io/approve-replacement";
/// Set by the user on a Machine that is to get its pending edits in an update in place. It goes once that has succeeded.
pub const APPLY_EDITS: &str = "rudderpost.cluster.x-k8s.io/apply-edits";
/// Set by the user on a Machine whose next update may undo hand edits of its static Pod manifests.
pub const OVERWRITE_MANIFESTS: &str = "rudderpost.cluster.x-k8s.io/overwrite-manifests";
/// On a control-plane Machine: what its mirror Pods have shown of its static Pod manifests.
pub const STATIC_PODS: &str = "rudderpost.cluster.x-k8s.io/static-pods";
/// The label of a Machine that lacks an edit which [`APPLY_EDITS`] would bring.
pub const EDITS_PENDING_LABEL: &str = "rudderpost.cluster.x-k8s.io/edits-pending";

/// The owner's answer, on a Machine: False with the cause while a request or a disruption has to wait.
pub const OPERATION_ALLOWED: &str = "OperationAllowed";
/// On an external remediator's request: True once it has given up, and the Machine's owner is to replace it.
pub const REPLACEMENT_REQUESTED: &str = "ReplacementRequested";

/// With this exit code an update's steps say that they have failed, and that the server is as it was before.
pub const EXIT_ROLLED_BACK: i32 = 86;
/// With this one they say that they have changed nothing, because they would undo a hand edit of a static Pod manifest.
pub const EXIT_MANIFEST_EDITED: i32 = 87;
pub const FORMAT: u32 = 1;

#[apply(choice)]
#[derive(derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Update,
    Repair,
    Maintenance,
    Roll,
}

impl Kind {
    /// Those that are asked for by others than the owner, the most urgent first.
    pub const REQUESTED: [Self; 3] = [Self::Repair, Self::Maintenance, Self::Roll];

    /// The annotation that holds a [`Request`] of this kind.
    pub fn request_key(self) -> String {
        format!("rudderpost.cluster.x-k8s.io/request-{self}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub format: u32,
    pub id: String,
    /// The object that asks, such as `SSHHost rack1-01`.
    pub by: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// An update gets its steps and files. The Node still serves.
    Preparing,
    Draining,
    Running,
    Verifying,
    /// An update has stopped half-way. The Node stays cordoned.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub format: u32,
    pub id: String,
    pub kind: Kind,
    pub stage: Stage,
    /// When the stage began.
    pub since: Timestamp,
    /// The Node was Ready before the work, and so must be afterwards.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_ready: bool,
    /// Nothing is running, and the next disruption waits for the control plane's clearance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks: bool,
    /// That clearance: a disruption may begin until then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared_until: Option<Timestamp>,
    /// The step that failed, and the end of its log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Taken off an update that has been called off or rolled back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
}

/// What an update is to bring about. The Machine and its bootstrap config take it on only once it has succeeded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    /// A digest of all that is wanted.
    pub goal: String,
    pub version: KubernetesVersion,
    /// A second bootstrap config with the wanted spec. Its data are the steps.
    pub config: ObjectRef,
    /// The programs are installed and upgraded.
    pub upgrades: bool,
    /// The certificates are renewed.
    pub renews: bool,
    /// Nothing else changes, so the Node is not drained and etcd keeps running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_renews: bool,
    /// The server also gets its pending edits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub applies_edits: bool,
    /// Hand edits of static Pod manifests may be undone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrites_manifests: bool,
    /// It takes over from one that has failed, so the Node is drained already and there is no calling it off.
    pub resumes: bool,
    /// The version that the one which has failed may have left on the server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<KubernetesVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    pub format: u32,
    pub goal: String,
    pub failure: String,
}

pub(crate) fn read<T: DeserializeOwned>(object: &impl MetaExt, key: &str) -> Option<T> {
    let value: serde_json::Value = serde_json::from_str(object.annotation(key)?).ok()?;
    (value["format"] == FORMAT).then(|| serde_json::from_value(value).ok())?
}

impl Operation {
    pub fn new(kind: Kind, id: String, now: Timestamp) -> Self {
        let (was_ready, asks, cleared_until, failure, update) = Default::default();
        let (format, stage) = (FORMAT, if kind == Kind::Update { Stage::Preparing } else { Stage::Draining });
        Self { format, id, kind, stage, since: now, was_ready, asks, cleared_until, failure, update }
    }

    pub fn at(&self, stage: Stage, now: Timestamp) -> Self {
        Self { stage, since: now, asks: false, cleared_until: None, ..self.clone() }
    }

    pub fn is_renewal(&self) -> bool {
        self.update.as_ref().is_some_and(|update| update.only_renews)
    }

    /// Whether the server may go down at any moment, without anybody being asked.
    pub fn is_under_way(&self) -> bool {
        let is_handed_over = self.kind == Kind::Maintenance && self.cleared_until.is_some();
        self.stage == Stage::Running && (!self.asks || is_handed_over)
    }
}

impl Machine {
    pub fn operation(&self) -> Option<Operation> {
        read(self, OPERATION)
    }

    /// Also with a record that cannot be read.
    pub fn has_operation(&self) -> bool {
        self.annotation(OPERATION).is_some()
    }

    pub fn request(&self, kind: Kind) -> Option<Request> {
        read(self, &kind.request_key())
    }

    /// The most urgent request that has not been granted.
    pub fn open_request(&self) -> Option<(Kind, Request)> {
        let mut all = Kind::REQUESTED.into_iter().filter_map(|kind| Some((kind, self.request(kind)?)));
        all.find(|(_, request)| self.operation().is_none_or(|granted| granted.id != request.id))
    }

    pub fn rollback(&self) -> Option<Rollback> {
        read(self, ROLLED_BACK)
    }

    /// Whether health checks leave it alone. They still check during a repair, and once the server should be back.
    pub fn skips_health_checks(&self) -> bool {
        // Also while that waits for its turn: the server may be down already, and its disks are to be saved.
        self.request(Kind::Maintenance).is_some()
            || self.operation().is_some_and(|operation| match operation.kind {
                Kind::Update => operation.update.is_some(),
                Kind::Repair => false,
                Kind::Maintenance | Kind::Roll => operation.stage != Stage::Verifying,
            })
    }
}

/// How the Machines from this template follow a change to their control plane or MachineDeployment.
#[apply(model)]
pub struct UpdatePolicy {
    /// Whether a new version, new component or kubelet arguments, volumes, certSANs or files, and expiring certificates
    /// are applied to the running server. The default is false: every change replaces the Machine.
    pub in_place: Option<bool>,
    /// What happens on any other change. `Automatic` (the default) replaces the Machine. `AfterApproval` waits until
    /// the Machine has the annotation `rudderpost.cluster.x-k8s.io/approve-replacement`.
    pub replacement: Option<ReplacementPolicy>,
}

#[apply(choice)]
pub enum ReplacementPolicy {
    #[default]
    Automatic,
    AfterApproval,
}

/// The provider's progress with an in-place update.
#[apply(model)]
pub struct UpdateProgress {
    /// The update's ID.
    pub id: String,
    /// `Preparing` and `Prepared` leave the server as it is. `Running` ends in `Succeeded`, `RolledBack` or `Failed`.
    pub state: UpdateState,
    /// The step, and after a failure the end of its log.
    pub message: Option<String>,
}

/// A reason why a server cannot be upgraded to some Kubernetes versions.
#[apply(model)]
pub struct VersionObstacle {
    /// The range of those versions, such as `>=1.35`.
    pub versions: String,
    /// The cause, and what to do about it.
    pub message: String,
}

#[apply(choice)]
pub enum UpdateState {
    #[default]
    Preparing,
    Prepared,
    Running,
    Succeeded,
    RolledBack,
    Failed,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(pairs: &[(&str, &str)]) -> Machine {
        let mut machine = Machine::default();
        machine.metadata.annotations = Some(pairs.iter().map(|(key, text)| ((*key).into(), (*text).into())).collect());
        machine
    }

    #[test]
    fn reads_the_stored_format_and_holds_on_to_one_that_it_does_not_know() {
        let stored = r#"{"format":1,"id":"a","kind":"Roll","stage":"Running","since":"2026-01-01T00:00:00Z"}"#;
        let (roll, maintenance) = (Kind::Roll.request_key(), Kind::Maintenance.request_key());
        let requests = [r#"{"format":1,"id":"a","by":"x"}"#, r#"{"format":1,"id":"b","by":"y"}"#];
        let machine = annotated(&[(OPERATION, stored), (&roll, requests[0])]);
        assert!(machine.skips_health_checks() && machine.operation().unwrap().is_under_way());
        assert_eq!(machine.open_request(), None);
        assert_eq!(annotated(&[(&roll, requests[0]), (&maintenance, requests[1])]).open_request().unwrap().1.id, "b");

        let later = annotated(&[(OPERATION, &stored.replace(":1,", ":2,"))]);
        assert!(later.has_operation() && later.operation().is_none());
    }
}
