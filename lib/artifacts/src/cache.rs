//! A checked file on this machine, for callers that pass it on.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::artifact::{is_intact, sum_on_disk};
use crate::location::Location;
use crate::{Artifact, Error, PARTIAL_PREFIX};

const LOCK_POLL: Duration = Duration::from_millis(100);

impl Artifact {
    /// A file with the sum [`Artifact::sha256`]: a folder's own file, or else a download that stays in `cache`.
    /// Callers that ask at once, in any process, share one download.
    pub async fn fetch(&self, cache: &Path) -> Result<PathBuf, Error> {
        if let Location::Path(path) = &self.location {
            // Refuses what is too large or is no regular file.
            self.location.open(self.limit).await?;
            self.check(sum_on_disk(path).await.map_err(|cause| self.location.unreadable(&cause))?)?;
            return Ok(path.clone());
        }
        let path = cache.join(&self.sha256);
        if is_intact(&path, &self.sha256).await {
            return Ok(path);
        }
        let unwritable = Error::unwritable(cache);
        DirBuilder::new().recursive(true).mode(0o700).create(cache).map_err(unwritable)?;
        let _lock = lock(&path.with_extension("lock")).await.map_err(unwritable)?;
        if !is_intact(&path, &self.sha256).await {
            // Always the same name, so that a killed download leaves nothing for good.
            let name = format!("{PARTIAL_PREFIX}{}", self.sha256);
            let _ = std::fs::remove_file(cache.join(&name));
            let partial =
                tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(cache).map_err(unwritable)?;
            self.download(&partial).await?;
            partial.persist(&path).map_err(|failure| unwritable(failure.error))?;
        }
        Ok(path)
    }
}

/// Polls, because waiters that blocked could take every thread that the download needs, and could not be cancelled.
async fn lock(path: &Path) -> std::io::Result<File> {
    let file = File::create(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}
