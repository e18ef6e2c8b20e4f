//! What a topology remembers between passes. It is an annotation of the Cluster, since a status does not survive a move.

use std::collections::{BTreeMap, HashMap};

use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_api::core::topology::RECORD;
use rudderpost_api::meta::ObjectRef;
use rudderpost_class::Pins;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FORMAT: u32 = 1;
/// An object's annotations may have 256 KiB together.
const MAX_BYTES: usize = 160 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub pins: Pins,
    /// The revision that the cluster has last begun to take, if its class has waves.
    pub revision: Option<String>,
    /// The last one before that which has not failed.
    pub earlier_revision: Option<String>,
    /// An object is listed before it is created, and until it is seen to be gone.
    pub objects: BTreeMap<ObjectRef, Entry>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// The [`shape`](super::fields::shape) of what has been written.
    pub fields: Value,
    /// For an object that is copied anew when it changes: stands for its use and its content.
    pub content: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    format: u32,
    #[serde(flatten)]
    pins: Pins,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_revision: Option<String>,
    /// `GROUP/KIND/NAME`, the index of its shape, and its content.
    objects: Vec<(String, usize, Option<String>)>,
    shapes: Vec<Value>,
}

impl Record {
    pub fn of(cluster: &Cluster) -> Result<Self, String> {
        let Some(text) = cluster.annotation(RECORD) else { return Ok(Self::default()) };
        Self::read(text).ok_or_else(|| {
            format!(
                "the annotation {RECORD} cannot be read. It has been edited, or is from a later release of Rudderpost"
            )
        })
    }

    fn read(text: &str) -> Option<Self> {
        let Stored { pins, revision, earlier_revision, objects, shapes, .. } =
            serde_json::from_str(text).ok().filter(|it: &Stored| it.format == FORMAT)?;
        let entry = |(key, shape, content): (String, usize, _)| {
            let mut parts = key.splitn(3, '/').map(str::to_owned);
            let reference = ObjectRef { api_group: parts.next()?, kind: parts.next()?, name: parts.next()? };
            Some((reference, Entry { fields: shapes.get(shape)?.clone(), content }))
        };
        Some(Self { pins, revision, earlier_revision, objects: objects.into_iter().map(entry).collect::<Option<_>>()? })
    }

    pub fn to_text(&self) -> Result<String, String> {
        let mut stored = Stored {
            format: FORMAT,
            pins: self.pins.clone(),
            revision: self.revision.clone(),
            earlier_revision: self.earlier_revision.clone(),
            ..Default::default()
        };
        let mut indexes = HashMap::new();
        for (ObjectRef { api_group, kind, name }, Entry { fields, content }) in &self.objects {
            let index = *indexes.entry(fields).or_insert_with(|| {
                stored.shapes.push(fields.clone());
                stored.shapes.len() - 1
            });
            stored.objects.push((format!("{api_group}/{kind}/{name}"), index, content.clone()));
        }
        let mut stored = json!(stored);
        stored.sort_all_objects();
        Some(stored.to_string()).filter(|text| text.len() <= MAX_BYTES).ok_or_else(|| {
            format!(
                "the topology is too large: its annotation {RECORD} would pass {} KiB. Use fewer groups of workers",
                MAX_BYTES / 1024
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let text = r#"{"defaults":{"variables[port]":6443},"format":1,"objects":[["x.io/Plane/a",0,null],["x.io/ServerTemplate/a",0,"00ff"]],"revision":"ab","shapes":[{"spec":{"list":"12"}}]}"#;
        assert_eq!(Record::read(text).unwrap().to_text().unwrap(), text);
        assert_eq!(Record::read(&text.replace(r#""format":1"#, r#""format":2"#)), None);
    }
}
