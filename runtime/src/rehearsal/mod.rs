//! Runs real controllers on a copy of one namespace until they come to rest, to see what they would do.
//!
//! ```text
//! objects --> copy <-- controllers, which decide
//!              ^------ stand-ins, for all that would touch a server: each step succeeds at once
//! ```
//!
//! Nothing here has a client, so no rehearsal can write to a cluster or reach a host.

mod namespace_copy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use kube::core::DynamicObject;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::REMOTE_CONNECTION_PROBE;
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ObjectRef;
use serde_json::Value;

use self::namespace_copy::{KindId, NamespaceCopy, kind_id};
use crate::backend::Backend;
use crate::cache::{Interest, Key, Waker, shared_scope};
use crate::controller::{AnyController, Pass, Shared};
use crate::workload::{ClusterId, Link, cluster_id};
use crate::{Controller, Error, Outcome, Result, View};

/// How far the clock moves whenever all is at rest. It outlasts the waits that end by themselves.
pub const IDLE_STEP: SignedDuration = SignedDuration::from_mins(2);

/// Each rank gets a turn only while those before it are at rest.
#[derive(Clone, Copy, PartialEq)]
enum Rank {
    StandIn,
    Controller,
    Overseer,
}

struct Registration {
    kind: KindId,
    rank: Rank,
    controller: Arc<AnyController>,
    /// By the object's name.
    tasks: BTreeMap<String, Task>,
}

struct Task {
    is_due: Arc<AtomicBool>,
    waker: Waker,
    /// All the reasons for which the object has waited.
    waits: BTreeSet<String>,
}

impl Task {
    fn new() -> Self {
        let is_due = Arc::new(AtomicBool::new(true));
        let flag = is_due.clone();
        Self { is_due, waker: Waker::new(move || flag.store(true, Relaxed)), waits: BTreeSet::new() }
    }
}

pub struct Rehearsal {
    namespace: String,
    copy: Arc<NamespaceCopy>,
    shared: Arc<Shared>,
    controllers: Vec<Registration>,
    /// Each cluster, and why its manager cannot reach it.
    links: Vec<(ClusterId, Option<String>)>,
}

fn kind_of(reference: &ObjectRef) -> KindId {
    (reference.api_group.clone(), reference.kind.clone())
}

/// Returns the reason for which the object waits afterwards.
async fn pass(controller: &AnyController, shared: &Shared, key: Key, waker: &Waker) -> Result<Option<String>> {
    let found =
        shared.server.cached(shared_scope(&controller.resource), controller.decoder, Interest::Object(key), waker);
    let Some(object) = found.await?.pop() else { return Ok(None) };
    let mut pass = Pass::new(controller, shared, (controller.open)(object)?, waker.clone(), Default::default());
    // Any other failure is now in the object's conditions, and would only recur.
    if let Err(Error::Stale(_)) = pass.run().await {
        waker.wake();
    }
    Ok(Outcome::of(pass.object.reported()).reason().map(str::to_owned))
}

impl Rehearsal {
    /// `objects` need their `apiVersion` and `kind`, and include the metadata of the CRDs that references lead to. Of
    /// two with one name the later counts.
    pub async fn new(namespace: &str, objects: Vec<DynamicObject>, now: Timestamp) -> Result<Self> {
        let copy = Arc::<NamespaceCopy>::default();
        copy.set_time(now);
        objects.into_iter().for_each(|object| copy.load(object));
        // Started long ago, so that the remediations which have been requested still stand.
        let shared = Shared::simulated(copy.clone(), Timestamp::UNIX_EPOCH);
        let mut rehearsal = Self { namespace: namespace.into(), copy, shared, controllers: vec![], links: vec![] };
        for cluster in rehearsal.view().list_all::<Cluster>().await? {
            let probe = cluster.condition(REMOTE_CONNECTION_PROBE).filter(|_| cluster.control_plane_initialized());
            let outage = probe.filter(|probe| probe.is_false()).map(|probe| probe.message.clone());
            rehearsal.links.push((cluster_id(&cluster), outage));
        }
        rehearsal.connect();
        Ok(rehearsal)
    }

    /// Connects each reachable Cluster to an empty workload cluster.
    fn connect(&self) {
        let (since, answered) = (Timestamp::UNIX_EPOCH, self.copy.now());
        for (id, outage) in &self.links {
            let link = match outage.clone() {
                Some(cause) => Link::Down { since: answered, cause, is_certificate_invalid: false },
                None => Link::Up { server: Arc::new(NamespaceCopy::default()), since, answered },
            };
            self.shared.workloads.publish(id, link);
        }
    }

