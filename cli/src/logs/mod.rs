//! `rudderpost logs`.

pub mod failures;
mod file;
mod filter;
mod host;
mod machine;
mod manager;
pub mod pods;

pub use self::filter::Filter;
pub use self::manager::excerpt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a machine's bootstrap log, or that of a later run, read from its host over SSH
    Machine(machine::Args),
    /// Print the log of a host's latest bootstrap, update, roll, repair or failed cleaning, read over SSH
    Host(host::Args),
    /// Print the log of the local manager, or of the manager's Pods
    Manager(manager::Args),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Machine(args) => machine::run(args).await,
        Command::Host(args) => host::run(args).await,
        Command::Manager(args) => manager::run(args).await,
    }
}
