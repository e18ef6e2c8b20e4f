//! The state folder: what lies where, and who may touch it.

use std::fs;
use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rudderpost_ops_management::{Invocation, Ui, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Covers the folder's layout and every file in it.
const FORMAT_VERSION: u64 = 1;
const FORMAT_FILE: &str = "format.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Format {
    format_version: u64,
}

#[derive(Clone, derive_more::Display)]
#[display("{}", path.display())]
pub struct Folder {
    path: PathBuf,
    kubeconfig: PathBuf,
    /// Who is told what happens in the folder.
    pub ui: Ui,
}

impl Folder {
    /// The folder need not exist. One in another format is refused.
    pub fn new(invocation: &Invocation) -> Result<Self> {
        let folder = Self {
            path: invocation.state_path()?,
            kubeconfig: invocation.local_kubeconfig()?,
            ui: invocation.ui.clone(),
        };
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
        files::create_private(&self.path)?;
        let lock = self.lock().await?;
        let owner = lock.metadata()?.uid();
        if owner != rustix::process::geteuid().as_raw() {
            bail!("{self} belongs to user {owner}; run as that user, or pass another --state-dir");
        }
        if !self.is_initialized() {
            // Some file systems put lost+found into an otherwise empty volume.
            let is_foreign = |name: &String| name != "lost+found" && !name.starts_with(files::PARTIAL);
            let mut names = fs::read_dir(&self.path)?.flatten().map(|entry| entry.file_name().display().to_string());
            if let Some(name) = names.find(is_foreign) {
                bail!("{self} is not a Rudderpost state folder, and holds {name:?}; pass an empty or new --state-dir");
            }
            self.store(FORMAT_FILE, &Format { format_version: FORMAT_VERSION })?;
        }
        // etcd holds CA keys and SSH keys in the clear.
        lock.set_permissions(Permissions::from_mode(0o700)).with_context(|| format!("cannot make {self} private"))?;
        for name in ["bin", "logs"] {
            files::create_private(&self.join(name))?;
        }
        Ok(lock)
    }

    /// Makes `start` and `stop` take turns. The lock goes with the returned file.
    pub async fn lock(&self) -> Result<File> {
        let file = File::open(&self.path).with_context(|| format!("cannot open {self}"))?;
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => {
                self.ui.note("Waiting for another command that is starting or stopping the local management cluster");
            }
            Err(TryLockError::Error(cause)) => return Err(cause).with_context(|| format!("cannot lock {self}")),
        }
        tokio::task::spawn_blocking(move || file.lock().map(|()| file))
            .await?
            .with_context(|| format!("cannot lock {self}"))
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.join(name);
        let parsed = files::read_if_any(&path)?.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().with_context(|| format!("{} is damaged", path.display()))
    }

    pub fn store(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::write_private(&self.join(name), serde_json::to_string_pretty(value)? + "\n")
    }
}
