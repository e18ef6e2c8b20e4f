//! Whether a new worker could join the control plane as that is now.

use kube::core::ObjectMeta;
use rudderpost_api::KubernetesVersion;
use rudderpost_api::annotations::SKIP_PREFLIGHT_CHECKS;
use rudderpost_api::bootstrap::KubeadmConfigTemplate;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{MachineSet, MachineSpec};
use rudderpost_runtime::Outcome;

use super::Sources;

const STABLE: &str = "ControlPlaneIsStable";
const KUBERNETES_SKEW: &str = "KubernetesVersionSkew";
const KUBEADM_SKEW: &str = "KubeadmVersionSkew";
/// Upstream's fourth has no counterpart here, and may be named all the same.
const NAMES: [&str; 5] = [STABLE, KUBERNETES_SKEW, KUBEADM_SKEW, "ControlPlaneVersionSkew", "All"];

pub fn check(set: &MachineSet, sources: &Sources) -> Result<(), Outcome> {
    let annotated = [Some(&set.metadata), sources.templates.config.as_ref().map(ProviderObject::metadata)];
    let skipped: Vec<&str> = annotated.into_iter().flatten().flat_map(skipped_by).collect();
    if let Some(unknown) = skipped.iter().find(|name| !NAMES.contains(name)) {
        let known = NAMES.join(", ");
        let message =
            format!("The annotation {SKIP_PREFLIGHT_CHECKS} names the unknown check {unknown:?}. Use {known}");
        return Err(Outcome::stalled("InvalidPreflightCheck", message));
    }
    let Some(control_plane) = sources.control_plane.as_ref().filter(|_| !skipped.contains(&"All")) else {
        return Ok(());
    };
    let mut failed = failures(&set.spec.template.spec, control_plane).into_iter();
    let Some((name, cause)) = failed.find(|(name, _)| !skipped.contains(name)) else { return Ok(()) };
    let advice = format!("To skip this check, set the annotation {SKIP_PREFLIGHT_CHECKS}={name}");
    Err(Outcome::waiting("PreflightCheckFailed", format!("No Machine is created while {cause}. {advice}")))
}

fn skipped_by(metadata: &ObjectMeta) -> impl Iterator<Item = &str> {
    let list = metadata.annotations.as_ref().and_then(|all| all.get(SKIP_PREFLIGHT_CHECKS));
    list.into_iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty())
}

fn failures(template: &MachineSpec, control_plane: &ProviderObject) -> Vec<(&'static str, String)> {
    let (mut found, name) = (Vec::new(), control_plane.reference());
    let Some(wanted) = control_plane.desired_version() else { return found };
    let running = control_plane.versions().into_iter().filter_map(|it| it.version.parse::<KubernetesVersion>().ok());
    match running.min() {
        None => found.push((STABLE, format!("{name} has no Machine yet"))),
        Some(lowest) if lowest < wanted => {
            found.push((STABLE, format!("{name} is upgrading from {lowest} to {wanted}")))
        }
        Some(_) => {}
    }
    let Some(own) = &template.version else { return found };
    let (ours, theirs) = ((own.major(), own.minor()), (wanted.major(), wanted.minor()));
    let mut skew = |check, relation: &str, advice: &str| {
        found.push((check, format!("the workers' version {own} is {relation} {wanted} of {name}. {advice}")));
    };
    if ours > theirs {
        skew(KUBERNETES_SKEW, "a later minor version than", "Upgrade the control plane first");
    } else if (ours.0, ours.1 + KubernetesVersion::KUBELET_SKEW) < theirs {
        skew(KUBERNETES_SKEW, "more than three minor versions behind", "Raise spec.template.spec.version");
    }
    if ours != theirs && template.bootstrap.config_ref.as_ref().is_some_and(|it| it.is::<KubeadmConfigTemplate>()) {
        skew(KUBEADM_SKEW, "not the same minor version as", "kubeadm needs them to match, so change one");
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::*;

    /// The name of the check that stops a set of this version, or the reason of a stall.
    fn stopped_by(version: &str, status: Value, patch: Value) -> String {
        let template = merged(machine_spec("t", "Template"), json!({"version": version}));
        let set: MachineSet = object("s", json!({"spec": {"clusterName": "c", "template": {"spec": template}}}), patch);
        let control_plane = Some(provider("Plane", "c", json!({"spec": {"version": "v1.33.4"}, "status": status})));
        match check(&set, &Sources { control_plane, ..Default::default() }) {
            Err(Outcome::Waiting(blocker)) => {
                NAMES.iter().find(|it| blocker.message.contains(*it)).unwrap().to_string()
            }
            other => other.err().unwrap_or_default().reason().unwrap_or_default().into(),
        }
    }

    #[test]
    fn a_worker_is_neither_ahead_of_a_settled_control_plane_nor_far_behind() {
        let settled = || json!({"version": "v1.33.4"});
        let verdicts = ["v1.34.0", "v1.33.9", "v1.30.0", "v1.29.9"].map(|own| stopped_by(own, settled(), json!({})));
        assert_eq!(verdicts, [KUBERNETES_SKEW, "", "", KUBERNETES_SKEW]);
        let upgrading = json!({"versions": [{"version": "v1.33.4"}, {"version": "v1.32.1"}]});
        assert_eq!([json!({}), upgrading].map(|status| stopped_by("v1.33.4", status, json!({}))), [STABLE; 2]);

        let kubeadm = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfigTemplate"});
        let patch = json!({"spec": {"template": {"spec": {"bootstrap": {"configRef": kubeadm}}}}});
        assert_eq!(["v1.32.0", "v1.33.0"].map(|own| stopped_by(own, settled(), patch.clone())), [KUBEADM_SKEW, ""]);
    }

    #[test]
    fn checks_are_skipped_by_name_and_a_mistyped_name_is_reported() {
        let skipping = |list| stopped_by("v1.34.0", json!({}), annotated(SKIP_PREFLIGHT_CHECKS, list));
        let lists = [STABLE, "KubernetesVersionSkew, ControlPlaneIsStable", "All", "all"];
        assert_eq!(lists.map(skipping), [KUBERNETES_SKEW, "", "", "InvalidPreflightCheck"]);
    }
}
