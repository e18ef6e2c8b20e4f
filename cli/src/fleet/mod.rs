//! `rudderpost fleet`.

mod table;
pub mod upgrade;

use std::time::Duration;

use anyhow::Result;
use console::Term;
use jiff::Timestamp;

use rudderpost_ops_inspect::fleet;
use rudderpost_ops_inspect::fleet::{Query, Report, Verdict};
use rudderpost_ops_management::{Target, text};
use rudderpost_ops_upgrade::Control;

use crate::diagnose::{EXIT_BROKEN, EXIT_WAITING};
use crate::flags::{LeaseNamespace, Scope};
use crate::output;
use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List each cluster's Kubernetes version, Machines, add-ons and problems, and the root cause of each wait
    Status(Args),
    /// Check clusters, and upgrade Kubernetes on them in waves, over several minor versions if needed
    Upgrade(Box<upgrade::FleetArgs>),
    /// Let no further cluster of an upgrade begin; those that have begun stop after their present step
    Pause(upgrade::ControlArgs),
    /// Go on with a paused upgrade
    Resume(upgrade::ControlArgs),
    /// Call an upgrade off; nothing is downgraded
    Cancel(upgrade::ControlArgs),
}

#[derive(clap::Args)]
pub struct Args {
    /// Show the clusters of all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Show only the clusters with these labels, such as env=prod
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Keep running, and show each change
    #[arg(short, long)]
    watch: bool,
    /// Exit with 3 if a cluster needs attention or no manager runs, and with 4 if work is only in progress
    #[arg(long, conflicts_with = "watch")]
    check: bool,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    leases: LeaseNamespace,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Status(args) => status(args).await,
        Command::Upgrade(args) => upgrade::fleet(*args).await,
        Command::Pause(args) => upgrade::control(args, Control::Pause).await,
        Command::Resume(args) => upgrade::control(args, Control::Resume).await,
        Command::Cancel(args) => upgrade::control(args, Control::Cancel).await,
    }
}

async fn status(args: Args) -> Result<()> {
    let target = args.scope.invocation().connect_to_read().await?;
    let (selector, lease_namespace) = (args.selector.clone(), args.leases.leader_elect_namespace.clone());
    let query = Query { all_namespaces: args.all_namespaces, selector, lease_namespace };
    let report = fleet::status(&target, &query).await.map_err(|error| target.explain(error))?;
    if args.watch {
        return watch(&target, &query, &args, report).await;
    }
    let printed = show(&report, &args, "");
    match args.check.then(|| report.check()).transpose()? {
        Some(Verdict::NeedsAttention) => output::exit_after(printed, EXIT_BROKEN),
        Some(Verdict::Waiting) => output::exit_after(printed, EXIT_WAITING),
        _ => printed,
    }
}

const POLL: Duration = Duration::from_secs(2);

/// `lead` goes before all else on standard output.
fn show(report: &Report, args: &Args, lead: &str) -> Result<()> {
    output::print(lead)?;
    output::liveness(&report.manager, args.output.is_none())?;
    output::print(match args.output {
        Some(Format::Yaml) if args.watch => format!("---\n{}", Format::Yaml.render(report)?),
        Some(format) => format.render(report)?,
        None if report.clusters.is_empty() && report.stretch_sets.is_empty() => {
            output::note("No Clusters found. Use -A to look in all namespaces.");
            String::new()
        }
        None => table::render(report, args.all_namespaces, Timestamp::now()),
    })
}

async fn watch(target: &Target, query: &Query, args: &Args, mut report: Report) -> Result<()> {
    let redraws = args.output.is_none() && Term::stdout().is_term();
    let (mut shown, mut complaint) = (None, None);
    loop {
        if shown.as_ref() != Some(&report) || redraws && complaint.is_none() {
            let gap = if shown.is_some() && args.output.is_none() { "\n" } else { "" };
            show(&report, args, &output::own_escapes(if redraws { "\x1b[H\x1b[2J" } else { gap }))?;
            shown = Some(report.clone());
        }
        tokio::time::sleep(POLL).await;
        match fleet::status(target, query).await {
            Ok(read) => (report, complaint) = (read, None),
            Err(error) => {
                let cause = text::explain(&error.into());
                if complaint.replace(cause.clone()).as_ref() != Some(&cause) {
                    output::note(format_args!(
                        "warning: cannot read from {target}, so the output may be out of date: {cause}"
                    ));
                }
            }
        }
    }
}
