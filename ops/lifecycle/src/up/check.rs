//! The checks of a manifest that need a management cluster, or the knowledge that there is none yet.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rudderpost_api::group;
use rudderpost_ops_management::{Fallback, Invocation, Target};
use rudderpost_ops_manifest::{Manifest, NOTHING_APPLIED};
use rudderpost_ops_providers::{Provider, is_host_kind};

/// Connects to the management cluster, and starts the local one unless the manifest is going to be refused.
pub async fn start_management(invocation: &Invocation, manifest: &mut Manifest) -> Result<Target> {
    if invocation.is_new_local()? {
        against_new_cluster(manifest, NOTHING_APPLIED)?;
    }
    if manifest.has_findings() {
        return connect(invocation, manifest, NOTHING_APPLIED).await;
    }
    let providers = manifest.objects.iter().filter_map(|it| Provider::of_kind(&it.gvk().group, it.kind()));
    rudderpost_ops_local::start_and_connect(invocation, providers).await.context(NOTHING_APPLIED)
}

/// Makes all checks that are possible without starting anything. `None` if there is no management cluster yet.
pub async fn without_changes(
    invocation: &Invocation,
    manifest: &mut Manifest,
    consequence: &str,
) -> Result<Option<Target>> {
    let ui = &invocation.ui;
    let target = if invocation.is_new_local()? {
        against_new_cluster(manifest, consequence)?;
        ui.note("There is no management cluster yet, so no API server has validated the objects.");
        None
    } else {
        let target = connect(invocation, manifest, consequence).await?;
        against(&target, manifest, consequence).await?;
        Some(target)
    };
    for provider in &manifest.disabled_providers {
        let name = provider.name;
        ui.note(format_args!("`up` would enable the provider {name}. The API server has not validated its objects."));
    }
    manifest.notes.iter().for_each(|note| ui.note(format_args!("note: {note}")));
    Ok(target)
}

/// A mistake in the files is reported before a management cluster that does not answer.
async fn connect(invocation: &Invocation, manifest: &Manifest, consequence: &str) -> Result<Target> {
    let connected = invocation.connect(Fallback::Local).await.inspect(Target::announce);
    connected.or_else(|error| manifest.ensure_valid(consequence).and(Err(error)))
}

fn against_new_cluster(manifest: &mut Manifest, consequence: &str) -> Result<()> {
    manifest.check_against_new_cluster();
    manifest.ensure_valid(consequence)
}

pub async fn against(target: &Target, manifest: &mut Manifest, consequence: &str) -> Result<()> {
    refuse_if_any_has_moved(manifest, target).await?;
    manifest.check_against(target).await?;
    manifest.ensure_valid(consequence)
}

async fn refuse_if_any_has_moved(manifest: &Manifest, target: &Target) -> Result<()> {
    let clusters = manifest.affected_clusters(&target.namespace);
    let keys = Vec::from_iter(manifest.objects.iter().map(|it| it.key(&target.namespace)));
    let of_cluster_api = keys.iter().filter(|key| key.group.ends_with(group::CORE) && !key.namespace.is_empty());
    for namespace in of_cluster_api.map(|key| &key.namespace).collect::<BTreeSet<_>>() {
        let clusters = clusters.iter().filter(|(own, _)| own == namespace).map(|(_, name)| format!("Cluster {name}"));
        let hosts = keys.iter().filter(|key| key.namespace == *namespace && is_host_kind(&key.group, &key.kind));
        let objects = clusters.chain(hosts.map(|key| format!("{} {}", key.kind, key.name)));
        rudderpost_ops_transfer::refuse_if_moved(target, namespace, objects).await?;
    }
    Ok(())
}
