//! The bundle on disk.
//!
//! A file's path holds its sum, so a run never changes what the manifest in place lists. Whenever the run ends, that
//! manifest is still true.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::artifact::is_intact;
use crate::location::Location;
use crate::manifest::{self, FileEntry, Manifest};
use crate::{Error, MAX_INDEX_BYTES, PARTIAL_PREFIX};

pub(super) const PROGRAMS: &str = "programs";
pub(super) const IMAGES: &str = "images";
const LOCK: &str = ".lock";
/// Finished layers wait here for the run that completes the bundle.
const WORK: &str = ".unfinished";

pub(super) struct BundleFolder {
    root: PathBuf,
    /// The manifest that `commit` writes.
    pub manifest: Manifest,
    /// The files that the manifest on disk lists.
    listed: Vec<FileEntry>,
    _lock: File,
}

impl BundleFolder {
    pub async fn open(root: &Path) -> Result<Self, Error> {
        let unwritable = Error::unwritable(root);
        let refuse = |cause| Err(Error::BadFolder { path: root.to_owned(), cause });
        fs::create_dir_all(root).map_err(unwritable)?;
        let has = |name| root.join(name).exists();
        let is_empty = fs::read_dir(root).map_err(unwritable)?.flatten().all(|entry| entry.file_name() == "lost+found");
        if !(is_empty || has(manifest::FILE) || has(LOCK)) {
            return refuse("it holds other files; choose an empty folder, or a bundle to add to");
        }
        let lock = File::create(root.join(LOCK)).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return refuse("another run is writing to it; wait until that run finishes");
            }
            Err(TryLockError::Error(cause)) => return Err(unwritable(cause)),
        }
        let manifest = match has(manifest::FILE) {
            true => Manifest::read(&Location::Path(root.to_owned())).await?,
            false => Manifest::default(),
        };
        let folder = Self { root: root.to_owned(), listed: manifest.files().cloned().collect(), manifest, _lock: lock };
        folder.remove_partial_files().map_err(unwritable)?;
        Ok(folder)
    }

    fn remove_partial_files(&self) -> io::Result<()> {
        fs::create_dir_all(self.work())?;
        let files = fs::read_dir(self.work())?.flatten();
        let mut partial = files.filter(|file| file.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX));
        partial.try_for_each(|file| fs::remove_file(file.path()))
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn work(&self) -> PathBuf {
        self.root.join(WORK)
    }

    pub fn scratch(&self) -> Result<NamedTempFile, Error> {
        tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(self.work()).map_err(Error::unwritable(&self.root))
    }

    /// The sum of the file at `path`, if it is the one that the manifest in place lists.
    pub async fn intact_sum(&self, path: &str) -> Option<String> {
        let sum = &self.listed.iter().find(|file| file.path == path)?.sha256;
        is_intact(&self.join(path), sum).await.then(|| sum.clone())
    }

    /// Moves a finished file to `path`, where any user, such as a web server's, can read it.
    pub fn keep(&self, finished: &Path, path: &str, mode: u32) -> Result<(), Error> {
        let path = self.join(path);
        let keep = || {
            let file = File::open(finished)?;
            // File systems without modes, as on many USB sticks, refuse this.
            let _ = file.set_permissions(Permissions::from_mode(mode));
            file.sync_all()?;
            fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            fs::rename(finished, &path)
        };
        keep().map_err(Error::unwritable(&path))
    }

    /// Replaces the manifest, and removes the files that only the old one listed.
    pub fn commit(mut self) -> Result<(), Error> {
        let unwritable = Error::unwritable(&self.root);
        self.manifest.sort();
        let text = serde_json::to_string_pretty(&self.manifest).map_err(|cause| unwritable(cause.into()))? + "\n";
        if text.len() as u64 > MAX_INDEX_BYTES {
            return Err(Location::Path(self.join(manifest::FILE)).too_large(MAX_INDEX_BYTES));
        }
        let mut file = self.scratch()?;
        file.write_all(text.as_bytes()).map_err(unwritable)?;
        self.keep(file.path(), manifest::FILE, 0o644)?;

        let is_ours = |path: &str| {
            manifest::is_plain_path(path) && [PROGRAMS, IMAGES].iter().any(|top| Path::new(path).starts_with(top))
        };
        for old in self.listed.iter().filter(|old| is_ours(&old.path)) {
            if !self.manifest.files().any(|file| file.path == old.path) {
                // One that stays costs only space.
                let _ = fs::remove_file(self.join(&old.path));
            }
        }
        fs::remove_dir_all(self.work()).map_err(unwritable)
    }
}
