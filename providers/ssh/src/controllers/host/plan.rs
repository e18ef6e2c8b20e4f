use jiff::Timestamp;
use rudderpost_api::condition::READY;
use rudderpost_api::{Condition, MetaExt, annotations};
use rudderpost_runtime::Plan;

use super::{Action, Contact, Snapshot, credentials};
use crate::api::{ClaimPhase, HELD_CREDENTIALS, HostClaim, HostState, SSHHost, SSHMachine, reasons};
use crate::host::Marker;
use crate::transport::Error;

type HostPlan = Plan<SSHHost, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> HostPlan {
    let host = &*snapshot.host;
    let mut plan = Plan::new(host);
    credentials::plan(host, &snapshot.credentials, &mut plan);
    if !plan.actions.is_empty() {
        plan.wake(now);
    }
    let reading = match &snapshot.contact {
        Contact::Read(reading) => reading,
        Contact::Needless => return plan,
        Contact::FirstKey(key) => {
            plan.object.spec.host_keys = vec![key.to_string()];
            plan.event("HostKeyRecorded", format!("Trusting the host key {} from now on", key.fingerprint()));
            report(&mut plan, HostState::Checking, Condition::unknown(READY, reasons::CHECKING));
            return plan;
        }
    };
    plan.wake(reading.due);
    if let Ok(inspection) = &reading.result {
        plan.status().facts = Some(inspection.facts.clone());
    }
    let marker = reading.result.as_ref().map(|inspection| &inspection.marker);
    match &host.spec.claim {
        None => unclaimed(&mut plan, marker),
        Some(claim) if claim.phase == ClaimPhase::Held => {
            held(&mut plan, snapshot, claim, marker);
            if host.is_deleting() {
                let message = format!(
                    "SSHHost {} goes once SSHMachine {} has let it go. Delete that Machine",
                    host.name(),
                    claim.machine
                );
                plan.wait(reasons::CLAIMED, message);
            }
        }
        Some(claim) => releasing(&mut plan, snapshot, claim, marker, now),
    }
    plan
}

pub fn holds(machine: &SSHMachine, claim: &HostClaim) -> bool {
    machine.spec.claim.as_ref().is_some_and(|own| own.id == claim.id)
}

fn unclaimed(plan: &mut HostPlan, marker: Result<&Marker, &Error>) {
    match marker.map(intruder) {
        Ok(None) => report(plan, HostState::Available, Condition::new(READY, true, reasons::AVAILABLE)),
        Ok(Some((reason, cause))) => problem(plan, HostState::Quarantined, reason, &cause),
        Err(error) => problem(plan, HostState::Checking, error.reason(), &error.to_string()),
    }
}

fn held(plan: &mut HostPlan, snapshot: &Snapshot, claim: &HostClaim, marker: Result<&Marker, &Error>) {
    let orphaned = !snapshot.holder.as_ref().is_some_and(|holder| holds(holder, claim));
    match marker {
        Err(error) => problem(plan, HostState::Claimed, error.reason(), &error.to_string()),
        // The machine may only be missing for now, as in the middle of a restore.
        Ok(Marker::Ours(_)) if orphaned => {
            let cause = format!(
                "it is claimed by SSHMachine {}, which is gone or no longer has the claim. Restore that, or set \
                 spec.claim.phase to Releasing to wipe the host",
                claim.machine
            );
            problem(plan, HostState::Claimed, reasons::CLAIM_ORPHANED, &cause);
        }
        // The write landed after its machine had given up on it. Without a marker there is nothing to lose.
        Ok(_) if orphaned => {
            plan.object.spec.claim = Some(HostClaim { phase: ClaimPhase::Releasing, ..claim.clone() });
        }
        Ok(marker) => match intruder(marker) {
            Some((reason, cause)) => problem(plan, HostState::Claimed, reason, &cause),
            None => report(plan, HostState::Claimed, Condition::new(READY, true, reasons::CLAIMED)),
        },
    }
}

fn releasing(
    plan: &mut HostPlan,
    snapshot: &Snapshot,
    claim: &HostClaim,
    marker: Result<&Marker, &Error>,
    now: Timestamp,
) {
    let host = &snapshot.host;
    if snapshot.credentials.current.is_none() && host.annotation(HELD_CREDENTIALS).is_none() {
        // The Secret went before it could be held, and until then no machine marks the host.
        plan.object.spec.claim = None;
        return;
    }
    if let Err(error) = marker {
        let cause = format!("{error}. It has yet to be cleaned; if the server is gone for good, remove its spec.claim");
        return problem(plan, HostState::Quarantined, error.reason(), &cause);
    }
    if let Some(failed) = &snapshot.failed_cleaning
        && let Err(error) = &failed.result
    {
        match error {
            Error::CommandFailed(cause) => {
                let cause = format!("cleaning failed: {cause}. Put that right on the host; cleaning is retried");
                problem(plan, HostState::Quarantined, reasons::CLEANING_FAILED, &cause);
            }
            _ => problem(plan, HostState::Quarantined, error.reason(), &error.to_string()),
        }
        if failed.due > now {
            return plan.wake(failed.due);
        }
    } else {
        let message = format!("SSHHost {} is being cleaned after SSHMachine {}", host.name(), claim.machine);
        report(plan, HostState::Cleaning, Condition::new(READY, false, reasons::CLEANING_HOST).with_message(message));
        if host.state() != HostState::Cleaning {
            // The status is written after the action, and cleaning takes a while.
            return plan.wake(now);
        }
    }

    if snapshot.holder.as_ref().is_some_and(|holder| holds(holder, claim) && holder.has_paused_annotation()) {
        let (machine, annotation) = (&claim.machine, annotations::PAUSED);
        return plan
            .wait("Paused", format!("SSHMachine {machine} has the annotation {annotation}; remove it to go on"));
    }
    // Cleaning ends with a write to the host as it was read, which any other write in this pass would outdate.
    if plan.actions.is_empty() && plan.object.metadata == host.metadata {
        plan.act(Action::Clean(claim.clone()));
        plan.hold_status = true;
    }
    plan.wake(now);
}

/// What is on the host that is not ours, as a reason and a cause.
fn intruder(marker: &Marker) -> Option<(&'static str, String)> {
    match marker {
        Marker::Occupied { evidence } => Some((
            reasons::FOREIGN_KUBERNETES,
            format!(
                "it carries a Kubernetes that Rudderpost did not put there ({evidence}), so it is neither used nor \
                 wiped. If nobody needs that, remove it yourself"
            ),
        )),
        Marker::Foreign { holder } => Some((
            reasons::FOREIGN_MARKER,
            format!(
                "its marker /var/lib/rudderpost/claim belongs to {holder}, so it is neither used nor wiped. Check \
                 whether another SSHHost or management cluster has the same server"
            ),
        )),
        Marker::Clean | Marker::Released | Marker::Ours(_) => None,
    }
}

fn report(plan: &mut HostPlan, state: HostState, ready: Condition) {
    plan.status().state = Some(state);
    plan.set(ready);
}

fn problem(plan: &mut HostPlan, state: HostState, reason: &str, cause: &str) {
    let message = format!("SSHHost {}: {cause}", plan.object.name());
    report(plan, state, Condition::new(READY, false, reason).with_message(&message));
    if reason == reasons::HOST_UNREACHABLE { plan.wait(reason, message) } else { plan.stall(reason, message) }
}
