//! How a Machine differs from the spec, and whether it is updated in place or replaced for that.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, KubeadmControlPlane};
use rudderpost_api::core::Machine;
use rudderpost_api::{MetaExt, annotations};
use rudderpost_machines::forecast::Cause;
use rudderpost_machines::updates::{self, Decision, UpdateGoal};

use crate::bootstrap_spec;
use crate::snapshot::{ObservedMachine, Snapshot};

pub fn rollout_after(control_plane: &KubeadmControlPlane) -> Option<Timestamp> {
    Some(control_plane.spec.rollout.as_ref()?.after.as_ref()?.0)
}

pub fn certificates_expiry(machine: &Machine) -> Option<Timestamp> {
    Some(machine.status.as_ref()?.certificates_expiry_date.as_ref()?.0)
}

pub fn expiry_days(control_plane: &KubeadmControlPlane) -> Option<i32> {
    control_plane.spec.rollout.as_ref()?.before.as_ref()?.certificates_expiry_days
}

/// When the spec has the Machine get new certificates.
pub fn renewal_due(control_plane: &KubeadmControlPlane, machine: &Machine) -> Option<Timestamp> {
    let days = expiry_days(control_plane)?;
    Some(
        certificates_expiry(machine)?
            .saturating_sub(SignedDuration::from_hours(24 * i64::from(days)))
            .unwrap_or(Timestamp::MIN),
    )
}

/// What cannot be read, such as a missing provider object, counts as matching.
pub fn differences(control_plane: &KubeadmControlPlane, observed: &ObservedMachine, now: Timestamp) -> Vec<Cause> {
    let (spec, machine) = (&control_plane.spec, &observed.machine);
    let of_field = |field: &str, what: &str| Cause { field: Some(field.into()), message: format!("{field} {what}") };
    let mut found = Vec::new();
    if let Some(version) = machine.spec.version.as_ref().filter(|version| **version != spec.version) {
        found.push(of_field("spec.version", &format!("is {}, but the Machine has {version}", spec.version)));
    }
    let field = Some("spec.machineTemplate.spec.infrastructureRef".into());
    found.extend(other_template(control_plane, observed).map(|message| Cause { field, message }));
    let fields = observed.config.iter().flat_map(|config| bootstrap_spec::differences(control_plane, &config.spec));
    found.extend(fields.map(|field| of_field(&format!("spec.kubeadmConfigSpec.{field}"), "has changed")));
    if is_due(control_plane, machine, now) {
        found.push(of_field("spec.rollout.after", "has passed"));
    }
    if renewal_due(control_plane, machine).is_some_and(|due| due <= now) {
        let field = "spec.rollout.before.certificatesExpiryDays";
        found.push(Cause {
            field: Some(field.into()),
            message: format!("the Machine's certificates expire within {field}"),
        });
    }
    if updates::is_half_done(machine) {
        found.push(Cause { field: None, message: "the Machine's in-place update did not finish".into() });
    }
    found
}

fn is_due(control_plane: &KubeadmControlPlane, machine: &Machine, now: Timestamp) -> bool {
    rollout_after(control_plane).is_some_and(|after| machine.created() < after && after <= now)
}

fn other_template(control_plane: &KubeadmControlPlane, observed: &ObservedMachine) -> Option<String> {
    let template = &control_plane.spec.machine_template.spec.infrastructure_ref;
    let origin = |key| observed.infrastructure.as_ref()?.object.annotation(key);
    let (name, kind) = (origin(annotations::CLONED_FROM_NAME)?, origin(annotations::CLONED_FROM_GROUP_KIND)?);
    (name != template.name || kind != template.group_kind()).then(|| {
        format!("spec.machineTemplate.spec.infrastructureRef is {template}, but the Machine was created from {name}")
    })
}

pub fn decision(snapshot: &Snapshot, observed: &ObservedMachine, differences: &[Cause], now: Timestamp) -> Decision {
    let (control_plane, machine) = (&*snapshot.control_plane, &*observed.machine);
    let applies_edits = updates::wants_edits(machine);
    // An update for the edits alone needs no policy, and neither does finishing it.
    let is_upgrade = machine.operation().and_then(|it| it.update).is_some_and(|it| it.upgrades);
    let is_half_done = updates::is_half_done(machine);
    let only_lacks_edits =
        applies_edits && differences.len() == usize::from(is_half_done) && !(is_half_done && is_upgrade);
    let Some(first) = differences.first().filter(|_| !only_lacks_edits) else {
        return if only_lacks_edits { for_edits(observed) } else { Decision::Current };
    };
    // One that has not joined holds nothing.
    let has_joined = machine.annotation(ETCD_MEMBER_ANNOTATION).is_some()
        || (!snapshot.has_stacked_etcd() && machine.spec.provider_id.is_some());
    if !has_joined || is_due(control_plane, machine, now) {
        return Decision::Replace;
    }
    if let Some(decision) = Decision::for_reverted_version(machine, &control_plane.spec.version) {
        return decision;
    }
    let moved = other_template(control_plane, observed);
    let policy = match (&snapshot.template, &moved) {
        (Some(template), _) => template.update_policy(),
        (None, Some(_)) => return Decision::Replace,
        (None, None) => return Decision::Undecided,
    };
    let version = &control_plane.spec.version;
    let obstacle =
        moved.or_else(|| updates::version_obstacle(machine, version, 1).map(|cause| format!("spec.{cause}")));
    if let Some(cause) = obstacle.as_ref().or((policy.in_place != Some(true)).then_some(&first.message)) {
        return Decision::for_replacement(&policy, machine, cause);
    }
    let Some(config) = observed.config.as_ref().filter(|config| updates::has_last_update(machine, &config.metadata))
    else {
        return Decision::Undecided;
    };
    match bootstrap_spec::fixed_differences(control_plane, &config.spec).first() {
        Some(field) => {
            Decision::for_replacement(&policy, machine, &format!("spec.kubeadmConfigSpec.{field} has changed"))
        }
        None => Decision::Update(Box::new(UpdateGoal {
            version: version.clone(),
            spec: bootstrap_spec::successor(control_plane, &config.spec),
            renews: renewal_due(control_plane, machine).is_some_and(|due| due <= now),
            applies_edits,
            ..Default::default()
        })),
    }
}

fn for_edits(ObservedMachine { machine, config, .. }: &ObservedMachine) -> Decision {
    let config = config.as_ref().filter(|config| updates::has_last_update(machine, &config.metadata));
    let Some((config, version)) = config.zip(machine.spec.version.clone()) else { return Decision::Undecided };
    Decision::Update(Box::new(UpdateGoal {
        version,
        spec: config.spec.clone(),
        applies_edits: true,
        ..Default::default()
    }))
}
