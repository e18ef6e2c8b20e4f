use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachineSet};
use rudderpost_api::operation::Stage;
use rudderpost_api::{MetaExt, ProviderId};
use rudderpost_machines::health::covers;
use rudderpost_runtime::{Connection, Result, View, Workload};

use super::{NodeLookup, NodeSync, Snapshot, drain, local_volumes, operation, status};
use crate::ownership::observe_cluster;
use crate::provider::{Found, Referenced};

pub async fn observe(machine: Arc<Machine>, view: &View, node_sync: Arc<NodeSync>) -> Result<Snapshot> {
    let cluster = observe_cluster(view, &*machine).await?;
    let reference = &machine.spec.infrastructure_ref;
    let infrastructure = Referenced::observe(view, &*machine, Some(reference)).await?;
    let infrastructure = infrastructure.unwrap_or(Referenced { reference: reference.clone(), found: Found::Nothing });
    let config = Referenced::observe(view, &*machine, machine.spec.bootstrap.config_ref.as_ref()).await?;

    let operation = machine.operation().filter(|_| !machine.is_deleting());
    let mut staged = None;
    if let Some(reference) = operation.as_ref().and_then(|it| it.update.as_ref()).map(|update| &update.config) {
        staged = Some(Referenced::new(&*machine, reference, view.provider_confirmed(reference).await?));
    }
    let is_alone = operation.as_ref().is_some_and(|it| it.stage == Stage::Draining)
        && view.list::<Machine>(&machine.spec.cluster_name).await?.iter().all(|it| it.name() == machine.name());

    let (mut node, mut connection, mut heartbeat) = (NodeLookup::NoProviderId, None, None);
    if let (Some(cluster), Some(id)) = (&cluster, super::plan::provider_id(&machine, &infrastructure)) {
        let workload = view.workload(cluster);
        if machine.is_control_plane() && machine.spec.provider_id.is_none() {
            view.expect_workload(cluster);
        }
        let is_last_look = machine.is_deleting() && infrastructure.object().is_none();
        node = match find_node(&workload, &id, &machine, is_last_look).await {
            Err(error) if machine.is_deleting() => {
                NodeLookup::Unreachable { since: view.now(), cause: error.to_string() }
            }
            found => found?,
        };
        connection = workload.connection().cloned();
        // The cache may still show the Node as it was before the work, or before the cordon.
        if let (NodeLookup::One(cached), Some(connection)) = (&node, &connection)
            && operation.is_some_and(|it| it.stage == Stage::Verifying)
        {
            let lease = connection.get_live::<Lease>("kube-node-lease", cached.name()).await?;
            heartbeat = lease.and_then(|lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0));
            node = connection.get_live("", cached.name()).await?.map_or(NodeLookup::Absent, NodeLookup::One);
        }
    }
    let cluster_survives = match &cluster {
        Some(cluster) if machine.is_deleting() => survives(cluster, view).await?,
        other => other.is_some(),
    };
    let deployment = deployment_of(&machine, view).await?;
    // Reading the checks would wake every Machine for each change to their status.
    let is_unchecked = status::awaits_health_check(&machine)
        && !view.list::<MachineHealthCheck>(&machine.spec.cluster_name).await?.iter().any(|it| covers(it, &machine));
    let mut snapshot = Snapshot {
        machine,
        cluster,
        infrastructure,
        config,
        staged,
        is_alone,
        heartbeat,
        node,
        connection,
        deployment,
        cluster_survives,
        is_unchecked,
        load: None,
        node_volumes: None,
        node_sync,
    };
    snapshot.node_volumes = local_volumes::observe(&snapshot).await;
    if let (true, NodeLookup::One(node), Some(connection), Some(cluster)) = (
        drain::is_due(&snapshot) || operation::needs_drain(&snapshot),
        &snapshot.node,
        &snapshot.connection,
        &snapshot.cluster,
    ) {
        let load = async {
            let rules = drain::Rules::new(view.list_all().await?, &snapshot.machine, cluster);
            drain::Occupancy::observe(connection, node, &rules).await
        };
        snapshot.load = Some(load.await.map_err(|error| error.to_string()));
    }
    Ok(snapshot)
}

/// `is_last_look` once the server is gone: a Node that is missed then is left behind.
async fn find_node(workload: &Workload, id: &ProviderId, machine: &Machine, is_last_look: bool) -> Result<NodeLookup> {
    let connection: &Connection = match workload {
        Workload::Connected(connection) => connection,
        Workload::Connecting => return Ok(NodeLookup::Connecting),
        Workload::Unreachable { since, cause, .. } => {
            return Ok(NodeLookup::Unreachable { since: *since, cause: cause.clone() });
        }
    };
    let mut nodes = connection.nodes_with(id).await?;
    if nodes.is_empty() {
        nodes = match machine.node_name() {
            Some(name) => connection.get_live::<Node>("", name).await?.into_iter().collect(),
            None if is_last_look => connection.list_live("", &ListParams::default()).await?,
            None => Vec::new(),
        };
        // A Node of that name with another ProviderID is not ours.
        nodes.retain(|node| id.is_of(node));
    }
    Ok(match &nodes[..] {
        [] => NodeLookup::Absent,
        [node] => NodeLookup::One(node.clone()),
        _ => NodeLookup::Several(nodes.iter().map(|node| node.name().to_owned()).collect()),
    })
}

async fn survives(cluster: &Cluster, view: &View) -> Result<bool> {
    if cluster.is_deleting() {
        return Ok(false);
    }
    if let Some(reference) = &cluster.spec.control_plane_ref
        && let Some(control_plane) = view.provider(reference).await?
        && (control_plane.object.is_deleting() || control_plane.externally_managed())
    {
        return Ok(!control_plane.object.is_deleting());
    }
    let machines = view.list::<Machine>(cluster.name()).await?;
    Ok(machines.iter().any(|machine| machine.is_control_plane() && !machine.is_deleting()))
}

async fn deployment_of(machine: &Machine, view: &View) -> Result<Option<(Arc<MachineDeployment>, Arc<MachineSet>)>> {
    let Some(name) = machine.owner_name::<MachineSet>() else { return Ok(None) };
    let Some(set) = view.get::<MachineSet>(name).await? else { return Ok(None) };
    let Some(name) = set.owner_name::<MachineDeployment>() else { return Ok(None) };
    Ok(view.get(name).await?.map(|deployment| (deployment, set)))
}
