//! What a control plane's plan is made from.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::certificates::{self, ClusterSecrets, holds_cluster_trust};
use rudderpost_runtime::{Connection, Result, View, Workload};

const SYSTEM_NAMESPACE: &str = "kube-system";

#[derive(Clone, Default)]
pub struct Snapshot {
    pub control_plane: Arc<KubeadmControlPlane>,
    /// The Cluster that refers to this control plane and has made itself its owner.
    pub cluster: Option<Arc<Cluster>>,
    /// The cluster's control-plane Machines, whoever controls them, oldest first.
    pub members: Vec<Member>,
    pub workers: Vec<Arc<Machine>>,
    pub secrets: ClusterSecrets,
    pub template: Option<ProviderObject>,
    pub workload: WorkloadState,
}

/// A control-plane Machine with its provider objects.
#[derive(Clone)]
pub struct Member {
    pub machine: Arc<Machine>,
    pub config: Option<Arc<KubeadmConfig>>,
    pub infrastructure: Option<ProviderObject>,
}

#[derive(Clone, Default)]
pub enum WorkloadState {
    /// No verdict yet.
    #[default]
    Connecting,
    Unreachable {
        since: Timestamp,
        cause: String,
    },
    /// The API server answers, but a read failed.
    Unreadable {
        cause: String,
    },
    /// `kubeadm init` has not stored its configuration yet.
    Initializing,
    Running {
        nodes: Vec<Arc<Node>>,
        pods: Vec<Arc<Pod>>,
    },
}

impl Snapshot {
    pub fn config_spec(&self) -> KubeadmConfigSpec {
        self.control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default()
    }

    /// Whether any record in the management cluster shows that `kubeadm init` once succeeded. Workers get their data
    /// only after that.
    pub fn was_initialized(&self) -> bool {
        self.control_plane.is_initialized()
            || self.cluster.as_ref().is_some_and(|cluster| cluster.control_plane_initialized())
            || self.workers.iter().any(|worker| holds_cluster_trust(worker))
    }

    pub fn machines(&self) -> Vec<Arc<Machine>> {
        self.members.iter().map(|member| member.machine.clone()).collect()
    }
}

pub async fn observe(control_plane: Arc<KubeadmControlPlane>, view: &View) -> Result<Snapshot> {
    let own = ObjectRef::to::<KubeadmControlPlane>(control_plane.name());
    // The UID keeps a lagging cache from offering the previous Cluster of this name, with its history.
    let is_owner = |cluster: &Cluster| {
        control_plane.owners().iter().any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref())
    };
    let cluster =
        view.cluster().filter(|cluster| cluster.spec.control_plane_ref.as_ref() == Some(&own) && is_owner(cluster));
    let mut snapshot =
        Snapshot { control_plane: control_plane.clone(), cluster: cluster.clone(), ..Default::default() };
    let deleting = control_plane.is_deleting();
    let name = control_plane.label(labels::CLUSTER_NAME).or_else(|| control_plane.owner_name::<Cluster>());
    let Some(name) = name.filter(|_| deleting || cluster.is_some()) else { return Ok(snapshot) };

    let mut machines = view.list::<Machine>(name).await?;
    // Making CAs, making the first Machine and letting go of the finalizer all rest on there being none.
    if deleting || !machines.iter().any(|machine| machine.is_control_plane()) {
        machines = view.list_live(name).await?;
    }
    machines.sort_by_key(|machine| machine.created());
    let (members, workers): (Vec<_>, _) = machines.into_iter().partition(|machine| machine.is_control_plane());
    snapshot.workers = workers;
    for machine in members {
        let bare = Member { machine, config: None, infrastructure: None };
        snapshot.members.push(if deleting { bare } else { with_provider_objects(bare, view).await? });
    }
    if deleting || cluster.as_ref().is_some_and(|cluster| cluster.infrastructure_provisioned()) {
        let purposes = [certificates::purposes(&snapshot.config_spec()), &[Purpose::Kubeconfig]].concat();
        snapshot.secrets = ClusterSecrets::observe(view, name, &purposes).await?;
    }
    if let Some(cluster) = cluster.filter(|cluster| !deleting && cluster.infrastructure_provisioned()) {
        snapshot.template = view.provider(&control_plane.spec.machine_template.spec.infrastructure_ref).await?;
        snapshot.workload = match view.workload(&cluster) {
            Workload::Connecting => WorkloadState::Connecting,
            Workload::Unreachable { since, cause } => WorkloadState::Unreachable { since, cause },
            Workload::Connected(connection) => inspect(&connection, snapshot.was_initialized())
                .await
                .unwrap_or_else(|error| WorkloadState::Unreadable { cause: error.to_string() }),
        };
    }
    Ok(snapshot)
}

async fn with_provider_objects(mut member: Member, view: &View) -> Result<Member> {
    let spec = &member.machine.spec;
    if let Some(config) = spec.bootstrap.config_ref.as_ref().filter(|config| config.is::<KubeadmConfig>()) {
        member.config = view.get(&config.name).await?;
    }
    member.infrastructure = view.provider(&spec.infrastructure_ref).await?;
    Ok(member)
}

async fn inspect(connection: &Connection, initialized: bool) -> Result<WorkloadState> {
    if !initialized && connection.get_live::<ConfigMap>(SYSTEM_NAMESPACE, "kubeadm-config").await?.is_none() {
        return Ok(WorkloadState::Initializing);
    }
    let pods = connection.watched(SYSTEM_NAMESPACE, "tier=control-plane").await?;
    Ok(WorkloadState::Running { nodes: connection.nodes().await?, pods })
}
