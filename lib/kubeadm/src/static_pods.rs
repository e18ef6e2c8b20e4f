//! Which static Pod manifests of a control-plane Machine have been edited by hand, as far as its mirror Pods show.
//!
//! This only informs. What keeps an update from undoing an edit is a comparison on the server itself.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{FORMAT, STATIC_PODS};
use rudderpost_api::{KubernetesVersion, MetaExt, labels};
use rudderpost_runtime::metadata;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::reconfiguration::{is_in_folder, node_settings};

/// Each component with its section of the ClusterConfiguration, in the order in which they depend on each other.
pub const COMPONENTS: [(&str, &str); 4] = [
    ("etcd", "etcd"),
    ("kube-apiserver", "apiServer"),
    ("kube-controller-manager", "controllerManager"),
    ("kube-scheduler", "scheduler"),
];

/// The kubelet's hash of the manifest, on its mirror Pod.
const CONFIG_HASH: &str = "kubernetes.io/config.hash";
/// An update restarts a component by setting this label in its manifest.
pub const UPDATE_LABEL: &str = "rudderpost.cluster.x-k8s.io/update";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StaticPods {
    format: u32,
    components: BTreeMap<String, Manifest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Manifest {
    /// A digest of what kubeadm has written it from.
    source: String,
    /// The kubelet's version and the last restart by an update. Either changes the hash without any edit.
    circumstances: String,
    /// As it was before any edit.
    hash: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    edited: bool,
}

pub fn manifest_path(component: &str) -> String {
    format!("/etc/kubernetes/manifests/{component}.yaml")
}

/// Changes whenever an update has kubeadm write the component's manifest anew.
fn source(component: &str, version: &KubernetesVersion, spec: &KubeadmConfigSpec) -> String {
    let section = COMPONENTS.iter().find(|(name, _)| *name == component).map_or("", |(_, section)| *section);
    let folder = node_settings(spec).patches.and_then(|patches| patches.directory);
    let patches = spec.files.iter().filter(|file| folder.as_ref().is_some_and(|it| is_in_folder(&file.path, it)));
    let inputs = json!([version.normalized(), json!(spec.cluster_configuration)[section], Vec::from_iter(patches)]);
    format!("{:08x}", labels::fnv1a(inputs.to_string().as_bytes()))
}

impl StaticPods {
    pub fn of(machine: &Machine) -> Self {
        let stored = machine.annotation(STATIC_PODS).and_then(|text| serde_json::from_str::<Self>(text).ok());
        stored.filter(|it| it.format == FORMAT).unwrap_or(Self { format: FORMAT, ..Default::default() })
    }

    pub fn store(&self, machine: &mut Machine) {
        if !self.components.is_empty() {
            metadata::set_annotation(&mut machine.metadata, STATIC_PODS, &json!(self).to_string());
        }
    }

    /// Takes note of a component's mirror Pod, on a Machine that runs `spec` and is not being updated. Says whether that
    /// shows an edit which was not known.
    pub fn observe(&mut self, component: &str, pod: &Pod, machine: &Machine, spec: &KubeadmConfigSpec) -> bool {
        let (Some(hash), Some(version)) = (pod.annotation(CONFIG_HASH), &machine.spec.version) else { return false };
        let kubelet = machine.kubelet_version().unwrap_or_else(|| version.clone());
        let seen = Manifest {
            source: source(component, version, spec),
            circumstances: format!("{kubelet} {}", pod.label(UPDATE_LABEL).unwrap_or_default()).trim_end().into(),
            hash: hash.into(),
            edited: false,
        };
        let known = self.components.entry(component.into()).or_insert_with(|| seen.clone());
        let was_edited = known.edited;
        if known.source != seen.source || (known.circumstances != seen.circumstances && !was_edited) {
            *known = seen;
        } else {
            known.edited = known.hash != seen.hash;
        }
        known.edited && !was_edited
    }

    /// The paths of the edited manifests that an update to this version and spec would write anew.
    pub fn edits_undone_by(&self, version: &KubernetesVersion, spec: &KubeadmConfigSpec) -> Vec<String> {
        let edited = self.components.iter().filter(|(_, known)| known.edited);
        let rewritten = edited.filter(|(component, known)| known.source != source(component, version, spec));
        rewritten.map(|(component, _)| manifest_path(component)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const API: &str = "kube-apiserver";

    fn pod(hash: &str, update: &str) -> Pod {
        let metadata = json!({"annotations": {CONFIG_HASH: hash}, "labels": {UPDATE_LABEL: update}});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn with_flag(section: &str) -> KubeadmConfigSpec {
        let settings = json!({section: {"extraArgs": [{"name": "v", "value": "2"}]}});
        serde_json::from_value(json!({"clusterConfiguration": settings})).unwrap()
    }

    #[test]
    fn an_edit_is_known_until_it_is_taken_back_or_the_manifest_is_written_anew() {
        let ([version, next], spec) = (["1.33.4", "1.33.5"].map(|it| it.parse().unwrap()), Default::default());
        let mut machine = Machine::default();
        machine.spec.version = Some(KubernetesVersion::clone(&version));
        let mut see = |hash, update, spec: &KubeadmConfigSpec| {
            let mut known = StaticPods::of(&machine);
            let is_news = known.observe(API, &pod(hash, update), &machine, spec);
            known.store(&mut machine);
            (is_news, !known.edits_undone_by(&next, spec).is_empty())
        };
        assert_eq!(see("a", "", &spec), (false, false));
        // An update that only restarts the component is no edit, and undoes none.
        assert_eq!(see("b", "1", &spec), (false, false));
        assert_eq!(see("c", "1", &spec), (true, true));
        assert_eq!(see("b", "1", &spec), (false, false));
        assert_eq!(see("c", "1", &spec), (true, true));
        assert_eq!(see("d", "2", &spec), (false, true));
        assert_eq!(see("e", "3", &with_flag("apiServer")), (false, false));
        assert_eq!(see("f", "3", &with_flag("apiServer")), (true, true));

        let known = StaticPods::of(&machine);
        assert_eq!(known.edits_undone_by(&version, &with_flag("apiServer")), [""; 0]);
        assert_eq!(known.edits_undone_by(&version, &with_flag("scheduler")), [manifest_path(API)]);
    }
}
