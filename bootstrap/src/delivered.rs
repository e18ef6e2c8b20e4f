//! The record of what has reached a server, by which later edits are noticed.
//!
//! It holds digests of keys and passwords, so it is kept in the data Secret, beside the values themselves.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::secrets::VALUE_KEY;
use rudderpost_machines::edits::sha256;
use rudderpost_runtime::secret_value;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// In a Machine's data Secret the whole record; in that of an update, what the update changes.
pub const DATA_KEY: &str = "delivered";
const FORMAT: u32 = 1;

const SPEC_FIELDS: [&str; 11] = [
    "clusterConfiguration",
    "initConfiguration",
    "joinConfiguration",
    "files",
    "diskSetup",
    "mounts",
    "bootCommands",
    "preKubeadmCommands",
    "postKubeadmCommands",
    "users",
    "ntp",
];

type Digests = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryRecord {
    format: u32,
    /// By the field of the spec.
    pub fields: Digests,
    /// By path: the files whose content is from a Secret.
    pub files: Digests,
    /// By user.
    pub passwords: Digests,
    /// By the path of a file that an update has taken out of the spec: whether it is still on the server.
    pub left_behind: BTreeMap<String, bool>,
}

pub fn digest(text: &str) -> String {
    sha256(text.trim_end().as_bytes())
}

pub fn field_digests(spec: &KubeadmConfigSpec) -> Digests {
    let spec = json!(spec);
    SPEC_FIELDS.into_iter().map(|field| (field.into(), digest(&spec[field].to_string())[..16].into())).collect()
}

/// Of a document's `write_files` or `users`: the digest of each entry's `value`, by its `name`.
fn entry_digests(entries: &Value, name: &str, value: &str) -> Digests {
    let entries = entries.as_array().into_iter().flatten();
    entries.filter_map(|entry| Some((entry[name].as_str()?.into(), digest(entry[value].as_str()?)))).collect()
}

impl DeliveryRecord {
    /// From the keys of a cloud-init document.
    pub fn of_document(document: &Value) -> Self {
        Self {
            format: FORMAT,
            fields: Digests::new(),
            files: entry_digests(&document["write_files"], "path", "content"),
            passwords: entry_digests(&document["users"], "name", "passwd"),
            left_behind: BTreeMap::new(),
        }
    }

    pub fn recorded(data: &Secret) -> Option<Self> {
        serde_json::from_slice(secret_value(data, DATA_KEY)?).ok().filter(|record: &Self| record.format == FORMAT)
    }

    /// Data without a record still shows what the server began with.
    pub fn of(data: &Secret) -> Option<Self> {
        if secret_value(data, DATA_KEY).is_some() {
            return Self::recorded(data);
        }
        let document: Value = serde_saphyr::from_str(str::from_utf8(secret_value(data, VALUE_KEY)?).ok()?).ok()?;
        document.is_object().then(|| Self::of_document(&document))
    }

    pub fn with(mut self, later: Self) -> Self {
        self.fields.extend(later.fields);
        self.files.extend(later.files);
        self.passwords.extend(later.passwords);
        self.left_behind.extend(later.left_behind);
        self
    }

    /// The files and passwords here that the server does not have.
    pub fn missing_from(mut self, server: &Self) -> Self {
        self.files.retain(|path, digest| server.files.get(path) != Some(digest));
        self.passwords.retain(|user, digest| server.passwords.get(user) != Some(digest));
        self
    }

    /// The files that the server still has, and this spec has not.
    pub fn leftovers(&self, spec: &KubeadmConfigSpec) -> Vec<String> {
        let is_left = |(path, is_there): &(&String, &bool)| **is_there && spec.files.iter().all(|it| it.path != **path);
        self.left_behind.iter().filter(is_left).map(|(path, _)| path.clone()).collect()
    }

    pub fn text(&self) -> String {
        json!(self).to_string()
    }
}

impl Default for DeliveryRecord {
    fn default() -> Self {
        Self::of_document(&Value::Null)
    }
}
