//! A simulated cluster's API objects, and their recent history for watches.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

/// A watch that is further behind has to list again.
const HISTORY: usize = 256;
const MAX_OBJECTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub plural: &'static str,
    pub name: &'static str,
    pub api_version: &'static str,
    pub is_namespaced: bool,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str, is_namespaced: bool) -> Kind {
    Kind { plural, name, api_version, is_namespaced }
}

pub const CONFIG_MAPS: Kind = kind("v1", "ConfigMap", "configmaps", true);
pub const NAMESPACES: Kind = kind("v1", "Namespace", "namespaces", false);
pub const NODES: Kind = kind("v1", "Node", "nodes", false);
pub const PODS: Kind = kind("v1", "Pod", "pods", true);
pub const SECRETS: Kind = kind("v1", "Secret", "secrets", true);
pub const DAEMON_SETS: Kind = kind("apps/v1", "DaemonSet", "daemonsets", true);
pub const DEPLOYMENTS: Kind = kind("apps/v1", "Deployment", "deployments", true);

/// Those that the controllers use, with the kinds of one API version together.
pub const KINDS: [Kind; 12] = [
    CONFIG_MAPS,
    NAMESPACES,
    NODES,
    kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    kind("v1", "PersistentVolume", "persistentvolumes", false),
    PODS,
    SECRETS,
    DAEMON_SETS,
    DEPLOYMENTS,
    kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true),
    kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", false),
    kind("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", false),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    /// Empty for kinds that have none.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

#[derive(Clone)]
pub struct Event {
    pub kind: Kind,
    pub before: Option<Arc<Value>>,
    /// For a deletion, the object's last state.
    pub after: Arc<Value>,
    pub is_deletion: bool,
}

pub struct Store {
    objects: BTreeMap<Key, Arc<Value>>,
    /// Each event has the next version, and the last has the current one.
    history: VecDeque<Event>,
    pub version: watch::Sender<u64>,
}

impl Store {
    /// Versions start from the time, so that those from before a restart are all too old.
    pub fn new(now: Timestamp) -> Self {
        let version = watch::Sender::new(now.as_microsecond().unsigned_abs());
        Self { objects: BTreeMap::new(), history: VecDeque::new(), version }
    }

    pub fn is_full(&self) -> bool {
        self.objects.len() >= MAX_OBJECTS
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.objects.get(key).cloned()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects.range(Key::new(kind, "", "")..).take_while(move |(key, _)| key.kind == kind)
    }

    /// Creates or replaces. The object and its metadata, if it has any, must be JSON objects.
    pub fn put(&mut self, key: &Key, mut object: Value) -> Arc<Value> {
        let (before, version) = (self.get(key), *self.version.borrow() + 1);
        (object["apiVersion"], object["kind"]) = (json!(key.kind.api_version), json!(key.kind.name));
        let metadata = &mut object["metadata"];
        metadata["name"] = json!(key.name);
        if key.kind.is_namespaced {
            metadata["namespace"] = json!(key.namespace);
        }
        let first = [("uid", format!("{version:x}")), ("creationTimestamp", format!("{:.0}", Timestamp::now()))];
        for (field, new) in first.into_iter().chain([("resourceVersion", String::new())]) {
            metadata[field] = before.as_ref().map_or(new.into(), |before| before["metadata"][field].clone());
        }
        if let Some(same) = before.as_ref().filter(|before| ***before == object) {
            return same.clone();
        }
        let after = self.record(key.kind, before, object, false);
        self.objects.insert(key.clone(), after.clone());
        after
    }

    /// An object that is not there stays away.
    pub fn merge(&mut self, key: &Key, patch: &Value) {
        if let Some(mut object) = self.get(key).map(Arc::unwrap_or_clone) {
            json_patch::merge(&mut object, patch);
            self.put(key, object);
        }
    }

    /// A Node takes its Pods with it.
    pub fn remove(&mut self, key: &Key) {
        if let Some(before) = self.objects.remove(key) {
            self.record(key.kind, Some(before.clone()), (*before).clone(), true);
        }
        if key.kind == NODES {
            self.remove_all(PODS, |pod| pod["spec"]["nodeName"] == *key.name);
        }
    }

    pub fn remove_all(&mut self, kind: Kind, test: impl Fn(&Value) -> bool) {
        let keys: Vec<Key> = self.all(kind).filter(|(_, object)| test(object)).map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| self.remove(key));
    }

    fn record(&mut self, kind: Kind, before: Option<Arc<Value>>, mut after: Value, is_deletion: bool) -> Arc<Value> {
        self.version.send_modify(|version| *version += 1);
        after["metadata"]["resourceVersion"] = json!(self.version.borrow().to_string());
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        let after = Arc::new(after);
        self.history.push_back(Event { kind, before, after: after.clone(), is_deletion });
        after
    }

    /// `None` if some of them are forgotten.
    pub fn events_after(&self, version: u64) -> Option<impl Iterator<Item = &Event>> {
        let count = self.version.borrow().checked_sub(version)?.try_into().ok()?;
        Some(self.history.range(self.history.len().checked_sub(count)?..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_gets_every_change_or_is_told_that_it_is_too_late() {
        let (mut store, key) = (Store::new(Timestamp::UNIX_EPOCH), Key::new(NODES, "", "a"));
        for number in [1, 1, 2] {
            store.put(&key, json!({"number": number}));
        }
        let count = |store: &Store, version| store.events_after(version).map(Iterator::count);
        assert_eq!([0, 1, 2, 3].map(|version| count(&store, version)), [Some(2), Some(1), Some(0), None]);
        (0..HISTORY).for_each(|number| drop(store.put(&key, json!({"number": number}))));
        assert_eq!([1, 2].map(|version| count(&store, version)), [None, Some(HISTORY)]);
    }
}
