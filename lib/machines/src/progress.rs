//! When the status of a group of Machines says no more than how far it has come.

use rudderpost_api::condition::{
    AVAILABLE, DELETING, MACHINES_READY, REMEDIATING, ROLLING_OUT, SCALING_DOWN, SCALING_UP, WAITING,
};
use rudderpost_api::{Condition, Conditioned};

/// The start of a change, its end, and whatever has gone wrong are more than that.
pub fn is_progress(before: &impl Conditioned, after: &impl Conditioned) -> bool {
    let has_failed = before.is_true(AVAILABLE) && !after.is_true(AVAILABLE);
    let turns = |type_| before.is_true(type_) != after.is_true(type_);
    is_unfinished(before.conditions()) && is_unfinished(after.conditions()) && !has_failed && !turns(REMEDIATING)
}

fn is_unfinished(conditions: &[Condition]) -> bool {
    let says_so = |condition: &Condition| match condition.type_.as_str() {
        SCALING_UP | SCALING_DOWN | ROLLING_OUT | DELETING | WAITING => condition.is_true(),
        type_ => (type_ == AVAILABLE || type_.ends_with(MACHINES_READY)) && !condition.is_true(),
    };
    conditions.is_empty() || conditions.iter().any(says_so)
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::{MachineSet, MachineSetStatus};

    use super::*;

    fn set(conditions: &[(&str, bool)]) -> MachineSet {
        let conditions = conditions.iter().map(|(type_, holds)| Condition::plain(type_, *holds)).collect();
        MachineSet { status: Some(MachineSetStatus { conditions, ..Default::default() }), ..Default::default() }
    }

    #[test]
    fn only_the_steps_between_a_start_and_an_end_are_progress() {
        let (new, settled) = (set(&[]), set(&[(AVAILABLE, true), (MACHINES_READY, true)]));
        let (growing, starting) = (set(&[(AVAILABLE, true), (SCALING_UP, true)]), set(&[(MACHINES_READY, false)]));
        assert!(is_progress(&new, &growing) && is_progress(&starting, &growing));
        assert!(!is_progress(&settled, &growing) && !is_progress(&growing, &settled) && !is_progress(&new, &settled));
        assert!(!is_progress(&growing, &set(&[(AVAILABLE, false), (SCALING_UP, true)])));
        assert!(!is_progress(&starting, &set(&[(MACHINES_READY, false), (REMEDIATING, true)])));
    }
}
