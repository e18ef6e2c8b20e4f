//! `rudderpost init`.

use anyhow::{Result, bail};
use serde_json::json;

use crate::install;
use crate::output::{self, Format};
use crate::target::{Connection, Fallback};

#[derive(clap::Args)]
pub struct Args {
    /// Install only the CRDs. This release can do nothing else, so the flag is required
    #[arg(long)]
    crds_only: bool,
    /// Print what would be installed; needs no cluster
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects in this format
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    if !args.crds_only {
        bail!(
            "this release cannot install the controllers into a cluster; only `init --crds-only` exists. \
             After it, run `rudderpost manager` against the cluster. `rudderpost local start` needs neither"
        );
    }
    let crds = install::crds();
    if let Some(format) = args.output {
        return output::print(format.render(&json!({"apiVersion": "v1", "kind": "List", "items": crds}))?);
    }
    if !args.dry_run {
        let target = args.connection.connect(Fallback::Home).await?;
        target.announce();
        install::install_crds(&target.client).await?;
        output::note("No controller was installed; `rudderpost manager` runs them.");
    }
    let outcome = if args.dry_run { "would be installed" } else { "installed" };
    let names = crds.iter().filter_map(|crd| crd.metadata.name.as_deref());
    output::print(names.map(|name| format!("CustomResourceDefinition {name} {outcome}\n")).collect::<String>())
}
