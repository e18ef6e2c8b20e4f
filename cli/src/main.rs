//! The `rudderpost` binary. It has the flags, the prompts and the rendering; what the commands do is in `ops/`.

mod adopt;
mod bundle;
mod completion;
mod convert;
mod describe;
mod diagnose;
mod down;
mod etcd;
mod flags;
mod fleet;
mod generate;
mod generate_kafka;
#[cfg(test)]
mod generated;
mod get;
mod host;
mod install;
mod local;
mod logs;
mod manager;
mod output;
mod pause;
mod progress;
mod stretch;
mod terminal;
mod transfer;
mod up;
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
    /// Show what applying manifests would do to the Machines and StretchSets, without changing anything
    Plan(up::PlanArgs),
    /// Check and apply manifests, and wait until their clusters are up
    Up(up::Args),
    /// Delete clusters, and wait until their hosts are clean
    Down(down::Args),
    /// Take a running kubeadm or Kubespray cluster over, without restarting anything
    Adopt(Box<adopt::AdoptArgs>),
    /// Stop managing a cluster, and leave it running
    Release(adopt::ReleaseArgs),
    /// Print a cluster's kubeconfig
    #[command(subcommand)]
    Get(get::Command),
    /// Show the state of a cluster or a StretchSet
    #[command(subcommand)]
    Describe(describe::Command),
    /// Show all clusters, their add-ons and their StretchSets, or upgrade many clusters
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Find out why a cluster, a Machine or a StretchSet is not ready, and how to fix it
    #[command(subcommand)]
    Diagnose(diagnose::Command),
    /// Stop the controllers from acting on a cluster, for example while you work on its hosts
    #[command(subcommand)]
    Pause(pause::Pause),
    /// Let the controllers act on a paused cluster again
    #[command(subcommand)]
    Resume(pause::Resume),
    /// Save a snapshot of a cluster's etcd, or rebuild its control plane from a snapshot
    #[command(subcommand)]
    Etcd(etcd::Command),
    /// Print a Machine's bootstrap log, or the manager's log
    #[command(subcommand)]
    Logs(logs::Command),
    /// Download programs and images into a folder, for hosts without internet access
    Bundle(bundle::Args),
    /// Bootstrap the machine that this command runs on, from a cloud-config
    Node(host::NodeArgs),
    /// Install Rudderpost into an existing Kubernetes cluster, which becomes the management cluster
    Init(install::InitArgs),
    /// Upgrade a cluster's Kubernetes, or Rudderpost in a management cluster
    #[command(subcommand)]
    Upgrade(install::UpgradeCommand),
    /// Uninstall Rudderpost from a management cluster; by default, its CRDs and their objects stay
    Delete(install::DeleteArgs),
    /// Move a namespace's clusters and hosts to another management cluster, or to a folder
    Move(transfer::MoveArgs),
    /// Save a namespace's clusters, hosts and keys in an encrypted file
    Backup(transfer::BackupArgs),
    /// Restore a backup with its clusters paused, and update it to match the Nodes and hosts that run now
    Restore(transfer::RestoreArgs),
    /// Test the manager's image and artifact source; `up --self-hosted` runs this on every Node
    #[command(hide = true)]
    Probe(up::ProbeArgs),
    /// Run a management cluster on this machine
    Local(local::Args),
    /// Run the controllers
    Manager(manager::Args),
    /// Print the completion script for a shell
    Completion(completion::Args),
    /// Print the version
    Version(version::Args),
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Host(command) => host::run(command).await,
        Command::Generate(command) => generate::run(command).await,
        Command::Convert(args) => convert::run(args),
        Command::Plan(args) => up::plan(args).await,
        Command::Up(args) => up::up(args).await,
        Command::Down(args) => down::run(args).await,
        Command::Adopt(args) => adopt::adopt(*args).await,
        Command::Release(args) => adopt::release(args).await,
        Command::Get(command) => get::run(command).await,
        Command::Describe(command) => describe::run(command).await,
        Command::Fleet(command) => fleet::run(command).await,
        Command::Diagnose(command) => diagnose::run(command).await,
        Command::Pause(command) => pause::pause(command).await,
        Command::Resume(command) => pause::resume(command).await,
        Command::Etcd(command) => etcd::run(command).await,
        Command::Logs(command) => logs::run(command).await,
        Command::Bundle(args) => bundle::run(args).await,
        Command::Node(args) => host::node(args).await,
        Command::Init(args) => install::init(args).await,
        Command::Upgrade(command) => install::upgrade(command).await,
        Command::Delete(args) => install::delete(args).await,
        Command::Move(args) => transfer::move_namespace(args).await,
        Command::Backup(args) => transfer::backup(args).await,
        Command::Restore(args) => transfer::restore(args).await,
        Command::Probe(args) => up::probe(args).await,
        Command::Local(args) => local::run(args).await,
        Command::Manager(args) => manager::run(args).await,
        Command::Completion(args) => completion::run(args, Cli::command()),
        Command::Version(args) => version::run(args),
    }
}

/// clap quotes an argument as it is, and a file's name may hold anything.
fn exit_with_usage_error(error: &clap::Error) -> ! {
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
    // This fails only if a crypto provider is installed already, which is harmless.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match run(Cli::try_parse().unwrap_or_else(|error| exit_with_usage_error(&error)).command).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
