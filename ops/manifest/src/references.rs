//! The references from one object to another.

use rudderpost_manifest::Path;
use rudderpost_ops_providers::is_host_kind;
use serde_json::Value;

use super::object::{Key, Object};

pub const CORE_GROUP: &str = rudderpost_api::group::CORE;

pub struct Reference {
    /// The field that holds the name.
    pub path: Path,
    pub target: Key,
    /// The entry that a Secret must have.
    pub entry: Option<String>,
}

/// What `object` needs to exist. Only Cluster API's groups are searched: elsewhere these field names mean other things.
pub fn of(object: &Object, namespace: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    if object.gvk().group.ends_with(CORE_GROUP) {
        let mut search = Search { object, namespace, found: &mut found };
        search.value(&object.node.to_json()["spec"], &Path::parse("spec"));
    }
    found
}

struct Search<'a> {
    object: &'a Object,
    namespace: &'a str,
    found: &'a mut Vec<Reference>,
}

impl Search<'_> {
    fn value(&mut self, value: &Value, path: &Path) {
        match (path.keys().as_slice(), value) {
            ([.., "metadata"], _) => {}
            (["spec", "patches" | "variables"] | ["spec", "topology", .., "variables"], _) if self.is_core() => {}
            (["spec", "topology", "classRef"], _) if self.is_core() => {
                self.add(path.key("name"), CORE_GROUP, "ClusterClass", &value["name"], None);
            }
            (["spec", "clusterName"] | ["spec", "template", "spec", "clusterName"], _) if self.is_core() => {
                self.add(path.clone(), CORE_GROUP, "Cluster", value, None);
            }
            (["spec", "pools", "placement", "cluster"], _)
                if self.object.is(rudderpost_api::group::STRETCH, "StretchSet") =>
            {
                self.add(path.clone(), CORE_GROUP, "Cluster", value, None);
            }
            // With a configRef, the name is the bootstrap provider's to fill.
            ([.., "bootstrap"], _) if self.is_core() && value.get("configRef").is_none() => {
                self.add(path.key("dataSecretName"), "", "Secret", &value["dataSecretName"], Some("value"));
            }
            ([.., "contentFrom" | "passwdFrom", "secret"], _) => {
                self.add(path.key("name"), "", "Secret", &value["name"], value["key"].as_str());
            }
            (["spec", "credentialsRef"], _)
                if is_host_kind(&self.object.gvk().group, self.object.kind())
                    || self.object.gvk().group == rudderpost_api::group::CLOUDS =>
            {
                self.add(path.key("name"), "", "Secret", &value["name"], None);
            }
            ([.., "infrastructureRef" | "controlPlaneRef" | "configRef" | "templateRef"], _) => {
                let versioned = || Some(value["apiVersion"].as_str()?.split_once('/')?.0);
                if let (Some(group), Some(kind)) =
                    (value["apiGroup"].as_str().or_else(versioned), value["kind"].as_str())
                {
                    self.add(path.key("name"), group, kind, &value["name"], None);
                }
            }
            (_, Value::Object(fields)) => fields.iter().for_each(|(key, field)| self.value(field, &path.key(key))),
            (_, Value::Array(items)) => {
                items.iter().enumerate().for_each(|(index, item)| self.value(item, &path.index(index)))
            }
            _ => {}
        }
    }

    fn is_core(&self) -> bool {
        self.object.gvk().group == CORE_GROUP
    }

    fn add(&mut self, path: Path, group: &str, kind: &str, name: &Value, entry: Option<&str>) {
        // An unset variable has been reported as such.
        let Some(name) = name.as_str().filter(|name| !name.is_empty() && !name.contains("${")) else { return };
        let target =
            Key { group: group.into(), kind: kind.into(), namespace: self.namespace.into(), name: name.into() };
        self.found.push(Reference { path, target, entry: entry.map(str::to_owned) });
    }
}
