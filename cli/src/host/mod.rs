//! `rudderpost host`.

mod add;
mod inspect;
pub mod login;
mod machine;
mod pool;
mod upkeep;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check SSH access to hosts, pin their keys and add them to the pool
    Add(Box<add::Args>),
    /// List the hosts and what they are used for
    List(inspect::ListArgs),
    /// Check whether hosts are fit to be Nodes, and say how to fix those that are not
    Check(inspect::CheckArgs),
    /// Start or end a host's maintenance, which drains its Node and suspends its health checks
    Maintenance(upkeep::MaintenanceArgs),
    /// Patch and reboot hosts one at a time, draining each first
    Roll(upkeep::RollArgs),
    /// Read or switch a host's power through its BMC
    Power(upkeep::PowerArgs),
    /// Accept the new key of a host or its bastion, as after a reinstallation
    Trust(pool::TrustArgs),
    /// Let any cluster claim hosts that still hold volume data or credentials of their previous cluster
    Accept(pool::AcceptArgs),
    /// Delete the SSHHost of a permanently lost host, without cleaning the host
    Forget(pool::ForgetArgs),
    /// Install Kubernetes on this machine and clear its identity, to make a golden image of it
    Prepare(machine::PrepareArgs),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add::run(*args).await,
        Command::List(args) => inspect::list(args).await,
        Command::Check(args) => inspect::check(args).await,
        Command::Maintenance(args) => upkeep::maintenance(args).await,
        Command::Roll(args) => upkeep::roll(args).await,
        Command::Power(args) => upkeep::power(args).await,
        Command::Trust(args) => pool::trust(args).await,
        Command::Accept(args) => pool::accept(args).await,
        Command::Forget(args) => pool::forget(args).await,
        Command::Prepare(args) => machine::prepare(args).await,
    }
}

pub use self::machine::{NodeArgs, node};
