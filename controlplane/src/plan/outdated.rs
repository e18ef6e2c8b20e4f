//! Whether a Machine would have to be replaced to match the spec.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::Machine;
use rudderpost_api::{MetaExt, annotations};

use crate::bootstrap_spec;
use crate::observe::Member;

pub fn rollout_after(control_plane: &KubeadmControlPlane) -> Option<Timestamp> {
    Some(control_plane.spec.rollout.as_ref()?.after.as_ref()?.0)
}

pub fn certificates_expiry(machine: &Machine) -> Option<Timestamp> {
    Some(machine.status.as_ref()?.certificates_expiry_date.as_ref()?.0)
}

/// When the Machine is to be replaced for its certificates' sake.
pub fn renewal_due(control_plane: &KubeadmControlPlane, machine: &Machine) -> Option<Timestamp> {
    let days = control_plane.spec.rollout.as_ref()?.before.as_ref()?.certificates_expiry_days?;
    Some(
        certificates_expiry(machine)?
            .saturating_sub(SignedDuration::from_hours(24 * i64::from(days)))
            .unwrap_or(Timestamp::MIN),
    )
}

/// What cannot be read, such as a missing provider object, counts as matching.
pub fn differences(control_plane: &KubeadmControlPlane, member: &Member, now: Timestamp) -> Vec<String> {
    let (spec, machine) = (&control_plane.spec, &member.machine);
    let mut found = Vec::new();
    if let Some(version) = machine.spec.version.as_ref().filter(|version| **version != spec.version) {
        found.push(format!("spec.version is {}, and the Machine has {version}", spec.version));
    }
    let template = &spec.machine_template.spec.infrastructure_ref;
    let origin = |key| member.infrastructure.as_ref()?.object.annotation(key);
    if let (Some(name), Some(kind)) =
        (origin(annotations::CLONED_FROM_NAME), origin(annotations::CLONED_FROM_GROUP_KIND))
        && (name != template.name || kind != template.group_kind())
    {
        found.push(format!(
            "spec.machineTemplate.spec.infrastructureRef is {template}, and the Machine was made from {name}"
        ));
    }
    let fields = member.config.iter().flat_map(|config| bootstrap_spec::differences(control_plane, &config.spec));
    found.extend(fields.map(|field| format!("spec.kubeadmConfigSpec.{field} has changed")));
    if rollout_after(control_plane).is_some_and(|after| machine.created() < after && after <= now) {
        found.push("spec.rollout.after has passed".into());
    }
    if renewal_due(control_plane, machine).is_some_and(|due| due <= now) {
        found.push("its certificates expire within spec.rollout.before.certificatesExpiryDays".into());
    }
    found
}
