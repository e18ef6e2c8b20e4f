//! What the hosts and the workload clusters say now. Both are reached with the backup's own keys, and only read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::api::{Api, ListParams};
use kube::core::DynamicObject;
use rudderpost_addons::api::ADDON_NAME;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::Purpose;
use rudderpost_ops_management::text;
use rudderpost_ops_providers::host_pool_of;
use rudderpost_provider::hosts::Marker;
use serde::de::DeserializeOwned;

use crate::archive::Archive;
use crate::binding::LiveNode;
use crate::object::{Key, Movable};

const AT_ONCE: usize = 32;
const API_DEADLINE: Duration = Duration::from_secs(20);

/// By name. An error is why it could not be asked.
#[derive(Default)]
pub struct LiveState {
    pub hosts: BTreeMap<String, Result<Marker, String>>,
    pub clusters: BTreeMap<String, Result<Vec<LiveNode>, String>>,
    /// The Addons that have delivered something to a cluster since the backup.
    pub newer_addons: BTreeSet<String>,
}

pub async fn gather(archive: &Archive) -> LiveState {
    let named = |object: &DynamicObject| object.name().to_owned();
    let clusters = stream::iter(archive.objects.iter().filter(|it| it.is::<Cluster>()))
        .map(async |it| (named(it), read_cluster(archive, it).await.map_err(|error| text::explain(&error))));
    let read: BTreeMap<_, _> = clusters.buffer_unordered(AT_ONCE).collect().await;
    let newer_addons = read.values().flatten().flat_map(|(_, addons)| addons.clone()).collect();
    let clusters: BTreeMap<_, _> = read.into_iter().map(|(name, read)| (name, read.map(|(nodes, _)| nodes))).collect();
    let all: Vec<&LiveNode> = clusters.values().flatten().flatten().collect();
    let hosts = stream::iter(archive.objects.iter().filter(|it| it.is_host()))
        .map(async |it| (named(it), read_marker(archive, it, &all).await.map_err(|error| text::explain(&error))));
    let hosts = hosts.buffer_unordered(AT_ONCE).collect().await;
    LiveState { hosts, clusters, newer_addons }
}

/// The parser's message may quote a key.
fn typed<K: DeserializeOwned>(object: &DynamicObject) -> Result<K> {
    let parsed = serde_json::to_value(object).and_then(serde_json::from_value);
    parsed.ok().with_context(|| format!("{} is damaged", object.key()))
}

fn secret(archive: &Archive, name: &str) -> Result<Secret> {
    let key = Key::to::<Secret>(name);
    let found = archive.all().find(|it| it.name() == name && it.key() == key);
    typed(found.with_context(|| format!("the backup has no {key}"))?)
}

async fn read_cluster(archive: &Archive, cluster: &DynamicObject) -> Result<(Vec<LiveNode>, Vec<String>)> {
    let kubeconfig = secret(archive, &Purpose::Kubeconfig.secret_name(cluster.name()))?;
    let client = rudderpost_runtime::client_for(&typed::<Cluster>(cluster)?, &kubeconfig)?;
    let read = async { Ok((nodes(client.clone()).await?, addons_delivered_since(client, archive.taken_at).await?)) };
    tokio::time::timeout(API_DEADLINE, read).await.ok().context("its API server does not answer")?
}

/// An Addon writes its inventory whenever it delivers other content.
async fn addons_delivered_since(client: kube::Client, time: Timestamp) -> Result<Vec<String>> {
    let secrets = Api::<Secret>::namespaced(client, "kube-system");
    let inventories = secrets.list(&ListParams::default().labels(ADDON_NAME)).await?;
    let is_newer = |inventory: &&Secret| {
        let mut writes = inventory.metadata.managed_fields.iter().flatten();
        writes.any(|write| write.time.as_ref().is_some_and(|it| it.0 > time))
    };
    Ok(inventories.iter().filter(is_newer).filter_map(|it| it.label(ADDON_NAME)).map(str::to_owned).collect())
}

async fn nodes(client: kube::Client) -> Result<Vec<LiveNode>> {
    Ok(Api::<Node>::all(client).list(&ListParams::default()).await?.iter().map(LiveNode::of).collect())
}

async fn read_marker(archive: &Archive, host: &DynamicObject, nodes: &[&LiveNode]) -> Result<Marker> {
    let key = host.key();
    let pool = host_pool_of(&key.group, &key.kind).with_context(|| format!("{key} is of no built-in provider"))?;
    let provider_ids: Vec<&str> = nodes.iter().map(|node| node.provider_id.as_str()).collect();
    pool.read_marker(host, &|name| secret(archive, name), &archive.namespace, &provider_ids).await
}
