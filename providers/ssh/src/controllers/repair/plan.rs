//! The attempts over SSH, and the end of a repair.

use jiff::Timestamp;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::HEALTH_CHECK_SUCCEEDED;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{Kind, REPLACEMENT_REQUESTED};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::operations;
use rudderpost_runtime::Plan;

use super::attempt::{self, Attempt, is_mid_power_cycle};
use super::disruption::{machine_to_repair, may_disrupt};
use super::{Action, REQUEST, RepairPlan, Snapshot, power_cycle};
use crate::api::{RepairAction, RepairPhase, SSHHost, SSHRemediation, WhenExhausted, reasons};
use crate::cloud_config;
use crate::host::{Marker, Run, log_advice};

fn is_in_power_cycle(snapshot: &Snapshot) -> bool {
    snapshot.host.is_some() && snapshot.remediation.spec.progress.as_ref().is_some_and(is_mid_power_cycle)
}

/// Whether the host is worth a look. One that has been switched off is switched on again whatever else happens.
pub fn may_act(snapshot: &Snapshot) -> bool {
    is_in_power_cycle(snapshot)
        || machine_to_repair(snapshot).is_some_and(|machine| operations::running(machine, REQUEST).is_ok())
}

/// `seen` is the moment for which `observe` has chosen the attempt.
pub fn plan(snapshot: &Snapshot, seen: Timestamp, now: Timestamp) -> RepairPlan {
    let remediation = &*snapshot.remediation;
    let (mut plan, attempt) = (Plan::new(remediation), attempt::current(remediation, seen));
    plan.dropped_conditions.push(REPLACEMENT_REQUESTED);
    let host = snapshot.host.as_deref().filter(|_| snapshot.machine.as_ref().is_none_or(|it| it.node_name().is_some()));
    match (machine_to_repair(snapshot), host, attempt) {
        (_, Some(host), Some(attempt)) if is_in_power_cycle(snapshot) => {
            power_cycle::plan(&mut plan, snapshot, host, &attempt, now)
        }
        (None, ..) => {
            withdraw(&mut plan, snapshot);
            plan.release = remediation.is_deleting();
        }
        (Some(machine), ..) if machine.skips_health_checks() => {
            withdraw(&mut plan, snapshot);
            let message = format!("Machine {} is not repaired while another operation is in progress", machine.name());
            plan.wait("MachineBusy", message);
        }
        (Some(machine), ..) if is_marked_for_replacement(remediation, machine) => give_up(&mut plan, snapshot, machine),
        (Some(machine), Some(host), Some(attempt)) => repair(&mut plan, snapshot, machine, host, &attempt, now),
        // As after a move, which drops the status that has the Node.
        (Some(machine), ..) if machine.condition(HEALTH_CHECK_SUCCEEDED).is_none() => {
            plan.wait("WaitingToRepair", format!("Waiting for the health check of Machine {}", machine.name()));
        }
        (Some(machine), ..) => give_up(&mut plan, snapshot, machine),
    }
    plan
}

/// The annotation keeps its Machine unhealthy whatever is done to the host, so no attempt could succeed.
fn is_marked_for_replacement(remediation: &SSHRemediation, machine: &Machine) -> bool {
    machine.annotation(REMEDIATE_MACHINE).is_some() && remediation.spec.when_exhausted != Some(WhenExhausted::Stop)
}

fn withdraw(plan: &mut RepairPlan, snapshot: &Snapshot) {
    let change = snapshot.machine.as_deref().and_then(|machine| operations::withdraw(machine, Kind::Repair));
    plan.actions.extend(change.map(Action::ChangeMachine));
}

