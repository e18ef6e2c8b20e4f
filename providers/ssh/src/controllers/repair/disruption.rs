//! Whether a repair may disrupt its host.

use jiff::Timestamp;
use rudderpost_api::condition::HEALTH_CHECK_SUCCEEDED;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::operations;

use super::{Action, REQUEST, RepairPlan, Snapshot};
use crate::api::SSHHost;

/// The Machine, while it is still to be repaired.
pub fn machine_to_repair(snapshot: &Snapshot) -> Option<&Machine> {
    snapshot.machine.as_deref().filter(|machine| !machine.is_deleting() && !snapshot.remediation.is_deleting())
}

/// Whether the server may be taken down now. If not, the plan says why.
pub fn may_disrupt(plan: &mut RepairPlan, snapshot: &Snapshot, host: &SSHHost, now: Timestamp) -> bool {
    let Some(machine) = machine_to_repair(snapshot) else { return false };
    let message = match operations::may_disrupt(machine, REQUEST, now) {
        _ if host.has_paused_annotation() => format!("SSHHost {} has the paused annotation", host.name()),
        _ if host.maintenance_until(now).is_some() => format!("SSHHost {} has spec.maintenance set", host.name()),
        _ if !snapshot.is_cluster_reachable => {
            format!("Machine {} may have recovered, but its cluster cannot be reached to check", machine.name())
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
