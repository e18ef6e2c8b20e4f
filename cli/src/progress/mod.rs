//! Follows clusters until they are up or gone, and gives up, with the reason, where waiting would not help.

pub mod addons;
pub mod assess;
mod display;
mod leases;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::Instant;

use self::display::Display;
use self::leases::Leases;
use crate::output;
use crate::target::{Source, Target};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A controller needs a moment to notice a fix that was just applied, so a stall must last this long to count.
const STALL_GRACE: Duration = Duration::from_secs(15);
/// After this long without a change, a missing manager is worth a warning.
const SILENCE_WARNING: Duration = Duration::from_secs(10);
/// Time to start a manager, or for an API server to restart.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Done,
    /// A host is at work on it.
    Busy,
    Waiting,
    /// No controller has reported on it.
    Unseen,
    /// It needs the user.
    Stalled,
    /// Its bootstrap has failed.
    Failed,
    /// Worth knowing, but it holds nothing up.
    Warning,
}

impl State {
    fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Warning)
    }
}

/// One object's progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub name: String,
    pub state: State,
    pub text: String,
}

impl Row {
    pub fn new(name: impl ToString, state: State, text: impl AsRef<str>) -> Self {
        Self { name: output::one_line(&name.to_string()), state, text: output::printable(text.as_ref()) }
    }
}

#[derive(clap::Args)]
pub struct Timeout {
    /// Give up waiting after this long; 0 waits for ever. The controllers carry on either way
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = crate::flags::duration)]
    timeout: Duration,
}

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Finished,
    Continue,
    Stop(&'static str, State),
}

/// `quiet` is how long no row has changed.
fn judge(rows: &[Row], quiet: Duration) -> Verdict {
    let any = |state| rows.iter().any(|row| row.state == state);
    if !rows.iter().any(|row| row.state.is_open()) {
        Verdict::Finished
    } else if any(State::Failed) {
        Verdict::Stop("bootstrap failed", State::Failed)
    } else if any(State::Stalled) && !any(State::Busy) && quiet >= STALL_GRACE {
        Verdict::Stop("this cannot go on without a change from you", State::Stalled)
    } else {
        Verdict::Continue
    }
}

fn list(rows: &[Row], wanted: impl Fn(State) -> bool) -> String {
    let rows = rows.iter().filter(|row| wanted(row.state));
    let text = |row: &Row| row.text.trim_start_matches(&format!("{}: ", row.name)).replace('\n', "\n    ");
    rows.map(|row| format!("\n  {}: {}", row.name, text(row))).collect()
}

/// Shows what `observe` returns until every row is done.
pub async fn follow(
    target: &Target,
    timeout: &Timeout,
    observe: impl AsyncFnMut() -> kube::Result<Vec<Row>>,
) -> Result<()> {
    let mut follower = Follower { target, display: Display::new(), rows: Vec::new() };
    let deadline = async {
        match timeout.timeout {
            Duration::ZERO => std::future::pending().await,
            timeout => tokio::time::sleep(timeout).await,
        }
    };
    let cause = tokio::select! {
        result = follower.run(observe) => return result,
        () = deadline => format!("gave up after {:#}", jiff::SignedDuration::try_from(timeout.timeout)?),
        _ = tokio::signal::ctrl_c() => "interrupted".to_owned(),
    };
    let unfinished = list(&follower.rows, State::is_open);
    bail!("{cause}. The controllers carry on; run the same command to follow them again{unfinished}")
}

struct Follower<'a> {
    target: &'a Target,
    display: Display,
    rows: Vec<Row>,
}

impl Follower<'_> {
    async fn run(&mut self, mut observe: impl AsyncFnMut() -> kube::Result<Vec<Row>>) -> Result<()> {
        let mut leases = Leases::default();
        let (mut changed, mut answered) = (Instant::now(), Instant::now());
        loop {
            let started = Instant::now();
            let warning = match observe().await {
                Ok(rows) => {
                    answered = Instant::now();
                    if rows != self.rows {
                        (self.rows, changed) = (rows, answered);
                    }
                    let idle = leases.idle(&self.target.client).await;
                    self.absent_manager(&idle)
                        .filter(|_| changed.elapsed() >= SILENCE_WARNING)
                        .map(|text| (text, changed))
                }
                Err(error) => {
                    Some((format!("cannot read from {}: {}", self.target, output::explain(&error.into())), answered))
                }
            };
            self.display.show(&self.rows, warning.as_ref().map(|(text, _)| text.as_str()));
            if answered >= started {
                match judge(&self.rows, changed.elapsed()) {
                    Verdict::Finished => return Ok(()),
                    Verdict::Stop(cause, state) => bail!("{cause}{}", list(&self.rows, |other| other == state)),
                    Verdict::Continue => {}
                }
            }
            if let Some((text, _)) = warning.filter(|(_, since)| since.elapsed() >= SILENCE_LIMIT) {
                bail!(text);
            }
            // Large clusters are read less often, so that watching does not slow the work.
            tokio::time::sleep(POLL_INTERVAL.max(started.elapsed().min(Duration::from_secs(3)) * 3)).await;
        }
    }

    fn absent_manager(&self, idle: &[String]) -> Option<String> {
        let evidence = match self.rows.iter().find(|row| row.state == State::Unseen) {
            _ if !idle.is_empty() => format!("nothing renews the lease of these controllers: {}", idle.join(", ")),
            Some(row) => format!("no controller has picked up {}", row.name),
            None => return None,
        };
        let command = if matches!(self.target.source, Source::Local(_)) { "local start" } else { "manager" };
        Some(format!("no manager seems to be running ({evidence}). Start one with `rudderpost {command}`"))
    }
}
