//! Renews a Machine's certificates in place, whatever its template allows and whatever else it waits for.
//!
//! A renewal changes nothing else. It drains no Node and restarts no etcd member, so it needs no quorum to spare.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::operation::{Kind, Operation, Stage};
use rudderpost_machines::updates::{self, UpdateGoal};
use rudderpost_runtime::Outcome;

use super::roster::{ControlPlaneMachine, Roster};
use super::{Plan, Step, allow, outdated};
use crate::snapshot::{ObservedMachine, Snapshot};

/// Leaves two months before the alerts begin, in which a pause can end and a fault be mended.
const LEAD_DAYS: i64 = 90;
const DEFAULT_VALIDITY_DAYS: i32 = 365;
/// A renewal that does not move the date, as on a host whose clock is wrong, must not be repeated without a break.
const AFTER_AN_UPDATE: SignedDuration = SignedDuration::from_hours(1);

pub fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

/// How long before their end a Machine's certificates are renewed. Where the spec names a time of its own, this is only
/// the last resort for a rollout that has not come about.
pub fn lead(control_plane: &KubeadmControlPlane, observed: &ObservedMachine) -> SignedDuration {
    let settings = observed.config.as_ref().and_then(|config| config.spec.cluster_configuration.as_ref());
    let validity = settings.and_then(|it| it.certificate_validity_period_days).unwrap_or(DEFAULT_VALIDITY_DAYS);
    let usual = days(LEAD_DAYS).min(days(validity.into()) / 3);
    outdated::expiry_days(control_plane).map_or(usual, |own| usual.min(days(own.into()) / 2))
}

/// `None` if its provider cannot update it in place, or the date is not known.
pub fn due(control_plane: &KubeadmControlPlane, observed: &ObservedMachine) -> Option<Timestamp> {
    observed.infrastructure.as_ref().filter(|server| server.offers(Kind::Update))?;
    let due = outdated::certificates_expiry(&observed.machine)?.checked_sub(lead(control_plane, observed)).ok()?;
    Some(updates::last_began(&observed.machine).map_or(due, |last| due.max(last + AFTER_AN_UPDATE)))
}

fn goal(observed: &ObservedMachine) -> Option<UpdateGoal> {
    let config =
        observed.config.as_ref().filter(|config| updates::has_last_update(&observed.machine, &config.metadata))?;
    let (version, spec) = (observed.machine.spec.version.clone()?, config.spec.clone());
    Some(UpdateGoal { version, spec, renews: true, only_renews: true, ..Default::default() })
}

/// The goal of the Machine's renewal. After a failure, an update that the spec asks for takes over.
pub fn under_way(machine: &ControlPlaneMachine) -> Option<UpdateGoal> {
    let operation = machine.stored.operation().filter(Operation::is_renewal)?;
    goal(machine.observed).filter(|_| operation.stage != Stage::Failed || machine.decision.goal().is_none())
}

/// Why no Machine is updated, if the renewal of this one has been rolled back and is still needed.
pub fn stop(snapshot: &Snapshot, machine: &ControlPlaneMachine, now: Timestamp) -> Option<Outcome> {
    machine.stored.rollback()?;
    due(&snapshot.control_plane, machine.observed).filter(|due| *due <= now)?;
    goal(machine.observed)?.stop(machine.stored)
}

/// It ends the pass only if it begins one.
pub fn begin(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, now: Timestamp) -> Step {
    // One that is down for a repair, or whose update has failed, may stay so for longer than the certificates last.
    let is_worked_on = |machine: &ControlPlaneMachine| match machine.stored.operation() {
        Some(operation) if operation.is_renewal() => true,
        Some(operation) => operation.stage != Stage::Failed && (operation.kind == Kind::Update || machine.is_healthy()),
        None => machine.stored.has_operation(),
    };
    if roster.machines.iter().any(|machine| is_worked_on(machine) || stop(snapshot, machine, now).is_some()) {
        return Ok(());
    }
    for machine in roster.staying().filter(|machine| machine.is_healthy()) {
        let is_due = due(&snapshot.control_plane, machine.observed).is_some_and(|due| due <= now);
        let is_free = !machine.stored.has_operation()
            && roster.no_join_under_way(machine).is_ok()
            && updates::readiness_blocker(&machine.current, machine.observed.infrastructure.as_ref()).is_none();
        if is_due
            && is_free
            && let Some(goal) = goal(machine.observed)
        {
            plan.event("RenewingCertificates", format!("Renewing the certificates of Machine {}", machine.name()));
            return allow(plan, goal.grant(machine.stored, now), now);
        }
    }
    Ok(())
}
