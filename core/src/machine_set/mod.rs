//! A MachineSet keeps its number of Machines.

mod apply;
mod delete_order;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachineSet};
use rudderpost_api::finalizers;
use rudderpost_runtime::machines::Naming;
use rudderpost_runtime::{Change, Controller, NewObject, Plan, Result, Target, View, Writer};

pub use self::delete_order::{Standing, standing};

pub struct MachineSetController;

pub struct Snapshot {
    set: Arc<MachineSet>,
    cluster: Option<Arc<Cluster>>,
    /// The Machines that the set controls, and those that it should adopt.
    members: Vec<Member>,
    templates: Providers,
}

struct Member {
    machine: Arc<Machine>,
    providers: Providers,
}

/// A Machine's two provider objects, or their templates, as far as they exist.
#[derive(Default)]
struct Providers {
    infrastructure: Option<ProviderObject>,
    config: Option<ProviderObject>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Update(Change),
    /// A Machine and then its provider objects.
    CreateMachine(Naming),
    /// A provider object that a Machine still lacks.
    Complete(Box<NewObject>),
    Delete(Target),
}

impl Controller for MachineSetController {
    type Kind = MachineSet;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE_SET);
    const COALESCE: Duration = Duration::from_millis(300);

    fn cluster_name(set: &MachineSet) -> Option<&str> {
        Some(&set.spec.cluster_name)
    }

    async fn observe(&self, set: Arc<MachineSet>, view: &View) -> Result<Snapshot> {
        observe::observe(set, view).await
    }

    fn plan(snapshot: &Snapshot, _: Timestamp) -> Plan<MachineSet, Action> {
        plan::plan(snapshot)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Update(change) => writer.change(&change).await,
            Action::CreateMachine(naming) => apply::create_machine(snapshot, &naming, writer).await,
            Action::Complete(new) => writer.create_any(&new).await.map(drop),
            Action::Delete(target) => writer.delete(&target).await,
        }
    }
}
