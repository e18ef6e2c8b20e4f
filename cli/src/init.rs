//! `rudderpost init`.

use anyhow::{Context, Result, bail};
use kube::Client;
use rudderpost_crds::Downgrade;
use serde_json::json;

pub use crate::install::Settings;
use crate::install::changes::Changes;
use crate::install::choices::{Choices, Present, Waiting};
use crate::install::component::Component;
use crate::install::{RELEASE, Wanted, report, third_party, wait};
use crate::output::{
    Format, {self},
};
use crate::target::{Connection, Fallback};

/// The oldest Kubernetes 1.x that the CRDs and policies are written for.
const OLDEST_MINOR: u64 = 32;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
    /// Install only the CRDs and their admission policies, for a manager that you run yourself
    #[arg(long, conflicts_with_all = ["image", "artifacts", "host_network", "split"])]
    crds_only: bool,
    /// Print what a new installation has; needs no cluster
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects in this format
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    if args.dry_run {
        return print(&args.choices.settings(Present::default(), args.crds_only).await?, args.output).await;
    }
    let target = args.connection.connect(Fallback::Home).await?;
    target.announce();
    let present = Present::read(&target.client).await?;
    if args.choices.lack_image(&present) {
        bail!(
            "the manager is of another release, so nothing was installed. `rudderpost upgrade plan` shows the way to {RELEASE}"
        );
    }
    let settings = args.choices.settings(present, args.crds_only).await?;
    let wait = args.waiting.limit();
    install_manager(&target.client, Settings { wait, ..settings }).await?;
    output::print(match wait {
        _ if args.crds_only => {
            format!("The CRDs of Rudderpost {RELEASE} are installed; `rudderpost manager` runs its controllers.\n")
        }
        None => format!("Rudderpost {RELEASE} is installed; its manager may not be running yet.\n"),
        Some(_) => format!("Rudderpost {RELEASE} is installed, and its controllers are running.\n"),
    })
}

/// Installs everything, and waits until it works. Safe to repeat.
pub async fn install_manager(client: &Client, settings: Settings) -> Result<()> {
    let wanted = Wanted::of(&settings)?;
    check_version(&client.apiserver_version().await.context("cannot read the version of Kubernetes")?.git_version)?;
    third_party::warn(Some(client), &settings, &wanted.crds).await?;
    let mut changes = Changes::survey(client, wanted, Downgrade::Refuse).await?;
    report::refuse(&changes, "Nothing was installed")?;
    if let Some((plan, (from, to))) = changes.crds.iter().find_map(|plan| Some((plan, plan.release_change()?))) {
        bail!(
            "CRD {} is from release {from}, so nothing was installed. `rudderpost upgrade plan` shows the way to {to}",
            plan.name()
        );
    }
    changes.try_rules(client).await?;
    report::refuse(&changes, "Nothing was installed")?;
    if changes.is_empty() {
        output::note("Everything is installed already.");
    }
    changes.apply(client, output::note).await?;
    wait::until_it_works(client, &changes, &settings).await
}

fn check_version(text: &str) -> Result<()> {
    match semver::Version::parse(text.trim_start_matches('v')) {
        Ok(version) if (version.major, version.minor) < (1, OLDEST_MINOR) => {
            bail!(
                "the cluster runs Kubernetes {text}, and a management cluster needs 1.{OLDEST_MINOR} or later; upgrade it first"
            )
        }
        _ => Ok(()),
    }
}

async fn print(settings: &Settings, format: Option<Format>) -> Result<()> {
    let wanted = Wanted::of(settings)?;
    third_party::warn(None, settings, &wanted.crds).await?;
    let documents = wanted.documents();
    output::print(match format {
        Some(Format::Json) => Format::Json.render(&json!({"apiVersion": "v1", "kind": "List", "items": documents}))?,
        Some(Format::Yaml) => {
            documents.iter().map(|it| Format::Yaml.render(it)).collect::<Result<Vec<_>>>()?.join("---\n")
        }
        None => {
            let titles = documents.into_iter().map(Component);
            titles.map(|title| format!("{title} would be installed\n")).collect::<String>()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_a_kubernetes_that_is_too_old_whatever_its_vendor_appends() {
        assert!(check_version("v1.31.9+k3s1").is_err());
        assert!(check_version("v1.32.0-eks-5ca49cb").is_ok());
    }
}
