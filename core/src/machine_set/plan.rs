//! Adopts, scales and updates a set's Machines.

use std::sync::Arc;

use kube::core::{Selector, SelectorExt};
use rudderpost_api::condition::DELETING;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachineSet, MachineSpec};
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::{Condition, MetaExt, annotations, labels};
use rudderpost_runtime::machines::{self, Counts, Naming};
use rudderpost_runtime::{Change, Plan, Target, metadata};

use super::{Action, Member, Providers, Snapshot, delete_order};
use crate::ownership::{adopt, delete_children, join_cluster};
use crate::replicas;

/// Lets a pause or a new size take effect in the middle of a large scale-up.
const CREATIONS_PER_PASS: usize = 20;

pub fn plan(snapshot: &Snapshot) -> Plan<MachineSet, Action> {
    let set = &*snapshot.set;
    let machines: Vec<Arc<Machine>> = snapshot.members.iter().map(|member| member.machine.clone()).collect();
    let desired = desired(set, &machines);
    let mut plan = Plan::new(set);
    if set.is_deleting() {
        delete_children(&mut plan, machines.iter().map(Arc::as_ref), Action::Delete);
    } else {
        plan.set(Condition::plain(DELETING, false));
        plan.object.spec.replicas.get_or_insert(desired as i32);
        let cluster = join_cluster(&mut plan, &set.spec.cluster_name, snapshot.cluster.as_deref());
        match (selector(set), cluster) {
            (Err(message), _) => plan.stall("InvalidSelector", message),
            (Ok(_), Some(cluster)) => keep(&mut plan, snapshot, cluster, &machines, desired),
            (Ok(_), None) => {}
        }
    }
    plan.conditions.extend(machines::replica_conditions(desired as i32, &machines));
    let (counts, status) = (Counts::of(&machines), plan.status());
    status.selector = selector(set).ok().map(|selector| selector.to_string());
    (status.replicas, status.ready_replicas) = (Some(counts.replicas), Some(counts.ready));
    (status.available_replicas, status.up_to_date_replicas) = (Some(counts.available), Some(counts.up_to_date));
    status.versions = counts.versions;
    plan
}

pub fn desired(set: &MachineSet, members: &[Arc<Machine>]) -> usize {
    let alive = members.iter().filter(|machine| !machine.is_deleting()).count() as i32;
    let last = (alive > 0 || set.status.as_ref().is_some_and(|status| status.replicas.is_some())).then_some(alive);
    let size =
        if set.is_deleting() { 0 } else { set.spec.replicas.unwrap_or_else(|| replicas::default_size(set, last)) };
    size.try_into().unwrap_or(0)
}

/// The labels and annotations of the set's Machines and their provider objects.
pub fn machine_metadata(set: &MachineSet) -> TemplateMetadata {
    let mut wanted = set.spec.template.metadata.clone().unwrap_or_default();
    wanted.labels.insert(labels::CLUSTER_NAME.into(), set.spec.cluster_name.clone());
    wanted.labels.insert(labels::SET_NAME.into(), labels::value_for_name(set.name()));
    wanted.labels.extend(set.label(labels::DEPLOYMENT_NAME).map(|name| (labels::DEPLOYMENT_NAME.into(), name.into())));
    wanted
}

fn selector(set: &MachineSet) -> Result<Selector, String> {
    let own_label = (labels::SET_NAME, &*labels::value_for_name(set.name()));
    let selector = replicas::effective_selector(set.spec.selector.as_ref(), &set.spec.cluster_name, own_label);
    replicas::checked_selector(&selector, &machine_metadata(set).labels)
}

/// A Machine that the set controls stays a member whatever its labels, so that no edit of labels or selectors can
/// double a set. The selector decides only which ownerless workers are adopted.
pub fn members(set: &MachineSet, machines: Vec<Arc<Machine>>) -> Vec<Arc<Machine>> {
    let selector = selector(set).ok().filter(|_| !set.is_deleting());
    let is_orphan =
        |machine: &Machine| machine.controller().is_none() && !machine.is_control_plane() && !machine.is_deleting();
    let is_adopted = |machine: &Machine| {
        is_orphan(machine) && selector.as_ref().is_some_and(|it| it.matches(kube::ResourceExt::labels(machine)))
    };
    machines.into_iter().filter(|machine| machine.is_controlled_by(set) || is_adopted(machine)).collect()
}

