//! The user's side: creating, editing and deleting clusters, and watching for the result.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Event, watcher};
use kube::{Client, Resource};
use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, MachineDeployment};
use rudderpost_tests::Management;
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub const VERSION: &str = "v1.33.4";
const PLACEHOLDER: &str = "cluster-to-be-named";
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy)]
pub struct Shape {
    pub clusters: usize,
    pub control_planes: usize,
    pub workers: usize,
}

impl Shape {
    pub fn names(self) -> Vec<String> {
        (0..self.clusters).map(|number| format!("c{number:04}")).collect()
    }
}

/// A kind of which each cluster has one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Cluster,
    ControlPlane,
    Workers,
}

impl Part {
    fn resource(self) -> ApiResource {
        match self {
            Self::Cluster => resource::<Cluster>(),
            Self::ControlPlane => resource::<KubeadmControlPlane>(),
            Self::Workers => resource::<MachineDeployment>(),
        }
    }

    fn name(self, cluster: &str) -> String {
        let suffix = match self {
            Self::Cluster => "",
            Self::ControlPlane => "-control-plane",
            Self::Workers => "-md-0",
        };
        format!("{cluster}{suffix}")
    }
}

pub fn resource<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

/// Whether it has all its replicas, available and as its spec asks.
pub fn is_settled(object: &DynamicObject) -> bool {
    let (status, wanted) = (&object.data["status"], &object.data["spec"]["replicas"]);
    status["observedGeneration"].as_i64() == object.metadata.generation
        && ["replicas", "availableReplicas", "upToDateReplicas"].iter().all(|count| status[count] == *wanted)
}

pub fn condition<'a>(object: &'a DynamicObject, type_: &str) -> Option<&'a Value> {
    object.data["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

pub struct Fleet {
    client: Client,
    manifest: String,
    seen: Arc<Mutex<BTreeMap<(Part, String), DynamicObject>>>,
    _watches: JoinSet<()>,
}

impl Fleet {
    pub fn new(management: &Management, shape: Shape) -> Self {
        let generate = format!(
            "generate cluster {PLACEHOLDER} --infrastructure inmemory --kubernetes-version {VERSION} \
             --control-plane-machine-count {} --worker-machine-count {}",
            shape.control_planes, shape.workers
        );
        let manifest = management.rudderpost(generate.split(' ')).ok();
        let mut fleet = Self { client: management.client(), manifest, seen: Arc::default(), _watches: JoinSet::new() };
        for part in [Part::Cluster, Part::ControlPlane, Part::Workers] {
            let (seen, events) = (fleet.seen.clone(), watcher(fleet.api(&part.resource()), Default::default()));
            fleet._watches.spawn(events.default_backoff().for_each(move |event| {
                let mut seen = seen.lock().expect("the lock");
                match event {
                    Ok(Event::Apply(it) | Event::InitApply(it)) => drop(seen.insert((part, it.name().to_owned()), it)),
                    Ok(Event::Delete(it)) => drop(seen.remove(&(part, it.name().to_owned()))),
                    Ok(Event::Init) => seen.retain(|(kind, _), _| *kind != part),
                    Ok(Event::InitDone) | Err(_) => {}
                }
                std::future::ready(())
            }));
        }
        fleet
    }

    pub fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::default_namespaced_with(self.client.clone(), resource)
    }

    /// Each cluster's objects in the order of the template, as by `kubectl create`.
    pub async fn create(&self, clusters: &[String]) {
        let create = async |cluster: &String| {
            let objects = serde_saphyr::from_multiple::<DynamicObject>(&self.manifest.replace(PLACEHOLDER, cluster));
            for object in objects.expect("a manifest") {
                let kind = object.types.as_ref().and_then(|it| GroupVersionKind::try_from(it).ok()).expect("a kind");
                let api = self.api(&ApiResource::from_gvk(&kind));
                insist(async || match api.create(&Default::default(), &object).await {
                    Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
                    other => other.map(drop),
                })
                .await;
            }
        };
        stream::iter(clusters).for_each_concurrent(20, create).await;
    }

    /// An object that is gone is no error. Returns its generation.
    pub async fn patch(&self, resource: &ApiResource, name: &str, patch: &Value) -> Option<i64> {
        let api = self.api(resource);
        insist(async || match api.patch(name, &Default::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            other => other.map(|object| object.metadata.generation),
        })
        .await
    }

    pub async fn delete(&self, resource: &ApiResource, name: &str) {
        let api = self.api(resource);
        insist(async || match api.delete(name, &Default::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            other => other.map(drop),
        })
        .await;
    }

    /// Returns once the watch shows each edit.
    pub async fn edit(&self, part: Part, clusters: &[String], spec: Value) {
        let (resource, patch) = (part.resource(), json!({"spec": spec}));
        let edit = async |cluster: &String| {
            let generation = self.patch(&resource, &part.name(cluster), &patch).await;
            let is_shown = |it: Option<&DynamicObject>| it.and_then(|it| it.metadata.generation) >= generation;
            self.wait(part, std::slice::from_ref(cluster), "the edit", is_shown).await;
        };
        stream::iter(clusters).for_each_concurrent(20, edit).await;
    }

    pub fn holds(&self, part: Part, cluster: &str, test: impl Fn(Option<&DynamicObject>) -> bool) -> bool {
        test(self.seen.lock().expect("the lock").get(&(part, part.name(cluster))))
    }

    pub async fn wait(
        &self,
        part: Part,
        clusters: &[String],
        what: &str,
        test: impl Fn(Option<&DynamicObject>) -> bool,
    ) {
        let began = Instant::now();
        for cluster in clusters {
            while !self.holds(part, cluster, &test) {
                assert!(began.elapsed() < PATIENCE, "gave up waiting for {what} of {}", part.name(cluster));
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }

    pub async fn settled(&self, part: Part, clusters: &[String]) {
        self.wait(part, clusters, "the replicas", |object| object.is_some_and(is_settled)).await;
    }
}

/// Outlasts a restart of the API server.
pub async fn insist<T>(call: impl AsyncFn() -> kube::Result<T>) -> T {
    let began = Instant::now();
    loop {
        match call().await {
            Ok(answer) => return answer,
            Err(kube::Error::Api(status)) if [400, 422].contains(&status.code) => panic!("refused: {status:?}"),
            Err(error) => assert!(began.elapsed() < PATIENCE, "{error}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
