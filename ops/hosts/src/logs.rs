//! The logs of the runs on a host, read over SSH.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_inspect::tree::condition_message;
use rudderpost_ops_management::Target;
use rudderpost_ssh::api::{SSHHost, SSHMachine, reasons};
pub use rudderpost_ssh::host::BOOTSTRAP_RUN;
use rudderpost_ssh::stored;

use crate::follow::ProgressNotes;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
pub const LATEST: &str = "latest";

pub struct Query {
    /// Of the SSHHost or Machine.
    pub name: String,
    pub run: String,
    pub follow: bool,
}

pub async fn of_host(target: &Target, query: &Query, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let host: SSHHost = target.get(&target.namespace, &query.name).await?;
    read(target, &host, host.claim_id(), query, print).await
}

pub async fn of_machine(target: &Target, query: &Query, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let (claim_id, host) = started_claim(target, query).await?;
    read(target, &target.get(&target.namespace, &host).await?, Some(&claim_id), query, print).await
}

async fn read(
    target: &Target,
    host: &SSHHost,
    claim_id: Option<&str>,
    query: &Query,
    print: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let (wanted, follow) = (query.run.as_str(), query.follow);
    let unreadable = || format!("cannot read the log from SSHHost {}", host.name());
    let mut connection = stored::connect(&target.client, host).await.with_context(unreadable)?;
    let runs = connection.runs(claim_id).await.with_context(unreadable)?;
    let run = match runs.iter().rfind(|run| wanted == LATEST || *run == wanted) {
        Some(run) => run,
        // It may be about to begin.
        None if wanted == BOOTSTRAP_RUN && claim_id.is_some() => wanted,
        None if runs.is_empty() => bail!("SSHHost {} has no logs. Cleaning removes them", host.name()),
        None => bail!("SSHHost {} has no run {wanted}; it has {}", host.name(), runs.join(", ")),
    };
    if runs.len() > 1 {
        target.ui.note(format!("This is the run {run}. --run chooses among: {}", runs.join(", ")));
    }
    let mut offset = 0;
    loop {
        let chunk = connection.read_run_log(claim_id, run, offset).await.with_context(unreadable)?;
        print(&chunk.text)?;
        let caught_up = chunk.next_offset == offset;
        offset = chunk.next_offset;
        if chunk.ended || (caught_up && !follow) {
            return Ok(());
        }
        if caught_up {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// The claim's ID and host, once there can be a log.
async fn started_claim(target: &Target, args: &Query) -> Result<(String, String)> {
    let (namespace, mut notes) = (&target.namespace, ProgressNotes::default());
    loop {
        let machine: Machine = target.get(namespace, &args.name).await?;
        let reference = &machine.spec.infrastructure_ref;
        if !reference.is::<SSHMachine>() {
            bail!("Machine {} runs on a {}, and only an SSHMachine's log can be read", machine.name(), reference.kind);
        }
        let infrastructure: SSHMachine = target.get(namespace, &reference.name).await?;
        let ready = infrastructure.condition(READY);
        let claiming = ready.is_none_or(|ready| ready.reason == reasons::CLAIMING_HOST);
        if let Some(claim) = infrastructure.spec.claim.as_ref().filter(|_| !claiming) {
            return Ok((claim.id.clone(), claim.host.clone()));
        }
        let why =
            format!("Machine {} has no log yet: {}", machine.name(), ready.map_or("it has no host", condition_message));
        if !args.follow || ready.is_some_and(|ready| reasons::is_failure(&ready.reason)) {
            bail!(why);
        }
        notes.show(&target.ui, &why);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
