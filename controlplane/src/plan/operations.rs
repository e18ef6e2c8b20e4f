//! In-place operations on Machines: one at a time, and only while etcd can do without that one.
//!
//! A grant lets the drain begin. Each disruption then needs a clearance, which rests on a survey of that moment.

use super::version;
use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::operation::{Kind, Operation};
use rudderpost_machines::operations::{self, CLEARANCE};
use rudderpost_machines::updates::{self, Decision, UpdateWrite};

use super::preflight::{require_healthy, sync_kubeadm_config};
use super::roster::{ControlPlaneMachine, Roster};
use super::{Action, Done, Plan, Step, allow, change, renewal, wait};
use crate::hosts::EtcdCommand;
use crate::installed::kubelet_client_binding;
use crate::snapshot::Snapshot;

/// Keeps a granted update in line with the spec. Nothing here takes a server down.
pub fn follow_spec(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    for machine in roster.staying() {
        let renewal = renewal::under_way(machine);
        if renewal.is_none() && machine.decision == Decision::Undecided {
            continue;
        }
        let goal =
            renewal.as_ref().or(machine.decision.goal().filter(|_| version::refusal(snapshot, roster).is_none()));
        match updates::next_write(machine.stored, goal, machine.observed.is_staged, now) {
            Some(UpdateWrite::Change(change)) => return allow(plan, Some(*change), now),
            Some(UpdateWrite::Create(config)) => plan.act(Action::Create(config)),
            None if let Some(stop) = renewal::stop(snapshot, machine, now) => plan.block(&stop),
            None => match updates::clear_stale_annotations(machine.stored, &machine.decision) {
                Some(change) => return allow(plan, Some(change), now),
                None => updates::failure_blocker(machine.stored, &machine.decision)
                    .iter()
                    .for_each(|failure| plan.block(failure)),
            },
        }
    }
    Ok(())
}

fn is_safe<'a>(roster: &Roster<'a>, machine: &ControlPlaneMachine<'a>) -> Result<(), String> {
    roster.no_join_under_way(machine).and_then(|()| roster.can_go_down(machine))
}

/// Answers an operation that is about to take its server down.
pub fn clear_disruptions(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    for (machine, operation) in
        roster.staying().filter_map(|machine| Some((machine, machine.stored.operation().filter(|it| it.asks)?)))
    {
        let stops_etcd = !operation.is_renewal();
        if let Err(cause) = if stops_etcd { is_safe(roster, machine) } else { roster.no_join_under_way(machine) } {
            change(plan, operations::defer(machine.stored, "WouldLoseQuorum", &cause, now));
            continue;
        }
        let successor =
            roster.others(machine).filter(|other| other.is_up && !other.is_under_way()).find_map(|it| it.member);
        let leads =
            machine.is_up && roster.survey.zip(machine.member).is_some_and(|(it, own)| it.leader == Some(own.id));
        if let Some(successor) = successor.filter(|_| leads && stops_etcd) {
            let command = EtcdCommand::MoveLeader(successor.id);
            plan.act(Action::Etcd { through: snapshot.place(&machine.current), command });
            plan.wake(now);
            return Err(Done);
        }
        // kubeadm takes the version from the cluster. Until now the update could still be called off.
        if snapshot.installed.is_some()
            && let Some(goal) = machine.decision.goal().filter(|goal| goal.is_that_of(&operation))
        {
            sync_kubeadm_config(plan, snapshot)?;
            let binding = kubelet_client_binding(&goal.version)
                .filter(|_| machine.current.spec.version.as_ref() != Some(&goal.version));
            plan.actions.extend(binding.map(|binding| Action::CreateInWorkload(binding.into())));
        }
        let until = snapshot.reading.as_ref().map_or(now, |reading| reading.at) + CLEARANCE;
        let cleared = Operation { asks: false, cleared_until: Some(until), ..operation };
        return allow(plan, operations::advance(machine.stored, &cleared), now);
    }
    Ok(())
}

fn is_its_turn<'a>(roster: &Roster<'a>, machine: &ControlPlaneMachine<'a>) -> Result<(), String> {
    if let Some(other) = roster.others(machine).find(|other| other.stored.has_operation()) {
        let what = other.stored.operation().map_or("operation".into(), |it| it.kind.to_string());
        return Err(format!("the {what} of Machine {} has to finish first", other.name()));
    }
    is_safe(roster, machine)
}

/// Answers the requests of others. It ends the pass only if it grants one.
pub fn grant(plan: &mut Plan, roster: &Roster, now: Timestamp) -> Step {
    let free = roster.staying().filter(|machine| !machine.stored.has_operation());
    let mut open: Vec<_> = free.filter_map(|machine| Some((machine, machine.stored.open_request()?))).collect();
    open.sort_by_key(|(machine, (kind, _))| (*kind, machine.is_up));
    for (machine, (kind, request)) in open {
        let answer = match kind {
            _ if machine.stored.node_name().is_none() => Err("the Machine has no Node yet".into()),
            // What is down already can take nothing from the others, whose own turn may be waiting for it.
            Kind::Repair if !machine.is_up => Ok(()),
            _ => is_its_turn(roster, machine),
        };
        match answer {
            Ok(()) => {
                return allow(plan, operations::advance(machine.stored, &Operation::new(kind, request.id, now)), now);
            }
            Err(cause) => change(plan, operations::defer(machine.stored, "WouldLoseQuorum", &cause, now)),
        }
    }
    Ok(())
}

/// Begins the next update in place. It ends the pass while any Machine is behind or being worked on.
pub fn update(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    let stop = roster.machines.iter().find_map(|machine| machine.decision.goal()?.stop(machine.stored));
    let busy = roster
        .machines
        .iter()
        .find(|machine| machine.stored.has_operation())
        .map(|machine| updates::progress(machine.stored));
    // One that has been rolled back is tried again before any other, and the change may fix an unhealthy one.
    let due = roster.machines.iter().filter_map(|machine| Some((machine, machine.decision.goal()?)));
    let next = due.min_by_key(|(machine, _)| (machine.stored.rollback().is_none(), machine.is_healthy()));
    let held = roster.machines.iter().find_map(|machine| machine.decision.blocker(machine.stored));
    let (machine, goal) = match (stop.or(busy), next, held) {
        (None, None, None) => return Ok(()),
        (None, Some(next), _) => next,
        (Some(outcome), ..) | (None, None, Some(outcome)) => {
            plan.block(&outcome);
            return Err(Done);
        }
    };
    version::require(plan, snapshot, roster)?;
    require_healthy(plan, roster.others(machine), "")?;
    if let Some(outcome) = updates::readiness_blocker(&machine.current, machine.observed.infrastructure.as_ref()) {
        plan.block(&outcome);
        return Err(Done);
    }
    if let Err(cause) = is_safe(roster, machine) {
        return wait(plan, "WouldLoseQuorum", format!("Machine {} cannot be updated yet: {cause}", machine.name()));
    }
    let causes = machine
        .differences
        .iter()
        .map(|it| it.message.as_str())
        .chain(goal.applies_edits.then_some("the Machine has pending edits"));
    let causes = causes.collect::<Vec<_>>().join("; ");
    plan.event("Updating", format!("Updating Machine {} in place: {causes}", machine.stored.name()));
    allow(plan, goal.grant(machine.stored, now), now)
}
