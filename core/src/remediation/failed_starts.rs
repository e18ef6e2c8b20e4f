//! Keeps a template that never works from being tried for ever: each failed start is replaced later than the one
//! before, and past a limit the last one stays, to be looked into.

use jiff::{SignedDuration, Timestamp};
use kube::core::ObjectMeta;
use kube::core::object::HasStatus;
use rudderpost_api::annotations::{FAILED_STARTS, MAX_FAILED_STARTS, REMEDIATE_MACHINE};
use rudderpost_api::condition::{AVAILABLE, DELETING};
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::health::requested_at;
use rudderpost_runtime::{Object, Outcome, Plan, metadata};
use serde::{Deserialize, Serialize};

use super::{Group, deferred};
use crate::delete_order::is_available;

const DEFAULT_LIMIT: u32 = 5;
/// The first is replaced at once, the second after this, and each further one four times later.
const FIRST_DELAY: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_hours(1);
const FORMAT: u32 = 1;

/// The value of the annotation. It is written before the deletion that it counts.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    /// Another template starts with a clean slate.
    set: String,
    count: u32,
    /// The latest failure, and when it was replaced.
    machine: String,
    time: Timestamp,
}

pub struct FailedStarts<'a> {
    current: &'a MachineSet,
    record: Option<Record>,
}

impl<'a> FailedStarts<'a> {
    pub fn read(owner: &impl MetaExt, group: &Group<'a>) -> Self {
        let is_disproved = |record: &Record| {
            let is_success = |machine: &Machine| is_available(machine) && machine.created() >= record.time;
            record.set != group.current.name() || group.machines.iter().any(|machine| is_success(machine))
        };
        let record = owner.annotation(FAILED_STARTS).and_then(|text| serde_json::from_str(text).ok());
        Self { current: group.current, record: record.filter(|record| !is_disproved(record)) }
    }

    /// Whether the Machine may be replaced now. If so, and it is a failed start, it is counted.
    pub fn admit<K, A>(&mut self, plan: &mut Plan<K, A>, machine: &Machine, now: Timestamp) -> Result<(), Outcome>
    where
        K: Object + HasStatus<Status: Default>,
    {
        let is_counted = self.record.as_ref().is_some_and(|record| record.machine == machine.name());
        let is_exempt = machine.annotation(REMEDIATE_MACHINE).is_some() || !machine.is_controlled_by(self.current);
        if is_counted || is_exempt || has_been_available(machine) {
            return Ok(());
        }
        let (name, count) = (machine.name(), self.record.as_ref().map_or(0, |record| record.count));
        let stall = |reason, message| Err(Outcome::stalled(reason, message));
        let Ok(limit) = plan.object.annotation(MAX_FAILED_STARTS).map_or(Ok(DEFAULT_LIMIT), |text| text.trim().parse())
        else {
            let message =
                format!("Machine {name} is not replaced until the annotation {MAX_FAILED_STARTS} is a number");
            return stall("InvalidAnnotation", message);
        };
        if count >= limit {
            let message = format!(
                "Machine {name} never became available, nor did the {count} Machines that were replaced before it, so \
                 it is kept. Find the cause in its conditions; then correct the template, or delete it to retry"
            );
            return stall("TooManyFailedStarts", message);
        }
        let last = self.record.as_ref().map_or(Timestamp::UNIX_EPOCH, |record| record.time);
        let due = requested_at(machine).max(last) + delay(count);
        if now < due {
            plan.wake(due);
            let cause =
                format!("{count} earlier Machine(s) never became available either, so this one is replaced at {due}");
            return Err(deferred(machine, &cause));
        }
        let (set, time) = (self.current.name().to_owned(), Timestamp::from_second(now.as_second()).unwrap_or(now));
        self.record = Some(Record { format: FORMAT, set, count: count + 1, machine: name.to_owned(), time });
        Ok(())
    }

    pub fn write(self, owner: &mut ObjectMeta) {
        match self.record.and_then(|record| serde_json::to_string(&record).ok()) {
            Some(text) => metadata::set_annotation(owner, FAILED_STARTS, &text),
            None => metadata::remove_annotation(owner, FAILED_STARTS),
        }
    }
}

fn delay(count: u32) -> SignedDuration {
    let Some(earlier) = count.checked_sub(1) else { return SignedDuration::ZERO };
    FIRST_DELAY.saturating_mul(4_i32.saturating_pow(earlier)).min(LONGEST_DELAY)
}

/// Both conditions come with the Machine's first status, and `Deleting` has not changed since.
fn has_been_available(machine: &Machine) -> bool {
    let since = |type_| machine.condition(type_).map(|condition| condition.last_transition_time.0);
    machine.is_true(AVAILABLE) || since(AVAILABLE) > since(DELETING)
}
