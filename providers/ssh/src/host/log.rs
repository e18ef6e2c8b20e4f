//! What a host's steps have printed. Only commands read it: a step may print any secret, so the controllers never do.

use super::{Host, READ_DEADLINE, Reply, Run, redact};
use crate::transport::Error;

pub(super) const LOG: &str = include_str!("scripts/log.sh");
pub(crate) const LOG_CHUNK: usize = 256 << 10;
const TAIL_BYTES: usize = 16384;

pub const BOOTSTRAP_RUN: &str = "bootstrap";
pub const CLEANING_RUN: &str = "cleaning";

/// What a run on a host was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    Bootstrap,
    Update,
    Roll,
    Repair,
    Cleaning,
}

impl RunKind {
    /// An update's run is named after its ID alone.
    pub fn of(run: &str) -> Self {
        match run {
            BOOTSTRAP_RUN => Self::Bootstrap,
            CLEANING_RUN => Self::Cleaning,
            _ if run.starts_with("roll-") => Self::Roll,
            _ if run.starts_with("repair-") => Self::Repair,
            _ => Self::Update,
        }
    }
}

/// For a condition or an Event, in place of what the run has printed.
pub(crate) fn log_advice(host: &str, run: &str) -> String {
    format!("`rudderpost logs host {host} --run {run}` shows its log")
}

/// A piece of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogChunk {
    /// Whole lines, with tokens and keys taken out.
    pub text: String,
    pub next_offset: u64,
    /// The run is over and this is the last of its log.
    pub ended: bool,
}

impl Host {
    /// The runs that have a log, the oldest first. Without a claim, those of a host that is nobody's.
    pub async fn runs(&mut self, claim_id: Option<&str>) -> Result<Vec<String>, Error> {
        let reply = self.run(LOG, &[claim_id.unwrap_or_default(), ""], READ_DEADLINE).await?;
        Ok(reply.all("run").map(str::to_owned).collect())
    }

    /// Reads the claim's bootstrap log from `offset` on. Before the run begins, the log is empty.
    pub async fn read_log(&mut self, claim_id: &str, offset: u64) -> Result<LogChunk, Error> {
        self.read_run_log(Some(claim_id), BOOTSTRAP_RUN, offset).await
    }

    /// As [`Host::read_log`], for one of [`Host::runs`].
    pub async fn read_run_log(&mut self, claim_id: Option<&str>, run: &str, offset: u64) -> Result<LogChunk, Error> {
        let reply = self.log_piece(claim_id, run, &offset.to_string(), LOG_CHUNK).await?;
        // Cleaning keeps no journal.
        let over = run == CLEANING_RUN || !matches!(Run::read(&reply)?, Run::NotStarted | Run::Running { .. });
        Ok(LogChunk::cut(&reply.bytes("log")?, offset, over))
    }

    /// The last lines of a run's log, with tokens and keys taken out.
    pub async fn log_tail(&mut self, claim_id: Option<&str>, run: &str) -> Result<String, Error> {
        let log = self.log_piece(claim_id, run, "end", TAIL_BYTES).await?.bytes("log")?;
        Ok(redact::tail(&log, log.len() >= TAIL_BYTES))
    }

    async fn log_piece(&mut self, claim_id: Option<&str>, run: &str, from: &str, bytes: usize) -> Result<Reply, Error> {
        self.run(LOG, &[claim_id.unwrap_or_default(), run, from, &bytes.to_string()], READ_DEADLINE).await
    }
}

impl LogChunk {
    /// Holds an unfinished line back, because half a token would not be recognised.
    pub(crate) fn cut(bytes: &[u8], offset: u64, run_is_over: bool) -> Self {
        let full = bytes.len() >= LOG_CHUNK;
        let ended = run_is_over && !full;
        let length = match bytes.iter().rposition(|byte| *byte == b'\n') {
            _ if ended => bytes.len(),
            Some(newline) => newline + 1,
            None if full => bytes.len(),
            None => 0,
        };
        Self { text: redact::text(&bytes[..length]), next_offset: offset + length as u64, ended }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_still_being_written_waits_for_the_next_read() {
        let chunk = LogChunk::cut(b"one\n--token abcdef.0123", 100, false);
        assert_eq!(chunk, LogChunk { text: "one\n".into(), next_offset: 104, ended: false });
        let last = LogChunk::cut(b"one\ntwo", 100, true);
        assert_eq!(last, LogChunk { text: "one\ntwo".into(), next_offset: 107, ended: true });
    }

    #[test]
    fn a_full_chunk_is_never_the_last_and_always_advances() {
        let chunk = LogChunk::cut(&[b'.'; LOG_CHUNK], 0, true);
        assert_eq!((chunk.next_offset, chunk.ended), (LOG_CHUNK as u64, false));
    }
}
