//! A management cluster whose controllers run under their shipped roles, and a cloud behind a [`Front`]. No VM boots, so
//! the test plays the kubelets, and the management cluster's own API server stands in as the workload cluster.

use std::path::PathBuf;
use std::time::Duration;

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use rudderpost_api::core::Machine;
use rudderpost_api::{MetaExt, group};
use rudderpost_tests::{Management, Process, eventually, within};
use serde_json::{Value, json};

use super::front::Front;

pub const VERSION: &str = "v1.34.3";
/// In every Machine's bootstrap data.
pub const CANARY: &str = "canary-in-the-bootstrap-data";
const PENDING: &str = "rudderpost.cluster.x-k8s.io/pending";

pub struct Cloud {
    pub name: &'static str,
    /// How its kinds' names begin.
    pub kind: &'static str,
    /// For `generate cluster`.
    pub flags: &'static str,
    pub variables: &'static [(&'static str, &'static str)],
    pub provider_id: &'static str,
}

pub struct World {
    pub cloud: Cloud,
    pub front: Front,
    pub setup: Value,
    pub provider: Process,
    /// What the providers that have been killed have logged.
    pub logs: String,
    _others: Process,
    account: PathBuf,
    pub management: Management,
}

pub fn list(objects: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)}).to_string()
}

