//! What is wrong with one cluster, from the conditions of its objects.

use jiff::Timestamp;
use kube::core::ObjectMeta;
use rudderpost_addons::api::State;
use rudderpost_api::annotations::{AWAITING_TAKEOVER, FENCED, PAUSE_REASON, PAUSED, SUPERSEDED};
use rudderpost_api::condition::{CAPACITY_AVAILABLE, EDITS_PENDING, READY, REMOTE_CONNECTION_PROBE, STALLED, WAITING};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::{CERTIFICATES_EXPIRING, ETCD_CLUSTER_HEALTHY, EtcdMemberState, EtcdStatus};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_provider::ServerState;
use serde::Serialize;

use super::survey::AddonCell;
use crate::tree::{NEEDS_THE_USER, STUCK_AFTER, condition_message, sums_up_edits};

/// The most urgent first. These names are what `-o` prints, so they change only by addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ProblemType {
    ManagerNotRunning,
    Fenced,
    Paused,
    Unreachable,
    EtcdDown,
    EtcdAlarm,
    EtcdAtRisk,
    RolledBack,
    WaitingForApproval,
    Stalled,
    NoCapacity,
    NotReady,
    CertificatesExpiring,
    AddonFailing,
    EditsPending,
    SingleEtcdMember,
}

impl ProblemType {
    /// The others are as the user has chosen, and nothing is held up by them.
    pub fn needs_attention(self) -> bool {
        !matches!(self, Self::EditsPending | Self::SingleEtcdMember)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    #[serde(rename = "type")]
    pub type_: ProblemType,
    pub needs_attention: bool,
    pub kind: String,
    pub name: String,
    pub message: String,
}

impl Problem {
    pub fn new(type_: ProblemType, kind: &str, name: &str, message: impl Into<String>) -> Self {
        let (kind, name, message) = (kind.to_owned(), name.to_owned(), message.into());
        Self { type_, needs_attention: type_.needs_attention(), kind, name, message }
    }
}

/// One cluster's objects.
pub struct ClusterObjects<'a> {
    pub cluster: &'a Cluster,
    pub control_plane: Option<&'a ProviderObject>,
    /// With the control plane.
    pub members: Vec<&'a ProviderObject>,
    pub machines: &'a [&'a Machine],
    pub addons: &'a [AddonCell],
}

pub fn find(subject: &ClusterObjects, now: Timestamp) -> Vec<Problem> {
    let ClusterObjects { cluster, members, machines, addons, .. } = subject;
    let of_cluster = |type_, message: &str| Problem::new(type_, "Cluster", cluster.name(), message);
    if let Some(why) = cluster.annotation(FENCED) {
        return vec![of_cluster(ProblemType::Fenced, why)];
    }
    if cluster.annotation(AWAITING_TAKEOVER) == Some(SUPERSEDED) {
        return vec![of_cluster(ProblemType::Fenced, "Another management cluster has taken over this Cluster")];
    }
    let mut found = Vec::new();
    if cluster.is_paused() {
        let reason = cluster.annotation(PAUSE_REASON).map(|reason| format!(" ({reason})")).unwrap_or_default();
        let message =
            format!("The Cluster is paused{reason}, so no Machine is remediated, and its status is out of date");
        found.push(of_cluster(ProblemType::Paused, &message));
    }
    let is_running = cluster.control_plane_initialized() && !cluster.is_deleting();
    match cluster.condition(REMOTE_CONNECTION_PROBE).filter(|it| is_running && it.is_false()) {
        Some(probe) => {
            let message = format!("The API server does not answer: {}", condition_message(probe));
            found.push(of_cluster(ProblemType::Unreachable, &message));
        }
        None => found.extend(subject.control_plane.filter(|_| is_running).into_iter().flat_map(of_etcd)),
    }
    // Owners come before what they own, and the first to give a message keeps it.
    for member in members {
        found.extend(of_object(&member.resource.kind, member.metadata(), member.conditions()));
        if member.resource.kind == "MachineDeployment" && member.field("/spec/paused") == Some(true) {
            let message = "spec.paused is true, so changes are not rolled out";
            found.push(Problem::new(ProblemType::Paused, "MachineDeployment", member.object.name(), message));
        }
    }
    for machine in *machines {
        let own = of_object("Machine", &machine.metadata, machine.conditions());
        found.extend(if own.is_empty() { Vec::from_iter(of_machine(machine, now)) } else { own });
    }
    found.extend(of_object("Cluster", &cluster.metadata, cluster.conditions()));
    found.extend(addons.iter().filter_map(|addon| of_addon(cluster.name(), addon)));

    let mut distinct: Vec<Problem> = Vec::new();
    for problem in found {
        let repeats =
            |it: &Problem| it.type_ == problem.type_ && it.message == problem.message && it.kind != problem.kind;
        if !distinct.iter().any(repeats) {
            distinct.push(problem);
        }
    }
    distinct.sort_by_key(|problem| problem.type_);
    distinct
}

