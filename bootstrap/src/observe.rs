//! Reads what the next step needs, and no more: most configs are long done, and cost no request.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use rudderpost_api::bootstrap::{ContentFormat, KubeadmConfig};
use rudderpost_api::core::{Cluster, Machine, MachinePool};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::operation::{FOR_UPDATE, LAST_UPDATE};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_kubeadm::certificates::{self, ClusterSecrets};
use rudderpost_kubeadm::ownership::has_api_server;
use rudderpost_machines::edits::PendingEdits;
use rudderpost_runtime::{Connection, Result, View, Workload};

use crate::token::{self, Token};
use crate::{lock, render};

#[derive(Default)]
pub struct Snapshot {
    pub config: Arc<KubeadmConfig>,
    /// The Machine that owns the config and refers to it.
    pub machine: Option<Arc<Machine>>,
    /// For the config of a MachinePool. `machine` then stands for each of its servers.
    pub pool: Option<Arc<MachinePool>>,
    pub cluster: Option<Arc<Cluster>>,
    /// The Secret that is, or would be, the config's data.
    pub data: Option<Arc<Secret>>,
    /// Read while the data has a token and the Machine has no Node.
    pub registration: Option<TokenSecret>,
    /// Read while there is no data and it is this Machine's turn.
    pub sources: Option<Sources>,
    pub token_ttl: SignedDuration,
    /// For the config of an update: the Machine's own config, which says what the server is now.
    pub running: Option<Arc<KubeadmConfig>>,
    /// That config's data, with the record of what has reached the server.
    pub running_data: Option<Arc<Secret>>,
    /// For a Machine's own config, while that is known.
    pub pending: Option<PendingEdits>,
}

/// The token's Secret in the workload cluster.
pub enum TokenSecret {
    Unknown { cause: String },
    Known(Option<Arc<Secret>>),
}

/// What bootstrap data is rendered from, besides the spec.
pub struct Sources {
    pub cluster_secrets: ClusterSecrets,
    /// The Secrets that the spec refers to, if they exist.
    pub user_secrets: BTreeMap<String, Arc<Secret>>,
    pub control_plane_version: Option<KubernetesVersion>,
    /// Used only if the data is created in this pass.
    pub new_token: Token,
    /// Read live, and only before the cluster is initialized.
    pub machines: Vec<Arc<Machine>>,
    pub lock: Option<Arc<ConfigMap>>,
    /// Likewise: an API server with the cluster's CA answers at the endpoint, which no Machine of the cluster has made.
    pub is_endpoint_taken: bool,
}

impl Snapshot {
    /// The name of the data Secret, once it has been announced. From then on nothing is ever rendered.
    pub fn published(&self) -> Option<&str> {
        let on_machine = self.machine.as_ref().and_then(|machine| machine.spec.bootstrap.data());
        let in_status = self.config.status.as_ref().and_then(|status| status.data_secret_name.as_deref());
        on_machine.or(in_status)
    }

    /// For the config of an update: whether its steps have run, and the Machine's own config has taken on its spec.
    pub fn has_succeeded(&self) -> bool {
        let last = self.running.as_ref().and_then(|running| running.annotation(LAST_UPDATE));
        last.is_some() && last == self.config.annotation(FOR_UPDATE)
    }
}

/// Whether a Machine that finds its cluster uninitialized may try for the init lock. A spec that speaks only of
/// joining leaves that to another.
pub fn may_initialize(config: &KubeadmConfig, machine: &Machine) -> bool {
    let spec = &config.spec;
    let only_joins =
        spec.join_configuration.is_some() && spec.init_configuration.is_none() && spec.cluster_configuration.is_none();
    machine.is_control_plane() && !only_joins
}

