//! kubeadm's ClusterConfiguration, which the first Machine gets as a file and later ones from the cluster. Our API follows
//! `v1beta4` closely; kubeadm before 1.31 reads `v1beta3`, in which arguments are maps and several fields are missing.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::ClusterConfiguration;
use rudderpost_releases::Release;
use serde_json::{Value, json};

/// Makes a control plane's kubelet talk to its own API server, so that it is never newer than the one it uses.
pub const LOCAL_MODE_GATE: &str = "ControlPlaneKubeletLocalMode";

const DAY: i64 = 24 * 60 * 60;
const COMPONENTS: [&str; 4] = ["/apiServer", "/controllerManager", "/scheduler", "/etcd/local"];
const MISSING_FROM_V1BETA3: [&[&str]; 7] = [
    &["apiServer", "extraEnvs"],
    &["controllerManager", "extraEnvs"],
    &["scheduler", "extraEnvs"],
    &["etcd", "local", "extraEnvs"],
    &["encryptionAlgorithm"],
    &["certificateValidityPeriod"],
    &["caCertificateValidityPeriod"],
];

pub fn reads_v1beta3(version: &KubernetesVersion) -> bool {
    (version.major(), version.minor()) < (1, 31)
}

pub fn api_version(version: &KubernetesVersion) -> String {
    let api = if reads_v1beta3(version) { "v1beta3" } else { Release::nearest(version.semver()).kubeadm_api };
    format!("kubeadm.k8s.io/{api}")
}

/// The user's settings, as that version of kubeadm reads them.
pub fn cluster_configuration(own: &ClusterConfiguration, version: &KubernetesVersion) -> Value {
    let mut config = json!(own);
    config["kubernetesVersion"] = json!(version.to_string());
    to_duration(&mut config, "certificateValidityPeriodDays", "certificateValidityPeriod", DAY);
    to_duration(&mut config, "caCertificateValidityPeriodDays", "caCertificateValidityPeriod", DAY);
    if reads_v1beta3(version) {
        MISSING_FROM_V1BETA3.iter().for_each(|path| drop(take(&mut config, path)));
        COMPONENTS.iter().for_each(|component| arguments_to_map(&mut config, &format!("{component}/extraArgs")));
    }
    config
}

pub fn take(value: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents.iter().try_fold(value, |value, key| value.get_mut(key))?.as_object_mut()?.remove(*last)
}

/// Replaces a count of `unit` seconds with a duration as Go prints it.
pub fn to_duration(object: &mut Value, from: &str, to: &str, unit: i64) {
    let Some(seconds) = take(object, &[from]).and_then(|count| count.as_i64()).map(|count| count * unit) else {
        return;
    };
    object[to] = json!(match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    });
}

pub fn arguments_to_map(config: &mut Value, pointer: &str) {
    if let Some(arguments) = config.pointer_mut(pointer) {
        let list = arguments.as_array().into_iter().flatten();
        *arguments =
            list.filter_map(|argument| Some((argument["name"].as_str()?, argument["value"].clone()))).collect();
    }
}
