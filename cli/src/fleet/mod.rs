//! `rudderpost fleet status`.

mod members;
mod problems;
mod report;
mod survey;
mod table;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, ensure};
use console::Term;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, ListParams};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;

use self::members::Members;
use self::report::{Reading, Report, Verdict};
pub use self::survey::{AddonCell, ClusterRow, Fleet, Objects};
use crate::flags::Namespace;
use crate::liveness::{LeaseNamespace, Leases, ManagerState};
use crate::output::{
    Format, {self},
};
use crate::target::{Connection, Fallback, Source, Target};

const POLL: Duration = Duration::from_secs(2);
/// As those of `diagnose`.
const EXIT_NEEDS_ATTENTION: i32 = 3;
const EXIT_WAITING: i32 = 4;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List each cluster's Kubernetes version, Machines, add-ons and problems, and the root cause of whatever waits
    Status(Args),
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
    /// Exit with 3 if a cluster needs attention or no manager runs, and with 4 if something is only under way
    #[arg(long, conflicts_with = "watch")]
    check: bool,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    leases: LeaseNamespace,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

/// `None` is all namespaces.
async fn list<K>(client: &Client, namespace: Option<&str>, params: &ListParams) -> kube::Result<Vec<K>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let api =
        namespace.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
    Ok(api.list(params).await?.items)
}

/// For what a tenant may not read, or a cluster under another core does not serve.
fn unless_refused<K>(listed: kube::Result<Vec<K>>) -> kube::Result<Vec<K>> {
    match listed {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(Vec::new()),
        other => other,
    }
}

impl Objects {
    pub async fn read(client: &Client, namespace: Option<&str>) -> kube::Result<Self> {
        let all = ListParams::default();
        let (clusters, machines, addons, bindings) = tokio::join!(
            list(client, namespace, &all),
            list(client, namespace, &all),
            list(client, namespace, &all),
            list(client, namespace, &all)
        );
        Ok(Self { clusters: clusters?, machines: unless_refused(machines)?, addons: addons?, bindings: bindings? })
    }

    /// Like [`Self::read`] for a command that can do without add-ons.
    pub async fn read_if_allowed(client: &Client, namespace: &str) -> kube::Result<Self> {
        let read = Self::read(client, Some(namespace)).await.map(|objects| vec![objects]);
        Ok(unless_refused(read)?.pop().unwrap_or_default())
    }
}

async fn read(target: &Target, args: &Args) -> kube::Result<Report> {
    let (client, namespace) = (&target.client, (!args.all_namespaces).then(|| args.namespace.of(target)));
    let objects = Objects::read(client, namespace).await?;
    let members = Members::read(client, namespace, &objects.clusters).await?;
    let chosen: Option<Vec<rudderpost_api::core::Cluster>> = match &args.selector {
        Some(selector) => Some(list(client, namespace, &ListParams::default().labels(selector)).await?),
        None => None,
    };
    let (leases, is_local) = (Leases::read(target, &args.leases).await, matches!(target.source, Source::Local(_)));
    let is_shown = |row: &ClusterRow| chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|cluster| row.is(cluster)));
    Ok(Report::of(&Reading { objects, members, leases, is_local }, is_shown))
}

/// `lead` goes before all else on standard output.
fn show(report: &Report, args: &Args, lead: &str) -> Result<()> {
    output::print(lead)?;
    report.manager.say_first(args.output.is_none())?;
    output::print(match args.output {
        Some(Format::Yaml) if args.watch => format!("---\n{}", Format::Yaml.render(report)?),
        Some(format) => format.render(report)?,
        None if report.clusters.is_empty() => {
            output::note("There are no such Clusters; -A looks in all namespaces.");
            String::new()
        }
        None => table::render(report, args.all_namespaces, Timestamp::now()),
    })
}

pub async fn run(Command::Status(args): Command) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let report = read(&target, &args).await.map_err(|error| target.explain(error))?;
    if args.watch {
        return watch(&target, &args, report).await;
    }
    match show(&report, &args, "") {
        // `| head` must not turn a failed check into a success.
        Err(error) if !args.check || !output::is_closed_pipe(&error) => Err(error),
        _ if args.check => check(&report),
        _ => Ok(()),
    }
}

fn check(report: &Report) -> Result<()> {
    let worst = report.clusters.iter().map(|cluster| cluster.verdict).max();
    if worst == Some(Verdict::NeedsAttention) || report.manager.state == ManagerState::NotRunning {
        std::process::exit(EXIT_NEEDS_ATTENTION);
    }
    ensure!(worst.is_some(), "no Cluster was checked");
    ensure!(report.unchecked.is_empty(), "the check is incomplete: {}", report.unchecked.join("; "));
    if worst == Some(Verdict::Waiting) {
        std::process::exit(EXIT_WAITING);
    }
    Ok(())
}

async fn watch(target: &Target, args: &Args, mut report: Report) -> Result<()> {
    let redraws = args.output.is_none() && Term::stdout().is_term();
    let (mut shown, mut complaint) = (None, None);
    loop {
        if shown.as_ref() != Some(&report) || redraws && complaint.is_none() {
            let gap = if shown.is_some() && args.output.is_none() { "\n" } else { "" };
            show(&report, args, &output::own_escapes(if redraws { "\x1b[H\x1b[2J" } else { gap }))?;
            shown = Some(report.clone());
        }
        tokio::time::sleep(POLL).await;
        match read(target, args).await {
            Ok(read) => (report, complaint) = (read, None),
            Err(error) => {
                let cause = output::explain(&error.into());
                if complaint.replace(cause.clone()).as_ref() != Some(&cause) {
                    output::note(format_args!(
                        "warning: cannot read from {target}, so the above may be outdated: {cause}"
                    ));
                }
            }
        }
    }
}
