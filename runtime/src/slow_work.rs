//! Keeps a pass that waits on one workload cluster from holding up the passes for others.

use std::pin::pin;
use std::time::Duration;

use crate::Waker;

/// Longer than a cluster that is well takes for an answer.
const GRACE: Duration = Duration::from_millis(250);

tokio::task_local! {
    /// Frees the worker that the current pass occupies.
    pub(crate) static WORKER: Waker;
}

/// Awaits something that may hang. If it is slow, the rest of this pass no longer counts against
/// [`Controller::CONCURRENCY`](crate::Controller::CONCURRENCY).
pub async fn free_worker_if_slow<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(worker) = WORKER.try_with(Waker::clone) {
        match tokio::time::timeout(GRACE, &mut work).await {
            Ok(done) => return done,
            Err(_) => worker.wake(),
        }
    }
    work.await
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_answer_frees_the_worker() {
        for (takes, frees) in [(GRACE / 2, false), (GRACE * 2, true)] {
            let is_free = Arc::new(AtomicBool::new(false));
            let flag = is_free.clone();
            WORKER
                .scope(Waker::new(move || flag.store(true, Relaxed)), free_worker_if_slow(tokio::time::sleep(takes)))
                .await;
            assert_eq!(is_free.load(Relaxed), frees);
        }
    }
}
