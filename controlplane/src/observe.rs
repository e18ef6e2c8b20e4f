//! What a control plane's plan is made from.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use parking_lot::Mutex;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::{API_SERVER_POD_HEALTHY, KubeadmControlPlane, RESTORE_ANNOTATION};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Conditioned, MetaExt, annotations, labels};
use rudderpost_etcd::{Place, Survey};
use rudderpost_kubeadm::certificates::{
    ClusterSecrets, holds_cluster_trust, {self},
};
use rudderpost_machines::health::{Oversight, is_requested};
use rudderpost_machines::updates::wants_edits;
use rudderpost_runtime::{Connection, Result, View, Workload};

use crate::hosts::Hosts;
use crate::installed::{Installed, SYSTEM_NAMESPACE};
use crate::plan::{differences, renewal_date};

/// How often a control plane at rest has its etcd members and add-ons looked at.
pub const AT_REST: SignedDuration = SignedDuration::from_secs(60);
const API_SERVER_PORT: u16 = 6443;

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
    pub connection: Option<Connection>,
    /// Why the cluster that answers at the endpoint is not this one.
    pub foreign: Option<String>,
    /// Once it is initialised.
    pub reading: Option<Reading>,
    /// Read together with a fresh `reading`, if the API server answers.
    pub installed: Option<Installed>,
    /// Newly read, by the name of the Machine.
    pub expiries: BTreeMap<String, Timestamp>,
    pub oversight: Oversight,
}

/// A look at etcd. One from an earlier pass serves only a control plane at rest, and nothing is decided on it.
#[derive(Clone)]
pub struct Reading {
    pub at: Timestamp,
    pub is_fresh: bool,
    /// `None` with external etcd.
    pub survey: Option<Result<Arc<Survey>, String>>,
}

/// The last reading of each control plane, by its UID.
#[derive(Default)]
pub struct Readings(Mutex<HashMap<Option<String>, Reading>>);

/// A control-plane Machine with its provider objects.
#[derive(Clone)]
pub struct Member {
    pub machine: Arc<Machine>,
    pub config: Option<Arc<KubeadmConfig>>,
    pub infrastructure: Option<ProviderObject>,
    /// Whether the bootstrap config of its update exists.
    pub is_staged: bool,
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

    pub fn has_stacked_etcd(&self) -> bool {
        self.control_plane.spec.kubeadm_config_spec.as_ref().is_none_or(|spec| spec.external_etcd().is_none())
    }

    pub fn place(&self, machine: &Machine) -> Place {
        // Behind a proxy, the Machines' addresses would lead into the manager's own network.
        let is_direct = self.cluster.as_ref().is_none_or(|it| it.annotation(annotations::PROXY_URL).is_none());
        let addresses = machine.internal_addresses().filter(|_| is_direct).map(str::to_owned).collect();
        Place { node: machine.node_name().map(str::to_owned), addresses }
    }

    /// Whether all is as it should be, as far as the management cluster shows.
    fn is_at_rest(&self, now: Timestamp) -> bool {
        let control_plane = &*self.control_plane;
        let is_fine = |member: &Member| {
            let machine = &member.machine;
            let is_there = !machine.is_deleting() && machine.node_name().is_some() && !is_requested(machine);
            is_there
                && !machine.has_operation()
                && machine.open_request().is_none()
                && !wants_edits(machine)
                && renewal_date(control_plane, member).is_none_or(|due| now < due)
                && crate::plan::is_healthy(control_plane, machine)
                && differences(control_plane, member, now).is_empty()
        };
        control_plane.spec.replicas == Some(self.members.len() as i32)
            && control_plane.observed_generation() == control_plane.metadata.generation
            && control_plane.annotation(RESTORE_ANNOTATION).is_none()
            && self.members.iter().all(is_fine)
    }

    pub fn machines(&self) -> Vec<Arc<Machine>> {
        self.members.iter().map(|member| member.machine.clone()).collect()
    }
}

