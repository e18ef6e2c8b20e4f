//! One Machine's chain. It ends at the first link that does not hold.

use rudderpost_api::condition::{DELETING, READY, UPDATING};
use rudderpost_api::operation::{OPERATION, Operation, RETRY, Stage};
use rudderpost_api::{Conditioned, MetaExt};

use super::evidence::{absent, finalizers, general_fix, host_problem, quoted, stalled, unless_stuck, why_unfinished};
use super::{infrastructure, node};
use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::tree::{Branch, Role};

pub fn check(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    if machine.is_deleting() {
        return Some(deletion(snapshot, machine));
    }
    (machine.children.iter().find_map(|part| absent(snapshot, part, machine)))
        .or_else(|| already_owned(snapshot, machine))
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
fn already_owned(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    stalled(snapshot, machine).filter(|_| machine.stall().is_some_and(|stall| stall.reason == "AlreadyOwned"))
}

fn bootstrap_data(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    if machine.data_secret_name().is_some_and(|name| !name.is_empty()) {
        return None;
    }
    let summary = "has no bootstrap data, so no server is started for it";
    let finding = Finding::broken(Link::NoBootstrapData, Layer::Bootstrap, &machine.reference, summary)
        .because([format!("{} has no spec.bootstrap.dataSecretName", machine.reference)]);
    let Some(config) = machine.child(Role::BootstrapConfig) else {
        return Some(finding.fix("Set spec.bootstrap.configRef, or name a Secret in spec.bootstrap.dataSecretName."));
    };
    let finding = finding.because(why_unfinished(config));
    if config.needs_the_user() {
        return Some(finding.fix(general_fix(snapshot, config)));
    }
    let cluster = &snapshot.cluster;
    let has_data = |other: &&Branch| other.is_control_plane_machine() && other.data_secret_name().is_some();
    let goes_first = machine.is_control_plane_machine() && !cluster.machines().iter().any(has_data);
    if !cluster.is_provisioned() || !(cluster.is_initialized() || goes_first) {
        let fix = "None needed: the bootstrap data is generated once the cluster's infrastructure and first \
            control-plane Machine are up.";
        return Some(finding.fix(fix).waiting_if(true));
    }
    Some(unless_stuck(snapshot, machine, finding.fix(general_fix(snapshot, config))))
}

fn operation_of(machine: &Branch) -> Option<Operation> {
    serde_json::from_str(machine.dynamic()?.annotation(OPERATION)?).ok()
}

fn failed_update(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let operation = operation_of(machine).filter(|operation| operation.stage == Stage::Failed)?;
    let summary = "has an in-place update that failed, so its Node stays cordoned";
    let retry = snapshot.kubectl(format_args!("annotate machine {} {RETRY}=", machine.reference.name));
    let finding = Finding::broken(Link::StepFailed, Layer::Infrastructure, &machine.reference, summary);
    Some(finding.because(operation.failure).fix(format!("Fix the cause and run {retry}, or delete the Machine.")))
}

/// Its Node may be cordoned, restarting or off on purpose.
fn operation(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let Operation { kind, stage, .. } = operation_of(machine)?;
    let summary = format!("has an operation in progress ({kind:?}, at stage {stage:?})");
    let updating = quoted(machine, UPDATING).filter(|_| machine.is_true(UPDATING));
    let finding = Finding::about(Link::Operation, machine, summary)
        .because(machine.blocking_condition().and_then(|_| why_unfinished(machine)).or(updating))
        .fix(general_fix(snapshot, machine));
    // Maintenance lasts for as long as the user has asked.
    let is_granted = snapshot.host_of(machine).is_some_and(|host| host.maintenance_until > Some(snapshot.now));
    Some(if is_granted { finding.waiting_if(true) } else { unless_stuck(snapshot, machine, finding) })
}

fn readiness(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let finding =
        Finding::about(Link::NotReady, machine, "has a healthy Node, but is not Ready").because(quoted(machine, READY));
    let fix = "Fix what the evidence names: a control-plane Pod, an etcd member, a health check or a readiness gate.";
    (!machine.is_true(READY)).then(|| unless_stuck(snapshot, machine, finding.fix(fix)))
}

fn deletion(snapshot: &Snapshot, machine: &Branch) -> Finding {
    let going = || machine.children.iter().filter(|part| part.is_deleting());
    let step = machine.true_condition(DELETING).map_or("", |it| it.reason.as_str());
    let fix = match step {
        "DrainingNode" => "Allow the eviction of the Pods that the evidence names, or limit the wait with \
            spec.deletion.nodeDrainTimeoutSeconds."
            .to_owned(),
        _ => general_fix(snapshot, going().next().unwrap_or(machine)),
    };
    let finding = Finding::about(Link::Deleting, machine, "is being deleted")
        .because(quoted(machine, DELETING).filter(|_| !step.is_empty()))
        .because(snapshot.host_of(machine).and_then(host_problem))
        .because(going().chain([machine]).filter_map(finalizers))
        .fix(fix);
    // A stall from before the deletion, such as a failed bootstrap, does not hold it up.
    match going().chain([machine]).find(|part| part.stall().is_some()) {
        Some(part) => finding.because(why_unfinished(part)),
        None => unless_stuck(snapshot, machine, finding),
    }
}
