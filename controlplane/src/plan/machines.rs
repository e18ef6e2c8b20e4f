//! The Machines that exist: what reaches them without a rollout, and their conditions.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::annotations::CERTIFICATES_EXPIRY;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::Gate;
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, KubeadmControlPlane, PRE_TERMINATE_HOOK};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::TemplateMetadata;
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_machines::up_to_date;
use rudderpost_runtime::{Change, conditions, metadata};

use super::roster::Roster;
use super::{Action, Plan, change, edits, etcd_status, health, outdated};
use crate::snapshot::{ObservedMachine, Snapshot};

/// For this long a new Machine without a Node gets no conditions, which would conflict with the writes that start it.
const STARTUP_GRACE: SignedDuration = SignedDuration::from_secs(15);

/// Names a control-plane Machine that this control plane neither controls nor could adopt.
pub fn foreign(snapshot: &Snapshot) -> Option<String> {
    let control_plane = &*snapshot.control_plane;
    let wanted = &control_plane.spec.version;
    snapshot.machines.iter().map(|observed| &observed.machine).find_map(|machine| {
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
            "Machine {} {cause}, so this control plane cannot adopt it and makes no changes. Delete that Machine, or \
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
pub fn sync_from_spec(machine: &mut Machine, control_plane: &KubeadmControlPlane, cluster: &Cluster) {
    let template = &control_plane.spec.machine_template.spec;
    metadata::set_controller(&mut machine.metadata, control_plane);
    // These can free a deletion that is stuck, so they reach a Machine that is already going.
    (machine.spec.deletion, machine.spec.taints) = (template.deletion.clone(), template.taints.clone());
    if machine.is_deleting() {
        return;
    }
    metadata::propagate(&mut machine.metadata, &metadata_for(control_plane, cluster));
    metadata::set_annotation(&mut machine.metadata, PRE_TERMINATE_HOOK, "");
    let own = health::gates(control_plane);
    let users = template.readiness_gates.iter().filter(|gate| !own.clone().any(|type_| type_ == gate.condition_type));
    let own_gates = own.clone().map(|type_| Gate { condition_type: type_.into(), polarity: None });
    machine.spec.readiness_gates = own_gates.chain(users.cloned()).collect();
}

pub fn release_hook(machine: &mut Machine) {
    metadata::remove_annotation(&mut machine.metadata, PRE_TERMINATE_HOOK);
}

/// A write to a Machine, and whether the next step must wait for it.
pub type Update = (Change, bool);

/// Gives the Machines the conditions that this pass finds.
pub fn refresh(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    roster: &mut Roster,
    now: Timestamp,
) -> Vec<Update> {
    let control_plane = &*snapshot.control_plane;
    let template_owner = |template| Change::of_provider(template, |meta| metadata::set_owner(meta, cluster));
    change(plan, snapshot.template.as_ref().filter(|_| !cluster.is_deleting()).and_then(template_owner));

    let (mut updates, survey) = (Vec::new(), roster.survey);
    for (observed, entry) in snapshot.machines.iter().zip(&mut roster.machines) {
        let mut machine = (*observed.machine).clone();
        sync_from_spec(&mut machine, control_plane, cluster);
        if let Some(voter) = entry.member.filter(|it| !it.is_learner && survey.is_some_and(|it| it.has_quorum())) {
            metadata::set_annotation(&mut machine.metadata, ETCD_MEMBER_ANNOTATION, &voter.id.to_string());
        }
        if !machine.is_deleting() {
            propagate_to_provider_objects(plan, snapshot, observed, &metadata_for(control_plane, cluster));
        }
        edits::note_hand_edits(plan, snapshot, observed, &mut machine, now);
        let mut found = health::conditions(plan, snapshot, &machine, now);
        found.extend(snapshot.has_stacked_etcd().then(|| etcd_status::of_machine(snapshot, survey, entry)));
        found.push(up_to_date(&machine, entry.differences.iter().map(|it| it.message.clone()).collect()));
        // Both writes need the same resourceVersion, so the conditions wait for the pass that the first one causes. The
        // hook and the record of the member must be in place before anything rests on them.
        let edit = Change::between(&*observed.machine, &machine).map(|change| (change, true));
        let is_starting = machine.node_name().is_none() && now < machine.created() + STARTUP_GRACE;
        if is_starting {
            plan.wake(machine.created() + STARTUP_GRACE);
        }
        let report = || Change::conditions(&machine, &found, now).filter(|_| !is_starting);
        updates.extend(edit.or_else(|| Some((report()?, false))));

        let merged = conditions::merge(machine.conditions(), &found, &[], machine.metadata.generation, now);
        machine.status.get_or_insert_default().conditions = merged;
        entry.are_pods_healthy = health::is_healthy(control_plane, &machine);
        let due = [outdated::renewal_due(control_plane, &machine), outdated::rollout_after(control_plane)];
        due.into_iter().flatten().filter(|due| now < *due).for_each(|due| plan.wake(due));
        entry.current = Arc::new(machine);
    }
    updates
}

/// After the step's own actions, and not to a Machine that those have written to.
pub fn write(plan: &mut Plan, updates: Vec<Update>) {
    for (update, _) in updates {
        let touches = |action: &Action| match action {
            Action::Change(change) | Action::Grant(change) => change.target() == update.target(),
            Action::Delete(target) => **target == *update.target(),
            _ => false,
        };
        if !plan.actions.iter().any(touches) {
            change(plan, [update]);
        }
    }
}

fn propagate_to_provider_objects(
    plan: &mut Plan,
    snapshot: &Snapshot,
    observed: &ObservedMachine,
    wanted: &TemplateMetadata,
) {
    let edit = |config: &mut KubeadmConfig| {
        metadata::propagate(&mut config.metadata, wanted);
        if let Some(expiry) = snapshot.expiries.get(observed.machine.name()) {
            metadata::set_annotation(&mut config.metadata, CERTIFICATES_EXPIRY, &expiry.to_string());
        }
    };
    change(plan, observed.config.as_deref().and_then(|config| Change::of(config, edit)));
    let propagate = |object| Change::of_provider(object, |meta| metadata::propagate(meta, wanted));
    change(plan, observed.infrastructure.as_ref().and_then(propagate));
}
