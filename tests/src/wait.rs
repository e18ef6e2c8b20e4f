//! Waiting for what controllers bring about.

use std::time::{Duration, Instant};

/// How long any wait lasts before its test fails. Only a hang should reach it, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(200);

/// Repeats `check` until it has a value.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, check).await
}

pub async fn within<T>(patience: Duration, what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up after {patience:?} of waiting for: {what}");
        tokio::time::sleep(POLL).await;
    }
}
