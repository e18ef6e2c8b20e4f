//! Work on Machines where they stand: one at a time, and only while etcd can do without that one.
//!
//! A grant lets the drain begin. Each disruption then needs a clearance, which rests on a survey of that moment.

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::operation::{Kind, Operation};
use rudderpost_machines::operations::{
    CLEARANCE, {self},
};
use rudderpost_machines::updates::{
    Care, Fate, {self},
};
use rudderpost_runtime::Change;

use super::size::{check_skew, require_healthy};
use super::{Action, Done, Plan, Step, change, renewal, settle, stall, wait};
use crate::hosts::Order;
use crate::installed::kubelet_client_binding;
use crate::observe::Snapshot;
use crate::roster::{Roster, Seat};

pub fn allow(plan: &mut Plan, grant: Option<Change>, now: Timestamp) -> Step {
    plan.actions.extend(grant.map(|change| Action::Grant(change.into())));
    settle(plan, now);
    Err(Done)
}

fn staying<'a>(roster: &'a Roster) -> impl Iterator<Item = &'a Seat<'a>> {
    roster.seats.iter().filter(|seat| !seat.is_going())
}

/// Keeps a granted update in line with the spec. Nothing here takes a server down.
pub fn tend(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    for seat in staying(roster) {
        let renewal = renewal::under_way(seat);
        if renewal.is_none() && seat.fate == Fate::Undecided {
            continue;
        }
        let goal = renewal.as_ref().or(seat.fate.goal().filter(|_| check_skew(snapshot, roster).is_ok()));
        match updates::tend(seat.stored, goal, seat.observed.is_staged, now) {
            Some(Care::Change(change)) => return allow(plan, Some(*change), now),
            Some(Care::Create(config)) => plan.act(Action::Create(config)),
            None if let Some(stop) = renewal::stop(snapshot, seat, now) => plan.block(&stop),
            None => match updates::forget(seat.stored, &seat.fate) {
                Some(change) => return allow(plan, Some(change), now),
                None => updates::impasse(seat.stored, &seat.fate).iter().for_each(|failure| plan.block(failure)),
            },
        }
    }
    Ok(())
}

/// A joining member changes the arithmetic at a moment that nobody chooses.
pub fn no_join_under_way(roster: &Roster, seat: &Seat) -> Result<(), String> {
    match roster.seats.iter().find(|other| other.joining_until.is_some() && !other.lacks_server()) {
        Some(other) if seat.is_up => Err(format!("Machine {} has to join first", other.name())),
        _ => Ok(()),
    }
}

fn is_safe(roster: &Roster, seat: &Seat) -> Result<(), String> {
    no_join_under_way(roster, seat).and_then(|()| roster.can_rest(seat))
}

/// Answers an operation that is about to take its server down.
pub fn clear(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    for (seat, operation) in
        staying(roster).filter_map(|seat| Some((seat, seat.stored.operation().filter(|it| it.asks)?)))
    {
        let stops_etcd = !operation.is_renewal();
        if let Err(cause) = if stops_etcd { is_safe(roster, seat) } else { no_join_under_way(roster, seat) } {
            change(plan, operations::defer(seat.stored, "WouldLoseQuorum", &cause, now));
            continue;
        }
        let heir = roster.others(seat).filter(|other| other.is_up && !other.is_under_way()).find_map(|it| it.member);
        let leads = seat.is_up && roster.survey.zip(seat.member).is_some_and(|(it, own)| it.leader == Some(own.id));
        if let Some(heir) = heir.filter(|_| leads && stops_etcd) {
            plan.act(Action::Etcd { through: snapshot.place(&seat.machine), order: Order::MoveLeader(heir.id) });
            plan.wake(now);
            return Err(Done);
        }
        // kubeadm takes the version from the cluster. Until now the update could still be called off.
        if let Some(installed) = &snapshot.installed
            && let Some(goal) = seat.fate.goal().filter(|goal| goal.is_that_of(&operation))
        {
            match installed.sync_configuration(&snapshot.control_plane) {
                Ok(change) => plan.actions.extend(change.map(|change| Action::ChangeWorkload(change.into()))),
                Err(message) => return stall(plan, "KubeadmConfigLost", message),
            }
            let binding = kubelet_client_binding(&goal.version)
                .filter(|_| seat.machine.spec.version.as_ref() != Some(&goal.version));
            plan.actions.extend(binding.map(|binding| Action::CreateInWorkload(binding.into())));
        }
        let until = snapshot.reading.as_ref().map_or(now, |reading| reading.at) + CLEARANCE;
        let cleared = Operation { asks: false, cleared_until: Some(until), ..operation };
        return allow(plan, operations::advance(seat.stored, &cleared), now);
    }
    Ok(())
}

