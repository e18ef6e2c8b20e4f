//! The plan. Its JSON is an interface: add fields and values, and never rename one.

use rudderpost_machines::edits::Remedy;
use rudderpost_machines::forecast::Cause;
use serde::Serialize;

use super::edits::Edit;
use super::stretch::{self, StretchSetChange};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub summary: Summary,
    pub objects: Vec<ObjectChange>,
    pub owners: Vec<Owner>,
    #[serde(rename = "stretchSets")]
    pub stretch_sets: Vec<StretchSetChange>,
    #[serde(rename = "refusedTopologies")]
    pub refused_topologies: Vec<RefusedTopology>,
    #[serde(flatten)]
    pub pending: Pending,
    pub notes: Vec<String>,
    pub unknown: Vec<String>,
    /// Those of the notes and unknowns that may cost Machines.
    #[serde(skip)]
    pub risks: Vec<String>,
}

/// A Cluster whose topology would change nothing until the user has corrected it.
#[derive(Debug, Serialize)]
pub struct RefusedTopology {
    pub namespace: String,
    pub cluster: String,
    pub message: String,
    /// It is the files that would bring this about.
    #[serde(skip)]
    pub is_new: bool,
}

/// Numbers of Machines.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub create: usize,
    pub replace: usize,
    pub update: usize,
    pub delete: usize,
    pub undecided: usize,
    /// Of all those.
    pub waiting: usize,
}

#[derive(Debug, Serialize)]
pub struct ObjectChange {
    pub action: ObjectAction,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum ObjectAction {
    Create,
    Configure,
}

#[derive(Debug, Serialize, derive_more::Display)]
#[display("{kind} {name}")]
pub struct Owner {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub cluster: String,
    /// Its Machines that have a server.
    pub current: usize,
    pub desired: usize,
    /// The control plane that comes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Hosts>,
    pub waits: Vec<Wait>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: Action,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_in_place: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub host_reused: bool,
    /// The PersistentVolumeClaims whose data lie on a Machine that goes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// The Machine is being deleted already.
    #[serde(skip)]
    pub is_under_way: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Action {
    Create,
    Replace,
    Update,
    Delete,
    /// It is outdated, and its owner lacks something that it needs to decide.
    Undecided,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum State {
    Proceeds,
    Waits,
    /// The Machine goes, and its replacement does not come.
    StopsHalfway,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hosts {
    /// Beyond those that the owner has. If they run out, it may need more later.
    pub needed: usize,
    pub free: usize,
    /// The owners that could leave it too few.
    pub contested_by: Vec<String>,
    /// Free hosts that it counts on, and that have never been checked.
    pub unchecked: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preparations: Vec<HostPreparation>,
}

/// A change to the free hosts that the owner may take. It is made only on those that it does take.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostPreparation {
    pub message: String,
    pub hosts: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Wait {
    pub reason: String,
    pub message: String,
}

impl Change {
    pub fn new(action: Action, state: State, causes: Vec<Cause>) -> Self {
        let (machine, host, not_in_place, claims, needs_approval, host_reused, is_under_way) = Default::default();
        Self { action, state, machine, host, causes, not_in_place, needs_approval, host_reused, claims, is_under_way }
    }
}

impl Report {
    pub fn of_edits(edits: &[Edit]) -> Self {
        let change = |edit: &Edit| ObjectChange {
            action: if edit.before.is_some() { ObjectAction::Configure } else { ObjectAction::Create },
            kind: edit.key.kind.clone(),
            namespace: edit.key.namespace.clone(),
            name: edit.key.name.clone(),
            fields: edit.fields(),
        };
        let objects = edits.iter().filter(|edit| edit.is_change()).map(change).collect();
        Self { objects, stretch_sets: edits.iter().filter_map(stretch::of).collect(), ..Default::default() }
    }

    pub fn add(&mut self, owner: Owner) {
        for change in &owner.changes {
            let summary = &mut self.summary;
            summary.waiting += usize::from(change.state != State::Proceeds);
            *match change.action {
                Action::Create => &mut summary.create,
                Action::Replace => &mut summary.replace,
                Action::Update => &mut summary.update,
                Action::Delete => &mut summary.delete,
                Action::Undecided => &mut summary.undecided,
            } += 1;
        }
        self.owners.push(owner);
    }

    /// Whether `up` would refuse the files.
    pub fn is_refused(&self) -> bool {
        self.refused_topologies.iter().any(|it| it.is_new)
    }

    /// 0 and 2 are as for `terraform plan -detailed-exitcode`, and 1 is an error.
    pub fn exit_code(&self) -> i32 {
        let is_contested = |owner: &Owner| owner.hosts.as_ref().is_some_and(|hosts| !hosts.contested_by.is_empty());
        let is_held = !self.pending.pending_edits.is_empty() || self.pending.hand_edits.iter().any(|it| !it.overwrites);
        if is_held
            || !self.refused_topologies.is_empty()
            || self.stretch_sets.iter().any(|set| !set.waits.is_empty())
            || self.summary.waiting > 0
            || self.owners.iter().any(|owner| !owner.waits.is_empty() || is_contested(owner))
        {
            3
        } else if self.objects.is_empty() && self.owners.is_empty() {
            0
        } else {
            2
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub pending_edits: Vec<PendingEdit>,
    pub already_pending: Vec<AlreadyPending>,
    pub hand_edits: Vec<HandEdit>,
}

/// An edit in the files.
#[derive(Debug, Serialize)]
pub struct PendingEdit {
    pub namespace: String,
    pub cluster: String,
    pub message: String,
    pub machines: Vec<String>,
    pub needs: Remedy,
    /// What applies it in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// An owner's `EditsPending` as it is now.
#[derive(Debug, Serialize)]
pub struct AlreadyPending {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct HandEdit {
    pub namespace: String,
    pub machine: String,
    pub manifests: Vec<String>,
    /// Whether the Machine lets the update undo it.
    pub overwrites: bool,
}