    /// Controllers take turns, a pass for each object, so that none gets far ahead of another.
    pub fn add<C: Controller>(&mut self, controller: C) {
        self.register(AnyController::new(controller), Rank::Controller);
    }

    /// Stand-ins do all that they can before each turn of the controllers.
    pub fn add_stand_in<C: Controller>(&mut self, stand_in: C) {
        self.register(AnyController::new(stand_in), Rank::StandIn);
    }

    /// For a controller that every step of the others wakes, and that needs to see only where they end.
    pub fn add_overseer<C: Controller>(&mut self, controller: C) {
        self.register(AnyController::new(controller), Rank::Overseer);
    }

    fn register(&mut self, controller: Arc<AnyController>, rank: Rank) {
        let kind = kind_id(&controller.resource);
        self.copy.set_finalizer(kind.clone(), controller.finalizer);
        self.controllers.push(Registration { kind, rank, controller, tasks: BTreeMap::new() });
    }

    /// The kinds that have a controller or a stand-in so far, as `Kind.group`.
    pub fn kinds(&self) -> BTreeSet<String> {
        self.controllers.iter().map(|Registration { kind: (group, kind), .. }| format!("{kind}.{group}")).collect()
    }

    /// Says whether all has come to rest before `deadline`.
    pub async fn play(&mut self, deadline: Option<Instant>) -> Result<bool> {
        let mut at_last_rest = None;
        // What an overseer passes on is there before anything else acts.
        self.turn(Rank::Overseer).await?;
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if self.turn(Rank::StandIn).await?
                || self.turn(Rank::Controller).await?
                || self.turn(Rank::Overseer).await?
            {
                continue;
            }
            if at_last_rest.replace(self.copy.writes()) == Some(self.copy.writes()) {
                return Ok(true);
            }
            self.copy.set_time(self.copy.now() + IDLE_STEP);
            self.connect();
            self.controllers.iter().flat_map(|entry| entry.tasks.values()).for_each(|task| task.waker.wake());
        }
        Ok(false)
    }

    /// Says whether any pass was due.
    async fn turn(&mut self, rank: Rank) -> Result<bool> {
        let mut is_busy = false;
        for entry in self.controllers.iter_mut().filter(|entry| entry.rank == rank) {
            for name in self.copy.names(&entry.kind) {
                let key = Key { namespace: self.namespace.clone(), name };
                let task = entry.tasks.entry(key.name.clone()).or_insert_with(Task::new);
                if task.is_due.swap(false, Relaxed) {
                    task.waits.extend(pass(&entry.controller, &self.shared, key, &task.waker).await?);
                    is_busy = true;
                }
            }
        }
        Ok(is_busy)
    }

    /// How many writes have changed the copy so far.
    pub fn writes(&self) -> u64 {
        self.copy.writes()
    }

    /// The namespace as it is by now.
    pub fn view(&self) -> View {
        self.shared.view(self.namespace.clone(), Waker::new(|| {}), Arc::default())
    }

    /// Likewise for an object of this Cluster, even one that is paused.
    pub async fn view_in(&self, cluster: &str) -> Result<View> {
        let view = self.view();
        Ok(View { cluster: view.get(cluster).await?, ..view })
    }

    pub fn object(&self, reference: &ObjectRef) -> Option<Arc<DynamicObject>> {
        self.copy.find(&kind_of(reference), &reference.name)
    }

    /// All objects with this label, each with its `apiVersion` and `kind`.
    pub fn labelled(&self, label: &str) -> Vec<Arc<DynamicObject>> {
        self.copy.labelled(label)
    }

    /// A merge patch, which may include the status.
    pub fn patch(&self, reference: &ObjectRef, patch: &Value) -> Result<()> {
        self.copy.patch(kind_of(reference), &reference.name, patch)
    }

    /// Whether the object has waited for this reason at any time.
    pub fn has_waited(&self, reference: &ObjectRef, reason: &str) -> bool {
        let controllers = self.controllers.iter().filter(|entry| entry.kind == kind_of(reference));
        controllers.filter_map(|entry| entry.tasks.get(&reference.name)).any(|task| task.waits.contains(reason))
    }

    /// The UIDs of the objects that have gone, in that order.
    pub fn deleted_uids(&self) -> Vec<String> {
        self.copy.gone()
    }
}
