//! A Cluster follows its providers, sums up its Machines, and deletes everything in order.

mod delete;
mod plan;
mod protection;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::condition::INFRASTRUCTURE_READY;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachinePool, MachineSet};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Conditioned, MetaExt, finalizers};
use rudderpost_kubeadm::certificates::{ClusterSecrets, SecretTask};
use rudderpost_machines as machines;
use rudderpost_runtime::{Change, Controller, Plan, Result, Target, View, Workload, Writer};

use self::protection::Protection;
use crate::members::Members;
use crate::ownership::confirm_owner;
use crate::provider::Referenced;
use crate::topology::{Topologies, TopologySnapshot, Write};

#[derive(Default)]
pub struct ClusterController(pub Topologies);

pub struct Snapshot {
    cluster: Arc<Cluster>,
    infrastructure: Option<Referenced>,
    control_plane: Option<Referenced>,
    /// During deletion: a control plane that still has Machines, though the Cluster no longer refers to it.
    former_control_plane: Option<Referenced>,
    deployments: Vec<Arc<MachineDeployment>>,
    sets: Vec<Arc<MachineSet>>,
    pools: Vec<Arc<MachinePool>>,
    machines: Vec<Arc<Machine>>,
    topology: Option<(TopologySnapshot, Members)>,
    /// `None` until the infrastructure is provisioned.
    workload: Option<Workload>,
    /// Another management cluster has taken it over.
    is_superseded: bool,
    /// The CA and the kubeconfig, where there is no control plane to look after them.
    secrets: Option<ClusterSecrets>,
    protection: Protection,
}

#[derive(Debug)]
pub enum Action {
    Own(Change),
    /// Adds or removes the label of a protected cluster's parts.
    Mark(Change),
    IssueKubeconfig(Box<SecretTask>),
    Delete(Target),
    Topology(Write),
}

impl Controller for ClusterController {
    type Kind = Cluster;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::CLUSTER);
    const COALESCE: Duration = Duration::from_millis(50);

    fn cluster_name(cluster: &Cluster) -> Option<&str> {
        Some(cluster.name())
    }

    fn is_progress(before: &Cluster, after: &Cluster) -> bool {
        let awaited = |cluster: &Cluster| {
            let status = cluster.status.as_ref();
            let domains = status.map(|it| it.failure_domains.clone()).unwrap_or_default();
            let turn = status.and_then(|it| it.topology.clone()).map(|it| (it.class_revision, it.revision, it.state));
            (status.and_then(|it| it.initialization.clone()), domains, cluster.is_true(INFRASTRUCTURE_READY), turn)
        };
        machines::is_progress(before, after) && awaited(before) == awaited(after)
    }

    async fn observe(&self, cluster: Arc<Cluster>, view: &View) -> Result<Snapshot> {
        let name = cluster.name();
        let (mut deployments, mut sets, mut machines) =
            (view.list(name).await?, view.list(name).await?, view.list(name).await?);
        let mut pools = view.list(name).await?;
        if cluster.is_deleting() && pools.is_empty() && !delete::has_workers(&deployments, &sets, &machines) {
            (deployments, sets, machines) =
                (view.list_live(name).await?, view.list_live(name).await?, view.list_live(name).await?);
            pools = view.list_live(name).await?;
        }
        let has_started =
            |machine: &Arc<Machine>| machine.is_control_plane() && machine.spec.bootstrap.data().is_some();
        let mut secrets = None;
        if cluster.spec.control_plane_ref.is_none() && !cluster.is_deleting() && machines.iter().any(has_started) {
            secrets = Some(ClusterSecrets::observe(view, name, &[Purpose::ClusterCa, Purpose::Kubeconfig]).await?);
        }
        let infrastructure = Referenced::observe(view, &*cluster, cluster.spec.infrastructure_ref.as_ref()).await?;
        let control_plane = Referenced::observe(view, &*cluster, cluster.spec.control_plane_ref.as_ref()).await?;
        if infrastructure.iter().chain(&control_plane).any(Referenced::lacks_owner::<Cluster>) {
            confirm_owner(view, &*cluster).await?;
        }
        let mut topology = None;
        if let Some(wanted) = &cluster.spec.topology {
            let members = Members {
                control_plane: control_plane.as_ref().and_then(Referenced::object).cloned(),
                deployments: deployments.clone(),
                sets: sets.clone(),
                pools: pools.clone(),
                machines: machines.clone(),
            };
            topology = Some((self.0.observe(&cluster, wanted, &members, view).await?, members));
        }
        let former = delete::former_control_plane(&cluster, &machines);
        let snapshot = Snapshot {
            former_control_plane: Referenced::observe(view, &*cluster, former.as_ref()).await?,
            infrastructure,
            control_plane,
            workload: cluster.infrastructure_provisioned().then(|| view.workload(&cluster)),
            is_superseded: view.is_superseded(&cluster),
            cluster,
            deployments,
            sets,
            pools,
            machines,
            topology,
            secrets,
            protection: Protection::default(),
        };
        Ok(Snapshot { protection: protection::observe(&snapshot, view).await?, ..snapshot })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Cluster, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Topology(Write::Create(new)) => writer.create_any(&new).await,
            Action::Own(change) | Action::Mark(change) | Action::Topology(Write::Change(change, _)) => {
                writer.change(&change).await
            }
            Action::IssueKubeconfig(task) => task.apply(writer).await,
            Action::Delete(target) | Action::Topology(Write::Delete(target)) => writer.delete(&target).await,
        }
    }
}
