//! Decides whether an installed CRD may become the wanted one, and what that takes.

#[cfg(test)]
mod tests;

use kube::ResourceExt;
use kube::api::DynamicObject;
use semver::Version;
use serde_json::{Value, json};

use crate::conformance::{self, Problem, Violation};
use crate::diff::{self, Change};
use crate::objects::{key, served_version, storage_version};
use crate::{Crd, FIELD_MANAGER, OWNER, RELEASE};

/// More would bury the rest of the plan.
const MAX_NAMED_OBJECTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downgrade {
    Refuse,
    Allow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "it belongs to another installation ({0}). Use another cluster, or change the CRD with the tool that \
         installed it"
    )]
    Foreign(String),
    #[error("it is being deleted; wait until it is gone")]
    Deleting,
    #[error("it is from release {installed}, which is newer than {wanted}")]
    Downgrade { installed: String, wanted: String },
    #[error(
        "its scope would change from {installed} to {wanted}, which is possible only after deleting all its objects"
    )]
    Scope { installed: String, wanted: String },
    #[error(
        "its objects are stored as {0}, which would be dropped. First install a release that has {0} but stores a \
         later version"
    )]
    DropsStorageVersion(String),
    #[error("{object} {violation}. Change or delete that object first")]
    Object { object: String, violation: Violation },
    #[error("{0} more objects would lose data or become invalid")]
    MoreObjects(usize),
}

/// Objects that are read in one version must fit the wanted schema of the same or another.
#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    pub read_as: String,
    pub wanted_as: String,
    pub old: Value,
    pub new: Value,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub installed: Option<Crd>,
    pub wanted: Crd,
    pub action: Action,
    /// Nothing may be written while there is one.
    pub refusals: Vec<Refusal>,
    /// How many objects there are, if they were looked at.
    pub objects: Option<usize>,
    pub(crate) comparisons: Vec<Comparison>,
    refused_objects: usize,
}

impl Plan {
    /// Makes the checks that need no objects.
    pub fn new(installed: Option<Crd>, wanted: Crd, downgrade: Downgrade) -> Self {
        let (action, refusals) = match &installed {
            None => (Action::Create, Vec::new()),
            Some(installed) if is_current(installed, &wanted) => {
                (Action::Keep, refusals(installed, &wanted, downgrade))
            }
            Some(installed) => (Action::Update, refusals(installed, &wanted, downgrade)),
        };
        let comparisons = match &installed {
            Some(installed) if action == Action::Update && refusals.is_empty() => comparisons(installed, &wanted),
            _ => Vec::new(),
        };
        Self { installed, wanted, action, refusals, objects: None, comparisons, refused_objects: 0 }
    }

    pub fn name(&self) -> &str {
        crate::name(&self.wanted)
    }

    /// The installed release and the wanted one, if they differ.
    pub fn release_change(&self) -> Option<(&str, &str)> {
        Some((release(self.installed.as_ref()?)?, release(&self.wanted)?)).filter(|(from, to)| from != to)
    }

    /// Each change to a schema, with the version that it is in.
    pub fn changes(&self) -> impl Iterator<Item = (&str, &Change)> {
        self.comparisons.iter().flat_map(|it| it.changes.iter().map(|change| (it.wanted_as.as_str(), change)))
    }

    /// The versions that go. Every object is rewritten first, so that nothing stored names them.
    pub fn dropped_versions(&self) -> Vec<&str> {
        let installed = self.installed.iter().flat_map(|crd| &crd.spec.versions).map(|version| version.name.as_str());
        installed.filter(|name| !has_version(&self.wanted, name)).collect()
    }

    /// The version in which every object is stored again afterwards, if some may be in another.
    pub fn migrates_to(&self) -> Option<&str> {
        let (installed, storage) = (self.installed.as_ref()?, storage_version(&self.wanted));
        let stale = self.dropped_versions().is_empty() && stored_versions(installed).iter().any(|it| it != storage);
        // The webhook that knows a new version is not running yet. A later plan finds the work still to do.
        let can_convert = !converts(&self.wanted) || self.action == Action::Keep;
        ((stale || storage_version(installed) != storage) && can_convert).then_some(storage)
    }

    pub fn writes(&self) -> bool {
        self.action != Action::Keep || self.migrates_to().is_some()
    }

    /// Tests a live object that was read in `version`.
    pub fn test(&mut self, version: &str, object: &DynamicObject) {
        let mut comparisons = self.comparisons.iter().filter(|it| it.read_as == version);
        // A controller would write its status again, so nobody could clear the way.
        let in_status = |path: &str| path.split(['.', '[']).next() == Some("status");
        let counts = |it: &Violation| it.problem != Problem::Lost || !in_status(&it.path);
        let first =
            comparisons.find_map(|it| conformance::caused(&object.data, &it.old, &it.new).into_iter().find(counts));
        if let Some(violation) = first {
            self.refuse_object(object, violation);
        }
    }

    pub(crate) fn refuse_object(&mut self, object: &DynamicObject, violation: Violation) {
        let refusal =
            Refusal::Object { object: format!("{} {}", self.wanted.spec.names.kind, key(&object.metadata)), violation };
        if self.refusals.contains(&refusal) {
            return;
        }
        self.refused_objects += 1;
        self.refusals.retain(|it| !matches!(it, Refusal::MoreObjects(_)));
        self.refusals.push(match self.refused_objects.saturating_sub(MAX_NAMED_OBJECTS) {
            0 => refusal,
            more => Refusal::MoreObjects(more),
        });
    }
}

