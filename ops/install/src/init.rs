//! A new installation.

use anyhow::{Context, Result, bail};
use rudderpost_crds::Downgrade;
use rudderpost_ops_management::{Target, Ui};

use crate::changes::Changes;
use crate::choices::{Choices, Present};
use crate::component::Component;
use crate::{Desired, RELEASE, Settings, report, third_party, wait};

/// The oldest Kubernetes 1.x that the CRDs and policies are written for.
const OLDEST_MINOR: u64 = 32;

/// The objects of a new installation, in the order in which they are applied. It needs no cluster.
pub async fn preview(choices: &Choices, crds_only: bool, ui: &Ui) -> Result<Vec<Component>> {
    let settings = choices.settings(Present::default(), crds_only, ui).await?;
    let wanted = Desired::of(&settings)?;
    third_party::warn(None, &settings, &wanted.crds, ui).await?;
    Ok(wanted.documents().into_iter().map(Component).collect())
}

/// `wait` is as in [`Settings`].
pub async fn init(
    target: &Target,
    choices: &Choices,
    crds_only: bool,
    wait: Option<std::time::Duration>,
) -> Result<()> {
    let present = Present::read(&target.client).await?;
    if choices.lack_image(&present) {
        bail!(
            "the manager is of another release, so nothing was installed. `rudderpost upgrade plan` shows the way to {RELEASE}"
        );
    }
    install_manager(target, Settings { wait, ..choices.settings(present, crds_only, &target.ui).await? }).await
}

/// Installs everything, and waits until it works. Safe to repeat.
pub async fn install_manager(Target { client, ui, .. }: &Target, settings: Settings) -> Result<()> {
    let wanted = Desired::of(&settings)?;
    check_version(&client.apiserver_version().await.context("cannot read the version of Kubernetes")?.git_version)?;
    third_party::warn(Some(client), &settings, &wanted.crds, ui).await?;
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
        ui.note("Everything is installed already.");
    }
    changes.apply(client, |line| ui.note(line)).await?;
    wait::until_it_works(client, &changes, &settings, ui).await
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_a_kubernetes_that_is_too_old_whatever_its_vendor_appends() {
        assert!(check_version("v1.31.9+k3s1").is_err());
        assert!(check_version("v1.32.0-eks-5ca49cb").is_ok());
    }
}
