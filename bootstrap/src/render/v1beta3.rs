//! kubeadm before 1.31 reads `v1beta3`, in which arguments are maps and several fields are missing.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use serde_json::{Value, json};

use super::take;

type Path = &'static [&'static str];

const COMPONENTS: [&str; 4] = ["/apiServer", "/controllerManager", "/scheduler", "/etcd/local"];
const MISSING_FROM_CLUSTER: [Path; 7] = [
    &["apiServer", "extraEnvs"],
    &["controllerManager", "extraEnvs"],
    &["scheduler", "extraEnvs"],
    &["etcd", "local", "extraEnvs"],
    &["encryptionAlgorithm"],
    &["certificateValidityPeriod"],
    &["caCertificateValidityPeriod"],
];
const IMAGE_PULL_SERIAL: Path = &["nodeRegistration", "imagePullSerial"];

pub fn applies_to(version: &KubernetesVersion) -> bool {
    (version.major(), version.minor()) < (1, 31)
}

pub fn convert_init(cluster: &mut Value, init: &mut Value) {
    for path in MISSING_FROM_CLUSTER {
        take(cluster, path);
    }
    for component in COMPONENTS {
        arguments_to_map(cluster, &format!("{component}/extraArgs"));
    }
    if let Some(timeout) = take(init, &["timeouts", "controlPlaneComponentHealthCheck"]) {
        cluster["apiServer"]["timeoutForControlPlane"] = timeout;
    }
    convert_node(init);
}

pub fn convert_join(join: &mut Value) {
    if let Some(timeout) = take(join, &["timeouts", "tlsBootstrap"]) {
        join["discovery"]["timeout"] = timeout;
    }
    convert_node(join);
}

fn convert_node(config: &mut Value) {
    take(config, &["timeouts"]);
    take(config, IMAGE_PULL_SERIAL);
    arguments_to_map(config, "/nodeRegistration/kubeletExtraArgs");
}

fn arguments_to_map(config: &mut Value, pointer: &str) {
    if let Some(arguments) = config.pointer_mut(pointer) {
        let list = arguments.as_array().into_iter().flatten();
        *arguments =
            list.filter_map(|argument| Some((argument["name"].as_str()?, argument["value"].clone()))).collect();
    }
}

/// The fields that are set and that the conversion drops, as the API names them.
pub fn omitted_fields(spec: &KubeadmConfigSpec) -> Vec<String> {
    // The CAs' validity is honoured all the same, because kubeadm does not make them.
    const OF_CLUSTER: [&str; 6] = [
        "apiServer.extraEnvs",
        "controllerManager.extraEnvs",
        "scheduler.extraEnvs",
        "etcd.local.extraEnvs",
        "encryptionAlgorithm",
        "certificateValidityPeriodDays",
    ];
    const OF_NODE: [&str; 5] = [
        "nodeRegistration.imagePullSerial",
        "timeouts.kubeletHealthCheckSeconds",
        "timeouts.kubernetesAPICallSeconds",
        "timeouts.etcdAPICallSeconds",
        "timeouts.discoverySeconds",
    ];
    let spec = json!(spec);
    let sections: [(_, &[_]); 3] =
        [("clusterConfiguration", &OF_CLUSTER), ("initConfiguration", &OF_NODE), ("joinConfiguration", &OF_NODE)];
    let paths =
        sections.iter().flat_map(|(section, fields)| fields.iter().map(move |field| format!("{section}.{field}")));
    paths.filter(|path| spec.pointer(&format!("/{}", path.replace('.', "/"))).is_some()).collect()
}
