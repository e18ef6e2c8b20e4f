//! Checks between objects: namespaces, duplicates and references.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rudderpost_manifest::Path;

use super::finding::{Finding, closest, suggestion};
use super::kinds::Kinds;
use super::object::{Key, Object};
use super::references::{CORE_GROUP, Reference};
use super::{Manifest, kinds, references};

/// Objects that the management cluster has, each with its entries if it is a Secret.
pub type Existing = BTreeMap<Key, BTreeSet<String>>;

pub fn namespace_key(name: &str) -> Key {
    Key { group: String::new(), kind: "Namespace".into(), namespace: String::new(), name: name.into() }
}

impl Manifest {
    /// Checks against a local management cluster that has yet to be created, and so holds nothing.
    pub fn check_against_new_cluster(&mut self) {
        let definitions = self.definitions();
        let unknown = self.objects.iter_mut().zip(definitions).filter(|(it, _)| it.resource.is_none() && !it.faulty);
        for (object, definition) in unknown {
            // Kubernetes' own kinds are left for its API server to know.
            if let Some((_, resource)) = definition {
                object.resource = Some(resource);
            } else if object.api_version().contains(CORE_GROUP) || object.api_version().starts_with("v1beta") {
                self.findings.push(kinds::unknown(object, Kinds::get().resources().map(|resource| &resource.api)));
                object.faulty = true;
            }
        }
        let existing = ["default", "kube-system", "kube-public", "kube-node-lease"]
            .map(|name| (namespace_key(name), BTreeSet::new()));
        self.drop_repeated_objects("default");
        self.check_links("default", &existing.into());
    }

    /// Of an object that is given more than once, keeps the last, which is where kubectl ends up too.
    pub(super) fn drop_repeated_objects(&mut self, context_namespace: &str) {
        let namespace = self.default_namespace(context_namespace).to_owned();
        let last: HashMap<Key, (usize, String)> = (self.objects.iter().enumerate())
            .map(|(index, it)| (it.key(&namespace), (index, format!("{}:{}", it.file, it.node.line))))
            .collect();
        for (index, object) in std::mem::take(&mut self.objects).into_iter().enumerate() {
            match &last[&object.key(&namespace)] {
                (later, place) if *later != index && !object.faulty => self
                    .notes
                    .push(object.finding(&Path::default(), format!("is left out, since it is given again at {place}"))),
                _ => self.objects.push(object),
            }
        }
    }

    /// Everything that an object refers to, its namespace included.
    pub(super) fn references(&self, context_namespace: &str) -> Vec<(&Object, Reference)> {
        let mut all = Vec::new();
        // An object of another version has other fields.
        for object in self.objects.iter().filter(|object| object.resource.is_some()) {
            let namespace = self.key_of(object, context_namespace).namespace;
            all.extend(references::of(object, &namespace).into_iter().map(|reference| (object, reference)));
            if !namespace.is_empty() && !namespace.contains("${") {
                let path = Path::parse("metadata.namespace");
                all.push((object, Reference { path, target: namespace_key(&namespace), entry: None }));
            }
        }
        all
    }

    pub(super) fn check_links(&mut self, context_namespace: &str, existing: &Existing) {
        let mut findings = Vec::new();
        let mut defined: HashMap<Key, &Object> = HashMap::new();
        for object in self.objects.iter().filter(|object| !object.name().is_empty()) {
            let key = self.key_of(object, context_namespace);
            if let Some(wanted) =
                self.namespace.as_ref().filter(|wanted| !key.namespace.is_empty() && **wanted != key.namespace)
            {
                let message = format!("is {}, but --namespace says {wanted}; remove one of them", key.namespace);
                findings.push(object.finding(&Path::parse("metadata.namespace"), message));
            }
            defined.insert(key, object);
        }
        let mut missing_namespaces = BTreeSet::new();
        for (object, reference) in self.references(context_namespace) {
            let target = &reference.target;
            if defined.contains_key(target) || existing.contains_key(target) {
                findings.extend(missing_entry(object, &reference, defined.get(target).copied(), existing));
            } else if !self.may_be_misread(target)
                && (target.kind != "Namespace" || missing_namespaces.insert(target.name.clone()))
            {
                findings.push(missing_target(object, &reference, &defined));
            }
        }
        self.findings.extend(findings);
    }

    /// Whether `target` may be an object that has a finding about its own kind or name, which is the one to fix.
    fn may_be_misread(&self, target: &Key) -> bool {
        let could_be = |object: &Object| {
            let unnamed = object.name().is_empty() || object.name().contains("${");
            let similar_kind = object.kind().is_empty() || closest(object.kind(), [target.kind.as_str()]).is_some();
            (unnamed && object.kind() == target.kind)
                || (object.resource.is_none() && object.name() == target.name && similar_kind)
        };
        self.incomplete || self.objects.iter().filter(|object| object.faulty).any(could_be)
    }
}

fn missing_entry(
    object: &Object,
    reference: &Reference,
    defined: Option<&Object>,
    existing: &Existing,
) -> Option<Finding> {
    let entry = reference.entry.as_ref()?;
    let has = |field| defined.and_then(|secret| secret.node.get(field)?.get(entry)).is_some();
    let present =
        has("data") || has("stringData") || existing.get(&reference.target).is_some_and(|keys| keys.contains(entry));
    (!present)
        .then(|| object.finding(&reference.path, format!("Secret {} has no key {entry:?}", reference.target.name)))
}

fn missing_target(object: &Object, reference: &Reference, defined: &HashMap<Key, &Object>) -> Finding {
    let Key { group, kind, name, namespace } = &reference.target;
    if kind == "Namespace" {
        let message =
            format!("Namespace {name} is neither in the files nor in the management cluster; add it to the file");
        return object.finding(&reference.path, message);
    }
    let mut keys: Vec<_> = defined.keys().collect();
    keys.sort();
    let siblings = keys.iter().filter(|key| (&key.group, &key.kind, &key.namespace) == (group, kind, namespace));
    let namesakes = || keys.iter().filter(|key| key.name == *name);
    let kinds = || namesakes().filter(|key| key.group == *group).map(|key| key.kind.as_str());
    let other_kind =
        closest(kind, kinds()).or_else(|| kinds().find(|other| other.strip_suffix("Template") == Some(kind)));
    let beside = |field: &str| reference.path.parent().key(field);
    let (path, hint) = match (namesakes().find(|key| key.kind == *kind), other_kind) {
        (Some(other), _) if other.group != *group => (beside("apiGroup"), format!("; did you mean {}?", other.group)),
        (Some(other), _) => (
            reference.path.clone(),
            format!(
                "; the one in the files is in namespace {}, and references cannot cross namespaces",
                other.namespace
            ),
        ),
        (None, Some(other)) if reference.path.keys().ends_with(&["name"]) => {
            (beside("kind"), format!("; did you mean {other}?"))
        }
        _ => (reference.path.clone(), suggestion(name, siblings.map(|key| key.name.as_str()))),
    };
    object.finding(
        &path,
        format!("{kind} {name} is neither in the files nor in namespace {namespace} of the management cluster{hint}"),
    )
}
