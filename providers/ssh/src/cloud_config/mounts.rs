//! `mounts`: lines of /etc/fstab.

use std::path::{Component, Path};

use super::disks::expand_device;
use super::field::{Field, is_plain};
use super::step::Step;
use super::{Invalid, escape_for_display};

/// cloud-init's, so that a host's fstab reads the same whichever of the two wrote it.
const DEFAULTS: [&str; 6] =
    ["", "", "auto", "defaults,nofail,x-systemd.after=cloud-init-network.service,_netdev", "0", "2"];
/// With any of these hidden, the run could not be followed or the host not cleaned.
const NEEDED: [&str; 4] = ["/var/lib/rudderpost", "/run/rudderpost", "/etc/ssh", "/usr/bin"];

pub struct Mount {
    name: String,
    source: String,
    pub target: String,
    /// Type, options, dump and pass.
    rest: [String; 4],
    /// Whether the run depends on it, for mounts.sh.
    when: &'static str,
}

pub fn parse(list: &Field) -> Result<Vec<Mount>, Invalid> {
    let mut mounts: Vec<Mount> = Vec::new();
    for entry in list.list()? {
        let mount = mount(&entry)?;
        let same = |other: &&Mount| !other.is_swap() && Path::new(&other.target) == Path::new(&mount.target);
        if let Some(other) = mounts.iter().find(same) {
            return Err(entry.invalid(format!("has the same mount point as {}", other.name)));
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

fn mount(entry: &Field) -> Result<Mount, Invalid> {
    let fields = entry.list()?;
    if !(2..=6).contains(&fields.len()) || fields[..2].iter().any(Field::is_absent) {
        return Err(entry.invalid("must be [device, mount point], and then at most type, options, dump and pass"));
    }
    let mut values = DEFAULTS.map(str::to_owned);
    for (index, field) in fields.iter().enumerate().filter(|(_, field)| !field.is_absent()) {
        let value = field.check_line(&field.word()?)?.replace(r"\040", " ");
        let (valid, rule) = match index {
            0 | 1 => (!value.starts_with(['-', '#']), "must not begin with - or #"),
            2 => (is_plain(&value, "._-,"), "must be a type of filesystem"),
            3 => (!value.contains(' '), "must be options joined by commas, without spaces"),
            _ => (value.parse::<u8>().is_ok() && is_plain(&value, ""), "must be a number"),
        };
        if value.is_empty() || value.contains('\\') {
            return Err(field.invalid(r"is empty, or holds a backslash other than in \040"));
        }
        if !valid {
            return Err(field.invalid(rule));
        }
        values[index] = value;
    }
    let [source, target, rest @ ..] = values;
    // Only an option that the user wrote: the default's nofail must not let etcd land on the system's disk.
    let has = |option| fields.get(3).is_some_and(|field| !field.is_absent()) && rest[1].split(',').any(|o| o == option);
    let when = match (has("noauto"), has("nofail")) {
        (true, _) => "later",
        (_, true) => "optional",
        _ => "required",
    };
    let mount = Mount { name: entry.name.clone(), source: expand_device(&fields[0], &source)?, target, rest, when };
    if !mount.is_swap() {
        check_target(&fields[1], Path::new(&mount.target))?;
    }
    Ok(mount)
}

fn check_target(field: &Field, target: &Path) -> Result<(), Invalid> {
    if !target.is_absolute() || target.components().any(|part| part == Component::ParentDir) {
        return Err(field.invalid("must be an absolute path without .."));
    }
    match NEEDED.iter().find(|needed| Path::new(needed).starts_with(target) || target.starts_with(NEEDED[0])) {
        Some(needed) => {
            Err(field.invalid(format!("would hide {needed}, which Rudderpost needs; choose another folder")))
        }
        None => Ok(()),
    }
}

impl Mount {
    pub fn is_swap(&self) -> bool {
        self.rest[0] == "swap"
    }

    /// Whether the run fails without it.
    pub fn is_required(&self) -> bool {
        self.when == "required"
    }

    pub fn step(&self, index: usize, login: &str) -> Step {
        // The record's folders sort by this.
        let number = format!("{index:04}");
        let (mut call, what) = match self.is_swap() {
            true => (vec!["add_swap", &number], "swap".into()),
            false => (vec!["add_mount", &number, login], escape_for_display(&self.target)),
        };
        call.extend([self.when, &self.source, &self.target]);
        call.extend(self.rest.iter().map(String::as_str));
        Step::call(format!("{} ({what})", self.name), call)
    }
}
