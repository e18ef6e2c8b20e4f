//! Finds the bound PersistentVolumes whose data lie on a Machine's own disks.
//!
//! The Machine controller records them from a cache, and owners plan by that record. Just before an owner deletes a
//! Machine, its [`RemovalGuard`] asks the workload cluster itself.

mod placement;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, PersistentVolume, Pod};
use kube::api::ListParams;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_api::local_volume::{ALL_CLAIMS, APPROVE_DATA_LOSS, LocalVolume};
use rudderpost_runtime::index::{ANY_NODE, HOSTNAME};
use rudderpost_runtime::{Connection, Error, Result, Target, View};
use tokio::sync::OnceCell;

use self::placement::Placement;
use super::approval;

#[derive(Debug, Default, PartialEq)]
pub struct NodeVolumes {
    /// Sorted by claim.
    pub volumes: Vec<LocalVolume>,
    /// A Pod that starts on the Node could add to them. Pods are not watched, so this takes another look.
    pub depends_on_pods: bool,
}

/// From the cache. `node` is `None` if the Machine's Node has been deleted.
pub async fn observe(connection: &Connection, machine: &Machine, node: Option<&Node>) -> Result<NodeVolumes> {
    let Some(node) = node.cloned().or_else(|| former_node(machine)) else { return Ok(kept_on(machine)) };
    let mut volumes = connection.indexed::<PersistentVolume>(ANY_NODE).await?;
    let recorded = machine.local_volumes();
    volumes.extend(connection.indexed(node.label(HOSTNAME).unwrap_or(node.name())).await?);
    // One that is recorded, and pinned to a host name that the deleted Node had, is in neither index.
    for missing in recorded.iter().filter(|it| volumes.iter().all(|known| known.name() != it.name)).collect::<Vec<_>>()
    {
        volumes.extend(connection.cached::<PersistentVolume>(&missing.name).await?);
    }
    node_volumes(connection, machine, &node, &volumes).await
}

fn kept_on(machine: &Machine) -> NodeVolumes {
    NodeVolumes { volumes: machine.local_volumes(), depends_on_pods: false }
}

/// Deleting a Node deletes no data. Its volumes are still pinned to its name.
fn former_node(machine: &Machine) -> Option<Node> {
    let (name, mut node) = (machine.node_name()?, Node::default());
    (node.metadata.name, node.metadata.labels) = (Some(name.into()), Some([(HOSTNAME.into(), name.into())].into()));
    Some(node)
}

async fn node_volumes(
    connection: &Connection,
    machine: &Machine,
    node: &Node,
    volumes: &[Arc<PersistentVolume>],
) -> Result<NodeVolumes> {
    let recorded = machine.local_volumes();
    let found = held(volumes, node, &recorded, &BTreeSet::new());
    if !found.depends_on_pods {
        return Ok(found);
    }
    let on_node = ListParams::default().fields(&format!("spec.nodeName={}", node.name()));
    let pods = connection.list_live::<Pod>("", &on_node).await?;
    Ok(held(volumes, node, &recorded, &pods.iter().flat_map(|pod| claims_of(pod)).collect()))
}

/// A volume that has once been seen on the Machine stays there for as long as it is bound to the same claim.
fn held(
    volumes: &[Arc<PersistentVolume>],
    node: &Node,
    recorded: &[LocalVolume],
    mounted: &BTreeSet<String>,
) -> NodeVolumes {
    let mut found = NodeVolumes::default();
    for (volume, placement) in volumes.iter().filter_map(|volume| placement::of(volume, node)) {
        match placement {
            Placement::Here => found.volumes.push(volume),
            _ if recorded.contains(&volume) => found.volumes.push(volume),
            Placement::WhereMounted if mounted.contains(&volume.claim) => found.volumes.push(volume),
            Placement::WhereMounted => found.depends_on_pods = true,
            Placement::Elsewhere => {}
        }
    }
    found.volumes.sort();
    found
}

fn claims_of(pod: &Pod) -> impl Iterator<Item = String> {
    let namespace = pod.metadata.namespace.as_deref().unwrap_or_default();
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes
        .filter_map(move |volume| Some(format!("{namespace}/{}", volume.persistent_volume_claim.as_ref()?.claim_name)))
}

/// An owner's last look before it deletes a Machine. It serves one pass.
#[derive(Default)]
pub struct RemovalGuard {
    connection: Option<Connection>,
    volumes: OnceCell<Vec<Arc<PersistentVolume>>>,
}

impl RemovalGuard {
    pub fn new(connection: Option<Connection>) -> Self {
        Self { connection, volumes: OnceCell::new() }
    }

    /// For a pass that may delete some of `machines`.
    pub fn observe(view: &View, machines: &[Arc<Machine>]) -> Self {
        let cluster = view.cluster().filter(|_| machines.iter().any(|machine| machine.spec.provider_id.is_some()));
        Self::new(cluster.and_then(|cluster| view.workload(&cluster).connection().cloned()))
    }

    /// Fails if `target` is one of `machines`, and holds data whose loss is not approved, or may.
    pub async fn confirm<'a>(&self, target: &Target, mut machines: impl Iterator<Item = &'a Machine>) -> Result<()> {
        let Some(machine) = machines.find(|it| target.kind() == "Machine" && it.name() == target.name()) else {
            return Ok(());
        };
        let Some(id) = machine.spec.provider_id.as_ref().filter(|_| !machine.may_lose_any_data()) else {
            return Ok(());
        };
        let Some(connection) = &self.connection else {
            // Without a status, as just after a move, there is no telling whether it has a Node.
            return match machine.node_name().is_some() || machine.status.is_none() {
                true => Err(unknown(machine)),
                false => Ok(()),
            };
        };
        let node = connection.nodes_with(id).await?.pop().map(Arc::unwrap_or_clone).or_else(|| former_node(machine));
        let Some(node) = node else { return Ok(()) };
        let all = ListParams::default();
        let volumes = self.volumes.get_or_try_init(|| connection.list_live("", &all)).await?;
        let NodeVolumes { volumes, .. } = node_volumes(connection, machine, &node, volumes).await?;
        match machine.may_lose(&volumes) {
            true => Ok(()),
            false => Err(Error::other(approval::for_volumes(machine, &volumes).message)),
        }
    }
}

fn unknown(machine: &Machine) -> Error {
    let (name, cluster) = (machine.name(), &machine.spec.cluster_name);
    Error::other(format!(
        "Machine {name} is not deleted, because Cluster {cluster} cannot be asked whether the Node holds local \
         volumes. Make the API server reachable, or annotate the Machine with {APPROVE_DATA_LOSS}={ALL_CLAIMS}"
    ))
}