pub async fn observe(
    control_plane: Arc<KubeadmControlPlane>,
    view: &View,
    hosts: &dyn Hosts,
    readings: &Readings,
) -> Result<Snapshot> {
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

    take_machines(&mut snapshot, view.list(name).await?, view).await?;
    let now = view.now();
    let last = readings.0.lock().get(&control_plane.metadata.uid).cloned();
    let standing = last.filter(|last| !deleting && now < last.at + AT_REST && snapshot.is_at_rest(now));
    // Every step rests on which Machines there are: CAs, a new Machine, an orphaned member, the finalizer.
    if standing.is_none() {
        take_machines(&mut snapshot, view.list_live(name).await?, view).await?;
        view.confirm(&*control_plane).await?;
    }
    if deleting || cluster.as_ref().is_some_and(|cluster| cluster.infrastructure_provisioned()) {
        let purposes = [certificates::purposes(&snapshot.config_spec()), &[Purpose::Kubeconfig]].concat();
        snapshot.secrets = ClusterSecrets::observe(view, name, &purposes).await?;
    }
    if let Some(cluster) = cluster.filter(|cluster| !deleting && cluster.infrastructure_provisioned()) {
        snapshot.template = view.provider(&control_plane.spec.machine_template.spec.infrastructure_ref).await?;
        let workload = view.workload(&cluster);
        snapshot.foreign = view.foreign_workload(&cluster);
        snapshot.connection = workload.connection().cloned();
        snapshot.workload = match workload {
            Workload::Connecting => WorkloadState::Connecting,
            Workload::Unreachable { since, cause } => WorkloadState::Unreachable { since, cause },
            Workload::Connected(connection) => inspect(&connection, snapshot.was_initialized())
                .await
                .unwrap_or_else(|error| WorkloadState::Unreadable { cause: error.to_string() }),
        };
        if snapshot.members.iter().any(|member| is_requested(&member.machine)) {
            snapshot.oversight = Oversight::observe(view).await?;
        }
        if let Some(reading) = standing {
            snapshot.reading = Some(Reading { is_fresh: false, ..reading });
        } else if snapshot.was_initialized() {
            look_at_hosts(&mut snapshot, view, hosts).await;
            let mut all = readings.0.lock();
            all.retain(|_, reading| now < reading.at + AT_REST);
            all.remove(&control_plane.metadata.uid);
            let is_sound =
                |it: &Reading| it.survey.as_ref().is_none_or(|it| it.as_ref().is_ok_and(|it| is_sound(it, &snapshot)));
            let kept = snapshot
                .reading
                .clone()
                .filter(|it| is_sound(it) && snapshot.is_at_rest(now) && snapshot.installed.is_some());
            all.extend(kept.map(|reading| (control_plane.metadata.uid.clone(), reading)));
        }
    }
    Ok(snapshot)
}

fn is_sound(survey: &Survey, snapshot: &Snapshot) -> bool {
    survey.members.len() == snapshot.members.len() && survey.members.iter().all(|member| survey.is_up(member.id))
}

pub async fn take_machines(snapshot: &mut Snapshot, mut machines: Vec<Arc<Machine>>, view: &View) -> Result<()> {
    machines.sort_by_key(|machine| machine.created());
    let (members, workers): (Vec<_>, _) = machines.into_iter().partition(|machine| machine.is_control_plane());
    (snapshot.workers, snapshot.members) = (workers, Vec::new());
    for machine in members {
        let bare = Member { machine, config: None, infrastructure: None, is_staged: false };
        let member =
            if snapshot.control_plane.is_deleting() { bare } else { with_provider_objects(bare, view).await? };
        snapshot.members.push(member);
    }
    Ok(())
}

/// etcd comes last, so that as little time as can be passes between the survey and what is done about it.
async fn look_at_hosts(snapshot: &mut Snapshot, view: &View, hosts: &dyn Hosts) {
    if let (Some(connection), WorkloadState::Running { .. }) = (&snapshot.connection, &snapshot.workload) {
        match Installed::observe(connection).await {
            Ok(installed) => snapshot.installed = Some(installed),
            Err(error) => snapshot.workload = WorkloadState::Unreadable { cause: error.to_string() },
        }
    }
    let mut expiries = BTreeMap::new();
    for Member { machine, config, .. } in snapshot.members.iter().filter(|_| snapshot.installed.is_some()) {
        let unknown = config.as_ref().filter(|config| config.annotation(annotations::CERTIFICATES_EXPIRY).is_none());
        let Some(config) = unknown.filter(|_| machine.is_true(API_SERVER_POD_HEALTHY)) else { continue };
        let port = crate::bootstrap_spec::bind_port(&config.spec).unwrap_or(API_SERVER_PORT);
        match hosts.certificate_expiry(snapshot, &snapshot.place(machine), port).await {
            Ok(expiry) => expiries.extend([(machine.name().to_owned(), expiry)]),
            Err(error) => tracing::debug!("cannot read the certificate of Machine {}: {error}", machine.name()),
        }
    }
    snapshot.expiries = expiries;
    let places = snapshot.members.iter().map(|it| (it.machine.name().to_owned(), snapshot.place(&it.machine)));
    let places = places.filter(|(_, place)| *place != Place::default()).collect();
    let survey = match snapshot.has_stacked_etcd() {
        true => Some(hosts.survey(snapshot, &places).await.map(Arc::new).map_err(|error| error.0)),
        false => None,
    };
    snapshot.reading = Some(Reading { at: view.now(), is_fresh: true, survey });
}

async fn with_provider_objects(mut member: Member, view: &View) -> Result<Member> {
    let spec = &member.machine.spec;
    if let Some(config) = spec.bootstrap.config_ref.as_ref().filter(|config| config.is::<KubeadmConfig>()) {
        member.config = view.get(&config.name).await?;
    }
    if let Some(update) = member.machine.operation().and_then(|operation| operation.update) {
        member.is_staged = view.get::<KubeadmConfig>(&update.config.name).await?.is_some();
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
