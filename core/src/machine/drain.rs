//! Empties a Node before its server goes: cordon, evict, and wait for volumes to detach.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::api::ListParams;
use rudderpost_api::annotations::{EXCLUDE_NODE_DRAINING, EXCLUDE_VOLUME_DETACH, PRE_DRAIN_HOOK_PREFIX};
use rudderpost_api::condition::DELETING;
use rudderpost_api::core::{Machine, WAITING_FOR_INFRASTRUCTURE_DELETION};
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Connection, Plan, Result, Target};

use super::delete::{Step, expired, hold, hooks, started};
use super::{Action, NodeLookup, Snapshot};

/// Pods are not cached, since a cluster has far more of them than the manager should hold.
pub const POLL: SignedDuration = SignedDuration::from_secs(2);
const DRAINING: &str = "DrainingNode";

/// What a Node still carries, apart from the Pods that belong on every Node and their volumes.
#[derive(Debug, Default)]
pub struct Load {
    pub pods: Vec<Arc<Pod>>,
    pub volumes: Vec<String>,
}

impl Load {
    pub async fn observe(connection: &Connection, node: &Node) -> Result<Self> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", node.name()));
        let (mut load, mut staying) = (Self::default(), Vec::new());
        for pod in connection.list_live::<Pod>("", &on_node).await? {
            if stays(connection, &pod).await? { staying.push(pod) } else { load.pods.push(pod) }
        }
        let attached = node.status.as_ref().and_then(|status| status.volumes_attached.as_ref());
        if attached.is_some_and(|volumes| !volumes.is_empty()) {
            let exempt = volumes_of(connection, &staying).await?;
            let attachments = connection.list_live::<VolumeAttachment>("", &ListParams::default()).await?;
            let here = attachments
                .iter()
                .filter(|it| it.spec.node_name == node.name() && it.status.as_ref().is_some_and(|s| s.attached));
            let names =
                here.map(|it| it.spec.source.persistent_volume_name.clone().unwrap_or_else(|| it.name().to_owned()));
            load.volumes = names.filter(|name| !exempt.contains(name)).collect();
        }
        Ok(load)
    }
}

fn namespace(pod: &Pod) -> &str {
    pod.metadata.namespace.as_deref().unwrap_or_default()
}

fn has_finished(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

async fn stays(connection: &Connection, pod: &Pod) -> Result<bool> {
    if pod.annotation("kubernetes.io/config.mirror").is_some() || pod.label(labels::DRAIN) == Some("skip") {
        return Ok(true);
    }
    match pod.owner_name::<DaemonSet>().filter(|_| !has_finished(pod)) {
        Some(name) => Ok(connection.get_live::<DaemonSet>(namespace(pod), name).await?.is_some()),
        None => Ok(false),
    }
}

async fn volumes_of(connection: &Connection, pods: &[Arc<Pod>]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for pod in pods {
        for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
            let inline = volume.ephemeral.as_ref().map(|_| format!("{}-{}", pod.name(), volume.name));
            let Some(claim) = volume.persistent_volume_claim.as_ref().map(|it| it.claim_name.clone()).or(inline) else {
                continue;
            };
            let claim = connection.get_live::<PersistentVolumeClaim>(namespace(pod), &claim).await?;
            names.extend(claim.and_then(|claim| claim.spec.as_ref()?.volume_name.clone()));
        }
    }
    Ok(names)
}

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
        (NodeLookup::Several(_), _) => Err("several Nodes have its ProviderID"),
        _ => Err("the cluster is not connected yet"),
    };
    if machine.annotation(EXCLUDE_NODE_DRAINING).is_none() {
        let since = started(plan, |at| &mut at.node_drain_start_time, now);
        if !expired(plan, since, limits.node_drain_timeout_seconds, now) {
            let way_out = format!("To go on without a drain, annotate the Machine with {EXCLUDE_NODE_DRAINING}");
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
        && machine.annotation(EXCLUDE_VOLUME_DETACH).is_none()
    {
        let since = started(plan, |at| &mut at.wait_for_node_volume_detach_start_time, now);
        if !expired(plan, since, limits.node_volume_detach_timeout_seconds, now) {
            plan.wake(now + POLL);
            let volumes = name_list("PersistentVolume", &load.volumes.iter().map(String::as_str).collect::<Vec<_>>());
            let way_out = format!("To go on regardless, annotate the Machine with {EXCLUDE_VOLUME_DETACH}");
            return hold(
                plan,
                "WaitingForVolumeDetach",
                format!("Waiting for {volumes} to detach from Node {}. {way_out}", node.name()),
            );
        }
    }
    Ok(())
}

/// Whether the Node's kubelet has stopped reporting, and so will never confirm that a Pod has ended.
fn is_silent(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "Unknown")
}

fn evict(plan: &mut Plan<Machine, Action>, node: &Node, load: &Load, way_out: &str, now: Timestamp) -> Step {
    // Pods that were listed before the cordon may not be all, so the cordon gets a pass of its own.
    if let Some(cordon) = Change::of(node, |node| node.spec.get_or_insert_default().unschedulable = Some(true)) {
        plan.act(Action::ChangeNode(cordon));
        return hold(plan, DRAINING, format!("Cordoning Node {}", node.name()));
    }
    let is_overdue = |pod: &Pod| pod.metadata.deletion_timestamp.as_ref().is_some_and(|due| now > due.0);
    let left: Vec<&Pod> =
        load.pods.iter().map(Arc::as_ref).filter(|pod| !(is_silent(node) && is_overdue(pod))).collect();
    if left.is_empty() {
        return Ok(());
    }
    let runs_to_its_end = |pod: &Pod| pod.label(labels::DRAIN) == Some("wait-completed") && !has_finished(pod);
    let pods: Vec<Target> =
        left.iter().filter(|pod| !pod.is_deleting() && !runs_to_its_end(pod)).map(|pod| Target::of(*pod)).collect();
    if !pods.is_empty() {
        plan.act(Action::Evict { pods, grace_seconds: is_silent(node).then_some(1) });
    }
    let names: Vec<String> = left.iter().map(|pod| format!("{}/{}", namespace(pod), pod.name())).collect();
    let pods = name_list("Pod", &names.iter().map(String::as_str).collect::<Vec<_>>());
    let message = format!(
        "Waiting for {pods} to leave Node {}. If that lasts, look for a PodDisruptionBudget that allows no eviction. {way_out}",
        node.name()
    );
    hold(plan, DRAINING, message)
}
