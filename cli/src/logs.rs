//! `rudderpost logs`.

use anyhow::Result;
use rudderpost_ops_hosts::logs;
use rudderpost_ops_inspect::manager_log;
use rudderpost_ops_management::{Invocation, names};

use crate::flags::{Connection, Scope};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a machine's bootstrap log, or that of a later run, read from its host over SSH
    Machine(MachineArgs),
    /// Print the log of a host's latest bootstrap, update, roll, repair or failed cleaning, read over SSH
    Host(HostArgs),
    /// Print the log of the local manager, or of the manager's Pods
    Manager(ManagerArgs),
}

#[derive(clap::Args)]
pub struct MachineArgs {
    /// Name of the Machine
    #[arg(value_parser = names::object_name)]
    name: String,
    /// Which run to print: bootstrap, latest, or the name of an update, roll or repair as shown in its condition
    #[arg(long, value_name = "NAME", default_value = logs::BOOTSTRAP_RUN)]
    run: String,
    /// Wait for the bootstrap to start, and keep printing until it ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct HostArgs {
    /// Name of the SSHHost
    #[arg(value_parser = names::object_name)]
    name: String,
    /// Which run to print: bootstrap, cleaning, latest, or the name of an update, roll or repair as shown in its condition
    #[arg(long, value_name = "NAME", default_value = logs::LATEST)]
    run: String,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct ManagerArgs {
    /// Only lines about this Machine and its bootstrap and infrastructure objects
    #[arg(long, value_name = "NAME", value_parser = names::object_name)]
    machine: Option<String>,
    /// Leave out lines about other namespaces
    #[arg(short, long, value_parser = names::dns_label)]
    namespace: Option<String>,
    /// Begin with only this many of the last lines
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
    /// Keep printing, also after the manager restarts
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<()> {
    let print = |text: &str| output::print(text);
    match command {
        Command::Machine(MachineArgs { name, run, follow, scope }) => {
            logs::of_machine(&scope.invocation().connect_to_read().await?, &logs::Query { name, run, follow }, print)
                .await
        }
        Command::Host(HostArgs { name, run, follow, scope }) => {
            logs::of_host(&scope.invocation().connect_to_read().await?, &logs::Query { name, run, follow }, print).await
        }
        Command::Manager(ManagerArgs { machine, namespace, tail, follow, connection }) => {
            let invocation = Invocation { namespace, ..connection.invocation() };
            manager_log::read(&invocation, &manager_log::Query { machine, tail, follow }, print).await
        }
    }
}
