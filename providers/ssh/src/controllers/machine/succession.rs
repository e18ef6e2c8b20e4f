//! A replacement goes to the host that its predecessor has left, where the Node's name and local data are.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, READY};
use rudderpost_api::{Conditioned, MetaExt, labels};

use super::Snapshot;
use crate::api::{KEPT_FOR, SSHHost, reasons};

/// How long a clean host waits for the replacement before others may take it. After a scale-down none comes.
const KEEP_DURATION: SignedDuration = SignedDuration::from_secs(60);

fn group(snapshot: &Snapshot) -> Option<String> {
    let owners = [labels::CONTROL_PLANE_NAME, labels::DEPLOYMENT_NAME, labels::SET_NAME];
    let cluster = snapshot.cluster.as_ref().filter(|cluster| !cluster.is_deleting())?;
    Some(format!("{}/{}", cluster.name(), owners.into_iter().find_map(|key| snapshot.object.label(key))?))
}

/// Whom to keep the host for. One whose Node has failed is no better than a spare, unless a reinstallation was the
/// cause.
pub fn successor(snapshot: &Snapshot, host: &SSHHost) -> Option<String> {
    let has_failed = snapshot.machine.as_ref().is_some_and(|machine| machine.is_false(HEALTH_CHECK_SUCCEEDED));
    let reinstalled = [reasons::HOST_REINSTALLED, reasons::HOST_KEY_MISMATCH];
    let is_reinstalled = host.condition(READY).is_some_and(|ready| reinstalled.contains(&ready.reason.as_str()));
    group(snapshot).filter(|_| snapshot.object.spec.provider_id.is_some() && (is_reinstalled || !has_failed))
}

pub fn is_inherited(snapshot: &Snapshot, host: &SSHHost) -> bool {
    host.annotation(KEPT_FOR).is_some_and(|successor| group(snapshot).as_deref() == Some(successor))
}

/// Until when the host is another's to take.
pub fn kept_until(snapshot: &Snapshot, host: &SSHHost, now: Timestamp) -> Option<Timestamp> {
    let ready =
        host.condition(READY).filter(|_| host.annotation(KEPT_FOR).is_some() && !is_inherited(snapshot, host))?;
    Some(ready.last_transition_time.0 + KEEP_DURATION).filter(|until| now < *until)
}
