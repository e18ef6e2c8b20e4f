//! A copy of one namespace in memory, as a [`Backend`]. It never lags and never fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicObject};
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_api::meta::group_of;
use serde_json::{Value, json};

use crate::backend::{Author, Backend, Reply};
use crate::cache::{Decoder, Interest, Key, Readers, Scope, Waker};
use crate::change::to_json;
use crate::index::cluster_of;
use crate::{Change, Error, NewObject, Result, Target, metadata};

/// The group and the kind. All versions of a kind are one.
pub(super) type KindId = (String, String);

pub(super) fn kind_id(resource: &ApiResource) -> KindId {
    (resource.group.clone(), resource.kind.clone())
}

struct Entry {
    object: Arc<DynamicObject>,
    /// By the address of their decoder. Decoding on each read would take most of a rehearsal's time.
    forms: Vec<(usize, Reply)>,
}

impl Entry {
    fn decoded(&mut self, decoder: Decoder) -> Reply {
        let address = decoder as usize;
        if let Some((_, form)) = self.forms.iter().find(|(known, _)| *known == address) {
            return form.clone();
        }
        let form = decoder((*self.object).clone());
        self.forms.push((address, form.clone()));
        form
    }
}

#[derive(Default)]
struct Kind {
    entries: BTreeMap<String, Entry>,
    /// The names of each cluster's entries.
    by_cluster: HashMap<String, BTreeSet<String>>,
    readers: HashMap<Interest, Readers>,
    /// The only one that holds a deletion up. Nobody here would take any other off.
    finalizer: Option<&'static str>,
}

impl Kind {
    fn keeps(&self, object: &DynamicObject) -> bool {
        !object.is_deleting() || self.finalizer.is_some_and(|name| metadata::has_finalizer(&object.metadata, name))
    }
}

#[derive(Default)]
struct Contents {
    kinds: HashMap<KindId, Kind>,
    now: Timestamp,
    writes: u64,
    /// UIDs, in the order in which their objects went.
    gone: Vec<String>,
}

#[derive(Default)]
pub(super) struct NamespaceCopy(Mutex<Contents>);

fn refused(code: u16, request: String) -> Error {
    Error::Refused { request, code, message: "the object has changed since it was read".into() }
}

impl Contents {
    fn find(&self, kind: &KindId, name: &str) -> Option<Arc<DynamicObject>> {
        Some(self.kinds.get(kind)?.entries.get(name)?.object.clone())
    }

    /// `None` if that is the object's end.
    fn store(&mut self, kind: KindId, mut object: DynamicObject, is_new: bool) -> Option<Arc<DynamicObject>> {
        self.writes += 1;
        let meta = &mut object.metadata;
        meta.resource_version = Some(self.writes.to_string());
        meta.uid.get_or_insert_with(|| format!("rehearsed-{}", self.writes));
        meta.generation.get_or_insert(1);
        meta.creation_timestamp.get_or_insert(Time(self.now));

        let (kind, object) = (self.kinds.entry(kind).or_default(), Arc::new(object));
        let (stays, name) = (is_new || kind.keeps(&object), object.name().to_owned());
        let old = match stays {
            true => kind.entries.insert(name, Entry { object: object.clone(), forms: Vec::new() }),
            false => kind.entries.remove(&name),
        };
        self.gone.extend(object.metadata.uid.clone().filter(|_| !stays));
        let key = Key::of(&object.metadata);
        let [earlier, next] =
            [old.as_ref().map(|it| &it.object), stays.then_some(&object)].map(|it| it.and_then(|it| cluster_of(it)));
        if earlier != next {
            earlier.and_then(|it| kind.by_cluster.get_mut(it)).map(|names| names.remove(&key.name));
            next.map(|it| kind.by_cluster.entry(it.into()).or_default().insert(key.name.clone()));
        }
        let versions = old.iter().map(|old| &old.object).chain([&object]);
        let indexes = versions.filter_map(|it| Some(Interest::Indexed(Key::new(&key.namespace, cluster_of(it)?))));
        for interest in indexes.chain([Interest::Namespace(key.namespace.clone()), Interest::Object(key.clone())]) {
            kind.readers.remove(&interest).into_iter().for_each(Readers::wake);
        }
        stays.then_some(object)
    }

    fn patch(&mut self, kind: KindId, old: Arc<DynamicObject>, patch: &Value) -> Result<Option<Arc<DynamicObject>>> {
        let mut json = to_json(&*old);
        json_patch::merge(&mut json, patch);
        let mut new: DynamicObject = serde_json::from_value(json).map_err(Error::other)?;
        if new == *old && self.kinds.get(&kind).is_some_and(|kind| kind.keeps(&new)) {
            return Ok(Some(old));
        }
        if new.data["spec"] != old.data["spec"] || new.is_deleting() != old.is_deleting() {
            new.metadata.generation = old.metadata.generation.map(|generation| generation + 1);
        }
        Ok(self.store(kind, new, false))
    }

