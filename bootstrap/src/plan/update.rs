//! The config of an update in place: its data are the steps, and it goes with them when the update is over.

use rudderpost_api::MetaExt;
use rudderpost_api::secrets::Purpose;
use rudderpost_runtime::{Outcome, Target};

use super::create::{data_secret, refused, secret_values, waiting};
use super::{Action, Plan};
use crate::observe::Snapshot;
use crate::render::update::{self, Server};
use crate::render::{Input, Role};

/// Returns the name to announce.
pub fn plan<'a>(plan: &mut Plan, snapshot: &'a Snapshot) -> Option<&'a str> {
    if snapshot.machine.is_none() {
        plan.act(Action::Delete(Target::of(&*snapshot.config).into()));
    } else if let Some(data) = &snapshot.data {
        return Some(data.name());
    } else if let Err(outcome) = write_steps(plan, snapshot) {
        plan.block(&outcome);
    }
    None
}

fn write_steps(plan: &mut Plan, snapshot: &Snapshot) -> Result<(), Outcome> {
    let (config, Snapshot { machine: Some(machine), cluster: Some(cluster), materials: Some(materials), .. }) =
        (&*snapshot.config, snapshot)
    else {
        return Err(waiting("WaitingForCluster", "Waiting for the Machine's Cluster to exist".into()));
    };
    let Some((id, update)) = machine.operation().and_then(|it| Some((it.id, it.update?))) else { return Ok(()) };
    let (Some(running), Some(node)) = (&snapshot.running, machine.node_name()) else {
        return Err(waiting(
            "WaitingForMachine",
            format!("Machine {} lacks its KubeadmConfig or its Node", machine.name()),
        ));
    };
    let (secrets, trusted) =
        (secret_values(config, materials)?, materials.cluster_secrets.certificates(Purpose::ClusterCa));
    let input = Input {
        spec: &config.spec,
        cluster,
        version: &update.version,
        control_plane_version: materials.control_plane_version.as_ref(),
        // The server has its keys already.
        role: Role::JoinWorker(&trusted.map_err(Outcome::Stalled)?),
        token: None,
        secrets: &secrets,
    };
    let server =
        Server { id: &id, update: &update, node, is_control_plane: machine.is_control_plane(), spec: &running.spec };
    let steps = update::steps(&input, &server).map_err(|error| refused(config, error))?;
    plan.act(data_secret(config, cluster, &steps, None));
    Ok(())
}
