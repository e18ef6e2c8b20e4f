//! Waiting for the controllers, in their own words.

use std::time::Duration;

use anyhow::Result;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_ops_management::Ui;
use tokio::time::Instant;

const POLL: Duration = Duration::from_millis(500);

/// What the object waits for.
pub fn blocker(object: &impl Conditioned) -> String {
    let said =
        [PAUSED, STALLED, WAITING].into_iter().filter_map(|type_| object.condition(type_)).find(|it| it.is_true());
    said.map(|it| it.message.clone()).unwrap_or_default()
}

/// Repeats `look` until it has nothing to wait for, and notes each new cause. False if `patience` runs out; zero has no end.
pub async fn until_done(
    ui: &Ui,
    patience: Duration,
    mut look: impl AsyncFnMut() -> Result<Option<String>>,
) -> Result<bool> {
    let (started, mut said) = (Instant::now(), String::new());
    while let Some(cause) = look().await? {
        if cause != said && !cause.is_empty() {
            ui.note(&cause);
            said = cause;
        }
        if !patience.is_zero() && started.elapsed() >= patience {
            return Ok(false);
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(true)
}
