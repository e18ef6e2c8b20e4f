use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::KubeadmControlPlane;
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::operation::Stage;
use rudderpost_runtime::{Result, View, Workload};

use super::{MachineController, Pool, Snapshot, choose, data_paths, release, settings, update};
use crate::api::{SSHCluster, SSHHost, SSHMachine};
use crate::controllers::endpoint;
use crate::controllers::polling::HostAccess;
use crate::host::{Marker, Run};

pub async fn observe(machines: &MachineController, object: Arc<SSHMachine>, view: &View) -> Result<Snapshot> {
    let mut snapshot = Snapshot { object: object.clone(), cluster: view.cluster(), ..Default::default() };
    if let Some(name) = object.owner_name::<Machine>() {
        snapshot.machine = view.get(name).await?;
    }
    let claim = object.spec.claim.as_ref();
    if let Some(claim) = claim {
        snapshot.host = view.get::<SSHHost>(&claim.host).await?;
        if snapshot.host.as_ref().is_none_or(|host| host.phase_of(&claim.id).is_none()) {
            snapshot.host = view.get_live(&claim.host).await?;
        }
    }

    if object.spec.provider_id.is_none() || snapshot.update().is_some() {
        snapshot.ssh_cluster = ssh_cluster(view).await?;
    }

    if object.is_deleting() {
        machines.runs.forget(&*object);
        machines.preloads.forget(&snapshot);
        let is_held = snapshot.held_host().is_some();
        if let Some(name) = object.owner_name::<Machine>().filter(|_| is_held) {
            snapshot.machine = view.get_live(name).await?;
        }
        if is_held && !snapshot.machine.as_deref().is_some_and(|machine| release::still_needs(machine, &snapshot)) {
            if snapshot.has_started() {
                connect(&mut snapshot, view);
            }
            snapshot.data_paths = data_paths::observe(&snapshot, view).await?;
        }
    } else if let Some(provider_id) = &object.spec.provider_id {
        snapshot.settings = settings::observe(&machines.fingerprints, view).await?;
        observe_update(machines, &mut snapshot, view).await?;
        observe_preload(machines, &mut snapshot, view).await?;
        connect(&mut snapshot, view);
        if let Some(workload) = &snapshot.workload {
            let linked = workload.nodes_with(provider_id).await?;
            snapshot.nodes = Some(if linked.is_empty() { workload.nodes().await? } else { linked });
        }
    } else if let Some(name) = snapshot.data_secret_name().map(str::to_owned) {
        match claim {
            Some(_) => observe_host(machines, &mut snapshot, view).await?,
            None => snapshot.pool = pool(view).await?,
        }
        let marker = snapshot.reading.as_ref().and_then(|reading| reading.marker().ok());
        let about_to_start = marker == Some(&Marker::Ours(Run::NotStarted));
        if claim.is_none() || marker == Some(&Marker::Clean) || about_to_start {
            snapshot.bootstrap_data = view.user_secret(&name).await?;
        }
        if marker == Some(&Marker::Clean) {
            snapshot.data_paths = data_paths::observe(&snapshot, view).await?;
        }
        if about_to_start {
            snapshot.settings = settings::observe(&machines.fingerprints, view).await?;
            snapshot.installation = machines.installations.observe(&snapshot, &machines.runs, view).await?;
            snapshot.pool.hosts = view.list_all().await?;
            snapshot.siblings = view.list_all().await?;
            connect(&mut snapshot, view);
            if let Some(workload) = &snapshot.workload {
                snapshot.nodes = Some(workload.nodes().await?);
            }
        }
    }
    Ok(snapshot)
}

async fn observe_host(machines: &MachineController, snapshot: &mut Snapshot, view: &View) -> Result<()> {
    let (Some(host), Some(claim)) = (snapshot.host.as_deref(), &snapshot.object.spec.claim) else { return Ok(()) };
    let free = choose::is_free(host) && !claim.has_started();
    if !free && !host.is_held_by(&claim.id) {
        machines.runs.forget(&*snapshot.object);
        return Ok(());
    }
    let secret = view.user_secret(&host.spec.credentials_ref.name).await?;
    let access = HostAccess::new(&*snapshot.object, host, secret.as_deref(), Some(&claim.id), view.waker());
    let reading = machines.runs.inspect(&access, true).await;

    // The host's status may be minutes old. It should not go on offering a host that is unfit, nor keep facts that
    // the run has changed.
    let marker = reading.marker().ok();
    let passes = reading.result.as_ref().is_ok_and(|inspection| choose::passes(snapshot, host, inspection));
    if (free && !passes) || marker == Some(&Marker::Ours(Run::Succeeded)) {
        machines.checks.expire(host);
    }
    (snapshot.access, snapshot.reading) = (Some(access), Some(reading));
    Ok(())
}

