//! A MachineDeployment keeps one MachineSet for its current template, and moves its replicas there from earlier ones.

mod decision;
mod in_place;
mod leap;
mod observe;
mod outlook;
mod pace;
mod plan;
mod progress;
mod rolling;
mod sets;
mod sizes;
mod status;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::{MetaExt, finalizers};
use rudderpost_machines as machines;
use rudderpost_machines::health::HealthCheckState;
use rudderpost_machines::local_data::RemovalGuard;
use rudderpost_runtime::{Change, Controller, Created, Error, NewObject, Plan, Result, Target, View, Writer};

pub use self::leap::FastForward;
pub use self::outlook::outlook;
pub use self::sets::{differences, revision};
use crate::creation::{Providers, Sources};
use crate::remediation;

type DeploymentPlan = Plan<MachineDeployment, Action>;

pub struct MachineDeploymentController;

pub struct Snapshot {
    deployment: Arc<MachineDeployment>,
    cluster: Option<Arc<Cluster>>,
    /// The sets that it controls or should adopt, oldest first.
    sets: Vec<Arc<MachineSet>>,
    /// Their Machines. Decisions count these, never a set's status, which lags.
    machines: Vec<Arc<Machine>>,
    /// For the set that creates Machines.
    sources: Sources,
    /// During a rollout: each Machine's provider objects, and the Machines whose update has its bootstrap config.
    providers: BTreeMap<String, Providers>,
    staged: BTreeSet<String>,
    /// If a health check has asked for a remediation.
    oversight: Option<HealthCheckState>,
    /// During a rollout: why the Machines' conditions may be out of date.
    outage: Option<String>,
    guard: RemovalGuard,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Create(Box<MachineSet>),
    Update(Change),
    Grant(Change),
    /// The bootstrap config of an update.
    Stage(Box<NewObject>),
    Delete(Target),
}

impl remediation::Actions for Action {
    const GRANT: fn(Change) -> Self = Self::Grant;
    const UPDATE: fn(Change) -> Self = Self::Update;
    const DELETE: fn(Target) -> Self = Self::Delete;
}

impl Controller for MachineDeploymentController {
    type Kind = MachineDeployment;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE_DEPLOYMENT);
    const COALESCE: Duration = Duration::from_millis(50);

    fn cluster_name(deployment: &MachineDeployment) -> Option<&str> {
        Some(&deployment.spec.cluster_name)
    }

    fn is_progress(before: &MachineDeployment, after: &MachineDeployment) -> bool {
        machines::is_progress(before, after)
    }

    async fn observe(&self, deployment: Arc<MachineDeployment>, view: &View) -> Result<Snapshot> {
        observe::observe(deployment, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachineDeployment, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Create(set) => match writer.create(&*set).await? {
                Created::Existing(other) if !other.is_controlled_by(&*snapshot.deployment) => Err(Error::other(
                    format!("MachineSet {} exists but is not this MachineDeployment's; delete it", other.name()),
                )),
                _ => Ok(()),
            },
            Action::Update(change) => writer.change(&change).await,
            Action::Grant(change) => writer.grant(&change).await,
            Action::Stage(config) => writer.create_any(&config).await,
            Action::Delete(target) => {
                snapshot.guard.confirm(&target, snapshot.machines.iter().map(Arc::as_ref)).await?;
                writer.delete(&target).await
            }
        }
    }
}
