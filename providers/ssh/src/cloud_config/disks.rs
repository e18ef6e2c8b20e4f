//! `disk_setup` and `fs_setup`. What depends on the disks themselves is decided on the host, in disks.sh.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::field::{Field, is_plain};
use super::step::Step;
use super::{Invalid, escape_for_display};

const DISK_KEYS: [&str; 3] = ["table_type", "layout", "overwrite"];
const FILESYSTEM_KEYS: [&str; 7] =
    ["device", "filesystem", "label", "partition", "overwrite", "replace_fs", "extra_opts"];

const BASIC_DATA: &str = "EBD0A0A2-B9E5-4433-87C0-68B6B72699C7";
const LINUX: &str = "0FC63DAF-8483-4772-8E79-3D69D8477DE4";
/// The GPT types that stand for MBR's codes.
const GPT_TYPES: [(u8, &str); 9] = [
    (0x07, BASIC_DATA),
    (0x0b, BASIC_DATA),
    (0x0c, BASIC_DATA),
    (0x82, "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F"),
    (0x83, LINUX),
    (0x85, LINUX),
    (0x8e, "E6D6D379-F507-44C2-A23C-238F2A3DF928"),
    (0xef, "C12A7328-F81F-11D2-BA4B-00A0C93EC93B"),
    (0xfd, "A19D880F-05FC-4D3B-A006-743F0F84911E"),
];

static GUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}$").expect("the pattern is valid"));
static KERNEL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(x?[shv]d[a-z]+[0-9]*|sr[0-9]+|nvme[0-9]+n[0-9]+(p[0-9]+)?)(\.[0-9]+)?$")
        .expect("the pattern is valid")
});
static CLOUD_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^(ami|root|swap|(ephemeral|ebs)[^:]*)$").expect("the pattern is valid"));

pub struct Disk {
    device: String,
    gpt: bool,
    overwrite: bool,
    /// `PERCENTAGE:TYPE` each, with the type as sfdisk prints it, or empty for any.
    partitions: Vec<String>,
}

pub struct Filesystem {
    name: String,
    device: String,
    kind: String,
    label: String,
    /// `auto`, `any`, `none` or a number.
    partition: String,
    overwrite: bool,
    replace: String,
    options: Vec<String>,
}

/// Makes `sdb` a path, and refuses the names that only a cloud's metadata service can resolve.
pub fn expand_device(field: &Field, name: &str) -> Result<String, Invalid> {
    if CLOUD_NAME.is_match(name) {
        return Err(field.invalid("is a cloud's name for a disk; give a path, such as one in /dev/disk/by-id"));
    }
    Ok(if KERNEL_NAME.is_match(name) { format!("/dev/{name}") } else { name.to_owned() })
}

fn device(field: &Field, name: &str) -> Result<String, Invalid> {
    let path = expand_device(field, field.check_line(name)?)?;
    if path.starts_with('/') { Ok(path) } else { Err(field.invalid("must be a device's path, such as /dev/sdb")) }
}

/// Leaves out the disks that are to get no partitions.
pub fn parse_disks(mapping: &Field) -> Result<Vec<Disk>, Invalid> {
    let mut disks = Vec::new();
    for (name, entry) in mapping.mapping()? {
        entry.check_keys(&DISK_KEYS)?;
        let gpt = match entry.get("table_type").text()? {
            "" | "mbr" => false,
            "gpt" => true,
            _ => return Err(entry.get("table_type").invalid("must be mbr or gpt")),
        };
        let overwrite = entry.get("overwrite").flag()?.unwrap_or_default();
        disks.push(Disk {
            device: device(&entry, name)?,
            gpt,
            overwrite,
            partitions: layout(&entry.get("layout"), gpt)?,
        });
    }
    disks.retain(|disk| !disk.partitions.is_empty());
    Ok(disks)
}

fn layout(field: &Field, gpt: bool) -> Result<Vec<String>, Invalid> {
    let entries = match field.value {
        Value::Null | Value::Bool(false) => return Ok(Vec::new()),
        Value::Bool(true) => return Ok(vec!["whole:".into()]),
        Value::Array(_) => field.list()?,
        _ => return Err(field.invalid("must be true, false or a list of percentages")),
    };
    if entries.len() > if gpt { 128 } else { 4 } {
        return Err(field.invalid("has too many partitions: mbr holds 4, and gpt 128"));
    }
    let mut total = 0;
    let mut partitions = Vec::new();
    for entry in entries {
        let parts = if entry.value.is_array() { entry.list()? } else { vec![entry.clone()] };
        let share = parts.first().and_then(|share| share.value.as_u64()).filter(|share| (1..=100).contains(share));
        let (Some(share), ..=2) = (share, parts.len()) else {
            return Err(entry.invalid("must be a percentage from 1 to 100, or [percentage, type]"));
        };
        total += share;
        let kind = parts.get(1).map(|kind| partition_type(kind, gpt)).transpose()?;
        partitions.push(format!("{share}:{}", kind.unwrap_or_default()));
    }
    if total > 100 { Err(field.invalid("adds up to more than 100 percent")) } else { Ok(partitions) }
}

