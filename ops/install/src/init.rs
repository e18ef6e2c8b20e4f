//! A new installation.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rudderpost_crds::Downgrade;
use rudderpost_ops_management::{Target, Ui};

use crate::changes::Changes;
use crate::choices::{Choices, Installation};
use crate::component::Component;
use crate::{DesiredObjects, RELEASE, Settings, third_party, wait};

/// The oldest Kubernetes 1.x that the CRDs and policies are written for.
const OLDEST_MINOR: u64 = 32;
const NOTHING_INSTALLED: &str = "Nothing was installed";

/// The objects of a new installation, in the order in which they are applied. It needs no cluster.
pub async fn preview(choices: &Choices, crds_only: bool, ui: &Ui) -> Result<Vec<Component>> {
    let settings = choices.settings(Installation::default(), crds_only, ui).await?;
    let wanted = DesiredObjects::of(&settings)?;
    third_party::warn(None, &settings, &wanted.crds, ui).await?;
    Ok(wanted.documents().into_iter().map(Component).collect())
}

/// `wait` is as in [`Settings`].
pub async fn init(target: &Target, choices: &Choices, crds_only: bool, wait: Option<Duration>) -> Result<()> {
    let present = Installation::read(&target.client).await?;
    if choices.needs_new_image(&present) {
        bail!(
            "the installed manager is of another release, so nothing was installed. Run `rudderpost upgrade plan` to \
             see how to upgrade to {RELEASE}"
        );
    }
    install_manager(target, Settings { wait, ..choices.settings(present, crds_only, &target.ui).await? }).await
}

/// Installs everything, and waits until it works. Safe to repeat.
pub async fn install_manager(Target { client, ui, .. }: &Target, settings: Settings) -> Result<()> {
    let wanted = DesiredObjects::of(&settings)?;
    check_version(&client.apiserver_version().await.context("cannot read the version of Kubernetes")?.git_version)?;
    third_party::warn(Some(client), &settings, &wanted.crds, ui).await?;
    let mut changes = Changes::survey(client, wanted, Downgrade::Refuse).await?;
    changes.check(NOTHING_INSTALLED)?;
    if let Some((plan, (from, to))) = changes.crds.iter().find_map(|plan| Some((plan, plan.release_change()?))) {
        bail!(
            "CRD {} is from release {from}, so nothing was installed. Run `rudderpost upgrade plan` to see how to \
             upgrade to {to}",
            plan.name()
        );
    }
    changes.try_rules(client, NOTHING_INSTALLED).await?;
    if changes.is_empty() {
        ui.note("Everything is installed already.");
    }
    changes.apply(client, |line| ui.note(line)).await?;
    wait::until_ready(client, &changes, &settings, ui).await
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
