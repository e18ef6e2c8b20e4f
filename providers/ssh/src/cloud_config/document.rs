//! Reads a rendered cloud-config, and refuses by name whatever would not be honoured.

use serde_json::Value;

use super::disks::{self, Disk, Filesystem};
use super::field::Field;
use super::files::{self, File};
use super::mounts::{self, Mount};
use super::ntp::{self, Ntp};
use super::users::{self, User};
use super::{Invalid, yaml};
use crate::shell;

const KEYS: [&str; 8] = ["bootcmd", "write_files", "disk_setup", "fs_setup", "mounts", "users", "ntp", "runcmd"];

#[derive(Default)]
pub struct Document {
    /// Shell text, an entry each.
    pub bootcmd: Vec<String>,
    pub write_files: Vec<File>,
    pub disk_setup: Vec<Disk>,
    pub fs_setup: Vec<Filesystem>,
    pub mounts: Vec<Mount>,
    pub users: Vec<User>,
    pub ntp: Option<Ntp>,
    pub runcmd: Vec<String>,
}

pub fn parse(text: &str) -> Result<Document, Invalid> {
    if text.trim_start().lines().next().map(str::trim_end) != Some("#cloud-config") {
        return Err(Invalid("the first line is not #cloud-config; no other format is supported".into()));
    }
    let value: Value = yaml::parse(text)?;
    let root = Field::root(&value);
    if !root.is_absent() {
        root.check_keys(&KEYS)?;
    }
    let commands = |key| root.get(key).long_list()?.iter().map(command).collect::<Result<_, _>>();
    let users = users::parse(&root.get("users"))?;
    let disk_setup = disks::parse_disks(&root.get("disk_setup"))?;
    Ok(Document {
        bootcmd: commands("bootcmd")?,
        write_files: files::parse(text, &root.get("write_files"), &users)?,
        fs_setup: disks::parse_filesystems(&root.get("fs_setup"), &disk_setup)?,
        disk_setup,
        mounts: mounts::parse(&root.get("mounts"))?,
        users,
        // To cloud-init the bare key means "set up a client".
        ntp: if value.get("ntp").is_some() { ntp::parse(&root.get("ntp"))? } else { None },
        runcmd: commands("runcmd")?,
    })
}

fn command(entry: &Field) -> Result<String, Invalid> {
    if !entry.value.is_array() {
        return entry.text().map(str::to_owned);
    }
    let word =
        |word: &Field| if word.is_absent() { Err(word.invalid("is null; put it in quotes")) } else { word.word() };
    Ok(shell::line(entry.long_list()?.iter().map(word).collect::<Result<Vec<_>, _>>()?))
}
