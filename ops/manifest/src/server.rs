//! The checks that need the management cluster, and the apply itself.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use kube::api::{Api, DynamicObject, PostParams};
use kube::core::Status;
use kube::discovery::{Discovery, Scope};
use kube::{Client, Error};
use rudderpost_apply::{Apply, LAST_APPLIED};
use rudderpost_manifest::Path;
use rudderpost_ops_management::Target;
use rudderpost_ops_providers::Provider;
use serde_json::{Value, json};

use super::finding::Finding;
use super::links::{Existing, namespace_key};
use super::object::{Key, Object, Resource};
use super::references::CORE_GROUP;
use super::{Manifest, NOTHING_APPLIED, definitions, export, kinds};

/// The owner of the fields that `up` applies. Another name would orphan what earlier releases applied.
pub const FIELD_MANAGER: &str = "rudderpost-up";
const REQUESTS_IN_FLIGHT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created,
    Configured,
    Unchanged,
}

fn api(client: &Client, resource: &Resource, namespace: &str) -> Api<DynamicObject> {
    match resource.namespaced {
        true => Api::namespaced_with(client.clone(), namespace, &resource.api),
        false => Api::all_with(client.clone(), &resource.api),
    }
}

/// A name that would change the URL it is put in cannot be an object's.
fn fits_in_url(name: &str) -> bool {
    !matches!(name, "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:@~+=,".contains(c))
}

/// Applies `object` under `key`, or makes a dry run of that. Returns it as it was before, and as it is afterwards.
async fn send(
    api: &Api<DynamicObject>,
    object: &Object,
    key: &Key,
    is_dry_run: bool,
) -> kube::Result<(Option<DynamicObject>, DynamicObject)> {
    let (before, client, spared) =
        (api.get_opt(&key.name).await?, api.clone().into_client(), export::controller_fields());
    let apply = Apply {
        client: &client,
        collection: kube::core::Request::new(api.resource_url()),
        wanted: &body(object, key),
        manager: FIELD_MANAGER,
        earlier: None,
        spared: &spared,
        allows_unknown_fields: false,
    };
    let live = before.as_ref().map(|before| json!(before));
    let after = if is_dry_run { apply.dry_run(live.as_ref()).await } else { apply.run(live.as_ref()).await };
    Ok((before, serde_json::from_value(after?).map_err(Error::SerdeError)?))
}

async fn served_kinds(client: &Client) -> Result<Vec<Resource>> {
    let discovery = Discovery::new(client.clone())
        .run_aggregated()
        .await
        .context("cannot list the API resources of the management cluster")?;
    let resources = discovery.groups().flat_map(|group| {
        let mut versions: Vec<_> = group.versions().collect();
        versions.sort_by_key(|version| *version != group.preferred_version_or_latest());
        versions.into_iter().flat_map(|version| group.versioned_resources(version))
    });
    Ok(resources.map(|(api, about)| Resource { api, namespaced: about.scope == Scope::Namespaced }).collect())
}

impl Manifest {
    /// Checks kinds and references against the cluster, then puts each object through a strict dry run.
    pub async fn check_against(&mut self, target: &Target) -> Result<()> {
        let client = &target.client;
        let served = served_kinds(client).await?;
        let definitions = self.definitions();
        for (object, definition) in self.objects.iter_mut().zip(definitions) {
            let found =
                served.iter().find(|it| (&*it.api.api_version, &*it.api.kind) == (object.api_version(), object.kind()));
            let optional = Provider::of_kind(&object.gvk().group, object.kind()).filter(|it| !it.is_default);
            match found {
                None if let Some((_, resource)) = definition => {
                    (object.resource, object.awaits_definition) = (Some(resource), true);
                }
                None if object.resource.is_some() && optional.is_some() && target.is_local() => {
                    self.disabled_providers.extend(optional);
                }
                None if object.resource.is_some() => {
                    return self.ensure_valid(NOTHING_APPLIED).and(Err(target.lacks_crds()));
                }
                None if !object.faulty => {
                    self.findings.push(kinds::unknown(object, served.iter().map(|resource| &resource.api)));
                    object.faulty = true;
                }
                _ => object.resource = found.cloned(),
            }
        }
        self.drop_repeated_objects(client.default_namespace());
        let existing = self.find_referenced(client, &served).await?;
        self.check_links(client.default_namespace(), &existing);
        let checked = self.objects.iter().enumerate().filter(|(_, it)| !it.faulty && !self.is_unserved(it));
        let runs: Vec<_> = checked
            .map(|(index, it)| self.dry_run(client, it, &existing).map_ok(move |found| (index, found)))
            .collect();
        let refusals: Vec<_> = stream::iter(runs).buffered(REQUESTS_IN_FLIGHT).try_collect().await?;
        let (definitions, mut changed_crds) = (self.definitions(), HashMap::new());
        for (index, findings) in refusals.into_iter().filter(|(_, findings)| !findings.is_empty()) {
            // The CRD in the files may allow what the one in the cluster refuses.
            if let Some((crd, _)) = definitions[index] {
                if let Entry::Vacant(unknown) = changed_crds.entry(crd) {
                    let previewed = self.objects[crd].preview(client, &self.objects[crd].key("")).await;
                    let specs = previewed.map(|both| both.map(|it| it.map(|it| it.data["spec"].clone())));
                    unknown.insert(specs.is_ok_and(|[before, after]| before != after));
                }
                self.objects[index].awaits_definition = changed_crds[&crd];
            }
            if !self.objects[index].awaits_definition {
                self.findings.extend(findings);
            }
        }
        Ok(())
    }

