//! Writes a manifest where the user asks for it.

use std::fs::{
    OpenOptions, {self},
};
use std::io::{
    Write, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::output;

/// Writes to `path`, or for none and for `-` to standard output.
pub fn write(path: Option<&Path>, text: &str) -> Result<()> {
    match path.filter(|path| *path != "-") {
        Some(path) => to_file(path, text).with_context(|| format!("cannot write {}", path.display())),
        None => output::print_file(text),
    }
}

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
