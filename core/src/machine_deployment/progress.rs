//! Says what a deployment waits for. Users look at it, not at its sets.

use jiff::Timestamp;
use rudderpost_api::condition::{AVAILABLE, CAPACITY_AVAILABLE, DELETING, READY, STALLED, WAITING};
use rudderpost_api::core::{Machine, MachineSet, RolloutStrategyType};
use rudderpost_api::{Conditioned, MetaExt};

use rudderpost_runtime::conditions::name_list;

use super::pace::Pace;
use super::{DeploymentPlan, Snapshot, sets};
use crate::delete_order::is_available;

pub fn pass_on_blocker(plan: &mut DeploymentPlan, set: &MachineSet) {
    if set.has_paused_annotation() {
        return plan
            .wait("MachineSetPaused", format!("MachineSet {} has the paused annotation. Remove it", set.name()));
    }
    if let Some(stalled) = set.condition(STALLED) {
        plan.stall(&stalled.reason, &stalled.message);
    }
    if let Some(waiting) = set.condition(WAITING).filter(|it| it.reason != "CreationDisabled") {
        plan.wait(&waiting.reason, &waiting.message);
    }
}

pub fn report_rollout(
    plan: &mut DeploymentPlan,
    snapshot: &Snapshot,
    current: &MachineSet,
    pace: &Pace,
    now: Timestamp,
) {
    let (new, old): (Vec<&Machine>, Vec<_>) =
        snapshot.machines.iter().map(|it| &**it).partition(|machine| machine.is_controlled_by(current));
    if old.is_empty() {
        return;
    }
    let names: Vec<&str> = old.iter().map(|machine| machine.name()).collect();
    let cause =
        snapshot.sets.iter().find_map(|set| sets::differences(&snapshot.deployment, set, now).into_iter().next());
    let outdated =
        format!("Outdated: {}{}", name_list("Machine", &names), cause.map(|it| format!(" ({it})")).unwrap_or_default());
    let said = |machine: &Machine, types: &[&str]| {
        let messages = types.iter().filter_map(|type_| machine.condition(type_)).map(|it| it.message.as_str());
        messages.into_iter().find(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default()
    };
    let going = old.iter().chain(&new).find(|machine| machine.is_deleting());
    let starved = new.iter().find(|machine| machine.is_false(CAPACITY_AVAILABLE));
    let starting = new.iter().filter(|machine| !is_available(machine)).min_by_key(|it| it.is_false(CAPACITY_AVAILABLE));
    if let Some(machine) = going {
        let cause = said(machine, &[DELETING]);
        plan.wait("WaitingForMachineDeletion", format!("Waiting for Machine {} to be deleted{cause}", machine.name()));
    } else if pace.strategy == RolloutStrategyType::OnDelete {
        let advice = "Delete them one at a time to have them replaced from the new template";
        plan.wait("WaitingForMachineDeletion", format!("{outdated}. {advice}"));
    } else if let Some(cause) = &snapshot.outage {
        plan.wait("WaitingForConnection", format!("{outdated}. No Machine is deleted while {cause}"));
    } else if let Some(machine) = starved.filter(|_| starting.is_some_and(|it| it.is_false(CAPACITY_AVAILABLE))) {
        let advice = match pace.unavailable {
            0 => {
                ". To roll out without a spare, set maxSurge: 0 and maxUnavailable: 1 under \
                  spec.rollout.strategy.rollingUpdate; each outdated Machine is then deleted before it is replaced"
            }
            _ => "",
        };
        let cause = said(machine, &[CAPACITY_AVAILABLE]);
        plan.wait("NoSpareCapacity", format!("The rollout needs a spare host, and there is none{cause}{advice}"));
    } else if let Some(machine) = starting {
        let cause = said(machine, &[STALLED, WAITING, AVAILABLE, READY]);
        let message = format!("{outdated}. Waiting for Machine {} to be available{cause}", machine.name());
        plan.wait("WaitingForNewMachine", message);
    } else {
        plan.wait("RollingOut", outdated);
    }
}
