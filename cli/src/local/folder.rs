//! The state folder: what lies where, and who may touch it.

use std::fs::{
    DirBuilder, File, Permissions, TryLockError, {self},
};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::output;
use crate::target::StateDir;

/// Covers the folder's layout and every file in it.
const FORMAT_VERSION: u64 = 1;
const FORMAT_FILE: &str = "format.json";
const PARTIAL: &str = ".partial-";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Format {
    format_version: u64,
}

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    kubeconfig: PathBuf,
}

impl Folder {
    /// The folder need not exist. One in another format is refused.
    pub fn new(state: &StateDir) -> Result<Self> {
        let folder = Self { path: state.path()?, kubeconfig: state.kubeconfig()? };
        if let Some(Format { format_version }) = folder.load(FORMAT_FILE)? {
            ensure!(
                format_version == FORMAT_VERSION,
                "{folder} has formatVersion {format_version}, and this Rudderpost reads version {FORMAT_VERSION}; \
                 use a newer Rudderpost"
            );
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// Device and inode: the same under every path that leads here, and different for a copy.
    pub fn identity(&self) -> Result<(u64, u64)> {
        let metadata = fs::metadata(&self.path).with_context(|| format!("cannot read {self}"))?;
        Ok((metadata.dev(), metadata.ino()))
    }

    pub fn is_initialized(&self) -> bool {
        self.join(FORMAT_FILE).exists()
    }

    /// Creates the folder or checks the one that is there, and takes its lock.
    pub async fn initialize(&self) -> Result<File> {
        create_private(&self.path)?;
        let lock = self.lock().await?;
        let owner = lock.metadata()?.uid();
        if owner != rustix::process::geteuid().as_raw() {
            bail!("{self} belongs to user {owner}; run as that user, or pass another --state-dir");
        }
        if !self.is_initialized() {
            // Some file systems put lost+found into an otherwise empty volume.
            let is_foreign = |name: &String| name != "lost+found" && !name.starts_with(PARTIAL);
            let mut names = fs::read_dir(&self.path)?.flatten().map(|entry| entry.file_name().display().to_string());
            if let Some(name) = names.find(is_foreign) {
                bail!("{self} is not a Rudderpost state folder, and holds {name:?}; pass an empty or new --state-dir");
            }
            self.store(FORMAT_FILE, &Format { format_version: FORMAT_VERSION })?;
        }
        // etcd holds CA keys and SSH keys in the clear.
        lock.set_permissions(Permissions::from_mode(0o700)).with_context(|| format!("cannot make {self} private"))?;
        for name in ["bin", "logs"] {
            create_private(&self.join(name))?;
        }
        Ok(lock)
    }

    /// Makes `start` and `stop` take turns. The lock goes with the returned file.
    pub async fn lock(&self) -> Result<File> {
        let file = File::open(&self.path).with_context(|| format!("cannot open {self}"))?;
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => {
                output::note("Waiting for another command that is starting or stopping the local management cluster");
            }
            Err(TryLockError::Error(cause)) => return Err(cause).with_context(|| format!("cannot lock {self}")),
        }
        tokio::task::spawn_blocking(move || file.lock().map(|()| file))
            .await?
            .with_context(|| format!("cannot lock {self}"))
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.join(name);
        let parsed = read(&path)?.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().with_context(|| format!("{} is damaged", path.display()))
    }

    pub fn store(&self, name: &str, value: &impl Serialize) -> Result<()> {
        write(&self.join(name), serde_json::to_string_pretty(value)? + "\n")
    }
}

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.display().fmt(f)
    }
}

pub fn create_private(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// `None` only if the file does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Writes a file for the owner alone. A reader or a crash sees the old content or the new, never a part.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(folder)?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
