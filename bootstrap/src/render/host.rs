//! The cloud-init keys for accounts and disks.

use rudderpost_api::bootstrap::{KubeadmConfigSpec, Partition};
use serde_json::{Value, json};

use super::{Error, Input, unless_empty};

/// cloud-init's `inactive` is a number of days, and it ignores `true`. An expiry in the past disables an account.
const LONG_AGO: &str = "1970-01-02";

pub fn users(input: &Input) -> Result<Vec<Value>, Error> {
    let entries = input.spec.users.iter().map(|user| {
        let passwd = match &user.passwd_from {
            // A Secret that was made from a file usually ends in a line break, which no hash has.
            Some(source) => Some(input.secret_text(&source.secret, "passwdFrom")?.trim_end()),
            None => user.passwd.as_deref(),
        };
        Ok(json!({
            "name": user.name,
            "passwd": passwd,
            "gecos": user.gecos,
            "groups": user.groups,
            "homedir": user.home_dir,
            "expiredate": (user.inactive == Some(true)).then_some(LONG_AGO),
            "lock_passwd": user.lock_password,
            "shell": user.shell,
            "primary_group": user.primary_group,
            "sudo": user.sudo,
            "ssh_authorized_keys": unless_empty(&user.ssh_authorized_keys),
        }))
    });
    entries.collect()
}

pub fn disk_setup(spec: &KubeadmConfigSpec) -> Option<Value> {
    let disks = unless_empty(&spec.disk_setup.as_ref()?.partitions)?.iter().map(|disk| {
        let layout = match unless_empty(&disk.disk_layout) {
            Some(partitions) => partitions.iter().map(partition).collect(),
            None => json!(disk.layout),
        };
        (disk.device.as_str(), json!({"table_type": disk.table_type, "layout": layout, "overwrite": disk.overwrite}))
    });
    Some(disks.collect())
}

fn partition(partition: &Partition) -> Value {
    let code = match partition.partition_type.as_deref() {
        None => return json!(partition.percentage),
        Some("Linux") => "83",
        Some("LinuxSwap") => "82",
        Some("LinuxRAID") => "fd",
        Some("LVM") => "8e",
        Some("Fat32") => "0c",
        Some("NTFS") => "07",
        Some("LinuxExtended") => "85",
        Some(guid) => guid,
    };
    json!([partition.percentage, code])
}

pub fn fs_setup(spec: &KubeadmConfigSpec) -> Vec<Value> {
    let entries = spec.disk_setup.iter().flat_map(|setup| &setup.filesystems).map(|filesystem| {
        let partition = filesystem.partition.as_ref();
        json!({
            "label": filesystem.label,
            "filesystem": filesystem.filesystem,
            "device": filesystem.device,
            "partition": partition.map(|text| text.parse::<u32>().map_or_else(|_| json!(text), Value::from)),
            "overwrite": filesystem.overwrite,
            "replace_fs": filesystem.replace_fs,
            "extra_opts": unless_empty(&filesystem.extra_opts),
        })
    });
    entries.collect()
}
