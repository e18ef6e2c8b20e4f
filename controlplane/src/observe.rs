//! Reads a control plane's snapshot. etcd is polled only when the last reading is too old or a change is under way.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::{API_SERVER_POD_HEALTHY, KubeadmControlPlane, RESTORE_ANNOTATION};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Conditioned, MetaExt, annotations, labels};
use rudderpost_etcd::Survey;
use rudderpost_kubeadm::certificates::{self, ClusterSecrets};
use rudderpost_machines::health::{HealthCheckState, is_requested};
use rudderpost_machines::updates::wants_edits;
use rudderpost_runtime::{Connection, Result, View, Workload};

use crate::hosts::HostClient;
use crate::installed::{KubeadmObjects, SYSTEM_NAMESPACE};
use crate::plan::{differences, is_healthy, renewal_date};
use crate::snapshot::{EtcdReading, IDLE_POLL, ObservedMachine, Snapshot, WorkloadState};

const API_SERVER_PORT: u16 = 6443;

/// The last reading of each control plane, by its UID.
#[derive(Default)]
pub struct EtcdReadings(Mutex<HashMap<Option<String>, EtcdReading>>);

pub async fn observe(
    control_plane: Arc<KubeadmControlPlane>,
    view: &View,
    hosts: &dyn HostClient,
    readings: &EtcdReadings,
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

    set_machines(&mut snapshot, view.list(name).await?, view).await?;
    let now = view.now();
    let last = readings.0.lock().get(&control_plane.metadata.uid).cloned();
    let standing = last.filter(|last| !deleting && now < last.at + IDLE_POLL && is_at_rest(&snapshot, now));
    // Every step rests on which Machines there are: CAs, a new Machine, an orphaned member, the finalizer.
    if standing.is_none() {
        set_machines(&mut snapshot, view.list_live(name).await?, view).await?;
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
            Workload::Unreachable { since, cause, .. } => WorkloadState::Unreachable { since, cause },
            Workload::Connected(connection) => inspect(&connection, snapshot.was_initialized())
                .await
                .unwrap_or_else(|error| WorkloadState::Unreadable { cause: error.to_string() }),
        };
        if snapshot.machines.iter().any(|observed| is_requested(&observed.machine)) {
            snapshot.oversight = HealthCheckState::observe(view).await?;
        }
        if let Some(reading) = standing {
            snapshot.reading = Some(EtcdReading { is_fresh: false, ..reading });
        } else if snapshot.was_initialized() {
            poll_hosts(&mut snapshot, view, hosts).await;
            let mut all = readings.0.lock();
            all.retain(|_, reading| now < reading.at + IDLE_POLL);
            all.remove(&control_plane.metadata.uid);
            let is_sound = |it: &EtcdReading| it.survey.as_ref().is_ok_and(|it| is_sound(it, &snapshot));
            let kept = snapshot
                .reading
                .clone()
                .filter(|it| is_sound(it) && is_at_rest(&snapshot, now) && snapshot.installed.is_some());
            all.extend(kept.map(|reading| (control_plane.metadata.uid.clone(), reading)));
        }
    }
    Ok(snapshot)
}

/// Whether all is as it should be, as far as the management cluster shows.
fn is_at_rest(snapshot: &Snapshot, now: Timestamp) -> bool {
    let control_plane = &*snapshot.control_plane;
    let is_fine = |observed: &ObservedMachine| {
        let machine = &observed.machine;
        let is_there = !machine.is_deleting() && machine.node_name().is_some() && !is_requested(machine);
        is_there
            && !machine.has_operation()
            && machine.open_request().is_none()
            && !wants_edits(machine)
            && renewal_date(control_plane, observed).is_none_or(|due| now < due)
            && is_healthy(control_plane, machine)
            && differences(control_plane, observed, now).is_empty()
    };
    control_plane.spec.replicas == Some(snapshot.machines.len() as i32)
        && control_plane.observed_generation() == control_plane.metadata.generation
        && control_plane.annotation(RESTORE_ANNOTATION).is_none()
        && snapshot.machines.iter().all(is_fine)
}

