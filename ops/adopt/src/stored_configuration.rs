//! kubeadm's ClusterConfiguration as the cluster stores it, turned into our API's.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use rudderpost_kubeadm::cluster_configuration::take;
use serde_json::{Value, json};

use crate::patches::has_jinja;
use crate::static_pod::items;

/// Each component with its place in the ClusterConfiguration.
pub const SECTIONS: [(&str, &str); 4] = [
    ("kube-apiserver", "/apiServer"),
    ("kube-controller-manager", "/controllerManager"),
    ("kube-scheduler", "/scheduler"),
    ("etcd", "/etcd/local"),
];
/// The Cluster has these, or they stay in the cluster's own ConfigMap.
const NOT_IN_THE_SPEC: [&[&str]; 9] = [
    &["apiVersion"],
    &["kind"],
    &["kubernetesVersion"],
    &["clusterName"],
    &["controlPlaneEndpoint"],
    &["networking"],
    &["proxy"],
    &["dns", "disabled"],
    &["apiServer", "timeoutForControlPlane"],
];
const DEFAULTS: [(&[&str], &str); 6] = [
    (&["certificatesDir"], "/etc/kubernetes/pki"),
    (&["imageRepository"], "registry.k8s.io"),
    (&["encryptionAlgorithm"], "RSA-2048"),
    (&["certificateValidityPeriod"], "8760h0m0s"),
    (&["caCertificateValidityPeriod"], "87600h0m0s"),
    (&["etcd", "local", "dataDir"], "/var/lib/etcd"),
];
/// The limit of `extraArgs[].value`.
const MAX_VALUE: usize = 1024;

/// Whether a value can be one of `extraArgs`. The control plane does not store a section with Jinja in the cluster.
pub fn fits_an_argument(value: &str) -> bool {
    value.len() <= MAX_VALUE && !has_jinja(value)
}

/// An argument that does not fit is left out, and so is a second one of a name. Both then show as edits.
pub fn to_spec(stored: &Value) -> Value {
    let mut own = stored.clone();
    NOT_IN_THE_SPEC.iter().for_each(|path| drop(take(&mut own, path)));
    for (path, default) in DEFAULTS {
        if *path.iter().fold(&own, |value, key| &value[key]) == default {
            take(&mut own, path);
        }
    }
    for (field, most) in [("certificateValidityPeriod", 1095), ("caCertificateValidityPeriod", 36500)] {
        if let Some(period) = take(&mut own, &[field]).and_then(|it| it.as_str()?.parse::<SignedDuration>().ok()) {
            own[format!("{field}Days")] = json!((period.as_hours() / 24).clamp(1, most));
        }
    }
    for (_, section) in SECTIONS {
        let Some(arguments) = own.pointer_mut(&format!("{section}/extraArgs")) else { continue };
        if let Some(map) = arguments.as_object() {
            *arguments = map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        }
        let mut names = BTreeSet::new();
        let is_kept =
            |it: &&Value| it["value"].as_str().is_some_and(fits_an_argument) && names.insert(it["name"].to_string());
        *arguments = items(arguments).filter(is_kept).cloned().collect();
    }
    own
}

/// Without nulls, and without the objects and lists that hold nothing. An empty list of taints has a meaning.
pub fn without_empty(value: Value) -> Value {
    let is_empty = |key: &str, value: &Value| match value {
        Value::Object(fields) => fields.is_empty() && key != "spec",
        Value::Array(list) => list.is_empty() && key != "taints",
        other => other.is_null(),
    };
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, without_empty(value)));
            fields.filter(|(key, value)| !is_empty(key, value)).collect()
        }
        Value::Array(list) => list.into_iter().map(without_empty).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_kubeadms_versions_give_a_spec_without_defaults() {
        let argument = |name: &str, value: &str| json!({"name": name, "value": value});
        let stored = json!({
            "kind": "ClusterConfiguration", "clusterName": "c", "imageRepository": "registry.k8s.io",
            "certificatesDir": "/etc/kubernetes/ssl", "certificateValidityPeriod": "17520h0m0s",
            "dns": {"disabled": true}, "etcd": {"local": {"dataDir": "/var/lib/etcd"}},
            "apiServer": {"timeoutForControlPlane": "4m0s", "extraArgs": {"v": "2"}},
            "scheduler": {"extraArgs": [argument("a", "1"), argument("a", "2"), argument("b", "{{ x }}")]},
        });
        let expected = json!({
            "certificatesDir": "/etc/kubernetes/ssl", "certificateValidityPeriodDays": 730,
            "apiServer": {"extraArgs": [argument("v", "2")]}, "scheduler": {"extraArgs": [argument("a", "1")]},
        });
        assert_eq!(without_empty(to_spec(&stored)), expected);
    }
}
