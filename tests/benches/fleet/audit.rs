//! Whether a fleet has exactly the objects that it should, and none of them waits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use kube::config::{Config, Kubeconfig};
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigTemplate};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachineSet};
use rudderpost_api::{MetaExt, labels};
use rudderpost_inmemory::api::{InMemoryCluster, InMemoryMachine, InMemoryMachineTemplate};

use crate::fleet::{Fleet, condition, insist, is_settled, resource};

/// The garbage collector deletes 20 objects a second.
const PATIENCE: Duration = Duration::from_secs(600);
/// Four for keys, and the kubeconfig.
const CLUSTER_SECRETS: usize = 5;

/// Panics unless that comes to hold.
pub async fn require(fleet: &Fleet, clusters: &[String]) {
    let began = Instant::now();
    loop {
        let faults = faults(fleet, clusters).await;
        if faults.is_empty() {
            return;
        }
        assert!(began.elapsed() < PATIENCE, "{} faults, such as: {:#?}", faults.len(), &faults[..faults.len().min(30)]);
        if began.elapsed() > PATIENCE / 10 {
            eprintln!("{} faults remain, such as: {}", faults.len(), faults[0]);
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

async fn list(fleet: &Fleet, resource: &ApiResource) -> Vec<DynamicObject> {
    let api = fleet.api(resource);
    insist(async || api.list(&ListParams::default()).await).await.items
}

fn cluster_of(object: &DynamicObject) -> &str {
    object.label(labels::CLUSTER_NAME).or(object.owner_name::<Cluster>()).unwrap_or("no cluster")
}

async fn faults(fleet: &Fleet, clusters: &[String]) -> Vec<String> {
    let (mut faults, mut machines) = (Vec::new(), BTreeMap::<String, usize>::new());
    for kind in [resource::<KubeadmControlPlane>(), resource::<MachineDeployment>()] {
        for group in list(fleet, &kind).await {
            let replicas = group.data["spec"]["replicas"].as_u64().unwrap_or(0) as usize;
            *machines.entry(cluster_of(&group).to_owned()).or_default() += replicas;
            let members = group.data["status"]["etcd"]["members"].as_array().map_or(replicas, Vec::len);
            faults.extend((members != replicas).then(|| format!("{} has {members} etcd members", group.name())));
            faults.extend((!is_settled(&group)).then(|| format!("{} {} has not settled", kind.kind, group.name())));
        }
    }
    // For each cluster: how many per Machine, and how many besides.
    let expected = [
        (resource::<Cluster>(), 0, 1),
        (resource::<InMemoryCluster>(), 0, 1),
        (resource::<InMemoryMachineTemplate>(), 0, 1),
        (resource::<KubeadmConfigTemplate>(), 0, 1),
        (resource::<KubeadmControlPlane>(), 0, 1),
        (resource::<MachineDeployment>(), 0, 1),
        (resource::<MachineSet>(), 0, 1),
        (resource::<MachineHealthCheck>(), 0, 1),
        (resource::<ConfigMap>(), 0, 1),
        (resource::<Machine>(), 1, 0),
        (resource::<KubeadmConfig>(), 1, 0),
        (resource::<InMemoryMachine>(), 1, 0),
        (resource::<Secret>(), 1, CLUSTER_SECRETS),
    ];
    for (kind, each, besides) in expected {
        let mut counts: BTreeMap<&str, usize> = clusters.iter().map(|name| (name.as_str(), 0)).collect();
        let (objects, mut ids) = (list(fleet, &kind).await, BTreeSet::new());
        for object in &objects {
            *counts.entry(cluster_of(object)).or_default() += 1;
            let is_twice = object.data["spec"]["providerID"].as_str().is_some_and(|id| !ids.insert(id));
            let trouble = is_twice.then(|| "has another's ProviderID".to_owned()).or_else(|| trouble(object));
            faults.extend(trouble.map(|trouble| format!("{} {} {trouble}", kind.kind, object.name())));
        }
        for (cluster, count) in counts {
            let is_wanted = clusters.iter().any(|name| name == cluster);
            let wanted = if is_wanted { each * machines.get(cluster).unwrap_or(&0) + besides } else { 0 };
            faults.extend((count != wanted).then(|| format!("{cluster} has {count} {}, not {wanted}", kind.plural)));
        }
    }
    if faults.is_empty() {
        for (cluster, wanted) in machines {
            let count = nodes(fleet, &cluster).await;
            faults.extend((count != Some(wanted)).then(|| format!("{cluster} has {count:?} Nodes, not {wanted}")));
        }
    }
    faults
}

async fn nodes(fleet: &Fleet, cluster: &str) -> Option<usize> {
    let secret = fleet.api(&resource::<Secret>()).get(&format!("{cluster}-kubeconfig")).await.ok()?;
    let kubeconfig = secret.try_parse::<Secret>().ok()?.data?.remove("value")?;
    let kubeconfig = Kubeconfig::from_yaml(str::from_utf8(&kubeconfig.0).ok()?).ok()?;
    let client = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.ok()?.try_into().ok()?;
    Some(Api::<Node>::all(client).list(&ListParams::default()).await.ok()?.items.len())
}

fn trouble(object: &DynamicObject) -> Option<String> {
    let bad = [
        ("Waiting", "True"),
        ("Stalled", "True"),
        ("Paused", "True"),
        ("Available", "False"),
        ("Available", "Unknown"),
    ];
    let found =
        bad.into_iter().find_map(|(type_, status)| condition(object, type_).filter(|it| it["status"] == status));
    found.map(|condition| format!("has {condition}")).or(object.is_deleting().then(|| "is being deleted".into()))
}