    fn target(&self, target: &Target, is_conditional: bool) -> Result<Arc<DynamicObject>> {
        let request = || format!("write {target}");
        let found = self.find(&kind_id(&target.resource), target.name()).ok_or_else(|| refused(404, request()))?;
        let is_same =
            found.metadata.uid == target.uid && (!is_conditional || found.metadata.resource_version == target.version);
        if is_same { Ok(found) } else { Err(refused(409, request())) }
    }
}

impl NamespaceCopy {
    pub fn load(&self, mut object: DynamicObject) {
        let Some(types) = &object.types else { return };
        let kind = (group_of(&types.api_version).to_owned(), types.kind.clone());
        object.metadata.managed_fields = None;
        self.0.lock().store(kind, object, true);
    }

    pub fn set_finalizer(&self, kind: KindId, finalizer: Option<&'static str>) {
        self.0.lock().kinds.entry(kind).or_default().finalizer = finalizer;
    }

    pub fn set_time(&self, now: Timestamp) {
        self.0.lock().now = now;
    }

    pub fn writes(&self) -> u64 {
        self.0.lock().writes
    }

    pub fn gone(&self) -> Vec<String> {
        self.0.lock().gone.clone()
    }

    pub fn find(&self, kind: &KindId, name: &str) -> Option<Arc<DynamicObject>> {
        self.0.lock().find(kind, name)
    }

    pub fn names(&self, kind: &KindId) -> Vec<String> {
        self.0.lock().kinds.get(kind).into_iter().flat_map(|kind| kind.entries.keys().cloned()).collect()
    }

    pub fn labelled(&self, label: &str) -> Vec<Arc<DynamicObject>> {
        let contents = self.0.lock();
        let all = contents.kinds.values().flat_map(|kind| kind.entries.values());
        all.filter(|entry| entry.object.label(label).is_some()).map(|entry| entry.object.clone()).collect()
    }

    /// An object that does not exist is left at that.
    pub fn patch(&self, kind: KindId, name: &str, patch: &Value) -> Result<()> {
        let mut contents = self.0.lock();
        contents.find(&kind, name).map_or(Ok(()), |old| contents.patch(kind, old, patch).map(drop))
    }
}

#[async_trait]
impl Backend for NamespaceCopy {
    fn now(&self) -> Timestamp {
        self.0.lock().now
    }

    async fn cached(&self, scope: Scope, decoder: Decoder, interest: Interest, waker: &Waker) -> Result<Vec<Reply>> {
        let mut contents = self.0.lock();
        let Kind { entries, by_cluster, readers, .. } = contents.kinds.entry(kind_id(&scope.resource)).or_default();
        let mut decoded = |name: &String| Some(entries.get_mut(name)?.decoded(decoder));
        let found = match &interest {
            Interest::Object(key) => decoded(&key.name).into_iter().collect(),
            Interest::Indexed(key) => by_cluster.get(&key.name).into_iter().flatten().filter_map(decoded).collect(),
            Interest::Namespace(_) => entries.values_mut().map(|entry| entry.decoded(decoder)).collect(),
        };
        readers.entry(interest).or_default().add(waker);
        Ok(found)
    }

    async fn get(&self, resource: &ApiResource, key: &Key) -> Result<Option<Reply>> {
        Ok(self.find(&kind_id(resource), &key.name).map(|object| object as Reply))
    }

    /// Only for a kind of which there is none, as in the empty copy that stands for a workload cluster.
    async fn list(&self, resource: &ApiResource, _: &str, _: &ListParams) -> Result<Vec<Reply>> {
        match self.names(&kind_id(resource)).is_empty() {
            true => Ok(Vec::new()),
            false => Err(Error::other(format!("the simulated cluster cannot list {}", resource.plural))),
        }
    }

    async fn refresh(&self, _: &ApiResource, _: &Key) -> Result<()> {
        Ok(())
    }

    async fn create(&self, new: &NewObject, _: &Author) -> Result<Reply> {
        let (mut contents, kind) = (self.0.lock(), kind_id(&new.resource));
        let is_free = contents.find(&kind, new.object.name()).is_none();
        let created = is_free.then(|| contents.store(kind, new.object.clone(), true)).flatten();
        created.map(|object| object as Reply).ok_or_else(|| refused(409, format!("create {new}")))
    }

    async fn change(&self, Change { target, patch, .. }: &Change, _: &Author) -> Result<Option<Reply>> {
        let mut contents = self.0.lock();
        let old = contents.target(target, true)?;
        Ok(contents.patch(kind_id(&target.resource), old, patch)?.map(|object| object as Reply))
    }

    async fn delete(&self, target: &Target, _: &Author) -> Result<()> {
        let mut contents = self.0.lock();
        let old = contents.target(target, target.only_unchanged)?;
        let since = old.metadata.deletion_timestamp.clone().unwrap_or(Time(contents.now));
        contents.patch(kind_id(&target.resource), old, &json!({"metadata": {"deletionTimestamp": since}})).map(drop)
    }

    async fn evict(&self, pod: &Target, _: Option<u32>, author: &Author) -> Result<()> {
        self.delete(pod, author).await
    }
}
