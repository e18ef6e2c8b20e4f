//! Passes on what the pool's providers report, gives each server a Machine, and removes the Nodes that are left over.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::annotations::node as keys;
use rudderpost_api::condition::DELETING;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Bootstrap, Machine, MachinePool, MachineSpec, UNINITIALIZED_TAINT};
use rudderpost_api::{Condition, MetaExt, labels};
use rudderpost_machines::health::after;
use rudderpost_runtime::{Change, Target, metadata};

use super::{Action, Snapshot, status};
use crate::ownership::{delete_children, deleting, is_orphaning, join_cluster};
use crate::provider::Referenced;
use crate::replicas;

const NODE_DELETION_SECONDS: i32 = 10;

pub type Plan = rudderpost_runtime::Plan<MachinePool, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    let pool = &*snapshot.pool;
    let mut plan = Plan::new(pool);
    if pool.is_deleting() {
        delete(&mut plan, snapshot, now);
    } else {
        plan.set(Condition::plain(DELETING, false));
        let last = pool.status.as_ref().and_then(|it| it.replicas).filter(|it| *it > 0);
        plan.object.spec.replicas.get_or_insert_with(|| replicas::default_size(pool, last));
        if join_cluster(&mut plan, &pool.spec.cluster_name, snapshot.cluster.as_deref()).is_some() {
            follow_providers(&mut plan, snapshot);
            keep_machines(&mut plan, snapshot);
            keep_nodes(&mut plan, snapshot);
        }
    }
    status::report(&mut plan, snapshot, now);
    plan
}

/// Providers that were written for upstream Cluster API report it in the words of the earlier contract.
pub fn is_provisioned(provider: &ProviderObject) -> bool {
    ["/status/initialization/provisioned", "/status/ready"].iter().any(|it| provider.field(it) == Some(true))
}

/// An empty list beside a count of servers is a provider's lapse, and must not cost the Nodes.
pub fn provider_ids(pool: &MachinePool, provider: Option<&ProviderObject>) -> Vec<String> {
    let reported = provider.filter(|it| is_provisioned(it)).and_then(|provider| {
        let ids: Vec<String> = provider.field("/spec/providerIDList").unwrap_or_default();
        (!ids.is_empty() || provider.replicas().unwrap_or(0) == 0).then_some(ids)
    });
    reported.unwrap_or_else(|| pool.spec.provider_id_list.clone())
}

fn follow_providers(plan: &mut Plan, Snapshot { pool, config, infrastructure, .. }: &Snapshot) {
    for referenced in config.iter().chain(infrastructure) {
        referenced.stall().into_iter().for_each(|it| plan.stall(&it.reason, it.message));
        let owned = referenced.object().and_then(|object| {
            Change::of_provider(object, |meta| {
                metadata::set_controller(meta, &**pool);
                metadata::set_label(meta, labels::CLUSTER_NAME, &pool.spec.cluster_name);
            })
        });
        plan.actions.extend(owned.map(Action::Change));
    }
    if let Some(config) = config {
        match config.object().and_then(ProviderObject::data_secret_name) {
            Some(name) => plan.object.spec.template.spec.bootstrap.data_secret_name = Some(name),
            None => plan.wait("WaitingForBootstrapData", config.waiting_for("generate the bootstrap data")),
        }
    }
    let provider = infrastructure.as_ref().and_then(Referenced::object);
    plan.object.spec.provider_id_list = provider_ids(pool, provider);
    if let Some(referenced) = infrastructure.as_ref().filter(|_| !provider.is_some_and(is_provisioned)) {
        plan.wait("WaitingForInfrastructure", referenced.waiting_for("be provisioned"));
    }
}

