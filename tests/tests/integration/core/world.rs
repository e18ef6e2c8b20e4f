use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::Management;
use serde_json::{Value, json};

const GROUP: &str = "infrastructure.cluster.x-k8s.io";

pub fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": GROUP, "kind": kind, "name": name})
}

pub fn core(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn provided(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn machine_spec(server: Value) -> Value {
    json!({"clusterName": "c", "version": "1.33.4", "bootstrap": {"dataSecretName": "own"}, "infrastructureRef": server})
}

/// The MachineDeployment `pool`, with an empty selector as upstream's templates have it.
pub fn deployment(replicas: Option<i32>) -> Value {
    let template = json!({"spec": machine_spec(reference("ToyServerTemplate", "small"))});
    let mut spec = json!({"clusterName": "c", "selector": {"matchLabels": null}, "template": template});
    if let Some(replicas) = replicas {
        spec["replicas"] = json!(replicas);
    }
    core("MachineDeployment", "pool", spec)
}

/// The MachineHealthCheck `h`, for the Machines of `pool`.
pub fn health_check(timeout: i32, more: Value) -> Value {
    let mut spec = json!({
        "clusterName": "c",
        "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "pool"}},
        "checks": {"unhealthyNodeConditions": [{"type": "Ready", "status": "Unknown", "timeoutSeconds": timeout}]},
    });
    json_patch::merge(&mut spec, &more);
    core("MachineHealthCheck", "h", spec)
}

/// They have been so for longer than any timeout.
fn node_conditions(ready: &str) -> Value {
    let states = [("Ready", ready), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")];
    json!(
        states.map(
            |(type_, status)| json!({"type": type_, "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"})
        )
    )
}

pub struct World {
    pub management: Management,
}

impl World {
    pub async fn start() -> Self {
        let world = Self { management: Management::start().await };
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version =
            json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": anything}});
        world.apply(&["ToySite", "ToyPlane", "ToyServer", "ToyServerTemplate", "ToyReboot", "ToyRebootTemplate"].map(|kind| {
            let plural = format!("{}s", kind.to_lowercase());
            json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.{GROUP}"), "labels": {"cluster.x-k8s.io/v1beta2": "v1alpha1"}},
                "spec": {"group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
            })
        }));
        world.kubectl("wait --for=condition=Established crd --all");
        world
    }

    pub fn apply(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.management.kubectl(["apply", "--validate=false", "-f", "-"]).stdin(list.to_string()).ok();
    }

    pub fn kubectl(&self, words: &str) -> String {
        self.management.kubectl(words.split(' ')).ok()
    }

    pub fn patch(&self, object: &str, patch: Value) {
        self.management.kubectl(["patch", "--type=merge", "-p", &patch.to_string()]).args(object.split(' ')).ok();
    }

    /// The names of all objects of a kind.
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.kubectl(&format!("get {kind} -o jsonpath={{.items[*].metadata.name}}"))
            .split_whitespace()
            .map(Into::into)
            .collect()
    }

    pub fn is_deleting(&self, object: &str) -> bool {
        !self.kubectl(&format!("get {object} -o jsonpath={{.metadata.deletionTimestamp}}")).is_empty()
    }

    /// Cluster `c` with a hosted control plane, and the template `small`.
    pub async fn add_cluster(&self) {
        let mut site = provided("ToySite", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}}));
        site["status"] = json!({"initialization": {"provisioned": true}});
        let mut plane = provided("ToyPlane", "c", json!({}));
        plane["status"] =
            json!({"initialization": {"controlPlaneInitialized": true}, "externalManagedControlPlane": true});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "c-kubeconfig", "labels": {"cluster.x-k8s.io/cluster-name": "c"}},
            "stringData": {"value": std::fs::read_to_string(self.management.kubeconfig()).unwrap()},
        });
        let spec =
            json!({"infrastructureRef": reference("ToySite", "c"), "controlPlaneRef": reference("ToyPlane", "c")});
        let template = provided("ToyServerTemplate", "small", json!({"template": {"spec": {"size": "small"}}}));
        self.apply(&[site, plane, kubeconfig, template, core("Cluster", "c", spec)]);
        self.management.wait_for::<Cluster>("c", "available", |cluster| cluster.is_true("Available")).await;
    }

    /// Does the provider's and the kubelet's part for a Machine, whose Node gets the same name.
    pub async fn provision(&self, name: &str) {
        rudderpost_tests::eventually("the server", async || {
            self.names("toyservers").contains(&name.to_owned()).then_some(())
        })
        .await;
        let id = format!("toy://{name}");
        let provisioned = json!({"spec": {"providerID": id}, "status": {"initialization": {"provisioned": true}}});
        self.patch(&format!("toyserver/{name}"), provisioned);
        self.apply(&[json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name},
            "spec": {"providerID": id, "taints": [{"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}]},
            "status": {
                "conditions": node_conditions("True"),
                "nodeInfo": {"kubeletVersion": "v1.33.4"},
            },
        })]);
        self.management.wait_for::<Machine>(name, "available", |machine| machine.is_true("Available")).await;
    }

    pub fn set_node_ready(&self, name: &str, ready: &str) {
        self.patch(
            &format!("node/{name} --subresource=status"),
            json!({"status": {"conditions": node_conditions(ready)}}),
        );
    }

    /// Cluster `c` and the deployment `pool`; returns the names of its Machines once they are available.
    pub async fn add_pool(&self, replicas: usize) -> Vec<String> {
        self.add_cluster().await;
        self.apply(&[deployment(Some(replicas as i32))]);
        let names = self.machines(replicas).await;
        for name in &names {
            self.provision(name).await;
        }
        names
    }

    /// The name of the one Machine that is not among `known`, once there is one.
    pub async fn newcomer(&self, known: &[String]) -> String {
        let others = || self.names("machines").into_iter().filter(|name| !known.contains(name)).collect::<Vec<_>>();
        let mut found =
            rudderpost_tests::eventually("a new Machine", async || Some(others()).filter(|it| !it.is_empty())).await;
        assert_eq!(found.len(), 1, "{found:?}");
        found.remove(0)
    }

    /// The names of the Machines, once there are exactly that many.
    pub async fn machines(&self, count: usize) -> Vec<String> {
        let machines =
            self.management.wait_for_list::<Machine>(&format!("{count} of them"), |all| all.len() == count).await;
        machines.iter().map(|machine| machine.name().to_owned()).collect()
    }
}

/// Whether a condition is there, and its reason or message holds `text`.
pub fn says(object: &impl Conditioned, type_: &str, text: &str) -> bool {
    object.condition(type_).is_some_and(|condition| condition.reason == text || condition.message.contains(text))
}
