//! A MachineDeployment keeps one MachineSet for its current template, and shares its replicas with earlier ones.

mod plan;
mod sets;
mod sizes;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::{MetaExt, finalizers};
use rudderpost_runtime::{Change, Controller, Created, Error, Plan, Result, Target, View, Writer};

pub use self::sets::differences;
use crate::ownership::{confirm_owner, observe_cluster};

pub struct MachineDeploymentController;

pub struct Snapshot {
    deployment: Arc<MachineDeployment>,
    cluster: Option<Arc<Cluster>>,
    /// The sets that it controls or should adopt, oldest first.
    sets: Vec<Arc<MachineSet>>,
    /// Their Machines. Decisions count these, never a set's status, which lags.
    machines: Vec<Arc<Machine>>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Create(Box<MachineSet>),
    Update(Change),
    Delete(Target),
}

impl Controller for MachineDeploymentController {
    type Kind = MachineDeployment;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE_DEPLOYMENT);
    const COALESCE: Duration = Duration::from_millis(300);

    fn cluster_name(deployment: &MachineDeployment) -> Option<&str> {
        Some(&deployment.spec.cluster_name)
    }

    async fn observe(&self, deployment: Arc<MachineDeployment>, view: &View) -> Result<Snapshot> {
        let cluster = &deployment.spec.cluster_name;
        let (mut sets, mut machines) =
            (sets::members(&deployment, view.list(cluster).await?), view.list::<Machine>(cluster).await?);
        // Earlier sets shrink to the Machines that they still have, so a Machine that the cache missed would be deleted.
        let has_earlier =
            sets.len() > 1 || sets.iter().any(|set| !differences(&deployment, set, Timestamp::now()).is_empty());
        if has_earlier || sets.is_empty() || deployment.is_deleting() {
            (sets, machines) =
                (sets::members(&deployment, view.list_live(cluster).await?), view.list_live(cluster).await?);
        }
        machines.retain(|machine| sets.iter().any(|set| machine.is_controlled_by(&**set)));
        if sets.iter().any(|set| set.controller().is_none()) {
            confirm_owner(view, &*deployment).await?;
        }
        Ok(Snapshot { cluster: observe_cluster(view, &*deployment).await?, deployment, sets, machines })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachineDeployment, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Create(set) => match writer.create(&*set).await? {
                Created::Existing(other) if !other.is_controlled_by(&*snapshot.deployment) => {
                    Err(Error::other(format!("the name of MachineSet {} is taken; delete that set", other.name())))
                }
                _ => Ok(()),
            },
            Action::Update(change) => writer.change(&change).await,
            Action::Delete(target) => writer.delete(&target).await,
        }
    }
}
