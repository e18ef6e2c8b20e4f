//! A namespace for tests: the shipped template, brought to rest by a rehearsal of its own.

use jiff::Timestamp;
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigTemplate};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachineSet};
use rudderpost_ops_management::input::Input;
use rudderpost_ops_manifest::Manifest;
use rudderpost_ops_manifest::object::Key;
use rudderpost_runtime::{Object, View};
use rudderpost_ssh::api::{SSHCluster, SSHHost, SSHMachine, SSHMachineTemplate};
use serde_json::{Value, json};

use super::edits::Edit;
use super::rehearse::Clock;
use super::report::Report;
use super::{edits, forecast, rehearse};

pub const PLANE: (&str, &str) = ("KubeadmControlPlane", "demo-control-plane");
pub const WORKERS: (&str, &str) = ("MachineDeployment", "demo-md-0");
pub const WORKER_SERVERS: (&str, &str) = ("SSHMachineTemplate", "demo-md-0");
pub const BALANCER: &str = "127.0.1.1";

pub fn day(number: u8) -> Timestamp {
    format!("2026-01-{number:02}T00:00:00Z").parse().unwrap()
}

fn parse(text: String, lookup: &dyn Fn(&str) -> Option<String>) -> Vec<Edit> {
    let manifest = Manifest::parse(&[Input { name: "test".into(), text }], None, lookup).unwrap();
    manifest.ensure_valid("the test is wrong").unwrap();
    edits::as_written(&manifest, "default").unwrap()
}

pub fn new(object: Value) -> Edit {
    parse(object.to_string(), &|_| None).remove(0)
}

/// Its rollouts need no approval.
pub fn cluster(name: &str, endpoint: &str, control_planes: usize, workers: usize) -> Vec<Edit> {
    let template = include_str!("../../../config/templates/cluster-template.yaml");
    parse(template.replace("replacement: AfterApproval", "replacement: Automatic"), &|variable| match variable {
        "CLUSTER_NAME" => Some(name.into()),
        "KUBERNETES_VERSION" => Some("v1.33.4".into()),
        "CONTROL_PLANE_ENDPOINT_HOST" => Some(endpoint.into()),
        "CONTROL_PLANE_MACHINE_COUNT" => Some(control_planes.to_string()),
        "WORKER_MACHINE_COUNT" => Some(workers.to_string()),
        _ => None,
    })
}

/// `hN` has the address 127.0.0.N.
pub fn hosts(role: &str, numbers: impl IntoIterator<Item = u8>) -> Vec<Edit> {
    let host = |number| {
        let (address, credentials) = (format!("127.0.0.{number}"), json!({"name": "key"}));
        new(json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
            "kind": "SSHHost",
            "metadata": {"name": format!("h{number}"), "labels": {"role": role}},
            "spec": {"address": address, "credentialsRef": credentials, "hostKeyPolicy": "TrustOnFirstUse"},
        }))
    };
    numbers.into_iter().map(host).collect()
}

pub fn all<const N: usize>(parts: [Vec<Edit>; N]) -> Vec<Edit> {
    parts.into_iter().flatten().collect()
}

#[derive(Clone, Default)]
pub struct World(pub Vec<DynamicObject>);

async fn dump<K: Object>(view: &View) -> Vec<Value> {
    view.list_all::<K>().await.unwrap().iter().map(|object| json!(object)).collect()
}

impl World {
    /// Three control planes on h1 to h3, and two workers on h11 and h12.
    pub async fn demo() -> Self {
        Self::of(all([cluster("demo", BALANCER, 3, 2), hosts("control-plane", 1..=3), hosts("worker", 11..=12)])).await
    }

    pub async fn of(edits: Vec<Edit>) -> Self {
        Self::default().after(edits).await
    }

    pub async fn after(&self, edits: Vec<Edit>) -> Self {
        let objects = self.0.iter().cloned().chain(edits.into_iter().map(|edit| edit.after)).collect();
        let mut rehearsal =
            rehearse::register_controllers("default", objects, &Default::default(), day(1)).await.unwrap();
        assert!(rehearsal.play(deadline()).await.unwrap());
        let view = &rehearsal.view();
        let kinds = [
            dump::<Cluster>(view).await,
            dump::<KubeadmControlPlane>(view).await,
            dump::<MachineDeployment>(view).await,
            dump::<MachineSet>(view).await,
            dump::<Machine>(view).await,
            dump::<MachineHealthCheck>(view).await,
            dump::<KubeadmConfig>(view).await,
            dump::<KubeadmConfigTemplate>(view).await,
            dump::<SSHCluster>(view).await,
            dump::<SSHHost>(view).await,
            dump::<SSHMachine>(view).await,
            dump::<SSHMachineTemplate>(view).await,
        ];
        // The next rehearsal would hand the same UIDs out again.
        let text = json!(kinds.concat()).to_string().replace("rehearsed-", &format!("live-{}-", self.0.len()));
        Self(serde_json::from_str(&text).unwrap())
    }

    fn position(&self, (kind, name): (&str, &str)) -> usize {
        self.0.iter().position(|it| it.types.as_ref().unwrap().kind == kind && it.name() == name).unwrap()
    }

    pub fn get(&self, object: (&str, &str)) -> &DynamicObject {
        &self.0[self.position(object)]
    }

    pub fn edit(&self, object: (&str, &str), patch: Value) -> Edit {
        let before = self.get(object).clone();
        let mut json = json!(before);
        json_patch::merge(&mut json, &patch);
        let mut after: DynamicObject = serde_json::from_value(json).unwrap();
        after.metadata.generation = before.metadata.generation.map(|it| it + i64::from(patch.get("spec").is_some()));
        let group = rudderpost_api::meta::group_of(&before.types.as_ref().unwrap().api_version).into();
        let key = Key { group, kind: object.0.into(), namespace: "default".into(), name: object.1.into() };
        Edit { key, before: Some(before), after, is_secret: false }
    }

    pub fn spec(&self, object: (&str, &str), spec: Value) -> Edit {
        self.edit(object, json!({"spec": spec}))
    }

    /// A template like another, under the name `next`.
    pub fn successor(&self, template: (&str, &str), spec: Value) -> Edit {
        let Edit { after, .. } = self.spec(template, spec);
        let (types, metadata) = (after.types.unwrap(), json!({"name": "next"}));
        new(
            json!({"apiVersion": types.api_version, "kind": types.kind, "metadata": metadata, "spec": after.data["spec"]}),
        )
    }

    /// Changes what is there already.
    pub fn set(&mut self, object: (&str, &str), patch: Value) {
        let position = self.position(object);
        self.0[position] = self.edit(object, patch).after;
    }

    pub fn machine_on(&self, host: &str) -> String {
        self.get(("SSHHost", host)).data["spec"]["claim"]["machine"].as_str().unwrap().into()
    }

    pub async fn plan(&self, edits: impl IntoIterator<Item = Edit>) -> Report {
        self.plan_by(edits.into_iter().collect(), deadline()).await.unwrap()
    }

    pub async fn plan_by(&self, edits: Vec<Edit>, deadline: Option<std::time::Instant>) -> anyhow::Result<Report> {
        let mut report = Report::of_edits(&edits);
        forecast::add(&mut report, "default", &self.0, &Vec::from_iter(&edits), Clock { now: day(2), deadline })
            .await?;
        Ok(report)
    }
}

/// Only a rehearsal that never comes to rest should reach it.
fn deadline() -> Option<std::time::Instant> {
    Some(std::time::Instant::now() + std::time::Duration::from_secs(60))
}
