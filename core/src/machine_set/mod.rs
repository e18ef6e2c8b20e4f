//! A MachineSet keeps its number of Machines.

mod apply;

mod edits;
mod names;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::core::{Cluster, Machine, MachineSet};
use rudderpost_api::{Conditioned, MetaExt, finalizers};
use rudderpost_machines as machines;
use rudderpost_machines::health::HealthCheckState;
use rudderpost_machines::local_data::RemovalGuard;
use rudderpost_runtime::{Change, Controller, NewObject, Plan, Result, Target, View, Writer};

use self::names::Names;
pub use self::plan::{desired, is_incoming, is_retired, members, spare_machines_with_data};
use crate::creation::{Providers, Sources};
use crate::remediation;

pub struct MachineSetController;

pub struct Snapshot {
    set: Arc<MachineSet>,
    cluster: Option<Arc<Cluster>>,
    /// The Machines that the set controls, and those that it should adopt.
    members: Vec<Member>,
    sources: Sources,
    names: Names,
    /// Only for a set that remediates by itself, having no deployment.
    oversight: Option<HealthCheckState>,
    guard: RemovalGuard,
}

struct Member {
    machine: Arc<Machine>,
    providers: Providers,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Update(Change),
    Grant(Change),
    /// A Machine and then its provider objects.
    CreateMachine(String),
    /// A provider object that a Machine still lacks.
    Complete(Box<NewObject>),
    Delete(Target),
}

impl remediation::Actions for Action {
    const GRANT: fn(Change) -> Self = Self::Grant;
    const UPDATE: fn(Change) -> Self = Self::Update;
    const DELETE: fn(Target) -> Self = Self::Delete;
}

impl Controller for MachineSetController {
    type Kind = MachineSet;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE_SET);
    const COALESCE: Duration = Duration::from_millis(50);

    fn cluster_name(set: &MachineSet) -> Option<&str> {
        Some(&set.spec.cluster_name)
    }

    /// A deployment waits for its sets to catch up with each new size.
    fn is_progress(before: &MachineSet, after: &MachineSet) -> bool {
        machines::is_progress(before, after) && before.observed_generation().or(Some(1)) == after.observed_generation()
    }

    async fn observe(&self, set: Arc<MachineSet>, view: &View) -> Result<Snapshot> {
        observe::observe(set, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachineSet, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Update(change) => writer.change(&change).await,
            Action::Grant(change) => writer.grant(&change).await,
            Action::CreateMachine(name) => apply::create_machine(snapshot, &name, writer).await,
            Action::Complete(new) => writer.create_any(&new).await,
            Action::Delete(target) => {
                if !snapshot.set.is_deleting() {
                    snapshot.guard.confirm(&target, snapshot.members.iter().map(|member| &*member.machine)).await?;
                }
                writer.delete(&target).await
            }
        }
    }
}
