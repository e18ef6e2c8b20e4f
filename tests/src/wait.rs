//! Waiting for what controllers bring about.

use std::time::{Duration, Instant};

/// How long any wait lasts before its test fails. Only a hang should reach it, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(1);

/// Repeats `check` until it has a value.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, check).await
}

pub async fn within<T>(patience: Duration, what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    loop {
        let started = Instant::now();
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up after {patience:?} of waiting for: {what}");
        // A check that runs kubectl would otherwise take half a core from what it waits for.
        tokio::time::sleep((3 * started.elapsed()).clamp(POLL, LONGEST_POLL)).await;
    }
}
