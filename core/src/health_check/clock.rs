//! No timeout counts time in which nobody was looking: a pause, a lost connection or an outage of the manager.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::PAUSED;
use rudderpost_api::core::Cluster;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{View, Workload};

/// Since when this manager has seen the cluster's Nodes without a gap. The error completes "while …".
pub fn watching(view: &View, cluster: &Cluster) -> Result<Timestamp, String> {
    if !cluster.control_plane_initialized() {
        return Ok(view.started());
    }
    match view.workload(cluster) {
        Workload::Connected(connection) => Ok(connection.since().max(view.started())),
        Workload::Connecting => Err(format!("the manager connects to Cluster {}", cluster.name())),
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
