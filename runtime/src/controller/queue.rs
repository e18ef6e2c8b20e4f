//! Decides when each object gets a pass.

use std::collections::HashMap;
use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::Resource;
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, Machine};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::backlog::Backlog;
use super::{AnyController, Pass, PassMemory, Shared, Subject, object_metrics};
use crate::Error;
use crate::cache::{Cache, Interest, Key, Stored, Waker};
use crate::metrics::{Metrics, Readings};
use crate::retry::Retry;
use crate::slow_work::WORKER;

/// Watches make this needless; it bounds the harm of a wake-up that a planner forgot to ask for.
const RESYNC: Duration = Duration::from_secs(600);
/// Lets the writes that one neighbour makes in a row arrive before the pass that they cause.
const SETTLE: Duration = Duration::from_millis(10);

#[derive(Clone)]
struct Queue(UnboundedSender<ScheduleRequest<Key>>);

impl Queue {
    /// Of several requests for one object, the earliest counts. False once the controller has stopped.
    fn request(&self, key: &Key, run_at: Instant) -> bool {
        self.0.unbounded_send(ScheduleRequest { message: key.clone(), run_at }).is_ok()
    }
}

/// What is kept about an object between passes. Nothing here is needed for correctness after a restart.
struct Memory {
    uid: Option<String>,
    waker: Waker,
    woken: Arc<AtomicBool>,
    /// How long its last pass took, in milliseconds.
    took: Arc<AtomicU64>,
    retry: Retry,
    carried: PassMemory,
    readings: Option<Arc<Readings>>,
    /// After a failure: the resource version that it left, and when to try again.
    failed: Option<(Option<String>, Instant)>,
}

impl Memory {
    fn new(queue: &Queue, key: &Key, uid: Option<String>, coalesce: Duration) -> Self {
        let (woken, took) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicU64::new(0)));
        let (queue, key, flag, cost) = (queue.clone(), key.clone(), woken.clone(), took.clone());
        let waker = Waker::new(move || {
            flag.store(true, Ordering::Relaxed);
            let delay = Duration::from_millis(cost.load(Ordering::Relaxed)).clamp(coalesce, 10 * coalesce);
            queue.request(&key, Instant::now() + delay);
        });
        let retry = Retry::new(Duration::from_millis(100), Duration::from_secs(30));
        Self { uid, waker, woken, took, retry, carried: PassMemory::default(), readings: None, failed: None }
    }

    /// Reporting a failure changes the object, which must not cut short the delay before the next attempt.
    fn backing_off(&self, version: &Option<String>) -> Option<Instant> {
        let woken = self.woken.swap(false, Ordering::Relaxed);
        self.failed
            .as_ref()
            .filter(|(left, due)| !woken && left == version && Instant::now() < *due)
            .map(|(_, due)| *due)
    }
}

