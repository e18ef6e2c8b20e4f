//! The Machines of earlier sets that stay: they are updated where they stand, and then handed to the current set.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_machines::updates::{self, Decision, UpdateWrite};
use rudderpost_runtime::Outcome;

use super::pace::Pace;
use super::sizes::{Step, Usage};
use super::{Action, DeploymentPlan, Snapshot, decision, rolling, sets};
use crate::delete_order::{delete_rank, is_available};
use crate::grants::Allowance;

/// What becomes of a Machine of an earlier set, in view of the data on it.
pub fn fate_in(snapshot: &Snapshot, set: &MachineSet, machine: &Machine, now: Timestamp) -> Decision {
    let cause = || sets::differences(&snapshot.deployment, set, now).into_iter().next();
    decision::of(snapshot, set, machine, now).guarding_data(machine, cause)
}

/// By name: of the earlier sets' Machines, and of those that are to get their pending edits.
pub struct Decisions<'a>(BTreeMap<&'a str, Decision>);

impl<'a> Decisions<'a> {
    pub fn new(snapshot: &'a Snapshot, earlier: &[&MachineSet], now: Timestamp) -> Self {
        let decision = |machine: &'a Machine| {
            let set = snapshot.sets.iter().find(|set| machine.is_controlled_by(&***set))?;
            if earlier.iter().any(|other| other.name() == set.name()) {
                return Some((machine.name(), fate_in(snapshot, set, machine, now)));
            }
            updates::wants_edits(machine).then(|| (machine.name(), decision::for_edits(snapshot, set, machine)))
        };
        Self(snapshot.machines.iter().filter_map(|machine| decision(machine)).collect())
    }

    pub fn of(&self, machine: &Machine) -> &Decision {
        self.0.get(machine.name()).unwrap_or(&Decision::Current)
    }

    /// Whether it is as the current set would make it, and at rest.
    pub fn has_arrived(&self, machine: &Machine) -> bool {
        *self.of(machine) == Decision::Current && machine.operation().is_none_or(|it| it.update.is_none())
    }

    /// [`rolling::step`] for the places that are not held by Machines that stay.
    pub fn step<'m>(
        &self,
        pace: &Pace,
        cut: usize,
        floor: Option<usize>,
        earlier: &[Usage<'m>],
        current: &Usage<'m>,
    ) -> Step<'m> {
        let stays = |machine: &&Machine| *self.of(machine) != Decision::Replace;
        let held = earlier.iter().flat_map(|set| set.kept.iter().copied()).filter(stays);
        let mut ranked: Vec<(&Machine, bool)> =
            held.map(|it| (it, true)).chain(current.kept.iter().map(|it| (*it, false))).collect();
        ranked.sort_by_cached_key(|(machine, _)| delete_rank(machine));
        let (shed, held) = ranked.split_at(ranked.len().saturating_sub(pace.desired));
        let [shed, held] = [shed, held].map(|part| Vec::from_iter(part.iter().filter(|it| it.1).map(|it| it.0)));

        let held_names: BTreeSet<&str> = held.iter().map(|machine| machine.name()).collect();
        let without_them = |set: &Usage<'m>| {
            let own = set.kept.iter().filter(|kept| held_names.contains(kept.name())).count();
            Usage {
                kept: set.kept.iter().copied().filter(|it| !stays(it)).collect(),
                occupied: set.occupied - own,
                ..*set
            }
        };
        let rest: Vec<Usage> = earlier.iter().map(without_them).collect();
        let pace = Pace { desired: pace.desired - held.len(), ..*pace };
        let floor = floor.map(|floor| floor.saturating_sub(held.iter().filter(|it| is_available(it)).count()));
        let mut step = rolling::step(&pace, cut, floor, &rest, current);
        // Work on a server is seen through, unless it has failed.
        step.deleted.retain(|it| !it.has_operation() || updates::failure(it).is_some());
        step.deleted.extend(shed);
        step
    }
}

