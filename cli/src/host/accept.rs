//! `rudderpost host accept`.

use anyhow::{Context, Result, bail};
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::MetaExt;
use rudderpost_ssh::api::{Leftovers, SSHHost};
use serde_json::json;

use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback};

const FIELD_MANAGER: &str = "rudderpost-host-accept";

#[derive(clap::Args)]
pub struct Args {
    /// The SSHHosts that any cluster may claim, with what is on them
    #[arg(value_name = "HOST", required = true, value_parser = flags::object_name)]
    names: Vec<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    target.announce();
    let namespace = args.namespace.of(&target);
    let mut retained = Vec::new();
    for name in &args.names {
        let host: SSHHost = target.get(namespace, name).await?;
        match (&host.spec.claim, host.unaccepted_leftovers()) {
            (Some(claim), _) => bail!(
                "nothing was changed, because Cluster {} still has SSHHost {name}. What it leaves is known only once \
                 the host has been cleaned",
                claim.cluster
            ),
            (None, Some(leftovers)) => retained.push((name, leftovers.clone())),
            (None, None) => output::print(format!("SSHHost {} has no leftovers to accept.\n", host.name()))?,
        }
    }
    if retained.is_empty() {
        return Ok(());
    }
    retained.iter().for_each(|(name, leftovers)| output::note(inventory(name, leftovers)));
    output::note("Nothing is deleted. Whoever is root in the next cluster can read and change all of that.");
    if !args.yes && !output::confirm("Let any cluster claim them?")? {
        bail!("nothing was changed");
    }

    // The ID is that of the leftovers which were shown, so it does not cover those of a release since.
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace);
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    for (name, leftovers) in retained {
        let patch = Patch::Merge(json!({"spec": {"acceptLeftovers": leftovers.id}}));
        hosts.patch(name, &params, &patch).await.with_context(|| format!("cannot change SSHHost {name}"))?;
        output::print(format!("SSHHost {name} accepted (spec.acceptLeftovers: {:?})\n", leftovers.id))?;
    }
    Ok(())
}

fn inventory(host: &str, leftovers: &Leftovers) -> String {
    let items: String =
        leftovers.items.iter().map(|item| format!("\n  {}", output::one_line(&item.to_string()))).collect();
    format!("SSHHost {host} holds leftovers of {}:{items}", leftovers.origin())
}
