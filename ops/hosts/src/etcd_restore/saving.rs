//! Saves the data of each member that is left: from etcd if that answers, and otherwise as files, over SSH.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use rudderpost_api::MetaExt;
use rudderpost_etcd::snapshot::{copy_file, verify};
use rudderpost_ops_transfer::etcd::snapshot;

use super::Recovery;
use super::hosts::{ClaimedHost, OldMachine};

const DATABASE: &str = "member/snap/db";
/// A member that restarts during the copy changes its files.
const COPY_ATTEMPTS: usize = 3;

impl Recovery<'_> {
    pub(super) async fn save_survivors(&self, old: &[OldMachine<'_>], folder: &Path) -> Result<()> {
        for survivor in old.iter().filter(|it| it.has_data()) {
            let name = survivor.machine.name();
            let stem = format!("before-restore-{}-{name}", snapshot::file_stem(&self.args.name));
            let saved = self.save(survivor, |suffix| folder.join(format!("{stem}.{suffix}"))).await;
            let files = saved.with_context(|| {
                format!("the data of Machine {name} cannot be saved. If you do not need that data, switch the Machine's host off")
            })?;
            let files: Vec<String> = files.iter().map(|file| file.display().to_string()).collect();
            self.target.ui.note(format_args!("The data of Machine {name} is in {}.", files.join(" and ")));
        }
        Ok(())
    }

    async fn save(&self, survivor: &OldMachine<'_>, path: impl Fn(&str) -> PathBuf) -> Result<Vec<PathBuf>> {
        let (name, database, archive) = (survivor.machine.name(), path("db"), path("tar.gz"));
        let on_host = survivor.host.as_ref().zip(survivor.data_state().filter(|it| it.has_data));
        if survivor.revision.is_some() {
            match snapshot::save_member(&self.etcd, name, &database).await {
                Ok(_) => return Ok(vec![database]),
                Err(error) if on_host.is_none() => return Err(error),
                Err(error) => self.target.ui.warn(format_args!("{error:#}; copying its files instead")),
            }
        }
        let (claimed, data_state) = on_host.context("the Machine has no host that answers")?;
        let is_snapshot_kept = self.copy_folder(claimed, &data_state.data_folder, &archive, &database).await?;
        Ok([archive].into_iter().chain(is_snapshot_kept.then_some(database)).collect())
    }

    /// Says whether the database among the files was fit to be kept as a snapshot too.
    async fn copy_folder(&self, claimed: &ClaimedHost, folder: &str, archive: &Path, database: &Path) -> Result<bool> {
        let mut host = self.connect(claimed).await?;
        for _ in 0..COPY_ATTEMPTS {
            let (packed, unpacked) = (snapshot::partial_file(archive)?, snapshot::partial_file(database)?);
            let on_host = host.copy_data(folder, packed.reopen()?).await?;
            if unpack(packed.reopen()?, unpacked.as_file()).is_ok_and(|copied| !copied.is_empty() && copied == on_host)
            {
                snapshot::keep(packed, archive)?;
                let is_fit = verify(unpacked.path()).is_ok();
                return if is_fit { snapshot::keep(unpacked, database).map(|()| true) } else { Ok(false) };
            }
        }
        bail!(
            "the copy of {folder} on SSHHost {} differs from the files there. If its etcd keeps restarting, stop the \
             kubelet there",
            claimed.host.name()
        )
    }
}

/// Returns the SHA-256 sum of each file in the archive, and writes its database as a snapshot.
fn unpack(archive: File, mut snapshot: impl Write) -> io::Result<BTreeMap<String, String>> {
    let mut sums = BTreeMap::new();
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        let path = entry.path()?.to_string_lossy().into_owned();
        if path == DATABASE {
            let sum = copy_file(entry, &mut snapshot)?;
            snapshot.write_all(&sum)?;
            sums.insert(path, hex::encode(sum));
        } else if entry.header().entry_type().is_file() {
            sums.insert(path, hex::encode(copy_file(entry, io::sink())?));
        }
    }
    Ok(sums)
}