fn repair(
    plan: &mut RepairPlan,
    snapshot: &Snapshot,
    machine: &Machine,
    host: &SSHHost,
    attempt: &Attempt,
    now: Timestamp,
) {
    // Maintenance takes precedence over a repair.
    if let Some(until) = host.maintenance_until(now) {
        plan.wake(until);
        withdraw(plan, snapshot);
        let message = format!("SSHHost {} is not repaired until its spec.maintenance ends", host.name());
        return plan.wait("MachineBusy", message);
    }
    let request =
        operations::request(machine, Kind::Repair, REQUEST, format!("SSHRemediation {}", snapshot.remediation.name()));
    plan.actions.extend(request.map(Action::ChangeMachine));
    if let Err(hold) = operations::running(machine, REQUEST) {
        return plan.wait("WaitingToRepair", hold.message);
    }
    let answer = snapshot.reading.as_ref().inspect(|reading| plan.wake(reading.due)).map(|it| it.marker());
    let run = match answer {
        Some(Ok(Marker::Ours(run))) => Some(Ok(run)),
        Some(Err(error)) if error.reason() != reasons::HOST_KEY_MISMATCH => Some(Err(error)),
        Some(_) if attempt.progress.is_none() => {
            let cause = "the host has been reinstalled, or its address leads to another server";
            return attempt.end(plan, host, RepairPhase::Skipped, cause, now);
        }
        _ => None,
    };
    match (attempt.step.action, attempt.progress, run) {
        (_, None, None) => plan.wake(now),
        (RepairAction::PowerCycle, None, _) => power_cycle::begin(plan, snapshot, host, attempt, now),
        (_, None, Some(Err(error))) => attempt.end(plan, host, RepairPhase::Skipped, &error.to_string(), now),
        (action, _, Some(Ok(Run::NotStarted))) => {
            if may_disrupt(plan, snapshot, host, now) {
                if attempt.progress.is_none() {
                    attempt.enter(plan, host, RepairPhase::Acting, now);
                    plan.event("Repairing", format!("{action:?} on SSHHost {}", host.name()));
                }
                plan.act(Action::Run(cloud_config::compile_commands(commands(action), REQUEST)));
                plan.wake(now);
                plan.hold_status = true;
            }
        }
        (_, _, Some(Ok(Run::Failed { exit_code, .. }))) => {
            let log = log_advice(host.name(), &attempt.run_name(&snapshot.remediation));
            attempt.end(plan, host, RepairPhase::Failed, &format!("exit code {exit_code}; {log}"), now);
        }
        (_, None, _) => attempt.enter(plan, host, RepairPhase::Acting, now),
        (_, Some(_), _) => attempt.wait(plan, host, "is waiting for its Machine to be healthy"),
    }
    if attempt.progress.is_some() {
        plan.wake(attempt.deadline(&snapshot.remediation, now));
    }
}

/// None of them waits, or a unit that hangs would block the next step.
fn commands(action: RepairAction) -> Vec<String> {
    let restart = ["systemctl reset-failed kubelet.service || true", "systemctl restart --no-block kubelet.service"];
    if action == RepairAction::RestartKubelet {
        restart.map(Into::into).into()
    } else {
        vec!["systemctl reboot".into()]
    }
}

fn give_up(plan: &mut RepairPlan, snapshot: &Snapshot, machine: &Machine) {
    withdraw(plan, snapshot);
    let (spec, name) = (&snapshot.remediation.spec, machine.name());
    let outcome = match &spec.progress {
        _ if is_marked_for_replacement(&snapshot.remediation, machine) => {
            format!("The Machine has the annotation {REMEDIATE_MACHINE}")
        }
        Some(progress) => {
            progress.notes.iter().fold("No repair has helped".to_owned(), |text, note| format!("{text}. {note}"))
        }
        None => "The Machine has no Node on an SSHHost that could be repaired".into(),
    };
    if spec.when_exhausted == Some(WhenExhausted::Stop) {
        let advice =
            format!("Fix the host, delete the Machine to replace it, or delete SSHRemediation {name} to retry");
        return plan.stall("RepairFailed", format!("Machine {name} is unhealthy. {outcome}. {advice}"));
    }
    if !snapshot.remediation.is_true(REPLACEMENT_REQUESTED) {
        plan.warning("RepairFailed", format!("Machine {name} is to be replaced. {outcome}"));
    }
    plan.set(Condition::new(REPLACEMENT_REQUESTED, true, "RepairFailed").with_message(outcome));
}
