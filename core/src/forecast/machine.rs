//! Stands in for the Machine controller, the bootstrap provider and the kubelet. Each start, drain and update succeeds
//! at once. What has failed or is unhealthy already stays so.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::annotations::{CLONED_FROM_NAME, PRE_TERMINATE_HOOK_PREFIX};
use rudderpost_api::condition::{
    AVAILABLE, CAPACITY_AVAILABLE, DELETING, INFRASTRUCTURE_READY, NODE_HEALTHY, NODE_READY, Polarity, READY, STALLED,
};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::PRE_TERMINATE_HOOK;
use rudderpost_api::core::{Cluster, Machine, NodeRef, WAITING_FOR_PRE_TERMINATE_HOOK};
use rudderpost_api::operation::{LAST_UPDATE, OPERATION, Operation, Stage, Update};
use rudderpost_api::{Condition, Conditioned, MetaExt, ProviderId, finalizers, labels};
use rudderpost_runtime::{Change, Controller, Outcome, Plan, Result, Target, View, Writer, metadata};
use serde_json::json;

use crate::creation::Providers;
use crate::ownership::{deleting, join_cluster};

pub struct SimulatedMachines {
    /// The kinds of infrastructure machines that find a server by themselves. Any other gets one at once.
    pub played: BTreeSet<String>,
}

pub struct Snapshot {
    machine: Arc<Machine>,
    cluster: Option<Arc<Cluster>>,
    providers: Providers,
    /// The bootstrap config of its update.
    staged: Option<ProviderObject>,
    is_server_played: bool,
}

pub enum Action {
    Change(Change),
    Delete(Target),
}

type MachinePlan = Plan<Machine, Action>;

impl Controller for SimulatedMachines {
    type Kind = Machine;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = Some(finalizers::MACHINE);

    fn cluster_name(machine: &Machine) -> Option<&str> {
        Some(&machine.spec.cluster_name)
    }

    async fn observe(&self, machine: Arc<Machine>, view: &View) -> Result<Snapshot> {
        let staged = match machine.operation().and_then(|operation| operation.update) {
            Some(update) => view.provider(&update.config).await?,
            None => None,
        };
        let is_server_played = self.played.contains(&machine.spec.infrastructure_ref.group_kind());
        let providers = Providers::observe(&machine.spec, view).await?;
        Ok(Snapshot { machine, cluster: view.cluster(), providers, staged, is_server_played })
    }

    fn plan(snapshot: &Snapshot, _: Timestamp) -> MachinePlan {
        let machine = &*snapshot.machine;
        let mut plan = Plan::new(machine);
        if machine.is_deleting() {
            leave(&mut plan, snapshot);
        } else if let Some(operation) = machine.operation() {
            match operation.update.as_ref().filter(|_| operation.stage != Stage::Failed) {
                Some(update) => finish_update(&mut plan, snapshot, &operation, update),
                None if operation.stage == Stage::Verifying => end_operation(&mut plan, &operation),
                // Whoever has asked for it decides when it ends.
                None => keep_stall(&mut plan),
            }
        } else if machine.node_name().is_some() || machine.is_true(STALLED) {
            keep_stall(&mut plan);
        } else if let Some(cluster) = join_cluster(&mut plan, &machine.spec.cluster_name, snapshot.cluster.as_deref()) {
            start(&mut plan, snapshot, cluster);
        }
        plan
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Change(change) => writer.change(&change).await,
            Action::Delete(target) => writer.delete(&target).await,
        }
    }
}

fn keep_stall(plan: &mut MachinePlan) {
    if let Some(stalled) = plan.object.condition(STALLED).cloned() {
        plan.stall(&stalled.reason, stalled.message);
    }
}

