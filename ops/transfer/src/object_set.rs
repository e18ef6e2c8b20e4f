//! A namespace's objects in memory, while a restore corrects them or an adoption adds to them.

use std::collections::{BTreeMap, BTreeSet};

use kube::Resource;
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_ops_providers::host_pool_of;
use serde_json::Value;

use crate::fence;
use crate::object::{Key, Movable};

pub struct ObjectSet(pub BTreeMap<Key, DynamicObject>);

impl FromIterator<DynamicObject> for ObjectSet {
    fn from_iter<T: IntoIterator<Item = DynamicObject>>(objects: T) -> Self {
        Self(objects.into_iter().map(|object| (object.key(), object)).collect())
    }
}

pub fn controller(object: &DynamicObject) -> Option<Key> {
    object.controller().map(Key::of_owner)
}

impl ObjectSet {
    pub fn all<K: Resource<DynamicType = ()>>(&self) -> impl Iterator<Item = &DynamicObject> {
        let first = Key::to::<K>("");
        let same_kind = self
            .0
            .range(first.clone()..)
            .take_while(move |(key, _)| key.group == first.group && key.kind == first.kind);
        same_kind.map(|(_, object)| object)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &DynamicObject> {
        self.0.values().filter(|object| object.is_host())
    }

    pub fn edit(&mut self, key: &Key, patch: Value) {
        if let Some(object) = self.0.get_mut(key) {
            fence::merge_patch(object, patch);
        }
    }

    pub fn add(&mut self, object: DynamicObject) {
        self.0.insert(object.key(), object);
    }

    /// With all that it owns.
    pub fn remove(&mut self, key: &Key) {
        let mut gone = BTreeSet::from([key.clone()]);
        while !gone.is_empty() {
            self.0.retain(|key, _| !gone.contains(key));
            let is_orphan = |it: &&DynamicObject| it.owners().iter().any(|owner| gone.contains(&Key::of_owner(owner)));
            gone = self.0.values().filter(is_orphan).map(Movable::key).collect();
        }
    }

    pub fn machine_on(&self, server: &Key) -> Option<&DynamicObject> {
        self.all::<Machine>().find(|it| it.referent("/spec/infrastructureRef").as_ref() == Some(server))
    }

    /// The object's controller, and that one's.
    pub fn owners_of(&self, object: &DynamicObject) -> Vec<Key> {
        let direct = controller(object);
        let above = direct.as_ref().and_then(|key| controller(self.0.get(key)?));
        direct.into_iter().chain(above).filter(|key| key.kind != "Cluster" && self.0.contains_key(key)).collect()
    }

    pub fn machines_of(&self, owner: &Key) -> Vec<&DynamicObject> {
        self.all::<Machine>().filter(|machine| self.owners_of(machine).contains(owner)).collect()
    }
}

/// The infrastructure machine of this name that could hold `host`.
pub fn server_on(host: &DynamicObject, name: &str) -> Option<Key> {
    let key = host.key();
    Some(Key::of_kind(&host_pool_of(&key.group, &key.kind)?.kinds().server, name))
}

/// The ProviderID of the Node on `host` under this claim.
pub fn provider_id(host: &DynamicObject, claim: &str) -> Option<String> {
    let key = host.key();
    Some(host_pool_of(&key.group, &key.kind)?.provider_id(&key.name, claim))
}
