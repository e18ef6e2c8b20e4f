//! `rudderpost logs host`, and the reading of any run's log.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::host::BOOTSTRAP_RUN;

use crate::flags::{
    Namespace, {self},
};
use crate::host::stored;
use crate::output;
use crate::target::{Connection, Fallback, Target};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
const LATEST: &str = "latest";

#[derive(clap::Args)]
pub struct Args {
    /// Name of the SSHHost
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// The run: bootstrap, cleaning, latest, or the name of an update, roll or repair as its message gives it
    #[arg(long, value_name = "NAME", default_value = LATEST)]
    run: String,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let host: SSHHost = target.get(args.namespace.of(&target), &args.name).await?;
    print(&target, &host, host.claim_id(), &args.run, args.follow).await
}

/// Prints the log of the run with the name `wanted`, or of the latest.
pub async fn print(target: &Target, host: &SSHHost, claim_id: Option<&str>, wanted: &str, follow: bool) -> Result<()> {
    let unreadable = || format!("cannot read the log from SSHHost {}", host.name());
    let mut connection = stored::connect(target, host).await.with_context(unreadable)?;
    let runs = connection.runs(claim_id).await.with_context(unreadable)?;
    let run = match runs.iter().rfind(|run| wanted == LATEST || *run == wanted) {
        Some(run) => run,
        // It may be about to begin.
        None if wanted == BOOTSTRAP_RUN && claim_id.is_some() => wanted,
        None if runs.is_empty() => bail!("SSHHost {} has no logs. Cleaning removes them", host.name()),
        None => bail!(format!("SSHHost {} has no run {wanted}; it has {}", host.name(), runs.join(", "))),
    };
    if runs.len() > 1 {
        let all = runs.join(", ");
        output::note(format!("This is the run {run}. --run chooses among: {all}"));
    }
    let mut offset = 0;
    loop {
        let chunk = connection.read_run_log(claim_id, run, offset).await.with_context(unreadable)?;
        output::print(chunk.text)?;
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
