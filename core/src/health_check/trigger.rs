//! The short circuit. When many Machines fail together the cause is seldom in them, and replacing them only adds harm.

use std::ops::RangeInclusive;

use rudderpost_api::core::MachineHealthCheck;

use crate::replicas::{Round, scaled};

/// The numbers of unhealthy Machines at which remediation goes ahead, and the field that says so.
pub fn allowed(check: &MachineHealthCheck, targets: usize) -> (RangeInclusive<usize>, &'static str) {
    let trigger = check.spec.remediation.as_ref().and_then(|it| it.trigger_if.as_ref());
    if let Some(range) = trigger.and_then(|it| it.unhealthy_in_range.as_deref()) {
        let (min, max) = range.trim_matches(['[', ']']).split_once('-').unwrap_or_default();
        return (min.parse().unwrap_or(usize::MAX)..=max.parse().unwrap_or(0), "unhealthyInRange");
    }
    let limit = trigger.and_then(|it| it.unhealthy_less_than_or_equal_to.as_ref());
    (0..=limit.map_or(targets, |limit| scaled(limit, targets, Round::Down)), "unhealthyLessThanOrEqualTo")
}