async fn observe_update(machines: &MachineController, snapshot: &mut Snapshot, view: &View) -> Result<()> {
    let (object, current) = (snapshot.object.clone(), snapshot.machine.as_deref().and_then(update::current));
    let (Some((operation, update)), Some(host), Some(claim)) = (current, snapshot.host.clone(), &object.spec.claim)
    else {
        machines.runs.forget(&*object);
        return Ok(());
    };
    snapshot.steps_name = view.provider(&update.config).await?.and_then(|config| config.data_secret_name());
    // Once they have begun, only the host knows of the steps.
    if !host.is_held_by(&claim.id) || (snapshot.steps_name.is_none() && operation.stage != Stage::Running) {
        return Ok(());
    }
    let secret = view.user_secret(&host.spec.credentials_ref.name).await?;
    let access =
        HostAccess::new(&*object, &host, secret.as_deref(), Some(&claim.id), view.waker()).for_run(&operation.id);
    let reading = machines.runs.inspect(&access, true).await;
    let is_to_start = matches!(reading.marker(), Ok(Marker::Ours(Run::NotStarted | Run::Interrupted { .. })));
    (snapshot.access, snapshot.reading) = (Some(access), Some(reading));
    if let Some(name) = snapshot.steps_name.clone().filter(|_| is_to_start) {
        snapshot.bootstrap_data = view.user_secret(&name).await?;
        if update.upgrades || update.applies_edits {
            snapshot.installation = machines.installations.observe(snapshot, &machines.runs, view).await?;
        }
        // The cache may not show yet that the update has been called off.
        if let Some(machine) = snapshot.machine.as_deref().filter(|_| operation.stage == Stage::Running) {
            view.confirm(machine).await?;
        }
    }
    Ok(())
}

async fn observe_preload(machines: &MachineController, snapshot: &mut Snapshot, view: &View) -> Result<()> {
    snapshot.preload = machines.preloads.observe(snapshot, view).await?;
    if let Some(host) =
        snapshot.held_host().filter(|_| snapshot.preload.as_ref().is_some_and(|it| it.is_due(view.now())))
    {
        let secret = view.user_secret(&host.spec.credentials_ref.name).await?;
        snapshot.access =
            Some(HostAccess::new(&*snapshot.object, host, secret.as_deref(), host.claim_id(), view.waker()));
    }
    Ok(())
}

/// `None` also where hosts serve a Cluster whose endpoint comes from another provider.
pub async fn ssh_cluster(view: &View) -> Result<Option<Arc<SSHCluster>>> {
    match view.cluster().and_then(|cluster| cluster.spec.infrastructure_ref.clone()).filter(|it| it.is::<SSHCluster>())
    {
        Some(reference) => view.get(&reference.name).await,
        None => Ok(None),
    }
}

pub async fn control_plane(snapshot: &Snapshot, view: &View) -> Result<Option<ProviderObject>> {
    let reference = snapshot.cluster.as_ref().and_then(|cluster| cluster.spec.control_plane_ref.as_ref());
    match reference.filter(|it| it.is::<KubeadmControlPlane>()) {
        Some(reference) => view.provider(reference).await,
        None => Ok(None),
    }
}

pub async fn pool(view: &View) -> Result<Pool> {
    let (clusters, infrastructure) = (view.list_all::<Cluster>().await?, view.list_all::<SSHCluster>().await?);
    // A Cluster that is new or paused has not copied its SSHCluster's endpoint yet.
    let of_clusters = clusters.iter().filter_map(|cluster| endpoint::of(cluster));
    let endpoints = of_clusters.chain(infrastructure.iter().filter_map(|cluster| cluster.endpoint_host()));
    let mut hosts = view.list_all::<SSHHost>().await?;
    hosts.retain(|host| host.spec.claim.is_some() || view.is_in_shard(&**host));
    Ok(Pool { endpoints: endpoints.map(str::to_owned).collect(), hosts })
}

fn connect(snapshot: &mut Snapshot, view: &View) {
    if let Some(Workload::Connected(connection)) = snapshot.cluster.as_ref().map(|cluster| view.workload(cluster)) {
        snapshot.workload = Some(connection);
    }
}
