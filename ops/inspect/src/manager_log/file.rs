//! The local manager's log file, which is copied and emptied under its writer when it is full.

use std::fs::File;
use std::io;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// For one read of one file. The supervisor empties a log at a third of this.
const MAX_BYTES: u64 = 64 << 20;

pub struct LogFile {
    path: PathBuf,
    offset: u64,
    /// The size and time of the rotated file, when last seen. A change means that `offset` now belongs to that file.
    rotated: Option<(u64, i64, i64)>,
}

impl LogFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, rotated: None }
    }

    /// The whole lines that have been written since the last call.
    pub fn read(&mut self) -> Result<String> {
        self.try_read().with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn try_read(&mut self) -> io::Result<String> {
        let older = rudderpost_ops_local::rotated_log(&self.path);
        let rotated = older.metadata().ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec()));
        let length = self.path.metadata().map_or(0, |it| it.len());
        let mut text = String::new();
        // While the copy is being made, the log still has all that the copy has.
        let is_copied = rotated != self.rotated && rotated.is_some_and(|(size, ..)| self.offset == 0 || length < size);
        if is_copied || length < self.offset {
            text = lines_from(&older, &mut self.offset)?;
            (self.offset, self.rotated) = (0, rotated);
        }
        Ok(text + &lines_from(&self.path, &mut self.offset)?)
    }
}

fn lines_from(path: &Path, offset: &mut u64) -> io::Result<String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        other => other?,
    };
    *offset = file.metadata()?.len().saturating_sub(MAX_BYTES).max(*offset);
    file.seek(SeekFrom::Start(*offset))?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1));
    *offset += bytes.len() as u64;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::fs::write;

    use super::*;

    #[test]
    fn gives_each_whole_line_once_across_a_rotation() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("manager.log");
        let (older, mut log) = (rudderpost_ops_local::rotated_log(&path), LogFile::new(path.clone()));
        write(&older, "0\n").unwrap();
        write(&path, "1\n2").unwrap();
        assert_eq!(log.read().unwrap(), "0\n1\n");
        assert_eq!(log.read().unwrap(), "");
        write(&path, "1\n22\n3\n").unwrap();
        write(&older, "1\n22\n3\n").unwrap();
        assert_eq!(log.read().unwrap(), "22\n3\n");
        write(&older, "1\n22\n3\n4\n").unwrap();
        write(&path, "5\n").unwrap();
        assert_eq!(log.read().unwrap(), "4\n5\n");
        write(&older, "5\n6\n7\n8\n").unwrap();
        write(&path, "99\n").unwrap();
        assert_eq!(log.read().unwrap(), "6\n7\n8\n99\n");
    }
}
