//! The init and join configurations for kubeadm before 1.31.

use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_kubeadm::cluster_configuration::{arguments_to_map, take};
use serde_json::{Value, json};

const IMAGE_PULL_SERIAL: &[&str] = &["nodeRegistration", "imagePullSerial"];

pub fn convert_init(cluster: &mut Value, init: &mut Value) {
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
