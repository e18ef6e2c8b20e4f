//! Applies a manifest that has passed its checks.

use anyhow::{Context, Result};
use kube::api::{Patch, PatchParams};
use rudderpost_addons::api::{Addon, REFRESH};
use rudderpost_api::group;
use rudderpost_ops_management::{Invocation, Target};
use rudderpost_ops_manifest::{Manifest, NOTHING_APPLIED, Outcome};
use serde_json::json;

pub async fn objects(invocation: &Invocation, target: &Target, manifest: &Manifest) -> Result<()> {
    let addons = manifest.names_of(group::ADDONS, "Addon", &target.namespace);
    if !addons.is_empty() && target.is_local() {
        rudderpost_ops_local::prepare_for_addons(invocation).await.context(NOTHING_APPLIED)?;
    }
    manifest.notes.iter().for_each(|note| target.ui.note(format_args!("note: {note}")));
    let applied = manifest.apply(&target.client, |object, outcome| {
        let outcome = match outcome {
            Outcome::Created => "created",
            Outcome::Configured => "configured",
            Outcome::Unchanged => "unchanged",
        };
        target.ui.note(format_args!("{object} {outcome}"));
    });
    applied.await?;
    // Without a refresh, an Addon could still be Ready with its previous commit or ConfigMap.
    let patch = Patch::Merge(json!({"metadata": {"annotations": {REFRESH: jiff::Timestamp::now()}}}));
    for (namespace, name) in &addons {
        let patched = target.api::<Addon>(namespace).patch_metadata(name, &PatchParams::default(), &patch).await;
        patched.with_context(|| format!("cannot annotate Addon {name}"))?;
    }
    Ok(())
}
