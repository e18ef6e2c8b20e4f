//! The kinds that a management cluster serves for Cluster API.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ListParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use rudderpost_api::{MetaExt, group, labels};
use rudderpost_ops_management::Target;

use super::object::Movable;

/// clusterctl's inventory describes a management cluster, and stays with it.
const INVENTORY_GROUP: &str = "clusterctl.cluster.x-k8s.io";

pub struct Kind {
    /// In the version in which it is read.
    pub resource: ApiResource,
    served: Vec<String>,
}

pub struct Kinds {
    /// Those of Cluster API and its providers, and then Secrets and ConfigMaps.
    pub namespaced: Vec<Kind>,
    /// Providers' kinds outside namespaces, such as identities, that clusterctl would copy.
    pub global: Vec<ApiResource>,
}

impl Kinds {
    pub async fn discover(target: &Target) -> Result<Self> {
        let listed = Api::<CustomResourceDefinition>::all(target.client.clone()).list(&ListParams::default()).await;
        let mut kinds = Self { namespaced: Vec::new(), global: Vec::new() };
        for crd in listed.with_context(|| format!("cannot list the CRDs of {target}"))?.iter().filter(|it| belongs(it))
        {
            let served = || crd.spec.versions.iter().filter(|version| version.served);
            let Some(read) = served().max_by_key(|version| version.storage) else { continue };
            let kind = GroupVersionKind::gvk(&crd.spec.group, &read.name, &crd.spec.names.kind);
            let resource = ApiResource::from_gvk_with_plural(&kind, &crd.spec.names.plural);
            if crd.spec.scope == "Namespaced" {
                kinds.namespaced.push(Kind { resource, served: served().map(|it| it.name.clone()).collect() });
            } else if crd.label(labels::MOVE).or(crd.label(labels::MOVE_HIERARCHY)).is_some() {
                kinds.global.push(resource);
            }
        }
        for resource in [ApiResource::erase::<Secret>(&()), ApiResource::erase::<ConfigMap>(&())] {
            kinds.namespaced.push(Kind { served: vec![resource.version.clone()], resource });
        }
        Ok(kinds)
    }

    /// `None` unless the object's own version is served.
    pub fn resource_of(&self, object: &DynamicObject) -> Option<ApiResource> {
        let (key, version) = (object.key(), object.api_version().rsplit('/').next()?);
        let kind = self.namespaced.iter().find(|it| it.resource.group == key.group && it.resource.kind == key.kind)?;
        let wanted = GroupVersionKind::gvk(&key.group, version, &key.kind);
        kind.served.contains(&wanted.version).then(|| ApiResource::from_gvk_with_plural(&wanted, &kind.resource.plural))
    }
}

fn belongs(crd: &CustomResourceDefinition) -> bool {
    let name = crd.spec.group.as_str();
    let is_in_family = name == group::CORE || name.strip_suffix(group::CORE).is_some_and(|it| it.ends_with('.'));
    // clusterctl labels the cert-manager that it installs, but as a part of its own.
    let is_providers = crd.label(labels::CLUSTERCTL).is_some() && crd.label(labels::PROVIDER).is_some();
    name != INVENTORY_GROUP && (is_in_family || is_providers)
}