fn start(plan: &mut MachinePlan, snapshot: &Snapshot, cluster: &Cluster) {
    let (machine, name) = (&*snapshot.machine, snapshot.machine.name());
    let Some(server) = &snapshot.providers.infrastructure else {
        return plan.wait("WaitingForInfrastructure", format!("{} does not exist", machine.spec.infrastructure_ref));
    };
    let owned = Change::of_provider(server, |meta| {
        metadata::set_controller(meta, machine);
        metadata::set_label(meta, labels::CLUSTER_NAME, cluster.name());
    });
    plan.actions.extend(owned.map(Action::Change));
    if !cluster.infrastructure_provisioned() {
        let message = format!("Waiting for the infrastructure of Cluster {}", cluster.name());
        return plan.wait("WaitingForClusterInfrastructure", message);
    }
    if machine.spec.bootstrap.data().is_none() {
        if !machine.is_control_plane() && !cluster.control_plane_initialized() {
            let message = format!("Workers join once the control plane of Cluster {} is up", cluster.name());
            return plan.wait("WaitingForControlPlane", message);
        }
        plan.object.spec.bootstrap.data_secret_name = Some(name.into());
    }
    plan.conditions.extend(server.condition(CAPACITY_AVAILABLE).cloned());
    if snapshot.is_server_played && !server.provisioned() {
        return plan.block(&Outcome::of(server));
    }
    let id = server.provider_id().unwrap_or_else(|| ProviderId::new(format!("rehearsal://{name}")));
    plan.object.spec.provider_id.get_or_insert(id);
    plan.status().node_ref = Some(NodeRef { name: name.into() });
    plan.status().failure_domain = server.failure_domain();
    serve(plan);
    // A control plane's gates are the health of its components.
    for gate in &machine.spec.readiness_gates {
        plan.set(Condition::plain(&gate.condition_type, gate.polarity != Some(Polarity::Negative)));
    }
}

fn finish_update(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, update: &Update) {
    match (&snapshot.providers.config, &snapshot.staged) {
        _ if operation.stage == Stage::Verifying => {}
        (Some(own), Some(staged)) => {
            let change = Change::of_provider_spec(own, staged.field("/spec").unwrap_or(json!({})), |meta| {
                metadata::set_annotation(meta, LAST_UPDATE, &operation.id);
                if let Some(template) = staged.object.annotation(CLONED_FROM_NAME) {
                    metadata::set_annotation(meta, CLONED_FROM_NAME, template);
                }
            });
            plan.actions.extend(change.map(Action::Change));
        }
        _ => return,
    }
    rudderpost_machines::updates::note_success(&mut plan.object, &operation.id, update);
    let status = plan.status();
    status.node_info.iter_mut().for_each(|info| info.kubelet_version = update.version.to_string());
    status.certificates_expiry_date.take_if(|_| update.renews || update.upgrades);
    end_operation(plan, operation);
}

fn serve(plan: &mut MachinePlan) {
    for type_ in [INFRASTRUCTURE_READY, NODE_READY, NODE_HEALTHY, READY, AVAILABLE] {
        plan.set(Condition::plain(type_, true));
    }
}

fn end_operation(plan: &mut MachinePlan, operation: &Operation) {
    metadata::remove_annotation(&mut plan.object.metadata, OPERATION);
    // An operation that is really under way has taken it out of service.
    if operation.was_ready || plan.object.is_true(NODE_READY) {
        serve(plan);
    }
}

fn leave(plan: &mut MachinePlan, Snapshot { machine, providers, .. }: &Snapshot) {
    if machine.annotation(PRE_TERMINATE_HOOK).is_some() {
        // The control plane goes on only once it has the last hook.
        let is_users = |key: &str| key.starts_with(PRE_TERMINATE_HOOK_PREFIX) && key != PRE_TERMINATE_HOOK;
        plan.object.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| !is_users(key)));
        return deleting(plan, WAITING_FOR_PRE_TERMINATE_HOOK, "Waiting for the control plane's hook".into());
    }
    plan.actions.extend(providers.iter().map(|object| Action::Delete(Target::provider(object))));
    match &providers.infrastructure {
        Some(server) => deleting(plan, DELETING, format!("Waiting for {} to be deleted", server.reference())),
        None => plan.release = true,
    }
}
