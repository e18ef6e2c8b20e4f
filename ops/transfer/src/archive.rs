//! A namespace's objects, free of all that ties them to one management cluster. Folders and backups hold this as JSON.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::core::{DynamicObject, ObjectMeta};
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::ORIGINAL_UID;
use rudderpost_api::core::Cluster;
use rudderpost_machines::random_suffix;
use rudderpost_ops_management::names;
use rudderpost_ops_management::text::count;
use serde::{Deserialize, Serialize};

use super::fence;
use super::object::Movable;
use super::record::Peer;
use super::selection::Selection;
use super::side::FIELD_MANAGER;

const FORMAT: u64 = 1;
/// A folder's copy, which a release that knows only moves must not let act beside its source.
const FORMAT_OF_A_COPY: u64 = 2;
/// Several times what a thousand clusters take.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Archive {
    format: u64,
    /// That of the move, or of the backup.
    pub id: String,
    pub namespace: String,
    pub taken_at: Timestamp,
    /// The Rudderpost that wrote it.
    release: String,
    /// Of a copy in a folder: the management cluster that has kept the objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Peer>,
    pub objects: Vec<DynamicObject>,
    /// Secrets and ConfigMaps that a move only copies.
    pub shared: Vec<DynamicObject>,
}

impl Archive {
    pub fn new(id: &str, namespace: &str, selection: &Selection) -> Self {
        Self {
            format: FORMAT,
            id: id.into(),
            namespace: namespace.into(),
            taken_at: Timestamp::now(),
            release: env!("CARGO_PKG_VERSION").into(),
            source: None,
            objects: selection.objects.iter().map(detached).collect(),
            shared: selection.shared.iter().map(detached).collect(),
        }
    }

    pub fn new_id() -> String {
        random_suffix() + &random_suffix()
    }

    pub fn copied_from(self, source: &Peer) -> Self {
        Self { format: FORMAT_OF_A_COPY, source: Some(source.clone()), ..self }
    }

    pub fn all(&self) -> impl Iterator<Item = &DynamicObject> {
        self.objects.iter().chain(&self.shared)
    }

    pub fn titles(&self) -> Vec<String> {
        self.all().map(|object| object.key().to_string()).collect()
    }

    pub fn has_same_objects(&self, other: &Self) -> bool {
        self.objects == other.objects && self.shared == other.shared
    }

    pub fn summary(&self) -> String {
        let clusters = count(self.objects.iter().filter(|it| it.is::<Cluster>()).count(), "Cluster");
        match (count(self.all().count(), "object"), self.objects.iter().filter(|it| it.is_host()).count()) {
            (objects, 0) => format!("{objects} with {clusters}"),
            (objects, hosts) => format!("{objects} with {clusters} and {}", count(hosts, "host")),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = serde_json::to_vec(self)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "the objects take more than 1 GiB, and could not be read again");
        Ok(bytes)
    }

    pub fn read(reader: impl Read) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).context("it is damaged or cut short")?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 GiB");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // The parser's message may quote a key.
        let invalid = |error: serde_json::Error| {
            anyhow!(
                "it is not a valid Rudderpost archive: the first error is at line {}, column {}",
                error.line(),
                error.column()
            )
        };
        let Header { format } = serde_json::from_slice(bytes).map_err(invalid)?;
        ensure!(
            [FORMAT, FORMAT_OF_A_COPY].contains(&format),
            "it has format {format}, which this release does not read; use the release that wrote it"
        );
        let archive: Self = serde_json::from_slice(bytes).map_err(invalid)?;
        ensure!(names::dns_label(&archive.namespace).is_ok(), "its namespace is not a valid name");
        let mut seen = BTreeSet::new();
        for key in archive.all().map(Movable::key) {
            if key.kind.is_empty() || names::object_name(&key.name).is_err() {
                bail!("one of its objects lacks a kind or a valid name");
            }
            ensure!(seen.insert(key.clone()), "it holds {key} twice");
        }
        Ok(archive)
    }
}

/// `managedFields` go along, or the next `up` would not remove a field that the manifest has dropped.
fn detached(object: &DynamicObject) -> DynamicObject {
    let ObjectMeta { name, labels, annotations, finalizers, owner_references, mut managed_fields, .. } =
        object.object_meta().clone();
    if let Some(entries) = &mut managed_fields {
        entries
            .retain(|it| it.subresource.as_deref() != Some("status") && it.manager.as_deref() != Some(FIELD_MANAGER));
    }
    let metadata =
        ObjectMeta { name, labels, annotations, finalizers, owner_references, managed_fields, ..Default::default() };
    let mut copy = DynamicObject { metadata, ..object.clone() };
    copy.data.as_object_mut().and_then(|fields| fields.remove("status"));
    fence::merge_patch(&mut copy, fence::lift_patch(object));
    // The copy gets another UID, and must still be known to the hosts that hold this cluster's data.
    if let Some(uid) = object.metadata.uid.as_ref().filter(|_| object.is::<Cluster>()) {
        copy.metadata.annotations.get_or_insert_default().entry(ORIGINAL_UID.into()).or_insert_with(|| uid.clone());
    }
    copy.metadata.annotations.take_if(|annotations| annotations.is_empty());
    copy
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    const STORED: &str = r#"{"format":1,"id":"k3","namespace":"prod","takenAt":"2026-01-02T03:04:05Z","release":"0.1.0","objects":[{"apiVersion":"v1","kind":"Secret","metadata":{"name":"key"},"data":{"password":"aHVudGVyMg=="}}],"shared":[]}"#;

    fn problem(text: &str) -> String {
        Archive::read(text.as_bytes()).err().unwrap().to_string()
    }

    #[test]
    fn a_cluster_takes_its_first_uid_along_however_often_it_moves() {
        let mut cluster = crate::fixtures::object("Cluster", "c", json!({}));
        for uid in ["first", "second"] {
            cluster.metadata.uid = Some(uid.into());
            cluster = detached(&cluster);
            assert_eq!(cluster.annotation(ORIGINAL_UID), Some("first"));
        }
    }

    #[test]
    fn reads_the_stored_format_and_refuses_others_without_quoting_them() {
        assert_eq!(Archive::read(STORED.as_bytes()).unwrap().to_bytes().unwrap(), STORED.as_bytes());
        assert!(problem(&STORED.replace(":1,", ":3,")).contains("format 3"));
        assert!(problem(&STORED.replace("\"key\"", "\"../key\"")).contains("valid name"));
        assert!(problem(&STORED[..200]).contains("column 200"));
        assert!(!problem(&STORED.replace("[]", "\"hunter2\"")).contains("hunter2"));
    }

    #[test]
    fn a_fence_leaves_no_trace_and_the_users_own_pause_stays() {
        for spec in [json!({}), json!({"paused": true})] {
            let metadata = json!({"annotations": {ORIGINAL_UID: "u"}});
            let plain = object("Cluster", "c", json!({"metadata": metadata, "spec": spec}));
            let mut stored = object("Cluster", "c", json!({"metadata": {"uid": "u"}, "spec": spec, "status": {}}));
            for _ in 0..2 {
                let patch = fence::raise_patch(&stored, "why");
                fence::merge_patch(&mut stored, patch);
            }
            assert!(fence::is_fenced(&stored) && stored.data["spec"]["paused"] == true);
            assert_eq!(detached(&stored), plain);
        }
    }
}
