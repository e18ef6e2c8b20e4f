//! What a host's kubelet runs with, beyond what kubeadm would give a new one.

use std::collections::BTreeMap;

use rudderpost_ssh::adoption::RunningKubelet;
use serde_json::{Map, Value, json};

use crate::host::NodeHost;
use crate::static_pod::split_flag;

pub const PATCH_NAME: &str = "kubeletconfiguration+merge.yaml";
/// kubeadm sets these itself, or they are true of one Node alone.
const NOT_CARRIED: [&str; 7] = [
    "bootstrap-kubeconfig",
    "config",
    "container-runtime-endpoint",
    "hostname-override",
    "kubeconfig",
    "pod-infra-container-image",
    "provider-id",
];
const DEFAULT_CA: &str = "/etc/kubernetes/pki/ca.crt";
/// The kubelet sets these taints, or a controller does.
const PASSING_TAINTS: [&str; 5] =
    ["node.kubernetes.io/", "node.cloudprovider.", "node.cluster.x-k8s.io/", "ToBeDeletedBy", "DeletionCandidateOf"];

pub struct KubeletSettings {
    pub arguments: BTreeMap<String, String>,
    /// A merge patch from the cluster's KubeletConfiguration to the file that this kubelet reads.
    pub patch: Option<Value>,
    /// Unless that is kubeadm's default.
    pub ca_path: Option<String>,
    pub cri_socket: Option<String>,
    pub cgroup_driver: Option<String>,
    pub protects_kernel_defaults: bool,
    pub taints: Vec<Value>,
}

pub fn flags(kubelet: &RunningKubelet) -> BTreeMap<String, String> {
    let (mut flags, mut words) = (BTreeMap::new(), kubelet.arguments.iter().peekable());
    while let Some(word) = words.next() {
        let apart =
            || Some((word.strip_prefix("--")?, words.next_if(|it| !it.starts_with('-')).map_or("true", |it| it)));
        flags.extend(split_flag(word).or_else(apart).map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    flags
}

impl KubeletSettings {
    pub fn of(host: &NodeHost, cluster_wide: &Value) -> Self {
        let kubelet = host.host.found.kubelet.clone().unwrap_or_default();
        let file = kubelet.config.as_ref().and_then(|file| serde_saphyr::from_slice::<Value>(&file.content).ok());
        let mut file = file.filter(Value::is_object).unwrap_or_else(|| cluster_wide.clone());
        let mut arguments = flags(&kubelet);
        let setting = |flag: &str, pointer: &str| {
            arguments.get(flag).map(String::as_str).or(file.pointer(pointer).and_then(Value::as_str)).map(str::to_owned)
        };
        let ca_path = setting("client-ca-file", "/authentication/x509/clientCAFile").filter(|it| it != DEFAULT_CA);
        let cri_socket = setting("container-runtime-endpoint", "/containerRuntimeEndpoint").filter(|it| !it.is_empty());
        let cgroup_driver = setting("cgroup-driver", "/cgroupDriver");
        let protects_kernel_defaults =
            arguments.get("protect-kernel-defaults").map_or(file["protectKernelDefaults"] == true, |it| it == "true");
        let has_socket_in_file_only = !arguments.contains_key("container-runtime-endpoint")
            && cri_socket.as_ref().is_some_and(|it| !it.ends_with("/run/containerd/containerd.sock"));
        // One that the unit itself names belongs to the host, like the unit.
        let is_in_unit =
            |name: &str| kubelet.unit_command.split([' ', '=']).any(|it| it.strip_prefix("--") == Some(name));
        arguments.retain(|name, _| !NOT_CARRIED.contains(&name.as_str()) && !is_in_unit(name));

        // kubeadm fills these in for each host.
        let mut own = json!({});
        if !has_socket_in_file_only {
            own["containerRuntimeEndpoint"] = cluster_wide["containerRuntimeEndpoint"].clone();
        }
        if file["resolvConf"] == "/run/systemd/resolve/resolv.conf" && cluster_wide["resolvConf"].is_null() {
            own["resolvConf"] = Value::Null;
        }
        json_patch::merge(&mut file, &own);
        let taints = host.node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let taints = taints.filter(|taint| !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start)));
        let taints =
            taints.map(|it| json!(k8s_openapi::api::core::v1::Taint { time_added: None, ..it.clone() })).collect();
        Self {
            arguments,
            patch: merge_patch(cluster_wide, &file, false),
            ca_path,
            cri_socket,
            cgroup_driver,
            protects_kernel_defaults,
            taints,
        }
    }
}

/// kubeadm writes unset durations and log settings out as zero, and each version writes other ones.
fn is_unset(value: &Value, in_logging: bool) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => ["", "0s"].contains(&text.as_str()) || (in_logging && text == "0"),
        Value::Object(fields) => fields.values().all(|it| is_unset(it, in_logging)),
        other => in_logging && *other == 0,
    }
}

fn merge_patch(from: &Value, to: &Value, in_logging: bool) -> Option<Value> {
    if from == to || (is_unset(from, in_logging) && is_unset(to, in_logging)) {
        return None;
    }
    let (Some(old), Some(new)) = (from.as_object(), to.as_object()) else { return Some(to.clone()) };
    let change = |key: &String| Some((key.clone(), merge_patch(&from[key], &to[key], in_logging || key == "logging")?));
    let patch: Map<String, Value> = old.keys().chain(new.keys()).filter_map(change).collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

#[cfg(test)]
mod tests {
    use rudderpost_ssh::adoption::FileCopy;

    use super::*;

    #[test]
    fn only_what_somebody_has_chosen_is_carried() {
        let cluster_wide = json!({
            "syncFrequency": "0s", "logging": {"verbosity": 0, "options": {"json": {"infoBufferSize": "0"}}},
            "containerRuntimeEndpoint": "", "maxPods": 110, "rotateCertificates": true,
        });
        let file = "maxPods: 50\nreadOnlyPort: 0\nresolvConf: /run/systemd/resolve/resolv.conf\nmemorySwap: {}\n\
                    containerRuntimeEndpoint: unix:///run/crio/crio.sock\n";
        let words = "--config /c --config-dir=/d --hostname-override=n --v 2 --fail-swap-on --node-ip=192.0.2.1";
        let mut host = NodeHost::default();
        host.host.found.kubelet = Some(RunningKubelet {
            arguments: words.split(' ').map(str::to_owned).collect(),
            unit_command: "{ path=/kubelet ; argv[]=/kubelet --config-dir=/d $KUBELET_ARGS ; }".into(),
            config: Some(FileCopy { content: file.into(), ..Default::default() }),
            ..Default::default()
        });
        let settings = KubeletSettings::of(&host, &cluster_wide);
        assert_eq!(json!(settings.arguments), json!({"v": "2", "fail-swap-on": "true", "node-ip": "192.0.2.1"}));
        let socket = "unix:///run/crio/crio.sock";
        let patch =
            json!({"maxPods": 50, "readOnlyPort": 0, "rotateCertificates": null, "containerRuntimeEndpoint": socket});
        assert_eq!(settings.patch, Some(patch));
        assert_eq!(settings.cri_socket.as_deref(), Some(socket));
    }
}
