//! Empties a Node before its server goes or is worked on: cordon, evict, and wait for volumes to detach.

mod load;
mod rules;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod, Taint};
use rudderpost_api::annotations::node::CORDONED;
use rudderpost_api::annotations::{EXCLUDE_NODE_DRAINING, EXCLUDE_VOLUME_DETACH, PRE_DRAIN_HOOK_PREFIX};
use rudderpost_api::condition::DELETING;
use rudderpost_api::core::{Machine, WAITING_FOR_INFRASTRUCTURE_DELETION};
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan, Target, metadata};

pub use self::load::{Occupancy, PodToDrain};
pub use self::rules::{Rules, Treatment};
use super::step::{Step, expired, hold, hooks, started};
use super::{Action, NodeLookup, Snapshot};
use crate::node::{is_silent, readiness};

/// Pods are not cached, since a cluster has far more of them than the manager should hold.
pub const POLL: SignedDuration = SignedDuration::from_secs(2);
/// How long past its grace period a Pod is awaited on a Node that is not Ready.
const OVERDUE: SignedDuration = SignedDuration::from_secs(60);
const DRAINING: &str = "DrainingNode";
/// The manager tolerates a cordon, and would be scheduled straight back onto the Node that has just been emptied.
const LEAVING: &str = "rudderpost.cluster.x-k8s.io/leaving";
/// How many different causes a message spells out.
const SHOWN: usize = 4;

/// Whether this deletion still has a Node to empty. A cluster that cannot be reached may well have one.
pub fn applies(snapshot: &Snapshot) -> bool {
    let Snapshot { machine, infrastructure, node, .. } = snapshot;
    let has_node = match node {
        NodeLookup::One(_) | NodeLookup::Connecting | NodeLookup::Several(_) => true,
        NodeLookup::Unreachable { .. } => machine.node_name().is_some(),
        NodeLookup::NoProviderId | NodeLookup::Absent => false,
    };
    let clocks = machine.status.as_ref().and_then(|status| status.deletion.as_ref());
    let is_past = clocks.is_some_and(|clocks| clocks.wait_for_pre_terminate_hook_start_time.is_some())
        || machine.condition(DELETING).is_some_and(|step| step.reason == WAITING_FOR_INFRASTRUCTURE_DELETION)
        // Not one that is merely being deleted: a foreground deletion does that to it at once, and it may wait for us.
        || infrastructure.object().is_none();
    machine.is_deleting() && snapshot.cluster_survives && has_node && !is_past
}

pub fn is_due(snapshot: &Snapshot) -> bool {
    applies(snapshot) && hooks(&snapshot.machine, PRE_DRAIN_HOOK_PREFIX).is_empty()
}

pub fn plan(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) -> Step {
    let (machine, limits) = (&snapshot.machine, snapshot.machine.spec.deletion.clone().unwrap_or_default());
    let seen = match (&snapshot.node, &snapshot.load) {
        (NodeLookup::One(node), Some(Ok(load))) => Ok((&**node, load)),
        (NodeLookup::Unreachable { cause, .. }, _) | (_, Some(Err(cause))) => Err(cause.as_str()),
        (NodeLookup::Several(_), _) => Err("several Nodes have the Machine's ProviderID"),
        _ => Err("the manager is not connected to the cluster yet"),
    };
    if machine.annotation(EXCLUDE_NODE_DRAINING).is_none() {
        let since = started(plan, |at| &mut at.node_drain_start_time, now);
        if !expired(plan, since, limits.node_drain_timeout_seconds, now) {
            let way_out = format!(
                "To skip the drain, annotate the Machine with {EXCLUDE_NODE_DRAINING}, or set \
                 deletion.nodeDrainTimeoutSeconds in {}",
                if machine.controller().is_some() {
                    "the template of the Machine's owner"
                } else {
                    "the Machine's spec"
                }
            );
            plan.wake(now + POLL);
            match seen {
                Ok((node, load)) => evict(plan, node, load, &way_out, now)?,
                Err(cause) => hold(plan, DRAINING, format!("The Node cannot be drained: {cause}. {way_out}"))?,
            }
        }
    }
    // Without a kubelet nothing is ever unmounted, and without a connection a drain has been waived already.
    if let Ok((node, load)) = seen
        && !load.volumes.is_empty()
        && !is_silent(node)
        && !load.pods.iter().any(|it| is_abandoned(node, &it.pod, now))
        && machine.annotation(EXCLUDE_VOLUME_DETACH).is_none()
    {
        let since = started(plan, |at| &mut at.wait_for_node_volume_detach_start_time, now);
        if !expired(plan, since, limits.node_volume_detach_timeout_seconds, now) {
            plan.wake(now + POLL);
            let volumes = name_list("volume", &load.volumes);
            let way_out = format!("To skip this wait, annotate the Machine with {EXCLUDE_VOLUME_DETACH}");
            let message = format!("Waiting for {volumes} to detach from Node {}. {way_out}", node.name());
            return hold(plan, "WaitingForVolumeDetach", message);
        }
    }
    Ok(())
}

