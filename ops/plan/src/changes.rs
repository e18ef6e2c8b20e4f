//! What has become of one owner's Machines between two states of a rehearsal.

use std::collections::BTreeSet;

use rudderpost_api::condition::OWNER_REMEDIATED;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::LAST_UPDATE;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::approval::WAITING_FOR_APPROVAL;
use rudderpost_machines::forecast::{Cause, MachineForecast, OwnerForecast};
use rudderpost_machines::health::is_requested;
use rudderpost_machines::updates::Decision;

use super::report::{Action, Change, State};
use super::state::{SimulatedState, uid};

/// Whether the Machine is to go for a reason of its own, and not for its owner's size.
fn must_go(MachineForecast { machine, decision, .. }: &MachineForecast) -> bool {
    machine.is_deleting() || is_requested(machine) || matches!(decision, Decision::Replace | Decision::AwaitApproval(_))
}

fn needs_approval(MachineForecast { machine, decision, .. }: &MachineForecast) -> bool {
    let is_asked_for = machine.condition(OWNER_REMEDIATED).is_some_and(|it| it.reason == WAITING_FOR_APPROVAL);
    !machine.is_deleting()
        && (matches!(decision, Decision::AwaitApproval(_)) || machine.has_unapproved_data() || is_asked_for)
}

fn plain_cause(message: &str) -> Cause {
    Cause { field: None, message: message.into() }
}

fn own_causes(forecast: &MachineForecast) -> Vec<Cause> {
    match &forecast.machine {
        machine if machine.is_deleting() => vec![plain_cause("the Machine is already being deleted")],
        machine if is_requested(machine) => vec![plain_cause("the Machine has failed its health check")],
        _ => forecast.causes.clone(),
    }
}

/// The controllers create and delete; a replacement is one of each. `forecast` is of `end`.
pub fn between(start: &SimulatedState, end: &SimulatedState, forecast: &OwnerForecast) -> Vec<Change> {
    if forecast.unreadable.is_some() {
        return Vec::new();
    }
    let departure = |it: &MachineForecast| end.deleted_uids.get(uid(&it.machine)).copied();
    let earlier = start.machines_of(&forecast.owner).iter();
    let mut leavers: Vec<&MachineForecast> = earlier.filter(|it| departure(it).is_some()).collect();
    let (doomed, staying): (Vec<&MachineForecast>, Vec<_>) = forecast.machines.iter().partition(|it| must_go(it));
    leavers.extend(doomed.iter().filter_map(|it| start.find(&it.machine)));
    // Those that are too many go first.
    leavers.sort_by_cached_key(|it| (must_go(it), departure(it).unwrap_or(usize::MAX)));
    let (stayers, newcomers): (Vec<&MachineForecast>, Vec<_>) =
        staying.iter().partition(|it| start.has_server(&it.machine));

    let needed = forecast.desired.saturating_sub(stayers.len());
    let (deleted, replaced) = leavers.split_at(leavers.len().saturating_sub(needed));
    let mut arrivals = newcomers.iter().filter(|it| it.machine.node_name().is_some());
    let size = || {
        let message = format!("{} desired, {} now", forecast.desired, stayers.len() + leavers.len());
        let is_alone = forecast.owner.is::<Machine>();
        Vec::from_iter((!is_alone).then(|| Cause { field: Some("spec.replicas".into()), message }))
    };
    let about = |action, state, MachineForecast { machine, .. }: &MachineForecast, causes| Change {
        machine: Some(machine.name().into()),
        host: start.pool.host_of(machine).map(str::to_owned),
        ..Change::new(action, state, causes)
    };
    let about_leaver = |action, state, leaver: &MachineForecast, causes| Change {
        needs_approval: needs_approval(leaver),
        claims: leaver.machine.local_volumes().into_iter().map(|volume| volume.claim).collect(),
        is_under_way: leaver.machine.is_deleting(),
        ..about(action, state, leaver, causes)
    };
    let state = |is_done| if is_done { State::Proceeds } else { State::Waits };
    let hosts: BTreeSet<&str> = newcomers.iter().filter_map(|it| end.pool.host_of(&it.machine)).collect();

    let mut changes = Vec::new();
    for leaver in deleted {
        let causes = if leaver.machine.is_deleting() { own_causes(leaver) } else { size() };
        changes.push(about_leaver(Action::Delete, state(departure(leaver).is_some()), leaver, causes));
    }
    let surplus = stayers.len().saturating_sub(forecast.desired);
    changes.extend((0..surplus).map(|_| Change::new(Action::Delete, State::Waits, size())));
    for leaver in replaced {
        let state = match departure(leaver).map(|_| arrivals.next()) {
            Some(Some(_)) => State::Proceeds,
            // One that never had a server leaves no gap.
            Some(None) if start.has_server(&leaver.machine) => State::StopsHalfway,
            _ => State::Waits,
        };
        let change = about_leaver(Action::Replace, state, leaver, own_causes(leaver));
        changes.push(Change {
            not_in_place: leaver.not_in_place.clone(),
            host_reused: change.host.as_deref().is_some_and(|host| hosts.contains(host)),
            ..change
        });
    }
    for (before, after) in stayers.iter().filter_map(|it| Some((start.find(&it.machine)?, it))) {
        let is_under_way = after.machine.operation().is_some_and(|operation| operation.update.is_some());
        let (action, state) = match after.decision {
            Decision::Undecided => (Action::Undecided, State::Waits),
            Decision::Update(_) => (Action::Update, State::Waits),
            _ if is_under_way => (Action::Update, State::Waits),
            _ if after.machine.annotation(LAST_UPDATE) == before.machine.annotation(LAST_UPDATE) => continue,
            _ => (Action::Update, State::Proceeds),
        };
        let causes = if before.causes.is_empty() {
            vec![plain_cause("the Machine's update is in progress")]
        } else {
            own_causes(before)
        };
        changes.push(about(action, state, before, causes));
    }
    // A Machine that exists and has no server yet is still to come, and its name is known.
    let mut begun: Vec<&MachineForecast> =
        newcomers.iter().copied().filter(|it| start.find(&it.machine).is_some()).collect();
    begun.sort_by_key(|it| it.machine.node_name().is_some());
    for _ in replaced.len()..needed {
        let is_done = arrivals.next().is_some();
        changes.push(match begun.pop_if(|it| it.machine.node_name().is_some() == is_done) {
            Some(known) => about(Action::Create, state(is_done), known, size()),
            None => Change::new(Action::Create, state(is_done), size()),
        });
    }
    changes
}

/// Gives what would happen in the end the state that it has while pauses and approvals still hold.
pub fn with_held_states(mut eventual: Vec<Change>, mut held: Vec<Change>) -> Vec<Change> {
    for change in &mut eventual {
        let same = held.iter().position(|it| (it.action, &it.machine) == (change.action, &change.machine));
        change.state = same.map_or(State::Waits, |index| held.remove(index).state);
    }
    eventual
}
