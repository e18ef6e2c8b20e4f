//! The Machines that exist: what reaches them without a rollout, their conditions, and the hook that holds them.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::{Gate, OWNER_REMEDIATED};
use rudderpost_api::controlplane::{KubeadmControlPlane, PRE_TERMINATE_HOOK};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::TemplateMetadata;
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_runtime::machines::up_to_date;
use rudderpost_runtime::{Change, conditions, metadata};

use super::{Plan, change, health, outdated};
use crate::observe::{Member, Snapshot};

/// Names a control-plane Machine that this control plane neither controls nor could adopt.
pub fn foreign(snapshot: &Snapshot) -> Option<String> {
    let control_plane = &*snapshot.control_plane;
    let wanted = &control_plane.spec.version;
    snapshot.members.iter().map(|member| &member.machine).find_map(|machine| {
        let by_kubeadm = machine.spec.bootstrap.config_ref.as_ref().is_some_and(|config| config.is::<KubeadmConfig>());
        let near = machine.spec.version.as_ref().is_some_and(|own| own.minor().abs_diff(wanted.minor()) <= 1);
        let cause = match machine.controller() {
            _ if machine.is_controlled_by(control_plane) => return None,
            Some(other) => format!("is controlled by {} {}", other.kind, other.name),
            None if !by_kubeadm => "has no KubeadmConfig".into(),
            None if !near => format!("is not within one minor version of {wanted}"),
            None => return None,
        };
        Some(format!(
            "Machine {} {cause}, so this control plane cannot take it on and changes nothing. Delete that Machine, or \
             remove its label {}",
            machine.name(),
            labels::CONTROL_PLANE
        ))
    })
}

/// The labels and annotations of each Machine and of its provider objects.
pub fn metadata_for(control_plane: &KubeadmControlPlane, cluster: &Cluster) -> TemplateMetadata {
    let mut wanted = control_plane.spec.machine_template.metadata.clone().unwrap_or_default();
    wanted.labels.extend([
        (labels::CLUSTER_NAME.into(), cluster.name().into()),
        (labels::CONTROL_PLANE.into(), String::new()),
        (labels::CONTROL_PLANE_NAME.into(), labels::value_for_name(control_plane.name())),
    ]);
    wanted
}

/// Sets all that follows the control plane without a rollout.
pub fn conform(machine: &mut Machine, control_plane: &KubeadmControlPlane, cluster: &Cluster) {
    let template = &control_plane.spec.machine_template.spec;
    metadata::set_controller(&mut machine.metadata, control_plane);
    // These can free a deletion that is stuck, so they reach a Machine that is already going.
    (machine.spec.deletion, machine.spec.taints) = (template.deletion.clone(), template.taints.clone());
    if machine.is_deleting() {
        return;
    }
    metadata::propagate(&mut machine.metadata, &metadata_for(control_plane, cluster));
    metadata::set_annotation(&mut machine.metadata, PRE_TERMINATE_HOOK, "");
    let own = health::components(control_plane).iter().map(|component| component.condition);
    let users = template.readiness_gates.iter().filter(|gate| !own.clone().any(|type_| type_ == gate.condition_type));
    let own_gates = own.clone().map(|type_| Gate { condition_type: type_.into(), polarity: None });
    machine.spec.readiness_gates = own_gates.chain(users.cloned()).collect();
}

pub fn release_hook(machine: &mut Machine) {
    if let Some(annotations) = &mut machine.metadata.annotations {
        annotations.remove(PRE_TERMINATE_HOOK);
    }
}

/// Returns the Machines with the conditions that this pass finds, for the status to sum up.
pub fn plan(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    initialized: bool,
    now: Timestamp,
) -> Vec<Arc<Machine>> {
    let control_plane = &*snapshot.control_plane;
    let template_owner = |template| Change::of_provider(template, |meta| metadata::set_owner(meta, cluster));
    change(plan, snapshot.template.as_ref().filter(|_| !cluster.is_deleting()).and_then(template_owner));

    let mut judged = Vec::new();
    for member in &snapshot.members {
        let mut machine = (*member.machine).clone();
        conform(&mut machine, control_plane, cluster);
        if machine.is_deleting() {
            serve_hook(plan, snapshot, &mut machine, initialized);
        } else {
            propagate_to_provider_objects(plan, member, &metadata_for(control_plane, cluster));
        }
        let differences = outdated::differences(control_plane, member, now);
        if !differences.is_empty() && !machine.is_deleting() {
            plan.stall("RolloutNotSupported", outdated::advice(&machine, &differences, initialized));
        }
        if machine.is_false(OWNER_REMEDIATED) && !machine.is_deleting() {
            let message = format!(
                "A health check finds Machine {} unhealthy, and replacing a control-plane Machine is not supported \
                 yet. Repair it",
                machine.name()
            );
            plan.stall("RemediationNotSupported", message);
        }
        let mut found = health::conditions(plan, snapshot, &machine, now);
        found.push(up_to_date(&machine, differences));
        // Both writes need the same resourceVersion, so the conditions wait for the pass that the first one causes.
        change(plan, Change::between(&*member.machine, &machine).or_else(|| Change::conditions(&machine, &found, now)));

        let merged = conditions::merge(machine.conditions(), &found, &[], machine.metadata.generation, now);
        machine.status.get_or_insert_default().conditions = merged;
        judged.push(Arc::new(machine));
    }
    if let Some(after) = outdated::rollout_after(control_plane).filter(|after| now < *after) {
        plan.wake(after);
    }
    judged
}

fn propagate_to_provider_objects(plan: &mut Plan, member: &Member, wanted: &TemplateMetadata) {
    let config = member.config.as_deref();
    change(
        plan,
        config.and_then(|config| Change::of(config, |config| metadata::propagate(&mut config.metadata, wanted))),
    );
    let infrastructure = member.infrastructure.as_ref();
    change(
        plan,
        infrastructure.and_then(|object| Change::of_provider(object, |meta| metadata::propagate(meta, wanted))),
    );
}

/// Lets a Machine go only if the cluster loses nothing by it.
fn serve_hook(plan: &mut Plan, snapshot: &Snapshot, machine: &mut Machine, initialized: bool) {
    let serves =
        |member: &Member| !member.machine.is_deleting() && health::is_healthy(&snapshot.control_plane, &member.machine);
    let is_spare = snapshot.config_spec().external_etcd().is_some() && snapshot.members.iter().any(serves);
    if !initialized || is_spare {
        release_hook(machine);
    } else if machine.annotation(PRE_TERMINATE_HOOK).is_some() {
        let message = format!(
            "Machine {} was deleted, but the cluster needs its API server or its etcd member, and replacing a \
             control-plane Machine is not supported yet. Its server is kept running. Delete the Cluster, or, to lose \
             that server's data, remove the Machine's annotation {PRE_TERMINATE_HOOK}",
            machine.name()
        );
        plan.stall("MachineDeletionHeld", message);
    }
}
