//! Which parts of a KubeadmConfig's spec can change on a running server. The bootstrap controller has a step for each.

use rudderpost_api::bootstrap::{Component, KubeadmConfigSpec};
use serde_json::Value;

/// With another value the kubelet would be another Node, or lose its Pods' volumes.
const FIXED_KUBELET_ARGUMENTS: [&str; 3] = ["hostname-override", "provider-id", "root-dir"];

/// The spec without those parts.
pub fn fixed_part(spec: &KubeadmConfigSpec) -> KubeadmConfigSpec {
    let mut spec = spec.clone();
    // What has been appended cannot be told from the rest of its file.
    spec.files.retain(|file| file.append == Some(true));
    if let Some(cluster) = &mut spec.cluster_configuration {
        (cluster.api_server, cluster.controller_manager, cluster.scheduler) = (None, None::<Component>, None);
        if let Some(etcd) = cluster.etcd.as_mut().and_then(|etcd| etcd.local.as_mut()) {
            (etcd.extra_args, etcd.extra_envs) = Default::default();
        }
    }
    let init = spec.init_configuration.as_mut().and_then(|init| init.node_registration.as_mut());
    let join = spec.join_configuration.as_mut().and_then(|join| join.node_registration.as_mut());
    for node in init.into_iter().chain(join) {
        node.kubelet_extra_args.retain(|argument| FIXED_KUBELET_ARGUMENTS.contains(&argument.name.as_str()));
    }
    spec
}

/// The paths at which two specs differ, such as `clusterConfiguration.imageRepository`. An empty object is as good as
/// none. The only empty list that the types keep is `taints`, where it has a meaning.
pub fn differing_fields(a: &Value, b: &Value) -> Vec<String> {
    let is_branch = |value: &Value| value.is_object() || value.is_null();
    let mut keys: Vec<&String> = [a, b].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
    keys.sort();
    keys.dedup();
    let below = |key: &String| match (&a[key], &b[key]) {
        (a, b) if a == b => Vec::new(),
        (a, b) if is_branch(a) && is_branch(b) => {
            differing_fields(a, b).iter().map(|it| format!("{key}.{it}")).collect()
        }
        _ => vec![key.clone()],
    };
    keys.into_iter().flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_has_no_step_is_left() {
        let arguments = |name| json!([{"name": name, "value": "x"}]);
        let spec = json!({
            "files": [{"path": "/a"}],
            "clusterConfiguration": {
                "apiServer": {"certSANs": ["a"], "extraArgs": arguments("v")},
                "scheduler": {"extraArgs": arguments("v")},
                "etcd": {"local": {"extraArgs": arguments("quota-backend-bytes"), "dataDir": "/data"}},
            },
            "initConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments("max-pods")}},
            "joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments("root-dir")}},
        });
        let fixed = |spec| differing_fields(&json!({}), &json!(fixed_part(&serde_json::from_value(spec).unwrap())));
        assert_eq!(
            fixed(spec),
            ["clusterConfiguration.etcd.local.dataDir", "joinConfiguration.nodeRegistration.kubeletExtraArgs"]
        );
        assert_eq!(fixed(json!({"files": [{"path": "/a", "append": true}]})), ["files"]);
    }
}
