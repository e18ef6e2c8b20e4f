//! Keeps the Machine's record of the PersistentVolumes on its disks, by which its owner knows not to remove it.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_api::local_volume::{LOCAL_VOLUMES, Record};
use rudderpost_machines::local_data::{self, NodeVolumes};
use rudderpost_runtime::{Plan, metadata};
use serde_json::json;

use super::{Action, NodeLookup, Snapshot};

/// Keeps the record well within the 256 KiB that all annotations share. An owner's last look has no such limit.
const MOST_RECORDED: usize = 300;
/// How often Pods are listed while some hostPath volume has no node affinity.
const POD_POLL: SignedDuration = SignedDuration::from_mins(1);

/// `None` if the cluster cannot tell. The record then stays as it is, and the Machine's other work goes on.
pub async fn observe(snapshot: &Snapshot) -> Option<NodeVolumes> {
    let node = match &snapshot.node {
        NodeLookup::One(node) => Some(&**node),
        NodeLookup::Absent => None,
        _ => return None,
    };
    let found = local_data::observe(snapshot.connection.as_ref()?, &snapshot.machine, node).await;
    found.inspect_err(|error| tracing::debug!("cannot look for local volumes: {error}")).ok()
}

pub fn record(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) {
    let Some(NodeVolumes { volumes, depends_on_pods }) = &snapshot.node_volumes else { return };
    let mut volumes = volumes.clone();
    // Deleting a claim need not delete its data, and the provider is about to look for what is left.
    if snapshot.machine.is_deleting() {
        volumes.extend(snapshot.machine.local_volumes());
        volumes.sort();
        volumes.dedup();
    }
    volumes.truncate(MOST_RECORDED);
    match volumes.is_empty() {
        true => metadata::remove_annotation(&mut plan.object.metadata, LOCAL_VOLUMES),
        false => {
            metadata::set_annotation(&mut plan.object.metadata, LOCAL_VOLUMES, &json!(Record::of(volumes)).to_string())
        }
    }
    if *depends_on_pods {
        plan.wake(now + POD_POLL);
    }
}
