//! The ways in which `move` can be used.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rudderpost_ops_management::{Invocation, Target};

use super::departure::{Destination, move_namespace, take_back};
use super::folder::Folder;
use super::record::Stage;
use super::report::{Remains, TransferOutcome};
use super::restore::Difference;
use super::side::MoveEndpoint;
use super::{arrival, backup, fence, restore};

pub async fn to_cluster(invocation: &Invocation, receiver: &Invocation, dry_run: bool) -> Result<TransferOutcome> {
    let (target, origin) = (receiver.connect_to_read().await?, invocation.connect_to_write().await?);
    let source = MoveEndpoint::open(&origin, &origin.namespace).await?;
    origin.ui.note(format_args!("Moving to {target}"));
    move_namespace(&source, &Destination::Cluster(MoveEndpoint::open(&target, &source.namespace).await?), dry_run).await
}

/// Only copies, unless `delete_source` is set or such a move is under way.
pub async fn to_folder(origin: &Target, path: &Path, delete_source: bool, dry_run: bool) -> Result<TransferOutcome> {
    let source = MoveEndpoint::open(origin, &origin.namespace).await?;
    let (folder, record) = (Folder::new(path)?, source.record().await?);
    let is_under_way = record.stage != Stage::Settled && record.peer.id == folder.peer().id;
    match delete_source || is_under_way {
        true => move_namespace(&source, &Destination::Folder(folder), dry_run).await,
        false => copy(&source, &folder, dry_run).await,
    }
}

/// A mere copy is restored like a backup, and `show` gets its differences.
pub async fn from_folder(
    receiver: &Invocation,
    path: &Path,
    options: restore::Options,
    show: impl Fn(&[Difference]) -> Result<()>,
) -> Result<TransferOutcome> {
    let folder = Folder::new(path)?;
    let mut archive = folder.archive()?;
    if let Some(other) = receiver.namespace.as_ref().filter(|it| **it != archive.namespace) {
        bail!("the folder holds namespace {}, not {other}, and a move does not rename it", archive.namespace);
    }
    let target = receiver.connect_to_write().await?;
    if archive.source.is_none() {
        return folder
            .deliver(&archive, &MoveEndpoint::open(&target, &archive.namespace).await?, options.dry_run)
            .await;
    }
    restore::correct(&mut archive, options, &target.ui, show).await?;
    match options.dry_run {
        true => Ok(TransferOutcome::WouldRestore { summary: archive.summary(), into: Some(target.to_string()) }),
        false => restore::deliver(archive, &folder.peer(), &target).await,
    }
}

async fn copy(source: &MoveEndpoint<'_>, folder: &Folder, dry_run: bool) -> Result<TransferOutcome> {
    let copy = backup::take(source).await?.copied_from(&source.peer);
    folder.check_for_copy(&copy)?;
    if dry_run {
        return Ok(TransferOutcome::WouldCopy { objects: copy.titles(), summary: copy.summary() });
    }
    folder.store_copy(&copy)?;
    Ok(TransferOutcome::Copied { summary: copy.summary(), peer: folder.peer().name })
}

/// Finishes a move on its target, without the source.
pub async fn take_over(target: &Target) -> Result<TransferOutcome> {
    let side = &MoveEndpoint::open(target, &target.namespace).await?;
    let (namespace, record) = (&side.namespace, side.record().await?);
    ensure!(record.stage == Stage::Starting, "no source has handed namespace {namespace} over to this cluster");
    arrival::lift(side, &side.read().await?).await?;
    Ok(TransferOutcome::TakenOver { namespace: namespace.clone(), peer: record.peer.name })
}

pub async fn abort(target: &Target, force: bool) -> Result<TransferOutcome> {
    let side = &MoveEndpoint::open(target, &target.namespace).await?;
    let namespace = &side.namespace;
    let mut record = side.record().await?;
    let peer = record.peer.name.clone();
    match record.stage {
        Stage::Settled => return Ok(TransferOutcome::NothingToAbort { namespace: namespace.clone() }),
        Stage::Arriving => {
            let question =
                format!("Drop the copies that came from {peer}? Do so only if the source still has the objects.");
            target.ui.require_consent(&question, "nothing was changed")?;
            record.id.clear();
            side.store_stage(&mut record, Stage::Arriving).await?;
            fence::purge(side).await?;
            side.store_stage(&mut record, Stage::Settled).await?;
            return Ok(TransferOutcome::CopiesDropped { peer });
        }
        Stage::Leaving => {}
        Stage::HandedOver if force => {
            let question =
                format!("If {peer} still has these clusters, two managers will act on their hosts. Continue?");
            target.ui.require_consent(&question, "nothing was changed")?;
        }
        Stage::HandedOver => bail!(
            "{peer} may be acting on namespace {namespace} already. Run the move again to finish it; if that target \
             is permanently lost, add --force"
        ),
        Stage::Delivered | Stage::Starting => {
            bail!(
                "it is too late to abort the move: {}",
                record.describe_unfinished_move(namespace).unwrap_or_default()
            )
        }
    }
    let remains = match Folder::of(&record.peer) {
        Some(folder) => folder.withdraw(&record.id).map(|()| Remains::CopyOfFolder)?,
        None if force => Remains::LiveObjects,
        None => Remains::FencedCopies,
    };
    take_back(side, &mut record).await?;
    Ok(TransferOutcome::Aborted { namespace: namespace.clone(), peer, remains })
}
