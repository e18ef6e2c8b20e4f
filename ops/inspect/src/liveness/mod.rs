//! Whether a manager is running. Without one, every status is as the last manager has left it.

mod leases;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_ops_management::Target;
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::Shard;
use serde::Serialize;

pub use self::leases::{LeaseState, Leases, last_change, last_work};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ManagerState {
    #[default]
    Running,
    /// Its Leases cannot be read, or it works without them.
    Unknown,
    NotRunning,
}

/// Whether the controllers that write the status of some objects are running.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Liveness {
    pub state: ManagerState,
    /// The controllers that are in that state, unless it is `Running`.
    pub controllers: BTreeSet<&'static str>,
    /// The same as a sentence, unless the state is `Running`.
    pub message: String,
}

/// For a command that shows `objects`, all of which `controller` looks after. They must still have their
/// `managedFields`.
pub async fn check(target: &Target, leases: &str, controller: Provider, objects: &[impl MetaExt]) -> Liveness {
    let leases = Leases::read(target, leases).await;
    let last_work = last_work(controller.name, objects.iter().map(MetaExt::object_meta));
    let states = objects.iter().map(|it| (controller, leases.state(controller, it, last_work)));
    Liveness::of(&leases, states, target.is_local())
}

impl Leases {
    /// The state of `controller` for `object`, which is a Cluster or something that belongs to none.
    pub fn state(
        &self,
        controller: Provider,
        object: &impl MetaExt,
        last_work: Option<jiff::Timestamp>,
    ) -> ManagerState {
        let covers = |shard: &Shard| shard.takes(object, None);
        match self.lease_state(controller.name, covers, last_work) {
            LeaseState::Held => ManagerState::Running,
            LeaseState::Ended(_) => ManagerState::NotRunning,
            LeaseState::Unknown if self.unreadable.is_some() => ManagerState::Unknown,
            LeaseState::Unknown => {
                let shards = self.shards(controller.name);
                let is_left_out = !shards.is_empty() && !shards.iter().any(covers);
                // Only a status shows that a manager has worked here without a Lease.
                let has_never_run = self.all.is_empty() && !has_status(object.object_meta());
                let is_left_off = !self.all.is_empty() && last_work.is_none();
                if is_left_out || has_never_run || is_left_off {
                    ManagerState::NotRunning
                } else {
                    ManagerState::Unknown
                }
            }
        }
    }
}

fn has_status(metadata: &ObjectMeta) -> bool {
    metadata.managed_fields.iter().flatten().any(|entry| entry.subresource.as_deref() == Some("status"))
}

impl Liveness {
    /// The worst of these states.
    pub fn of(leases: &Leases, states: impl IntoIterator<Item = (Provider, ManagerState)>, is_local: bool) -> Self {
        let mut by_state = BTreeMap::<_, BTreeSet<_>>::new();
        for (controller, state) in states {
            by_state.entry(state).or_default().insert(controller.name);
        }
        let Some((state, controllers)) = by_state.pop_last().filter(|(state, _)| *state != ManagerState::Running)
        else {
            return Self::default();
        };
        let names = controllers.iter().join(", ");
        let start = match is_local {
            true => "Start it with `rudderpost local start`",
            false => "`rudderpost logs manager` shows why it has stopped, and `rudderpost init` installs one",
        };
        let message = match (state, &leases.unreadable) {
            (ManagerState::NotRunning, _) if by_state.is_empty() => format!(
                "No manager is running for these objects (controllers: {names}), so their status is out of date and \
                 no Machine is remediated. {start}."
            ),
            (ManagerState::NotRunning, _) => format!(
                "No manager is running for some of these objects (controllers: {names}), so their status is out of \
                 date and they are not reconciled. Check each manager's --controllers, --namespace and --watch-filter."
            ),
            (_, Some(cause)) => format!(
                "It is not known whether a manager is running, so this status may be out of date. The controllers' \
                 Leases cannot be read: {cause}"
            ),
            (_, None) => format!(
                "It is not known whether a manager is running, so this status may be out of date. No manager \
                 holds a Lease \
                 (controllers: {names}), as with --leader-elect=false or another --leader-elect-namespace."
            ),
        };
        Self { state, controllers, message }
    }

    /// The lines that go above a command's text: none unless it is certain that a manager is missing.
    pub fn headline(&self) -> String {
        match self.state {
            ManagerState::NotRunning => format!("{}\n\n", self.message),
            _ => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use rudderpost_api::core::Cluster;
    use serde_json::{Value, from_value, json};

    use super::ManagerState::*;
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_900_000_000 + second).unwrap()
    }

    fn lease(name: &str, holder: Option<&str>, renewed: i64, namespace: Option<&str>) -> Value {
        let annotations = namespace.map(|it| json!({"rudderpost.cluster.x-k8s.io/shard-namespace": it}));
        let written = json!([{"manager": "x", "time": at(renewed)}]);
        json!({"metadata": {"name": name, "annotations": annotations, "managedFields": written}, "spec": {"holderIdentity": holder}})
    }

    fn leases(all: Vec<Value>) -> Leases {
        Leases { all: from_value(json!(all)).unwrap(), unreadable: None, now: at(100) }
    }

    fn state(leases: &Leases, reported: Option<i64>) -> ManagerState {
        let written =
            reported.map(|it| json!([{"manager": "rudderpost-core", "subresource": "status", "time": at(it)}]));
        let metadata = json!({"name": "c", "namespace": "a", "managedFields": written});
        let cluster: Cluster = from_value(json!({"metadata": metadata, "spec": {}})).unwrap();
        leases.state(Provider::CORE, &cluster, last_work("core", [&cluster.metadata]))
    }

    #[test]
    fn a_manager_runs_only_while_it_renews_a_lease_that_covers_the_object() {
        let core = |holder, renewed| lease("rudderpost-core", holder, renewed, None);
        let shard = |namespace| lease("rudderpost-core.ns", Some("m"), 98, Some(namespace));
        for (all, reported, expected) in [
            (vec![core(Some("m"), 85)], Some(0), Running),
            (vec![core(Some("m"), 84)], Some(0), NotRunning),
            (vec![core(None, 99)], Some(0), NotRunning),
            (vec![core(None, 99), shard("a")], Some(0), Running),
            (vec![shard("b")], Some(0), NotRunning),
            (vec![lease("rudderpost-ssh", Some("m"), 99, None)], None, NotRunning),
            (vec![], None, NotRunning),
            (vec![], Some(0), Unknown),
            (vec![core(None, 10)], Some(50), Unknown),
        ] {
            assert_eq!(state(&leases(all.clone()), reported), expected, "{all:?}, {reported:?}");
        }
        assert_eq!(state(&Leases { unreadable: Some("forbidden".into()), ..leases(vec![]) }, None), Unknown);
    }

    #[test]
    fn only_a_manager_that_is_certainly_missing_gets_a_headline() {
        let headline = |states: &[_]| Liveness::of(&leases(vec![]), states.iter().copied(), true).headline();
        assert_eq!(headline(&[(Provider::CORE, Running), (Provider::DEFAULT_INFRASTRUCTURE, Unknown)]), "");
        assert!(
            headline(&[(Provider::DEFAULT_INFRASTRUCTURE, NotRunning)])
                .starts_with("No manager is running for these objects")
        );
        assert!(
            headline(&[(Provider::CORE, Running), (Provider::DEFAULT_INFRASTRUCTURE, NotRunning)])
                .contains("some of these objects (controllers: ssh)")
        );
    }
}
