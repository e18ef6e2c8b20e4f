use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::api::{Api, DynamicObject, Patch, PatchParams};
use kube::core::{ApiResource, GroupVersionKind};
use rudderpost_api::condition::{AVAILABLE, STALLED, UP_TO_DATE, WAITING};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Machine, MachineDeployment, MachineSet};
use rudderpost_api::operation::{LAST_UPDATE, OPERATION, Operation, Stage};
use rudderpost_api::{Conditioned, MetaExt, group};
use rudderpost_tests::{Kind, eventually};
use serde_json::{Value, json};

use crate::core::world::{World, deployment};

/// What has happened to the Machines, or would.
#[derive(Debug, Default, PartialEq)]
pub struct Effect {
    pub gone: BTreeSet<String>,
    pub updated: BTreeSet<String>,
    pub new: usize,
}

impl Effect {
    fn planned(plan: &Value) -> Self {
        let mut effect = Self::default();
        for change in plan["owners"].as_array().unwrap().iter().flat_map(|it| it["changes"].as_array().unwrap()) {
            assert_eq!(change["state"], "Proceeds", "{plan:#}");
            let (action, name) = (change["action"].as_str().unwrap(), change["machine"].as_str().map(str::to_owned));
            effect.new += usize::from(["Create", "Replace"].contains(&action));
            effect.gone.extend(name.clone().filter(|_| ["Delete", "Replace"].contains(&action)));
            effect.updated.extend(name.filter(|_| action == "Update"));
        }
        effect
    }
}