/// Runs passes until `stop`, then lets those under way finish. Dropping the future aborts them.
pub(crate) async fn run(
    controller: Arc<AnyController>,
    cache: Arc<Cache>,
    clusters: Arc<Cache>,
    shared: Shared,
    metrics: Metrics,
    stop: CancellationToken,
) {
    let (sender, requests) = mpsc::unbounded();
    let (queue, shared) = (Queue(sender), Arc::new(shared));
    let follower = queue.clone();
    cache.state().follow(move |key| follower.request(key, Instant::now() + SETTLE));

    let backlog = Arc::new(Mutex::new(Backlog::new(controller.concurrency)));
    // It ends with the lease, so that two managers never count the same object.
    let _served = metrics.serve({
        let (backlog, cache, shard) = (backlog.clone(), cache.clone(), shared.author.shard.clone());
        let controller = controller.clone();
        move |samples| {
            backlog.lock().measure(&controller.resource.kind, Instant::now(), samples);
            let is_own = |object: &dyn Subject| {
                let key = object.cluster_name().map(|name| Key::new(&Key::of(object.metadata()).namespace, name));
                let cluster = key.and_then(|key| clusters.state().peek(&Interest::Object(key)).pop());
                shard.takes(object, cluster.and_then(|it| it.into_typed::<Cluster>().ok()).as_deref())
            };
            object_metrics::collect(&controller, &cache, |object| shard.filter.is_none() || is_own(object), samples);
        }
    });

    // A pass that has yet to start will see whatever caused the request.
    let is_needed = |request: &ScheduleRequest<Key>| ready(!backlog.lock().is_due(&request.message));
    let mut due = pin!(scheduler(requests.filter(is_needed)));
    let freed = Arc::new(Notify::new());
    let mut memories = HashMap::<Key, Memory>::new();
    let mut passes = JoinSet::<(Key, Memory)>::new();
    while !stop.is_cancelled() {
        let next = backlog.lock().start(Instant::now());
        let Some(key) = next else {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                Some(Ok((key, memory))) = passes.join_next() => {
                    backlog.lock().finish(&key, Instant::now());
                    memories.insert(key, memory);
                }
                () = freed.notified() => {}
                Some(key) = due.next() => backlog.lock().add(key, Instant::now()),
            }
            continue;
        };
        let memory = memories.remove(&key);
        let Some(object) = cache.state().peek(&Interest::Object(key.clone())).pop() else {
            backlog.lock().finish(&key, Instant::now());
            continue;
        };
        let uid = object.metadata().uid.clone();
        let mut memory = memory
            .filter(|memory| memory.uid == uid)
            .unwrap_or_else(|| Memory::new(&queue, &key, uid, controller.coalesce));
        let (controller, shared, queue, metrics) = (controller.clone(), shared.clone(), queue.clone(), metrics.clone());
        let worker = Waker::new({
            let (backlog, freed, key) = (backlog.clone(), freed.clone(), key.clone());
            move || {
                backlog.lock().step_aside(&key);
                freed.notify_one();
            }
        });
        passes.spawn(async move {
            let again = match memory.backing_off(&object.metadata().resource_version) {
                Some(due) => due,
                None => WORKER.scope(worker, attempt(&controller, &shared, &metrics, object, &mut memory)).await,
            };
            queue.request(&key, again);
            (key, memory)
        });
    }
    while passes.join_next().await.is_some() {}
}

/// Makes one pass, and says when the next is due.
async fn attempt(
    controller: &AnyController,
    shared: &Shared,
    metrics: &Metrics,
    object: Arc<dyn Stored>,
    memory: &mut Memory,
) -> Instant {
    let (started, kind) = (Instant::now(), controller.resource.kind.as_str());
    let namespace = Key::of(object.metadata()).namespace;
    let object = match (controller.open)(object) {
        Ok(object) => object,
        Err(error) => {
            tracing::error!(namespace, "{error}");
            return started + RESYNC;
        }
    };
    // `rudderpost logs` finds the lines about a Machine and its provider objects by this field.
    let machine = if kind == Machine::kind(&()) { Some(object.name()) } else { object.owner_name::<Machine>() };
    let span = tracing::info_span!(
        parent: None, "reconcile", kind, namespace, name = object.name(), cluster = object.cluster_name(), machine
    );
    let mut pass = Pass::new(controller, shared, object, memory.waker.clone(), memory.carried.clone());
    let result = AssertUnwindSafe(pass.run()).catch_unwind().instrument(span.clone()).await;
    let result = result.unwrap_or_else(|_| Err(Error::other("the controller panicked; this is a bug in Rudderpost")));

    let _entered = span.enter();
    if let Some(gauges) = pass.gauges.take() {
        memory.readings = (!gauges.is_empty()).then(|| metrics.publish(Key::of(pass.object.metadata()), gauges));
    }
    memory.failed = None;
    memory.took.store(started.elapsed().as_millis() as u64, Ordering::Relaxed);
    let (label, again) = match result {
        Ok(finished) => {
            memory.retry.reset();
            let until = |at: Timestamp| Timestamp::now().duration_until(at).try_into().unwrap_or(Duration::ZERO);
            (finished.result, Instant::now() + finished.wake_at.map_or(RESYNC, until).clamp(SETTLE, RESYNC))
        }
        Err(error @ (Error::Stale(_) | Error::NotLeader)) => {
            tracing::debug!("{error}");
            ("stale", Instant::now() + memory.retry.next_delay().min(Duration::from_secs(2)))
        }
        Err(error) => {
            tracing::warn!("{error}");
            let again = Instant::now() + memory.retry.next_delay();
            memory.failed = Some((pass.object.metadata().resource_version.clone(), again));
            ("error", again)
        }
    };
    metrics.record_pass(kind, label, started.elapsed());
    again
}
