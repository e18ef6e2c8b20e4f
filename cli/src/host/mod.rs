//! `rudderpost host`.

mod add;
mod enrolment;
mod known_hosts;
mod list;
mod login;
mod trust;

use anyhow::Result;

/// The label that the built-in template selects hosts by.
const ROLE: &str = "role";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check SSH access to hosts, pin their keys and add them to the pool
    Add(Box<add::Args>),
    /// List the hosts and what they are used for
    List(list::Args),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add::run(*args).await,
        Command::List(args) => list::run(args).await,
    }
}
