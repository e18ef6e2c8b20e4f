//! One Machine's chain. It ends at the first link that does not hold.

use rudderpost_api::condition::{DELETING, READY, UPDATING};
use rudderpost_api::operation::{OPERATION, Operation, RETRY, Stage};
use rudderpost_api::{Conditioned, MetaExt};

use super::{
    Finding, Layer, Link, Snapshot, absent, as_it_says, cluster, complaint, infrastructure, node, own_words, quoted,
    stalled, unless_stuck,
};
use crate::tree::{Branch, Role};

pub fn check(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    if machine.is_deleting() {
        return Some(deletion(snapshot, machine));
    }
    (machine.children.iter().find_map(|part| absent(snapshot, part, machine)))
        .or_else(|| taken(snapshot, machine))
        .or_else(|| bootstrap_data(snapshot, machine))
        .or_else(|| infrastructure::check(snapshot, machine))
        .or_else(|| node::provider_id(snapshot, machine))
        .or_else(|| failed_update(snapshot, machine))
        .or_else(|| machine.children.iter().chain([machine]).find_map(|part| stalled(snapshot, part)))
        .or_else(|| operation(snapshot, machine))
        .or_else(|| node::check(snapshot, machine))
        .or_else(|| readiness(snapshot, machine))
}

/// The objects that it refers to are another Machine's, so what they report is not about this one.
fn taken(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    stalled(snapshot, machine).filter(|_| machine.stall().is_some_and(|stall| stall.reason == "AlreadyOwned"))
}

fn bootstrap_data(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    if machine.field::<String>("/spec/bootstrap/dataSecretName").is_some_and(|name| !name.is_empty()) {
        return None;
    }
    let summary = "has no bootstrap data, so no server is started for it";
    let finding = Finding::broken(Link::NoBootstrapData, Layer::Bootstrap, &machine.reference, summary)
        .because([format!("{} has no spec.bootstrap.dataSecretName", machine.reference)]);
    let Some(config) = machine.child(Role::BootstrapConfig) else {
        return Some(finding.fix("Set spec.bootstrap.configRef, or name a Secret in spec.bootstrap.dataSecretName."));
    };
    let finding = finding.because(own_words(config));
    if cluster::needs_the_user(config) {
        return Some(finding.fix(as_it_says(snapshot, config)));
    }
    let has_reached = |stage| cluster::has_reached(&snapshot.cluster, stage);
    let mut members = snapshot.cluster.machines().into_iter().filter(|other| cluster::is_control_plane(other));
    let goes_first = cluster::is_control_plane(machine)
        && !members.any(|other| other.field::<String>("/spec/bootstrap/dataSecretName").is_some());
    if !has_reached("infrastructureProvisioned") || !(has_reached("controlPlaneInitialized") || goes_first) {
        let fix = "Nothing here: its data follows once the cluster's infrastructure and first control plane are up.";
        return Some(finding.fix(fix).waiting_if(true));
    }
    Some(unless_stuck(snapshot, machine, finding.fix(as_it_says(snapshot, config))))
}

fn operation_of(machine: &Branch) -> Option<Operation> {
    serde_json::from_str(machine.dynamic()?.annotation(OPERATION)?).ok()
}

fn failed_update(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let operation = operation_of(machine).filter(|operation| operation.stage == Stage::Failed)?;
    let summary = "has an update that stopped half-way, and its Node stays cordoned";
    let retry = snapshot.kubectl(format_args!("annotate machine {} {RETRY}=", machine.reference.name));
    let finding = Finding::broken(Link::StepFailed, Layer::Infrastructure, &machine.reference, summary);
    Some(finding.because(operation.failure).fix(format!("Mend the cause and run {retry}, or delete the Machine.")))
}

/// Its Node may be cordoned, restarting or off on purpose.
fn operation(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let Operation { kind, stage, .. } = operation_of(machine)?;
    let summary = format!("is in an operation ({kind:?}, at the stage {stage:?})");
    let updating = quoted(machine, UPDATING).filter(|_| machine.is_true(UPDATING));
    let finding = Finding::broken(Link::Operation, Layer::Core, &machine.reference, summary)
        .because(complaint(machine).and_then(|_| own_words(machine)).or(updating))
        .fix(as_it_says(snapshot, machine));
    // Maintenance lasts for as long as the user has asked.
    let is_granted = snapshot.host_of(machine).is_some_and(|host| host.maintenance_until > Some(snapshot.now));
    Some(if is_granted { finding.waiting_if(true) } else { unless_stuck(snapshot, machine, finding) })
}

fn readiness(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let finding = Finding::broken(
        Link::NotReady,
        Layer::Core,
        &machine.reference,
        "has a healthy Node, but is not Ready",
    )
    .because(quoted(machine, READY))
    .fix("Mend what the evidence names: a control-plane Pod, an etcd member, a health check or a readiness gate.");
    (!machine.is_true(READY)).then(|| unless_stuck(snapshot, machine, finding))
}

fn deletion(snapshot: &Snapshot, machine: &Branch) -> Finding {
    let going = || machine.children.iter().filter(|part| part.is_deleting());
    let step = machine.condition(DELETING).filter(|it| it.is_true()).map_or("", |it| it.reason.as_str());
    let fix = match step {
        "DrainingNode" => "Let the Pods that the evidence names be evicted, or bound the wait with \
            spec.deletion.nodeDrainTimeoutSeconds."
            .to_owned(),
        _ => as_it_says(snapshot, going().next().unwrap_or(machine)),
    };
    let finding = Finding::broken(Link::Deleting, Layer::Core, &machine.reference, "is being deleted")
        .because(quoted(machine, DELETING).filter(|_| !step.is_empty()))
        .because(snapshot.host_of(machine).and_then(infrastructure::host_trouble))
        .because(going().chain([machine]).filter_map(finalizers))
        .fix(fix);
    // A stall from before the deletion, such as a failed bootstrap, does not hold it up.
    match going().chain([machine]).find(|part| part.stall().is_some()) {
        Some(part) => finding.because(own_words(part)),
        None => unless_stuck(snapshot, machine, finding),
    }
}

pub fn finalizers(branch: &Branch) -> Option<String> {
    let names = branch.dynamic()?.object_meta().finalizers.as_ref().filter(|names| !names.is_empty())?;
    Some(format!("{} is held by the finalizers {}", branch.reference, names.join(", ")))
}
