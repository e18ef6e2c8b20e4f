//! Stands in for the SSHMachine controller. It chooses and releases hosts as that does, and runs nothing on them.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE, STALLED};
use rudderpost_api::core::Machine;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Change, Controller, Error, Plan, Result, View, Writer, metadata};

use crate::api::{KEPT_FOR, MACHINE_FINALIZER, MachineClaim, SSHHost, SSHMachine};
use crate::controllers::machine::{
    Action, MachinePlan, Snapshot, choose, data_paths, observe, plan, provisioned, release, succession,
};

pub struct StandIn;

impl Controller for StandIn {
    type Kind = SSHMachine;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(MACHINE_FINALIZER);

    async fn observe(&self, object: Arc<SSHMachine>, view: &View) -> Result<Snapshot> {
        let mut snapshot = Snapshot { object: object.clone(), cluster: view.cluster(), ..Default::default() };
        if let Some(name) = object.owner_name::<Machine>() {
            snapshot.machine = view.get(name).await?;
        }
        if let Some(claim) = &object.spec.claim {
            snapshot.host = view.get(&claim.host).await?;
        }
        if object.spec.provider_id.is_none() && snapshot.held_host().is_none() {
            (snapshot.pool, snapshot.ssh_cluster) = (observe::pool(view).await?, observe::ssh_cluster(view).await?);
        }
        if object.is_deleting() && snapshot.held_host().is_some() {
            snapshot.data_paths = data_paths::observe(&snapshot, view).await?;
        }
        Ok(snapshot)
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> MachinePlan {
        let object = &*snapshot.object;
        let mut plan = Plan::new(object);
        if object.is_deleting() {
            match snapshot.held_host() {
                Some(host) => release::give_back(&mut plan, snapshot, host, succession::successor(snapshot, host)),
                None => plan.release = true,
            }
        } else if let Some(stalled) = object.condition(STALLED) {
            plan.stall(&stalled.reason, &stalled.message);
        } else if let Some(host) = snapshot.held_host() {
            provision(&mut plan, host);
        } else if object.spec.provider_id.is_none() {
            claim(&mut plan, snapshot, now);
        }
        plan
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::ChangeHost(change) => writer.change(&change).await,
            _ => Err(Error::other("a simulated rollout cannot run anything on a host")),
        }
    }
}

fn claim(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) {
    let Some((machine, cluster)) = snapshot.machine.as_deref().zip(snapshot.cluster.as_deref()) else { return };
    if machine.is_deleting() {
        return plan.set(Condition::plain(BOOTSTRAP_WITHHELD, true));
    }
    if machine.spec.bootstrap.data().is_none() || !cluster.infrastructure_provisioned() {
        return;
    }
    let host = match choose::choose(snapshot, machine, cluster, now) {
        Ok(host) => host,
        Err(no_host) => {
            let blocker = no_host.blocker(snapshot.object.name());
            return plan.wait_with(CAPACITY_AVAILABLE, false, &blocker.reason, blocker.message);
        }
    };
    let name = snapshot.object.name();
    plan.object.spec.claim = Some(MachineClaim { id: name.into(), host: host.name().into(), started: Some(true) });
    let change = Change::of(host, |host| {
        host.spec.claim = Some(plan::host_claim(name, snapshot, cluster, host));
        metadata::remove_annotation(&mut host.metadata, KEPT_FOR);
    });
    plan.actions.extend(change.map(Action::ChangeHost));
    plan.set(Condition::plain(CAPACITY_AVAILABLE, true));
}

fn provision(plan: &mut MachinePlan, host: &SSHHost) {
    let spec = &mut plan.object.spec;
    spec.provider_id = spec.provider_id.take().or_else(|| spec.claim.as_ref().map(MachineClaim::provider_id));
    provisioned::report(plan, host, host.facts());
}
