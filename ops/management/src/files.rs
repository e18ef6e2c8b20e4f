//! Files that may hold secrets, and that a crash must not leave half-written.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

fn to_file(path: &Path, text: &str) -> io::Result<()> {
    if !path.is_file() || path.starts_with("/dev") || path.starts_with("/proc") {
        // Manifests can hold Secrets.
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        return file.write_all(text.as_bytes());
    }
    // The old file may be the only copy of the input, and must outlast a full disk.
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failed| failed.error)
}

/// Writes a manifest where the user asks for it.
pub fn save(path: &Path, text: &str) -> Result<()> {
    to_file(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// How the name of a file begins while [`write_private`] is writing it.
pub const PARTIAL: &str = ".partial-";

pub fn create_private(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// `None` only if the file does not exist.
pub fn read_if_any(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Writes a file for the owner alone. A reader or a crash sees the old content or the new, never a part.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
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