    async fn find_referenced(&self, client: &Client, served: &[Resource]) -> Result<Existing> {
        let targets: BTreeSet<_> =
            self.references(client.default_namespace()).into_iter().map(|(_, reference)| reference.target).collect();
        let lookups = targets.into_iter().map(|key| async move {
            let resource = served.iter().find(|it| (&it.api.group, &it.api.kind) == (&key.group, &key.kind));
            let Some(resource) = resource.filter(|_| fits_in_url(&key.name) && fits_in_url(&key.namespace)) else {
                return Ok(None);
            };
            match api(client, resource, &key.namespace).get_opt(&key.name).await {
                Ok(found) => Ok(found.map(|object| {
                    let entries = object.data["data"].as_object().into_iter().flat_map(|data| data.keys().cloned());
                    (key, entries.collect())
                })),
                // A user who is confined to one namespace may not read the Namespace itself.
                Err(Error::Api(status)) if status.is_forbidden() && key.kind == "Namespace" => {
                    Ok(Some((key, BTreeSet::new())))
                }
                Err(error) => Err(error).with_context(|| format!("cannot look up {} {}", key.kind, key.name)),
            }
        });
        let found: Vec<_> = stream::iter(lookups).buffered(REQUESTS_IN_FLIGHT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn dry_run(&self, client: &Client, object: &Object, existing: &Existing) -> Result<Vec<Finding>> {
        let Some(resource) = &object.resource else { return Ok(Vec::new()) };
        let key = self.key_of(object, client.default_namespace());
        if !fits_in_url(&key.name) {
            return Ok(vec![
                object.finding(&Path::parse("metadata.name"), "may hold only lower-case letters, digits, - and ."),
            ]);
        }
        let result = if resource.namespaced && !existing.contains_key(&namespace_key(&key.namespace)) {
            // A dry run creates no Namespace, so the object is tried as a new one in a namespace that exists.
            let stand_in = Key { namespace: "default".into(), ..key };
            let body: DynamicObject = serde_json::from_value(body(object, &stand_in))?;
            let params = PostParams { dry_run: true, field_manager: Some(FIELD_MANAGER.into()) };
            let api = api(client, resource, &stand_in.namespace);
            match api.get_metadata_opt(&stand_in.name).await {
                Ok(None) => send(&api, object, &stand_in, true).await.map(|(_, after)| after),
                // Validation comes before the check for a name that is taken.
                Ok(Some(_)) => api.create(&params, &body).await,
                Err(error) => Err(error),
            }
        } else {
            let api = api(client, resource, &key.namespace);
            send(&api, object, &key, true).await.map(|(_, after)| after)
        };
        match result {
            Ok(applied) if applied.metadata.deletion_timestamp.is_some() => Ok(vec![
                object
                    .finding(&Path::default(), "is being deleted; wait until it is gone, then run this command again"),
            ]),
            Ok(_) => Ok(Vec::new()),
            Err(Error::Api(status)) if status.is_already_exists() => Ok(Vec::new()),
            Err(Error::Api(status)) => Ok(rejection_findings(object, &status)),
            Err(error) => Err(error).with_context(|| format!("cannot check {object}")),
        }
    }

    /// Applies each object after those that it refers to, and tells `report` what became of it.
    pub async fn apply(&self, client: &Client, report: impl Fn(&Object, Outcome)) -> Result<()> {
        let mut objects: Vec<_> = self.objects.iter().collect();
        objects.sort_by_key(|object| apply_order(object));
        let mut unserved: Vec<_> = objects.iter().copied().filter(|object| object.is_crd()).collect();
        for object in objects {
            for crd in unserved.extract_if(.., |_| object.awaits_definition) {
                definitions::wait_until_served(client, crd).await?;
            }
            let resource = object.resource.as_ref().with_context(|| format!("{object} has not been checked"))?;
            let key = self.key_of(object, client.default_namespace());
            let api = api(client, resource, &key.namespace);
            let applied = send(&api, object, &key, false).map_ok(|(before, after)| match before {
                None => Outcome::Created,
                Some(before) if desired_state(&before) == desired_state(&after) => Outcome::Unchanged,
                Some(_) => Outcome::Configured,
            });
            let unfinished = "the earlier objects are applied, and the same command applies the rest";
            match applied.await {
                Ok(outcome) => report(object, outcome),
                Err(Error::Api(status)) => super::finding::refuse(&rejection_findings(object, &status), unfinished)?,
                Err(error) => return Err(error).with_context(|| format!("cannot apply {object} ({unfinished})")),
            }
        }
        Ok(())
    }
}

impl Object {
    /// The object as it is, and as an apply would leave it. Neither exists while its namespace does not.
    pub async fn preview(&self, client: &Client, key: &Key) -> Result<[Option<DynamicObject>; 2]> {
        let api = api(client, self.resource.as_ref().context("the object has not been checked")?, &key.namespace);
        match send(&api, self, key, true).await {
            Ok((before, after)) => Ok([before, Some(after)]),
            Err(Error::Api(status)) if status.is_not_found() => Ok([None, None]),
            Err(error) => Err(error.into()),
        }
    }
}

/// The desired state: an object without what controllers change while it is being applied, and without
/// kubectl's copy of its source.
pub fn desired_state(object: &DynamicObject) -> Value {
    let mut annotations = object.metadata.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    let mut data = object.data.clone();
    data["status"] = Value::Null;
    data["metadata"] =
        json!({"labels": object.metadata.labels, "annotations": (!annotations.is_empty()).then_some(annotations)});
    data
}

fn body(object: &Object, key: &Key) -> Value {
    let mut body = object.node.to_json();
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.remove("namespace");
        metadata.extend((!key.namespace.is_empty()).then(|| ("namespace".to_owned(), json!(key.namespace))));
    }
    rudderpost_apply::fold_string_data(&mut body);
    body
}

fn apply_order(object: &Object) -> u8 {
    match object.gvk().group.as_str() {
        _ if object.is_crd() || object.is("", "Namespace") => 0,
        group if !group.ends_with(CORE_GROUP) => 1,
        _ if object.kind().ends_with("Template") => 2,
        CORE_GROUP if object.kind() == "ClusterClass" => 3,
        CORE_GROUP if object.kind() == "Cluster" => 4,
        CORE_GROUP => 5,
        _ => 3,
    }
}

/// The server's refusal as findings. Its messages quote values, so a Secret's are not passed on.
fn rejection_findings(object: &Object, status: &Status) -> Vec<Finding> {
    let causes = status.details.as_ref().map_or(&[][..], |details| &details.causes);
    let shown = |message: &str, quotes_nothing: bool| match object.is_secret() && !quotes_nothing {
        true => "the API server rejects this; its reason is withheld, because it may quote the Secret".to_owned(),
        false => message.to_owned(),
    };
    if causes.is_empty() {
        return vec![object.finding(&Path::default(), shown(&status.message, status.is_forbidden()))];
    }
    let informative = causes
        .iter()
        .filter(|cause| causes.len() == 1 || !cause.message.contains("some validation rules were not checked"));
    let finding = |cause: &kube::core::response::StatusCause| {
        let harmless = matches!(&*cause.reason, "FieldValueRequired" | "FieldValueForbidden" | "FieldValueTooLong")
            || matches!(&*cause.field, "type" | "metadata.name" | "metadata.labels");
        let message =
            cause.message.trim_start_matches("Invalid value: \"object\": ").trim_start_matches("Invalid value: ");
        let message = message.replace(&format!("{} in body ", cause.field), "");
        object.finding(&Path::parse(cause.field.trim_start_matches("<nil>")), shown(&message, harmless))
    };
    informative.map(finding).collect()
}
