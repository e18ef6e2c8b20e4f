use kube::core::DynamicObject;
use serde_json::{Value, json};

pub fn api_version(kind: &str) -> &'static str {
    match kind {
        "Secret" | "ConfigMap" => "v1",
        "KubeadmControlPlane" => "controlplane.cluster.x-k8s.io/v1beta2",
        "Addon" => "addons.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with("Kubeadm") => "bootstrap.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with("SSH") => "infrastructure.cluster.x-k8s.io/v1beta2",
        _ => "cluster.x-k8s.io/v1beta2",
    }
}

pub fn object(kind: &str, name: &str, mut rest: Value) -> DynamicObject {
    json_patch::merge(&mut rest, &json!({"apiVersion": api_version(kind), "kind": kind, "metadata": {"name": name}}));
    serde_json::from_value(rest).unwrap()
}

pub fn owned(mut object: DynamicObject, kind: &str, name: &str) -> DynamicObject {
    let owner = json!({"apiVersion": api_version(kind), "kind": kind, "name": name, "uid": "u", "controller": true});
    object.metadata.owner_references = Some(vec![serde_json::from_value(owner).unwrap()]);
    object
}