fn release(crd: &Crd) -> Option<&str> {
    crd.annotations().get(RELEASE).map(String::as_str)
}

pub(crate) fn has_version(crd: &Crd, name: &str) -> bool {
    crd.spec.versions.iter().any(|version| version.name == name)
}

pub(crate) fn stored_versions(crd: &Crd) -> &[String] {
    crd.status.as_ref().and_then(|status| status.stored_versions.as_deref()).unwrap_or_default()
}

/// Without a webhook, all versions of an object have the same fields.
pub(crate) fn converts(crd: &Crd) -> bool {
    crd.spec.conversion.as_ref().is_some_and(|conversion| conversion.strategy != "None")
}

fn refusals(installed: &Crd, wanted: &Crd, downgrade: Downgrade) -> Vec<Refusal> {
    if let Some(owner) = foreign_owner(installed, wanted) {
        return vec![Refusal::Foreign(owner)];
    }
    let mut found = Vec::from_iter(installed.metadata.deletion_timestamp.as_ref().map(|_| Refusal::Deleting));
    let parse = |text: &str| Version::parse(text.trim_start_matches('v')).ok();
    if let (Some(from), Some(to), Downgrade::Refuse) = (release(installed), release(wanted), downgrade)
        && parse(from).zip(parse(to)).is_some_and(|(from, to)| from.cmp_precedence(&to).is_gt())
    {
        found.push(Refusal::Downgrade { installed: from.into(), wanted: to.into() });
    }
    if installed.spec.scope != wanted.spec.scope {
        found.push(Refusal::Scope { installed: installed.spec.scope.clone(), wanted: wanted.spec.scope.clone() });
    }
    if !has_version(wanted, storage_version(installed)) {
        found.push(Refusal::DropsStorageVersion(storage_version(installed).into()));
    }
    found
}

fn foreign_owner(installed: &Crd, wanted: &Crd) -> Option<String> {
    let writers = installed.managed_fields().iter().filter(|entry| entry.subresource.is_none());
    let writers: Vec<_> = writers.filter_map(|entry| entry.manager.as_deref()).collect();
    match installed.labels().get(OWNER) {
        Some(owner) if wanted.labels().get(OWNER) == Some(owner) => None,
        Some(owner) => Some(owner.clone()),
        None if writers.contains(&FIELD_MANAGER) => None,
        None if writers.is_empty() => Some(format!("it lacks the label {OWNER}")),
        None => Some(format!("written by {}", writers.join(", "))),
    }
}

fn is_current(installed: &Crd, wanted: &Crd) -> bool {
    let marks = |crd: &Crd| json!({"labels": crd.labels(), "annotations": crd.annotations()});
    let rest = |crd: &Crd| {
        let mut conversion = json!(crd.spec.conversion);
        // cert-manager writes it.
        if let Some(config) = conversion.pointer_mut("/webhook/clientConfig").and_then(Value::as_object_mut) {
            config.remove("caBundle");
        }
        without_empty_values(json!({"names": crd.spec.names, "scope": crd.spec.scope, "conversion": conversion}))
    };
    contains(&marks(installed), &marks(wanted))
        && contains(&rest(installed), &rest(wanted))
        && converts(installed) == converts(wanted)
        && have_same_schemas(installed, wanted)
}

/// Whether both have the same versions, but for what the API server fills in or leaves out.
pub fn have_same_schemas(one: &Crd, other: &Crd) -> bool {
    without_empty_values(json!(one.spec.versions)) == without_empty_values(json!(other.spec.versions))
}

fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, value)| contains(&whole[key], value)),
        _ => whole == part,
    }
}

/// Without the empty values that the API server does not store.
fn without_empty_values(value: Value) -> Value {
    let is_stored = |(key, value): &(String, Value)| {
        let has_no_fields = key == "properties" && *value == json!({});
        key == "default"
            || !(has_no_fields || value.is_null() || *value == false || *value == "" || *value == json!([]))
    };
    let inner = |(key, value): (String, Value)| {
        if key == "default" { (key, value) } else { (key, without_empty_values(value)) }
    };
    match value {
        Value::Object(fields) => fields.into_iter().filter(is_stored).map(inner).collect(),
        Value::Array(items) => items.into_iter().map(without_empty_values).collect(),
        other => other,
    }
}

fn comparisons(installed: &Crd, wanted: &Crd) -> Vec<Comparison> {
    let schema = |crd: &Crd, name: &str| {
        let version = crd.spec.versions.iter().find(|version| version.name == name);
        without_empty_values(json!(version.and_then(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref())))
    };
    let served = installed.spec.versions.iter().filter(|it| it.served && has_version(wanted, &it.name));
    let mut pairs: Vec<_> = served.map(|version| (version.name.as_str(), version.name.as_str())).collect();
    if !converts(wanted) {
        // What is stored must fit the version that will store it. A CRD that serves nothing fails when it is listed.
        let stored = (served_version(installed).unwrap_or(storage_version(installed)), storage_version(wanted));
        pairs.extend(Some(stored).filter(|pair| !pairs.contains(pair)));
    }
    let compare = |(read_as, wanted_as): (&str, &str)| {
        let (old, new) = (schema(installed, read_as), schema(wanted, wanted_as));
        let (read_as, wanted_as) = (read_as.to_owned(), wanted_as.to_owned());
        (old != new).then(|| Comparison { read_as, wanted_as, changes: diff::diff(&old, &new), old, new })
    };
    pairs.into_iter().filter_map(compare).collect()
}
