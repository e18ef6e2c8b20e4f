//! Which attempt is due, the attempts over SSH, and the end.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::HEALTH_CHECK_SUCCEEDED;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{Kind, REPLACEMENT_REQUESTED};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::health::{after, watched_since};
use rudderpost_machines::operations;
use rudderpost_runtime::Plan;

use super::{Action, REQUEST, Snapshot, power_cycle};
use crate::api::{
    RepairAction, RepairPhase, RepairProgress, RepairStep, SSHHost, SSHRemediation, WhenExhausted, reasons,
};
use crate::cloud_config;
use crate::host::{Marker, Run, log_advice};

pub type RepairPlan = Plan<SSHRemediation, Action>;

pub struct Attempt<'a> {
    pub step: RepairStep,
    index: i32,
    number: i32,
    /// Once it has begun.
    pub progress: Option<&'a RepairProgress>,
}

impl Attempt<'_> {
    pub fn run_name(&self, remediation: &SSHRemediation) -> String {
        format!("repair-{}-{}-{}", remediation.created().strftime("%Y%m%d%H%M%S"), self.index, self.number)
    }

    /// When its present phase has had its time. A pause makes that begin anew.
    pub fn deadline(&self, remediation: &SSHRemediation, now: Timestamp) -> Timestamp {
        let usual = if self.step.action == RepairAction::RestartKubelet { 120 } else { 600 };
        let since = self.progress.and_then(|it| it.since.as_ref()).map_or(now, |since| since.0);
        after(watched_since(since, remediation, now), self.step.timeout_seconds.unwrap_or(usual))
    }

    pub fn enter(&self, plan: &mut RepairPlan, host: &SSHHost, phase: RepairPhase, now: Timestamp) {
        let notes = plan.object.spec.progress.take().map(|it| it.notes).unwrap_or_default();
        let (host, action, since) = (host.name().to_owned(), self.step.action, Some(Time(now)));
        plan.object.spec.progress = Some(RepairProgress {
            host,
            step: self.index,
            action,
            attempt: self.number,
            phase,
            since,
            ordered: None,
            notes,
        });
        plan.wake(now);
    }

    /// With `Failed` or `Skipped`.
    pub fn end(&self, plan: &mut RepairPlan, host: &SSHHost, phase: RepairPhase, cause: &str, now: Timestamp) {
        self.enter(plan, host, phase, now);
        let note = format!(
            "{:?} {}: {cause}",
            self.step.action,
            if phase == RepairPhase::Skipped { "was skipped" } else { "failed" }
        );
        plan.warning("RepairStepFailed", &note);
        plan.object.spec.progress.iter_mut().for_each(|progress| progress.notes.push(note.clone()));
        plan.hold_status = true;
    }

    pub fn wait(&self, plan: &mut RepairPlan, host: &SSHHost, what: &str) {
        let (action, of) = (self.step.action, self.step.attempts.unwrap_or(1));
        plan.wait(
            &format!("{action:?}"),
            format!("SSHHost {} {what} ({action:?}, attempt {} of {of})", host.name(), self.number),
        );
    }
}

/// The attempt that is going on or due, unless all are used up.
pub fn attempt(remediation: &SSHRemediation, now: Timestamp) -> Option<Attempt<'_>> {
    let usual = [RepairAction::RestartKubelet, RepairAction::Reboot, RepairAction::PowerCycle];
    let mut steps = remediation.spec.steps.clone();
    if steps.is_empty() {
        steps = usual.map(|action| RepairStep { action, ..Default::default() }).into();
    }
    let at = |index: i32, number, progress| {
        Some(Attempt { step: steps.get(usize::try_from(index).ok()?)?.clone(), index, number, progress })
    };
    let Some(last) = &remediation.spec.progress else { return at(0, 1, None) };
    let current = at(last.step, last.attempt, Some(last))?;
    match last.phase {
        _ if power_cycle::is_unfinished(last) => Some(current),
        RepairPhase::Acting | RepairPhase::Booting if now < current.deadline(remediation, now) => Some(current),
        phase if phase != RepairPhase::Skipped && last.attempt < current.step.attempts.unwrap_or(1) => {
            at(last.step, last.attempt + 1, None)
        }
        _ => at(last.step + 1, 1, None),
    }
}

/// The Machine, while it is still to be repaired.
pub fn patient(snapshot: &Snapshot) -> Option<&Machine> {
    snapshot.machine.as_deref().filter(|machine| !machine.is_deleting() && !snapshot.remediation.is_deleting())
}

fn is_in_power_cycle(snapshot: &Snapshot) -> bool {
    snapshot.host.is_some() && snapshot.remediation.spec.progress.as_ref().is_some_and(power_cycle::is_unfinished)
}

/// Whether the host is worth a look. One that has been switched off is switched on again whatever else happens.
pub fn may_act(snapshot: &Snapshot) -> bool {
    is_in_power_cycle(snapshot)
        || patient(snapshot).is_some_and(|machine| operations::running(machine, REQUEST).is_ok())
}

