//! `rudderpost logs machine`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ssh::api::{SSHHost, SSHMachine, reasons};

use crate::flags::{self, Namespace};
use crate::host::stored;
use crate::output;
use crate::target::{Connection, Fallback, Target};
use crate::tree::says;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Name of the Machine
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// Wait for the bootstrap to start, and keep printing until it ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let namespace = args.namespace.of(&target);
    let (claim_id, host_name) = started_claim(&target, namespace, &args).await?;
    let host: SSHHost = target.get(namespace, &host_name).await?;
    let unreadable = || format!("cannot read the log from SSHHost {host_name}");
    let mut connection = stored::connect(&target, &host).await.with_context(unreadable)?;
    let mut offset = 0;
    loop {
        let chunk = connection.read_log(&claim_id, offset).await.with_context(unreadable)?;
        output::print(output::printable(&chunk.text))?;
        let caught_up = chunk.next_offset == offset;
        offset = chunk.next_offset;
        if chunk.ended || (caught_up && !args.follow) {
            return Ok(());
        }
        if caught_up {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// The claim's ID and host, once there can be a log.
async fn started_claim(target: &Target, namespace: &str, args: &Args) -> Result<(String, String)> {
    let mut said = String::new();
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
        let why = format!("Machine {} has no log yet: {}", machine.name(), ready.map_or("it has no host", says));
        if !args.follow || ready.is_some_and(|ready| reasons::is_failure(&ready.reason)) {
            bail!(why);
        }
        if why != said {
            output::note(&why);
            said = why;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
