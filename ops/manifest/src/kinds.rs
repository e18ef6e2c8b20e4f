//! The kinds that can be checked without a cluster: ours, and the built-in ones that manifests often include.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{ApiResource, GroupVersionKind};
use rudderpost_manifest::Path;
use rudderpost_ops_providers::Provider;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::finding::{Finding, closest};
use super::object::{Object, Resource};
use super::schema;

struct Kind {
    resource: Resource,
    schema: Value,
}

pub struct Kinds {
    known: Vec<Kind>,
    /// For every other kind: only the metadata is described.
    other: Value,
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn built_in<K: kube::Resource<DynamicType = ()> + JsonSchema>(namespaced: bool) -> Kind {
    Kind { resource: Resource { api: ApiResource::erase::<K>(&()), namespaced }, schema: schema_of::<K>() }
}

impl Kinds {
    pub fn get() -> &'static Self {
        static KINDS: LazyLock<Kinds> =
            LazyLock::new(|| Kinds::new(Provider::all().flat_map(|provider| provider.labelled_crds()).collect()));
        &KINDS
    }

    fn new(crds: Vec<CustomResourceDefinition>) -> Self {
        let metadata = schema_of::<ObjectMeta>();
        let mut known = vec![built_in::<Secret>(true), built_in::<ConfigMap>(true), built_in::<Namespace>(false)];
        for spec in crds.into_iter().map(|crd| crd.spec) {
            for version in spec.versions {
                let mut schema = json!(version.schema.and_then(|schema| schema.open_api_v3_schema));
                schema["properties"]["apiVersion"] = json!({"type": "string"});
                schema["properties"]["kind"] = json!({"type": "string"});
                schema["properties"]["metadata"] = metadata.clone();
                let gvk = GroupVersionKind::gvk(&spec.group, &version.name, &spec.names.kind);
                let api = ApiResource::from_gvk_with_plural(&gvk, &spec.names.plural);
                known.push(Kind { resource: Resource { api, namespaced: spec.scope == "Namespaced" }, schema });
            }
        }
        let other = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"metadata": metadata}});
        Self { known, other }
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.known.iter().map(|kind| &kind.resource)
    }

    fn find(&self, gvk: &GroupVersionKind) -> Option<&Kind> {
        self.known.iter().find(|kind| (&kind.resource.api.group, &kind.resource.api.kind) == (&gvk.group, &gvk.kind))
    }

    /// Decides which of the object's values are text, and reports nothing. Another version's schema serves for that.
    pub fn resolve_types(&self, object: &mut Object) {
        let schema = self.find(&object.gvk()).map_or(&self.other, |kind| &kind.schema);
        schema::check(&mut object.node, schema, true);
    }

    /// Checks the object's fields, and sets its resource if its kind is known here.
    pub fn check(&self, object: &mut Object) -> Vec<Finding> {
        let gvk = object.gvk();
        let kind = self.find(&gvk);
        let schema = match kind {
            Some(kind) if kind.resource.api.version != gvk.version => {
                return vec![object.finding(&Path::parse("apiVersion"), wrong_version(object, &kind.resource.api))];
            }
            Some(kind) => &kind.schema,
            None => &self.other,
        };
        object.resource = kind.map(|kind| kind.resource.clone());
        let secret = object.is_secret();
        let problems = schema::check(&mut object.node, schema, secret);
        problems.into_iter().map(|(path, problem)| object.finding(&path, problem)).collect()
    }
}

fn wrong_version(object: &Object, served: &ApiResource) -> String {
    let advice = match rudderpost_convert::new_api_version(object.api_version(), object.kind()) {
        Some(new) if new == served.api_version => {
            ". The versions have different fields, so run `rudderpost convert FILE`"
        }
        _ => "",
    };
    format!("{} is not served; use {}{advice}", object.api_version(), served.api_version)
}

/// Why none of `served` is the object's kind, and the nearest that is.
pub fn unknown<'a>(object: &Object, served: impl Iterator<Item = &'a ApiResource>) -> Finding {
    let served: Vec<_> = served.collect();
    let group = object.gvk().group;
    let same_kind = served.iter().filter(|api| api.kind == object.kind());
    if let Some(api) = same_kind.min_by_key(|api| strsim::levenshtein(&api.group, &group)) {
        return object.finding(&Path::parse("apiVersion"), wrong_version(object, api));
    }
    let advice = match closest(object.kind(), served.iter().map(|api| api.kind.as_str())) {
        Some(kind) => format!("did you mean {kind}?"),
        None => "if it belongs to another provider, install that provider in the management cluster first".to_owned(),
    };
    object.finding(&Path::parse("kind"), format!("unknown kind in {}; {advice}", object.api_version()))
}
