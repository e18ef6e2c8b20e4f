//! One object of a manifest.

use std::sync::Arc;

use kube::core::{ApiResource, GroupVersionKind};
use rudderpost_manifest::{Content, DuplicateKey, Node, Path, Style};
use rudderpost_ops_management::text;

use super::finding::Finding;

#[derive(derive_more::Display)]
#[display("{}", text::one_line(format!("{} {}", self.kind(), self.name()).trim()))]
pub struct Object {
    pub file: Arc<str>,
    pub node: Node,
    /// Where the API serves it, once its kind is known.
    pub resource: Option<Resource>,
    /// It has a finding of its own, which the API server would only repeat less clearly.
    pub faulty: bool,
    /// The API server can check it only once a CRD from the same files is applied.
    pub awaits_definition: bool,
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
    pub fn new(file: &Arc<str>, node: Node) -> Self {
        Self { file: file.clone(), node, resource: None, faulty: false, awaits_definition: false }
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

    /// Of each key that a mapping has twice, keeps the last, as kubectl does. Returns the faults and the warnings.
    pub fn duplicate_keys(&mut self) -> (Vec<Finding>, Vec<Finding>) {
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        for DuplicateKey { path, line, first_line } in self.node.drop_duplicate_keys() {
            // With `kind` twice, two objects have run together, and the first would be lost.
            let (list, hint) = match path.keys() == ["kind"] {
                true => (&mut faults, "; is a --- missing between two objects?"),
                false => (&mut warnings, " (the last one is used)"),
            };
            list.push(self.finding_at(line, &path, format!("duplicate key, first at line {first_line}{hint}")));
        }
        (faults, warnings)
    }

    /// A warning for each value that begins with a YAML tag, which is lost.
    pub fn dropped_tags(&mut self) -> Vec<Finding> {
        let mut paths = Vec::new();
        self.node.walk(&mut |path, node| {
            paths.extend(matches!(node.content, Content::Scalar(_, Style::Tagged)).then(|| path.clone()));
        });
        let message = "its first word starts with !, and is dropped as a YAML tag; to keep it, put the value in quotes";
        paths.iter().map(|path| self.finding(path, message)).collect()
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
