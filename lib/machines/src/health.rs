//! What health checks and the owners of Machines agree on. No timeout counts time in which nobody was looking: a pause,
//! a lost connection or an outage of the manager.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::annotations::SKIP_REMEDIATION;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, PAUSED};
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{Result, View, Workload};

/// Reasons of `OwnerRemediated`.
pub const GRANTED: &str = "MachineDeleting";
pub const DEFERRED: &str = "RemediationDeferred";

/// Whether the check looks after this Machine now.
pub fn covers(check: &MachineHealthCheck, machine: &Machine) -> bool {
    let is_exempt = machine.has_paused_annotation()
        || machine.annotation(SKIP_REMEDIATION).is_some()
        || machine.skips_health_checks();
    !is_exempt && !check.is_deleting() && !check.has_paused_annotation() && check.spec.selector.selects(machine)
}

pub fn is_requested(machine: &Machine) -> bool {
    machine.is_false(HEALTH_CHECK_SUCCEEDED) && machine.is_false(OWNER_REMEDIATED) && !machine.is_deleting()
}

pub fn requested_at(machine: &Machine) -> Timestamp {
    machine.condition(OWNER_REMEDIATED).map_or(Timestamp::UNIX_EPOCH, |request| request.last_transition_time.0)
}

/// What tells a request for remediation that still stands from one that is left over.
#[derive(Clone, Default)]
pub struct HealthCheckState {
    pub checks: Vec<Arc<MachineHealthCheck>>,
    pub since: Option<Timestamp>,
}

impl HealthCheckState {
    pub async fn observe(view: &View) -> Result<Self> {
        let Some(cluster) = view.cluster() else { return Ok(Self::default()) };
        Ok(Self { checks: view.list(cluster.name()).await?, since: watching(view, &cluster).ok() })
    }

    /// A request from before this time is void: there has been a pause or an outage since.
    pub fn valid_from(&self, machine: &Machine, now: Timestamp) -> Option<Timestamp> {
        self.since.map(|since| watched_since(since, machine, now))
    }

    pub fn is_request_valid(&self, machine: &Machine, now: Timestamp) -> bool {
        is_requested(machine)
            && self.valid_from(machine, now).is_some_and(|from| requested_at(machine) >= from)
            && self.checks.iter().any(|check| covers(check, machine))
    }
}

/// Since when this manager has seen the cluster's Nodes without a gap. The error completes "while …".
pub fn watching(view: &View, cluster: &Cluster) -> Result<Timestamp, String> {
    if !cluster.control_plane_initialized() {
        return Ok(view.started());
    }
    match view.workload(cluster) {
        Workload::Connected(connection) => Ok(connection.since().max(view.started())),
        Workload::Connecting => Err(format!("the manager is connecting to Cluster {}", cluster.name())),
        Workload::Unreachable { cause, .. } => Err(format!("Cluster {} cannot be reached: {cause}", cluster.name())),
    }
}

/// `since`, or the end of the object's last pause if that is later.
pub fn watched_since(since: Timestamp, object: &impl Conditioned, now: Timestamp) -> Timestamp {
    let resumed = match object.condition(PAUSED) {
        Some(paused) if paused.is_false() => paused.last_transition_time.0,
        // Its controller has yet to notice.
        _ => now,
    };
    next_second(since.max(resumed))
}

/// Conditions keep whole seconds, so the moment that one records may be up to a second later.
pub fn next_second(time: Timestamp) -> Timestamp {
    after(Timestamp::from_second(time.as_second()).unwrap_or(time), 1)
}

pub fn after(time: Timestamp, seconds: i32) -> Timestamp {
    time.saturating_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}
