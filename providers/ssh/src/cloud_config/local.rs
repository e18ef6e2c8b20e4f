//! The run of `rudderpost node init`: the same script, in a folder and a unit of its own, and under no claim.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::host::{Host, LOG_CHUNK, LogChunk, Run};
use crate::transport::Error;

const LOCAL: &str = include_str!("local.sh");
/// Covers the limits in local.sh.
const DEADLINE: Duration = Duration::from_secs(60);

/// Holds the journal and the log.
pub const FOLDER: &str = "/var/lib/rudderpost/runs/node-init";

/// How the last run stands.
pub struct LocalRunStatus {
    pub run: Run,
    /// What [`start`] was given.
    pub digest: Option<String>,
    pub log: LogChunk,
}

/// Reads the last run, and its log from `offset` on. Changes nothing.
pub async fn read(host: &mut Host, offset: u64) -> Result<LocalRunStatus, Error> {
    let reply = host.run(LOCAL, &["read", &offset.to_string(), &LOG_CHUNK.to_string()], DEADLINE).await?;
    let run = Run::read(&reply)?;
    let log = LogChunk::cut(&reply.bytes("log")?, offset, !matches!(run, Run::Running { .. }));
    let digest = reply.get("digest").and_then(|line| line.strip_prefix("sha256 ")).map(str::to_owned);
    Ok(LocalRunStatus { run, digest, log })
}

/// Starts a run, which outlives this process. Refused under a claim, during another run, and after one unless `again`.
pub async fn start(host: &mut Host, digest: &str, script: &SecretString, again: bool) -> Result<(), Error> {
    let arguments = ["start", digest, script.expose_secret(), if again { "again" } else { "first" }];
    host.run(LOCAL, &arguments, DEADLINE).await.map(drop)
}
