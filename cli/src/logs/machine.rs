//! `rudderpost logs machine`.

use anyhow::{Result, bail};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ssh::api::{SSHHost, SSHMachine, reasons};
use rudderpost_ssh::host::BOOTSTRAP_RUN;

use super::host::{
    POLL_INTERVAL, {self},
};
use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback, Target};
use crate::tree::says;

#[derive(clap::Args)]
pub struct Args {
    /// Name of the Machine
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// The run: bootstrap, latest, or the name of an update, roll or repair as its message gives it
    #[arg(long, value_name = "NAME", default_value = BOOTSTRAP_RUN)]
    run: String,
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
    host::print(&target, &host, Some(&claim_id), &args.run, args.follow).await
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
