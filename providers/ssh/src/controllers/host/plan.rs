//! Decides an SSHHost's state, and whether to check, clean or release the host.

use jiff::Timestamp;
use rudderpost_api::condition::READY;
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use rudderpost_runtime::{Outcome, Plan};

use super::{Action, Contact, Snapshot, credentials, findings};
use crate::api::{
    ClaimPhase, HELD_CREDENTIALS, HostClaim, HostState, IN_MAINTENANCE, SSHHost, SSHMachine, VISITED_BY, reasons,
};
use crate::controllers::polling::Reading;
use crate::controllers::ready::{stall, wait};
use crate::host::{CLEANING_RUN, Marker, log_advice};
use crate::preflight;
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
        Contact::NotNeeded => return plan,
        Contact::FirstKey(key) => {
            plan.object.spec.host_keys = vec![key.to_string()];
            plan.event("HostKeyRecorded", format!("Trusted the host key {} on first use", key.fingerprint()));
            report(&mut plan, HostState::Checking, Condition::unknown(READY, reasons::CHECKING));
            return plan;
        }
    };
    plan.wake(reading.due);
    if let Ok(inspection) = &reading.result {
        plan.status().facts = Some(inspection.facts.clone());
        plan.status().findings = findings(host, inspection, &snapshot.peers);
        plan.status().leftovers = inspection.leftovers.clone();
        if let Some((system, address)) =
            inspection.system.as_ref().zip(plan.object.node_address().and_then(|it| it.parse().ok()))
        {
            plan.status().node_addresses = system.node_addresses(address).iter().map(ToString::to_string).collect();
        }
    }
    let marker = reading.marker();
    match &host.spec.claim {
        None => unclaimed(&mut plan, marker),
        Some(claim) if claim.phase == ClaimPhase::Held => {
            held(&mut plan, snapshot, claim, marker);
            open_ports(&mut plan, snapshot, now);
            if host.is_deleting() {
                let (name, machine) = (host.name(), &claim.machine);
                let cause = format!("SSHHost {name} will be deleted once SSHMachine {machine} has released it");
                plan.wait(reasons::CLAIMED, format!("{cause}. Delete the Machine of that SSHMachine"));
            }
        }
        Some(claim) => releasing(&mut plan, snapshot, claim, marker, now),
    }
    if let Some(until) = host.maintenance_until(now) {
        plan.wake(until);
        maintenance(&mut plan, snapshot, until);
    }
    plan
}

/// A claimed host is in maintenance once its machine says that the Node has been drained.
fn maintenance(plan: &mut HostPlan, snapshot: &Snapshot, until: Timestamp) {
    let (host, name) = (&snapshot.host, snapshot.host.name());
    let drained = snapshot.holder.as_ref().and_then(|holder| holder.condition(IN_MAINTENANCE));
    let cause = match (&host.spec.claim, drained) {
        _ if matches!(plan.object.state(), HostState::Cleaning | HostState::Quarantined) => return,
        (None, _) => host.annotation(VISITED_BY).map(|roll| format!("SSHHostRoll {roll} is patching it")),
        (Some(_), None) => Some("Its Machine has no Node yet".into()),
        (Some(_), Some(drained)) => (!drained.is_true()).then(|| drained.message.clone()),
    };
    if let Some(cause) = cause {
        return plan.wait("WaitingForMaintenance", format!("SSHHost {name} must not be switched off yet. {cause}"));
    }
    plan.status().state = Some(HostState::Maintenance);
    if plan.outcome.reason().is_none_or(|reason| reason == reasons::HOST_UNREACHABLE) {
        let reason = host.spec.maintenance.as_ref().and_then(|it| it.reason.as_ref());
        let message = format!("Until {until}{}", reason.map(|it| format!(": {it}")).unwrap_or_default());
        plan.set(Condition::new(READY, false, reasons::MAINTENANCE).with_message(message));
        plan.outcome = Outcome::Done;
    }
}

pub fn holds(machine: &SSHMachine, claim: &HostClaim) -> bool {
    machine.spec.claim.as_ref().is_some_and(|own| own.id == claim.id)
}

fn unclaimed(plan: &mut HostPlan, marker: Result<&Marker, &Error>) {
    match marker.map(foreign_kubernetes) {
        Ok(None) => match preflight::blocking_findings(plan.object.findings(), &Default::default()) {
            Some(cause) => problem(plan, HostState::Checking, reasons::PREFLIGHT_FAILED, &cause),
            None => {
                let (state, ready) = unclaimed_state(&plan.object);
                report(plan, state, ready);
            }
        },
        Ok(Some((reason, cause))) => problem(plan, HostState::Quarantined, reason, &cause),
        Err(error) => problem(plan, HostState::Checking, error.reason(), &error.to_string()),
    }
}

/// The state and `Ready` of an unclaimed host without problems.
pub fn unclaimed_state(host: &SSHHost) -> (HostState, Condition) {
    if let Some(leftovers) = host.unaccepted_leftovers() {
        let ready = Condition::new(READY, true, reasons::HOLDS_LEFTOVERS).with_message(leftovers.explain(host.name()));
        return (HostState::Retained, ready);
    }
    let (reason, message) = match &host.spec.reserved_for {
        _ if host.is_unclaimable() => (reasons::UNCLAIMABLE, "No machine may claim it; it can be deleted".into()),
        Some(cluster) => (reasons::RESERVED, format!("Only Cluster {cluster} may claim this host")),
        None => (reasons::AVAILABLE, String::new()),
    };
    (HostState::Available, Condition::new(READY, true, reason).with_message(message))
}

