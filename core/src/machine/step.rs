//! What the steps of a deletion or a drain share: waiting, start times, timeouts and hooks.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::PAUSED;
use rudderpost_api::core::{Machine, MachineDeletionStatus};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::health::after;

use super::MachinePlan;
use crate::ownership::deleting;

/// A step is held while it is `Err`; the plan then says why.
pub type Step = Result<(), Blocked>;
pub struct Blocked;

pub fn hold(plan: &mut MachinePlan, reason: &str, message: String) -> Step {
    if plan.object.is_deleting() {
        deleting(plan, reason, message)
    } else {
        plan.wait(reason, message)
    }
    Err(Blocked)
}

/// Which start time in `status.deletion` a step keeps.
pub type Clock = fn(&mut MachineDeletionStatus) -> &mut Option<Time>;

/// When the step began, which is now if it had not. A pause makes it begin anew: nothing was tried meanwhile.
pub fn started(plan: &mut MachinePlan, clock: Clock, now: Timestamp) -> Timestamp {
    let resumed = plan.object.condition(PAUSED).map(|it| if it.is_true() { now } else { it.last_transition_time.0 });
    let began = match plan.object.operation().filter(|_| !plan.object.is_deleting()) {
        Some(operation) => operation.since,
        None => clock(plan.status().deletion.get_or_insert_default()).get_or_insert(Time(now)).0,
    };
    resumed.map_or(began, |resumed| resumed.max(began))
}

/// Whether a time limit has passed; if not, the Machine is woken when it does. 0 means that there is none.
pub fn expired(plan: &mut MachinePlan, since: Timestamp, seconds: Option<i32>, now: Timestamp) -> bool {
    let Some(seconds) = seconds.filter(|seconds| *seconds > 0) else { return false };
    let deadline = after(since, seconds);
    if now < deadline {
        plan.wake(deadline);
    }
    now >= deadline
}

pub fn hooks<'a>(machine: &'a Machine, prefix: &str) -> Vec<&'a str> {
    let keys = machine.metadata.annotations.iter().flat_map(|annotations| annotations.keys());
    keys.filter(|key| key.starts_with(prefix)).map(String::as_str).collect()
}
