//! Decides which cluster is due which resource, and keeps the bindings.

use rudderpost_api::core::Cluster;
use rudderpost_api::meta::is_kind;
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan, Target, metadata};

use super::{Action, Snapshot, metadata_change};
use crate::api::{
    ClusterResourceSet, ClusterResourceSetBinding, ClusterResourceSetBindingSpec, RESOURCE_SET_SECRET_TYPE,
    ResourceBinding, ResourceSetBinding, Strategy,
};
use crate::source::Input;

const APPLIED: &str = "ResourcesApplied";

pub fn is_target(set: &ClusterResourceSet, cluster: &Cluster) -> bool {
    set.spec.cluster_selector.selects(cluster) && !cluster.is_deleting() && !set.is_deleting()
}

/// As upstream computes it, so that either carries on from the other's bindings.
pub fn hash(input: &Input) -> String {
    format!("sha256:{}", crate::sha256(input.data.values().flatten().copied().collect::<Vec<u8>>()))
}

fn is_due(snapshot: &Snapshot, cluster: &str, input: &Input) -> bool {
    let binding = snapshot.bindings.iter().find(|binding| binding.spec.cluster_name == cluster);
    let entries = binding.iter().flat_map(|binding| &binding.spec.bindings);
    let mut own = entries.filter(|it| it.cluster_resource_set_name == snapshot.set.name()).flat_map(|it| &it.resources);
    let last = own.find(|last| last.kind == input.kind && last.name == input.name());
    let reconciles = snapshot.set.spec.strategy == Some(Strategy::Reconcile);
    last.is_none_or(|last| !last.applied || reconciles && last.hash != Some(hash(input)))
}

pub fn plan(snapshot: &Snapshot) -> Plan<ClusterResourceSet, Action> {
    let set = &*snapshot.set;
    let mut plan = Plan::new(set);
    let is_tidy = tidy_bindings(&mut plan, snapshot);
    if set.is_deleting() {
        plan.release = is_tidy;
        return plan;
    }
    let is_usable = |input: &Input| !input.is_secret() || input.secret_type == RESOURCE_SET_SECRET_TYPE;
    let usable = || snapshot.resources.iter().enumerate().filter(|(_, input)| is_usable(input));
    let adoptions = usable().filter_map(|(_, input)| metadata_change(input, |it| metadata::set_owner(it, set)));
    plan.actions.extend(adoptions.map(Action::Change));

    let (mut deliveries, mut unfinished) = (Vec::new(), Vec::new());
    for cluster in snapshot.clusters.iter().filter(|cluster| is_target(set, cluster)) {
        let name = cluster.name();
        let due: Vec<usize> =
            usable().filter(|(_, input)| is_due(snapshot, name, input)).map(|(index, _)| index).collect();
        if due.is_empty() {
            continue;
        }
        unfinished.push(name);
        match snapshot.connection_problems.get(name) {
            _ if cluster.is_paused() => plan.wait("ClusterPaused", format!("Cluster {name} is paused")),
            None => plan.wait("WaitingForControlPlane", format!("Waiting for the control plane of Cluster {name}")),
            Some(Some(cause)) => plan.wait("Unreachable", format!("Cluster {name} is unreachable: {cause}")),
            Some(None) => deliveries.push((name.to_owned(), due)),
        }
    }
    plan.actions.extend((!deliveries.is_empty()).then_some(Action::Deliver(deliveries)));

    if let Some(wrong) = snapshot.resources.iter().find(|input| !is_usable(input)) {
        let message = format!("{} must be of the type {RESOURCE_SET_SECRET_TYPE}; recreate it", wrong.title());
        plan.stall_with(APPLIED, "WrongSecretType", message);
    } else if unfinished.is_empty() {
        plan.set(Condition::new(APPLIED, true, "Applied"));
    } else {
        let message = format!("Not applied in {}", name_list("Cluster", &unfinished));
        plan.set(Condition::new(APPLIED, false, "NotApplied").with_message(message));
    }
    if let Some(missing) = snapshot.missing.first() {
        plan.wait("ResourceNotFound", format!("{missing} does not exist, and is skipped until it is created"));
    }
    plan
}

/// Removes the bindings of clusters that are going, and the entries of a set that is. False if a pause prevents that.
fn tidy_bindings(plan: &mut Plan<ClusterResourceSet, Action>, snapshot: &Snapshot) -> bool {
    let name = snapshot.set.name();
    let mut is_tidy = true;
    for binding in &snapshot.bindings {
        if !binding.spec.bindings.iter().any(|entry| entry.cluster_resource_set_name == name)
            || binding.has_paused_annotation()
        {
            continue;
        }
        let cluster = snapshot.clusters.iter().find(|cluster| cluster.name() == binding.spec.cluster_name);
        let is_going = cluster.is_none_or(|cluster| cluster.is_deleting());
        if !is_going && !snapshot.set.is_deleting() {
            continue;
        }
        if cluster.is_some_and(|cluster| cluster.is_paused()) {
            plan.wait("ClusterPaused", format!("Cluster {} is paused", binding.spec.cluster_name));
            is_tidy = false;
        } else if is_going || binding.spec.bindings.len() == 1 {
            plan.act(Action::Delete(Target::unchanged(&**binding)));
        } else {
            let change = Change::of(&**binding, |binding| {
                binding.spec.bindings.retain(|entry| entry.cluster_resource_set_name != name);
                let owners = binding.metadata.owner_references.get_or_insert_default();
                owners.retain(|owner| !(is_kind::<ClusterResourceSet>(owner) && owner.name == name));
            });
            plan.actions.extend(change.map(Action::Change));
        }
    }
    is_tidy
}

/// The cluster's binding after these attempts. One that fails as the last did changes nothing.
pub fn recorded(
    set: &ClusterResourceSet,
    cluster: &str,
    known: Option<&ClusterResourceSetBinding>,
    attempts: Vec<ResourceBinding>,
) -> ClusterResourceSetBinding {
    let spec = ClusterResourceSetBindingSpec { cluster_name: cluster.into(), bindings: Vec::new() };
    let mut binding = known.cloned().unwrap_or_else(|| ClusterResourceSetBinding::new(cluster, spec));
    binding.metadata.namespace = set.metadata.namespace.clone();
    metadata::set_owner(&mut binding.metadata, set);
    let entries = &mut binding.spec.bindings;
    let index = entries.iter().position(|entry| entry.cluster_resource_set_name == set.name()).unwrap_or_else(|| {
        entries.push(ResourceSetBinding { cluster_resource_set_name: set.name().into(), resources: Vec::new() });
        entries.len() - 1
    });
    let resources = &mut entries[index].resources;
    for attempt in attempts {
        match resources.iter_mut().find(|last| last.kind == attempt.kind && last.name == attempt.name) {
            Some(last) if (&last.hash, last.applied) == (&attempt.hash, attempt.applied) => {}
            Some(last) => *last = attempt,
            None => resources.push(attempt),
        }
    }
    binding
}
