//! Rebuilds the control plane from a snapshot: every Machine goes, and one new one runs `kubeadm init` on the restored
//! data, with the same CAs. From there it grows as any other does.

use jiff::Timestamp;
use rudderpost_api::Conditioned;
use rudderpost_api::annotations::EXCLUDE_NODE_DRAINING;
use rudderpost_api::condition::{STALLED, WAITING};
use rudderpost_api::controlplane::{RESTORE_ANNOTATION, Restore};
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Change, Target, metadata};

use super::members::release_hook;
use super::{Action, Done, Plan, Step, change, creation, stall, wait};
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
    let is_new = |seat: &&Seat| Restore::of(seat.stored).as_ref() == Some(&restore) && !seat.is_going();
    let (new, old): (Vec<&Seat>, Vec<_>) = roster.seats.iter().partition(is_new);
    // Only an order that somebody has just given to a cluster in ruins is carried out, never one that is left over.
    let is_half_restored = |seat: &Seat| Restore::of(seat.stored).is_some() && seat.machine.node_name().is_none();
    if new.is_empty()
        && roster.survey.is_some_and(|it| it.has_quorum())
        && old.iter().any(|it| it.is_up && !is_half_restored(it))
    {
        metadata::remove_annotation(&mut plan.object.metadata, RESTORE_ANNOTATION);
        plan.warning("RestoreRefused", "etcd has a quorum, so nothing is restored");
        return Err(Done);
    }
    creation::prerequisites(plan, snapshot, cluster)?;
    for seat in &old {
        // All are deleted before any is let go, so that none is left over with a mind of its own.
        if !seat.is_going() {
            plan.act(Action::Delete(Target::of(seat.stored).into()));
        } else if old.iter().all(|other| other.is_going()) {
            change(
                plan,
                Change::of(seat.stored, |machine| {
                    release_hook(machine);
                    metadata::set_annotation(&mut machine.metadata, EXCLUDE_NODE_DRAINING, "");
                }),
            );
        }
    }
    let Some(seat) = new.first() else { return creation::create(plan, snapshot, cluster, roster, now) };
    if seat.is_healthy() {
        metadata::remove_annotation(&mut plan.object.metadata, RESTORE_ANNOTATION);
        plan.event("Restored", format!("Machine {} serves the restored cluster", seat.name()));
        return Err(Done);
    }
    let said = [STALLED, WAITING].into_iter().find_map(|type_| seat.machine.condition(type_));
    let cause = said.map(|it| format!(": {}", it.message)).unwrap_or_default();
    wait(plan, "Restoring", format!("Machine {} is restoring etcd from a snapshot{cause}", seat.name()))
}
