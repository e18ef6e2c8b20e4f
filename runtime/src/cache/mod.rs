//! One cache per kind, fed by a watch and by the replies to our own requests.

mod cached_object;
mod lean;
mod state;
mod stored;
mod waker;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use parking_lot::{Mutex, MutexGuard};
use rudderpost_api::labels;
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use self::lean::LeanObject;
pub(crate) use self::state::{Interest, Key, State};
pub(crate) use self::stored::{Decoder, Stored, dynamic, typed};
pub use self::waker::{Readers, Waker};
use crate::error::root_cause;
use crate::retry::Retry;
use crate::{Error, Result};

/// A first list that takes longer is reported rather than awaited, so that it does not occupy a worker.
const FIRST_LIST_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// A watch on an API server that loses its power just falls silent, which shows only when its end is overdue. The next
/// one carries on without a new list.
pub(crate) const UNPINGED_WATCH: Duration = Duration::from_secs(20);
/// A page is held as JSON, which takes several times the memory of the decoded objects.
const PAGE: u32 = 200;

/// Which objects a cache holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub metadata_only: bool,
}

/// The cache that all readers of a kind share. Of Secrets it holds only those that belong to a cluster.
pub(crate) fn shared_scope(resource: &ApiResource) -> Scope {
    let labels = is_secret(resource).then(|| labels::CLUSTER_NAME.to_owned());
    Scope { resource: resource.clone(), namespace: None, labels, metadata_only: false }
}

pub(crate) fn is_secret(resource: &ApiResource) -> bool {
    resource.group.is_empty() && resource.kind == "Secret"
}

pub(crate) struct Cache {
    scope: Scope,
    state: Mutex<State>,
    health: watch::Sender<Health>,
}

#[derive(Default)]
struct Health {
    listed: bool,
    last_error: Option<(Instant, String)>,
}

impl Health {
    /// A watch that recovers says nothing, so an error counts until its retry has had time to fail too.
    fn error(&self) -> Option<&str> {
        self.last_error.as_ref().filter(|(at, _)| at.elapsed() < 2 * LONGEST_RETRY).map(|(_, cause)| cause.as_str())
    }
}

impl Cache {
    pub fn new(scope: Scope, decoder: Decoder) -> Self {
        Self { scope, state: Mutex::new(State::new(decoder)), health: watch::Sender::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn is_listed(&self) -> bool {
        self.health.borrow().listed
    }

    /// Ends once it has arrived, has failed or is overdue.
    pub async fn first_list(&self) {
        let mut health = self.health.subscribe();
        let verdict = health.wait_for(|health| health.listed || health.last_error.is_some());
        drop(tokio::time::timeout(FIRST_LIST_DEADLINE, verdict).await);
    }

    /// The objects that `interest` names. `waker` is woken once, when the answer may have changed.
    pub fn read(&self, interest: Interest, waker: &Waker) -> Result<Vec<Arc<dyn Stored>>> {
        let found = self.state().read(interest, waker);
        found.ok_or_else(|| self.unusable(self.health.borrow().error()))
    }

    /// Whether the cache is complete and its watch works.
    pub fn check(&self) -> Result<()> {
        let health = self.health.borrow();
        if health.listed && health.error().is_none() { Ok(()) } else { Err(self.unusable(health.error())) }
    }

    fn unusable(&self, cause: Option<&str>) -> Error {
        let ApiResource { plural, api_version, .. } = &self.scope.resource;
        let cause = cause.unwrap_or("the first list has not arrived yet");
        Error::other(format!("cannot watch {plural} ({api_version}): {cause}"))
    }

    pub async fn follow(self: Arc<Self>, client: Client, longest_watch: Duration) {
        let Scope { resource, namespace, labels, metadata_only } = &self.scope;
        let config = watcher::Config { label_selector: labels.clone(), ..Default::default() };
        let config = config.timeout(longest_watch.as_secs() as u32).page_size(PAGE);
        let api = match namespace {
            Some(namespace) => Api::<LeanObject>::namespaced_with(client.clone(), namespace, resource),
            None => Api::all_with(client.clone(), resource),
        };
        let mut events = if *metadata_only {
            let api: Api<PartialObjectMeta<DynamicObject>> = match namespace {
                Some(namespace) => Api::namespaced_with(client, namespace, resource),
                None => Api::all_with(client, resource),
            };
            watcher::watcher(api, config).map_ok(|event| convert(event, without_body)).boxed()
        } else {
            watcher::watcher(api, config).map_ok(|event| convert(event, |LeanObject(object)| object)).boxed()
        };
        let mut retry = Retry::new(Duration::from_millis(250), LONGEST_RETRY);
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    let (complete, progress) = (matches!(event, Event::InitDone), !matches!(event, Event::Init));
                    self.state().watched(event, resource);
                    if progress {
                        retry.reset();
                    }
                    if complete {
                        self.health.send_replace(Health { listed: true, last_error: None });
                    }
                }
                // The watch has only fallen too far behind, and lists again by itself.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                // The API server says this for a moment when a kind is first asked for.
                Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 429 => {
                    tokio::time::sleep(retry.next_delay()).await;
                }
                Err(error) => {
                    let cause = root_cause(&error);
                    if self.health.borrow().error() != Some(&cause) {
                        tracing::warn!("{}", self.unusable(Some(&cause)));
                    }
                    self.health.send_modify(|health| health.last_error = Some((Instant::now(), cause)));
                    tokio::time::sleep(retry.next_delay()).await;
                }
            }
        }
    }
}

fn without_body(partial: PartialObjectMeta<DynamicObject>) -> DynamicObject {
    // kubectl copies the whole object, a Secret's data included, into an annotation.
    let metadata = kube::core::ObjectMeta { annotations: None, ..partial.metadata };
    DynamicObject { types: None, metadata, data: serde_json::json!({}) }
}

fn convert<K>(event: Event<K>, to: fn(K) -> DynamicObject) -> Event<DynamicObject> {
    match event {
        Event::Apply(object) => Event::Apply(to(object)),
        Event::Delete(object) => Event::Delete(to(object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(to(object)),
        Event::InitDone => Event::InitDone,
    }
}
