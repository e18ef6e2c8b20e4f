//! The chain from bootstrap data to ProviderID to Node.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::DELETING;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Machine, MachineInitialization, MachineSet, NodeRef};
use rudderpost_api::meta::{group_of, is_kind};
use rudderpost_api::{Condition, MetaExt, ProviderId, annotations, group, labels};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan, metadata};

use super::node_sync::mark_outdated;
use super::{Action, NodeLookup, Snapshot, delete, edits, local_volumes, operation, status};
use crate::machine_deployment::revision;
use crate::ownership::join_cluster;
use crate::provider::Referenced;

/// An owner creates a Machine's provider objects right after it. Until then there is nothing worth a write.
const CREATION_GRACE: SignedDuration = SignedDuration::from_secs(3);

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Machine, Action> {
    let machine = &*snapshot.machine;
    let mut plan = Plan::new(machine);
    follow_providers(&mut plan, snapshot);
    if let NodeLookup::One(node) = &snapshot.node {
        let status = plan.status();
        status.node_ref.get_or_insert_with(|| NodeRef { name: node.name().to_owned() });
        let reported = node.status.as_ref().and_then(|status| status.node_info.as_ref());
        status.node_info = serde_json::to_value(reported).and_then(serde_json::from_value).ok();
    }
    local_volumes::record(&mut plan, snapshot, now);
    if machine.is_deleting() {
        own_providers(&mut plan, snapshot);
        delete::plan(&mut plan, snapshot, now);
    } else {
        plan.set(Condition::plain(DELETING, false));
        if join_cluster(&mut plan, &machine.spec.cluster_name, snapshot.cluster.as_deref()).is_some() {
            own_providers(&mut plan, snapshot);
            link_node(&mut plan, snapshot);
            report_blockers(&mut plan, snapshot);
            operation::plan(&mut plan, snapshot, now);
            edits::report(&mut plan, snapshot);
        }
        let incomplete = providers(snapshot).any(|referenced| referenced.object().is_none());
        if incomplete && machine.controller().is_some() && now.duration_since(machine.created()).abs() < CREATION_GRACE
        {
            plan.hold_status = true;
            plan.wake(now + CREATION_GRACE);
        }
    }
    status::report(&mut plan, snapshot, now);
    plan
}

fn providers(snapshot: &Snapshot) -> impl Iterator<Item = &Referenced> {
    snapshot.config.iter().chain([&snapshot.infrastructure])
}

/// The ProviderID counts once the server is provisioned, or when a Node that it may have registered has to go.
pub fn provider_id(machine: &Machine, infrastructure: &Referenced) -> Option<ProviderId> {
    let offered = infrastructure.object().filter(|object| object.provisioned() || machine.is_deleting());
    machine.spec.provider_id.clone().or_else(|| offered?.provider_id())
}

/// Providers do nothing until a Machine controls their object.
fn own_providers(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot) {
    let machine = &*snapshot.machine;
    for object in providers(snapshot).filter_map(Referenced::object) {
        let change = Change::of_provider(object, |metadata| {
            metadata::set_controller(metadata, machine);
            // Upstream's MachineSets and control planes own a clone until its Machine takes over.
            if let Some(owners) = &mut metadata.owner_references {
                owners.retain(|owner| {
                    !is_kind::<MachineSet>(owner) && group_of(&owner.api_version) != group::CONTROL_PLANE
                });
            }
            metadata::set_label(metadata, labels::CLUSTER_NAME, &machine.spec.cluster_name);
        });
        plan.actions.extend(change.map(Action::Own));
    }
}

fn follow_providers(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot) {
    let (machine, config) = (&*snapshot.machine, snapshot.config.as_ref().and_then(Referenced::object));
    let spec = &mut plan.object.spec;
    // The name is what starts a server, so a Machine that is going never gets it.
    if spec.bootstrap.data().is_none()
        && !machine.is_deleting()
        && let Some(name) = config.and_then(ProviderObject::data_secret_name)
    {
        spec.bootstrap.data_secret_name = Some(name);
    }
    spec.provider_id = provider_id(machine, &snapshot.infrastructure);
    let has_data = spec.bootstrap.data().is_some();

    let server =
        snapshot.infrastructure.object().filter(|object| object.provisioned() && object.provider_id().is_some());
    let status = plan.status();
    if let Some(server) = server {
        status.addresses = server.addresses();
        status.failure_domain = server.failure_domain();
    }
    let done = MachineInitialization {
        bootstrap_data_secret_created: has_data.then_some(true),
        infrastructure_provisioned: (server.is_some() || machine.infrastructure_provisioned()).then_some(true),
    };
    status.initialization = Some(done).filter(|done| *done != MachineInitialization::default());

    let expiry = machine.annotation(annotations::CERTIFICATES_EXPIRY);
    let expiry = expiry.or_else(|| config?.object.annotation(annotations::CERTIFICATES_EXPIRY));
    status.certificates_expiry_date =
        expiry.filter(|_| machine.is_control_plane()).and_then(|text| text.parse().ok()).map(Time);
}

fn link_node(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot) {
    let NodeLookup::One(node) = &snapshot.node else { return };
    let interruptible = snapshot.infrastructure.object().is_some_and(ProviderObject::interruptible);
    let is_outdated =
        snapshot.deployment.as_ref().is_some_and(|(deployment, set)| revision(&**set) < revision(&**deployment));
    let change = Change::of(&**node, |node| {
        snapshot.node_sync.apply(&snapshot.machine, interruptible, node);
        mark_outdated(node, is_outdated);
    });
    plan.actions.extend(change.map(Action::ChangeNode));
}

fn report_blockers(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot) {
    if let Some(blocker) = providers(snapshot).find_map(Referenced::stall) {
        plan.stall(&blocker.reason, blocker.message);
    }
    if let Some(config) = snapshot.config.as_ref().filter(|_| plan.object.spec.bootstrap.data().is_none()) {
        return plan.wait("WaitingForBootstrapData", config.waiting_for("generate the bootstrap data"));
    }
    let id = plan.object.spec.provider_id.clone().filter(|_| plan.object.infrastructure_provisioned());
    let Some(id) = id else {
        return plan.wait("WaitingForInfrastructure", snapshot.infrastructure.waiting_for("provision a server"));
    };
    if let Some(other) =
        snapshot.infrastructure.object().and_then(ProviderObject::provider_id).filter(|other| *other != id)
    {
        let reference = &snapshot.infrastructure.reference;
        let message = format!("The Machine has ProviderID {id}, but {reference} has {other}. Delete the Machine");
        plan.stall("ProviderIDMismatch", message);
    }
    match &snapshot.node {
        NodeLookup::Several(names) => {
            let nodes = name_list("Node", names);
            plan.stall("DuplicateProviderID", format!("{nodes} all have ProviderID {id}. Delete the stale Nodes"));
        }
        _ if plan.object.node_name().is_some() => {}
        NodeLookup::Unreachable { cause, .. } => {
            plan.wait("WaitingForConnection", format!("The Node cannot be looked up: {cause}"))
        }
        _ => plan.wait("WaitingForNode", format!("Waiting for a Node with ProviderID {id}")),
    }
}
