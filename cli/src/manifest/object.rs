//! One object of a manifest.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use kube::core::{ApiResource, GroupVersionKind};

use super::finding::Finding;
use super::node::{Content, Node, Path};

pub struct Object {
    pub file: Arc<str>,
    pub node: Node,
    /// Where the API serves it, once its kind is known.
    pub resource: Option<Resource>,
    /// It has a finding of its own, so the server would only repeat that in worse words.
    pub faulty: bool,
}

#[derive(Clone)]
pub struct Resource {
    pub api: ApiResource,
    pub namespaced: bool,
}

/// What makes two objects the same one. The namespace is empty for kinds that have none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Object {
    /// The objects of a document: itself, or the items of a `List`.
    pub fn unpack(file: &Arc<str>, mut node: Node) -> Vec<Self> {
        let is_list = node.text_at(&["kind"]).is_some_and(|kind| kind.ends_with("List"))
            && node.get("items").is_some_and(|items| items.is_null() || matches!(items.content, Content::List(_)));
        if !is_list {
            return vec![Self { file: file.clone(), node, resource: None, faulty: false }];
        }
        let mut objects = Vec::new();
        while let Some(items) = node.remove("items") {
            if let Content::List(items) = items.content {
                objects.extend(items.into_iter().flat_map(|item| Self::unpack(file, item)));
            }
        }
        objects
    }

    pub fn api_version(&self) -> &str {
        self.node.text_at(&["apiVersion"]).unwrap_or_default()
    }

    pub fn gvk(&self) -> GroupVersionKind {
        let (group, version) = self.api_version().rsplit_once('/').unwrap_or(("", self.api_version()));
        GroupVersionKind::gvk(group, version, self.kind())
    }

    pub fn kind(&self) -> &str {
        self.node.text_at(&["kind"]).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.node.text_at(&["metadata", "name"]).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.node.text_at(&["metadata", "namespace"])
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.gvk().group == group
    }

    /// Also true for a misspelt Secret, whose content is no less secret.
    pub fn is_secret(&self) -> bool {
        self.kind().to_lowercase().contains("secret")
            || ["data", "stringData"].iter().any(|key| self.node.get(key).is_some()) && self.kind() != "ConfigMap"
    }

    pub fn key(&self, default_namespace: &str) -> Key {
        let namespaced = self.resource.as_ref().is_none_or(|resource| resource.namespaced);
        Key {
            group: self.gvk().group,
            kind: self.kind().to_owned(),
            namespace: if namespaced { self.namespace().unwrap_or(default_namespace) } else { "" }.to_owned(),
            name: self.name().to_owned(),
        }
    }

    pub fn finding(&self, path: &Path, message: impl Into<String>) -> Finding {
        self.finding_at(self.node.line_of(path), path, message)
    }

    pub fn finding_at(&self, line: usize, path: &Path, message: impl Into<String>) -> Finding {
        // A line of a key that lost its indentation turns into a field name.
        let harmless = |key: &&str| key.len() <= 24 && !key.contains(['+', '=', ' ']);
        let hidden = self.is_secret() && !path.keys().iter().all(harmless);
        let field = if hidden { "(a field of the Secret)".to_owned() } else { path.to_string() };
        Finding { file: self.file.to_string(), line, object: self.to_string(), field, message: message.into() }
    }

    /// Reports keys that a mapping has twice, and keeps the last of each, as kubectl would.
    pub fn duplicate_keys(&mut self) -> Vec<Finding> {
        let mut duplicates = Vec::new();
        self.node.walk(&Path::default(), &mut |path, node| {
            let Content::Map(entries) = &mut node.content else { return };
            let mut seen: HashMap<String, usize> = HashMap::new();
            for (key, value) in std::mem::take(entries) {
                if let Some((_, first)) = seen.get(&key).and_then(|position| entries.get_mut(*position)) {
                    duplicates.push((value.line, path.key(&key), first.line));
                    *first = value;
                } else {
                    seen.insert(key.clone(), entries.len());
                    entries.push((key, value));
                }
            }
        });
        let finding = |(line, path, first): (usize, Path, usize)| {
            let hint = if path.0.len() == 1 { "; is a --- missing between two objects?" } else { "; keep one" };
            self.finding_at(line, &path, format!("duplicate key, first at line {first}{hint}"))
        };
        duplicates.into_iter().map(finding).collect()
    }

    /// Reports what keeps the document from being an object at all.
    pub fn missing_identity(&self) -> Vec<Finding> {
        if !matches!(self.node.content, Content::Map(_)) {
            return vec![
                self.finding(&Path::default(), "not an object; each document needs apiVersion, kind and metadata.name"),
            ];
        }
        [("apiVersion", self.api_version()), ("kind", self.kind()), ("metadata.name", self.name())]
            .into_iter()
            .filter(|(_, value)| value.is_empty())
            .map(|(field, _)| self.finding(&Path::parse(field), "is required"))
            .collect()
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.kind(), self.name()).trim())
    }
}
