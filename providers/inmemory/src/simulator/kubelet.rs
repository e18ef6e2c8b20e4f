//! The objects that kubeadm and the kubelets would write.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_runtime::secret_value;
use serde::Deserialize;
use serde_json::{Value, json};

use super::store::{CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, Key, NAMESPACES, NODES, PODS, SECRETS, Store};
use super::{Health, Server};

const SYSTEM: &str = "kube-system";
const COMPONENTS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// As `kubeadm init`.
pub fn initialize(store: &mut Store, Server { version, .. }: &Server) {
    for name in ["default", SYSTEM] {
        store.put(&Key::new(NAMESPACES, "", name), json!({}));
    }
    let configuration =
        json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": version});
    let data = json!({"data": {"ClusterConfiguration": configuration.to_string()}});
    store.put(&Key::new(CONFIG_MAPS, SYSTEM, "kubeadm-config"), data);
    for (kind, name, tag) in [(DAEMON_SETS, "kube-proxy", version.as_str()), (DEPLOYMENTS, "coredns", "v1.0.0")] {
        let pod = json!({"containers": [{"name": name, "image": format!("inmemory.invalid/{name}:{tag}")}]});
        store.put(&Key::new(kind, SYSTEM, name), json!({"spec": {"selector": {}, "template": {"spec": pod}}}));
    }
}

fn node(server: &Server) -> Key {
    Key::new(NODES, "", &server.name)
}

fn static_pod(server: &Server, component: &str) -> Key {
    Key::new(PODS, SYSTEM, &format!("{component}-{}", server.name))
}

pub fn register(store: &mut Store, server: &Server, has_etcd: bool) {
    let mut labels = json!({"kubernetes.io/hostname": server.name});
    if server.is_control_plane {
        labels["node-role.kubernetes.io/control-plane"] = json!("");
        for component in &COMPONENTS[usize::from(!has_etcd)..] {
            let labels = json!({"component": component, "tier": "control-plane"});
            let pod = json!({
                "metadata": {"labels": labels, "annotations": {"kubernetes.io/config.mirror": "simulated"}},
                "spec": {"nodeName": server.name, "containers": [{"name": component}]},
                "status": pod_status(true),
            });
            store.put(&static_pod(server, component), pod);
        }
    }
    let system = json!({
        "architecture": "amd64",
        "bootID": "simulated",
        "containerRuntimeVersion": "simulated",
        "kernelVersion": "simulated",
        "kubeProxyVersion": "",
        "kubeletVersion": server.version,
        "machineID": "simulated",
        "operatingSystem": "linux",
        "osImage": "simulated",
        "systemUUID": "simulated",
    });
    let status = json!({"nodeInfo": system, "conditions": conditions(server.health)});
    let spec = json!({"providerID": server.provider_id});
    store.put(&node(server), json!({"metadata": {"labels": labels}, "spec": spec, "status": status}));
}

pub fn is_registered(store: &Store, server: &Server) -> bool {
    store.get(&node(server)).is_some()
}

pub fn report(store: &mut Store, server: &Server) {
    store.merge(&node(server), &json!({"status": {"conditions": conditions(server.health)}}));
}

/// A silent kubelet leaves them as they last were. Without its member, a server's etcd and API server end.
pub fn report_static_pods(store: &mut Store, server: &Server, is_member: bool) {
    for component in COMPONENTS[..2].iter().filter(|_| server.health != Health::Off) {
        store.merge(&static_pod(server, component), &json!({"status": pod_status(is_member)}));
    }
}

fn pod_status(is_ready: bool) -> Value {
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]})
}

fn conditions(health: Health) -> Value {
    let (ready, pressure, reason, message) = match health {
        Health::Ready => ("True", "False", "KubeletReady", "The simulated kubelet is ready"),
        Health::NotReady => ("False", "False", "KubeletNotReady", "The InMemoryMachine has spec.fault NodeNotReady"),
        Health::Off => ("Unknown", "Unknown", "NodeStatusUnknown", "The InMemoryMachine is powered off or deleted"),
    };
    let now = format!("{:.0}", Timestamp::now());
    let pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"]
        .map(|type_| json!({"type": type_, "status": pressure, "lastTransitionTime": now}));
    let ready =
        json!({"type": "Ready", "status": ready, "reason": reason, "message": message, "lastTransitionTime": now});
    pressures.into_iter().chain([ready]).collect()
}

/// As kube-controller-manager's token cleaner.
pub fn remove_expired_tokens(store: &mut Store, now: Timestamp) {
    let expiry = |object: &Value| {
        let secret = Secret::deserialize(object).ok()?;
        str::from_utf8(secret_value(&secret, "expiration")?).ok()?.parse::<Timestamp>().ok()
    };
    store.remove_all(SECRETS, |object| {
        object["type"] == "bootstrap.kubernetes.io/token" && expiry(object).is_some_and(|expiry| expiry < now)
    });
}
