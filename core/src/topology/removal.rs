//! Deletes what a topology no longer has, as far as the guards for data allow.

use std::collections::BTreeSet;

use rudderpost_api::annotations::{AUTOSCALER_MAX_SIZE, AUTOSCALER_MIN_SIZE, UNLOCKED};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::protection::{PART_LABEL, is_protected, is_unlocked};
use rudderpost_api::core::topology::OWNED;
use rudderpost_api::core::{MachineDeployment, MachineHealthCheck, MachinePool};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{Change, Outcome, Target, metadata};
use serde_json::json;

use super::edits::{Edits, Write};
use super::fields;
use super::observe::Observed;
use super::part::slots_of;

pub fn plan(observed: &Observed, kept: &BTreeSet<ObjectRef>, edits: &mut Edits) {
    let used = templates_in_use(observed);
    edits.record.objects.retain(|it, _| kept.contains(it) || used.contains(it) || observed.objects.contains_key(it));
    let is_at_rest = edits.writes.is_empty() && is_control_plane_current(observed);
    let is_of_leaving_workers = |check: &ObjectRef| {
        let workers = ObjectRef::to::<MachineDeployment>(&check.name);
        check.is::<MachineHealthCheck>() && observed.objects.contains_key(&workers) && !kept.contains(&workers)
    };
    for (reference, object) in observed.objects.iter().filter(|(it, _)| !kept.contains(it) && !used.contains(it)) {
        let is_held = object.object.label(PART_LABEL).is_some() && !is_unlocked(&object.object);
        if object.object.label(OWNED).is_none() || object.object.is_deleting() {
            continue;
        } else if reference.is::<MachineDeployment>() || reference.is::<MachinePool>() {
            edits.has_changes = true;
            remove_workers(observed, object, kept, edits);
        } else if is_of_leaving_workers(reference) {
            continue;
        } else if reference.is::<MachineHealthCheck>() && is_held {
            edits.has_changes = true;
            let unlocked = Change::of_provider(object, |meta| metadata::set_annotation(meta, UNLOCKED, "true"));
            edits.writes.extend(unlocked.map(|change| Write::Change(change, reference.clone())));
        } else if reference.is::<MachineHealthCheck>()
            || (is_at_rest && !is_held && is_copy(observed, reference, object))
        {
            edits.has_changes |= reference.is::<MachineHealthCheck>();
            edits.writes.push(Write::Delete(Target::provider(object)));
        }
    }
}

/// A group that has come since `leaving` was made, and cannot take its work yet. A group is renamed in this way.
fn unready_successor<'a>(
    observed: &Observed,
    leaving: &ProviderObject,
    kept: &'a BTreeSet<ObjectRef>,
) -> Option<&'a ObjectRef> {
    let is_unready = |it: &ProviderObject| {
        let is_whole = it.desired_replicas().is_some_and(|desired| it.available_replicas().unwrap_or(0) >= desired);
        it.object.created() > leaving.object.created() && !is_whole
    };
    let mut groups = kept.iter().filter(|it| it.is::<MachineDeployment>() || it.is::<MachinePool>());
    groups.find(|it| observed.objects.get(it).is_none_or(is_unready))
}

fn is_copy(observed: &Observed, reference: &ObjectRef, object: &ProviderObject) -> bool {
    let is_recorded = observed.record.objects.get(reference).is_some_and(|entry| entry.content.is_some());
    is_recorded && object.object.owner_name::<rudderpost_api::core::Cluster>() == Some(observed.cluster.name())
}

fn templates_in_use(observed: &Observed) -> BTreeSet<ObjectRef> {
    let specs = observed.members.sets.iter().map(|set| &set.spec.template.spec);
    let of_sets = specs.flat_map(|it| [it.bootstrap.config_ref.clone(), Some(it.infrastructure_ref.clone())]);
    observed.objects.values().flat_map(slots_of).chain(of_sets).flatten().collect()
}

/// Until then, a revert would find the earlier template under its name.
fn is_control_plane_current(observed: &Observed) -> bool {
    observed.members.control_plane.as_ref().is_none_or(|plane| {
        let is_observed = plane.observed_generation().is_none_or(|it| Some(it) == plane.metadata().generation);
        is_observed && plane.up_to_date_replicas().is_none_or(|count| Some(count) == plane.replicas())
    })
}

/// Deleting a MachineDeployment asks for no approval of the data on its Machines. Scaling it down does.
fn remove_workers(observed: &Observed, object: &ProviderObject, kept: &BTreeSet<ObjectRef>, edits: &mut Edits) {
    let (reference, members) = (object.reference(), observed.members);
    if (is_protected(observed.cluster) && !is_unlocked(&object.object)) || is_protected(&object.object) {
        let advice = format!("Put it back, or let it go with the annotation {UNLOCKED}=true on it");
        edits.outcome =
            Outcome::stalled("Protected", format!("{reference} has left spec.topology, but is protected. {advice}"));
        return;
    }
    if let Some(successor) = unready_successor(observed, object, kept).filter(|_| object.desired_replicas() != Some(0))
    {
        let advice = "If that needs its servers, scale it down yourself";
        let message =
            format!("{reference} has left spec.topology, and stays until {successor} has all its Machines. {advice}");
        edits.outcome = Outcome::waiting("RemovingWorkers", message);
        return;
    }
    let deployment = members.deployments.iter().find(|it| reference == ObjectRef::to::<MachineDeployment>(it.name()));
    let Some(deployment) = deployment.filter(|it| {
        it.spec.replicas != Some(0)
            || it.observed_generation() != it.metadata.generation
            || !members.machines_of(it).is_empty()
    }) else {
        return edits.writes.push(Write::Delete(Target::provider(object)));
    };
    let mut spec = object.object.data["spec"].clone();
    fields::set(&mut spec, "/replicas", json!(0));
    let emptied = Change::of_provider_spec(object, spec, |meta| {
        [AUTOSCALER_MIN_SIZE, AUTOSCALER_MAX_SIZE].iter().for_each(|key| metadata::remove_annotation(meta, key));
    });
    edits.writes.extend(emptied.map(|change| Write::Change(change, reference.clone())));
    if edits.outcome == Outcome::Done {
        let cause = Outcome::of(&**deployment).blocker().map(|it| format!(": {}", it.message)).unwrap_or_default();
        edits.outcome = Outcome::waiting(
            "RemovingWorkers",
            format!("{reference} has left spec.topology, and is scaled down first{cause}"),
        );
    }
}
