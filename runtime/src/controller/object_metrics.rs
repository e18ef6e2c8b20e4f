//! The metrics about objects. They are read from the cache at each scrape, so they take no memory in between, and
//! hold for objects that get no pass.

use jiff::Timestamp;

use kube::core::ObjectMeta;
use rudderpost_api::Condition;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};

use super::{AnyController, Subject};
use crate::cache::Cache;
use crate::{Gauge, Samples};

const OBJECTS: Gauge = Gauge { name: "objects", help: "Number of objects, by kind and state." };
const BLOCKED: Gauge = Gauge {
    name: "object_blocked_since_timestamp_seconds",
    help: "When an object became paused, stalled, waiting or deleting, in Unix time. Other objects have no series.",
};
const STATES: [&str; 5] = ["ok", "paused", "stalled", "waiting", "deleting"];

#[derive(Debug, PartialEq)]
struct Blocked<'a> {
    state: &'static str,
    reason: &'a str,
    since: Timestamp,
}

/// A pause comes first: the other conditions of a paused object are no longer kept up.
fn blocked<'a>(metadata: &ObjectMeta, conditions: &'a [Condition]) -> Option<Blocked<'a>> {
    let by_condition = |(type_, state): (&str, &'static str)| {
        let condition = conditions.iter().find(|condition| condition.type_ == type_ && condition.is_true())?;
        Some(Blocked { state, reason: &condition.reason, since: condition.last_transition_time.0 })
    };
    let deleting =
        || Some(Blocked { state: "deleting", reason: "Deleting", since: metadata.deletion_timestamp.as_ref()?.0 });
    [(PAUSED, "paused"), (STALLED, "stalled"), (WAITING, "waiting")]
        .into_iter()
        .find_map(by_condition)
        .or_else(deleting)
}

fn count(samples: &mut Samples, kind: &str, metadata: &ObjectMeta, cluster: Option<&str>, blocked: Option<Blocked>) {
    samples.add(OBJECTS, &[("kind", kind), ("state", blocked.as_ref().map_or("ok", |blocked| blocked.state))], 1);
    let Some(Blocked { state, reason, since }) = blocked else { return };
    let labels = [
        ("kind", kind),
        ("namespace", metadata.namespace.as_deref().unwrap_or_default()),
        ("name", metadata.name.as_deref().unwrap_or_default()),
        ("cluster_name", cluster.unwrap_or_default()),
        ("state", state),
        ("reason", reason),
    ];
    samples.add(BLOCKED, &labels, since.as_second());
}

pub(super) fn collect(
    controller: &AnyController,
    cache: &Cache,
    is_own: impl Fn(&dyn Subject) -> bool,
    samples: &mut Samples,
) {
    let kind = controller.resource.kind.as_str();
    for state in STATES {
        samples.add(OBJECTS, &[("kind", kind), ("state", state)], 0);
    }
    let objects = cache.state().all();
    for stored in objects {
        let metadata = stored.metadata();
        let Ok(object) = (controller.open)(stored.clone()) else {
            let since = metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
            count(samples, kind, metadata, None, Some(Blocked { state: "stalled", reason: "Unreadable", since }));
            continue;
        };
        if is_own(&*object) {
            count(samples, kind, metadata, object.cluster_name(), blocked(metadata, object.reported().conditions()));
            object.measure(samples);
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;

    #[test]
    fn the_gravest_hold_counts_with_its_own_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let condition = |type_, holds: bool, second| Condition {
            last_transition_time: Time(at(second)),
            ..Condition::new(type_, holds, "Why")
        };
        let deleted = ObjectMeta { deletion_timestamp: Some(Time(at(9))), ..Default::default() };
        let held = |conditions: &[Condition]| blocked(&deleted, conditions).map(|it| (it.state, it.since.as_second()));
        assert_eq!(held(&[condition(WAITING, true, 1), condition(PAUSED, true, 2)]), Some(("paused", 2)));
        assert_eq!(held(&[condition(WAITING, true, 1), condition(PAUSED, false, 2)]), Some(("waiting", 1)));
        assert_eq!(held(&[condition(STALLED, true, 3)]), Some(("stalled", 3)));
        assert_eq!(held(&[]), Some(("deleting", 9)));
        assert_eq!(blocked(&ObjectMeta::default(), &[condition(PAUSED, false, 2)]), None);
    }
}