/// Whether the Pod should have ended by now, on a Node that is in no state to end it, as with its runtime down.
fn is_abandoned(node: &Node, pod: &Pod, now: Timestamp) -> bool {
    pod.metadata.deletion_timestamp.as_ref().is_some_and(|due| match readiness(node) {
        "Unknown" => now > due.0,
        "False" => now > due.0 + OVERDUE,
        _ => false,
    })
}

fn evict(plan: &mut Plan<Machine, Action>, node: &Node, load: &Occupancy, way_out: &str, now: Timestamp) -> Step {
    // Pods that were listed before the cordon may not be all, so the cordon gets a pass of its own.
    let cordon = Change::of(node, |node| {
        let was_open = node.spec.get_or_insert_default().unschedulable.replace(true) != Some(true);
        if was_open && !plan.object.is_deleting() {
            metadata::set_annotation(&mut node.metadata, CORDONED, "");
        }
        let has_manager = load.pods.iter().any(|it| it.pod.label(labels::MANAGER).is_some());
        let spec = node.spec.get_or_insert_default();
        if has_manager && !spec.taints.iter().flatten().any(|taint| taint.key == LEAVING) {
            let taint = Taint { key: LEAVING.into(), effect: "NoSchedule".into(), ..Default::default() };
            spec.taints.get_or_insert_default().push(taint);
        }
    });
    if let Some(cordon) = cordon {
        plan.act(Action::ChangeNode(cordon));
        return hold(plan, DRAINING, format!("Cordoning Node {}", node.name()));
    }
    let left: Vec<&PodToDrain> = load.pods.iter().filter(|it| !is_abandoned(node, &it.pod, now)).collect();
    let Some(order) = left.iter().map(|it| it.treatment.order()).min() else { return Ok(()) };
    let (batch, later): (Vec<&PodToDrain>, Vec<_>) = left.into_iter().partition(|it| it.treatment.order() == order);
    // The API server answers an eviction under two budgets with an error, whatever they allow.
    let is_evicted =
        |it: &&&PodToDrain| !it.pod.is_deleting() && it.treatment != Treatment::Await && !it.is_overlapped();
    let pods: Vec<Target> = batch.iter().filter(is_evicted).map(|it| Target::of(&*it.pod)).collect();
    if !pods.is_empty() {
        plan.act(Action::Evict { pods, grace_seconds: is_silent(node).then_some(1) });
    }

    let mut causes = BTreeMap::<(u8, String), Vec<String>>::new();
    for resident in batch {
        causes.entry(cause(resident)).or_default().push(resident.name());
    }
    let line = |((_, cause), names): (&(u8, String), &Vec<String>)| format!("{}: {cause}", name_list("Pod", names));
    let mut lines: Vec<String> = causes.iter().take(SHOWN).map(line).collect();
    let others = later.len() + causes.values().skip(SHOWN).map(Vec::len).sum::<usize>();
    lines.extend((others > 0).then(|| format!("Other Pods left: {others}")));
    hold(plan, DRAINING, format!("Node {} is being drained. {}. {way_out}", node.name(), lines.join(". ")))
}

/// Why the Pod is still there, after a rank: what lasts comes first.
fn cause(resident: &PodToDrain) -> (u8, String) {
    let budgets: Vec<&str> = resident.budgets.iter().map(|budget| budget.name()).collect();
    let named = || name_list("PodDisruptionBudget", &budgets);
    let status = resident.budgets.first().and_then(|budget| budget.status.clone()).unwrap_or_default();
    if resident.pod.is_deleting() {
        (2, "terminating".into())
    } else if resident.treatment == Treatment::Await {
        (1, "waiting for completion".into())
    } else if resident.is_overlapped() {
        (0, format!("selected by {}; Kubernetes cannot evict a Pod with several budgets. Delete all but one", named()))
    } else if !budgets.is_empty() && status.disruptions_allowed < 1 {
        let (has, needs) = (status.current_healthy, status.desired_healthy);
        (0, format!("{} allows no eviction (healthy Pods: {has}, needed: {needs})", named()))
    } else {
        (3, "being evicted".into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_manager_stays_for_an_operation_and_is_kept_off_a_node_that_goes() {
        let pod = object("p", json!({}), json!({"metadata": {"labels": {labels::MANAGER: ""}}}));
        let treatment = |patch| {
            let rules = rules::Rules::new(Vec::new(), &machine("m", patch), &cluster(json!({})));
            rules.treatment(&pod, &Default::default())
        };
        assert_eq!([treatment(json!({})), treatment(going())], [Treatment::Leave, Treatment::Evict { order: 0 }]);

        let resident = PodToDrain { pod: pod.clone().into(), treatment: treatment(going()), budgets: Vec::new() };
        let mut plan = Plan::new(&*machine("m", going()));
        let _ = evict(&mut plan, &node(json!({})), &Occupancy { pods: vec![resident], volumes: Vec::new() }, "", now());
        let [Action::ChangeNode(cordon)] = &plan.actions[..] else { panic!("the cordon must come first") };
        assert_eq!(cordon.patch()["spec"]["taints"], json!([{"key": LEAVING, "effect": "NoSchedule"}]));
    }
}
