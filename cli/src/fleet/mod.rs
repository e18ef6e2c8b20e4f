//! `rudderpost fleet status`.

mod survey;
mod table;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::time::Duration;

use anyhow::Result;
use console::Term;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, ListParams};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;

pub use self::survey::{AddonCell, ClusterRow, Fleet, Objects};
use crate::flags::Namespace;
use crate::install::Part;
use crate::liveness::{self, LeaseNamespace};
use crate::output::{self, Format};
use crate::target::{Connection, Fallback};

const POLL: Duration = Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List each cluster's Kubernetes version, Machines and add-ons, and the root cause of whatever waits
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

pub async fn run(Command::Status(args): Command) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let namespace = (!args.all_namespaces).then(|| args.namespace.of(&target));
    let read = async || {
        let mut fleet = Fleet::of(&Objects::read(&target.client, namespace).await?);
        // Afterwards, since a cause may lie in a cluster that is not shown.
        if let Some(selector) = &args.selector {
            let chosen: Vec<rudderpost_api::core::Cluster> =
                list(&target.client, namespace, &ListParams::default().labels(selector)).await?;
            fleet.clusters.retain(|row| chosen.iter().any(|cluster| row.is(cluster)));
        }
        kube::Result::Ok(fleet)
    };
    let mut fleet = read().await.map_err(|error| target.explain(error))?;
    let clusters: Vec<rudderpost_api::core::Cluster> = list(&target.client, namespace, &ListParams::default()).await?;
    liveness::check(&target, &args.leases, Part::Core, &clusters).await.say_first(args.output.is_none())?;
    let redraws = args.watch && args.output.is_none() && Term::stdout().is_term();
    let (mut shown, mut complaint) = (None, None);
    loop {
        if shown.as_ref() != Some(&fleet) || redraws && complaint.is_none() {
            let text = match args.output {
                Some(Format::Yaml) if args.watch => format!("---\n{}", Format::Yaml.render(&fleet)?),
                Some(format) => format.render(&fleet)?,
                None if fleet.clusters.is_empty() && !redraws => {
                    output::note("There are no such Clusters; -A looks in all namespaces.");
                    String::new()
                }
                None => table::render(&fleet, args.all_namespaces, Timestamp::now()),
            };
            let gap = if redraws {
                "\x1b[H\x1b[2J"
            } else if shown.is_some() && args.output.is_none() {
                "\n"
            } else {
                ""
            };
            output::print(format!("{gap}{text}"))?;
            shown = Some(fleet.clone());
        }
        if !args.watch {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
        match read().await {
            Ok(read) => (fleet, complaint) = (read, None),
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
