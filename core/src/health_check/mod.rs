//! A MachineHealthCheck judges Machines, and asks their owner or an external remediator to deal with the unhealthy. It
//! deletes no Machine itself.

mod external;
mod judge;
mod observe;
mod plan;
#[cfg(test)]
mod tests;
mod trigger;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::WAITING;
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_runtime::{Change, Controller, NewObject, Plan, Result, Target, View, Writer};

use self::external::External;

pub struct HealthCheckController;

pub struct Snapshot {
    check: Arc<MachineHealthCheck>,
    cluster: Option<Arc<Cluster>>,
    /// All of the cluster's checks, by name. Where several cover one Machine, they must agree on who speaks.
    checks: Vec<Arc<MachineHealthCheck>>,
    machines: Vec<Arc<Machine>>,
    /// What is seen of the workload cluster, or why nothing is.
    seen: Result<Observation, String>,
    external: Option<External>,
}

struct Observation {
    /// Since when the cluster has been watched without a gap.
    since: Timestamp,
    /// The moment that is judged. Every Node that is due by then has been read live.
    at: Timestamp,
    /// By the name of their Machine.
    nodes: BTreeMap<String, Arc<Node>>,
    /// When the first of the Nodes that are Ready became so. It is looked up only if some Node lacks its network.
    first_ready: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Mark(Change),
    Request(Box<NewObject>),
    Withdraw(Target),
}

impl Controller for HealthCheckController {
    type Kind = MachineHealthCheck;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = None;
    const COALESCE: Duration = Duration::from_millis(50);

    fn cluster_name(check: &MachineHealthCheck) -> Option<&str> {
        Some(&check.spec.cluster_name)
    }

    /// While Machines come and go, and the check has nothing against any of them.
    fn is_progress(before: &MachineHealthCheck, after: &MachineHealthCheck) -> bool {
        [before, after].into_iter().all(|check| {
            let (expected, healthy) =
                check.status.as_ref().map(|it| (it.expected_machines, it.current_healthy)).unwrap_or_default();
            (healthy < expected || expected.unwrap_or(0) == 0)
                && check.condition(WAITING).is_none_or(|wait| wait.reason == plan::WAITING_FOR_CONNECTION)
        })
    }

    async fn observe(&self, check: Arc<MachineHealthCheck>, view: &View) -> Result<Snapshot> {
        observe::observe(check, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachineHealthCheck, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Mark(change) => writer.change(&change).await,
            Action::Request(request) => writer.create_any(&request).await,
            Action::Withdraw(request) => writer.delete(&request).await,
        }
    }
}