fn of_object(kind: &str, metadata: &ObjectMeta, conditions: &[Condition]) -> Vec<Problem> {
    let problem =
        |type_, message: &str| Problem::new(type_, kind, metadata.name.as_deref().unwrap_or_default(), message);
    let holds = |type_| conditions.condition(type_).filter(|it| it.is_true());
    let mut found = Vec::new();
    if metadata.annotations.as_ref().is_some_and(|all| all.contains_key(PAUSED)) {
        found.push(problem(ProblemType::Paused, &format!("{kind} has the annotation {PAUSED}")));
    }
    let needs_the_user = || holds(WAITING).filter(|it| NEEDS_THE_USER.contains(&it.reason.as_str()));
    if let Some(stall) = holds(STALLED).or_else(needs_the_user) {
        let type_ = match stall.reason.as_str() {
            "WaitingForApproval" => ProblemType::WaitingForApproval,
            "UpdateRolledBack" => ProblemType::RolledBack,
            "RolloutPaused" | "MachineSetPaused" => ProblemType::Paused,
            _ => ProblemType::Stalled,
        };
        found.push(problem(type_, condition_message(stall)));
    }
    found.extend(
        holds(CERTIFICATES_EXPIRING).map(|it| problem(ProblemType::CertificatesExpiring, condition_message(it))),
    );
    let edits = holds(EDITS_PENDING).filter(|_| sums_up_edits(kind, metadata));
    found.extend(edits.map(|it| problem(ProblemType::EditsPending, condition_message(it))));
    found
}

/// What a Machine that is not stalled has waited for too long.
fn of_machine(machine: &Machine, now: Timestamp) -> Option<Problem> {
    let problem = |type_, condition| Problem::new(type_, "Machine", machine.name(), condition_message(condition));
    if let Some(shortage) = machine.condition(CAPACITY_AVAILABLE).filter(|it| it.is_false() && !machine.is_deleting()) {
        let is_coming = crate::machine::server_state(&shortage.reason) == Some(ServerState::Cleaning);
        if !is_coming {
            return Some(problem(ProblemType::NoCapacity, shortage));
        }
    }
    let is_in_maintenance = machine.operation().is_some_and(|it| it.kind == Kind::Maintenance);
    let unready = machine.condition(READY).filter(|it| !it.is_true() && !is_in_maintenance)?;
    (now.duration_since(unready.last_transition_time.0) >= STUCK_AFTER).then(|| problem(ProblemType::NotReady, unready))
}

fn of_etcd(control_plane: &ProviderObject) -> Vec<Problem> {
    let problem = |type_, message: String| {
        Problem::new(type_, &control_plane.resource.kind, control_plane.object.name(), message)
    };
    let Some(EtcdStatus { members, failures_tolerated, .. }) = control_plane.field("/status/etcd") else {
        // An external etcd has no such condition.
        let blind = control_plane.condition(ETCD_CLUSTER_HEALTHY).filter(|it| !it.is_true());
        return Vec::from_iter(blind.map(|it| problem(ProblemType::EtcdDown, condition_message(it).to_owned())));
    };
    let healthy = members.iter().filter(|it| it.state == EtcdMemberState::Healthy).count();
    let count = format!("{healthy} of {} etcd members are healthy", members.len());
    let is_single = members.len() == 1 && control_plane.desired_replicas().is_none_or(|desired| desired <= 1);
    let mut found = Vec::from_iter(match failures_tolerated {
        None => Some(problem(ProblemType::EtcdDown, format!("{count}, so etcd has no quorum"))),
        Some(0) if is_single => {
            Some(problem(ProblemType::SingleEtcdMember, "etcd has 1 member, so it tolerates no failure".into()))
        }
        Some(0) => Some(problem(ProblemType::EtcdAtRisk, format!("{count}, so etcd tolerates no further failure"))),
        Some(_) => None,
    });
    for member in members.iter().filter(|it| !it.alarms.is_empty()) {
        let (name, alarms) = (member.name.as_ref().unwrap_or(&member.id), member.alarms.join(", "));
        found.push(problem(ProblemType::EtcdAlarm, format!("etcd member {name} has the alarm {alarms}")));
    }
    found
}

fn of_addon(cluster: &str, addon: &AddonCell) -> Option<Problem> {
    let own_blocker = addon.blocker.as_ref().filter(|it| it.cluster == cluster && it.kind == "Addon");
    let is_cause = own_blocker.is_some_and(|it| it.needs_the_user && it.name == addon.name);
    let is_failing = is_cause || matches!(addon.state, State::Failed | State::Stalled | State::Unreachable);
    is_failing.then(|| Problem::new(ProblemType::AddonFailing, "Addon", &addon.name, &addon.message))
}