fn keep_machines(plan: &mut Plan, Snapshot { pool, servers, machines, .. }: &Snapshot) {
    let template = &pool.spec.template;
    let mut wanted = template.metadata.clone().unwrap_or_default();
    wanted.labels.insert(labels::CLUSTER_NAME.into(), pool.spec.cluster_name.clone());
    wanted.labels.insert(labels::POOL_NAME.into(), labels::value_for_name(pool.name()));
    for machine in machines {
        let change = Change::of(&**machine, |it| {
            metadata::propagate(&mut it.metadata, &wanted);
            metadata::set_controller(&mut it.metadata, &**pool);
            replicas::update_in_place(&mut it.spec, &template.spec);
            it.spec.version = machine.kubelet_version().or(machine.spec.version.clone());
        });
        plan.actions.extend(change.map(Action::Change));
    }
    let Some(data) = template.spec.bootstrap.data() else { return };
    // A server that a Machine has controlled is on its way out with that Machine.
    let is_new = |server: &&ProviderObject| {
        !server.object.is_deleting()
            && server.object.owner_name::<Machine>().is_none()
            && machines.iter().all(|it| it.spec.infrastructure_ref != server.reference())
    };
    for server in servers.iter().filter(is_new) {
        let bootstrap = Bootstrap { config_ref: None, data_secret_name: Some(data.into()) };
        let spec = MachineSpec {
            bootstrap,
            infrastructure_ref: server.reference(),
            failure_domain: None,
            ..template.spec.clone()
        };
        let mut machine = Machine::new(server.object.name(), spec);
        machine.metadata.namespace = pool.metadata.namespace.clone();
        metadata::propagate(&mut machine.metadata, &wanted);
        metadata::set_controller(&mut machine.metadata, &**pool);
        plan.act(Action::Create(machine.into()));
    }
}

pub fn is_listed(pool: &MachinePool, node: &Node) -> bool {
    node.spec.as_ref().and_then(|it| it.provider_id.as_ref()).is_some_and(|id| pool.spec.provider_id_list.contains(id))
}

/// A Node that has a Machine is that Machine's to mark, to drain and to delete.
fn keep_nodes(plan: &mut Plan, Snapshot { pool, nodes, machines, .. }: &Snapshot) {
    let has_machine =
        |node: &Node| machines.iter().any(|it| it.spec.provider_id.as_ref().is_some_and(|id| id.is_of(node)));
    for node in nodes.iter().flatten().filter(|it| !has_machine(it)) {
        if !is_listed(&plan.object, node) {
            plan.act(Action::DeleteNode(Target::of(&**node)));
            continue;
        }
        let change = Change::of(&**node, |node| {
            let namespace = pool.metadata.namespace.as_deref().unwrap_or_default();
            let notes = [
                (keys::CLUSTER_NAME, &*pool.spec.cluster_name),
                (keys::CLUSTER_NAMESPACE, namespace),
                (keys::OWNER_KIND, "MachinePool"),
                (keys::OWNER_NAME, pool.name()),
            ];
            notes.iter().for_each(|(key, value)| metadata::set_annotation(&mut node.metadata, key, value));
            node.spec
                .iter_mut()
                .flat_map(|it| &mut it.taints)
                .for_each(|all| all.retain(|it| it.key != UNINITIALIZED_TAINT));
        });
        plan.actions.extend(change.map(Action::ChangeNode));
    }
}

fn delete(
    plan: &mut Plan,
    Snapshot { pool, cluster, config, infrastructure, machines, nodes, .. }: &Snapshot,
    now: Timestamp,
) {
    let mut left = infrastructure.iter().chain(config).filter_map(|it| Some((it, it.object()?))).peekable();
    if let Some((first, _)) = left.peek().filter(|_| !is_orphaning(&pool.metadata)) {
        deleting(plan, "WaitingForInfrastructureDeletion", first.waiting_for("be deleted"));
        let due = left.filter(|(_, object)| !object.object.is_deleting());
        return plan.actions.extend(due.map(|(_, object)| Action::Delete(Target::provider(object))));
    }
    delete_children(plan, machines.iter().map(Arc::as_ref), Action::Delete);
    if !plan.release || cluster.as_ref().is_none_or(|it| it.is_deleting() || !it.control_plane_initialized()) {
        return;
    }
    let seconds = pool
        .spec
        .template
        .spec
        .deletion
        .as_ref()
        .and_then(|it| it.node_deletion_timeout_seconds)
        .unwrap_or(NODE_DELETION_SECONDS);
    let limit = pool.metadata.deletion_timestamp.as_ref().filter(|_| seconds > 0).map(|since| after(since.0, seconds));
    match nodes {
        Some(nodes) => plan.actions.extend(nodes.iter().map(|it| Action::DeleteNode(Target::of(&**it)))),
        None if limit.is_some_and(|limit| limit <= now) => {}
        None => {
            (plan.release, plan.wake_at) = (false, limit);
            deleting(plan, "DeletingNodes", "The Nodes are deleted once the cluster answers".into());
        }
    }
}
