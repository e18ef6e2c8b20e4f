//! What each set holds, and how sizes follow `replicas` when no rolling update is at work: outdated Machines are then
//! never replaced unasked. Their sets shrink as they go, and the current set fills the room that this leaves.

use std::sync::Arc;

use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_api::{Conditioned, MetaExt};

use crate::delete_order::{delete_rank, ranked};
use crate::machine_set::is_retired;

#[derive(Clone, Debug, Default)]
pub struct Usage<'a> {
    pub wanted: usize,
    /// The servers that it holds or may be about to take. A Machine that is being deleted still holds one.
    pub occupied: usize,
    /// The Machines that it means to keep, in the order in which it would give them up.
    pub kept: Vec<&'a Machine>,
    /// Whether its controller has acted on its spec. Until then a creation for an earlier size may be on its way.
    pub has_caught_up: bool,
}

impl<'a> Usage<'a> {
    pub fn of_new_set() -> Self {
        Self { has_caught_up: true, ..Default::default() }
    }

    /// `going` are the Machines that this pass deletes.
    pub fn of(set: &MachineSet, machines: &'a [Arc<Machine>], going: &[&Machine]) -> Self {
        let wanted = set.spec.replicas.filter(|_| !set.is_deleting()).unwrap_or(0).try_into().unwrap_or(0);
        let mut alive = ranked(set, machines.iter().filter(|machine| machine.is_controlled_by(set)));
        let occupied = alive.len().max(wanted);
        alive.retain(|machine| !machine.is_deleting() && !going.iter().any(|it| it.name() == machine.name()));
        let has_caught_up = set.observed_generation() == set.metadata.generation;
        let keeps_all = is_retired(set) && has_caught_up && !set.is_deleting();
        let kept = if keeps_all { alive } else { alive.split_off(alive.len().saturating_sub(wanted)) };
        Self { wanted, occupied, kept, has_caught_up }
    }
}

/// The next step: a size for the current set, and Machines of the earlier ones to delete.
///
/// The deployment deletes these itself. Were it to lower a size and leave the choice to the set, a Node could fail, or
/// a pause begin and end, between the count and the deletion.
#[derive(Debug, Default)]
pub struct Step<'a> {
    pub current: usize,
    pub deleted: Vec<&'a Machine>,
}

/// How many Machines the current set may have, beside those of the earlier ones, if all together may be `most`.
pub fn room(most: usize, earlier: &[Usage], current: &Usage) -> usize {
    let room = most.saturating_sub(earlier.iter().map(|set| set.occupied).sum());
    // Nor may a cut be taken back before the set has made it, or a Machine that was chosen to go would stay.
    let is_certain = earlier.is_empty() || earlier.iter().chain([current]).all(|set| set.has_caught_up);
    if is_certain { room } else { room.min(current.wanted) }
}

/// Earlier sets are given oldest first. Beyond `keep`, Machines are ranked across all sets, as each set ranks its own;
/// among equals the older set gives one up.
pub fn share<'a>(desired: usize, keep: usize, earlier: &[Usage<'a>], current: &Usage<'a>) -> Step<'a> {
    let outdated = earlier.iter().flat_map(|set| &set.kept).map(|machine| (*machine, false));
    let mut ranked: Vec<(&Machine, bool)> =
        outdated.chain(current.kept.iter().map(|machine| (*machine, true))).collect();
    ranked.sort_by_key(|(machine, _)| delete_rank(machine));
    let (going, staying) = ranked.split_at(ranked.len().saturating_sub(keep));
    let own = staying.iter().filter(|(_, is_current)| *is_current).count();
    Step {
        current: own.max(room(desired, earlier, current)).min(desired),
        deleted: going.iter().filter(|(_, is_current)| !is_current).map(|(machine, _)| *machine).collect(),
    }
}