/// `seen` is the moment for which `observe` has chosen the attempt.
pub fn plan(snapshot: &Snapshot, seen: Timestamp, now: Timestamp) -> RepairPlan {
    let remediation = &*snapshot.remediation;
    let (mut plan, attempt) = (Plan::new(remediation), attempt(remediation, seen));
    plan.dropped_conditions.push(REPLACEMENT_REQUESTED);
    let host = snapshot.host.as_deref().filter(|_| snapshot.machine.as_ref().is_none_or(|it| it.node_name().is_some()));
    match (patient(snapshot), host, attempt) {
        (_, Some(host), Some(attempt)) if is_in_power_cycle(snapshot) => {
            power_cycle::plan(&mut plan, snapshot, host, &attempt, now)
        }
        (None, ..) => {
            withdraw(&mut plan, snapshot);
            plan.release = remediation.is_deleting();
        }
        (Some(machine), ..) if machine.is_shielded() => {
            withdraw(&mut plan, snapshot);
            plan.wait(
                "MachineBusy",
                format!("Machine {} is being worked on, and is not repaired meanwhile", machine.name()),
            );
        }
        (Some(machine), ..) if is_ordered_replaced(remediation, machine) => give_up(&mut plan, snapshot, machine),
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
fn is_ordered_replaced(remediation: &SSHRemediation, machine: &Machine) -> bool {
    machine.annotation(REMEDIATE_MACHINE).is_some() && remediation.spec.when_exhausted != Some(WhenExhausted::Stop)
}

fn withdraw(plan: &mut RepairPlan, snapshot: &Snapshot) {
    let change = snapshot.machine.as_deref().and_then(|machine| operations::withdraw(machine, Kind::Repair));
    plan.actions.extend(change.map(Action::ChangeMachine));
}

/// Whether the server may be taken down now. If not, the plan says why.
pub fn may_disrupt(plan: &mut RepairPlan, snapshot: &Snapshot, host: &SSHHost, now: Timestamp) -> bool {
    let Some(machine) = patient(snapshot) else { return false };
    let message = match operations::may_disrupt(machine, REQUEST, now) {
        _ if host.has_paused_annotation() => format!("SSHHost {} has the paused annotation", host.name()),
        _ if host.maintenance_until(now).is_some() => format!("SSHHost {} asks for maintenance", host.name()),
        _ if !snapshot.is_watched => {
            format!("Machine {} may have recovered; its cluster cannot be reached", machine.name())
        }
        _ if !machine.is_false(HEALTH_CHECK_SUCCEEDED) => {
            format!("Waiting for the health check of Machine {}", machine.name())
        }
        Ok(()) => return true,
        Err(hold) => {
            plan.actions.extend(hold.ask.map(|ask| Action::ChangeMachine(*ask)));
            hold.message
        }
    };
    plan.wait("WaitingToRepair", message);
    false
}

fn repair(
    plan: &mut RepairPlan,
    snapshot: &Snapshot,
    machine: &Machine,
    host: &SSHHost,
    attempt: &Attempt,
    now: Timestamp,
) {
    // Whoever asks for maintenance knows better.
    if let Some(until) = host.maintenance_until(now) {
        plan.wake(until);
        withdraw(plan, snapshot);
        return plan.wait(
            "MachineBusy",
            format!("SSHHost {} asks for maintenance, and is not repaired meanwhile", host.name()),
        );
    }
    let request =
        operations::request(machine, Kind::Repair, REQUEST, format!("SSHRemediation {}", snapshot.remediation.name()));
    plan.actions.extend(request.map(Action::ChangeMachine));
    if let Err(hold) = operations::running(machine, REQUEST) {
        return plan.wait("WaitingToRepair", hold.message);
    }
    let answer = snapshot.reading.as_ref().inspect(|reading| plan.wake(reading.due)).map(|reading| &reading.result);
    let run = match answer.map(|answer| answer.as_ref().map(|inspection| &inspection.marker)) {
        Some(Ok(Marker::Ours(run))) => Some(Ok(run)),
        Some(Err(error)) if error.reason() != reasons::HOST_KEY_MISMATCH => Some(Err(error)),
        Some(_) if attempt.progress.is_none() => {
            return attempt.end(
                plan,
                host,
                RepairPhase::Skipped,
                "the host has been reinstalled, or is another server",
                now,
            );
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
    match action {
        RepairAction::RestartKubelet => {
            ["systemctl reset-failed kubelet.service || true", "systemctl restart --no-block kubelet.service"]
                .map(Into::into)
                .into()
        }
        _ => vec!["systemctl reboot".into()],
    }
}

fn give_up(plan: &mut RepairPlan, snapshot: &Snapshot, machine: &Machine) {
    withdraw(plan, snapshot);
    let (spec, name) = (&snapshot.remediation.spec, machine.name());
    let outcome = match &spec.progress {
        _ if is_ordered_replaced(&snapshot.remediation, machine) => {
            format!("It has the annotation {REMEDIATE_MACHINE}")
        }
        Some(progress) => {
            progress.notes.iter().fold("No repair has helped".to_owned(), |text, note| format!("{text}. {note}"))
        }
        None => "It has no Node on an SSHHost that could be repaired".into(),
    };
    if spec.when_exhausted == Some(WhenExhausted::Stop) {
        let advice =
            format!("Mend the host; or delete the Machine to have it replaced, or SSHRemediation {name} to try again");
        return plan.stall("RepairFailed", format!("Machine {name} is unhealthy. {outcome}. {advice}"));
    }
    if !snapshot.remediation.is_true(REPLACEMENT_REQUESTED) {
        plan.warning("RepairFailed", format!("Machine {name} is to be replaced. {outcome}"));
    }
    plan.set(Condition::new(REPLACEMENT_REQUESTED, true, "RepairFailed").with_message(outcome));
}
