//! One API server's objects, and the manager's lagging copy of them. There is one namespace.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::core::{DynamicObject, ObjectMeta};
use parking_lot::Mutex;
use rand::RngExt;
use rudderpost_api::core::Cluster;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Origin, Scheduler};
use crate::backend::Reply;
use crate::cache::{Interest, Readers, Stored, Waker};
use crate::{Error, Object, Result};

/// The API server's own limit for a request.
const LANDS_WITHIN: SignedDuration = SignedDuration::from_secs(34);

/// One version of an object.
#[derive(Clone)]
pub struct Entry {
    pub json: Arc<Value>,
    pub(super) object: Reply,
}

impl Entry {
    pub fn metadata(&self) -> &ObjectMeta {
        self.object.metadata()
    }

    /// `None` for an object of another kind.
    pub fn typed<K: Object>(&self) -> Option<Arc<K>> {
        (self.object.clone() as Arc<dyn std::any::Any + Send + Sync>).downcast().ok()
    }

    fn is_indexed_as(&self, value: &str) -> bool {
        let spec = &self.json["spec"];
        spec["clusterName"] == value || spec["providerID"] == value || crate::index::of_volume(spec) == Some(value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Patch,
    PatchStatus,
    Delete,
}

/// A write that took effect. Those of the scenario have no origin.
pub struct AppliedWrite {
    pub origin: Option<Origin>,
    pub verb: Verb,
    pub kind: String,
    pub name: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Clone)]
pub(super) struct Request {
    pub origin: Option<Origin>,
    pub verb: Verb,
    pub kind: String,
    pub name: String,
    pub body: Value,
    pub uid: Option<String>,
    pub version: Option<String>,
}

/// An object, or the lack of one, as of a resource version.
type Known = (u64, Option<Entry>);

#[derive(Default)]
struct Kind {
    decode: Option<fn(&Value) -> Reply>,
    truth: BTreeMap<String, Entry>,
    watch: VecDeque<(String, Known)>,
    cache: BTreeMap<String, Known>,
    readers: HashMap<Interest, Readers>,
}

#[derive(Default)]
pub(super) struct Contents {
    kinds: BTreeMap<String, Kind>,
    version: u64,
    late: Vec<(Request, Timestamp)>,
    journal: Vec<AppliedWrite>,
    /// Changes to the cache: kind, name and version.
    news: Vec<(String, String, Option<String>)>,
    pub down: bool,
}

pub struct Store {
    pub(super) scheduler: Arc<Mutex<Scheduler>>,
    pub(super) contents: Mutex<Contents>,
}

fn decode<K: Stored + DeserializeOwned>(json: &Value) -> Reply {
    Arc::new(K::deserialize(json).unwrap_or_else(|error| panic!("{error}: {json}")))
}

/// What a scenario does: at once, and without fail.
impl Store {
    /// Objects of other kinds are dynamic.
    pub fn serve<K: Object>(&self) {
        self.contents.lock().kinds.entry(K::kind(&()).into()).or_default().decode = Some(decode::<K>);
    }

    pub fn all<K: Object>(&self) -> Vec<Arc<K>> {
        let contents = self.contents.lock();
        let kind = contents.kinds.get(&*K::kind(&()));
        kind.into_iter().flat_map(|kind| kind.truth.values()).filter_map(Entry::typed).collect()
    }

    pub fn entries(&self, kind: &str) -> Vec<Entry> {
        self.contents.lock().kinds.get(kind).into_iter().flat_map(|kind| kind.truth.values().cloned()).collect()
    }

    pub fn entry(&self, kind: &str, name: &str) -> Option<Entry> {
        self.contents.lock().kinds.get(kind)?.truth.get(name).cloned()
    }

    /// Says whether it took effect. A creation may bring a status along.
    pub fn write(&self, verb: Verb, kind: &str, name: &str, body: Value) -> bool {
        let (kind, name) = (kind.into(), name.into());
        self.land(Request { origin: None, verb, kind, name, body, uid: None, version: None }).is_ok()
    }

