//! Takes a Machine down: hooks and drain, then its infrastructure, its bootstrap config and last its Node.

use jiff::Timestamp;

use rudderpost_api::annotations::{PRE_DRAIN_HOOK_PREFIX, PRE_TERMINATE_HOOK_PREFIX};
use rudderpost_api::condition::DELETING;
use rudderpost_api::core::{WAITING_FOR_INFRASTRUCTURE_DELETION, WAITING_FOR_PRE_TERMINATE_HOOK};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::Target;

use super::step::{Clock, Step, expired, hold, hooks, started};
use super::{Action, MachinePlan, NodeLookup, Snapshot, drain};
use crate::provider::Referenced;

pub const WAITING_FOR_BOOTSTRAP_DELETION: &str = "WaitingForBootstrapDeletion";
const DEFAULT_NODE_DELETION_SECONDS: i32 = 10;

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) {
    if steps(plan, snapshot, now).is_ok() {
        plan.set(Condition::new(DELETING, true, "DeletionCompleted"));
        plan.release = true;
    }
}

fn steps(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) -> Step {
    if drain::applies(snapshot) {
        let reason = "WaitingForPreDrainHook";
        await_hooks(plan, PRE_DRAIN_HOOK_PREFIX, reason, |at| &mut at.wait_for_pre_drain_hook_start_time, now)?;
        drain::plan(plan, snapshot, now)?;
    }
    let reason = WAITING_FOR_PRE_TERMINATE_HOOK;
    await_hooks(plan, PRE_TERMINATE_HOOK_PREFIX, reason, |at| &mut at.wait_for_pre_terminate_hook_start_time, now)?;
    delete_provider(plan, Some(&snapshot.infrastructure), WAITING_FOR_INFRASTRUCTURE_DELETION)?;
    delete_provider(plan, snapshot.config.as_ref(), WAITING_FOR_BOOTSTRAP_DELETION)?;
    // A Node that is deleted while its kubelet still runs would register again.
    if snapshot.cluster_survives { delete_node(plan, snapshot, now) } else { Ok(()) }
}

fn await_hooks(plan: &mut MachinePlan, prefix: &str, reason: &str, clock: Clock, now: Timestamp) -> Step {
    let hooks = hooks(&plan.object, prefix).join(", ");
    if hooks.is_empty() {
        return Ok(());
    }
    started(plan, clock, now);
    hold(plan, reason, format!("Waiting for these hook annotations to be removed by whoever set them: {hooks}"))
}

fn delete_provider(plan: &mut MachinePlan, referenced: Option<&Referenced>, reason: &str) -> Step {
    let Some((referenced, object)) = referenced.and_then(|it| Some((it, it.object()?))) else { return Ok(()) };
    if !object.object.is_deleting() {
        plan.act(Action::Delete(Target::provider(object)));
    }
    if let Some(blocker) = referenced.stall().filter(|_| object.object.is_deleting()) {
        plan.stall(&blocker.reason, blocker.message);
    }
    hold(plan, reason, referenced.waiting_for("be deleted"))
}

fn delete_node(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) -> Step {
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
            let note =
                format!("The Node of Machine {} could not be deleted. Use `kubectl delete node`", machine.name());
            plan.warning("NodeLeftBehind", note);
        }
    }
    Ok(())
}
