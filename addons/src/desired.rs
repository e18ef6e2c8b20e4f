//! What an Addon should be in one cluster: all that its objects are made from, and a digest of that.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Result, View};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::{Addon, AddonSourceGrant, AddonSpec, HelmSource, NameTemplate, ResourceKind, SecretName};
use crate::fault::Fault;
use crate::source::{Allowlist, Checkout, Credentials, Format, Input, Sources, kustomization};
use crate::{digest, manifest, template};

#[derive(Clone)]
pub enum Content {
    Git(Arc<Checkout>, String),
    /// It is fetched only to be rendered, so a settled cluster does not depend on its repository.
    Chart(HelmSource, Credentials),
    Stored(Arc<Input>),
}

#[derive(Clone)]
pub struct DesiredContent {
    /// The commit, chart version or hash that users see.
    pub revision: String,
    pub digest: String,
    pub content: Content,
    pub format: Format,
    pub namespace: String,
    pub release: String,
    pub values: Value,
    /// With `substitute`: what the objects' placeholders see.
    pub context: Option<Value>,
    /// The values that came from Secrets, also as charts encode them.
    pub secrets: Vec<String>,
    /// Set only for a tenant.
    pub allowlist: Option<Allowlist>,
}

impl DesiredContent {
    pub fn checkout(&self) -> Option<&Checkout> {
        if let Content::Git(checkout, _) = &self.content { Some(checkout) } else { None }
    }
}

/// Why it is not known.
#[derive(Clone, Debug, PartialEq)]
pub enum Unresolved {
    Fetching,
    Fault(Fault),
}

pub type DesiredResult = std::result::Result<DesiredContent, Unresolved>;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum ReadError {
    #[error("the source is being fetched")]
    Fetching,
    Fault(#[from] Fault),
    Management(#[from] rudderpost_runtime::Error),
}

/// Whatever this reads wakes the pass when it changes. What was read before `not_before` is read again.
pub async fn of(
    addon: &Addon,
    cluster: &Cluster,
    view: &View,
    sources: &Sources,
    not_before: Option<Instant>,
) -> Result<DesiredResult> {
    let (context, not_before) = (template::context(cluster), sources.refreshed(addon).max(not_before));
    let allowlist = match addon.spec.service_account {
        Some(_) => Some(Allowlist::new(&addon.spec.account(), &view.list_all::<AddonSourceGrant>().await?)),
        None => None,
    };
    match (ContentReader { spec: &addon.spec, allowlist, context, not_before, view, sources }).read(addon.name()).await
    {
        Ok(desired) => Ok(Ok(desired)),
        Err(ReadError::Fetching) => Ok(Err(Unresolved::Fetching)),
        Err(ReadError::Fault(fault)) => Ok(Err(Unresolved::Fault(fault))),
        Err(ReadError::Management(error)) => Err(error),
    }
}

struct ContentReader<'a> {
    spec: &'a AddonSpec,
    allowlist: Option<Allowlist>,
    context: Value,
    not_before: Option<Instant>,
    view: &'a View,
    sources: &'a Sources,
}

type ReadResult<T> = std::result::Result<T, ReadError>;

impl ContentReader<'_> {
    async fn read(&self, name: &str) -> ReadResult<DesiredContent> {
        let (content, format, revision, fingerprint) = self.content().await?;
        let (values, secrets) = self.values().await?;
        let substitutes = self.spec.substitute == Some(true);
        check_fields(self.spec, format)?;
        let context = substitutes.then(|| json!({"cluster": self.context["cluster"], "values": values}));
        let (namespace, release) = (self.spec.target_namespace(), self.spec.release_name.as_deref().unwrap_or(name));
        let digest = digest(json!([fingerprint, namespace, release, self.spec.account(), values, context]));
        let (namespace, release) = (namespace.to_owned(), release.to_owned());
        let allowlist = self.allowlist.clone();
        Ok(DesiredContent {
            revision,
            digest,
            content,
            format,
            namespace,
            release,
            values,
            context,
            secrets,
            allowlist,
        })
    }

    /// With its format, its revision, and what tells it from other content.
    async fn content(&self) -> ReadResult<(Content, Format, String, String)> {
        let source = &self.spec.source;
        if let Some(git) = &source.git {
            let path = template::fill_text(git.path.as_deref().unwrap_or_default(), &self.context)?;
            let credentials = self.credentials(git.credentials_ref.as_ref()).await?;
            let (allowlist, interval) = (self.allowlist.as_ref(), self.spec.interval().unsigned_abs());
            let checkout = self.sources.git(git, credentials, allowlist, interval, self.not_before, &self.view.waker());
            let checkout = checkout.ok_or(ReadError::Fetching)??;
            let path = checkout.locate("", &path).map_err(|fault| fault.about("source.git.path"))?;
            let (format, revision) = (checkout.format(&path), checkout.revision().to_owned());
            let fingerprint = format!("{path}: {}", kustomization::fingerprint(&checkout, &path));
            return Ok((Content::Git(checkout, path), format, revision, fingerprint));
        }
        if let Some(helm) = &source.helm {
            // Also for a chart that is applied already, and so is not fetched again.
            self.allowlist.iter().try_for_each(|allowlist| allowlist.check_source(&helm.location()).map(drop))?;
            let content = Content::Chart(helm.clone(), self.credentials(helm.credentials_ref.as_ref()).await?);
            let fingerprint = format!("{} {} {}", helm.repository, helm.chart, helm.version);
            return Ok((content, Format::Helm, helm.version.clone(), fingerprint));
        }
        let (kind, name) = either(source.config_map.as_ref(), source.secret.as_ref());
        let input = self.required(kind, name).await?;
        let hashes: Vec<_> = input.data.iter().map(|(key, value)| (key, crate::sha256(value))).collect();
        let fingerprint = digest(json!(hashes));
        Ok((Content::Stored(input), Format::Plain, fingerprint[..12].to_owned(), fingerprint))
    }

    /// With the name that the template gives.
    async fn input(&self, kind: ResourceKind, name: &str) -> ReadResult<(String, Option<Arc<Input>>)> {
        let name = template::fill_text(name, &self.context)?;
        // It goes into the path of a request.
        if !name.starts_with(char::is_alphanumeric)
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c))
        {
            return Err(Fault::new("InvalidTemplate", format!("{name:?} is not a valid {kind:?} name")).into());
        }
        let input = self.sources.inputs.read(self.view, kind, &name, self.not_before).await?;
        input.iter().try_for_each(|input| input.admit(&self.spec.account()))?;
        Ok((name, input))
    }

    async fn required(&self, kind: ResourceKind, name: &str) -> ReadResult<Arc<Input>> {
        let (name, input) = self.input(kind, name).await?;
        let advice = "create it in the Addon's namespace";
        Ok(input.ok_or_else(|| Fault::new("InputNotFound", format!("there is no {kind:?} {name}; {advice}")))?)
    }

    async fn credentials(&self, secret: Option<&SecretName>) -> ReadResult<Credentials> {
        Ok(Credentials(match secret {
            Some(secret) => Some(self.required(ResourceKind::Secret, &secret.name).await?),
            None => None,
        }))
    }

    async fn values(&self) -> ReadResult<(Value, Vec<String>)> {
        let (mut values, mut secrets) = (json!({}), Vec::new());
        for from in &self.spec.values_from {
            let (kind, name) = either(from.config_map.as_ref(), from.secret.as_ref());
            let input = match from.optional {
                Some(true) => self.input(kind, name).await?.1,
                _ => Some(self.required(kind, name).await?),
            };
            let Some(input) = input else { continue };
            let file = values_in(&input, from.key.as_deref().unwrap_or("values.yaml"))?;
            if input.is_secret() {
                leaves(&file, &mut secrets);
            }
            merge(&mut values, file);
        }
        let mut own = json!(self.spec.values.clone().unwrap_or_default());
        template::fill(&mut own, &self.context).map_err(|fault| fault.about("values"))?;
        merge(&mut values, own);
        Ok((values, secrets))
    }
}