fn held(plan: &mut HostPlan, snapshot: &Snapshot, claim: &HostClaim, marker: Result<&Marker, &Error>) {
    let orphaned = !snapshot.holder.as_ref().is_some_and(|holder| holds(holder, claim));
    match marker {
        Err(error) => problem(plan, HostState::Claimed, error.reason(), &error.to_string()),
        // The machine may only be missing for now, as in the middle of a restore.
        Ok(Marker::Ours(_)) if orphaned => {
            let cause = format!(
                "it is claimed by SSHMachine {}, which is gone or no longer has the claim. Restore the SSHMachine, or \
                 set spec.claim.phase to Releasing to wipe the host",
                claim.machine
            );
            problem(plan, HostState::Claimed, reasons::CLAIM_ORPHANED, &cause);
        }
        // The write landed after its machine had given up on it. Without a marker there is nothing to lose.
        Ok(_) if orphaned => {
            plan.object.spec.claim = Some(HostClaim { phase: ClaimPhase::Releasing, ..claim.clone() });
        }
        Ok(Marker::Clean) if snapshot.holder.as_ref().is_some_and(|holder| holder.spec.provider_id.is_some()) => {
            let advice =
                format!("Delete the Machine of SSHMachine {}; its replacement claims this host", claim.machine);
            problem(plan, HostState::Claimed, reasons::HOST_REINSTALLED, &format!("it has been reinstalled. {advice}"));
        }
        Ok(marker) => match foreign_kubernetes(marker) {
            Some((reason, cause)) => problem(plan, HostState::Claimed, reason, &cause),
            None => report(plan, HostState::Claimed, Condition::new(READY, true, reasons::CLAIMED)),
        },
    }
}

fn open_ports(plan: &mut HostPlan, snapshot: &Snapshot, now: Timestamp) {
    let Some(rules) = snapshot.outdated_firewall.as_ref().filter(|_| plan.outcome.reason().is_none()) else { return };
    if let Some(Reading { result: Err(error), due }) = &snapshot.failed_change {
        problem(plan, HostState::Claimed, error.reason(), &format!("the cluster's ports cannot be opened: {error}"));
        if *due > now {
            return plan.wake(*due);
        }
    }
    plan.act(Action::OpenPorts(rules.clone()));
    plan.wake(now);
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
        let cause = unreachable_message(host, error);
        return problem(plan, HostState::Quarantined, error.reason(), &cause);
    }
    if let Some(failed) = &snapshot.failed_change
        && let Err(error) = &failed.result
    {
        match error {
            Error::CommandFailed(cause) => {
                let log = log_advice(host.name(), CLEANING_RUN);
                let cause = format!("cleaning failed: {cause}. Fix that on the host; cleaning is retried, and {log}");
                problem(plan, HostState::Quarantined, reasons::CLEANING_FAILED, &cause);
            }
            _ => problem(plan, HostState::Quarantined, error.reason(), &unreachable_message(host, error)),
        }
        if failed.due > now {
            return plan.wake(failed.due);
        }
    } else {
        let message =
            format!("SSHHost {} is being cleaned after its release by SSHMachine {}", host.name(), claim.machine);
        report(plan, HostState::Cleaning, Condition::new(READY, false, reasons::CLEANING_HOST).with_message(message));
        if host.state() != HostState::Cleaning {
            // The status is written after the action, and cleaning takes a while.
            return plan.wake(now);
        }
    }

    if snapshot.holder.as_ref().is_some_and(|holder| holds(holder, claim) && holder.has_paused_annotation()) {
        let (machine, annotation) = (&claim.machine, annotations::PAUSED);
        let message = format!("SSHMachine {machine} has the annotation {annotation}; remove it to resume cleaning");
        return plan.wait("Paused", message);
    }
    // Cleaning ends with a write to the host as it was read, which any other write in this pass would outdate.
    if plan.actions.is_empty() && plan.object.metadata == host.metadata {
        plan.act(Action::Clean(claim.clone()));
        plan.hold_status = true;
    }
    plan.wake(now);
}

fn unreachable_message(host: &SSHHost, error: &Error) -> String {
    let name = host.name();
    format!("{error}. The host is not cleaned yet; if it is gone for good, run `rudderpost host forget {name}`")
}

/// What is on the host that is not ours, as a reason and a cause.
fn foreign_kubernetes(marker: &Marker) -> Option<(&'static str, String)> {
    let found = preflight::foreign_kubernetes(marker)?;
    let is_marked = matches!(marker, Marker::Foreign { .. });
    let reason = if is_marked { reasons::FOREIGN_MARKER } else { reasons::FOREIGN_KUBERNETES };
    Some((reason, format!("{}. {}", found.message, found.fix)))
}

fn report(plan: &mut HostPlan, state: HostState, ready: Condition) {
    plan.status().state = Some(state);
    plan.set(ready);
}

fn problem(plan: &mut HostPlan, state: HostState, reason: &str, cause: &str) {
    let message = plan.object.problem_message(cause);
    plan.status().state = Some(state);
    if reason == reasons::HOST_UNREACHABLE { wait(plan, reason, message) } else { stall(plan, reason, message) }
}
