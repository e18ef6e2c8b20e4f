//! Which parts of a KubeadmConfig's spec can change on a running server. The bootstrap controller has a step for each.

use rudderpost_api::bootstrap::{Component, Format, InitConfiguration, KubeadmConfigSpec, PullPolicy};
use serde_json::{Value, json};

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
        if let Some(etcd) = cluster.etcd.as_mut().and_then(|etcd| etcd.external.as_mut()) {
            etcd.endpoints.clear();
        }
    }
    let init = spec.init_configuration.as_mut().and_then(|init| init.node_registration.as_mut());
    let join = spec.join_configuration.as_mut().and_then(|join| join.node_registration.as_mut());
    for node in init.into_iter().chain(join) {
        node.kubelet_extra_args.retain(|argument| FIXED_KUBELET_ARGUMENTS.contains(&argument.name.as_str()));
    }
    spec
}

/// The settings of the one server, whether it has run `init` or `join`.
pub fn node_settings(spec: &KubeadmConfigSpec) -> InitConfiguration {
    let Some(join) = spec.join_configuration.clone() else {
        return InitConfiguration {
            bootstrap_tokens: Vec::new(),
            ..spec.init_configuration.clone().unwrap_or_default()
        };
    };
    InitConfiguration {
        node_registration: join.node_registration,
        local_api_endpoint: join.control_plane.and_then(|own| own.local_api_endpoint),
        patches: join.patches,
        timeouts: join.timeouts,
        ..Default::default()
    }
}

pub fn is_in_folder(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

/// How a template has changed since a worker's config was made from it.
#[derive(Debug, PartialEq)]
pub struct TemplateEdit {
    pub fields: Vec<String>,
    /// A part of an edit is never applied without the rest, on which it may depend.
    pub fits_in_place: bool,
}

impl TemplateEdit {
    pub fn between(config: &KubeadmConfigSpec, template: &KubeadmConfigSpec) -> Self {
        let [config, template] = [config, template].map(without_defaults);
        Self {
            fields: differing_fields(&json!(config), &json!(template)),
            fits_in_place: differing_fields(&json!(fixed_part(&config)), &json!(fixed_part(&template))).is_empty(),
        }
    }
}

/// Also without `discovery`, which a server that has joined has no use for.
fn without_defaults(spec: &KubeadmConfigSpec) -> KubeadmConfigSpec {
    let mut spec = spec.clone();
    spec.format.take_if(|format| *format == Format::CloudConfig);
    if let Some(join) = &mut spec.join_configuration {
        join.discovery = None;
        if let Some(node) = &mut join.node_registration {
            node.image_pull_policy.take_if(|policy| *policy == PullPolicy::IfNotPresent);
        }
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
    use super::*;

    #[test]
    fn a_templates_edit_fits_in_place_only_as_a_whole_and_defaults_are_no_edit() {
        let edit = |spec| TemplateEdit::between(&Default::default(), &serde_json::from_value(spec).unwrap());
        let discovery = json!({"discovery": {"bootstrapToken": {"apiServerEndpoint": "a:1"}}});
        assert_eq!(edit(json!({"format": "cloud-config", "joinConfiguration": discovery})).fields, [""; 0]);
        let files = json!([{"path": "/a"}]);
        assert_eq!(edit(json!({"files": files})), TemplateEdit { fields: vec!["files".into()], fits_in_place: true });
        assert!(!edit(json!({"files": files, "preKubeadmCommands": ["sh /a"]})).fits_in_place);
    }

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
