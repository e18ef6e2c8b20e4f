//! Takes a Machine down: hooks and drain, then its infrastructure, its bootstrap config and last its Node.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::annotations::{PRE_DRAIN_HOOK_PREFIX, PRE_TERMINATE_HOOK_PREFIX};
use rudderpost_api::condition::{DELETING, PAUSED};
use rudderpost_api::core::{
    Machine, MachineDeletionStatus, WAITING_FOR_INFRASTRUCTURE_DELETION, WAITING_FOR_PRE_TERMINATE_HOOK,
};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Plan, Target};

use super::{Action, NodeLookup, Snapshot, drain};
use crate::ownership::deleting;
use crate::provider::Referenced;

pub const WAITING_FOR_BOOTSTRAP_DELETION: &str = "WaitingForBootstrapDeletion";
const DEFAULT_NODE_DELETION_SECONDS: i32 = 10;

/// A step is held while it is `Err`; the plan then says why.
pub type Step = Result<(), Held>;
pub struct Held;

pub fn plan(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) {
    if steps(plan, snapshot, now).is_ok() {
        plan.set(Condition::new(DELETING, true, "DeletionCompleted"));
        plan.release = true;
    }
}

fn steps(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) -> Step {
    if drain::applies(snapshot) {
        await_hooks(
            plan,
            PRE_DRAIN_HOOK_PREFIX,
            "WaitingForPreDrainHook",
            |at| &mut at.wait_for_pre_drain_hook_start_time,
            now,
        )?;
        drain::plan(plan, snapshot, now)?;
    }
    let reason = WAITING_FOR_PRE_TERMINATE_HOOK;
    await_hooks(plan, PRE_TERMINATE_HOOK_PREFIX, reason, |at| &mut at.wait_for_pre_terminate_hook_start_time, now)?;
    delete_provider(plan, Some(&snapshot.infrastructure), WAITING_FOR_INFRASTRUCTURE_DELETION)?;
    delete_provider(plan, snapshot.config.as_ref(), WAITING_FOR_BOOTSTRAP_DELETION)?;
    // A Node that is deleted while its kubelet still runs would register again.
    if snapshot.cluster_survives { delete_node(plan, snapshot, now) } else { Ok(()) }
}

pub fn hold(plan: &mut Plan<Machine, Action>, reason: &str, message: String) -> Step {
    if plan.object.is_deleting() {
        deleting(plan, reason, message)
    } else {
        plan.wait(reason, message)
    }
    Err(Held)
}

/// Which start time in `status.deletion` a step keeps.
pub type Clock = fn(&mut MachineDeletionStatus) -> &mut Option<Time>;

/// When the step began, which is now if it had not. A pause makes it begin anew: nothing was tried meanwhile.
pub fn started(plan: &mut Plan<Machine, Action>, clock: Clock, now: Timestamp) -> Timestamp {
    let resumed = plan.object.condition(PAUSED).map(|it| if it.is_true() { now } else { it.last_transition_time.0 });
    let began = match plan.object.operation().filter(|_| !plan.object.is_deleting()) {
        Some(operation) => operation.since,
        None => clock(plan.status().deletion.get_or_insert_default()).get_or_insert(Time(now)).0,
    };
    resumed.map_or(began, |resumed| resumed.max(began))
}

/// Whether a time limit has passed; if not, the Machine is woken when it does. 0 means that there is none.
pub fn expired(plan: &mut Plan<Machine, Action>, since: Timestamp, seconds: Option<i32>, now: Timestamp) -> bool {
    let Some(seconds) = seconds.filter(|seconds| *seconds > 0) else { return false };
    let deadline = since.saturating_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX);
    if now < deadline {
        plan.wake(deadline);
    }
    now >= deadline
}

pub fn hooks<'a>(machine: &'a Machine, prefix: &str) -> Vec<&'a str> {
    let keys = machine.metadata.annotations.iter().flat_map(|annotations| annotations.keys());
    keys.filter(|key| key.starts_with(prefix)).map(String::as_str).collect()
}

fn await_hooks(plan: &mut Plan<Machine, Action>, prefix: &str, reason: &str, clock: Clock, now: Timestamp) -> Step {
    let hooks = hooks(&plan.object, prefix).join(", ");
    if hooks.is_empty() {
        return Ok(());
    }
    started(plan, clock, now);
    hold(plan, reason, format!("Waiting for whoever set these annotations to remove them: {hooks}"))
}

fn delete_provider(plan: &mut Plan<Machine, Action>, referenced: Option<&Referenced>, reason: &str) -> Step {
    let Some((referenced, object)) = referenced.and_then(|it| Some((it, it.object()?))) else { return Ok(()) };
    if !object.object.is_deleting() {
        plan.act(Action::Delete(Target::provider(object)));
    }
    if let Some(blocker) = referenced.stall().filter(|_| object.object.is_deleting()) {
        plan.stall(&blocker.reason, blocker.message);
    }
    hold(plan, reason, referenced.waiting_for("be deleted"))
}

fn delete_node(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) -> Step {
    let machine = &snapshot.machine;
    let since = started(plan, |at| &mut at.node_deletion_start_time, now);
    let limit = machine.spec.deletion.as_ref().and_then(|limits| limits.node_deletion_timeout_seconds);
    let last_attempt = expired(plan, since, limit.or(Some(DEFAULT_NODE_DELETION_SECONDS)), now);
    match &snapshot.node {
        NodeLookup::NoProviderId | NodeLookup::Absent => {}
        NodeLookup::One(node) => plan.act(Action::DeleteNode { node: Target::of(&**node), last_attempt }),
        NodeLookup::Connecting => {
            return hold(plan, "DeletingNode", "Connecting to the cluster to delete the Node".into());
        }
        NodeLookup::Unreachable { cause, .. } if !last_attempt => {
            plan.wake(now + drain::POLL);
            return hold(plan, "DeletingNode", format!("The Node cannot be deleted: {cause}"));
        }
        NodeLookup::Unreachable { .. } | NodeLookup::Several(_) => {
            let note = format!("The Node of Machine {} could not be deleted. Delete it with kubectl", machine.name());
            plan.warning("NodeLeftBehind", note);
        }
    }
    Ok(())
}
