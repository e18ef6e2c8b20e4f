//! A ClusterClass, checked and ready to apply. Nothing here knows a cluster's state.
//!
//! Every error begins with the path of the field to correct. None quotes a variable's value, which may be a secret.

mod formats;
mod naming;
mod patches;
mod rules;
mod schema;
#[cfg(test)]
mod tests;
mod variables;

use aws_lc_rs::digest::SHA256;
use rudderpost_api::KubernetesVersion;
use rudderpost_api::core::ClusterClassSpec;
use serde_json::Value;

pub use self::naming::Naming;
pub use self::patches::{Inputs, Patches, Place};
pub use self::variables::{Pins, Variables};

pub struct Class {
    pub variables: Variables,
    pub patches: Patches,
    /// Ascending, and with no minor version missing.
    pub versions: Vec<KubernetesVersion>,
}

impl Class {
    pub fn check(spec: &ClusterClassSpec) -> Result<Self, String> {
        if spec.upgrade.as_ref().is_some_and(|it| it.external.is_some()) {
            let advice = "List the versions in spec.kubernetesVersions instead";
            return Err(format!("spec.upgrade.external: runtime extensions are not supported. {advice}"));
        }
        if spec.control_plane.health_check.is_some() && spec.control_plane.machine_infrastructure.is_none() {
            return Err(
                "spec.controlPlane.healthCheck: a control plane without machineInfrastructure has no Machines".into()
            );
        }
        if let Some(reference) = spec.template_refs().into_iter().find(|it| !it.kind.ends_with("Template")) {
            return Err(format!("a templateRef names {reference}, whose kind does not end in Template"));
        }
        naming::check_all(spec)?;
        let variables = Variables::check(&spec.variables)?;
        Ok(Self { patches: Patches::check(spec)?, variables, versions: versions(&spec.kubernetes_versions)? })
    }
}

fn versions(listed: &[String]) -> Result<Vec<KubernetesVersion>, String> {
    let mut versions: Vec<KubernetesVersion> = Vec::new();
    for (index, text) in listed.iter().enumerate() {
        let at = format!("spec.kubernetesVersions[{index}]");
        let version: KubernetesVersion = text.parse().map_err(|error| format!("{at}: {error}"))?;
        if let Some(last) = versions.last().filter(|last| version <= **last || version.minor() > last.minor() + 1) {
            return Err(format!(
                "{at}: {version} cannot follow {last}. List the versions in order, and skip no minor version"
            ));
        }
        versions.push(version);
    }
    Ok(versions)
}

/// Sixteen characters that stand for a value, whatever the order of its fields. They are stored, and so never change.
pub fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    hex::encode(&aws_lc_rs::digest::digest(&SHA256, sorted.to_string().as_bytes()).as_ref()[..8])
}
