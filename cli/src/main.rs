//! The `rudderpost` binary. This file only wires; each command lives in a module of its own.

mod bundle;
mod completion;
mod convert;
mod delete;
mod describe;
mod diagnose;
mod down;
mod etcd;
mod flags;
mod fleet;
mod generate;
#[cfg(test)]
mod generated;
mod get;
mod host;
mod init;
mod input;
mod install;
mod liveness;
mod local;
mod logs;
mod manager;
mod manifest;
mod moving;
mod node;
mod output;
mod pause;
mod plan;
mod progress;
mod self_hosting;
mod source;
mod target;
mod tree;
mod under_way;
mod up;
mod upgrade;
mod version;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Turns Cluster API manifests into kubeadm clusters on Linux hosts that you reach over SSH.
#[derive(Parser)]
#[command(name = "rudderpost", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add, check and prepare the hosts that clusters are built on
    #[command(subcommand)]
    Host(host::Command),
    /// Print a manifest from a template
    #[command(subcommand)]
    Generate(generate::Command),
    /// Rewrite v1beta1 manifests as v1beta2
    Convert(convert::Args),
    /// Say what applying manifests would do to the Machines; change nothing
    Plan(plan::Args),
    /// Check and apply manifests, and follow their clusters until they are up
    Up(up::Args),
    /// Delete clusters, and follow them until their hosts are clean
    Down(down::Args),
    /// Print a cluster's kubeconfig
    #[command(subcommand)]
    Get(get::Command),
    /// Show the state of a cluster
    #[command(subcommand)]
    Describe(describe::Command),
    /// Show all clusters and their add-ons
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Find the first broken link of a cluster or a machine, with its evidence and fix
    #[command(subcommand)]
    Diagnose(diagnose::Command),
    /// Stop the controllers from acting on a cluster, as for work on its hosts
    #[command(subcommand)]
    Pause(pause::Pause),
    /// End a pause
    #[command(subcommand)]
    Resume(pause::Resume),
    /// Save a cluster's etcd data, or rebuild its control plane from that
    #[command(subcommand)]
    Etcd(etcd::Command),
    /// Print a machine's bootstrap log, or the manager's log
    #[command(subcommand)]
    Logs(logs::Command),
    /// Gather programs and images in a folder, for hosts without internet
    Bundle(bundle::Args),
    /// Act on the machine that this command runs on
    Node(node::Args),
    /// Install Rudderpost into a management cluster of your own
    Init(init::Args),
    /// Bring an installation up to this release
    #[command(subcommand)]
    Upgrade(upgrade::Command),
    /// Remove an installation; its CRDs and their objects stay unless you ask
    Delete(delete::Args),
    /// Hand a namespace's clusters and hosts to another management cluster, or to a folder
    Move(moving::Args),
    /// Save a namespace's clusters, hosts and keys in an encrypted file
    Backup(moving::backup::Args),
    /// Bring a backup back, corrected by what runs now, and paused
    Restore(moving::restore::Args),
    /// What `up --self-hosted` runs on every Node
    #[command(hide = true)]
    Probe(self_hosting::ProbeArgs),
    /// Run a management cluster on this machine
    Local(local::Args),
    /// Run the controllers
    Manager(manager::Args),
    /// Print the completions for a shell
    Completion(completion::Args),
    /// Print the version
    Version(version::Args),
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Host(command) => host::run(command).await,
        Command::Generate(command) => generate::run(command).await,
        Command::Convert(args) => convert::run(args),
        Command::Plan(args) => plan::run(args).await,
        Command::Up(args) => up::run(args).await,
        Command::Down(args) => down::run(args).await,
        Command::Get(command) => get::run(command).await,
        Command::Describe(command) => describe::run(command).await,
        Command::Fleet(command) => fleet::run(command).await,
        Command::Diagnose(command) => diagnose::run(command).await,
        Command::Pause(command) => pause::pause(command).await,
        Command::Resume(command) => pause::resume(command).await,
        Command::Etcd(command) => etcd::run(command).await,
        Command::Logs(command) => logs::run(command).await,
        Command::Bundle(args) => bundle::run(args).await,
        Command::Node(args) => node::run(args).await,
        Command::Init(args) => init::run(args).await,
        Command::Upgrade(command) => upgrade::run(command).await,
        Command::Delete(args) => delete::run(args).await,
        Command::Move(args) => moving::run(args).await,
        Command::Backup(args) => moving::backup::run(args).await,
        Command::Restore(args) => moving::restore::run(args).await,
        Command::Probe(args) => self_hosting::probe(args).await,
        Command::Local(args) => local::run(args).await,
        Command::Manager(args) => manager::run(args).await,
        Command::Completion(args) => completion::run(args, Cli::command()),
        Command::Version(args) => version::run(args),
    }
}

/// clap quotes an argument as it is, and a file's name may hold anything.
fn refuse(error: &clap::Error) -> ! {
    let is_plain =
        |argument: std::ffi::OsString| output::one_line(&argument.to_string_lossy()) == argument.to_string_lossy();
    if !error.use_stderr() || std::env::args_os().all(is_plain) {
        error.exit();
    }
    output::note(output::one_line(&error.render().to_string()));
    std::process::exit(error.exit_code())
}

#[tokio::main]
async fn main() -> ExitCode {
    // This fails only if a provider is installed already, which serves as well.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match run(Cli::try_parse().unwrap_or_else(|error| refuse(&error)).command).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
