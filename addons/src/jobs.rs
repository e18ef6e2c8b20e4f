//! Slow work that runs once in the background, however many passes ask for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use rudderpost_runtime::{Readers, Waker};
use tokio::time::Instant;

use crate::fault::Fault;

/// A result that nobody has asked for in this time is dropped. Longer than the longest `intervalSeconds`.
pub const KEEP: Duration = Duration::from_secs(1800);

struct Job<V> {
    /// With the start of the run that it is from.
    result: Option<(Result<V, Fault>, Instant)>,
    /// Outlives a failure, so that what it holds need not be fetched again.
    last_success: Option<V>,
    is_running: bool,
    started: Instant,
    asked: Instant,
    readers: Readers,
    /// One of them waits for a result, even if that is the same as the last.
    is_awaited: bool,
}

/// How old a result may be before its work is done again.
#[derive(Clone, Copy)]
pub struct Freshness {
    pub success: Duration,
    pub failure: Duration,
    /// A result from before this does not even serve meanwhile.
    pub not_before: Option<Instant>,
}

impl Freshness {
    /// For work whose success holds for ever.
    pub fn retry_after(failure: Duration) -> Self {
        Self { success: Duration::MAX, failure, not_before: None }
    }
}

pub struct Jobs<K, V>(Arc<Mutex<HashMap<K, Job<V>>>>);

impl<K, V> Default for Jobs<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + PartialEq + Send + 'static> Jobs<K, V> {
    /// The latest result, or `None` until there is one. `waker` is woken when there is another.
    pub fn get<F>(
        &self,
        key: K,
        freshness: Freshness,
        waker: &Waker,
        work: impl FnOnce() -> F,
    ) -> Option<Result<V, Fault>>
    where
        F: Future<Output = Result<V, Fault>> + Send + 'static,
    {
        let (mut jobs, now) = (self.0.lock(), Instant::now());
        let job = jobs.entry(key.clone()).or_insert_with(|| Job {
            result: None,
            last_success: None,
            is_running: false,
            started: now,
            asked: now,
            readers: Readers::default(),
            is_awaited: false,
        });
        let result = job.result.clone().filter(|(_, started)| Some(*started) >= freshness.not_before).map(|it| it.0);
        (job.asked, job.is_awaited) = (now, job.is_awaited || result.is_none());
        job.readers.add(waker);
        let allowed = match &result {
            None => Duration::ZERO,
            Some(Err(fault)) if fault.reason != Fault::TOO_LARGE => freshness.failure,
            Some(_) => freshness.success,
        };
        if !job.is_running && now - job.started >= allowed {
            (job.is_running, job.started) = (true, now);
            tokio::spawn(run(self.0.clone(), key, work(), now));
        }
        result
    }

    /// Drops a result that has served its purpose.
    pub fn forget(&self, key: &K) {
        let mut jobs = self.0.lock();
        if jobs.get(key).is_some_and(|job| !job.is_running) {
            jobs.remove(key);
        }
    }
}

/// Does the work, and then stays to drop the result, unless a later run takes that over.
async fn run<K: Eq + Hash, V: Clone + PartialEq>(
    jobs: Arc<Mutex<HashMap<K, Job<V>>>>,
    key: K,
    work: impl Future<Output = Result<V, Fault>>,
    started: Instant,
) {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    let result = result
        .unwrap_or_else(|_| Err(Fault::new("InternalError", "a background task panicked; this is a Rudderpost bug")));
    if let Some(job) = jobs.lock().get_mut(&key) {
        job.is_running = false;
        job.last_success = result.clone().ok().or(job.last_success.take());
        let is_news = job.result.as_ref().is_none_or(|(last, _)| *last != result);
        job.result = Some((result, started));
        if std::mem::take(&mut job.is_awaited) || is_news {
            std::mem::take(&mut job.readers).wake();
        }
    }
    loop {
        tokio::time::sleep(Duration::from_secs(60)).await;
        let mut jobs = jobs.lock();
        match jobs.get(&key).filter(|job| job.started == started) {
            Some(job) if job.asked.elapsed() < KEEP => {}
            Some(_) => return drop(jobs.remove(&key)),
            None => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[tokio::test]
    async fn many_askers_share_one_run_and_a_failure_is_tried_again() {
        let (jobs, runs) = (Jobs::<u8, usize>::default(), Arc::new(AtomicUsize::new(0)));
        let woken = Arc::new(tokio::sync::Notify::new());
        let waker = Waker::new({
            let woken = woken.clone();
            move || woken.notify_one()
        });
        let ask = || {
            let run = || runs.fetch_add(1, SeqCst);
            let work = || std::future::ready(Some(run()).filter(|run| *run > 0).ok_or(Fault::new("X", "")));
            jobs.get(1, Freshness::retry_after(Duration::ZERO), &waker, work)
        };
        assert_eq!((ask(), ask()), (None, None));
        woken.notified().await;
        assert!(matches!(ask(), Some(Err(_))));
        woken.notified().await;
        assert_eq!((ask(), ask(), runs.load(SeqCst)), (Some(Ok(1)), Some(Ok(1)), 2));
    }
}
