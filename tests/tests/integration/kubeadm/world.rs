//! A cluster named `prod` without hosts. The test plays the infrastructure provider and the kubelets, and the
//! management cluster's own API server stands in as the workload cluster.

use k8s_openapi::api::core::v1::Secret;
use kube::config::Kubeconfig;
use rudderpost_api::Conditioned;
use rudderpost_api::core::Machine;
use rudderpost_tests::{Management, Process, repository};
use serde_json::{Value, json};

pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

pub fn reference(group: &str, kind: &str, name: &str) -> Value {
    json!({"apiGroup": group, "kind": kind, "name": name})
}

pub fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn control_plane(config: Value) -> Value {
    let template = json!({"spec": {"infrastructureRef": reference(INFRASTRUCTURE, "SSHMachineTemplate", "prod")}});
    let spec = json!({"version": "v1.34.3", "machineTemplate": template, "kubeadmConfigSpec": config});
    object("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "prod", spec)
}

pub fn has_reason(object: &impl Conditioned, type_: &str, reason: &str) -> bool {
    object.condition(type_).is_some_and(|condition| condition.reason == reason)
}

pub fn text(secret: &Secret, key: &str) -> String {
    String::from_utf8(secret.data.as_ref().unwrap()[key].0.clone()).unwrap()
}

pub struct World(pub Management);

impl World {
    /// Only core runs.
    pub async fn start(with_control_plane: bool) -> Self {
        let world = Self(Management::with_controllers("core").await);
        let mut spec = json!({
            "controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1},
            "infrastructureRef": reference(INFRASTRUCTURE, "SSHCluster", "prod"),
        });
        if with_control_plane {
            spec["controlPlaneRef"] = reference("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "prod");
        }
        let infrastructure = json!({"controlPlaneEndpoint": spec["controlPlaneEndpoint"]});
        world.apply([
            object(INFRASTRUCTURE, "SSHCluster", "prod", infrastructure),
            object("cluster.x-k8s.io", "Cluster", "prod", spec),
        ]);
        world.set_status("sshcluster/prod", json!({"initialization": {"provisioned": true}}));
        world
    }

    /// A manager for one group, with no rights but those of its role in `config/rbac`.
    pub fn spawn(&self, group: &str, flags: &[&str]) -> Process {
        let role = std::fs::read_to_string(repository().join(format!("config/rbac/{group}.yaml"))).unwrap();
        self.0.apply(&role);
        self.apply([json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": group},
            "roleRef": reference("rbac.authorization.k8s.io", "ClusterRole", &format!("rudderpost-{group}")),
            "subjects": [reference("rbac.authorization.k8s.io", "User", group)],
        })]);
        let mut kubeconfig = Kubeconfig::read_from(self.0.kubeconfig()).unwrap();
        kubeconfig.auth_infos[0].auth_info.as_mut().unwrap().impersonate = Some(group.into());
        let path = self.0.scratch().join(group);
        std::fs::write(&path, json!(kubeconfig).to_string()).unwrap();
        self.0.spawn_manager(&[&["--controllers", group, "--kubeconfig", path.to_str().unwrap()], flags].concat())
    }

    pub fn apply(&self, objects: impl IntoIterator<Item = Value>) {
        self.0.apply(
            &json!({"apiVersion": "v1", "kind": "List", "items": objects.into_iter().collect::<Vec<_>>()}).to_string(),
        );
    }

    pub fn patch(&self, object: &str, patch: Value) {
        self.0.kubectl(["patch", object, "--type=merge", "--patch", &patch.to_string()]).ok();
    }

    pub fn set_status(&self, object: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        self.0.kubectl(["patch", object, "--type=merge", "--subresource=status", "--patch", &patch]).ok();
    }

    /// Points the controllers at an API server that answers, with a kubeconfig of the user's own.
    pub fn connect_workload(&self) {
        let value = std::fs::read_to_string(self.0.kubeconfig()).unwrap();
        let metadata = json!({"name": "prod-kubeconfig", "labels": {"cluster.x-k8s.io/cluster-name": "prod"}});
        self.apply([
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": value}}),
        ]);
    }

    /// A Machine of no owner, with its KubeadmConfig and SSHMachine.
    pub fn machine(name: &str, control_plane: bool, config: Value) -> [Value; 3] {
        let spec = json!({
            "clusterName": "prod",
            "version": "v1.34.3",
            "bootstrap": {"configRef": reference("bootstrap.cluster.x-k8s.io", "KubeadmConfig", name)},
            "infrastructureRef": reference(INFRASTRUCTURE, "SSHMachine", name),
        });
        let mut machine = object("cluster.x-k8s.io", "Machine", name, spec);
        if control_plane {
            machine["metadata"]["labels"] = json!({"cluster.x-k8s.io/control-plane": ""});
        }
        [
            object("bootstrap.cluster.x-k8s.io", "KubeadmConfig", name, config),
            object(INFRASTRUCTURE, "SSHMachine", name, json!({})),
            machine,
        ]
    }

    /// The Secret with a Machine's bootstrap data, once the Machine names it.
    pub async fn data(&self, machine: &str) -> Secret {
        let machine =
            self.0.wait_for::<Machine>(machine, "data", |m| m.spec.bootstrap.data_secret_name.is_some()).await;
        self.0.api().get(&machine.spec.bootstrap.data_secret_name.unwrap()).await.unwrap()
    }

    /// Gives a Machine a server, and a Node of the same name that is NotReady for want of a CNI.
    pub async fn register_node(&self, name: &str) {
        let provider_id = format!("ssh://{name}/1");
        self.patch(&format!("sshmachine/{name}"), json!({"spec": {"providerID": provider_id}}));
        self.set_status(&format!("sshmachine/{name}"), json!({"initialization": {"provisioned": true}}));
        self.apply([json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name},
            "spec": {"providerID": provider_id},
            "status": {"conditions": [{"type": "Ready", "status": "False"}]},
        })]);
        self.0.wait_for::<Machine>(name, "its Node", |machine| machine.node_name().is_some()).await;
    }
}
