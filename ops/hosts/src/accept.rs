//! Lets any cluster claim hosts that still hold data of their last one.

use anyhow::{Context, Result, bail};
use kube::api::{Patch, PatchParams};
use rudderpost_ops_management::{Target, text};
use rudderpost_ssh::api::{Leftovers, SSHHost};
use serde_json::json;

const FIELD_MANAGER: &str = "rudderpost-host-accept";

/// Tells `report` of each host, with the ID of the leftovers that were accepted, if it had any.
pub async fn accept(
    target: &Target,
    names: &[String],
    report: impl Fn(&str, Option<&str>) -> Result<()>,
) -> Result<()> {
    let (namespace, mut retained) = (&target.namespace, Vec::new());
    for name in names {
        let host: SSHHost = target.get(namespace, name).await?;
        match (&host.spec.claim, host.unaccepted_leftovers()) {
            (Some(claim), _) => bail!(
                "nothing was changed, because Cluster {} still has SSHHost {name}. What the Cluster leaves on the host is known only \
                 once the host has been cleaned",
                claim.cluster
            ),
            (None, Some(leftovers)) => retained.push((name, leftovers.clone())),
            (None, None) => report(name, None)?,
        }
    }
    if retained.is_empty() {
        return Ok(());
    }
    retained.iter().for_each(|(name, leftovers)| target.ui.note(inventory(name, leftovers)));
    target.ui.note("Nothing is deleted. Whoever is root in the next cluster can read and change these leftovers.");
    target.ui.require_consent("Let any cluster claim these hosts?", "nothing was changed")?;

    // The ID is that of the leftovers which were shown, so it does not cover those of a release since.
    let hosts = target.api::<SSHHost>(namespace);
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    for (name, leftovers) in retained {
        let patch = Patch::Merge(json!({"spec": {"acceptLeftovers": leftovers.id}}));
        hosts.patch(name, &params, &patch).await.with_context(|| format!("cannot change SSHHost {name}"))?;
        report(name, Some(&leftovers.id))?;
    }
    Ok(())
}

fn inventory(host: &str, leftovers: &Leftovers) -> String {
    let items: String =
        leftovers.items.iter().map(|item| format!("\n  {}", text::one_line(&item.to_string()))).collect();
    format!("SSHHost {host} holds leftovers of {}:{items}", leftovers.origin())
}
