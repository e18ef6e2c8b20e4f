//! A Machine passes its bootstrap data to its infrastructure, finds its Node by ProviderID, and is taken down in order.

mod delete;
mod drain;
mod edits;
mod local_volumes;
mod node_sync;
mod observe;
mod operation;
mod plan;
mod registration;
mod status;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::finalizers;
use rudderpost_machines::local_data::NodeVolumes;
use rudderpost_runtime::{Change, Connection, Controller, Error, Gauge, Plan, Result, Samples, Target, View, Writer};

pub use self::node_sync::NodeSync;
use crate::provider::Referenced;

type MachinePlan = Plan<Machine, Action>;

pub struct MachineController {
    pub node_sync: Arc<NodeSync>,
}

pub struct Snapshot {
    machine: Arc<Machine>,
    cluster: Option<Arc<Cluster>>,
    infrastructure: Referenced,
    config: Option<Referenced>,
    /// The bootstrap config of its update.
    staged: Option<Referenced>,
    node: NodeLookup,
    connection: Option<Connection>,
    deployment: Option<(Arc<MachineDeployment>, Arc<MachineSet>)>,
    /// Whether the cluster outlives this Machine's deletion, so that its Node is worth draining and removing.
    cluster_survives: bool,
    /// During an operation: whether it is the cluster's only Machine.
    is_alone: bool,
    /// After one: when its kubelet last renewed its Lease, if it has one.
    heartbeat: Option<Timestamp>,
    /// Whether it awaits a health check, and none covers it.
    is_unchecked: bool,
    /// What is still on the Node, once a drain is due. A failure to find out must not keep the drain from timing out.
    load: Option<Result<drain::Occupancy, String>>,
    /// The PersistentVolumes on its disks, if its cluster can tell.
    node_volumes: Option<NodeVolumes>,
    node_sync: Arc<NodeSync>,
}

/// The search for the Node with the Machine's ProviderID.
#[derive(Clone, Debug)]
enum NodeLookup {
    NoProviderId,
    Connecting,
    Unreachable { since: Timestamp, cause: String },
    Absent,
    One(Arc<Node>),
    Several(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Own(Change),
    Delete(Target),
    ChangeNode(Change),
    Evict {
        pods: Vec<Target>,
        grace_seconds: Option<u32>,
    },
    /// On the last attempt a failure no longer holds the Machine back.
    DeleteNode {
        node: Target,
        last_attempt: bool,
    },
}

impl Controller for MachineController {
    type Kind = Machine;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE);

    fn cluster_name(machine: &Machine) -> Option<&str> {
        Some(&machine.spec.cluster_name)
    }

    fn measure(machine: &Machine, samples: &mut Samples) {
        const MACHINES: Gauge = Gauge { name: "machines", help: "Number of Machines, by Cluster and phase." };
        let namespace = machine.metadata.namespace.as_deref().unwrap_or_default();
        let phase = format!("{:?}", machine.status.as_ref().and_then(|status| status.phase).unwrap_or_default());
        let labels = [("namespace", namespace), ("cluster_name", &machine.spec.cluster_name), ("phase", &phase)];
        samples.add(MACHINES, &labels, 1);
    }

    fn is_progress(before: &Machine, after: &Machine) -> bool {
        status::is_progress(before, after)
    }

    async fn observe(&self, machine: Arc<Machine>, view: &View) -> Result<Snapshot> {
        observe::observe(machine, view, self.node_sync.clone()).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Machine, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        let connection = snapshot.connection.as_ref();
        let workload =
            || connection.map(Connection::writer).ok_or_else(|| Error::other("not connected to the workload cluster"));
        match action {
            Action::Own(change) => writer.change(&change).await,
            Action::Delete(target) => writer.delete(&target).await,
            Action::ChangeNode(change) => workload()?.change(&change).await,
            Action::Evict { pods, grace_seconds } => {
                // One Pod that cannot be evicted must not shield the others.
                let mut result = Ok(());
                for pod in &pods {
                    result = result.and(workload()?.evict(pod, grace_seconds).await);
                }
                result
            }
            Action::DeleteNode { node, last_attempt } => match workload()?.delete(&node).await {
                Err(error) if last_attempt && !matches!(error, Error::Stale(_)) => {
                    tracing::warn!("giving up on deleting {node}: {error}");
                    Ok(())
                }
                result => result,
            },
        }
    }
}
