//! The `rudderpost` binary. This file only wires; each command lives in a module of its own.

#[cfg(test)]
mod generated;
mod install;
mod local;
mod manager;
mod output;
mod target;
mod version;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Turns Cluster API manifests into kubeadm clusters on Linux hosts that you reach over SSH.
#[derive(Parser)]
#[command(name = "rudderpost", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a management cluster on this machine
    Local(local::Args),
    /// Run the controllers
    Manager(manager::Args),
    /// Print the version
    Version(version::Args),
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Local(args) => local::run(args).await,
        Command::Manager(args) => manager::run(args).await,
        Command::Version(args) => version::run(args),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    // This fails only if a provider is installed already, which serves as well.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match run(Cli::parse().command).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
