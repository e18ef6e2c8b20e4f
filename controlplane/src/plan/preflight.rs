//! The checks that must pass before a Machine is added, removed or updated.

use rudderpost_api::condition::{CAPACITY_AVAILABLE, STALLED, WAITING};
use rudderpost_api::controlplane::ETCD_MEMBER_ANNOTATION;

use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::updates;

use super::replicas::desired;
use super::roster::ControlPlaneMachine;
use super::{Done, Plan, Step, change_workload, health, stall, wait};
use crate::snapshot::Snapshot;

/// kubeadm joins only a cluster whose members all answer, and a healthy Machine is deleted only if the rest are too.
pub fn require_healthy<'a>(
    plan: &mut Plan,
    mut machines: impl Iterator<Item = &'a ControlPlaneMachine<'a>>,
    prefix: &str,
) -> Step {
    let Some(machine) = machines.find(|machine| !machine.is_healthy()) else { return Ok(()) };
    let name = machine.name();
    if machine.lacks_capacity() {
        let has_surged = plan.object.status.as_ref().is_some_and(|it| it.replicas > plan.object.spec.replicas);
        let advice = match has_surged && prefix.is_empty() && desired(plan) >= 3 {
            true => ". To roll out without a spare server, set spec.rollout.strategy.rollingUpdate.maxSurge to 0",
            false => "",
        };
        let cause = machine.condition_message(&[CAPACITY_AVAILABLE]);
        return wait(plan, "NoSpareCapacity", format!("{prefix}Machine {name} has no server{cause}{advice}"));
    }
    if !machine.has_vote() && machine.current.annotation(ETCD_MEMBER_ANNOTATION).is_none() {
        let cause = machine.condition_message(&[STALLED, WAITING]);
        return wait(plan, "WaitingForJoin", format!("{prefix}Waiting for Machine {name} to join{cause}"));
    }
    let faults = health::gates(&plan.object).filter(|type_| !machine.current.is_true(type_)).collect::<Vec<_>>();
    let (cause, advice) = (machine.condition_message(&faults), "If the Machine does not recover, repair or delete it");
    let message = format!("{prefix}Waiting for Machine {name} to be healthy{cause}. {advice}");
    wait(plan, "WaitingForHealthyMachine", message)
}

/// Holds a change of membership back while one of these Machines may go down at any moment.
pub fn require_no_operation<'a>(
    plan: &mut Plan,
    mut machines: impl Iterator<Item = &'a ControlPlaneMachine<'a>>,
) -> Step {
    let Some(machine) = machines.find(|machine| machine.is_under_way()) else { return Ok(()) };
    plan.block(&updates::progress(machine.stored));
    Err(Done)
}

/// kubeadm takes the version and the components' settings from its ConfigMap, so that is written first.
pub fn sync_kubeadm_config(plan: &mut Plan, snapshot: &Snapshot) -> Step {
    match snapshot.installed.as_ref().map(|installed| installed.sync_configuration(&snapshot.control_plane)) {
        Some(Err(message)) => return stall(plan, "KubeadmConfigLost", message),
        Some(Ok(change)) => change_workload(plan, change),
        None => {}
    }
    Ok(())
}
