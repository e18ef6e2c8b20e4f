//! Rebuilds the control plane from a snapshot: one new Machine runs `kubeadm init` on the restored data, with the same
//! CAs, and from there it grows as any other does. The old Machines go only as `rudderpost etcd restore` clears them,
//! which it does once it has tried the snapshot and saved their data.

use jiff::Timestamp;
use rudderpost_api::annotations::EXCLUDE_NODE_DRAINING;
use rudderpost_api::condition::{STALLED, WAITING};
use rudderpost_api::controlplane::{
    RESTORE_ANNOTATION, RESTORE_CLEARANCE_ANNOTATION, Restore, RestoreClearance, is_released,
};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Target, metadata};

use super::machines::release_hook;
use super::roster::{ControlPlaneMachine, Roster};
use super::{Action, Done, Plan, Step, change, creation, settle, stall, version, wait};
use crate::snapshot::Snapshot;

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let Some(restore) = Restore::of(&*snapshot.control_plane).filter(|_| snapshot.has_stacked_etcd()) else {
        let message = format!(
            "The annotation {RESTORE_ANNOTATION} is not valid, or the cluster uses an external etcd. Remove the \
             annotation"
        );
        return stall(plan, "InvalidRestore", message);
    };
    let new = roster
        .machines
        .iter()
        .find(|machine| Restore::of(machine.stored).as_ref() == Some(&restore) && !machine.is_deleting());
    let is_old = |machine: &&ControlPlaneMachine| {
        new.is_none_or(|new| new.name() != machine.name()) && !is_released(machine.stored)
    };
    let old: Vec<_> = roster.machines.iter().filter(is_old).collect();
    let clearance = RestoreClearance::of(&*snapshot.control_plane, &restore, now);

    if !snapshot.was_initialized() {
        return refuse(plan, "the control plane has never been initialized", now);
    }
    // A restore that has failed half-way may have a quorum of its own.
    let has_quorum = roster.survey.is_some_and(|it| it.has_quorum()) || snapshot.installed.is_some();
    if has_quorum && old.iter().any(|machine| has_served(machine)) {
        // No Machine is given the snapshot while an old one is left, so these hold nothing.
        let is_unused = |machine: &&ControlPlaneMachine| Restore::of(machine.stored).is_some() && !has_served(machine);
        let unused: Vec<_> = roster.machines.iter().filter(is_unused).filter(|it| !is_released(it.stored)).collect();
        if unused.is_empty() {
            return refuse(plan, "etcd has a quorum", now);
        }
        delete_and_release(plan, &unused);
        settle(plan, now);
        return Err(Done);
    }
    match new {
        Some(new) if has_served(new) && !old.is_empty() => {
            return refuse(plan, "this restore has already been done", now);
        }
        None if clearance.is_none() => {
            return refuse(plan, "the request has expired, or does not come from `rudderpost etcd restore`", now);
        }
        _ => {}
    }
    if let (None, Err(cause)) = (new, version::check_spec(snapshot, roster)) {
        return refuse(plan, &cause, now);
    }

    creation::prerequisites(plan, snapshot, cluster)?;
    let is_cleared = |machine: &&ControlPlaneMachine| {
        clearance.iter().flat_map(|it| &it.machines).any(|name| name == machine.name())
    };
    let (cleared, kept): (Vec<_>, Vec<_>) = old.into_iter().partition(is_cleared);
    delete_and_release(plan, &cleared);
    let Some(machine) = new else { return creation::create(plan, snapshot, cluster, roster, now) };
    if machine.is_healthy() {
        clear_request(plan);
        plan.event("Restored", format!("Machine {} serves the restored cluster", machine.name()));
        return Err(Done);
    }
    let said = [STALLED, WAITING].into_iter().find_map(|type_| machine.current.condition(type_));
    let cause = said.map(|it| format!(": {}", it.message)).unwrap_or_default();
    if kept.is_empty() {
        return wait(plan, "Restoring", format!("Machine {} is restoring etcd from a snapshot{cause}", machine.name()));
    }
    let message = format!(
        "Keeping {} until `rudderpost etcd restore {}` has tested the snapshot on Machine {}{cause}",
        name_list("Machine", &kept.iter().map(|it| it.name()).collect::<Vec<_>>()),
        cluster.name(),
        machine.name()
    );
    wait(plan, "WaitingForRestoreTrial", message)
}

/// Whether its bootstrap has come to an end. The ProviderID outlasts a loss of the status.
fn has_served(machine: &ControlPlaneMachine) -> bool {
    machine.stored.spec.provider_id.is_some() || machine.stored.node_name().is_some()
}

/// All are deleted before any is released, so that no old etcd member is left running alone.
fn delete_and_release(plan: &mut Plan, machines: &[&ControlPlaneMachine]) {
    for machine in machines {
        if !machine.is_deleting() {
            plan.act(Action::Delete(Target::of(machine.stored).into()));
        } else if machines.iter().all(|other| other.is_deleting()) {
            let release = Change::of(machine.stored, |stored| {
                release_hook(stored);
                metadata::set_annotation(&mut stored.metadata, EXCLUDE_NODE_DRAINING, "");
            });
            change(plan, release);
        }
    }
}

fn refuse(plan: &mut Plan, cause: &str, now: Timestamp) -> Step {
    clear_request(plan);
    plan.warning("RestoreRefused", format!("The etcd restore was refused: {cause}"));
    plan.wake(now);
    Err(Done)
}

fn clear_request(plan: &mut Plan) {
    for key in [RESTORE_ANNOTATION, RESTORE_CLEARANCE_ANNOTATION] {
        metadata::remove_annotation(&mut plan.object.metadata, key);
    }
}
