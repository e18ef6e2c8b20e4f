//! What the admission policies against deletion read, and the controllers write for them.

use std::collections::BTreeSet;

use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::MetaExt;
use crate::annotations::{PROTECTED, UNLOCKED};
use crate::meta::ObjectRef;

/// On a protected Cluster: its [`ProtectedParts`].
pub const PARTS_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/protected-parts";
/// On each object that a protection covers. An API server that has just started cannot look at Clusters yet, and until
/// it can, it refuses to delete whatever has this label.
pub const PART_LABEL: &str = "rudderpost.cluster.x-k8s.io/protected-part";
const FORMAT: u32 = 1;

/// A deletion that has begun cannot be taken back, so it is left to finish.
pub fn is_protected(object: &impl MetaExt) -> bool {
    !object.is_deleting() && object.annotation(PROTECTED).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

/// Whether the user has exempted this one object from its Cluster's protection.
pub fn is_unlocked(object: &impl MetaExt) -> bool {
    object.annotation(UNLOCKED) == Some("true")
}

/// Adds or removes [`PART_LABEL`].
pub fn mark(metadata: &mut ObjectMeta, is_part: bool) {
    if is_part {
        metadata.labels.get_or_insert_default().insert(PART_LABEL.into(), String::new());
    } else if let Some(labels) = &mut metadata.labels {
        labels.remove(PART_LABEL);
    }
}

/// The objects that a cluster uses. A policy sees only the Cluster and the object to be deleted, and so could not
/// follow the references between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProtectedParts(BTreeSet<String>);

#[derive(Serialize, Deserialize)]
struct StoredParts {
    format: u32,
    /// Each is `GROUP/KIND/NAME`. The policy searches the annotation for that text in quotes.
    parts: BTreeSet<String>,
}

impl ProtectedParts {
    /// Empty unless the annotation can be read; it is then written anew.
    pub fn of(cluster: &impl MetaExt) -> Self {
        let stored = cluster.annotation(PARTS_ANNOTATION).and_then(|it| serde_json::from_str::<StoredParts>(it).ok());
        Self(stored.filter(|it| it.format == FORMAT).map(|it| it.parts).unwrap_or_default())
    }

    pub fn to_text(&self) -> String {
        serde_json::json!(StoredParts { format: FORMAT, parts: self.0.clone() }).to_string()
    }

    pub fn contains(&self, reference: &ObjectRef) -> bool {
        self.0.contains(&entry(reference))
    }

    pub fn references(&self) -> impl Iterator<Item = ObjectRef> {
        self.0.iter().filter_map(|entry| {
            let mut fields = entry.splitn(3, '/').map(str::to_owned);
            Some(ObjectRef { api_group: fields.next()?, kind: fields.next()?, name: fields.next()? })
        })
    }
}

impl Extend<ObjectRef> for ProtectedParts {
    fn extend<T: IntoIterator<Item = ObjectRef>>(&mut self, references: T) {
        self.0.extend(references.into_iter().map(|reference| entry(&reference)));
    }
}

fn entry(ObjectRef { api_group, kind, name }: &ObjectRef) -> String {
    format!("{api_group}/{kind}/{name}")
}