/// Sees to the updates that have been granted. `may_update` is whether the deployment wants one on a Machine.
pub fn next_write(
    plan: &mut DeploymentPlan,
    snapshot: &Snapshot,
    fates: &Decisions,
    machines: &[&Machine],
    may_update: impl Fn(&Machine) -> bool,
    now: Timestamp,
) {
    for machine in machines.iter().filter(|machine| *fates.of(machine) != Decision::Undecided) {
        let (decision, has_config) = (fates.of(machine), snapshot.staged.contains(machine.name()));
        plan.actions.extend(
            match updates::next_write(machine, decision.goal().filter(|_| may_update(machine)), has_config, now) {
                Some(UpdateWrite::Change(change)) => Some(Action::Grant(*change)),
                Some(UpdateWrite::Create(config)) => Some(Action::Stage(config)),
                None if machine.open_request().is_some() => None,
                None => updates::clear_stale_annotations(machine, decision).map(Action::Update),
            },
        );
    }
}

/// Grants as many updates as the allowance has room for, and returns their Machines.
pub fn begin<'a>(
    plan: &mut DeploymentPlan,
    snapshot: &Snapshot,
    fates: &Decisions,
    machines: &[&'a Machine],
    allowance: &mut Allowance<'a>,
    obstacle: Option<&Outcome>,
    now: Timestamp,
) -> Vec<&'a Machine> {
    let stop = |machine: &&Machine| {
        updates::failure_blocker(machine, fates.of(machine)).or_else(|| fates.of(machine).goal()?.stop(machine))
    };
    let server_of = |machine: &Machine| snapshot.providers.get(machine.name())?.infrastructure.as_ref();
    let incompatible =
        |machine: &&Machine| updates::upgrade_blocker(machine, server_of(machine), &fates.of(machine).goal()?.version);
    let stop = machines.iter().find_map(stop).or_else(|| machines.iter().find_map(incompatible));
    stop.iter().for_each(|stop| plan.block(stop));
    let mut due: Vec<_> = machines.iter().filter_map(|machine| Some((*machine, fates.of(machine).goal()?))).collect();
    // One that has been rolled back is tried again before any other.
    due.sort_by_key(|(machine, _)| (machine.rollback().is_none(), is_available(machine)));
    due.retain(|(machine, _)| !allowance.is_taken(machine) && machine.open_request().is_none());

    let (mut begun, mut waits) = (Vec::new(), Vec::new());
    for (machine, goal) in due.into_iter().filter(|_| stop.is_none() && obstacle.is_none()) {
        if machine.rollback().is_some_and(|it| it.goal != goal.digest()) {
            continue;
        }
        if let Some(wait) = updates::readiness_blocker(machine, server_of(machine)) {
            waits.push(wait);
            continue;
        }
        match take(allowance, machine) {
            Ok(()) => {
                plan.actions.extend(goal.grant(machine, now).map(Action::Grant));
                plan.event("Updating", format!("Updating Machine {} in place", machine.name()));
                begun.push(machine);
            }
            Err(wait) => {
                waits.push(wait);
                // Those that are not available came first, so no later one would fare better.
                if machine.rollback().is_none() {
                    break;
                }
            }
        }
    }
    let outdated = || machines.iter().filter(|machine| fates.0.contains_key(machine.name()));
    let under_way = outdated().filter(|machine| machine.has_operation()).map(|machine| updates::progress(machine));
    let undone = outdated().filter_map(|machine| fates.of(machine).blocker(machine));
    under_way.chain(waits).chain(undone).for_each(|outcome| plan.block(&outcome));
    begun
}

fn take<'a>(allowance: &mut Allowance<'a>, machine: &'a Machine) -> Result<(), Outcome> {
    allowance.take(machine).map_err(|cause| {
        let message = format!("Machine {} is waiting to be updated in place: {cause}", machine.name());
        Outcome::waiting("WaitingToUpdate", message)
    })
}
