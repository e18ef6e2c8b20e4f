//! The CRDs in the files, whose objects may come in the same run.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::ApiResource;
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, Client};

use super::Manifest;
use super::object::{Object, Resource};

const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);

impl Object {
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Where this CRD has `object` served, if it defines its kind in its version.
    fn defines(&self, object: &Object) -> Option<Resource> {
        let (gvk, spec) = (object.gvk(), self.node.get("spec")?);
        let is_defined = spec.text_at(&["group"])? == gvk.group
            && spec.text_at(&["names", "kind"])? == gvk.kind
            && spec.get("versions")?.items().iter().any(|version| version.text_at(&["name"]) == Some(&gvk.version));
        let api = ApiResource::from_gvk_with_plural(&gvk, spec.text_at(&["names", "plural"])?);
        is_defined.then(|| Resource { api, namespaced: spec.text_at(&["scope"]) == Some("Namespaced") })
    }
}

impl Manifest {
    /// For each object, the index of the CRD in the files that defines it, and where it will be served.
    pub(super) fn definitions(&self) -> Vec<Option<(usize, Resource)>> {
        let crds: Vec<_> = self.objects.iter().enumerate().filter(|(_, object)| object.is_crd()).collect();
        let definition = |object| crds.iter().find_map(|(index, crd)| Some((*index, crd.defines(object)?)));
        self.objects.iter().map(definition).collect()
    }
}

pub async fn wait_until_served(client: &Client, crd: &Object) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let established = await_condition(api, crd.name(), conditions::is_crd_established());
    let seconds = ESTABLISHED_WITHIN.as_secs();
    let overdue = || format!("{crd} is not Established after {seconds} s; see `kubectl describe crd {}`", crd.name());
    tokio::time::timeout(ESTABLISHED_WITHIN, established).await.ok().with_context(overdue)??;
    Ok(())
}
