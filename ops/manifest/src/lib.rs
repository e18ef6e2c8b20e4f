//! Manifests for `up -f`: read, checked in full, and only then applied.
//!
//! ```text
//! files -> variables -> kinds, schema  |  links (namespaces, duplicates, references) -> server (dry run, apply)
//!          without a cluster           |  against the management cluster, or an empty one
//! ```

pub mod convert;
mod definitions;
mod export;
mod files;
pub mod finding;
pub mod generate;
pub mod kinds;
mod links;
pub mod object;
mod references;
mod schema;
mod server;
mod stretch;
#[cfg(test)]
mod tests;
pub mod variables;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rudderpost_manifest::Path;
use rudderpost_manifest::variables::Lookup;
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::names;
use rudderpost_ops_providers::{Provider, is_host_kind};

pub use self::files::Locations;
use self::finding::Finding;
use self::kinds::Kinds;
use self::object::{Key, Object};
use self::references::CORE_GROUP;
pub use self::server::{FIELD_MANAGER, Outcome, desired_state};

/// Enough for a thousand hosts with their Machines; each object costs two requests.
const MAX_OBJECTS: usize = 5000;

pub const NOTHING_APPLIED: &str = "nothing was applied";

pub struct Manifest {
    pub objects: Vec<Object>,
    /// Warnings, which do not stop the apply.
    pub notes: Vec<Finding>,
    findings: Vec<Finding>,
    /// A document could not be parsed, so what seems to be missing may be in it.
    incomplete: bool,
    /// The namespace of `-n`.
    namespace: Option<String>,
    /// The providers in the files that the local management cluster does not run yet, and that `up` would turn on.
    pub disabled_providers: BTreeSet<Provider>,
}

impl Manifest {
    pub fn read(inputs: &[Input], namespace: Option<&str>) -> Result<Self> {
        Self::parse(inputs, namespace, &rudderpost_manifest::variables::environment)
    }

    /// Makes every check that needs no cluster. [`Self::ensure_valid`] tells the outcome.
    pub fn parse(inputs: &[Input], namespace: Option<&str>, lookup: Lookup) -> Result<Self> {
        let variables::Parsed { mut objects, mut findings, mut notes, incomplete } = variables::read(inputs, lookup);
        if objects.is_empty() && findings.is_empty() {
            let names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
            bail!("there are no objects in {}", names.join(", "));
        }
        if objects.len() > MAX_OBJECTS {
            bail!(
                "the files have {} objects, more than the limit of {MAX_OBJECTS}; apply them in parts",
                objects.len()
            );
        }
        notes.extend(export::drop_exported_state(&mut objects));
        for object in &mut objects {
            let (mut found, warnings) = object.duplicate_keys();
            notes.extend(warnings.into_iter().chain(object.dropped_tags()));
            found.extend(object.missing_identity());
            if !object.kind().is_empty() && !object.api_version().is_empty() {
                found.extend(Kinds::get().check(object));
            }
            found.extend(reserved_field(object));
            if found.is_empty() {
                found.extend(stretch::check(object).into_iter().chain(invalid_class(object)));
            }
            object.faulty |= !found.is_empty();
            findings.extend(found);
        }
        let namespace = namespace.map(str::to_owned);
        Ok(Self { objects, notes, findings, incomplete, namespace, disabled_providers: BTreeSet::new() })
    }

    /// Whether the API server does not serve the kind yet, so that it can neither check nor hold such an object.
    pub fn is_unserved(&self, object: &Object) -> bool {
        object.awaits_definition
            || Provider::of_kind(&object.gvk().group, object.kind())
                .is_some_and(|provider| self.disabled_providers.contains(&provider))
    }

    /// Whether it has a ClusterClass, or a Cluster with one.
    pub fn has_topology(&self) -> bool {
        let has_own = |it: &Object| it.node.get("spec").is_some_and(|spec| spec.get("topology").is_some());
        self.objects.iter().any(|it| it.is(CORE_GROUP, "ClusterClass") || (it.is(CORE_GROUP, "Cluster") && has_own(it)))
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Fails with all findings, if there are any.
    pub fn ensure_valid(&self, consequence: &str) -> Result<()> {
        finding::refuse(&self.findings, consequence)
    }

    /// For `down -f`, which needs only the Clusters' names and must not be held up by other mistakes.
    pub fn check_cluster_names(&self) -> Result<()> {
        let clusters: Vec<_> = self.objects.iter().filter(|object| object.is(CORE_GROUP, "Cluster")).collect();
        let unusable = |name: &str| names::object_name(name).is_err();
        if self.incomplete || clusters.iter().any(|it| unusable(it.name()) || it.namespace().is_some_and(unusable)) {
            self.ensure_valid("nothing was deleted")?;
            bail!("a Cluster in the files has no valid name; nothing was deleted");
        }
        if let Some(wanted) = &self.namespace
            && let Some(other) = clusters.iter().find(|it| it.namespace().is_some_and(|namespace| namespace != wanted))
        {
            bail!("{other} is not in namespace {wanted}, which --namespace asks for; nothing was deleted");
        }
        if clusters.is_empty() {
            bail!("there is no Cluster in the files; `kubectl delete -f` deletes other objects");
        }
        Ok(())
    }

    /// The namespace of objects that name none.
    pub fn default_namespace<'a>(&'a self, context_namespace: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(context_namespace)
    }

    fn key_of(&self, object: &Object, context_namespace: &str) -> Key {
        object.key(self.default_namespace(context_namespace))
    }

    /// The namespace and name of each Cluster in the files.
    pub fn clusters(&self, context_namespace: &str) -> BTreeSet<(String, String)> {
        self.names_of(CORE_GROUP, "Cluster", context_namespace)
    }

    /// The namespace and name of each object of a kind.
    pub fn names_of(&self, group: &str, kind: &str, context_namespace: &str) -> BTreeSet<(String, String)> {
        let keys = self.objects.iter().filter(|it| it.is(group, kind)).map(|it| self.key_of(it, context_namespace));
        keys.map(|key| (key.namespace, key.name)).collect()
    }

    /// The Clusters in the files, and those that other objects in the files belong to.
    pub fn affected_clusters(&self, context_namespace: &str) -> BTreeSet<(String, String)> {
        let mut clusters = self.clusters(context_namespace);
        for object in self.objects.iter().filter(|object| object.gvk().group == CORE_GROUP) {
            let namespace = self.key_of(object, context_namespace).namespace;
            clusters.extend(object.node.text_at(&["spec", "clusterName"]).map(|name| (namespace, name.to_owned())));
        }
        clusters
    }
}

fn invalid_class(object: &Object) -> Option<Finding> {
    let spec: rudderpost_api::core::ClusterClassSpec =
        serde_json::from_value(object.node.get("spec").filter(|_| object.is(CORE_GROUP, "ClusterClass"))?.to_json())
            .ok()?;
    rudderpost_class::Class::check(&spec)
        .err()
        .or_else(|| rudderpost_waves::check(spec.rollout.as_ref()?).err())
        .map(|cause| object.finding(&Path::default(), cause))
}

/// An exported host carries the claim of that moment. Applying it later could take the host from its Machine.
fn reserved_field(object: &Object) -> Option<Finding> {
    let claimed = is_host_kind(&object.gvk().group, object.kind()) && object.node.get("spec")?.get("claim").is_some();
    claimed
        .then(|| object.finding(&Path::parse("spec.claim"), "only the controller sets this; remove it from the file"))
}
