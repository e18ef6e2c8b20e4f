//! The log files. Children write to them directly, and so outlive the supervisor unharmed.

use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result};

use super::folder::Folder;

const MAX_BYTES: u64 = 20 << 20;
const TAIL_BYTES: u64 = 16 << 10;
const TAIL_LINES: usize = 10;

pub fn path(folder: &Folder, name: &str) -> PathBuf {
    folder.join("logs").join(format!("{name}.log"))
}

/// Where [`rotate`] puts a full log's content.
pub fn rotated(log: &Path) -> PathBuf {
    log.with_extension("log.1")
}

/// Sends the command's output to the end of a log.
pub fn attach(command: &mut Command, log: &Path) -> Result<()> {
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(log);
    let file = file.with_context(|| format!("cannot write {}", log.display()))?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    Ok(())
}

/// Moves a full log's content to `NAME.log.1`. The writer keeps its file, and may lose a line meanwhile.
pub fn rotate(log: &Path) -> io::Result<()> {
    if fs::metadata(log)?.len() > MAX_BYTES {
        fs::copy(log, rotated(log))?;
        OpenOptions::new().write(true).open(log)?.set_len(0)?;
    }
    Ok(())
}

/// The log's path and last lines, for the end of an error message.
pub fn tail(log: &Path) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let mut file = File::open(log)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    format!("The end of {}:\n  {}", log.display(), lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n  "))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_full_log_starts_afresh_under_its_writer() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("etcd.log");
        let mut writer = OpenOptions::new().create(true).append(true).open(&log).unwrap();
        writer.set_len(MAX_BYTES).unwrap();
        rotate(&log).unwrap();
        writer.write_all(b"old\n").unwrap();
        rotate(&log).unwrap();
        writer.write_all(b"new\n").unwrap();
        assert_eq!(fs::read(&log).unwrap(), b"new\n");
        assert_eq!(fs::metadata(folder.path().join("etcd.log.1")).unwrap().len(), MAX_BYTES + 4);
    }
}
