//! Private temporary folders. Each is locked while it is in use: systemd's cleaning of old files then leaves it alone,
//! and the next manager can tell what a killed one has left.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::fault::Fault;

const PREFIX: &str = "rudderpost-addon-";
/// A younger folder may be about to get its lock.
const SETTLED: Duration = Duration::from_secs(60);

/// It goes when this is dropped.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self, Fault> {
        std::env::temp_dir().canonicalize().and_then(|parent| Self::within(&parent)).map_err(Fault::disk)
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf, Fault> {
        let path = self.path().join(name);
        let file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(content.as_ref())).map_err(Fault::disk)?;
        Ok(path)
    }
}

/// Removes the folders that no process holds any more.
pub fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_old =
            |it: fs::Metadata| it.is_dir() && it.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > SETTLED));
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_old)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_folder_is_swept() {
        let parent = TempDir::new().unwrap();
        let held = Scratch::within(parent.path()).unwrap();
        let folders = [held.path().into(), parent.path().join(format!("{PREFIX}left")), parent.path().join("other")];
        for folder in &folders {
            fs::create_dir_all(folder).and_then(|()| File::open(folder)?.set_modified(std::time::UNIX_EPOCH)).unwrap();
        }
        sweep(parent.path());
        assert_eq!(folders.map(|folder| folder.exists()), [true, false, true]);
    }
}
