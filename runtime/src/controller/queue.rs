//! Decides when each object gets a pass.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::Resource;
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Controller, Pass, Shared};
use crate::Error;
use crate::cache::{Cache, Interest, Key, Stored, Waker};
use crate::process::metrics::{Metrics, Readings};
use crate::retry::Retry;
use crate::view::resource;
use crate::writer::Unsettled;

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
    retry: Retry,
    unsettled: Unsettled,
    readings: Option<Arc<Readings>>,
    /// After a failure: the resource version that it left, and when to try again.
    failed: Option<(Option<String>, Instant)>,
}

impl Memory {
    fn new(queue: &Queue, key: &Key, uid: Option<String>, coalesce: Duration) -> Self {
        let woken = Arc::new(AtomicBool::new(false));
        let (queue, key, flag) = (queue.clone(), key.clone(), woken.clone());
        let waker = Waker::new(move || {
            flag.store(true, Ordering::Relaxed);
            queue.request(&key, Instant::now() + coalesce);
        });
        let retry = Retry::new(Duration::from_millis(100), Duration::from_secs(30));
        Self { uid, waker, woken, retry, unsettled: Unsettled::default(), readings: None, failed: None }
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
pub(crate) async fn run<C: Controller>(
    controller: Arc<C>,
    cache: Arc<Cache>,
    shared: Shared,
    metrics: Metrics,
    stop: CancellationToken,
) {
    let (sender, requests) = mpsc::unbounded();
    let (queue, shared) = (Queue(sender), Arc::new(shared));
    let follower = queue.clone();
    cache.state().follow(move |key| follower.request(key, Instant::now() + SETTLE));

    let mut due = pin!(scheduler(requests));
    let mut memories = HashMap::<Key, Memory>::new();
    let mut running = HashSet::<Key>::new();
    let mut passes = JoinSet::new();
    loop {
        let (mut startable, mut next, mut finished) =
            (due.as_mut().hold_unless(|key| running.len() < C::CONCURRENCY && !running.contains(key)), None, None);
        tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(Ok(pass)) = passes.join_next() => finished = Some(pass),
            key = startable.next() => next = key,
        }
        if let Some((key, memory)) = finished {
            running.remove(&key);
            memories.insert(key, memory);
        }
        let Some(key) = next else { continue };
        let memory = memories.remove(&key);
        let Some(object) = cache.state().peek(&Interest::Object(key.clone())).pop() else { continue };
        let uid = object.metadata().uid.clone();
        let mut memory =
            memory.filter(|memory| memory.uid == uid).unwrap_or_else(|| Memory::new(&queue, &key, uid, C::COALESCE));
        running.insert(key.clone());
        let (controller, shared, queue, metrics) = (controller.clone(), shared.clone(), queue.clone(), metrics.clone());
        passes.spawn(async move {
            let again = match memory.backing_off(&object.metadata().resource_version) {
                Some(due) => due,
                None => attempt(&*controller, &shared, &metrics, object, &mut memory).await,
            };
            queue.request(&key, again);
            (key, memory)
        });
    }
    while passes.join_next().await.is_some() {}
}

/// Makes one pass, and says when the next is due.
async fn attempt<C: Controller>(
    controller: &C,
    shared: &Shared,
    metrics: &Metrics,
    object: Arc<dyn Stored>,
    memory: &mut Memory,
) -> Instant {
    let (started, kind) = (Instant::now(), C::Kind::kind(&()));
    let namespace = Key::of(object.metadata()).namespace;
    let object = match object.into_typed::<C::Kind>() {
        Ok(object) => object,
        Err(error) => {
            tracing::error!(namespace, "{error}");
            return started + RESYNC;
        }
    };
    let machine = if resource::<C::Kind>() == resource::<Machine>() {
        Some(object.name())
    } else {
        object.owner_name::<Machine>()
    };
    let span = tracing::info_span!(
        parent: None, "reconcile", kind = &*kind, namespace, name = object.name(), cluster = C::cluster_name(&object), machine
    );
    let mut pass = Pass::new(controller, shared, object, memory.waker.clone(), memory.unsettled.clone());
    let result = AssertUnwindSafe(pass.run()).catch_unwind().instrument(span.clone()).await;
    let result = result.unwrap_or_else(|_| Err(Error::other("the controller panicked; this is a bug in Rudderpost")));

    let _entered = span.enter();
    if let Some(gauges) = pass.gauges.take() {
        memory.readings = (!gauges.is_empty()).then(|| metrics.publish(Key::of(pass.object.meta()), gauges));
    }
    memory.failed = None;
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
            memory.failed = Some((pass.object.meta().resource_version.clone(), again));
            ("error", again)
        }
    };
    metrics.record_pass(&kind, label, started.elapsed());
    again
}
