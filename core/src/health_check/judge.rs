//! What one check makes of one Machine.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::NodeCondition;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::{
    CAPACITY_AVAILABLE, CONTROL_PLANE_INITIALIZED, INFRASTRUCTURE_READY, REMEDIATION_ALLOWED,
};
use rudderpost_api::core::{Cluster, HealthChecks, Machine, MachineHealthCheck};
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::health::{after, next_second, watched_since};

use super::Observation;
use crate::node::{conditions, is_silent};

const DEFAULT_STARTUP_SECONDS: i32 = 600;

/// Something wrong with a Machine, and when it has lasted too long. Without a time, no clock runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
    pub due: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Unhealthy(Fault),
    /// With the fault that is due first.
    InDoubt(Fault),
    Healthy,
}

pub fn judge(check: &MachineHealthCheck, cluster: &Cluster, machine: &Machine, seen: &Observation) -> Verdict {
    let since = watched_since(seen.since, machine, seen.at).max(watched_since(seen.since, check, seen.at));
    // A server that is switched on at the end of its maintenance has its time to come up.
    let shielded = machine.operation().filter(|it| it.kind != Kind::Repair).map(|it| next_second(it.since));
    let since = since.max(shielded.unwrap_or(since));
    let mut faults = Vec::new();
    if machine.annotation(REMEDIATE_MACHINE).is_some() {
        let message = format!("The Machine has the annotation {REMEDIATE_MACHINE}");
        faults.push(Fault { reason: "HasRemediateAnnotation", message, due: Some(since) });
    }
    match cluster_ready_since(cluster, machine) {
        Some(ready) => {
            let checks = check.spec.checks.clone().unwrap_or_default();
            faults.extend(machine_faults(&checks, machine, since));
            // Servers return from an outage one by one. The last of them get their full time to do so.
            let is_silent = seen.nodes.get(machine.name()).is_some_and(|node| is_silent(node));
            let calm = true_since(check.condition(REMEDIATION_ALLOWED)).filter(|_| is_silent);
            let since = since.max(calm.unwrap_or(since));
            match machine.node_name() {
                Some(name) => faults.extend(node_faults(&checks, machine, name, seen, since)),
                None => faults.push(startup_fault(&checks, machine, since.max(ready))),
            }
        }
        None => faults.push(Fault {
            reason: "WaitingForCluster",
            message: "The Cluster is not initialized yet".into(),
            due: None,
        }),
    }
    if let Some(fault) = faults.iter().find(|fault| fault.due.is_some_and(|due| due <= seen.at)) {
        return Verdict::Unhealthy(fault.clone());
    }
    faults
        .into_iter()
        .min_by_key(|fault| fault.due.unwrap_or(Timestamp::MAX))
        .map_or(Verdict::Healthy, Verdict::InDoubt)
}

fn true_since(condition: Option<&Condition>) -> Option<Timestamp> {
    condition.filter(|it| it.is_true()).map(|it| it.last_transition_time.0)
}

/// Until then the Machine could not have started.
fn cluster_ready_since(cluster: &Cluster, machine: &Machine) -> Option<Timestamp> {
    let infrastructure = true_since(cluster.condition(INFRASTRUCTURE_READY))?;
    match true_since(cluster.condition(CONTROL_PLANE_INITIALIZED)) {
        Some(initialized) => Some(infrastructure.max(initialized)),
        None => machine.is_control_plane().then_some(infrastructure),
    }
}

fn machine_faults(checks: &HealthChecks, machine: &Machine, since: Timestamp) -> Vec<Fault> {
    let faults = checks.unhealthy_machine_conditions.iter().filter_map(|bad| {
        let found = machine.condition(&bad.type_).filter(|found| found.status == bad.status)?;
        let due = after(next_second(found.last_transition_time.0).max(since), bad.timeout_seconds);
        let message =
            format!("The Machine has {}={:?}; the timeout is {} s", bad.type_, bad.status, bad.timeout_seconds);
        Some(Fault { reason: "UnhealthyMachine", message, due: Some(due) })
    });
    faults.collect()
}

fn node_faults(
    checks: &HealthChecks,
    machine: &Machine,
    name: &str,
    seen: &Observation,
    since: Timestamp,
) -> Vec<Fault> {
    let Some(node) = seen.nodes.get(machine.name()) else {
        let message = format!("Node {name} has been deleted");
        return vec![Fault { reason: "NodeDeleted", message, due: Some(since) }];
    };
    let faults = checks.unhealthy_node_conditions.iter().filter_map(|bad| {
        let found = conditions(node).find(|found| found.type_ == bad.type_ && found.status == bad.status)?;
        let began = found.last_transition_time.as_ref().map_or(since, |time| next_second(time.0).max(since));
        let state = format!("Node {name} has {}={}", bad.type_, bad.status);
        // A new cluster has no CNI until its user installs one, and a replacement would have none either.
        let began = if lacks_network(found) { seen.first_ready.map(|first| first.max(began)) } else { Some(began) };
        let message = match began {
            Some(_) => format!("{state}; the timeout is {} s", bad.timeout_seconds),
            None => format!("{state}, which is expected until the cluster has a CNI plugin"),
        };
        Some(Fault { reason: "UnhealthyNode", message, due: began.map(|began| after(began, bad.timeout_seconds)) })
    });
    faults.collect()
}

fn startup_fault(checks: &HealthChecks, machine: &Machine, since: Timestamp) -> Fault {
    let (reason, seconds) =
        ("NodeStartupTimeout", checks.node_startup_timeout_seconds.unwrap_or(DEFAULT_STARTUP_SECONDS));
    // A replacement would queue for the same servers.
    if seconds == 0 || machine.is_false(CAPACITY_AVAILABLE) {
        return Fault { reason, message: "The Machine has no Node yet".into(), due: None };
    }
    let steps = [CAPACITY_AVAILABLE, INFRASTRUCTURE_READY].map(|type_| true_since(machine.condition(type_)));
    let began = steps.into_iter().flatten().fold(since.max(machine.created()), Timestamp::max);
    Fault {
        reason,
        message: format!("The Machine has no Node; the startup timeout is {seconds} s"),
        due: Some(after(began, seconds)),
    }
}

/// By the kubelet's own words.
pub fn lacks_network(condition: &NodeCondition) -> bool {
    condition.type_ == "Ready" && condition.message.as_ref().is_some_and(|it| it.contains("NetworkPluginNotReady"))
}
