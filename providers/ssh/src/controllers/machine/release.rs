//! Gives the host back. The SSHHost's controller cleans it, and goes on trying after the machine is gone.

use jiff::Timestamp;
use rudderpost_api::annotations::{PAUSED, PRE_TERMINATE_HOOK_PREFIX};
use rudderpost_api::condition::{DELETING, READY};
use rudderpost_api::core::{Cluster, Machine, WAITING_FOR_INFRASTRUCTURE_DELETION};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{Change, metadata};

use super::{Action, MachinePlan, Snapshot, data_paths, succession};
use crate::api::{ClaimPhase, HostState, KEPT_FOR, SSHHost, reasons};
use crate::controllers::ready::wait;

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) {
    let object = &snapshot.object;
    let claim = object.spec.claim.as_ref();
    let held = snapshot.host.as_deref().and_then(|host| Some((host, host.phase_of(&claim?.id)?)));
    let host = match held {
        // Cleaned, never claimed, or another machine's by now.
        None => return plan.release = true,
        Some((host, ClaimPhase::Held)) => {
            return match snapshot.machine.as_deref().filter(|machine| still_needs(machine, snapshot)) {
                Some(machine) => {
                    let (host, machine) = (host.name(), machine.name());
                    let message = format!(
                        "SSHHost {host} is kept until Machine {machine} is being deleted, has been drained and has no \
                         pre-terminate hooks"
                    );
                    wait(plan, reasons::WAITING_FOR_MACHINE, message);
                }
                None => give_back(plan, snapshot, host, succession::successor(snapshot, host)),
            };
        }
        Some((host, ClaimPhase::Releasing)) => host,
    };

    // A replacement would run a second `kubeadm init` beside one that may still be going on.
    let is_new = |cluster: &Cluster| !cluster.control_plane_initialized() && !cluster.is_deleting();
    let may_be_initializing =
        snapshot.is_control_plane() && snapshot.has_started() && snapshot.cluster.as_deref().is_some_and(is_new);
    if let Some(deleted) = object.metadata.deletion_timestamp.as_ref().filter(|_| !may_be_initializing) {
        let deadline = deleted.0 + host.release_timeout();
        if now < deadline {
            plan.wake(deadline);
        } else if host.state() == HostState::Quarantined {
            plan.warning("HostQuarantined", format!("SSHHost {} stays quarantined until it is clean", host.name()));
            return plan.release = true;
        }
    }
    match host.condition(READY).filter(|_| host.state() == HostState::Quarantined) {
        Some(problem) if may_be_initializing => {
            let advice = "The host may be running kubeadm init, so the SSHMachine is kept until the host is cleaned, \
                          or removed with `rudderpost host forget`";
            wait(plan, &problem.reason, format!("{}. {advice}", problem.message));
        }
        Some(problem) => {
            let limit =
                format!("The SSHMachine stops waiting for the host {:#} after its deletion", host.release_timeout());
            wait(plan, &problem.reason, format!("{}. {limit}", problem.message));
        }
        None if host.has_paused_annotation() => {
            let message = format!("SSHHost {} is not cleaned while it has the annotation {PAUSED}", host.name());
            wait(plan, reasons::CLEANING_HOST, message);
        }
        None => wait(plan, reasons::CLEANING_HOST, format!("SSHHost {} is being cleaned", host.name())),
    }
}

/// A foreground deletion, as GitOps tools make, deletes this object at the same moment as its Machine.
pub fn still_needs(machine: &Machine, snapshot: &Snapshot) -> bool {
    let keys = || machine.metadata.annotations.iter().flat_map(|annotations| annotations.keys());
    let hooked = keys().any(|key| key.starts_with(PRE_TERMINATE_HOOK_PREFIX));
    let has_let_go = machine.condition(DELETING).is_some_and(|step| step.reason == WAITING_FOR_INFRASTRUCTURE_DELETION);
    snapshot.has_started() && (hooked || (machine.is_deleting() && !has_let_go))
}

pub fn give_back(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, successor: Option<String>) {
    let change = Change::of(host, |host| {
        if let Some(claim) = &mut host.spec.claim {
            claim.phase = ClaimPhase::Releasing;
            data_paths::note(claim, snapshot);
        }
        successor.iter().for_each(|successor| metadata::set_annotation(&mut host.metadata, KEPT_FOR, successor));
    });
    plan.actions.extend(change.map(Action::ChangeHost));
    wait(plan, reasons::CLEANING_HOST, format!("SSHHost {} is being cleaned", host.name()));
}

/// Drops the machine's side of a claim that its host does not hold.
pub fn choose_again(plan: &mut MachinePlan) {
    plan.object.spec.claim = None;
    plan.hold_status = true;
}