fn partition_type(field: &Field, gpt: bool) -> Result<String, Invalid> {
    let text = field.word()?.to_ascii_uppercase();
    // gdisk spells 83 as 8300.
    let short = text.strip_suffix("00").filter(|_| gpt && text.len() == 4).unwrap_or(&text);
    let code = u8::from_str_radix(short, 16).ok().filter(|code| *code != 0);
    if !gpt {
        let problem = "must be a hexadecimal code such as 83; a GUID needs table_type gpt";
        return code.map(|code| format!("{code:x}")).ok_or_else(|| field.invalid(problem));
    }
    match GPT_TYPES.iter().find(|(known, _)| Some(*known) == code) {
        Some((_, guid)) => Ok((*guid).into()),
        None if GUID.is_match(&text) => Ok(text),
        None => Err(field.invalid("must be a GUID, or one of 07, 0b, 0c, 82, 83, 85, 8e, ef and fd")),
    }
}

pub fn parse_filesystems(list: &Field, disks: &[Disk]) -> Result<Vec<Filesystem>, Invalid> {
    list.list()?.iter().map(|entry| filesystem(entry, disks)).collect()
}

fn filesystem(entry: &Field, disks: &[Disk]) -> Result<Filesystem, Invalid> {
    entry.check_keys(&FILESYSTEM_KEYS)?;
    let device = device(&entry.get("device"), entry.get("device").text()?)?;
    let kind_of = |key, required| match entry.get(key).text()? {
        kind if is_plain(kind, "_") && kind.len() <= 32 && !(required && kind.is_empty()) => Ok(kind.to_owned()),
        _ => Err(entry.get(key).invalid("must be a type of filesystem, such as ext4")),
    };
    let kind = match kind_of("filesystem", true)?.as_str() {
        // blkid, by which a second run knows it again, has one name for these.
        "fat" | "msdos" => "vfat".to_owned(),
        kind => kind.to_owned(),
    };
    let partition = match entry.get("partition").word()?.to_ascii_lowercase().as_str() {
        "" => "any".to_owned(),
        "none" if disks.iter().any(|disk| disk.device == device) => {
            let problem = "is none, but disk_setup partitions that disk; remove one of the two settings";
            return Err(entry.get("partition").invalid(problem));
        }
        word @ ("auto" | "any" | "none") => word.to_owned(),
        number => match number.parse::<u8>() {
            Ok(number @ 1..) => number.to_string(),
            _ => return Err(entry.get("partition").invalid("must be auto, any, none or a number from 1")),
        },
    };
    Ok(Filesystem {
        name: entry.name.clone(),
        label: label(&entry.get("label"), &kind)?,
        overwrite: entry.get("overwrite").flag()?.unwrap_or_default(),
        replace: kind_of("replace_fs", false)?,
        options: entry.get("extra_opts").one_or_more()?.iter().map(Field::line).collect::<Result<_, _>>()?,
        device,
        kind,
        partition,
    })
}

/// mkfs cuts a long label short, and blkid trims one. Neither a mount nor a second run would then find it.
fn label(field: &Field, kind: &str) -> Result<String, Invalid> {
    let label = field.check_line(field.text()?)?;
    let room = match kind {
        "ext2" | "ext3" | "ext4" => 16,
        "swap" => 15,
        "xfs" => 12,
        "vfat" => 11,
        _ => 255,
    };
    if label.len() > room {
        Err(field.invalid(format!("is longer than the {room} bytes that {kind} allows in a label")))
    } else if label.trim() != label {
        Err(field.invalid("begins or ends with a space"))
    } else {
        Ok(label.to_owned())
    }
}

/// The word for disks.sh, and the end of the step's name.
fn consent(overwrite: bool) -> (&'static str, &'static str) {
    if overwrite { ("overwrite", ", overwriting") } else { ("keep", "") }
}

impl Disk {
    pub fn step(&self) -> Step {
        let (consent, warning) = consent(self.overwrite);
        let call = ["partition_disk", &self.device, if self.gpt { "gpt" } else { "dos" }, consent];
        let name = format!("disk_setup ({}{warning})", escape_for_display(&self.device));
        Step::call(name, call.into_iter().chain(self.partitions.iter().map(String::as_str)))
    }
}

impl Filesystem {
    pub fn step(&self) -> Step {
        let (consent, warning) = consent(self.overwrite);
        let program = if self.kind == "swap" { "mkswap".into() } else { format!("mkfs.{}", self.kind) };
        let mut call =
            vec!["make_filesystem", &self.device, &self.partition, &self.kind, &self.label, consent, &self.replace];
        call.push(&program);
        if !self.label.is_empty() {
            call.extend([if self.kind == "vfat" { "-n" } else { "-L" }, &self.label]);
        }
        call.extend(self.options.iter().map(String::as_str));
        Step::call(format!("{} ({} on {}{warning})", self.name, self.kind, escape_for_display(&self.device)), call)
    }
}