/// Without the null in its selector, which `up` would drop and kubectl does not.
pub fn pool(replicas: i32) -> Value {
    let mut pool = deployment(Some(replicas));
    pool["spec"]["selector"] = json!({});
    pool
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn is_settled(owner: &(impl Conditioned + MetaExt)) -> bool {
    owner.observed_generation() == owner.object_meta().generation && !owner.is_true(WAITING) && !owner.is_true(STALLED)
}

impl World {
    pub async fn all<K: Kind>(&self) -> Vec<K> {
        self.management.api::<K>().list(&Default::default()).await.unwrap().items
    }

    /// The plan and its exit code.
    pub fn plan(&self, file: &[Value]) -> (Value, i32) {
        let command = self.management.rudderpost(["plan", "-f", "-", "-o", "json", "--detailed-exitcode"]);
        let output = command.stdin(list(file)).run();
        (serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")), output.code.unwrap())
    }

    /// As `up` does, which would then wait for the whole cluster.
    pub fn apply_as_up(&self, file: &[Value]) {
        let flags = ["--server-side", "--force-conflicts", "--field-manager=rudderpost-up", "--validate=false"];
        self.management.kubectl(["apply", "-f", "-"]).args(flags).stdin(list(file)).ok();
    }

    /// Each Machine, with the ID of its last update.
    pub async fn census(&self) -> BTreeMap<String, Option<String>> {
        let machines = self.all::<Machine>().await;
        machines.iter().map(|it| (it.name().into(), it.annotation(LAST_UPDATE).map(str::to_owned))).collect()
    }

    /// Plans, applies, and requires that just what was planned happens. Returns the plan, and how many Machines it
    /// creates, replaces, updates and deletes.
    pub async fn plan_and_apply(&self, file: &[Value]) -> (Value, [u64; 4]) {
        let before = self.census().await;
        let (plan, code) = self.plan(file);
        assert_eq!(code, 2, "{plan:#}");
        self.apply_as_up(file);
        eventually("all to be at rest", async || {
            self.play_provider().await;
            self.is_at_rest().await.then_some(())
        })
        .await;
        let after = self.census().await;
        let is_updated = |name: &&String| after.get(*name).is_some_and(|update| *update != before[*name]);
        let happened = Effect {
            gone: before.keys().filter(|name| !after.contains_key(*name)).cloned().collect(),
            updated: before.keys().filter(is_updated).cloned().collect(),
            new: after.keys().filter(|name| !before.contains_key(*name)).count(),
        };
        assert_eq!(Effect::planned(&plan), happened, "{plan:#}");
        let counts = ["create", "replace", "update", "delete"].map(|it| plan["summary"][it].as_u64().unwrap());
        (plan, counts)
    }

    pub async fn is_at_rest(&self) -> bool {
        let (planes, deployments) = (self.all::<KubeadmControlPlane>().await, self.all::<MachineDeployment>().await);
        let sizes = planes.iter().map(|it| it.spec.replicas).chain(deployments.iter().map(|it| it.spec.replicas));
        let (wanted, machines) = (sizes.sum::<Option<i32>>(), self.all::<Machine>().await);
        let serves =
            |it: &Machine| it.is_true(AVAILABLE) && it.is_true(UP_TO_DATE) && !it.has_operation() && !it.is_deleting();
        planes.iter().all(is_settled)
            && deployments.iter().all(is_settled)
            && self.all::<MachineSet>().await.len() == deployments.len()
            && wanted == Some(machines.len() as i32)
            && machines.iter().all(serves)
    }

    /// Gives each Machine that has its data a server and a Node, and lets each update succeed.
    async fn play_provider(&self) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group::INFRASTRUCTURE, "v1alpha1", "ToyServer"));
        let servers = Api::<DynamicObject>::default_namespaced_with(self.management.client(), &resource);
        let (nodes, params) = (Api::<Node>::all(self.management.client()), PatchParams::default());
        let machines = self.all::<Machine>().await;
        for machine in machines.iter().filter(|it| it.spec.bootstrap.data().is_some() && !it.is_deleting()) {
            let name = machine.name();
            let Some(server) = servers.get_opt(name).await.unwrap() else { continue };
            let patch = if server.data["spec"]["providerID"].is_null() {
                self.register(machine).await;
                let status = json!({"initialization": {"provisioned": true}, "operations": ["Update"]});
                json!({"spec": {"providerID": format!("toy://{name}")}, "status": status})
            } else if let Some((update, operation)) = machine.operation().and_then(|it| Some((it.update.clone()?, it)))
            {
                let is_cleared = !machine.is_control_plane() || operation.cleared_until.is_some();
                let state = if operation.stage == Stage::Running && is_cleared {
                    let info = json!({"status": {"nodeInfo": {"kubeletVersion": update.version}}});
                    nodes.patch_status(name, &params, &Patch::Merge(info)).await.unwrap();
                    "Succeeded"
                } else {
                    self.ask_for_clearance(machine).await;
                    "Prepared"
                };
                json!({"status": {"update": {"id": operation.id, "state": state}}})
            } else {
                continue;
            };
            servers.patch(name, &params, &Patch::Merge(patch)).await.unwrap();
        }
    }

    async fn ask_for_clearance(&self, machine: &Machine) {
        let Some(operation) = machine.operation().filter(|it| it.stage == Stage::Running && !it.asks) else { return };
        let annotations = json!({OPERATION: json!(Operation { asks: true, ..operation }).to_string()});
        let patch =
            json!({"metadata": {"resourceVersion": machine.metadata.resource_version, "annotations": annotations}});
        // After a conflict the next round asks again.
        let asked =
            self.management.api::<Machine>().patch(machine.name(), &Default::default(), &Patch::Merge(patch)).await;
        assert!(asked.is_ok() || matches!(&asked, Err(kube::Error::Api(it)) if it.code == 409), "{asked:?}");
    }

    /// What kubeadm and the kubelet leave in a cluster.
    async fn register(&self, machine: &Machine) {
        let (client, name) = (self.management.client(), machine.name());
        let states =
            [("Ready", "True"), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")];
        let conditions = states.map(|(type_, status)| json!({"type": type_, "status": status}));
        let status = json!({"conditions": conditions, "nodeInfo": {"kubeletVersion": machine.spec.version}});
        let node =
            json!({"metadata": {"name": name}, "spec": {"providerID": format!("toy://{name}")}, "status": status});
        Api::<Node>::all(client.clone())
            .create(&Default::default(), &serde_json::from_value(node).unwrap())
            .await
            .unwrap();
        if !machine.is_control_plane() {
            return;
        }
        let pods = Api::<Pod>::namespaced(client.clone(), "kube-system");
        for component in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
            let name = format!("{component}-{name}");
            let spec = json!({"containers": [{"name": component, "image": "lab.invalid/none"}]});
            let pod = json!({"metadata": {"name": name, "labels": {"tier": "control-plane"}}, "spec": spec});
            pods.create(&Default::default(), &serde_json::from_value(pod).unwrap()).await.unwrap();
            let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            pods.patch_status(&name, &Default::default(), &Patch::Merge(ready)).await.unwrap();
        }
        let maps = Api::<ConfigMap>::namespaced(client, "kube-system");
        if maps.get_opt("kubeadm-config").await.unwrap().is_none() {
            let map = json!({"metadata": {"name": "kubeadm-config"}, "data": {"ClusterConfiguration": "{}"}});
            maps.create(&Default::default(), &serde_json::from_value(map).unwrap()).await.unwrap();
        }
    }
}
