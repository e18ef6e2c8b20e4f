//! A MachinePool follows its provider, which scales and replaces the servers by itself.

mod plan;
mod status;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachinePool};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, finalizers, labels};
use rudderpost_runtime::{Change, Connection, Controller, Error, Plan, Result, Target, View, Writer};

use crate::ownership::observe_cluster;
use crate::provider::Referenced;

pub struct MachinePoolController;

pub struct Snapshot {
    pool: Arc<MachinePool>,
    cluster: Option<Arc<Cluster>>,
    config: Option<Referenced>,
    infrastructure: Option<Referenced>,
    /// The infrastructure machines, if the provider makes any.
    servers: Vec<ProviderObject>,
    machines: Vec<Arc<Machine>>,
    connection: Option<Connection>,
    /// The Nodes that are, or have been, the pool's. `None` while the cluster does not answer.
    nodes: Option<Vec<Arc<Node>>>,
}

#[derive(Debug)]
pub enum Action {
    Change(Change),
    Create(Box<Machine>),
    Delete(Target),
    ChangeNode(Change),
    DeleteNode(Target),
}

impl Controller for MachinePoolController {
    type Kind = MachinePool;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE_POOL);
    const COALESCE: Duration = Duration::from_millis(50);

    fn cluster_name(pool: &MachinePool) -> Option<&str> {
        Some(&pool.spec.cluster_name)
    }

    async fn observe(&self, pool: Arc<MachinePool>, view: &View) -> Result<Snapshot> {
        let (spec, cluster) = (&pool.spec.template.spec, observe_cluster(view, &*pool).await?);
        let config = Referenced::observe(view, &*pool, spec.bootstrap.config_ref.as_ref()).await?;
        let infrastructure = Referenced::observe(view, &*pool, Some(&spec.infrastructure_ref)).await?;
        let provider = infrastructure.as_ref().and_then(Referenced::object);
        let mut servers = Vec::new();
        if let Some(kind) =
            provider.and_then(|it| it.field("/status/infrastructureMachineKind")).filter(|it: &String| !it.is_empty())
        {
            servers =
                view.providers(&ObjectRef { kind, ..spec.infrastructure_ref.clone() }, &pool.spec.cluster_name).await?;
            servers.retain(|it| it.object.label(labels::POOL_NAME) == Some(&labels::value_for_name(pool.name())));
        }
        let name = &pool.spec.cluster_name;
        let mut machines: Vec<Arc<Machine>> =
            if pool.is_deleting() { view.list_live(name).await? } else { view.list(name).await? };
        machines.retain(|machine| machine.is_controlled_by(&*pool));

        let reachable = cluster.as_ref().filter(|it| it.control_plane_initialized());
        let connection = reachable.and_then(|it| view.workload(it).connection().cloned());
        let mut nodes = None;
        if let Some(connection) = &connection {
            let (ids, mut found) = (plan::provider_ids(&pool, provider), Vec::new());
            for id in &ids {
                found.extend(connection.nodes_with(&rudderpost_api::ProviderId::new(id)).await?);
            }
            for earlier in pool.status.iter().flat_map(|it| &it.node_refs) {
                let node = connection.node(earlier.name.as_deref().unwrap_or_default()).await?;
                found.extend(node.filter(|it| it.metadata.uid == earlier.uid));
            }
            found.sort_by(|a, b| a.name().cmp(b.name()));
            found.dedup_by(|a, b| a.name() == b.name());
            nodes = Some(found);
        }
        Ok(Snapshot { pool, cluster, config, infrastructure, servers, machines, connection, nodes })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachinePool, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        let workload = || {
            snapshot
                .connection
                .as_ref()
                .map(Connection::writer)
                .ok_or_else(|| Error::other("the cluster is not connected"))
        };
        match action {
            Action::Change(change) => writer.change(&change).await,
            Action::Create(machine) => writer.create(&*machine).await.map(drop),
            Action::Delete(target) => writer.delete(&target).await,
            Action::ChangeNode(change) => workload()?.change(&change).await,
            Action::DeleteNode(target) => workload()?.delete(&target).await,
        }
    }
}
