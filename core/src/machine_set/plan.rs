//! Adopts, scales and updates a set's Machines.

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::object::HasStatus;
use kube::core::{Selector, SelectorExt};
use rudderpost_api::condition::DELETING;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::{Condition, MetaExt, annotations, labels};
use rudderpost_machines as machines;
use rudderpost_machines::{Counts, approval};
use rudderpost_runtime::{Change, Object, Outcome, Plan, Target, metadata};

use super::{Action, Member, Snapshot, edits};
use crate::creation::Providers;
use crate::delete_order::ranked;
use crate::grants::Allowance;
use crate::ownership::{adopt, delete_children, join_cluster};
use crate::{grants, remediation, replicas};

type SetPlan = Plan<MachineSet, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> SetPlan {
    let set = &*snapshot.set;
    let machines: Vec<Arc<Machine>> = snapshot.members.iter().map(|member| member.machine.clone()).collect();
    let desired = desired(set, &machines);
    let mut plan = Plan::new(set);
    if set.is_deleting() {
        for machine in machines.iter().filter(|machine| machine.is_deleting()) {
            let limits = set.spec.template.spec.deletion.clone();
            plan.actions.extend(Change::of(&**machine, |machine| machine.spec.deletion = limits).map(Action::Update));
        }
        delete_children(&mut plan, machines.iter().map(Arc::as_ref), Action::Delete);
    } else {
        plan.set(Condition::plain(DELETING, false));
        plan.object.spec.replicas.get_or_insert(desired as i32);
        let cluster = join_cluster(&mut plan, &set.spec.cluster_name, snapshot.cluster.as_deref());
        match (selector(set), cluster) {
            (Err(message), _) => plan.stall("InvalidSelector", message),
            (Ok(_), Some(cluster)) => reconcile(&mut plan, snapshot, cluster, &machines, desired, now),
            (Ok(_), None) => {}
        }
    }
    edits::report(&mut plan, snapshot);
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

/// Whether its deployment, and not the set, decides which of its Machines go.
pub fn is_retired(set: &MachineSet) -> bool {
    set.annotation(annotations::RETIRED).is_some() && set.owner_name::<MachineDeployment>().is_some()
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
    let is_member =
        |machine: &Machine| machine.is_controlled_by(set) || is_adopted(machine) || is_incoming(set, machine);
    machines.into_iter().filter(|machine| is_member(machine)).collect()
}

/// Whether the set's deployment has handed it this Machine, which it has yet to take over.
pub fn is_incoming(set: &MachineSet, machine: &Machine) -> bool {
    set.annotation(annotations::INCOMING).is_some_and(|names| names.split(',').any(|name| name == machine.name()))
        && !set.is_deleting()
        && !machine.is_controlled_by(set)
        && machine.label(labels::DEPLOYMENT_NAME) == set.label(labels::DEPLOYMENT_NAME)
}

fn reconcile(
    plan: &mut SetPlan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    machines: &[Arc<Machine>],
    desired: usize,
    now: Timestamp,
) {
    let (set, templates) = (&*snapshot.set, &snapshot.sources.templates);
    for member in &snapshot.members {
        propagate(plan, set, member);
    }
    // Adoption comes first and is conditional, so that of two sets that want an orphan only one goes on to count it.
    let mut surplus = ranked(set, machines);
    surplus.truncate(if is_retired(set) { 0 } else { machines.len().saturating_sub(desired) });
    spare_machines_with_data(plan, &mut surplus);
    let living = surplus.iter().filter(|machine| !machine.is_deleting());
    plan.actions.extend(living.map(|machine| Action::Delete(Target::unchanged(*machine))));
    if cluster.is_deleting() {
        return;
    }
    for template in templates.iter() {
        plan.actions
            .extend(Change::of_provider(template, |meta| metadata::set_owner(meta, cluster)).map(Action::Update));
    }
    let is_surplus = |member: &Member| surplus.iter().any(|it| it.metadata.uid == member.machine.metadata.uid);
    for member in snapshot.members.iter().filter(|member| !is_surplus(member)) {
        complete(plan, set, templates, member);
    }
    if snapshot.names.next > 0 {
        let next = snapshot.names.next.to_string();
        metadata::set_annotation(&mut plan.object.metadata, annotations::NEXT_MACHINE, &next);
    }
    let obstacle = snapshot.sources.check(set, cluster).err();
    if machines.len() < desired {
        scale_up(plan, snapshot, obstacle.as_ref());
    }
    // A Machine that this pass changes or deletes is remediated, if need be, in the next.
    if set.owner_name::<MachineDeployment>().is_none() && plan.actions.is_empty() {
        let (oversight, obstacle) = (snapshot.oversight.as_ref(), obstacle.as_ref());
        let template = templates.infrastructure.as_ref();
        let group = remediation::Group { machines, current: set, template, oversight, max_in_flight: None, obstacle };
        if remediation::plan(plan, &group, now).is_empty() {
            let staying = machines.iter().map(Arc::as_ref).filter(|machine| !machine.is_deleting()).collect();
            grants::plan(plan, &mut Allowance::new(staying, desired, 1, None), now);
        }
    }
}

/// Takes the Machines that hold data out of those that are to be deleted, and asks for approval.
pub fn spare_machines_with_data<K: Object + HasStatus<Status: Default>, A>(
    plan: &mut Plan<K, A>,
    leaving: &mut Vec<&Machine>,
) {
    leaving.retain(|machine| {
        let request = approval::for_scale_down(machine).filter(|_| !machine.is_deleting());
        request.map(|request| plan.stall(&request.reason, request.message)).is_none()
    });
}

/// What can change without replacing a Machine. It reaches Machines that are being deleted too, which is how a
/// stuck drain is given a time limit.
fn propagate(plan: &mut SetPlan, set: &MachineSet, Member { machine, providers }: &Member) {
    let (wanted, template) = (machine_metadata(set), &set.spec.template.spec);
    let change = Change::of(&**machine, |machine| {
        adopt(&mut machine.metadata, set);
        metadata::propagate(&mut machine.metadata, &wanted);
        replicas::update_in_place(&mut machine.spec, template);
    });
    plan.actions.extend(change.map(Action::Update));
    for object in providers.iter().filter(|_| !machine.is_deleting()) {
        plan.actions.extend(Change::of_provider(object, |meta| metadata::propagate(meta, &wanted)).map(Action::Update));
    }
}

/// Finishes a creation that a crash or a timeout cut short.
fn complete(plan: &mut SetPlan, set: &MachineSet, templates: &Providers, Member { machine, providers }: &Member) {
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

fn scale_up(plan: &mut SetPlan, Snapshot { set, names, .. }: &Snapshot, obstacle: Option<&Outcome>) {
    let (name, key) = (set.name(), annotations::DISABLE_MACHINE_CREATE);
    if set.annotation(key) == Some("true") {
        let message = format!("MachineSet {name} creates no Machines while it has the annotation {key}");
        return plan.wait("CreationDisabled", message);
    }
    match obstacle {
        Some(obstacle) => plan.block(obstacle),
        None => plan.actions.extend(names.free.iter().cloned().map(Action::CreateMachine)),
    }
}
