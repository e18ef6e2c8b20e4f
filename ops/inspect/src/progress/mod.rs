//! Follows clusters until they are up or gone, and gives up, with the reason, where waiting would not help.

pub mod addons;
pub mod assess;
pub mod classes;
pub mod failures;
mod leases;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Result, bail};
use rudderpost_ops_management::{Target, text};
use tokio::time::Instant;

use self::leases::LeaseWatch;
pub use crate::machine::lacks_cni;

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
    pub fn is_open(self) -> bool {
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
    /// The row shows the name, so a text that begins with it loses that repeat.
    pub fn new(name: impl ToString, state: State, text: impl AsRef<str>) -> Self {
        let name = text::one_line(&name.to_string());
        let text = text::printable(text.as_ref()).trim_start_matches(&format!("{name}: ")).to_owned();
        Self { name, state, text }
    }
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
    rows.map(|row| format!("\n  {}: {}", row.name, row.text.replace('\n', "\n    "))).collect()
}

/// Takes the rows after each reading, and a warning if there is one. It is dropped when the waiting ends.
pub type Show = Box<dyn FnMut(&[Row], Option<&str>)>;

/// Shows what `observe` returns until every row is done. A `timeout` of 0 is none.
pub async fn follow(
    target: &Target,
    timeout: Duration,
    show: Show,
    observe: impl AsyncFnMut() -> kube::Result<Vec<Row>>,
) -> Result<()> {
    let mut follower = Follower { target, show, rows: Vec::new() };
    let deadline = async {
        match timeout {
            Duration::ZERO => std::future::pending().await,
            timeout => tokio::time::sleep(timeout).await,
        }
    };
    let cause = tokio::select! {
        result = follower.run(observe) => return result,
        () = deadline => format!("gave up after {:#}", jiff::SignedDuration::try_from(timeout)?),
        () = target.ui.frontend.interrupted() => "interrupted".to_owned(),
    };
    let unfinished = list(&follower.rows, State::is_open);
    bail!("{cause}. The controllers carry on; run the same command to follow them again{unfinished}")
}

struct Follower<'a> {
    target: &'a Target,
    show: Show,
    rows: Vec<Row>,
}

impl Follower<'_> {
    async fn run(&mut self, mut observe: impl AsyncFnMut() -> kube::Result<Vec<Row>>) -> Result<()> {
        let mut leases = LeaseWatch::default();
        let (mut changed, mut answered) = (Instant::now(), Instant::now());
        loop {
            let started = Instant::now();
            let warning = match observe().await {
                Ok(rows) => {
                    answered = Instant::now();
                    if rows != self.rows {
                        (self.rows, changed) = (rows, answered);
                    }
                    let absent = self.absent_manager(&leases.idle(&self.target.client).await);
                    absent.filter(|_| changed.elapsed() >= SILENCE_WARNING).map(|text| (text, changed))
                }
                Err(error) => {
                    Some((format!("cannot read from {}: {}", self.target, text::explain(&error.into())), answered))
                }
            };
            (self.show)(&self.rows, warning.as_ref().map(|(text, _)| text.as_str()));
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
        let command = if self.target.is_local() { "local start" } else { "manager" };
        Some(format!("no manager seems to be running ({evidence}). Start one with `rudderpost {command}`"))
    }
}
