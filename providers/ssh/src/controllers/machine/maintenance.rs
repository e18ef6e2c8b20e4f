//! Turns the host's `spec.maintenance` into a request on the Machine, and says when the host may be switched off.

use jiff::Timestamp;
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, MetaExt};
use rudderpost_machines::operations;

use super::{Action, MachinePlan, Snapshot};
use crate::api::{IN_MAINTENANCE, MAINTENANCE_REQUEST, SSHHost};

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, now: Timestamp) {
    let Some(machine) = snapshot.machine.as_deref() else { return };
    let Some(until) = host.maintenance_until(now) else {
        plan.dropped_conditions.push(IN_MAINTENANCE);
        return plan.actions.extend(operations::withdraw(machine, Kind::Maintenance).map(Action::ChangeMachine));
    };
    plan.wake(until);
    let request =
        operations::request(machine, Kind::Maintenance, MAINTENANCE_REQUEST, format!("SSHHost {}", host.name()));
    // Once the host has been handed over, it is the user's to switch off at any time.
    let is_handed_over = operations::running(machine, MAINTENANCE_REQUEST).is_ok_and(|it| it.cleared_until.is_some());
    let hold = operations::may_disrupt(machine, MAINTENANCE_REQUEST, now).err().filter(|_| !is_handed_over);
    plan.set(Condition::plain(IN_MAINTENANCE, hold.is_none()).with_message(hold.as_ref().map_or("", |it| &it.message)));
    plan.actions.extend(request.or(hold.and_then(|hold| Some(*hold.ask?))).map(Action::ChangeMachine));
}
