//! An owner's answer to a health check's request: it deletes the Machine, which a set then replaces.
//!
//! A deployment answers for all its sets, so that one decision keeps to `maxInFlight` and old revisions are covered.

mod failed_starts;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use kube::core::object::HasStatus;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::approval::{self, WAITING_FOR_APPROVAL};
use rudderpost_machines::health::{DEFERRED, GRANTED, HealthCheckState};
use rudderpost_runtime::{Change, Object, Outcome, Plan, Target};

use self::failed_starts::FailedStarts;

/// The actions that an owner must have.
pub trait Actions {
    const GRANT: fn(Change) -> Self;
    const UPDATE: fn(Change) -> Self;
    const DELETE: fn(Target) -> Self;
}

pub struct Group<'a> {
    /// Read live, if any of them has a request.
    pub machines: &'a [Arc<Machine>],
    /// The set that makes the replacements.
    pub current: &'a MachineSet,
    /// Its infrastructure template.
    pub template: Option<&'a ProviderObject>,
    pub oversight: Option<&'a HealthCheckState>,
    pub max_in_flight: Option<usize>,
    /// Why no replacement could be made now.
    pub obstacle: Option<&'a Outcome>,
}

fn is_granted(machine: &Machine) -> bool {
    machine.condition(OWNER_REMEDIATED).is_some_and(|request| request.reason == GRANTED)
}

/// Returns the Machines that it deletes.
pub fn plan<'a, K, A>(plan: &mut Plan<K, A>, group: &Group<'a>, now: Timestamp) -> Vec<&'a Machine>
where
    K: Object + HasStatus<Status: Default>,
    A: Actions,
{
    let machines = || group.machines.iter().map(Arc::as_ref);
    let stands = |machine: &&Machine| group.oversight.is_some_and(|it| it.is_request_valid(machine, now));
    let mut requests: Vec<&Machine> = machines().filter(stands).collect();
    requests.sort_by_key(|machine| {
        (!is_granted(machine), machine.annotation(REMEDIATE_MACHINE).is_none(), Reverse(machine.created()))
    });
    let mut in_flight = machines().filter(|machine| machine.is_deleting() && is_granted(machine)).count();
    let (mut failed, mut deleted) = (FailedStarts::read(&plan.object, group), Vec::new());
    for machine in requests {
        let unapproved = approval::for_remediation(machine, group.template);
        let verdict = match (unapproved, group.obstacle.and_then(Outcome::blocker), group.max_in_flight) {
            (Some(request), ..) => Err(Outcome::Stalled(request)),
            (_, Some(obstacle), _) => {
                Err(deferred(machine, &format!("no replacement could be created. {}", obstacle.message)))
            }
            (.., Some(limit)) if in_flight >= limit => {
                Err(deferred(machine, &format!("spec.remediation.maxInFlight allows {limit} remediations at a time")))
            }
            _ => failed.admit(plan, machine, now),
        };
        let answer = |reason, message: &str| {
            let condition = Condition::new(OWNER_REMEDIATED, false, reason).with_message(message);
            Change::conditions(machine, &[condition], now).map(A::UPDATE)
        };
        match verdict {
            Ok(()) => {
                // The answer is a conditional write, so a Machine that has just recovered or been exempted stays.
                plan.actions.extend(answer(GRANTED, "The Machine is being deleted, to be replaced"));
                plan.act(A::DELETE(Target::of(machine)));
                let cause = machine.condition(HEALTH_CHECK_SUCCEEDED).map_or("", |verdict| &verdict.message);
                plan.event("Remediated", format!("Deleted Machine {}: {cause}", machine.name()));
                in_flight += 1;
                deleted.push(machine);
            }
            Err(outcome) => {
                let reason =
                    if outcome.reason() == Some(WAITING_FOR_APPROVAL) { WAITING_FOR_APPROVAL } else { DEFERRED };
                plan.actions.extend(outcome.blocker().and_then(|blocker| answer(reason, &blocker.message)));
                plan.block(&outcome);
            }
        }
    }
    failed.write(plan.object.meta_mut());
    deleted
}

fn deferred(machine: &Machine, cause: &str) -> Outcome {
    Outcome::waiting(DEFERRED, format!("Machine {} is unhealthy, but is not replaced yet: {cause}", machine.name()))
}
