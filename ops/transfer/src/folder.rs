//! A folder as one end of a move. Like a cluster, it hands its objects to one target only. It may also hold a mere copy.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rudderpost_ops_management::files;
use serde::{Deserialize, Serialize};

use super::archive::Archive;
use super::arrival;
use super::record::Peer;
use super::report::TransferOutcome;
use super::side::MoveEndpoint;

pub const STATE: &str = "state.json";
/// Nothing reads this one, so a move that is called off leaves nothing that could be imported.
const PENDING: &str = "pending.json";
const RECEIPT: &str = "receipt.json";

/// Its format is that of the state beside it.
#[derive(Serialize, Deserialize)]
struct Receipt {
    target: Peer,
    complete: bool,
}

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path)?.components().collect()))
    }

    pub(super) fn peer(&self) -> Peer {
        Peer { id: self.0.display().to_string(), name: format!("the folder {}", self.0.display()) }
    }

    pub(super) fn of(peer: &Peer) -> Option<Self> {
        peer.id.starts_with('/').then(|| Self(peer.id.clone().into()))
    }

    /// Takes this move's objects out of the folder, unless a cluster has them already.
    pub(super) fn withdraw(&self, id: &str) -> Result<()> {
        // A file that cannot be read now may be read and imported later.
        let is_there = self.0.join(STATE).try_exists().with_context(|| format!("cannot read {}", self.peer().name))?;
        if is_there && self.archive()?.id == id {
            if let Some(Receipt { target, .. }) = self.receipt()? {
                bail!("{} has been moved into {}; run the move again to finish it", self.peer().name, target.name);
            }
            fs::remove_file(self.0.join(STATE)).with_context(|| format!("cannot empty {}", self.peer().name))?;
        }
        let _ = fs::remove_file(self.0.join(PENDING));
        Ok(())
    }

    pub(super) fn obstacles(&self) -> Vec<String> {
        let nearest = self.0.ancestors().find(|path| path.exists()).unwrap_or(&self.0);
        if let Err(error) = tempfile::tempfile_in(nearest) {
            return vec![format!("{} cannot be written: {}", self.peer().name, error.kind())];
        }
        let holds = [STATE, RECEIPT].iter().any(|name| self.0.join(name).exists());
        Vec::from_iter(holds.then(|| format!("{} holds another move or copy; choose a new folder", self.peer().name)))
    }

    /// Only an earlier copy of the same namespace, from the same source, is replaced.
    pub(super) fn check_for_copy(&self, copy: &Archive) -> Result<()> {
        let origin = |archive: &Archive| (archive.source.as_ref().map(|it| it.id.clone()), archive.namespace.clone());
        if self.archive().is_ok_and(|earlier| origin(&earlier) == origin(copy)) {
            return Ok(());
        }
        arrival::refuse(self.obstacles(), "nothing was copied")
    }

    pub(super) fn store_copy(&self, copy: &Archive) -> Result<()> {
        self.write_archive(STATE, copy)
    }

    pub(super) fn stage(&self, archive: &Archive) -> Result<()> {
        self.write_archive(PENDING, archive)
    }

    pub(super) fn publish(&self, archive: &Archive) -> Result<()> {
        if !self.0.join(STATE).exists() {
            self.write_archive(STATE, archive)?;
        } else if self.archive()?.id != archive.id {
            bail!(
                "{} now holds the objects of another move; move those out of the folder, and run this command again",
                self.peer().name
            );
        }
        // One that stays does no harm.
        let _ = fs::remove_file(self.0.join(PENDING));
        Ok(())
    }

    fn write_archive(&self, name: &str, archive: &Archive) -> Result<()> {
        files::create_private(&self.0)?;
        self.write(name, &archive.to_bytes()?)
    }

    /// The source is about to delete its objects, so the name too must be on the disk.
    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        files::write_private(&self.0.join(name), content)?;
        File::open(&self.0).and_then(|it| it.sync_all()).with_context(|| format!("cannot write {}", self.0.display()))
    }

    pub(super) fn archive(&self) -> Result<Archive> {
        let path = self.0.join(STATE);
        let read = File::open(&path).map_err(anyhow::Error::new).and_then(Archive::read);
        read.with_context(|| format!("cannot use {}, which `rudderpost move --to-directory` writes", path.display()))
    }

    fn receipt(&self) -> Result<Option<Receipt>> {
        let path = self.0.join(RECEIPT);
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).with_context(|| format!("{RECEIPT} is damaged"));
        files::read_if_any(&path)?.map(parse).transpose()
    }

    pub(super) async fn deliver(
        &self,
        archive: &Archive,
        side: &MoveEndpoint<'_>,
        dry_run: bool,
    ) -> Result<TransferOutcome> {
        let (from, has_started) = (self.peer(), arrival::has_started(side, &archive.id).await?);
        match self.receipt()? {
            Some(Receipt { target, complete }) if target.id != side.peer.id || (complete && !has_started) => bail!(
                "{} has been moved into {} already, and two managers must never act on the same hosts. If that \
                 management cluster is lost, run `rudderpost restore {}`",
                from.name,
                target.name,
                self.0.join(STATE).display()
            ),
            _ if has_started => {}
            _ => {
                arrival::refuse(arrival::obstacles(side, &from, archive).await?, "nothing was moved")?;
                arrival::warn_of_missing_controllers(side, archive).await;
            }
        }
        let (summary, into) = (archive.summary(), side.target.to_string());
        if dry_run {
            return Ok(TransferOutcome::WouldMove { objects: Vec::new(), summary, to: Some(into) });
        }
        let receipt = |complete| serde_json::to_vec(&Receipt { target: side.peer.clone(), complete });
        if !has_started {
            arrival::stage(side, &from, archive).await?;
            self.write(RECEIPT, &receipt(false)?)?;
        }
        arrival::start(side, archive).await?;
        self.write(RECEIPT, &receipt(true)?)?;
        Ok(TransferOutcome::FromFolder { summary, namespace: side.namespace.clone(), into })
    }
}