    /// The writes since the last call, in order.
    pub fn take_journal(&self) -> Vec<AppliedWrite> {
        std::mem::take(&mut self.contents.lock().journal)
    }
}

impl Store {
    pub(super) fn new(scheduler: Arc<Mutex<Scheduler>>) -> Arc<Self> {
        Arc::new(Self { scheduler, contents: Mutex::default() })
    }

    pub(super) fn land(&self, request: Request) -> Result<Option<Entry>> {
        let Request { origin, verb, kind, name, mut body, uid, version } = request;
        let refused = |code| Err(Error::Refused { request: format!("{verb:?} {name}"), code, message: String::new() });
        let now = || json!(k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(self.scheduler.lock().now));
        let contents = &mut *self.contents.lock();
        let (objects, next) = (contents.kinds.entry(kind.clone()).or_default(), contents.version + 1);
        let before = objects.truth.get(&name).cloned();
        let differs = |wanted: &Option<String>, found: &Option<String>| wanted.is_some() && wanted != found;
        let mut json = match (verb, &before) {
            (Verb::Create, Some(_)) => return refused(409),
            (Verb::Create, None) => {
                let own = json!({"name": name, "uid": format!("u{next}"), "generation": 1, "creationTimestamp": now()});
                json_patch::merge(&mut body, &json!({"metadata": own}));
                body
            }
            (_, None) => return refused(404),
            (_, Some(old)) if differs(&uid, &old.metadata().uid) => return refused(409),
            (_, Some(old)) if differs(&version, &old.metadata().resource_version) => return refused(409),
            (Verb::Delete, Some(old)) if old.metadata().deletion_timestamp.is_some() => return Ok(before),
            (_, Some(old)) => {
                let mut json = (*old.json).clone();
                match verb {
                    Verb::Delete => json["metadata"]["deletionTimestamp"] = now(),
                    _ => json_patch::merge(&mut json, &body),
                }
                if verb == Verb::Delete || (verb == Verb::Patch && json["spec"] != old.json["spec"]) {
                    json["metadata"]["generation"] = json!(old.metadata().generation.unwrap_or(0) + 1);
                }
                json
            }
        };
        contents.version = next;
        json["metadata"]["resourceVersion"] = json!(next.to_string());
        let object = objects.decode.unwrap_or(decode::<DynamicObject>)(&json);
        let ObjectMeta { deletion_timestamp, finalizers, .. } = object.metadata();
        let stays = deletion_timestamp.is_none() || finalizers.as_ref().is_some_and(|left| !left.is_empty());
        let after = stays.then(|| Entry { json: json.into(), object });
        match &after {
            Some(entry) => objects.truth.insert(name.clone(), entry.clone()),
            None => objects.truth.remove(&name),
        };
        objects.watch.push_back((name.clone(), (next, after.clone())));
        contents.journal.push(AppliedWrite { origin, verb, kind, name, before, after: after.clone() });
        Ok(after)
    }

    pub(super) fn hold_back(&self, request: Request) {
        let deadline = self.scheduler.lock().now + LANDS_WITHIN;
        self.contents.lock().late.push((request, deadline));
    }

    pub(super) fn land_late(&self, chance: f64) -> bool {
        if self.contents.lock().late.is_empty() || !self.scheduler.lock().random.random_bool(chance) {
            return false;
        }
        let (request, deadline) = self.contents.lock().late.remove(0);
        let is_in_time = self.scheduler.lock().now < deadline;
        if is_in_time {
            drop(self.land(request));
        }
        true
    }

    /// Hands the cache the next event of one kind. Kinds are watched apart, so they overtake each other.
    pub(super) fn deliver(&self) -> bool {
        let contents = &mut *self.contents.lock();
        let behind = contents.kinds.values().filter(|kind| !kind.watch.is_empty()).count();
        if behind == 0 || contents.down {
            return false;
        }
        let chosen = self.scheduler.lock().random.random_range(0..behind);
        let mut kinds = contents.kinds.iter_mut().filter(|(_, kind)| !kind.watch.is_empty());
        let event = kinds.nth(chosen).and_then(|(kind, objects)| Some((kind.clone(), objects.watch.pop_front()?)));
        event.map(|(kind, (name, known))| contents.note(&kind, name, known)).is_some()
    }

