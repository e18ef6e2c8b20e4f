//! Which attempt of a repair is due, and its record in `spec.progress`.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::MetaExt;
use rudderpost_machines::health::{after, watched_since};

use super::RepairPlan;
use crate::api::{RepairAction, RepairPhase, RepairProgress, RepairStep, SSHHost, SSHRemediation};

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
        let outcome = if phase == RepairPhase::Skipped { "was skipped" } else { "failed" };
        let note = format!("{:?} {outcome}: {cause}", self.step.action);
        plan.warning("RepairStepFailed", &note);
        plan.object.spec.progress.iter_mut().for_each(|progress| progress.notes.push(note.clone()));
        plan.hold_status = true;
    }

    pub fn wait(&self, plan: &mut RepairPlan, host: &SSHHost, what: &str) {
        let (action, of) = (self.step.action, self.step.attempts.unwrap_or(1));
        let message = format!("SSHHost {} {what} ({action:?}, attempt {} of {of})", host.name(), self.number);
        plan.wait(&format!("{action:?}"), message);
    }
}

/// The attempt that is going on or due, unless all are used up.
pub fn current(remediation: &SSHRemediation, now: Timestamp) -> Option<Attempt<'_>> {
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
        _ if is_mid_power_cycle(last) => Some(current),
        RepairPhase::Acting | RepairPhase::Booting if now < current.deadline(remediation, now) => Some(current),
        phase if phase != RepairPhase::Skipped && last.attempt < current.step.attempts.unwrap_or(1) => {
            at(last.step, last.attempt + 1, None)
        }
        _ => at(last.step + 1, 1, None),
    }
}

pub fn is_mid_power_cycle(progress: &RepairProgress) -> bool {
    matches!(progress.phase, RepairPhase::PoweringOff | RepairPhase::Fenced | RepairPhase::PoweringOn)
}
