//! Deletes a cluster from the outside in: workers, then the control plane, then the infrastructure.

use std::sync::Arc;

use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::meta::{ObjectRef, group_of};
use rudderpost_api::{MetaExt, group};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Object, Plan, Target};

use super::{Action, Snapshot};
use crate::ownership::{deleting, is_orphaning};
use crate::provider::Referenced;

const CONTROL_PLANE_REASON: &str = "WaitingForControlPlaneDeletion";

pub fn has_workers(
    deployments: &[Arc<MachineDeployment>],
    sets: &[Arc<MachineSet>],
    machines: &[Arc<Machine>],
) -> bool {
    !deployments.is_empty() || !sets.is_empty() || machines.iter().any(|machine| !machine.is_control_plane())
}

pub fn former_control_plane(cluster: &Cluster, machines: &[Arc<Machine>]) -> Option<ObjectRef> {
    let members = machines.iter().filter(|machine| cluster.is_deleting() && machine.is_control_plane());
    let mut controllers = members.filter_map(|machine| machine.controller()).map(|owner| ObjectRef {
        api_group: group_of(&owner.api_version).to_owned(),
        kind: owner.kind.clone(),
        name: owner.name.clone(),
    });
    controllers.find(|it| it.api_group != group::CORE && Some(it) != cluster.spec.control_plane_ref.as_ref())
}

/// The `orphan` finalizer may be gone before any pass sees it. What it leaves is a provisioned Cluster that owns none
/// of its providers' objects.
fn was_orphaned(Snapshot { cluster, infrastructure, control_plane, .. }: &Snapshot) -> bool {
    let present: Vec<&Referenced> =
        infrastructure.iter().chain(control_plane).filter(|it| it.object().is_some()).collect();
    cluster.infrastructure_provisioned() && !present.is_empty() && present.iter().all(|it| it.lacks_owner::<Cluster>())
}

pub fn plan(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot) {
    if is_orphaning(&snapshot.cluster.metadata) {
        return deleting(plan, "WaitingForOrphaning", "Waiting for the Cluster's objects to be orphaned".into());
    }
    if was_orphaned(snapshot) {
        plan.release = true;
        return;
    }
    let Snapshot { deployments, sets, pools, machines, .. } = snapshot;
    if has_workers(deployments, sets, machines) || !pools.is_empty() {
        let workers: Vec<_> = machines.iter().filter(|machine| !machine.is_control_plane()).cloned().collect();
        let left = [
            delete_all(plan, deployments),
            delete_all(plan, sets),
            delete_all(plan, pools),
            delete_all(plan, &workers),
        ];
        let left: Vec<String> = left.into_iter().flatten().collect();
        return deleting(plan, "WaitingForWorkersDeletion", format!("Waiting for the deletion of {}", left.join("; ")));
    }
    if [&snapshot.control_plane, &snapshot.former_control_plane]
        .into_iter()
        .any(|it| delete_provider(plan, it, CONTROL_PLANE_REASON))
    {
        return;
    }
    if let Some(left) = delete_all(plan, machines) {
        return deleting(plan, CONTROL_PLANE_REASON, format!("Waiting for the deletion of {left}"));
    }
    plan.release = !delete_provider(plan, &snapshot.infrastructure, "WaitingForInfrastructureDeletion");
}

/// Deletes those that have no controller to do it, and names all that are left.
fn delete_all<K: Object>(plan: &mut Plan<Cluster, Action>, objects: &[Arc<K>]) -> Option<String> {
    let ours = objects.iter().filter(|object| !object.is_deleting() && object.controller().is_none());
    plan.actions.extend(ours.map(|object| Action::Delete(Target::of(&**object))));
    let names: Vec<&str> = objects.iter().map(|object| object.name()).collect();
    (!names.is_empty()).then(|| name_list(&K::kind(&()), &names))
}

/// Says whether the object is still there.
fn delete_provider(plan: &mut Plan<Cluster, Action>, referenced: &Option<Referenced>, reason: &str) -> bool {
    let Some((referenced, object)) = referenced.as_ref().and_then(|it| Some((it, it.object()?))) else { return false };
    if !object.object.is_deleting() {
        plan.act(Action::Delete(Target::provider(object)));
    }
    deleting(plan, reason, referenced.waiting_for("be deleted"));
    true
}
