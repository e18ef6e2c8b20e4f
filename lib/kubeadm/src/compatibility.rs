//! Whether a spec can work with a Kubernetes version. Each error names a field below the KubeadmConfigSpec.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_releases::{RELEASES, Release, etcd_rejects_flag, oldest_etcd_before};
use semver::Version;
use serde_json::{Value, json};

use crate::cluster_configuration::reads_v1beta3;

const ETCD_TAG: &str = "clusterConfiguration.etcd.local.imageTag";
const ETCD_FLAGS: &str = "clusterConfiguration.etcd.local.extraArgs";

fn field<'a>(spec: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(spec, |value, key| &value[key])
}

/// The names in a list of arguments, or in a map of feature gates.
fn names<'a>(spec: &'a Value, path: &str) -> impl Iterator<Item = &'a str> {
    let value = field(spec, path);
    let arguments = value.as_array().into_iter().flatten().filter_map(|argument| argument["name"].as_str());
    arguments.chain(value.as_object().into_iter().flatten().map(|(name, _)| name.as_str()))
}

/// The release in a tag such as `3.5.21-0` or `v1.12.1`.
pub fn release_of_tag(tag: &str) -> Option<Version> {
    let version: Version = tag.trim_start_matches('v').parse().ok()?;
    Some(Version::new(version.major, version.minor, version.patch))
}

/// The etcd of a control-plane Machine with this spec and version. `None` if it is external, or not known.
pub fn etcd_version(spec: &KubeadmConfigSpec, kubernetes: &KubernetesVersion) -> Option<Version> {
    match field(&json!(spec), ETCD_TAG).as_str() {
        _ if spec.external_etcd().is_some() => None,
        Some(tag) => release_of_tag(tag),
        None => rudderpost_releases::etcd_of(kubernetes.semver()).cloned(),
    }
}

/// Refuses a setting with which a component of this version would not start. A setting that the `running` version has
/// got by with, though it was removed before, is let through.
pub fn check_settings(
    spec: &KubeadmConfigSpec,
    running: Option<&KubernetesVersion>,
    kubernetes: &KubernetesVersion,
) -> Result<(), String> {
    let settings = json!(spec);
    check_new_settings(&settings["clusterConfiguration"], kubernetes)?;
    let is_ahead = |release: &&Release| running.is_none_or(|running| running.minor() < release.minor);
    for Release { minor, removed, .. } in Release::up_to(kubernetes.semver()).filter(is_ahead) {
        for (path, gone) in [
            ("clusterConfiguration.featureGates", removed.kubeadm_feature_gates),
            ("clusterConfiguration.controllerManager.extraArgs", removed.controller_manager_flags),
            ("initConfiguration.nodeRegistration.kubeletExtraArgs", removed.kubelet_flags),
            ("joinConfiguration.nodeRegistration.kubeletExtraArgs", removed.kubelet_flags),
        ] {
            if let Some(name) = names(&settings, path).find(|name| gone.contains(name)) {
                return Err(format!("{path} has {name}, which Kubernetes 1.{minor} removed. Remove it"));
            }
        }
    }
    let Some(etcd) = etcd_version(spec, kubernetes) else { return Ok(()) };
    if let Some(flag) = names(&settings, ETCD_FLAGS).find(|flag| etcd_rejects_flag(&etcd, flag)) {
        return Err(format!("{ETCD_FLAGS} has {flag}, with which etcd {etcd} does not start. Remove or rename it"));
    }
    match Release::up_to(kubernetes.semver()).last().map(|release| &release.oldest_etcd) {
        Some(oldest) if etcd < *oldest => {
            Err(format!("{ETCD_TAG} is etcd {etcd}, and kubeadm {kubernetes} needs {oldest} or later. Raise the tag"))
        }
        _ => Ok(()),
    }
}

/// `v1beta3` has neither field, and the KubeadmConfig says so.
fn check_new_settings(cluster: &Value, kubernetes: &KubernetesVersion) -> Result<(), String> {
    let mut used = Vec::from_iter(cluster["encryptionAlgorithm"].as_str().map(|it| ("encryptionAlgorithm".into(), it)));
    for component in ["apiServer", "controllerManager", "scheduler", "etcd.local"] {
        let path = format!("{component}.extraEnvs");
        let sources = field(cluster, &path).as_array().into_iter().flatten().flat_map(|it| names(it, "valueFrom"));
        used.extend(sources.map(|source| (path.clone(), source)));
    }
    for release in RELEASES.iter().filter(|it| kubernetes.minor() < it.minor && !reads_v1beta3(kubernetes)) {
        if let Some((path, name)) = used.iter().find(|(_, name)| release.new_settings.contains(name)) {
            return Err(format!("clusterConfiguration.{path} has {name}, which needs Kubernetes 1.{}", release.minor));
        }
    }
    Ok(())
}

