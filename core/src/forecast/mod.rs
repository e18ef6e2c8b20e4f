//! Core's part in a rehearsal. Clusters, MachineDeployments and MachineSets have their real controllers.

mod machine;

use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachinePool, MachineSet};
use rudderpost_api::meta::ObjectRef;
use rudderpost_machines::forecast::{MachineForecast, OwnerForecast};
use rudderpost_runtime::rehearsal::Rehearsal;
use rudderpost_runtime::{Outcome, Result};
use serde_json::json;

use crate::fleet_upgrade::FleetUpgradeController;
pub use crate::machine_deployment::FastForward;
use crate::topology::Topologies;
use crate::{cluster, machine_deployment, machine_set};

/// Call it after the providers'.
pub async fn register_controllers(rehearsal: &mut Rehearsal, leaps: &FastForward) -> Result<()> {
    let played = rehearsal.kinds();
    assume_providers(rehearsal).await?;
    rehearsal.add_stand_in(machine::SimulatedMachines { played });
    rehearsal.add_overseer(FleetUpgradeController { ignores_waves: true });
    rehearsal.add_overseer(cluster::ClusterController(Topologies::ignoring_waves()));
    rehearsal.add(leaps.clone());
    rehearsal.add(machine_set::MachineSetController);
    Ok(())
}

/// A provider that has no part in the rehearsal is taken to have done all that it is asked. Says whether that is news.
pub async fn assume_providers(rehearsal: &Rehearsal) -> Result<bool> {
    let (played, before) = (rehearsal.kinds(), rehearsal.writes());
    let is_absent = |reference: &&ObjectRef| !played.contains(&reference.group_kind());
    for cluster in rehearsal.view().list_all::<Cluster>().await? {
        // Each status is in the words of both contracts.
        if let Some(reference) = cluster.spec.infrastructure_ref.as_ref().filter(is_absent) {
            rehearsal.patch(reference, &json!({"status": {"ready": true, "initialization": {"provisioned": true}}}))?;
        }
        if let Some(reference) = cluster.spec.control_plane_ref.as_ref().filter(is_absent) {
            let version = rehearsal.object(reference).map(|it| it.data["spec"]["version"].clone());
            let done = json!({"controlPlaneInitialized": true});
            let status = json!({"initialized": true, "initialization": done, "version": version, "versions": null});
            rehearsal.patch(reference, &json!({"status": status}))?;
        }
    }
    for pool in rehearsal.view().list_all::<MachinePool>().await? {
        rehearsal.patch(&ObjectRef::to::<MachinePool>(pool.name()), &json!({"status": {"versions": null}}))?;
    }
    Ok(rehearsal.writes() > before)
}

/// Of each MachineDeployment, and of each MachineSet and Machine that has no owner.
pub async fn owner_forecasts(rehearsal: &Rehearsal) -> Result<Vec<OwnerForecast>> {
    let (view, mut owner_forecasts) = (rehearsal.view(), Vec::new());
    let followed = async |owner: &ObjectRef, cluster: &str| -> Result<Option<ObjectRef>> {
        let cluster =
            view.get::<Cluster>(cluster).await?.filter(|_| rehearsal.has_waited(owner, "PreflightCheckFailed"));
        Ok(cluster.and_then(|cluster| cluster.spec.control_plane_ref.clone()))
    };
    for deployment in view.list_all::<MachineDeployment>().await?.iter().filter(|it| !it.is_deleting()) {
        let (owner, cluster) = (ObjectRef::to::<MachineDeployment>(deployment.name()), &deployment.spec.cluster_name);
        let own = machine_deployment::outlook(deployment, &rehearsal.view_in(cluster).await?).await;
        let own =
            own.unwrap_or_else(|error| OwnerForecast { unreadable: Some(error.to_string()), ..Default::default() });
        let (followed, outcome) = (followed(&owner, cluster).await?, Outcome::of(&**deployment));
        owner_forecasts.push(OwnerForecast { owner, cluster: cluster.clone(), outcome, followed, ..own });
    }
    for set in view.list_all::<MachineSet>().await?.iter().filter(|it| it.controller().is_none() && !it.is_deleting()) {
        let (owner, cluster) = (ObjectRef::to::<MachineSet>(set.name()), &set.spec.cluster_name);
        let members = machine_set::members(set, view.list(cluster).await?);
        owner_forecasts.push(OwnerForecast {
            cluster: cluster.clone(),
            desired: machine_set::desired(set, &members),
            machines: members.into_iter().map(MachineForecast::current).collect(),
            outcome: Outcome::of(&**set),
            followed: followed(&owner, cluster).await?,
            owner,
            ..Default::default()
        });
    }
    let alone = |machine: Arc<Machine>| OwnerForecast {
        owner: ObjectRef::to::<Machine>(machine.name()),
        cluster: machine.spec.cluster_name.clone(),
        desired: 1,
        outcome: Outcome::of(&*machine),
        machines: vec![MachineForecast::current(machine)],
        ..Default::default()
    };
    let machines = view.list_all::<Machine>().await?.into_iter();
    owner_forecasts.extend(machines.filter(|it| it.controller().is_none() && !it.is_deleting()).map(alone));
    Ok(owner_forecasts)
}
