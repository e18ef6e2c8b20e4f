//! Waits for the controllers, and shows what they are waiting for.

use std::time::Duration;

use anyhow::Result;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_ops_management::Ui;
use tokio::time::Instant;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// What the object waits for.
pub fn blocker(object: &impl Conditioned) -> String {
    let condition =
        [PAUSED, STALLED, WAITING].into_iter().filter_map(|type_| object.condition(type_)).find(|it| it.is_true());
    condition.map(|it| it.message.clone()).unwrap_or_default()
}

/// Shows a line of progress unless it is empty or repeats the last one.
#[derive(Default)]
pub struct ProgressNotes {
    last: String,
}

impl ProgressNotes {
    pub fn show(&mut self, ui: &Ui, text: &str) {
        if self.last != text && !text.is_empty() {
            ui.note(text);
            self.last = text.to_owned();
        }
    }
}

/// Repeats `poll` until it has nothing to wait for, and notes each new cause. False if `timeout` runs out; zero has no end.
pub async fn until_done(
    ui: &Ui,
    timeout: Duration,
    mut poll: impl AsyncFnMut() -> Result<Option<String>>,
) -> Result<bool> {
    let (started, mut notes) = (Instant::now(), ProgressNotes::default());
    while let Some(cause) = poll().await? {
        notes.show(ui, &cause);
        if !timeout.is_zero() && started.elapsed() >= timeout {
            return Ok(false);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}