fn either<'a>(config_map: Option<&'a NameTemplate>, secret: Option<&'a NameTemplate>) -> (ResourceKind, &'a str) {
    let kind = if config_map.is_some() { ResourceKind::ConfigMap } else { ResourceKind::Secret };
    (kind, config_map.or(secret).map_or("", |it| &it.name))
}

/// Only the source shows whether these would have an effect.
fn check_fields(spec: &AddonSpec, format: Format) -> std::result::Result<(), Fault> {
    let (is_chart, substitutes) = (format == Format::Helm, spec.substitute == Some(true));
    let problem = if is_chart && substitutes {
        "substitute is not supported for a Helm chart, which has its own templates; remove substitute"
    } else if !is_chart && spec.release_name.is_some() {
        "the source is not a Helm chart; remove releaseName"
    } else if !is_chart && !substitutes && (spec.values.is_some() || !spec.values_from.is_empty()) {
        "the source is not a Helm chart, so values would have no effect; set substitute, or remove the values"
    } else {
        return Ok(());
    };
    Err(Fault::new("InvalidSpec", problem))
}

fn values_in(input: &Input, key: &str) -> std::result::Result<Value, Fault> {
    let invalid = |problem: &str| Fault::new("InvalidValues", problem);
    let text = input.data.get(key).ok_or_else(|| invalid("there is no such key; add it, or set `key` in valuesFrom"));
    let file = text.and_then(|text| match &manifest::documents(text)?[..] {
        [] => Ok(json!({})),
        [file] if file.is_object() => Ok(file.clone()),
        _ => Err(invalid("values must be one YAML mapping")),
    });
    file.map_err(|fault| fault.about(format_args!("{key} of {}", input.title())))
}

/// As Helm merges files of values. A null stays, to take out the chart's default.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

pub fn leaves(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::String(text) => into.extend([text.clone(), BASE64_STANDARD.encode(text)]),
        Value::Number(number) => into.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| leaves(item, into)),
        Value::Object(fields) => fields.values().for_each(|field| leaves(field, into)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_values_replace_lists_and_merge_mappings() {
        let mut values = json!({"a": {"kept": 1, "list": [1, 2], "default": 1}});
        merge(&mut values, json!({"a": {"list": [3], "default": null}}));
        assert_eq!(values, json!({"a": {"kept": 1, "list": [3], "default": null}}));
    }

    #[test]
    fn a_field_without_an_effect_is_refused() {
        let with_values = AddonSpec { values: Some(Default::default()), ..Default::default() };
        let substituting = AddonSpec { substitute: Some(true), ..with_values.clone() };
        let verdicts = [
            (&with_values, Format::Helm),
            (&with_values, Format::Plain),
            (&substituting, Format::Kustomize),
            (&substituting, Format::Helm),
        ];
        assert_eq!(verdicts.map(|(spec, format)| check_fields(spec, format).is_ok()), [true, false, true, false]);
    }
}
