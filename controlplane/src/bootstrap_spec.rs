//! The KubeadmConfig spec of a control-plane Machine, and when a change to it calls for a new Machine.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::controlplane::KubeadmControlPlane;
use serde_json::{Value, json};

/// Makes a control plane's kubelet talk to its own API server, so that it is never newer than the one it uses.
const LOCAL_MODE_GATE: &str = "ControlPlaneKubeletLocalMode";

/// What takes no effect after a Machine's first start, or is applied to the cluster and not to Machines.
const IGNORED: [&str; 5] = [
    "/clusterConfiguration/controlPlaneEndpoint",
    "/clusterConfiguration/dns",
    "/joinConfiguration/discovery",
    "/initConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds",
    "/joinConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds",
];

/// The spec for the Machine that runs `kubeadm init`. It is told from a joiner's by having no `joinConfiguration`.
pub fn for_init(control_plane: &KubeadmControlPlane, version: &KubernetesVersion) -> KubeadmConfigSpec {
    let mut spec = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
    spec.join_configuration = None;
    if version.major() == 1 && (31..=35).contains(&version.minor()) {
        spec.cluster_configuration.get_or_insert_default().feature_gates.entry(LOCAL_MODE_GATE.into()).or_insert(true);
    }
    spec
}

/// The top-level fields in which a Machine's spec differs from what the control plane would give it now.
pub fn differences(control_plane: &KubeadmControlPlane, actual: &KubeadmConfigSpec) -> Vec<String> {
    let joined = actual.join_configuration.as_ref().is_some_and(|join| join.control_plane.is_some());
    let unused = if joined { "/initConfiguration" } else { "/joinConfiguration" };
    let wanted = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
    let [wanted, actual] = [&wanted, actual].map(|spec| normalized(spec, unused));
    let mut fields: Vec<_> =
        [&wanted, &actual].into_iter().filter_map(Value::as_object).flat_map(|spec| spec.keys()).collect();
    fields.sort();
    fields.dedup();
    fields.into_iter().filter(|field| wanted.get(field) != actual.get(field)).cloned().collect()
}

fn normalized(spec: &KubeadmConfigSpec, unused: &str) -> Value {
    let mut spec = json!(spec);
    let defaults = [
        ("/format", json!("cloud-config")),
        ("/clusterConfiguration/featureGates/ControlPlaneKubeletLocalMode", json!(true)),
        ("/initConfiguration/nodeRegistration/imagePullPolicy", json!("IfNotPresent")),
        ("/joinConfiguration/nodeRegistration/imagePullPolicy", json!("IfNotPresent")),
    ];
    let at_default: Vec<_> =
        defaults.iter().filter(|(pointer, default)| spec.pointer(pointer) == Some(default)).collect();
    for pointer in IGNORED.into_iter().chain([unused]).chain(at_default.into_iter().map(|(pointer, _)| *pointer)) {
        if let Some(value) = spec.pointer_mut(pointer) {
            value.take();
        }
    }
    prune(&mut spec);
    spec
}

/// Makes an empty object the same as none. The only empty list that the types keep is `taints`, where it has a meaning.
fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(members) => members.retain(|_, member| {
            prune(member);
            !member.is_null() && member.as_object().is_none_or(|members| !members.is_empty())
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn control_plane(spec: Value) -> KubeadmControlPlane {
        let mut control_plane = KubeadmControlPlane::default();
        control_plane.spec.kubeadm_config_spec = serde_json::from_value(spec).unwrap();
        control_plane
    }

    fn after_edit(before: Value, after: Value) -> Vec<String> {
        differences(&control_plane(after), &for_init(&control_plane(before), &"1.34.3".parse().unwrap()))
    }

    #[test]
    fn the_first_machine_cannot_join_and_gets_the_gate_only_where_kubeadm_has_it() {
        let control_plane = control_plane(json!({"joinConfiguration": {"skipPhases": ["preflight"]}}));
        let spec = |version: &str| json!(for_init(&control_plane, &version.parse().unwrap()));
        assert_eq!(spec("1.31.0"), json!({"clusterConfiguration": {"featureGates": {LOCAL_MODE_GATE: true}}}));
        assert_eq!([spec("1.30.0"), spec("1.36.0")], [json!({}), json!({})]);
    }

    #[test]
    fn spelling_out_a_default_changes_nothing() {
        let after = json!({
            "format": "cloud-config",
            "clusterConfiguration": {"apiServer": {}, "dns": {"imageTag": "v2"}},
            "initConfiguration": {"nodeRegistration": {"imagePullPolicy": "IfNotPresent"}},
            "joinConfiguration": {"skipPhases": ["preflight"]},
        });
        assert_eq!(after_edit(json!({}), after), [""; 0]);
    }

    #[test]
    fn names_the_fields_that_differ() {
        let after = json!({
            "clusterConfiguration": {"featureGates": {LOCAL_MODE_GATE: false}},
            "initConfiguration": {"nodeRegistration": {"taints": []}},
        });
        let differences = after_edit(json!({"preKubeadmCommands": ["true"]}), after);
        assert_eq!(differences, ["clusterConfiguration", "initConfiguration", "preKubeadmCommands"]);
    }
}
