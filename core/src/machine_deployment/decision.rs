//! Whether a Machine of an earlier set is updated in place, moved as it is, or replaced.

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{CLONED_FROM_NAME, DELETE_MACHINE, OUTGROWN};
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec, KubeadmConfigTemplate};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_kubeadm::reconfiguration::{TemplateEdit, differing_fields, fixed_part};
use rudderpost_machines::updates::{self, Decision, UpdateGoal};
use serde_json::json;

use super::{Snapshot, sets};

/// A kubelet may be this far behind the API server, and so have as far to go.
const MINORS_AT_ONCE: u64 = 3;

pub fn of(snapshot: &Snapshot, set: &MachineSet, machine: &Machine, now: Timestamp) -> Decision {
    let deployment = &*snapshot.deployment;
    // One that has no server yet holds nothing, and one that is marked is meant to go.
    if machine.spec.provider_id.is_none() || machine.annotation(DELETE_MACHINE).is_some() {
        return Decision::Replace;
    }
    let has_same_servers =
        set.spec.template.spec.infrastructure_ref == deployment.spec.template.spec.infrastructure_ref;
    let policy = match &snapshot.sources.templates.infrastructure {
        Some(template) => template.update_policy(),
        None if has_same_servers => return Decision::Undecided,
        None => return Decision::Replace,
    };
    let unfit = |cause: &str| Decision::for_replacement(&policy, machine, cause);
    let (is_in_place, first) =
        (policy.in_place == Some(true), sets::differences(deployment, set, now).into_iter().next());
    if sets::is_due(deployment, set, now) {
        return Decision::Replace;
    } else if let Some(decision) =
        deployment.spec.template.spec.version.as_ref().and_then(|it| Decision::for_reverted_version(machine, it))
    {
        return decision;
    } else if let Some(cause) = sets::fixed_difference(deployment, set) {
        return unfit(&cause);
    } else if !is_in_place && set.annotation(OUTGROWN).is_none() {
        return first.map_or(Decision::Replace, |cause| unfit(&cause));
    }
    match goal(snapshot, set, machine) {
        Err(None) => Decision::Undecided,
        Err(Some(cause)) => unfit(&cause),
        Ok((_, true)) if !updates::is_half_done(machine) => Decision::Current,
        Ok((goal, _)) if is_in_place => Decision::Update(goal.into()),
        Ok(_) => unfit("the infrastructure template no longer has updatePolicy.inPlace"),
    }
}

/// For a Machine of the current set that is to get its pending edits. That needs no policy, and replaces nothing.
pub fn for_edits(snapshot: &Snapshot, set: &MachineSet, machine: &Machine) -> Decision {
    match goal(snapshot, set, machine) {
        Ok((goal, _)) => Decision::Update(goal.into()),
        Err(None) => Decision::Undecided,
        // Its condition says that only a new Machine gets them.
        Err(Some(_)) => Decision::Current,
    }
}

/// The goal, and whether the Machine has reached it; or what stands in the way, if that is known.
fn goal(snapshot: &Snapshot, set: &MachineSet, machine: &Machine) -> Result<(UpdateGoal, bool), Option<String>> {
    let wanted = &snapshot.deployment.spec.template.spec;
    let is_kubeadm = machine.spec.bootstrap.config_ref.as_ref().is_some_and(|it| it.is::<KubeadmConfig>());
    let template = wanted.bootstrap.config_ref.as_ref().filter(|it| is_kubeadm && it.is::<KubeadmConfigTemplate>());
    let (Some(template), Some(version)) = (template, &wanted.version) else {
        return Err(Some("only a Machine with a KubeadmConfig and a version is updated in place".into()));
    };
    if let Some(cause) = updates::version_obstacle(machine, version, MINORS_AT_ONCE) {
        return Err(Some(cause));
    }
    let config = snapshot.providers.get(machine.name()).and_then(|it| it.config.as_ref());
    let config = config.filter(|config| updates::has_last_update(machine, config.metadata())).ok_or(None)?;
    let own = spec_at(config, "/spec").ok_or(None)?;
    let made_from = set.spec.template.spec.bootstrap.config_ref.as_ref().map(|it| it.name.as_str());
    let of_template = snapshot.sources.templates.config.as_ref().and_then(|it| spec_at(it, "/spec/template/spec"));
    let applies_edits = updates::wants_edits(machine);
    let spec = match config.object.annotation(CLONED_FROM_NAME).or(made_from) == Some(&template.name) {
        // An edit to a template under its name reaches a running server only when that is asked for.
        true => {
            let is_applied =
                |edited: &KubeadmConfigSpec| applies_edits && TemplateEdit::between(&own, edited).fits_in_place;
            of_template.filter(is_applied).unwrap_or_else(|| own.clone())
        }
        false => of_template.ok_or(None)?,
    };
    let fixed = differing_fields(&json!(fixed_part(&own)), &json!(fixed_part(&spec)));
    if let Some(field) = fixed.first().filter(|_| !applies_edits || !TemplateEdit::between(&own, &spec).fits_in_place) {
        return Err(Some(format!("{field} is different in {template}")));
    }
    let is_reached =
        machine.spec.version.as_ref() == Some(version) && differing_fields(&json!(own), &json!(spec)).is_empty();
    let (version, template) = (version.clone(), Some(template.name.clone()));
    Ok((UpdateGoal { version, spec, template, applies_edits, ..Default::default() }, is_reached))
}

pub fn spec_at(object: &ProviderObject, pointer: &str) -> Option<KubeadmConfigSpec> {
    if object.object.data.pointer(pointer).is_some() { object.field(pointer) } else { Some(Default::default()) }
}
