//! One step of a rolling update.

use rudderpost_api::core::Machine;

use super::pace::Pace;
use super::sizes::{Step, Usage, room};
use crate::delete_order::{DeleteRank, delete_rank, is_available};

/// `cut` is by how many `replicas` has just been lowered. `floor` is how many Machines must stay available, or `None`
/// if there is no telling which are.
pub fn step<'a>(pace: &Pace, cut: usize, floor: Option<usize>, earlier: &[Usage<'a>], current: &Usage) -> Step<'a> {
    // Whoever lowers the size and marks a Machine means that one, even if it is up to date.
    let chosen = current.kept.iter().filter(|machine| delete_rank(machine) == DeleteRank::Chosen).count().min(cut);
    let own = &current.kept[chosen.max(current.kept.len().saturating_sub(pace.desired))..];
    let serving = own.iter().filter(|machine| is_available(machine)).count();

    let mut outdated: Vec<&Machine> = earlier.iter().flat_map(|set| set.kept.iter().copied()).collect();
    outdated.sort_by_key(|machine| delete_rank(machine));
    let mut step = Step::default();
    if let Some(floor) = floor {
        // Outdated Machines count here even while they are unavailable: without a CNI, or in an outage, all are, and
        // that must not cost all of them at once.
        let budget = (outdated.len() + serving).saturating_sub(floor);
        let mut spare = (outdated.iter().filter(|it| is_available(it)).count() + serving).saturating_sub(floor);
        for machine in &outdated {
            // One that never got a server holds nothing that could be lost.
            let is_idle = machine.spec.provider_id.is_none();
            let is_allowed = spare > 0 || !is_available(machine) || delete_rank(machine) == DeleteRank::Chosen;
            if is_idle || (step.deleted.len() < budget && is_allowed) {
                spare = spare.saturating_sub(is_available(machine).into());
                step.deleted.push(machine);
            }
        }
    }

    // Above the limit, as after a lower size or surge, the new Machines that do not serve yet make way.
    let fitting = pace.most().saturating_sub(outdated.len() - step.deleted.len());
    let idle = own.iter().take_while(|machine| floor.is_some() && !is_available(machine)).count();
    let staying = fitting.clamp(own.len() - idle, own.len());
    step.current = match chosen {
        0 => staying.max(room(pace.most(), earlier, current)).min(pace.desired),
        _ => staying,
    };
    step
}
