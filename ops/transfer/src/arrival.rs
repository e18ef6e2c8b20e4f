//! The target's steps, whether the objects come from a cluster, a folder or a backup.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;

use super::archive::Archive;
use super::object::Movable;
use super::record::{Peer, Record, Stage};
use super::side::MoveEndpoint;
use super::{copies, fence, settle};

const SHOWN: usize = 20;

pub fn refuse(mut obstacles: Vec<String>, consequence: &str) -> Result<()> {
    if obstacles.is_empty() {
        return Ok(());
    }
    let more = obstacles.len().saturating_sub(SHOWN);
    obstacles.truncate(SHOWN);
    obstacles.extend((more > 0).then(|| format!("and {more} more")));
    bail!("{consequence}:\n  {}", obstacles.join("\n  "))
}

fn fence_text(from: &Peer) -> String {
    format!("A copy from {} that is not complete yet", from.name)
}

/// Whether the fences of this very arrival have begun to be lifted, so that its objects must not be copied again.
pub async fn has_started(side: &MoveEndpoint<'_>, id: &str) -> Result<bool> {
    let record = side.record().await?;
    Ok(record.id == id && matches!(record.stage, Stage::Starting | Stage::Settled))
}

/// Leftovers of an earlier attempt from the same place, and of a move that is complete, can be replaced.
fn conflict(record: &Record, side: &MoveEndpoint<'_>, from: &Peer) -> Option<String> {
    let is_replaceable =
        record.stage == Stage::Delivered || (record.stage == Stage::Arriving && record.peer.id == from.id);
    record
        .describe_unfinished_move(&side.namespace)
        .filter(|_| !is_replaceable)
        .map(|cause| format!("on the target, {cause}"))
}

pub async fn obstacles(side: &MoveEndpoint<'_>, from: &Peer, archive: &Archive) -> Result<Vec<String>> {
    match conflict(&side.record().await?, side, from) {
        Some(cause) => Ok(vec![cause]),
        None => copies::obstacles(side, archive).await,
    }
}

/// A manager may be started afterwards, so this refuses nothing.
pub async fn warn_of_missing_controllers(side: &MoveEndpoint<'_>, archive: &Archive) {
    let held = settle::leases(side).await;
    let needed: BTreeSet<String> = archive.all().filter_map(|object| settle::lease_of(&object.key())).collect();
    let free: Vec<String> = needed.into_iter().filter(|name| !held.contains_key(name)).collect();
    if !free.is_empty() {
        side.target.ui.warn(format_args!(
            "on the target nothing holds the Lease {}. Until a manager runs there, no cluster is repaired or scaled",
            free.join(", ")
        ));
    }
}

/// Leaves the side with fenced copies of exactly these objects.
pub async fn stage(side: &MoveEndpoint<'_>, from: &Peer, archive: &Archive) -> Result<()> {
    copies::ensure_namespace(side).await?;
    let mut record = side.record().await?;
    refuse(conflict(&record, side, from).into_iter().collect(), "nothing was copied")?;
    (record.id, record.peer) = (archive.id.clone(), from.clone());
    side.store_stage(&mut record, Stage::Arriving).await?;
    fence::purge(side).await?;
    // What has come since the first check would otherwise be taken for a copy.
    refuse(copies::obstacles(side, archive).await?, "nothing was copied")?;
    side.target.ui.note(format_args!("Copying {}", archive.summary()));
    copies::fill(side, archive, &fence_text(from)).await
}

/// Makes the copies anew if any has been deleted, unless a Cluster is at work already, whose objects are then its own.
async fn recreate_deleted_copies(side: &MoveEndpoint<'_>, archive: &Archive, mut record: Record) -> Result<()> {
    let wanted: BTreeSet<_> = archive.objects.iter().map(Movable::key).collect();
    let mut present = side.read().await?;
    present.retain(|object| wanted.contains(&object.key()));
    let is_whole = present.len() == wanted.len() && !present.iter().any(MetaExt::is_deleting);
    let clusters = archive.objects.iter().filter(|it| it.is::<Cluster>()).count();
    let held = present.iter().filter(|it| it.is::<Cluster>() && fence::is_fenced(it)).count();
    if is_whole || (record.stage == Stage::Starting && (held < clusters || held == 0)) {
        return Ok(());
    }
    side.target.ui.note("Some copies have been deleted; creating them again");
    // A free host may belong to another cluster by now.
    present.retain(|object| !object.is_secret_or_config_map() && !object.is_host());
    let why = fence_text(&record.peer);
    fence::raise(side, &present, &why).await?;
    // Were this cut off in `Starting`, the missing Cluster would look like one that has run and been deleted.
    side.store_stage(&mut record, Stage::Arriving).await?;
    fence::purge(side).await?;
    copies::fill(side, archive, &why).await
}

/// Lets the side's controllers act. From the first step on, the copies are the real objects.
pub async fn start(side: &MoveEndpoint<'_>, archive: &Archive) -> Result<()> {
    let record = side.record().await?;
    match record.stage {
        Stage::Settled if record.id == archive.id => return Ok(()),
        Stage::Arriving | Stage::Starting if record.id == archive.id => {
            recreate_deleted_copies(side, archive, record).await?
        }
        _ => bail!(
            "{} no longer knows of this move: its copies were dropped, or have been moved elsewhere. If nothing else \
             manages these clusters, `rudderpost move --abort --force` takes them back",
            side.target
        ),
    }
    lift(side, &archive.objects).await
}

pub async fn lift(side: &MoveEndpoint<'_>, arrived: &[DynamicObject]) -> Result<()> {
    let mut record = side.record().await?;
    ensure!(!record.id.is_empty(), "the move has been called off in {}", side.target);
    side.store_stage(&mut record, Stage::Starting).await?;
    side.target.ui.note("Lifting the fences on the target");
    fence::lift(side).await?;
    record.note_arrival(arrived);
    side.store_stage(&mut record, Stage::Settled).await
}
