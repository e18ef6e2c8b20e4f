//! How members and Machines leave. A Machine is drained, then its member is removed, and only then may its host be reset.

use rudderpost_api::annotations::PRE_TERMINATE_HOOK_PREFIX;
use rudderpost_api::condition::DELETING;
use rudderpost_api::controlplane::PRE_TERMINATE_HOOK;
use rudderpost_api::core::WAITING_FOR_PRE_TERMINATE_HOOK;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_etcd::{Member, majority};
use rudderpost_machines::approval;
use rudderpost_runtime::{Change, Target};

use super::machines::release_hook;
use super::roster::{ControlPlaneMachine, JOIN_WINDOW, Roster, describe};
use super::{Action, Done, Plan, Step, change, replicas, stall, wait};
use crate::hosts::EtcdCommand;
use crate::snapshot::Snapshot;

pub fn delete(plan: &mut Plan, machine: &ControlPlaneMachine, cause: &str) -> Step {
    if let Some(request) = approval::for_scale_down(machine.stored) {
        return stall(plan, &request.reason, request.message);
    }
    plan.act(Action::Delete(Target::of(machine.stored).into()));
    plan.event("MachineDeleted", format!("Deleted Machine {}: {cause}", machine.name()));
    wait(plan, "WaitingForMachineDeletion", format!("Waiting for Machine {} to be deleted", machine.name()))
}

pub fn release(plan: &mut Plan, machine: &ControlPlaneMachine) {
    change(plan, Change::of(machine.stored, release_hook));
}

/// Members that no Machine accounts for, and learners that nothing will promote. Either keeps the next one from joining.
pub fn remove_strays(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) -> Step {
    if roster.machines.iter().any(|machine| machine.joining_until.is_some() && machine.member.is_none()) {
        return Ok(());
    }
    let is_stuck = |machine: &&ControlPlaneMachine| machine.joining_until.is_none() && !machine.has_vote();
    let learners = roster.machines.iter().filter(is_stuck).filter_map(|machine| machine.member);
    let Some(member) = learners.chain(roster.strays()).next() else { return Ok(()) };
    // A Machine that has lost its status, as after a move, has yet to be told from the others.
    let is_unknown = |machine: &&ControlPlaneMachine| {
        machine.member.is_none() && machine.current.spec.provider_id.is_some() && machine.current.status.is_none()
    };
    if let Some(machine) = roster.machines.iter().find(is_unknown) {
        let message = format!("Waiting for the Node of Machine {} to be found", machine.name());
        return wait(plan, "WaitingForMachine", message);
    }
    match roster.can_remove_member(member.id) {
        Ok(()) => remove(plan, snapshot, roster, member),
        Err(cause) => {
            let message = format!(
                "etcd member {} has no Machine or has failed to join, but cannot be removed: {cause}",
                describe(member)
            );
            wait(plan, "WouldLoseQuorum", message)
        }
    }
}

/// Whether a deleted Machine keeps its place until a replacement has joined. Deleting must not leave the Machines that
/// stay as less than a majority of what is wanted.
pub fn awaits_replacement(plan: &Plan, roster: &Roster, machine: &ControlPlaneMachine) -> bool {
    let staying = roster.staying().filter(|other| other.is_healthy()).count();
    let voters = roster.machines.iter().filter(|other| other.has_vote()).count();
    // With external etcd it holds no data, and is worth keeping only while it serves.
    let is_of_use = if machine.member.is_some() { machine.is_up } else { machine.is_healthy() };
    is_of_use && staying < majority(voters.min(replicas::desired(plan)))
}

/// Lets one deleted Machine go on, if any may. It ends the pass only if it acts.
pub fn advance_deletions(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) -> Step {
    let mut deleting: Vec<_> = roster.deleting().collect();
    deleting.sort_by_key(|machine| (machine.is_up, machine.current.metadata.deletion_timestamp.clone()));
    for machine in deleting {
        let (name, is_hooked) = (machine.name(), machine.current.annotation(PRE_TERMINATE_HOOK).is_some());
        if let Some(until) = machine.joining_until {
            // Were its host reset just after kubeadm has had its member promoted, a vote would be gone.
            let message = format!(
                "Machine {name} is kept until its etcd join succeeds or fails, for at most {} minutes",
                JOIN_WINDOW.as_mins()
            );
            plan.wait("WaitingForJoinToEnd", message);
            plan.wake(until);
        } else if let Some(cause) = roster.irreplaceable(machine) {
            plan.stall("MachineIrreplaceable", format!("Machine {name} is marked for deletion, but is kept: {cause}"));
        } else if !machine.has_vote() {
            // Its member, if it got one, is among the strays while another Machine is joining too.
            if is_hooked && machine.member.is_none() && roster.strays().all(|stray| stray.is_learner) {
                release(plan, machine);
                return Err(Done);
            }
        } else if (is_hooked && !is_drained(machine)) || awaits_replacement(plan, roster, machine) {
            continue;
        } else if let Err(cause) = roster.can_remove(machine) {
            let message = format!("Machine {name} is marked for deletion, but is kept running: {cause}");
            plan.wait("WouldLoseQuorum", message);
        } else if let Some(member) = machine.member {
            return remove(plan, snapshot, roster, member);
        } else if is_hooked {
            release(plan, machine);
            return Err(Done);
        }
    }
    Ok(())
}

/// Without its member, the Machine's own API server ends, and its kubelet and other hooks may depend on that.
fn is_drained(machine: &ControlPlaneMachine) -> bool {
    let mut keys = machine.current.metadata.annotations.iter().flat_map(|annotations| annotations.keys());
    machine.current.condition(DELETING).is_some_and(|step| step.reason == WAITING_FOR_PRE_TERMINATE_HOOK)
        && !keys.any(|key| key.starts_with(PRE_TERMINATE_HOOK_PREFIX) && key != PRE_TERMINATE_HOOK)
}

/// A leader hands over first, in a pass of its own, which spares the cluster an election.
fn remove(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, member: &Member) -> Step {
    let others = roster.machines.iter().filter(|machine| machine.is_up && machine.member != Some(member)).rev();
    let Some((successor, next_leader)) = others
        .min_by_key(|machine| (machine.is_deleting(), !machine.is_healthy(), machine.is_outdated()))
        .and_then(|machine| Some((machine, machine.member?)))
    else {
        let message = format!("No healthy member is left to remove etcd member {}", describe(member));
        return wait(plan, "WouldLoseQuorum", message);
    };
    let leads = roster.survey.is_some_and(|survey| survey.leader == Some(member.id));
    let (through, command) = match roster.machine_of(member).filter(|own| leads && own.is_up) {
        Some(own) => (own, EtcdCommand::MoveLeader(next_leader.id)),
        None => {
            plan.event("EtcdMemberRemoved", format!("Removed etcd member {}", describe(member)));
            (successor, EtcdCommand::Remove(member.id))
        }
    };
    plan.act(Action::Etcd { through: snapshot.place(&through.current), command });
    snapshot.reading.iter().for_each(|reading| plan.wake(reading.at));
    wait(plan, "RemovingEtcdMember", format!("Removing etcd member {}", describe(member)))
}
