//! When an owner may not remove a Machine until a person has agreed, and what it says meanwhile.

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::Machine;
use rudderpost_api::local_volume::{ALL_CLAIMS, APPROVE_DATA_LOSS, LocalVolume};
use rudderpost_api::operation::{APPROVE_REPLACEMENT, ReplacementPolicy};
use rudderpost_runtime::Blocker;

pub const WAITING_FOR_APPROVAL: &str = "WaitingForApproval";

/// With more claims than this, a message counts the rest and its command approves all.
const CLAIMS_SHOWN: usize = 12;

/// For a Machine that is one too many.
pub fn for_scale_down(machine: &Machine) -> Option<Blocker> {
    machine.has_unapproved_data().then(|| for_volumes(machine, &machine.local_volumes()))
}

pub(super) fn for_volumes(machine: &Machine, volumes: &[LocalVolume]) -> Blocker {
    request(machine, "is due to be deleted", "Move the data and delete the claims", false, volumes)
}

/// For a Machine that a change to its owner's spec would replace.
pub fn for_rollout(machine: &Machine, cause: &str) -> Blocker {
    let situation = format!("would have to be replaced: {cause}");
    request(machine, &situation, "Revert that change", true, &machine.local_volumes())
}

/// For a Machine that has failed its health check. `template` is the infrastructure template of its owner.
///
/// A server that is switched off or cut off cannot be told from a dead one, and a deletion cannot be taken back when it
/// returns. A Machine that never had a Node holds nothing, and one with the remediate annotation has been singled out.
pub fn for_remediation(machine: &Machine, template: Option<&ProviderObject>) -> Option<Blocker> {
    let is_unapproved = template.is_some_and(|it| it.unhealthy_replacement() == ReplacementPolicy::AfterApproval)
        && machine.node_name().is_some()
        && [APPROVE_REPLACEMENT, REMEDIATE_MACHINE].iter().all(|key| machine.annotation(key).is_none());
    let situation = "has failed its health check, and replacing it would wipe its server";
    (is_unapproved || machine.has_unapproved_data())
        .then(|| request(machine, situation, "Bring the server back", is_unapproved, &machine.local_volumes()))
}

fn request(machine: &Machine, situation: &str, way_out: &str, replaces: bool, volumes: &[LocalVolume]) -> Blocker {
    let (name, mut annotations, mut data) = (machine.name(), Vec::new(), String::new());
    if replaces && machine.annotation(APPROVE_REPLACEMENT).is_none() {
        annotations.push(format!("{APPROVE_REPLACEMENT}="));
    }
    if !machine.may_lose(volumes) {
        let claims: Vec<&str> = volumes.iter().map(|volume| volume.claim.as_str()).collect();
        let (shown, rest) = claims.split_at(claims.len().min(CLAIMS_SHOWN));
        let (plural, more) = (if claims.len() == 1 { "" } else { "s" }, rest.len());
        let more = if more == 0 { String::new() } else { format!(" and {more} more") };
        data = format!(". Its Node holds the data of PersistentVolumeClaim{plural} {}{more}", shown.join(", "));
        let value = if rest.is_empty() { shown.join(",") } else { ALL_CLAIMS.into() };
        annotations.push(format!("{APPROVE_DATA_LOSS}={value}"));
        annotations.extend(machine.annotation(APPROVE_DATA_LOSS).map(|_| "--overwrite".into()));
    }
    let namespace = machine.metadata.namespace.as_deref().filter(|namespace| *namespace != "default");
    annotations.extend(namespace.map(|namespace| format!("-n {namespace}")));
    let command = format!("kubectl annotate machine {name} {}", annotations.join(" "));
    Blocker::new(
        WAITING_FOR_APPROVAL,
        format!("Machine {name} {situation}{data}. {way_out}, or allow it with `{command}`"),
    )
}