    /// Brings the cache up to date with one object, or with all of a kind.
    pub(super) fn catch_up(&self, kind: &str, only: Option<&str>) {
        let contents = &mut *self.contents.lock();
        let events = contents.kinds.get(kind).into_iter().flat_map(|kind| kind.watch.iter().rev());
        let events: Vec<_> = events.filter(|(name, _)| only.is_none_or(|only| only == name)).cloned().collect();
        events.into_iter().for_each(|(name, known)| contents.note(kind, name, known));
    }

    pub(super) fn set_down(&self, down: bool) {
        self.contents.lock().down = down;
        let kinds: Vec<String> = self.contents.lock().kinds.keys().cloned().collect();
        kinds.iter().filter(|_| !down).for_each(|kind| self.catch_up(kind, None));
    }

    /// A new manager lists everything. The writes of the old one may still be on their way.
    pub(super) fn restart(&self) {
        let contents = &mut *self.contents.lock();
        contents.news.clear();
        for (kind, objects) in &mut contents.kinds {
            objects.readers.clear();
            objects.cache.extend(objects.watch.drain(..));
            let versions = objects.truth.iter().map(|(name, entry)| (name, entry.metadata().resource_version.clone()));
            contents.news.extend(versions.map(|(name, version)| (kind.clone(), name.clone(), version)));
        }
        let origins = contents.late.iter_mut().filter_map(|(request, _)| request.origin.as_mut());
        origins.for_each(|origin| origin.outlived = true);
    }

    pub(super) fn take_news(&self) -> Vec<(String, String, Option<String>)> {
        std::mem::take(&mut self.contents.lock().news)
    }

    pub(super) fn cached_object(&self, kind: &str, name: &str) -> Option<Reply> {
        Some(self.contents.lock().kinds.get(kind)?.cache.get(name)?.1.as_ref()?.object.clone())
    }

    pub(super) fn cache_shows_pause(&self) -> bool {
        let contents = self.contents.lock();
        let cached = contents.kinds.get("Cluster").into_iter().flat_map(|kind| kind.cache.values());
        cached.filter_map(|(_, entry)| entry.as_ref()?.typed::<Cluster>()).any(|cluster| cluster.is_paused())
    }

    pub(super) fn read(&self, kind: String, interest: Interest, waker: &Waker) -> Vec<Reply> {
        let mut contents = self.contents.lock();
        let objects = contents.kinds.entry(kind).or_default();
        let all = objects.cache.values().filter_map(|(_, entry)| entry.as_ref());
        let found: Vec<&Entry> = match &interest {
            Interest::Object(key) => {
                objects.cache.get(&key.name).and_then(|known| known.1.as_ref()).into_iter().collect()
            }
            Interest::Indexed(key) => all.filter(|entry| entry.is_indexed_as(&key.name)).collect(),
            Interest::Namespace(_) => all.collect(),
        };
        objects.readers.entry(interest).or_default().add(waker);
        found.into_iter().map(|entry| entry.object.clone()).collect()
    }
}

impl Contents {
    fn note(&mut self, kind: &str, name: String, (version, entry): Known) {
        let Some(objects) = self.kinds.get_mut(kind) else { return };
        if objects.cache.get(&name).is_some_and(|(known, _)| *known >= version) {
            return;
        }
        let old = objects.cache.insert(name.clone(), (version, entry.clone())).and_then(|(_, old)| old);
        let concerns = |interest: &Interest| match interest {
            Interest::Object(key) => key.name == name,
            Interest::Indexed(key) => old.iter().chain(&entry).any(|it| it.is_indexed_as(&key.name)),
            Interest::Namespace(_) => true,
        };
        objects.readers.extract_if(|interest, _| concerns(interest)).for_each(|(_, readers)| readers.wake());
        self.news.push((kind.to_owned(), name, entry.and_then(|entry| entry.metadata().resource_version.clone())));
    }
}
