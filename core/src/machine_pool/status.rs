//! A pool's counters, phase and conditions. They count Nodes, whatever the provider says of its servers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::Resource;
use rudderpost_api::condition::{
    AVAILABLE, BOOTSTRAP_CONFIG_READY, INFRASTRUCTURE_READY, READY, SCALING_DOWN, SCALING_UP,
};
use rudderpost_api::core::{MachinePoolInitialization, MachinePoolPhase, REPLICAS_MANAGED_BY};
use rudderpost_api::meta::VersionCount;
use rudderpost_api::{Condition, KubernetesVersion, MetaExt};
use rudderpost_machines::health::after;

use super::Snapshot;
use super::plan::{Plan, is_listed, is_provisioned};
use crate::provider::Referenced;

pub fn report(plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) {
    let provider = snapshot.infrastructure.as_ref().and_then(Referenced::object).filter(|it| is_provisioned(it));
    let (has_data, desired) =
        (plan.object.spec.template.spec.bootstrap.data().is_some(), plan.object.spec.replicas.unwrap_or(0));
    let status = plan.status();
    status.replicas = provider.and_then(|it| it.replicas()).or(status.replicas).or(Some(0));
    let was_provisioned = status.initialization.as_ref().is_some_and(|it| it.infrastructure_provisioned == Some(true));
    let provisioned = was_provisioned || provider.is_some();
    let done = MachinePoolInitialization {
        infrastructure_provisioned: provisioned.then_some(true),
        bootstrap_data_secret_created: has_data.then_some(true),
    };
    status.initialization = Some(done).filter(|it| *it != MachinePoolInitialization::default());
    snapshot.nodes.iter().for_each(|nodes| count_nodes(plan, &Vec::from_iter(nodes.iter().map(|it| &**it)), now));

    plan.set(match &snapshot.config {
        Some(config) => config.mirror(BOOTSTRAP_CONFIG_READY, READY, |it| it.data_secret_name().is_some(), false),
        None => Condition::new(BOOTSTRAP_CONFIG_READY, true, "DataSecretProvided"),
    });
    plan.conditions.extend(
        snapshot
            .infrastructure
            .iter()
            .map(|it| it.mirror(INFRASTRUCTURE_READY, READY, is_provisioned, was_provisioned)),
    );
    let [replicas, ready, available] =
        [plan.status().replicas, plan.status().ready_replicas, plan.status().available_replicas]
            .map(|it| it.unwrap_or(0));
    let is_available = provisioned && available >= desired && !snapshot.pool.is_deleting();
    let shortfall = format!("{available} of the {desired} wanted Nodes are available");
    plan.set(Condition::plain(AVAILABLE, is_available).with_message(if is_available { "" } else { &shortfall }));
    plan.set(Condition::plain(SCALING_UP, replicas < desired));
    plan.set(Condition::plain(SCALING_DOWN, replicas > desired));
    if !is_available {
        plan.wait("WaitingForNodes", shortfall);
    }
    let is_autoscaled = snapshot.pool.annotation(REPLICAS_MANAGED_BY).is_some_and(|it| it != "false");
    plan.status().phase = Some(match ready.cmp(&desired) {
        _ if snapshot.pool.is_deleting() => MachinePoolPhase::Deleting,
        _ if !provisioned && has_data => MachinePoolPhase::Provisioning,
        _ if !provisioned => MachinePoolPhase::Pending,
        std::cmp::Ordering::Equal => MachinePoolPhase::Running,
        _ if is_autoscaled => MachinePoolPhase::Scaling,
        std::cmp::Ordering::Less if ready == 0 && replicas == desired => MachinePoolPhase::Provisioned,
        std::cmp::Ordering::Less => MachinePoolPhase::ScalingUp,
        std::cmp::Ordering::Greater => MachinePoolPhase::ScalingDown,
    });
}

/// A Node that has left the list stays among the references until it is gone, or nothing would delete it.
fn count_nodes(plan: &mut Plan, nodes: &[&Node], now: Timestamp) {
    let template = plan.object.spec.template.spec.clone();
    let listed: Vec<&Node> = nodes.iter().copied().filter(|it| is_listed(&plan.object, it)).collect();
    let ready_since = |node: &&Node| {
        let ready =
            node.status.as_ref()?.conditions.as_ref()?.iter().find(|it| it.type_ == READY && it.status == "True")?;
        Some(ready.last_transition_time.as_ref().map_or(Timestamp::UNIX_EPOCH, |it| it.0))
    };
    let seconds = template.min_ready_seconds.unwrap_or(0);
    let due: Vec<Timestamp> = listed.iter().filter_map(ready_since).map(|since| after(since, seconds)).collect();
    let later: Vec<Timestamp> = due.iter().copied().filter(|at| seconds > 0 && now < *at).collect();
    later.iter().for_each(|at| plan.wake(*at));

    let mut versions = BTreeMap::<KubernetesVersion, i32>::new();
    let kubelets = listed.iter().filter_map(|it| it.status.as_ref()?.node_info.as_ref()?.kubelet_version.parse().ok());
    kubelets.for_each(|version| *versions.entry(version).or_default() += 1);
    let is_current = |it: &KubernetesVersion| template.version.as_ref().is_none_or(|wanted| wanted.is_same_release(it));
    let status = plan.status();
    status.node_refs = nodes
        .iter()
        .map(|it| k8s_openapi::api::core::v1::ObjectReference { resource_version: None, ..it.object_ref(&()) })
        .collect();
    (status.ready_replicas, status.available_replicas) =
        (Some(due.len() as i32), Some((due.len() - later.len()) as i32));
    status.up_to_date_replicas = Some(versions.iter().filter(|(it, _)| is_current(it)).map(|(_, count)| count).sum());
    status.versions = versions
        .into_iter()
        .take(100)
        .map(|(it, count)| VersionCount { version: it.to_string(), replicas: Some(count) })
        .collect();
}