pub fn secret(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// The reason and the message.
pub fn condition<'a>(object: &'a Value, type_: &str) -> (&'a str, &'a str) {
    let found = object["status"]["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == type_);
    found.map_or(("", ""), |it| (it["reason"].as_str().unwrap(), it["message"].as_str().unwrap_or_default()))
}

fn spawn(management: &Management, controllers: &str, account: &std::path::Path, verbosity: &str) -> Process {
    management.spawn_manager(&[
        "--controllers",
        controllers,
        "--kubeconfig",
        account.to_str().unwrap(),
        "-v",
        verbosity,
    ])
}

impl World {
    pub async fn start(cloud: Cloud, front: Front) -> Self {
        let management = Management::start().await;
        management.rudderpost(["init", "--crds-only", "--infrastructure", cloud.name]).ok();
        let (others, account) = ("core,bootstrap,controlplane", management.kubeconfig_for(cloud.name));
        Self {
            _others: spawn(&management, others, &management.kubeconfig_for(others), "2"),
            provider: spawn(&management, cloud.name, &account, "10"),
            setup: front.control("setup", "").await,
            logs: String::new(),
            cloud,
            front,
            account,
            management,
        }
    }

    pub fn kill_provider(&mut self) {
        self.logs += &self.provider.kill().stderr;
    }

    pub fn restart_provider(&mut self) {
        self.provider = spawn(&self.management, self.cloud.name, &self.account, "10");
    }

    /// The objects of the cloud's template, with the front trusted and polled quickly.
    pub fn generate(&self, name: &str) -> Vec<Value> {
        let mut generate = self.management.rudderpost(["generate", "cluster", name, "-i", self.cloud.name]);
        let variables =
            self.setup["variables"].as_object().unwrap().iter().map(|(name, it)| (name.as_str(), it.as_str().unwrap()));
        for (name, value) in variables.chain(self.cloud.variables.iter().copied()) {
            generate = generate.env(name, value);
        }
        let text = generate.args(["--kubernetes-version", VERSION]).args(self.cloud.flags.split(' ')).ok();
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        let site = objects.iter_mut().find(|it| it["kind"] == self.kind("Cluster")).unwrap();
        json_patch::merge(&mut site["spec"], &json!({"caBundle": self.front.authority, "pollIntervalSeconds": 1}));
        self.setup.get("cluster").into_iter().for_each(|more| json_patch::merge(&mut site["spec"], more));
        objects
    }

    /// `suffix` is `Cluster`, `Machine` or `MachineTemplate`.
    pub fn kind(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.cloud.kind)
    }

    fn api(&self, suffix: &str) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk(group::CLOUDS, "v1beta2", &self.kind(suffix));
        Api::default_namespaced_with(self.management.client(), &ApiResource::from_gvk(&kind))
    }

    /// Null if there is none.
    pub async fn get(&self, suffix: &str, name: &str) -> Value {
        json!(self.api(suffix).get_opt(name).await.unwrap())
    }

    pub async fn patch(&self, suffix: &str, name: &str, patch: Value) -> kube::Result<()> {
        self.api(suffix).patch(name, &Default::default(), &Patch::Merge(patch)).await.map(drop)
    }

    /// The condition's message, once it has that reason.
    pub async fn wait_for(&self, suffix: &str, name: &str, (type_, reason): (&str, &str)) -> String {
        let check = async || {
            self.front.control("check", "").await;
            let object = self.get(suffix, name).await;
            Some(condition(&object, type_)).filter(|found| found.0 == reason).map(|found| found.1.to_owned())
        };
        eventually(&format!("{name} to have {type_} with {reason}"), check).await
    }

    pub async fn state(&self) -> Value {
        self.front.control("state", "").await
    }

    pub async fn vms(&self, name: &str) -> Vec<Value> {
        self.state().await["vms"].as_array().unwrap().iter().filter(|vm| vm["name"] == name).cloned().collect()
    }

    /// A Machine of the Cluster `prod` that has no owner, with a KubeadmConfig and the template's settings.
    pub fn add_machine(&self, name: &str, is_control_plane: bool, files: &str) {
        self.add_machine_with(name, is_control_plane, files, json!({}));
    }

    /// `files` is their content, and `change` a merge patch for the settings.
    pub fn add_machine_with(&self, name: &str, is_control_plane: bool, files: &str, change: Value) {
        let template = self.generate("prod").into_iter().find(|it| it["kind"] == self.kind("MachineTemplate")).unwrap();
        let mut settings = template["spec"]["template"]["spec"].clone();
        json_patch::merge(&mut settings, &change);
        let object = |group: &str, kind: &str, spec: Value| {
            let mut labels = json!({});
            if is_control_plane {
                labels[rudderpost_api::labels::CONTROL_PLANE] = json!("");
            }
            json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec})
        };
        let machine = json!({
            "clusterName": "prod",
            "version": VERSION,
            "bootstrap": {"configRef": {"apiGroup": group::BOOTSTRAP, "kind": "KubeadmConfig", "name": name}},
            "infrastructureRef": {"apiGroup": group::CLOUDS, "kind": self.kind("Machine"), "name": name},
        });
        let config = json!({
            "preKubeadmCommands": [format!("echo {CANARY} {{{{ local_hostname }}}} '</x>&\"'")],
            "files": Vec::from_iter(files.as_bytes().chunks(10000).enumerate().map(|(index, part)| {
                json!({"path": format!("/etc/part{index}"), "content": str::from_utf8(part).unwrap()})
            })),
        });
        let objects = [
            object(group::BOOTSTRAP, "KubeadmConfig", config),
            object(group::CLOUDS, &self.kind("Machine"), settings),
            object(group::CORE, "Machine", machine),
        ];
        self.management.kubectl(["create", "-f", "-"]).stdin(list(objects).replace(r#""files":[],"#, "")).ok();
    }

    /// As a kubelet without a provider ID would.
    pub fn register_node(&self, name: &str, kubelet: &str) {
        let status =
            json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": kubelet}});
        self.management.apply(
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}).to_string(),
        );
    }

    /// Stands for the two minutes after which a request without an answer can no longer land. None must be on its way.
    pub async fn let_doubts_pass(&self) {
        for suffix in ["Cluster", "Machine"] {
            for object in self.api(suffix).list(&Default::default()).await.unwrap() {
                if condition(&json!(object), "Waiting").0 == "RequestInDoubt" && object.annotation(PENDING).is_some() {
                    let past = json!({"format": 1, "until": "2020-01-01T00:00:00Z"}).to_string();
                    let metadata =
                        json!({"resourceVersion": object.metadata.resource_version, "annotations": {PENDING: past}});
                    let _ = self.patch(suffix, object.name(), json!({"metadata": metadata})).await;
                }
            }
        }
    }

    /// Its one VM, once the Machine has the ProviderID of that.
    pub async fn provisioned(&self, name: &str) -> Value {
        let check = async || {
            self.let_doubts_pass().await;
            self.front.control("check", "").await;
            self.management.api::<Machine>().get(name).await.unwrap().spec.provider_id
        };
        let provider_id = within(Duration::from_secs(400), &format!("the ProviderID of {name}"), check).await;
        let mut vms = self.vms(name).await;
        vms.retain(|vm| !vm["userData"].as_str().unwrap_or_default().is_empty());
        let [vm] = &vms[..] else { panic!("{name} has {} VMs", vms.len()) };
        assert_eq!(provider_id.as_str(), format!("{}{}", self.cloud.provider_id, vm["id"].as_str().unwrap()));
        assert_eq!((&vm["running"], &vm["cpus"], &vm["memoryMiB"]), (&json!(true), &json!(2), &json!(4096)));
        vm.clone()
    }

    pub fn begin_deleting(&self, name: &str) {
        self.management.kubectl(["delete", "machine", name, "--wait=false", "--ignore-not-found"]).ok();
    }

    pub async fn delete(&self, name: &str) {
        self.begin_deleting(name);
        let is_gone = async || {
            self.let_doubts_pass().await;
            self.management.api::<Machine>().get_opt(name).await.unwrap().is_none().then_some(())
        };
        eventually(&format!("{name} to be gone"), is_gone).await;
    }

    /// The names of all VMs, and all else that is in the cloud.
    pub async fn inventory(&self) -> Vec<String> {
        let state = self.state().await;
        let all = |key: &str| state[key].as_array().cloned().unwrap_or_default();
        let names = all("vms").into_iter().map(|vm| vm["name"].clone()).chain(all("parts")).chain(all("endpoint"));
        let mut names: Vec<_> = names.map(|name| name.as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }
}
