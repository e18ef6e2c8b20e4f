//! `rudderpost diagnose`.
//!
//! ```text
//! gather ──> Snapshot ──> walk (pure) ──> Diagnosis ──> text, JSON or YAML
//!                └────────────────────────────┴──> bundle, through its redaction
//! ```

mod bundle;
mod finding;
mod gather;
mod logs;
mod report;
mod snapshot;
mod walk;

use std::path::PathBuf;

use anyhow::Result;

use self::finding::Verdict;
use self::snapshot::Subject;
use crate::flags::{
    Namespace, {self},
};
use crate::liveness::LeaseNamespace;
use crate::output::{
    Format, {self},
};
use crate::target::{Connection, Fallback};

/// 1 is any command's failure, and 2 a mistake in its arguments.
const EXIT_BROKEN: i32 = 3;
const EXIT_WAITING: i32 = 4;
const EXIT_CODES: &str = "Exit codes: 0 healthy, 3 a link is broken, 4 nothing is broken but something is under way, \
    1 no diagnosis could be made.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find the first broken link of a cluster
    #[command(after_help = EXIT_CODES)]
    Cluster(Args),
    /// Find the first broken link of a machine, or of what it waits for
    #[command(after_help = EXIT_CODES)]
    Machine(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the Cluster or Machine
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// Print every finding in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Also write a .tar.gz with the cluster's objects, Events and log, and without secrets
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    leases: LeaseNamespace,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<()> {
    let (subject, args) = match command {
        Command::Cluster(args) => (Subject::Cluster, args),
        Command::Machine(args) => (Subject::Machine(args.name.clone()), args),
    };
    let target = args.connection.connect(Fallback::Home).await?;
    let snapshot = gather::snapshot(&target, subject, &args).await?;
    let mut diagnosis = walk::diagnose(&snapshot);
    if let Some(path) = &args.bundle {
        bundle::write(path, &target, &args.connection.state, &snapshot, &diagnosis).await?;
    }
    // After the bundle, which is handed to others: a step may print a secret that no redaction would recognise.
    logs::add(&mut diagnosis, &target, &snapshot).await;
    let printed = output::print(match args.output {
        Some(format) => format.render(&diagnosis)?,
        None => report::text(&diagnosis),
    });
    // `| head` must not turn a broken cluster into a success.
    printed.or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
    match diagnosis.verdict {
        Verdict::Healthy => Ok(()),
        Verdict::Broken => std::process::exit(EXIT_BROKEN),
        Verdict::Waiting => std::process::exit(EXIT_WAITING),
    }
}
