//! The Addon controller: it keeps one AddonBinding per selected Cluster, and gives each its turn.

mod plan;
mod waves;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Change, Controller, Plan, Result, Target, View, Writer};

use crate::api::{Addon, AddonBinding};
use crate::desired::{self, Unresolved};
use crate::source::Sources;

pub struct Addons(pub Arc<Sources>);

pub struct Snapshot {
    addon: Arc<Addon>,
    /// The Clusters that should have the Addon.
    members: Vec<SelectedCluster>,
    /// Its other bindings, each with whether its Cluster is paused.
    surplus: Vec<(Arc<AddonBinding>, bool)>,
    /// The Cluster that its cluster-name label names.
    owner: Option<Arc<Cluster>>,
}

pub struct SelectedCluster {
    cluster: Arc<Cluster>,
    binding: Option<Arc<AddonBinding>>,
    desired: std::result::Result<DesiredRevision, Unresolved>,
}

pub struct DesiredRevision {
    digest: String,
    revision: String,
}

#[derive(Debug)]
pub enum Action {
    Create(Box<AddonBinding>),
    Admit(Change),
    Delete(Target),
}

impl Controller for Addons {
    type Kind = Addon;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("addon.addons.cluster.x-k8s.io");
    const COALESCE: Duration = Duration::from_millis(250);

    async fn observe(&self, addon: Arc<Addon>, view: &View) -> Result<Snapshot> {
        let clusters = view.list_all::<Cluster>().await?;
        let mut bindings = view.list_all::<AddonBinding>().await?;
        bindings.retain(|binding| binding.spec.addon_name == addon.name());
        let mut members = Vec::new();
        for cluster in clusters.iter().filter(|it| addon.selects(it) && !it.is_deleting() && !addon.is_deleting()) {
            let binding = bindings.extract_if(.., |binding| binding.spec.cluster_name == cluster.name()).next();
            let desired = desired::of(&addon, cluster, view, &self.0, None).await?;
            let desired = desired.map(|desired| DesiredRevision { digest: desired.digest, revision: desired.revision });
            members.push(SelectedCluster { cluster: cluster.clone(), binding, desired });
        }
        let is_paused = |name: &str| clusters.iter().any(|cluster| cluster.name() == name && cluster.is_paused());
        let surplus = bindings.iter().map(|binding| (binding.clone(), is_paused(&binding.spec.cluster_name))).collect();
        Ok(Snapshot { addon, members, surplus, owner: view.cluster() })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Addon, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Create(binding) => writer.create(&*binding).await.map(drop),
            Action::Admit(change) => writer.grant(&change).await,
            Action::Delete(binding) => writer.delete(&binding).await,
        }
    }
}