/// Refuses a change of etcd's version that its members would not survive.
pub fn check_etcd_step(running: &Version, wanted: &Version) -> Result<(), String> {
    let (from, to, oldest) = ((running.major, running.minor), (wanted.major, wanted.minor), oldest_etcd_before(wanted));
    if to < from {
        Err(format!("etcd cannot go back from {running} to {wanted}. Set {ETCD_TAG} to a tag of {running} or later"))
    } else if to > from && *running < oldest {
        Err(format!(
            "etcd {wanted} can follow only {oldest} or later, and the members run {running}. Take the members there \
             first, with the latest patch release of their Kubernetes version, or with {ETCD_TAG}, which replaces them"
        ))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(spec: &Value, version: &str) -> Result<(), String> {
        check_settings(&serde_json::from_value(spec.clone()).unwrap(), None, &version.parse().unwrap())
    }

    #[test]
    fn a_removed_setting_is_refused_from_the_version_that_removed_it() {
        let flag = |name| json!([{"name": name, "value": "x"}]);
        let etcd = |local| json!({"clusterConfiguration": {"etcd": {"local": local}}});
        let kubelet = json!({"nodeRegistration": {"kubeletExtraArgs": flag("pod-infra-container-image")}});
        for (spec, last_good, refused, name) in [
            (json!({"joinConfiguration": kubelet}), "1.34.9", ["1.35.0", "1.40.0"], "pod-infra-container-image"),
            (
                json!({"clusterConfiguration": {"featureGates": {"EtcdLearnerMode": false}}}),
                "1.32.3",
                ["1.33.0-rc.0", "1.36.1"],
                "EtcdLearnerMode",
            ),
            (etcd(json!({"extraArgs": flag("enable-v2")})), "1.33.9", ["1.34.0", "1.37.0"], "enable-v2"),
            (etcd(json!({"extraArgs": flag("experimental-a")})), "1.36.2", ["1.37.0", "1.37.9"], "experimental-a"),
            (etcd(json!({"imageTag": "3.5.24-0"})), "1.35.1", ["1.36.0", "1.40.0"], "imageTag"),
        ] {
            assert_eq!(check(&spec, last_good), Ok(()));
            assert!(refused.iter().all(|version| check(&spec, version).is_err_and(|it| it.contains(name))), "{name}");
        }
        assert_eq!(check(&etcd(json!({"imageTag": "v3.5.24", "extraArgs": flag("enable-v2")})), "1.34.3"), Ok(()));
    }

    #[test]
    fn a_setting_is_refused_before_the_version_that_brought_it() {
        let from_file =
            json!([{"name": "A", "valueFrom": {"fileKeyRef": {"volumeName": "v", "path": "p", "key": "k"}}}]);
        for cluster in [json!({"encryptionAlgorithm": "ECDSA-P384"}), json!({"scheduler": {"extraEnvs": from_file}})] {
            let spec = json!({"clusterConfiguration": cluster});
            assert!(check(&spec, "1.33.9").is_err_and(|it| it.contains("needs Kubernetes 1.34")));
            assert_eq!(check(&spec, "1.34.0"), Ok(()));
        }
    }

    #[test]
    fn etcd_goes_up_one_series_at_a_time_and_never_back() {
        let is_safe = |(from, to): (&str, &str)| check_etcd_step(&from.parse().unwrap(), &to.parse().unwrap()).is_ok();
        let safe = [("3.5.15", "3.5.16"), ("3.5.24", "3.5.16"), ("3.5.20", "3.6.5"), ("3.6.4", "3.7.0")];
        assert_eq!(safe.map(is_safe), [true; 4]);
        assert_eq!([("3.5.19", "3.6.5"), ("3.5.24", "3.7.0"), ("3.6.5", "3.5.24")].map(is_safe), [false; 3]);
    }
}
