//! The KubeadmConfig spec of a control-plane Machine, and when a change to it calls for a new Machine.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::{File, KubeadmConfigSpec};
use rudderpost_api::controlplane::{KubeadmControlPlane, Restore};
use rudderpost_kubeadm::cluster_configuration::LOCAL_MODE_GATE;
use rudderpost_kubeadm::reconfiguration::{differing_fields, fixed_part};
use serde_json::{Value, json};

const RESTORE_SCRIPT_PATH: &str = "/run/kubeadm/restore-etcd.sh";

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
    KubeadmConfigSpec { join_configuration: None, ..common(control_plane, version) }
}

pub fn for_join(control_plane: &KubeadmControlPlane, version: &KubernetesVersion) -> KubeadmConfigSpec {
    let mut spec = KubeadmConfigSpec { init_configuration: None, ..common(control_plane, version) };
    spec.join_configuration.get_or_insert_default().control_plane.get_or_insert_default();
    spec
}

/// `kubeadm init` on a data folder that is made from a snapshot first.
pub fn for_restore(
    control_plane: &KubeadmControlPlane,
    version: &KubernetesVersion,
    restore: &Restore,
) -> KubeadmConfigSpec {
    let mut spec = for_init(control_plane, version);
    let script = crate::RESTORE_SCRIPT.into();
    spec.files.push(File { path: RESTORE_SCRIPT_PATH.into(), content: Some(script), ..Default::default() });
    let path = shlex::try_quote(&restore.path).unwrap_or_default();
    spec.pre_kubeadm_commands.push(format!("sh {RESTORE_SCRIPT_PATH} before {path}"));
    spec.post_kubeadm_commands.insert(0, format!("sh {RESTORE_SCRIPT_PATH} after"));
    let check = data_folder_check(&spec);
    let node = spec.init_configuration.get_or_insert_default().node_registration.get_or_insert_default();
    if !node.ignore_preflight_errors.iter().any(|it| it.eq_ignore_ascii_case("all")) {
        node.ignore_preflight_errors.push(check);
    }
    spec
}

/// The name of kubeadm's check that etcd's folder is empty.
fn data_folder_check(spec: &KubeadmConfigSpec) -> String {
    let local =
        spec.cluster_configuration.as_ref().and_then(|it| it.etcd.as_ref()?.local.as_ref()?.data_dir.as_deref());
    format!("DirAvailable-{}", local.unwrap_or("/var/lib/etcd").replace('/', "-"))
}

/// A restored Machine is as good as any other.
fn without_restore(spec: &KubeadmConfigSpec) -> KubeadmConfigSpec {
    let (mut spec, check) = (spec.clone(), data_folder_check(spec));
    if spec.files.pop_if(|file| file.path == RESTORE_SCRIPT_PATH).is_some() {
        spec.pre_kubeadm_commands.retain(|command| !command.contains(RESTORE_SCRIPT_PATH));
        spec.post_kubeadm_commands.retain(|command| !command.contains(RESTORE_SCRIPT_PATH));
        if let Some(node) = spec.init_configuration.as_mut().and_then(|init| init.node_registration.as_mut()) {
            node.ignore_preflight_errors.pop_if(|last| *last == check);
        }
    }
    spec
}

pub fn bind_port(spec: &KubeadmConfigSpec) -> Option<u16> {
    let joined = spec.join_configuration.as_ref().and_then(|it| it.control_plane.as_ref()?.local_api_endpoint.as_ref());
    joined
        .or(spec.init_configuration.as_ref().and_then(|it| it.local_api_endpoint.as_ref()))?
        .bind_port?
        .try_into()
        .ok()
}

fn common(control_plane: &KubeadmControlPlane, version: &KubernetesVersion) -> KubeadmConfigSpec {
    let mut spec = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
    if version.major() == 1 && (31..=35).contains(&version.minor()) {
        spec.cluster_configuration.get_or_insert_default().feature_gates.entry(LOCAL_MODE_GATE.into()).or_insert(true);
    }
    spec
}

fn has_joined(spec: &KubeadmConfigSpec) -> bool {
    spec.join_configuration.as_ref().is_some_and(|join| join.control_plane.is_some())
}

/// What the control plane would give a Machine now that has come in the same way as this one.
pub fn successor(control_plane: &KubeadmControlPlane, actual: &KubeadmConfigSpec) -> KubeadmConfigSpec {
    (if has_joined(actual) { for_join } else { for_init })(control_plane, &control_plane.spec.version)
}

/// The fields in which a Machine's spec differs from what the control plane would give it now.
pub fn differences(control_plane: &KubeadmControlPlane, actual: &KubeadmConfigSpec) -> Vec<String> {
    compare(control_plane, actual, KubeadmConfigSpec::clone)
}

/// Those that cannot change in place.
pub fn fixed_differences(control_plane: &KubeadmControlPlane, actual: &KubeadmConfigSpec) -> Vec<String> {
    compare(control_plane, actual, fixed_part)
}

fn compare(
    control_plane: &KubeadmControlPlane,
    actual: &KubeadmConfigSpec,
    part: fn(&KubeadmConfigSpec) -> KubeadmConfigSpec,
) -> Vec<String> {
    let unused = if has_joined(actual) { "/initConfiguration" } else { "/joinConfiguration" };
    let wanted = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
    let [wanted, actual] = [&wanted, &without_restore(actual)].map(|spec| normalized(&part(spec), unused));
    differing_fields(&wanted, &actual)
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
    spec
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
    fn neither_joining_nor_restoring_makes_a_machine_outdated() {
        let control_plane =
            control_plane(json!({"preKubeadmCommands": ["true"], "initConfiguration": {"skipPhases": ["x"]}}));
        let (version, restore) =
            ("1.34.3".parse().unwrap(), Restore { format: 1, id: "a".into(), path: "/a b".into() });
        let restoring = for_restore(&control_plane, &version, &restore);
        assert_eq!(restoring.pre_kubeadm_commands[1], format!("sh {RESTORE_SCRIPT_PATH} before '/a b'"));
        for spec in [for_join(&control_plane, &version), restoring] {
            assert_eq!(differences(&control_plane, &spec), [""; 0]);
        }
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
        assert_eq!(
            differences,
            [
                &format!("clusterConfiguration.featureGates.{LOCAL_MODE_GATE}"),
                "initConfiguration.nodeRegistration.taints",
                "preKubeadmCommands"
            ]
        );
    }
}
