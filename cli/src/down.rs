//! `rudderpost down`.

use anyhow::Result;
use rudderpost_ops_lifecycle::down;
use rudderpost_ops_lifecycle::down::{Deleted, Request};
use rudderpost_ops_management::names;

use crate::flags::{Artifacts, Files, Scope, Timeout};
use crate::output;

#[derive(clap::Args)]
#[command(mut_group("manifests", |files| files.required(false)))]
pub struct Args {
    /// Clusters to delete [default: the only one in the namespace]
    #[arg(value_name = "NAME", value_parser = names::object_name, conflicts_with = "manifests")]
    names: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// Delete without asking for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    source: Artifacts,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args) -> Result<()> {
    let invocation = args.scope.invocation().with_artifacts(args.source.artifacts).assuming_yes(args.yes);
    let request = Request { names: args.names, files: args.files.locations(), timeout: args.timeout.timeout };
    let (target, deleted) = down::down(&invocation, &request, crate::progress::display()).await?;
    if deleted.is_empty() {
        return output::print("There is no cluster to delete.\n");
    }
    for Deleted { name, clean_hosts, leftovers } in deleted {
        let hosts = match clean_hosts.is_empty() {
            true => String::new(),
            false => format!(" These hosts are clean: {}.", clean_hosts.join(", ")),
        };
        let leftovers: String = leftovers.into_iter().map(|sentence| sentence + ".\n").collect();
        output::print(format!("Cluster {name} is deleted.{hosts}\n{leftovers}"))?;
    }
    if target.is_local() {
        output::note(
            "The local management cluster still runs, with any hosts that you have added; `rudderpost local stop` stops it.",
        );
    }
    Ok(())
}
