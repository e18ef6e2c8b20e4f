//! `rudderpost pause cluster` and `rudderpost resume cluster`.

use anyhow::Result;
use rudderpost_ops_lifecycle::pause;
use rudderpost_ops_management::names;

use crate::flags::Scope;
use crate::{flags, output};

#[derive(clap::Subcommand)]
pub enum Pause {
    /// Stop all remediation, updates, creation and deletion of a cluster's Machines; its workloads keep running
    Cluster {
        /// Reason for the pause, which `describe` shows
        #[arg(long, value_name = "TEXT", value_parser = flags::reason)]
        reason: Option<String>,
        #[command(flatten)]
        args: Args,
    },
}

#[derive(clap::Subcommand)]
pub enum Resume {
    /// Let the controllers act on a cluster again; the timeouts of its MachineHealthChecks start over
    Cluster {
        /// Take over a restored cluster even if its API server does not answer, or if another management cluster has
        /// taken it over
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        args: Args,
    },
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    #[command(flatten)]
    scope: Scope,
}

pub async fn pause(Pause::Cluster { reason, args: Args { name, scope } }: Pause) -> Result<()> {
    let target = scope.invocation().connect_to_write().await?;
    let already = if pause::pause(&target, &name, reason).await? { " already" } else { "" };
    output::print(format!(
        "Cluster {name} is paused{already}. Nothing is remediated, updated, created or deleted until you run \
         `rudderpost resume cluster {name} -n {}{}`.\n",
        target.namespace, target.flags.rudderpost
    ))
}

pub async fn resume(Resume::Cluster { force, args: Args { name, scope } }: Resume) -> Result<()> {
    let was_paused = pause::resume(&scope.invocation().connect_to_write().await?, &name, force).await?;
    output::print(format!("Cluster {name} {}.\n", if was_paused { "is resumed" } else { "was not paused" }))
}
