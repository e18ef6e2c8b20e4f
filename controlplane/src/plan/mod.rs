//! Decides a control plane's next step.

mod deletion;
mod first_machine;
mod health;
mod members;
mod outdated;
mod status;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::bootstrap::CERTIFICATES_AVAILABLE;
use rudderpost_api::controlplane::{INITIALIZED_ANNOTATION, KubeadmControlPlane, NEXT_MACHINE_ANNOTATION};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::certificates::{self, Keys, Kubeconfig, Task};
use rudderpost_runtime::{Change, NewObject, Target, metadata};

use crate::observe::{Snapshot, WorkloadState};

type Plan = rudderpost_runtime::Plan<KubeadmControlPlane, Action>;

/// How soon to look again after writes whose outcome is worth more than a status of its own.
const SETTLE: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug)]
pub enum Action {
    WriteSecret(Box<Task>),
    CreateMachine(Box<Machine>),
    Create(Box<NewObject>),
    Change(Box<Change>),
    Delete(Box<Target>),
}

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    let mut plan = Plan::new(&*snapshot.control_plane);
    if snapshot.control_plane.is_deleting() {
        deletion::plan(&mut plan, snapshot);
        status::report(&mut plan, snapshot, &snapshot.machines(), snapshot.was_initialized());
        return plan;
    }
    let Some(cluster) = &snapshot.cluster else {
        let name = snapshot.control_plane.name();
        plan.wait(
            "WaitingForCluster",
            format!("KubeadmControlPlane {name} is waiting for the Cluster that names it in spec.controlPlaneRef"),
        );
        return plan;
    };
    let initialized = is_initialized(snapshot);
    if initialized {
        metadata::set_annotation(&mut plan.object.metadata, INITIALIZED_ANNOTATION, "true");
    }
    if let Some(annotations) = plan.object.metadata.annotations.as_mut().filter(|_| !snapshot.members.is_empty()) {
        annotations.remove(NEXT_MACHINE_ANNOTATION);
    }
    // The largest odd number is always valid, and never asks for a Machine that is not there.
    plan.object.spec.replicas.get_or_insert(((snapshot.members.len() as i32 - 1) | 1).max(1));

    let mut machines = snapshot.machines();
    if let Some(message) = members::foreign(snapshot) {
        plan.stall("ForeignMachine", message);
    } else if !cluster.infrastructure_provisioned() {
        plan.wait(
            "WaitingForClusterInfrastructure",
            format!("Waiting for the infrastructure of Cluster {}", cluster.name()),
        );
    } else {
        let has_secrets = plan_secrets(&mut plan, snapshot, cluster, initialized, now);
        machines = members::plan(&mut plan, snapshot, cluster, initialized, now);
        if has_secrets && !initialized && !cluster.is_deleting() {
            first_machine::plan(&mut plan, snapshot, cluster, now);
        }
        if initialized {
            plan_size(&mut plan, snapshot);
        }
    }
    status::report(&mut plan, snapshot, &machines, initialized);
    plan
}

/// A cluster that answers with kubeadm's configuration is initialised, unless its only host is about to be reset.
fn is_initialized(snapshot: &Snapshot) -> bool {
    let members = &snapshot.members;
    let all_going = !members.is_empty() && members.iter().all(|member| member.machine.is_deleting());
    snapshot.was_initialized() || (matches!(snapshot.workload, WorkloadState::Running { .. }) && !all_going)
}

/// Says whether the CAs and the kubeconfig are all there.
fn plan_secrets(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, initialized: bool, now: Timestamp) -> bool {
    let (owner, spec) = (&*snapshot.control_plane, snapshot.config_spec());
    change(plan, snapshot.secrets.plan_adoption(owner));
    let in_use = initialized || !snapshot.members.is_empty();
    let has_keys = match snapshot.secrets.plan_keys(&spec, owner, in_use, now) {
        Keys::Ready(_) => {
            plan.set(Condition::new(CERTIFICATES_AVAILABLE, true, "Available"));
            true
        }
        Keys::Generate(tasks) => {
            plan.actions.extend(tasks.into_iter().map(|task| Action::WriteSecret(Box::new(task))));
            settle(plan, now);
            return false;
        }
        Keys::Unusable(blocker) => {
            plan.set(Condition::new(CERTIFICATES_AVAILABLE, false, "NotAvailable").with_message(&blocker.message));
            plan.stall(&blocker.reason, blocker.message);
            false
        }
    };
    let Some(endpoint) = cluster.endpoint() else {
        let message = format!(
            "Cluster {} has no controlPlaneEndpoint; set it there or on its infrastructure cluster",
            cluster.name()
        );
        plan.wait("WaitingForEndpoint", message);
        return false;
    };
    match snapshot.secrets.plan_kubeconfig(&endpoint, owner, certificates::algorithm(&spec), now) {
        Kubeconfig::Current { renew_at } => renew_at.into_iter().for_each(|at| plan.wake(at)),
        Kubeconfig::Issue(task) => plan.act(Action::WriteSecret(task)),
        Kubeconfig::Unusable(blocker) => plan.stall(&blocker.reason, blocker.message),
    }
    has_keys
}

/// An initialised control plane keeps the Machines that it has.
fn plan_size(plan: &mut Plan, snapshot: &Snapshot) {
    let (name, current) = (snapshot.control_plane.name(), snapshot.members.len() as i32);
    let desired = plan.object.spec.replicas.unwrap_or(1);
    if current == 0 {
        let message = format!(
            "KubeadmControlPlane {name} was initialised and has no Machine left. A new one would start an empty \
             cluster, so none is made. Restore the Machines from a backup, or delete the Cluster and create it again"
        );
        plan.stall("ControlPlaneLost", message);
    } else if current != desired {
        let message = format!(
            "KubeadmControlPlane {name} asks for {desired} replicas and has {current}: adding or removing control-plane \
             Machines after the first is not supported yet. Set spec.replicas to {current}"
        );
        plan.stall("ScalingNotSupported", message);
    }
}

fn change(plan: &mut Plan, changes: impl IntoIterator<Item = Change>) {
    plan.actions.extend(changes.into_iter().map(|change| Action::Change(Box::new(change))));
}

/// Leaves the status to the pass that sees this one's writes.
fn settle(plan: &mut Plan, now: Timestamp) {
    plan.hold_status = true;
    plan.wake(now + SETTLE);
}

#[cfg(test)]
mod tests;
