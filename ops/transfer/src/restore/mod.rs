//! Brings a backup back. A backup is older than the clusters, so it is first corrected by what runs.

mod compare;
mod evidence;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{AWAITING_TAKEOVER, PAUSE_REASON, RESTORED};
use rudderpost_api::core::Cluster;
use rudderpost_ops_management::{Invocation, Target, Ui, text};
use rudderpost_ops_providers::Provider;
use serde_json::json;

pub use self::compare::Difference;
use super::archive::Archive;
use super::backup::Keys;
use super::object::Movable;
use super::record::{Peer, Stage, cluster_and_host_titles, refuse_if_gone};
use super::report::TransferOutcome;
use super::side::MoveEndpoint;
use super::{arrival, fence};

#[derive(Clone, Copy)]
pub struct Options {
    pub dry_run: bool,
    /// Go on even with differences that the user has to settle.
    pub accept_differences: bool,
}

/// `show` gets the differences between the backup and what runs, before anything is written.
pub async fn restore(
    invocation: &Invocation,
    file: &Path,
    keys: &Keys,
    options: Options,
    show: impl Fn(&[Difference]) -> Result<()>,
) -> Result<TransferOutcome> {
    let mut archive = keys.open(file)?;
    correct(&mut archive, options, &invocation.ui, show).await?;
    if options.dry_run {
        return Ok(TransferOutcome::WouldRestore { summary: archive.summary(), into: None });
    }
    let providers = archive.objects.iter().map(Movable::key).filter_map(|key| Provider::of_kind(&key.group, &key.kind));
    // Like `host add`, this never hands keys to whatever ~/.kube/config points at.
    let target = rudderpost_ops_local::start_and_connect(invocation, providers).await?;
    deliver(archive, &Peer { id: "backup".into(), name: format!("the backup {}", file.display()) }, &target).await
}

/// It fails for an open difference, unless those are accepted.
pub(super) async fn correct(
    archive: &mut Archive,
    options: Options,
    ui: &Ui,
    show: impl Fn(&[Difference]) -> Result<()>,
) -> Result<()> {
    let age = text::age(archive.taken_at, jiff::Timestamp::now());
    ui.note(format_args!(
        "The backup of namespace {} is {age} old, and holds {}. Comparing it with the hosts and Nodes",
        archive.namespace,
        archive.summary()
    ));
    let evidence = evidence::gather(archive).await;
    let differences = compare::correct(&mut archive.objects, &evidence);
    show(&differences)?;
    if differences.iter().any(|difference| difference.needs_action) && !options.accept_differences {
        bail!(
            "nothing was restored. Resolve the open differences and run this again; or pass --accept-differences, and \
             edit the objects before you resume"
        );
    }
    Ok(())
}

/// The Clusters arrive paused.
pub(super) async fn deliver(mut archive: Archive, from: &Peer, target: &Target) -> Result<TransferOutcome> {
    let reason = format!("restored from a backup of {:.0}", archive.taken_at);
    pause(&mut archive, &reason);
    let side = MoveEndpoint::open(target, &archive.namespace).await?;
    let record = side.record().await?;
    refuse_if_gone(&record, &archive.namespace, cluster_and_host_titles(&archive.objects))?;
    // The same file may be restored again once its objects have been lost again.
    let present: BTreeSet<_> = side.read().await?.iter().map(Movable::key).collect();
    if record.id == archive.id
        && record.stage == Stage::Settled
        && archive.objects.iter().all(|it| present.contains(&it.key()))
    {
        return Ok(TransferOutcome::RestoredAlready);
    }
    if record.id != archive.id || record.stage != Stage::Starting {
        arrival::refuse(arrival::obstacles(&side, from, &archive).await?, "nothing was restored")?;
        arrival::stage(&side, from, &archive).await?;
    }
    arrival::start(&side, &archive).await?;

    let clusters = archive.objects.iter().filter(|it| it.is::<Cluster>()).map(|it| it.name().to_owned()).collect();
    Ok(TransferOutcome::Restored {
        summary: archive.summary(),
        namespace: archive.namespace,
        clusters,
        flags: target.flags.rudderpost.clone(),
    })
}

/// Resuming then tells any other manager of the Clusters to stop.
pub(super) fn pause(archive: &mut Archive, reason: &str) {
    for cluster in archive.objects.iter_mut().filter(|it| it.is::<Cluster>()) {
        let annotations = json!({PAUSE_REASON: reason, AWAITING_TAKEOVER: RESTORED});
        fence::merge_patch(cluster, json!({"metadata": {"annotations": annotations}, "spec": {"paused": true}}));
    }
}
