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

use super::members::release_hook;
use super::{Action, Done, Plan, Step, change, creation, settle, stall, wait};
use crate::observe::Snapshot;
use crate::roster::{Roster, Seat};

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let Some(restore) = Restore::of(&*snapshot.control_plane).filter(|_| snapshot.has_stacked_etcd()) else {
        return stall(
            plan,
            "InvalidRestore",
            format!("The annotation {RESTORE_ANNOTATION} cannot be acted on. Remove it"),
        );
    };
    let new = roster.seats.iter().find(|seat| Restore::of(seat.stored).as_ref() == Some(&restore) && !seat.is_going());
    let is_old = |seat: &&Seat| new.is_none_or(|new| new.name() != seat.name()) && !is_released(seat.stored);
    let old: Vec<&Seat> = roster.seats.iter().filter(is_old).collect();
    let clearance = RestoreClearance::of(&*snapshot.control_plane, &restore, now);

    if !snapshot.was_initialized() {
        return refuse(plan, "the control plane has never been initialised", now);
    }
    // A restore that has failed half-way may have a quorum of its own.
    let has_quorum = roster.survey.is_some_and(|it| it.has_quorum()) || snapshot.installed.is_some();
    if has_quorum && old.iter().any(|seat| has_served(seat)) {
        // No Machine is given the snapshot while an old one is left, so these hold nothing.
        let is_unused = |seat: &&Seat| Restore::of(seat.stored).is_some() && !has_served(seat);
        let unused: Vec<&Seat> = roster.seats.iter().filter(is_unused).filter(|it| !is_released(it.stored)).collect();
        if unused.is_empty() {
            return refuse(plan, "etcd has a quorum", now);
        }
        let_go(plan, &unused);
        settle(plan, now);
        return Err(Done);
    }
    match new {
        Some(new) if has_served(new) && !old.is_empty() => return refuse(plan, "this order has been carried out", now),
        None if clearance.is_none() => {
            return refuse(plan, "the order has expired, or does not come from `rudderpost etcd restore`", now);
        }
        _ => {}
    }

    creation::prerequisites(plan, snapshot, cluster)?;
    let is_cleared = |seat: &&Seat| clearance.iter().flat_map(|it| &it.machines).any(|name| name == seat.name());
    let (cleared, kept): (Vec<&Seat>, Vec<_>) = old.into_iter().partition(is_cleared);
    let_go(plan, &cleared);
    let Some(seat) = new else { return creation::create(plan, snapshot, cluster, roster, now) };
    if seat.is_healthy() {
        end_order(plan);
        plan.event("Restored", format!("Machine {} serves the restored cluster", seat.name()));
        return Err(Done);
    }
    let said = [STALLED, WAITING].into_iter().find_map(|type_| seat.machine.condition(type_));
    let cause = said.map(|it| format!(": {}", it.message)).unwrap_or_default();
    if kept.is_empty() {
        return wait(plan, "Restoring", format!("Machine {} is restoring etcd from a snapshot{cause}", seat.name()));
    }
    let message = format!(
        "Keeping {} until `rudderpost etcd restore {}` has tried the snapshot on Machine {}{cause}",
        name_list("Machine", &kept.iter().map(|it| it.name()).collect::<Vec<_>>()),
        cluster.name(),
        seat.name()
    );
    wait(plan, "WaitingForRestoreTrial", message)
}

/// Whether its bootstrap has come to an end. The ProviderID outlasts a loss of the status.
fn has_served(seat: &Seat) -> bool {
    seat.stored.spec.provider_id.is_some() || seat.stored.node_name().is_some()
}

/// All are deleted before any is released, so that none is left over with a mind of its own.
fn let_go(plan: &mut Plan, seats: &[&Seat]) {
    for seat in seats {
        if !seat.is_going() {
            plan.act(Action::Delete(Target::of(seat.stored).into()));
        } else if seats.iter().all(|other| other.is_going()) {
            let release = Change::of(seat.stored, |machine| {
                release_hook(machine);
                metadata::set_annotation(&mut machine.metadata, EXCLUDE_NODE_DRAINING, "");
            });
            change(plan, release);
        }
    }
}

fn refuse(plan: &mut Plan, cause: &str, now: Timestamp) -> Step {
    end_order(plan);
    plan.warning("RestoreRefused", format!("Nothing is restored: {cause}"));
    plan.wake(now);
    Err(Done)
}

fn end_order(plan: &mut Plan) {
    for key in [RESTORE_ANNOTATION, RESTORE_CLEARANCE_ANNOTATION] {
        metadata::remove_annotation(&mut plan.object.metadata, key);
    }
}
