//! How members and Machines leave. A Machine is drained, then its member is removed, and only then may its host be reset.

use rudderpost_api::annotations::PRE_TERMINATE_HOOK_PREFIX;
use rudderpost_api::condition::DELETING;
use rudderpost_api::controlplane::PRE_TERMINATE_HOOK;
use rudderpost_api::core::WAITING_FOR_PRE_TERMINATE_HOOK;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_etcd::{Member, majority};
use rudderpost_machines::approval;
use rudderpost_runtime::{Change, Target};

use super::members::release_hook;
use super::{Action, Done, Plan, Step, change, stall, wait};
use crate::hosts::Order;
use crate::observe::Snapshot;
use crate::roster::{JOIN_WINDOW, Roster, Seat, describe};

pub fn delete(plan: &mut Plan, seat: &Seat, cause: &str) -> Step {
    if let Some(request) = approval::for_scale_down(seat.stored) {
        return stall(plan, &request.reason, request.message);
    }
    plan.act(Action::Delete(Target::of(seat.stored).into()));
    plan.event("MachineDeleted", format!("Deleted Machine {}: {cause}", seat.name()));
    wait(plan, "WaitingForMachineDeletion", format!("Waiting for Machine {} to go", seat.name()))
}

pub fn release(plan: &mut Plan, seat: &Seat) {
    change(plan, Change::of(seat.stored, release_hook));
}

/// Members that no Machine accounts for, and learners that nothing will promote. Either keeps the next one from joining.
pub fn remove_strays(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) -> Step {
    if roster.seats.iter().any(|seat| seat.joining_until.is_some() && seat.member.is_none()) {
        return Ok(());
    }
    let is_stuck = |seat: &&Seat| seat.joining_until.is_none() && !seat.has_vote();
    let learners = roster.seats.iter().filter(is_stuck).filter_map(|seat| seat.member);
    let Some(member) = learners.chain(roster.strays()).next() else { return Ok(()) };
    // A Machine that has lost its status, as after a move, has yet to be told from the others.
    let is_unknown = |seat: &&Seat| {
        seat.member.is_none() && seat.machine.spec.provider_id.is_some() && seat.machine.status.is_none()
    };
    if let Some(seat) = roster.seats.iter().find(is_unknown) {
        return wait(plan, "WaitingForMachine", format!("Waiting for the Node of Machine {} to be found", seat.name()));
    }
    match roster.can_spare(member.id) {
        Ok(()) => remove(plan, snapshot, roster, member),
        Err(cause) => wait(
            plan,
            "WouldLoseQuorum",
            format!("etcd member {} has no Machine, and stays: {cause}", describe(member)),
        ),
    }
}

/// Whether a deleted Machine keeps its place until a replacement has joined. Deleting must not leave the Machines that
/// stay as less than a majority of what is wanted.
pub fn awaits_replacement(plan: &Plan, roster: &Roster, seat: &Seat) -> bool {
    let staying = roster.seats.iter().filter(|other| !other.is_going() && other.is_healthy()).count();
    let voters = roster.seats.iter().filter(|other| other.has_vote()).count();
    // With external etcd it holds no data, and is worth keeping only while it serves.
    let is_of_use = if seat.member.is_some() { seat.is_up } else { seat.is_healthy() };
    is_of_use && staying < majority(voters.min(super::size::desired(plan)))
}

/// Lets one deleted Machine go on, if any may. It ends the pass only if it acts.
pub fn serve(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) -> Step {
    let mut going: Vec<&Seat> = roster.seats.iter().filter(|seat| seat.is_going()).collect();
    going.sort_by_key(|seat| (seat.is_up, seat.machine.metadata.deletion_timestamp.clone()));
    for seat in going {
        let (name, is_hooked) = (seat.name(), seat.machine.annotation(PRE_TERMINATE_HOOK).is_some());
        if let Some(until) = seat.joining_until {
            // Were its host reset just after kubeadm has had its member promoted, a vote would be gone.
            let message = format!(
                "Machine {name} is kept until it has joined etcd or has failed to, and for {} minutes at most",
                JOIN_WINDOW.as_mins()
            );
            plan.wait("WaitingForJoinToEnd", message);
            plan.wake(until);
        } else if !seat.has_vote() {
            // Its member, if it got one, is among the strays while another Machine is joining too.
            if is_hooked && seat.member.is_none() && roster.strays().all(|stray| stray.is_learner) {
                release(plan, seat);
                return Err(Done);
            }
        } else if (is_hooked && !is_drained(seat)) || awaits_replacement(plan, roster, seat) {
            continue;
        } else if let Err(cause) = roster.can_do_without(seat) {
            plan.wait("WouldLoseQuorum", format!("Machine {name} has been deleted, and is kept running: {cause}"));
        } else if let Some(member) = seat.member {
            return remove(plan, snapshot, roster, member);
        } else if is_hooked {
            release(plan, seat);
            return Err(Done);
        }
    }
    Ok(())
}

/// Without its member, the Machine's own API server ends, and its kubelet and other hooks may depend on that.
fn is_drained(seat: &Seat) -> bool {
    let mut keys = seat.machine.metadata.annotations.iter().flat_map(|annotations| annotations.keys());
    seat.machine.condition(DELETING).is_some_and(|step| step.reason == WAITING_FOR_PRE_TERMINATE_HOOK)
        && !keys.any(|key| key.starts_with(PRE_TERMINATE_HOOK_PREFIX) && key != PRE_TERMINATE_HOOK)
}

/// A leader hands over first, in a pass of its own, which spares the cluster an election.
fn remove(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, member: &Member) -> Step {
    let is_its = |seat: &&Seat| seat.member.is_some_and(|own| own.id == member.id);
    let others = roster.seats.iter().filter(|seat| seat.is_up && !is_its(seat)).rev();
    let Some((heir, heirs_member)) = others
        .min_by_key(|seat| (seat.is_going(), !seat.is_healthy(), seat.is_outdated()))
        .and_then(|seat| Some((seat, seat.member?)))
    else {
        return wait(plan, "WouldLoseQuorum", format!("No other member could remove etcd member {}", describe(member)));
    };
    let leads = roster.survey.is_some_and(|survey| survey.leader == Some(member.id));
    let (through, order) = match roster.seats.iter().find(is_its).filter(|own| leads && own.is_up) {
        Some(own) => (own, Order::MoveLeader(heirs_member.id)),
        None => {
            plan.event("EtcdMemberRemoved", format!("Removed etcd member {}", describe(member)));
            (heir, Order::Remove(member.id))
        }
    };
    plan.act(Action::Etcd { through: snapshot.place(&through.machine), order });
    snapshot.reading.iter().for_each(|reading| plan.wake(reading.at));
    wait(plan, "RemovingEtcdMember", format!("Removing etcd member {}", describe(member)))
}
