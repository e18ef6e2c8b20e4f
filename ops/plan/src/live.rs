//! Reads all of a namespace that the planners look at. That includes no Secret.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::core::{ApiResource, DynamicObject, TypeMeta};
use rudderpost_api::core::{
    Cluster, ClusterClass, ClusterClassSpec, Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet,
};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{contract, group, labels};
use rudderpost_ops_management::Target;
use rudderpost_ops_manifest::kinds::Kinds;
use rudderpost_ops_providers::{Provider, host_pools};
use rudderpost_provider::hosts::PoolKinds;
use serde::Deserialize;

use super::edits::Edit;

const REFERENCES: [&str; 6] = [
    "/spec/infrastructureRef",
    "/spec/controlPlaneRef",
    "/spec/bootstrap/configRef",
    "/spec/template/spec/infrastructureRef",
    "/spec/template/spec/bootstrap/configRef",
    "/spec/machineTemplate/spec/infrastructureRef",
];

fn own_kinds() -> impl Iterator<Item = &'static ApiResource> {
    Kinds::get().resources().map(|resource| &resource.api).filter(|api| api.group.ends_with(group::CORE))
}

fn crd(name: &str, labels: Option<BTreeMap<String, String>>) -> DynamicObject {
    let mut crd = DynamicObject::new(name, &ApiResource::erase::<CustomResourceDefinition>(&()));
    crd.metadata.labels = labels;
    crd
}

/// What references to our own kinds are resolved by. A user who is confined to a namespace could not read the real ones.
pub fn own_crds() -> impl Iterator<Item = DynamicObject> {
    own_kinds().map(|api| {
        let contract = [(labels::CONTRACT_V1BETA2.to_owned(), api.version.clone())];
        crd(&format!("{}.{}", api.plural, api.group), Some(contract.into()))
    })
}

/// The kinds that the objects refer to, and those that would be made from them.
fn referred_to<'a>(objects: impl Iterator<Item = &'a DynamicObject>) -> Vec<ObjectRef> {
    let references = objects.flat_map(|object| {
        let found = REFERENCES.iter().filter_map(|pointer| ObjectRef::deserialize(object.data.pointer(pointer)?).ok());
        let class = super::topologies::reference(object)
            .is::<ClusterClass>()
            .then(|| ClusterClassSpec::deserialize(&object.data["spec"]));
        let templates =
            class.and_then(Result::ok).map(|it| Vec::from_iter(it.template_refs().iter().map(|it| it.unversioned())));
        let of_topology = object.data["spec"]["topology"].is_object().then(|| ObjectRef::to::<ClusterClass>(""));
        found.chain(templates.unwrap_or_default()).chain(of_topology)
    });
    let mut kinds: Vec<ObjectRef> = references.flat_map(|it| [it.clone_named(""), it]).collect();
    for PoolKinds { host, server, cluster, .. } in host_pools().map(|pool| pool.kinds()) {
        let [host, server, cluster] =
            [host, server, cluster].map(|it| ObjectRef { api_group: it.group, kind: it.kind, name: String::new() });
        if kinds.iter().any(|kind| [&server, &cluster].iter().any(|own| own.group_kind() == kind.group_kind())) {
            kinds.extend([host, cluster]);
        }
    }
    kinds
}

pub async fn read(target: &Target, namespace: &str, edits: &[&Edit]) -> Result<Vec<DynamicObject>> {
    let mut wanted = vec![
        ObjectRef::to::<Cluster>(""),
        ObjectRef::to::<MachineDeployment>(""),
        ObjectRef::to::<MachineSet>(""),
        ObjectRef::to::<Machine>(""),
        ObjectRef::to::<MachineHealthCheck>(""),
        ObjectRef::to::<MachinePool>(""),
    ];
    wanted.extend(referred_to(edits.iter().map(|edit| &edit.after)));
    let (mut objects, mut seen) = (Vec::new(), BTreeSet::new());
    loop {
        wanted.retain(|kind| seen.insert(kind.group_kind()));
        if wanted.is_empty() {
            return Ok(objects);
        }
        let found = try_join_all(wanted.iter().map(|kind| read_kind(target, namespace, kind))).await?.concat();
        wanted = referred_to(found.iter());
        objects.extend(found);
    }
}

/// With its CRD, if it is another provider's. Where that is missing, the planners say so.
async fn read_kind(target: &Target, namespace: &str, kind: &ObjectRef) -> Result<Vec<DynamicObject>> {
    if let Some(own) = own_kinds().find(|api| (&api.group, &api.kind) == (&kind.api_group, &kind.kind)) {
        return list(target, namespace, own).await;
    }
    let name = contract::crd_name(kind);
    let found = Api::<CustomResourceDefinition>::all(target.client.clone()).get_metadata_opt(&name).await;
    let Some(found) = found.with_context(|| format!("cannot read CRD {name}"))? else { return Ok(Vec::new()) };
    let labels = found.metadata.labels.unwrap_or_default();
    let mut objects = match contract::resolve(kind, &labels) {
        Some((_, resource)) => list(target, namespace, &resource).await?,
        None => Vec::new(),
    };
    objects.push(crd(&name, Some(labels)));
    Ok(objects)
}

async fn list(target: &Target, namespace: &str, resource: &ApiResource) -> Result<Vec<DynamicObject>> {
    let api = Api::<DynamicObject>::namespaced_with(target.client.clone(), namespace, resource);
    let is_optional = Provider::of_kind(&resource.group, &resource.kind).is_some_and(|it| !it.is_default);
    let listed = match api.list(&Default::default()).await {
        // A provider that has yet to be turned on has no CRDs, and so no objects.
        Err(kube::Error::Api(status)) if status.code == 404 && is_optional => return Ok(Vec::new()),
        // A role that is older than this kind does not name it.
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) && resource.kind == "MachinePool" => {
            return Ok(Vec::new());
        }
        listed => listed.map_err(|error| target.explain(error))?,
    };
    let types = TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() };
    Ok(listed.into_iter().map(|object| DynamicObject { types: Some(types.clone()), ..object }).collect())
}