fn keep(
    plan: &mut Plan<MachineSet, Action>,
    snapshot: &Snapshot,
    cluster: &Cluster,
    machines: &[Arc<Machine>],
    desired: usize,
) {
    let (set, templates) = (&*snapshot.set, &snapshot.templates);
    for member in &snapshot.members {
        propagate(plan, set, member);
    }
    // Adoption comes first and is conditional, so that of two sets that want an orphan only one goes on to count it.
    let order = set.spec.deletion.as_ref().and_then(|deletion| deletion.order).unwrap_or_default();
    let surplus = delete_order::surplus(machines, desired, order);
    plan.actions.extend(
        surplus.iter().filter(|machine| !machine.is_deleting()).map(|machine| Action::Delete(Target::of(*machine))),
    );
    if cluster.is_deleting() {
        return;
    }
    for template in templates.infrastructure.iter().chain(&templates.config) {
        plan.actions
            .extend(Change::of_provider(template, |meta| metadata::set_owner(meta, cluster)).map(Action::Update));
    }
    let staying = snapshot
        .members
        .iter()
        .filter(|member| !surplus.iter().any(|machine| machine.metadata.uid == member.machine.metadata.uid));
    for member in staying {
        complete(plan, set, templates, member);
    }
    if machines.len() < desired {
        scale_up(plan, snapshot, desired - machines.len());
    }
}

/// What can change without replacing a Machine. It reaches Machines that are being deleted too, which is how a
/// stuck drain is given a time limit.
fn propagate(plan: &mut Plan<MachineSet, Action>, set: &MachineSet, Member { machine, providers }: &Member) {
    let (wanted, template) = (machine_metadata(set), &set.spec.template.spec);
    let change = Change::of(&**machine, |machine| {
        adopt(&mut machine.metadata, set);
        metadata::propagate(&mut machine.metadata, &wanted);
        replicas::update_in_place(&mut machine.spec, template);
    });
    plan.actions.extend(change.map(Action::Update));
    for object in providers.infrastructure.iter().chain(&providers.config).filter(|_| !machine.is_deleting()) {
        plan.actions.extend(Change::of_provider(object, |meta| metadata::propagate(meta, &wanted)).map(Action::Update));
    }
}

/// Finishes a creation that a crash or a timeout cut short.
fn complete(
    plan: &mut Plan<MachineSet, Action>,
    set: &MachineSet,
    templates: &Providers,
    Member { machine, providers }: &Member,
) {
    let (name, spec) = (machine.name(), &machine.spec);
    let mut clone = |lacking: bool, reference: Option<&ObjectRef>, template: &Option<ProviderObject>| {
        let fitting = template.as_ref().filter(|template| Some(&template.reference().clone_named(name)) == reference);
        if let Some(template) = fitting.filter(|_| lacking && machine.is_controlled_by(set)) {
            plan.act(Action::Complete(
                machines::clone_template(template, machine, name, &machine_metadata(set)).into(),
            ));
        }
    };
    let lacks_config = providers.config.is_none() && machines::lacks_bootstrap_config(machine);
    clone(lacks_config, spec.bootstrap.config_ref.as_ref(), &templates.config);
    let lacks_server = providers.infrastructure.is_none() && machines::lacks_infrastructure(machine);
    clone(lacks_server, Some(&spec.infrastructure_ref), &templates.infrastructure);
}

fn scale_up(plan: &mut Plan<MachineSet, Action>, Snapshot { set, templates, .. }: &Snapshot, missing: usize) {
    let name = set.name();
    if set.annotation(annotations::DISABLE_MACHINE_CREATE) == Some("true") {
        let key = annotations::DISABLE_MACHINE_CREATE;
        return plan.wait(
            "CreationDisabled",
            format!("MachineSet {name} creates no Machines while it has the annotation {key}"),
        );
    }
    let MachineSpec { infrastructure_ref, bootstrap, .. } = &set.spec.template.spec;
    let needed =
        [(Some(infrastructure_ref), &templates.infrastructure), (bootstrap.config_ref.as_ref(), &templates.config)];
    for (reference, found) in needed.into_iter().filter_map(|(reference, found)| Some((reference?, found))) {
        if !reference.kind.ends_with("Template") {
            let message = format!(
                "spec.template refers to {reference}, which is no template. Refer to a {}Template",
                reference.kind
            );
            return plan.stall("NotATemplate", message);
        }
        if found.is_none() {
            let message = format!(
                "Machines are made from {reference}, which does not exist. Create it, or correct the reference"
            );
            return plan.wait("TemplateNotFound", message);
        }
    }
    match Naming::new(set.spec.machine_naming.as_ref(), ".machineSet.name", name, &set.spec.cluster_name) {
        Ok(naming) => {
            plan.actions.extend((0..missing.min(CREATIONS_PER_PASS)).map(|_| Action::CreateMachine(naming.clone())))
        }
        Err(message) => plan.stall("InvalidMachineNaming", message),
    }
}