fn is_its_turn(roster: &Roster, seat: &Seat) -> Result<(), String> {
    if let Some(other) = roster.others(seat).find(|other| other.stored.has_operation()) {
        let what = other.stored.operation().map_or("operation".into(), |it| it.kind.to_string());
        return Err(format!("the {what} of Machine {} has to end first", other.name()));
    }
    is_safe(roster, seat)
}

/// Answers the requests of others. It ends the pass only if it grants one.
pub fn grant(plan: &mut Plan, roster: &Roster, now: Timestamp) -> Step {
    let free = staying(roster).filter(|seat| !seat.stored.has_operation());
    let mut open: Vec<_> = free.filter_map(|seat| Some((seat, seat.stored.open_request()?))).collect();
    open.sort_by_key(|(seat, (kind, _))| (*kind, seat.is_up));
    for (seat, (kind, request)) in open {
        let answer = match kind {
            _ if seat.stored.node_name().is_none() => Err("it has no Node yet".into()),
            // What is down already can take nothing from the others, whose own turn may be waiting for it.
            Kind::Repair if !seat.is_up => Ok(()),
            _ => is_its_turn(roster, seat),
        };
        match answer {
            Ok(()) => {
                return allow(plan, operations::advance(seat.stored, &Operation::new(kind, request.id, now)), now);
            }
            Err(cause) => change(plan, operations::defer(seat.stored, "WouldLoseQuorum", &cause, now)),
        }
    }
    Ok(())
}

/// Holds a change of membership back while one of these Machines may go down at any moment.
pub fn require_calm<'a>(plan: &mut Plan, mut seats: impl Iterator<Item = &'a Seat<'a>>) -> Step {
    let Some(seat) = seats.find(|seat| seat.is_under_way()) else { return Ok(()) };
    plan.block(&updates::progress(seat.stored));
    Err(Done)
}

/// Begins the next update in place. It ends the pass while any Machine is behind or being worked on.
pub fn update(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    let stop = roster.seats.iter().find_map(|seat| seat.fate.goal()?.stop(seat.stored));
    let busy = roster.seats.iter().find(|seat| seat.stored.has_operation()).map(|seat| updates::progress(seat.stored));
    // One that has been rolled back is tried again before any other, and the change may be the cure for one that is ill.
    let due = roster.seats.iter().filter_map(|seat| Some((seat, seat.fate.goal()?)));
    let next = due.min_by_key(|(seat, _)| (seat.stored.rollback().is_none(), seat.is_healthy()));
    let held = roster.seats.iter().find_map(|seat| seat.fate.blocker(seat.stored));
    let (seat, goal) = match (stop.or(busy), next, held) {
        (None, None, None) => return Ok(()),
        (None, Some(next), _) => next,
        (Some(outcome), ..) | (None, None, Some(outcome)) => {
            plan.block(&outcome);
            return Err(Done);
        }
    };
    if let Err(message) = check_skew(snapshot, roster) {
        return stall(plan, "VersionSkew", message);
    }
    require_healthy(plan, roster.others(seat), "")?;
    if let Some(outcome) = updates::unreadiness(&seat.machine, seat.observed.infrastructure.as_ref()) {
        plan.block(&outcome);
        return Err(Done);
    }
    if let Err(cause) = is_safe(roster, seat) {
        return wait(plan, "WouldLoseQuorum", format!("Machine {} is not updated for now: {cause}", seat.name()));
    }
    let causes =
        seat.differences.iter().map(String::as_str).chain(goal.applies_edits.then_some("it has pending edits"));
    let causes = causes.collect::<Vec<_>>().join("; ");
    plan.event("Updating", format!("Updating Machine {} in place: {causes}", seat.stored.name()));
    allow(plan, goal.grant(seat.stored, now), now)
}