pub async fn observe(
    config: Arc<KubeadmConfig>,
    view: &View,
    token_ttl: SignedDuration,
) -> Result<(Snapshot, Option<Connection>)> {
    let machine = view.owner::<Machine>(&*config).await?;
    if config.annotation(FOR_UPDATE).is_some() {
        return Ok((for_update(config, machine, view, token_ttl).await?, None));
    }
    let own = ObjectRef::to::<KubeadmConfig>(config.name());
    let pool = view.owner::<MachinePool>(&*config).await?;
    let machine = machine.or_else(|| pool.as_deref().map(server_of));
    let machine = machine.filter(|machine| machine.spec.bootstrap.config_ref.as_ref() == Some(&own));
    let cluster =
        view.cluster().filter(|cluster| machine.as_ref().is_some_and(|m| m.spec.cluster_name == cluster.name()));
    let mut snapshot = Snapshot { config, machine, pool, cluster, token_ttl, ..Default::default() };
    let (Some(machine), Some(mut cluster)) = (snapshot.machine.clone(), snapshot.cluster.clone()) else {
        return Ok((snapshot, None));
    };
    if machine.is_deleting() || snapshot.config.is_deleting() {
        return Ok((snapshot, None));
    }

    let name = snapshot.published().unwrap_or(snapshot.config.name()).to_owned();
    snapshot.data = view.get::<Secret>(&name).await?;
    let still_needed = snapshot.published().is_some() && machine.spec.provider_id.is_none();
    if snapshot.data.is_none() && (view.secret_metadata(&name).await?.is_some() || still_needed) {
        snapshot.data = view.get_live(&name).await?;
    }
    if snapshot.pool.is_some() && cluster.control_plane_initialized() {
        snapshot.sources = Some(sources(&snapshot.config, &machine, &cluster, view).await?);
    }
    if let Some(token) = snapshot.data.as_deref().and_then(Token::of_data).filter(|_| machine.node_name().is_none()) {
        let workload = view.workload(&cluster);
        snapshot.registration = Some(registration(&workload, &token).await);
        return Ok((snapshot, workload.connection().cloned()));
    }

    let has_turn = cluster.control_plane_initialized() || may_initialize(&snapshot.config, &machine);
    if snapshot.data.is_some() || snapshot.published().is_some() || !cluster.infrastructure_provisioned() || !has_turn {
        return Ok((snapshot, None));
    }
    let mut sources = sources(&snapshot.config, &machine, &cluster, view).await?;
    if !cluster.control_plane_initialized() {
        // In this order: a holder is created before its lock, so one that the later list lacks is really gone.
        sources.lock = view.get_live(&lock::name(&cluster)).await?;
        sources.machines = view.list_live(cluster.name()).await?;
        let stale = || rudderpost_runtime::Error::Stale(format!("Cluster {}", machine.spec.cluster_name));
        cluster = view.get_live(cluster.name()).await?.ok_or_else(stale)?;
        if let Some(trusted) = sources.cluster_secrets.imported_authority()
            && !sources.machines.iter().any(|machine| certificates::holds_cluster_trust(machine))
        {
            sources.is_endpoint_taken = has_api_server(&cluster, &trusted).await?;
        }
    }
    (snapshot.cluster, snapshot.sources) = (Some(cluster), Some(sources));
    Ok((snapshot, None))
}

/// A worker that is always about to join.
fn server_of(pool: &MachinePool) -> Arc<Machine> {
    let mut machine = Machine::new(pool.name(), pool.spec.template.spec.clone());
    // After a change of the reference, the name is that of the earlier config's data.
    machine.spec.bootstrap.data_secret_name = None;
    machine.metadata.deletion_timestamp = pool.metadata.deletion_timestamp.clone();
    machine.into()
}

/// `machine` is left out once its update is no longer this config's.
async fn for_update(
    config: Arc<KubeadmConfig>,
    mut machine: Option<Arc<Machine>>,
    view: &View,
    token_ttl: SignedDuration,
) -> Result<Snapshot> {
    let is_named =
        |machine: &Arc<Machine>| machine.operation().is_some_and(|it| config.annotation(FOR_UPDATE) == Some(&it.id));
    if let Some(name) = config.owner_name::<Machine>().filter(|_| !machine.as_ref().is_some_and(is_named)) {
        machine = view.get_live(name).await?;
    }
    let own = machine.as_ref().and_then(|machine| machine.spec.bootstrap.config_ref.clone());
    let (machine, data) = (machine.filter(is_named), view.get::<Secret>(config.name()).await?);
    let mut snapshot = Snapshot { config, machine, cluster: view.cluster(), data, token_ttl, ..Default::default() };
    if let Some(own) = own {
        (snapshot.running, snapshot.running_data) = (view.get(&own.name).await?, view.get(&own.name).await?);
        // The steps are worked out from it, and the last read decides whether they are recorded.
        if snapshot.data.is_none() || snapshot.machine.is_none() {
            snapshot.running = view.get_live(&own.name).await?;
        }
    }
    if let (Some(machine), Some(cluster), None) = (&snapshot.machine, &snapshot.cluster, &snapshot.data) {
        snapshot.sources = Some(sources(&snapshot.config, machine, cluster, view).await?);
    }
    Ok(snapshot)
}

async fn registration(workload: &Workload, token: &Token) -> TokenSecret {
    let cause = match workload {
        Workload::Connecting => "the controller is still connecting".into(),
        Workload::Unreachable { cause, .. } => cause.clone(),
        Workload::Connected(connection) => match connection.get_live(token::NAMESPACE, &token.secret_name()).await {
            Ok(registered) => return TokenSecret::Known(registered),
            Err(error) => error.to_string(),
        },
    };
    TokenSecret::Unknown { cause }
}

pub async fn sources(config: &KubeadmConfig, machine: &Machine, cluster: &Cluster, view: &View) -> Result<Sources> {
    let spec = &config.spec;
    let purposes = if machine.is_control_plane() { certificates::purposes(spec) } else { &[Purpose::ClusterCa] };
    let mut user_secrets = BTreeMap::new();
    for key in render::secret_keys(spec) {
        if !user_secrets.contains_key(&key.name) {
            user_secrets.extend(view.user_secret(&key.name).await?.map(|secret| (key.name.clone(), secret)));
        }
    }
    let has_templates = spec.files.iter().any(|file| file.content_format == Some(ContentFormat::Template));
    let control_plane = match cluster.spec.control_plane_ref.as_ref().filter(|_| has_templates) {
        Some(reference) => view.provider_confirmed(reference).await?,
        None => None,
    };
    Ok(Sources {
        cluster_secrets: ClusterSecrets::observe(view, cluster.name(), purposes).await?,
        user_secrets,
        control_plane_version: control_plane.and_then(|control_plane| control_plane.desired_version()),
        new_token: Token::generate(),
        machines: Vec::new(),
        lock: None,
        is_endpoint_taken: false,
    })
}
