use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{apply, choice, model};

/// A file on the server.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.content) || !has(self.contentFrom)")
    .message("set content or contentFrom, not both"))]
pub struct File {
    /// Where to write it.
    #[schemars(length(min = 1, max = 512))]
    pub path: String,
    /// Its owner, as `user:group`. The default is `root:root`.
    #[schemars(length(min = 1, max = 256))]
    pub owner: Option<String>,
    /// Its mode in octal, as a string such as `"0640"`. The default is `0644`.
    #[schemars(length(min = 1, max = 16))]
    #[x_kube(validation = Rule::new("self.matches('^(0o|0)?[0-7]{1,4}$')").message("write the mode in octal, as in \"0640\""))]
    pub permissions: Option<String>,
    /// How the content is already encoded. The server decodes it. Jinja is not expanded inside encoded content.
    pub encoding: Option<Encoding>,
    /// Whether to add to the end of an existing file instead of replacing it.
    pub append: Option<bool>,
    /// The content. Unless it is encoded, it gets a final line break if it has none.
    #[schemars(length(min = 1, max = 10240))]
    pub content: Option<String>,
    /// Where to read the content from instead.
    pub content_from: Option<SecretSource>,
    /// With `Template`, the content is first expanded as a Go template whose one variable is `.controlPlane.version`.
    /// The default is `Raw`.
    pub content_format: Option<ContentFormat>,
}

#[apply(choice)]
pub enum Encoding {
    #[default]
    #[serde(rename = "base64")]
    Base64,
    #[serde(rename = "gzip")]
    Gzip,
    #[serde(rename = "gzip+base64")]
    GzipBase64,
}

#[apply(choice)]
pub enum ContentFormat {
    #[default]
    Raw,
    Template,
}

/// A value that is kept out of the spec.
#[apply(model)]
pub struct SecretSource {
    /// The Secret that holds it. It is read once, when the bootstrap data is made.
    pub secret: SecretKey,
}

/// One key of a Secret in the same namespace.
#[apply(model)]
#[derive(Eq, PartialOrd, Ord)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key.
    #[schemars(length(min = 1, max = 256))]
    pub key: String,
}

/// An account on the server.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.passwd) || !has(self.passwdFrom)").message("set passwd or passwdFrom, not both"))]
pub struct User {
    /// The login name.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// The full name, or another comment.
    #[schemars(length(min = 1, max = 256))]
    pub gecos: Option<String>,
    /// Further groups, joined by commas.
    #[schemars(length(min = 1, max = 256))]
    pub groups: Option<String>,
    /// The home directory.
    #[schemars(length(min = 1, max = 256))]
    pub home_dir: Option<String>,
    /// Whether the account is disabled.
    pub inactive: Option<bool>,
    /// The login shell.
    #[schemars(length(min = 1, max = 256))]
    pub shell: Option<String>,
    /// The password's hash, as in `/etc/shadow`.
    #[schemars(length(min = 1, max = 256))]
    pub passwd: Option<String>,
    /// Where to read that hash from instead.
    pub passwd_from: Option<SecretSource>,
    /// The main group.
    #[schemars(length(min = 1, max = 256))]
    pub primary_group: Option<String>,
    /// Whether logging in with the password is refused, which is the default.
    pub lock_password: Option<bool>,
    /// One sudoers rule, without the login name, such as `ALL=(ALL) NOPASSWD:ALL`.
    #[schemars(length(min = 1, max = 256))]
    pub sudo: Option<String>,
    /// Public keys that may log in.
    #[schemars(length(max = 100), inner(length(min = 1, max = 2048)))]
    pub ssh_authorized_keys: Vec<String>,
}

/// Time synchronisation.
#[apply(model)]
pub struct Ntp {
    /// The time servers.
    #[schemars(length(max = 100), inner(length(min = 1, max = 512)))]
    pub servers: Vec<String>,
    /// Whether to set up a time client at all.
    pub enabled: Option<bool>,
}

/// The fields of one line of `/etc/fstab`: device, mount point and, if wanted, type, options, dump and pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mount(#[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 512)))] pub Vec<String>);

/// Disks and filesystems.
#[apply(model)]
pub struct DiskSetup {
    /// The disks to partition.
    #[schemars(length(max = 100))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.device == b.device))")
        .message("a device is listed twice; give all its partitions in one diskLayout"))]
    pub partitions: Vec<Partitioning>,
    /// The filesystems to make.
    #[schemars(length(max = 100))]
    pub filesystems: Vec<Filesystem>,
}

/// How to partition one disk.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.layout) || !has(self.diskLayout)").message("set layout or diskLayout, not both"))]
pub struct Partitioning {
    /// The disk, such as `/dev/sdb`.
    #[schemars(length(min = 1, max = 256))]
    pub device: String,
    /// `true` makes one partition of the whole disk; `false` makes none.
    pub layout: Option<bool>,
    /// Whether to partition the disk even if it has partitions or a filesystem, which are then lost.
    pub overwrite: Option<bool>,
    /// The type of the partition table. The default is `mbr`.
    pub table_type: Option<TableType>,
    /// The partitions to make, in order.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(validation = Rule::new("self.map(part, part.percentage).sum() <= 100")
        .message("the percentages add up to more than 100; lower one of them"))]
    pub disk_layout: Vec<Partition>,
}

#[apply(choice)]
#[serde(rename_all = "lowercase")]
pub enum TableType {
    #[default]
    Mbr,
    Gpt,
}

/// One partition.
#[apply(model)]
pub struct Partition {
    /// The partition's share of the disk, in percent.
    #[schemars(range(min = 1, max = 100))]
    pub percentage: i32,
    /// `Linux` (the default), `LinuxSwap`, `LinuxRAID`, `LVM`, `Fat32`, `NTFS`, `LinuxExtended`, or a GPT type GUID.
    #[schemars(length(min = 1, max = 36))]
    #[x_kube(validation = Rule::new(
        "self in ['Linux', 'LinuxSwap', 'LinuxRAID', 'LVM', 'Fat32', 'NTFS', 'LinuxExtended'] || \
         self.matches('^[0-9a-fA-F-]{36}$')"
    ).message("use Linux, LinuxSwap, LinuxRAID, LVM, Fat32, NTFS, LinuxExtended or a GPT type GUID"))]
    pub partition_type: Option<String>,
}

/// A filesystem to make.
#[apply(model)]
pub struct Filesystem {
    /// The disk or partition to make it on.
    #[schemars(length(min = 1, max = 256))]
    pub device: String,
    /// Its type, such as `ext4`.
    #[schemars(length(min = 1, max = 128))]
    pub filesystem: String,
    /// Its label.
    #[schemars(length(min = 1, max = 512))]
    pub label: Option<String>,
    /// Which partition of the device: a number, `auto`, `any` or `none`.
    #[schemars(length(min = 1, max = 128))]
    pub partition: Option<String>,
    /// Whether to overwrite an existing filesystem, whose data is then lost.
    pub overwrite: Option<bool>,
    /// With `auto` or `any`: a type of filesystem that may be replaced.
    #[serde(rename = "replaceFS")]
    #[schemars(length(min = 1, max = 128))]
    pub replace_fs: Option<String>,
    /// Further arguments for `mkfs`.
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub extra_opts: Vec<String>,
}