fn is_sound(survey: &Survey, snapshot: &Snapshot) -> bool {
    let has_all = !snapshot.has_stacked_etcd() || survey.members.len() == snapshot.machines.len();
    has_all && survey.members.iter().all(|member| survey.is_up(member.id))
}

pub async fn set_machines(snapshot: &mut Snapshot, mut machines: Vec<Arc<Machine>>, view: &View) -> Result<()> {
    machines.sort_by_key(|machine| machine.created());
    let (members, workers): (Vec<_>, _) = machines.into_iter().partition(|machine| machine.is_control_plane());
    (snapshot.workers, snapshot.machines) = (workers, Vec::new());
    for machine in members {
        let bare = ObservedMachine { machine, config: None, infrastructure: None, is_staged: false };
        let observed =
            if snapshot.control_plane.is_deleting() { bare } else { with_provider_objects(bare, view).await? };
        snapshot.machines.push(observed);
    }
    Ok(())
}

/// etcd comes last, so that as little time as can be passes between the survey and what is done about it.
async fn poll_hosts(snapshot: &mut Snapshot, view: &View, hosts: &dyn HostClient) {
    if let (Some(connection), WorkloadState::Running { .. }) = (&snapshot.connection, &snapshot.workload) {
        match KubeadmObjects::observe(connection, &snapshot.control_plane).await {
            Ok(installed) => snapshot.installed = Some(installed),
            Err(error) => snapshot.workload = WorkloadState::Unreadable { cause: error.to_string() },
        }
    }
    let mut expiries = BTreeMap::new();
    for ObservedMachine { machine, config, .. } in snapshot.machines.iter().filter(|_| snapshot.installed.is_some()) {
        let unknown = config.as_ref().filter(|config| config.annotation(annotations::CERTIFICATES_EXPIRY).is_none());
        let Some(config) = unknown.filter(|_| machine.is_true(API_SERVER_POD_HEALTHY)) else { continue };
        let port = crate::bootstrap_spec::bind_port(&config.spec).unwrap_or(API_SERVER_PORT);
        match hosts.certificate_expiry(snapshot, &snapshot.place(machine), port).await {
            Ok(expiry) => expiries.extend([(machine.name().to_owned(), expiry)]),
            Err(error) => tracing::debug!("cannot read the certificate of Machine {}: {error}", machine.name()),
        }
    }
    snapshot.expiries = expiries;
    let survey = hosts.survey(snapshot, &snapshot.etcd_places()).await.map(Arc::new).map_err(|error| error.0);
    snapshot.reading = Some(EtcdReading { at: view.now(), is_fresh: true, survey });
}

async fn with_provider_objects(mut observed: ObservedMachine, view: &View) -> Result<ObservedMachine> {
    let spec = &observed.machine.spec;
    if let Some(config) = spec.bootstrap.config_ref.as_ref().filter(|config| config.is::<KubeadmConfig>()) {
        observed.config = view.get(&config.name).await?;
    }
    if let Some(update) = observed.machine.operation().and_then(|operation| operation.update) {
        observed.is_staged = view.get::<KubeadmConfig>(&update.config.name).await?.is_some();
    }
    observed.infrastructure = view.provider(&spec.infrastructure_ref).await?;
    Ok(observed)
}

async fn inspect(connection: &Connection, initialized: bool) -> Result<WorkloadState> {
    if !initialized && connection.get_live::<ConfigMap>(SYSTEM_NAMESPACE, "kubeadm-config").await?.is_none() {
        return Ok(WorkloadState::Initializing);
    }
    let pods = connection.watched(SYSTEM_NAMESPACE, "tier=control-plane").await?;
    Ok(WorkloadState::Running { nodes: connection.nodes().await?, pods })
}
