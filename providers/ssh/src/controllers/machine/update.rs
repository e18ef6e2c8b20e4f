//! The provider's part of an update in place: it sends the files, runs the steps, and echoes the result.

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{
    EXIT_MANIFEST_EDITED, EXIT_ROLLED_BACK, OVERWRITE_MANIFESTS, Operation, Stage, Update, UpdateProgress, UpdateState,
};
use rudderpost_machines::operations;

use super::{Action, MachinePlan, Snapshot, installation, script};
use crate::api::{SSHHost, reasons};
use crate::host::{Marker, Run, log_advice};

/// The update that needs its host looked at.
pub fn current(machine: &Machine) -> Option<(Operation, Update)> {
    let operation = machine.operation().filter(|it| !matches!(it.stage, Stage::Verifying | Stage::Failed))?;
    operation.update.clone().filter(|_| !machine.is_deleting()).map(|update| (operation, update))
}

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, now: Timestamp) {
    let Some((machine, (operation, _))) = snapshot.machine.as_deref().and_then(|it| Some((it, current(it)?))) else {
        return plan.status().update = None;
    };
    let last = plan.status().update.clone().filter(|echo| echo.id == operation.id);
    let found = advance(plan, snapshot, machine, &operation, host, now);
    // A host that does not answer says nothing about its run.
    let (state, message) = found.or(last.map(|echo| (echo.state, echo.message))).unwrap_or_default();
    plan.status().update = Some(UpdateProgress { id: operation.id, state, message });
}

fn advance(
    plan: &mut MachinePlan,
    snapshot: &Snapshot,
    machine: &Machine,
    operation: &Operation,
    host: &SSHHost,
    now: Timestamp,
) -> Option<(UpdateState, Option<String>)> {
    let (name, reading, claim) = (host.name(), snapshot.reading.as_ref()?, snapshot.object.spec.claim.as_ref()?);
    plan.wake(reading.due);
    let inspection =
        reading.result.as_ref().map_err(|error| plan.wait(error.reason(), format!("SSHHost {name}: {error}"))).ok()?;
    match &inspection.marker {
        Marker::Ours(Run::NotStarted | Run::Interrupted { .. }) => {
            let installation = installation::plan(plan, snapshot, host, now)?;
            let script = script::compile(plan, snapshot, claim, host, &inspection.facts, installation)?;
            match operations::may_disrupt(machine, &operation.id, now) {
                Ok(()) => {
                    plan.act(Action::Update(script));
                    plan.wake(now);
                }
                Err(hold) => plan.actions.extend(hold.ask.map(|ask| Action::ChangeMachine(*ask))),
            }
            Some((UpdateState::Prepared, None))
        }
        Marker::Ours(Run::Running { step }) => {
            plan.wait("Updating", format!("SSHHost {name} is running step {step}"));
            Some((UpdateState::Running, Some(step.clone())))
        }
        Marker::Ours(Run::Succeeded) => Some((UpdateState::Succeeded, None)),
        Marker::Ours(Run::Failed { step, exit_code: EXIT_MANIFEST_EDITED }) => {
            let message = format!(
                "Step {step} has found a static Pod manifest on SSHHost {name} that was edited by hand, and the update \
                 would overwrite the edit; {}. Put the edit into spec.kubeadmConfigSpec, or discard the edit with \
                 `kubectl annotate machine {} {OVERWRITE_MANIFESTS}=`",
                log_advice(name, &operation.id),
                machine.name()
            );
            Some((UpdateState::RolledBack, Some(message)))
        }
        Marker::Ours(Run::Failed { step, exit_code }) => {
            let state = if *exit_code == EXIT_ROLLED_BACK { UpdateState::RolledBack } else { UpdateState::Failed };
            let log = log_advice(name, &operation.id);
            Some((state, Some(format!("Step {step} failed on SSHHost {name}; {log}"))))
        }
        _ => {
            let message = format!("SSHHost {name} has lost its claim marker, so no update can run. Delete the Machine");
            plan.stall(reasons::CLAIM_LOST, message);
            None
        }
    }
}
