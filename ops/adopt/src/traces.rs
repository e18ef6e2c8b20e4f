//! Removes what the controllers have written into a workload cluster for their own use.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use rudderpost_addons::api::ADDON_NAME;
use rudderpost_api::annotations::node as keys;
use rudderpost_api::core::OUTDATED_TAINT;
use rudderpost_bootstrap::is_token_of_a_machine;
use rudderpost_ops_hosts::add::concurrently;
use rudderpost_runtime::epoch::EpochRecord;
use serde_json::{Map, Value, json};

use crate::running::SYSTEM_NAMESPACE;

const OUR_PREFIX: &str = "rudderpost.cluster.x-k8s.io/";
const ON_NODES: [&str; 8] = [
    keys::ANNOTATIONS_FROM_MACHINE,
    keys::CLUSTER_NAME,
    keys::CLUSTER_NAMESPACE,
    keys::LABELS_FROM_MACHINE,
    keys::MACHINE,
    keys::OWNER_KIND,
    keys::OWNER_NAME,
    keys::TAINTS_FROM_MACHINE,
];

/// A merge patch for the annotations, unless the object has none of ours.
fn without_ours(object: &impl ResourceExt) -> Option<Value> {
    let ours =
        object.annotations().keys().filter(|key| key.starts_with(OUR_PREFIX) || ON_NODES.contains(&key.as_str()));
    let annotations: Map<String, Value> = ours.map(|key| (key.clone(), Value::Null)).collect();
    (!annotations.is_empty()).then(|| json!({"metadata": {"annotations": annotations}}))
}

/// What add-ons have delivered stays, and so do the labels and taints that Nodes have got from their Machines.
pub async fn remove(client: Client) -> Result<()> {
    let (nodes, params) = (Api::<Node>::all(client.clone()), PatchParams::default());
    let clear = async |node: Node| {
        let Some(mut patch) = without_ours(&node) else { return Ok(()) };
        let mut taints = node.spec.clone().and_then(|spec| spec.taints).unwrap_or_default();
        if taints.extract_if(.., |taint| taint.key == OUTDATED_TAINT).count() > 0 {
            (patch["spec"]["taints"], patch["metadata"]["resourceVersion"]) =
                (json!(taints), json!(node.resource_version()));
        }
        let patched = nodes.patch_metadata(&node.name_any(), &params, &Patch::Merge(patch)).await;
        patched.map(drop).with_context(|| format!("cannot change Node {}", node.name_any()))
    };
    concurrently(nodes.list(&ListParams::default()).await?, clear).await.into_iter().collect::<Result<()>>()?;

    let maps = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    if let Some(patch) = maps.get_opt("kubeadm-config").await?.as_ref().and_then(without_ours) {
        maps.patch_metadata("kubeadm-config", &params, &Patch::Merge(patch)).await?;
    }
    let inventories = ListParams::default().labels(ADDON_NAME).fields("type=addons.cluster.x-k8s.io/inventory");
    let secrets = Api::<Secret>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    secrets.delete_collection(&DeleteParams::default(), &inventories).await?;
    let tokens = secrets.list(&ListParams::default().fields("type=bootstrap.kubernetes.io/token")).await?;
    for token in tokens.iter().filter(|token| is_token_of_a_machine(token)) {
        // One that has expired meanwhile is gone already, which a collection does not mind.
        let named = ListParams::default().fields(&format!("metadata.name={}", token.name_any()));
        secrets.delete_collection(&DeleteParams::default(), &named).await?;
    }
    Ok(EpochRecord::read(client).await?.delete().await?)
}
