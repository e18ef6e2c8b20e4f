//! `rudderpost host`.

mod accept;
mod add;
mod check;
mod dedicated;
mod destination;
mod enrolment;
mod follow;
mod forget;
mod inventory;
mod keyring;
mod known_hosts;
mod list;
mod login;
mod maintenance;
mod power;
mod prepare;
mod retrust;
mod roll;
mod secrets;
mod ssh_args;
mod ssh_config;
mod standing;
pub mod stored;
mod trust;

use anyhow::Result;

/// The label that the built-in template selects hosts by.
const ROLE: &str = "role";
const CONTROL_PLANE: &str = "control-plane";
const WORKER: &str = "worker";

const HOSTS_AT_ONCE: usize = 32;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check SSH access to hosts, pin their keys and add them to the pool
    Add(Box<add::Args>),
    /// List the hosts and what they are used for
    List(list::Args),
    /// Check whether hosts are fit to be Nodes, and say how to fix those that are not
    Check(check::Args),
    /// Drain a host's Node and keep health checks off it for a time, or end that
    Maintenance(maintenance::Args),
    /// Patch and reboot hosts one at a time, draining each first
    Roll(roll::Args),
    /// Read or switch a host's power through its BMC
    Power(power::Args),
    /// Accept the new key of a host or its bastion, as after a reinstallation
    Trust(retrust::Args),
    /// Let any cluster claim hosts that still hold volume data or credentials of their last one
    Accept(accept::Args),
    /// Drop a host that is gone for good, without cleaning it
    Forget(forget::Args),
    /// Install Kubernetes on this machine and clear its identity, to make a golden image of it
    Prepare(prepare::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add::run(*args).await,
        Command::List(args) => list::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Maintenance(args) => maintenance::run(args).await,
        Command::Roll(args) => roll::run(args).await,
        Command::Power(args) => power::run(args).await,
        Command::Trust(args) => retrust::run(args).await,
        Command::Accept(args) => accept::run(args).await,
        Command::Forget(args) => forget::run(args).await,
        Command::Prepare(args) => prepare::run(args).await,
    }
}
