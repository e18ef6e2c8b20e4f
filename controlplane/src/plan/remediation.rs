//! Deletes a Machine that a health check has given up on, where the others can do without it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, REMEDIATION_FOR, REMEDIATION_IN_PROGRESS, Remediation};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::approval::{self, WAITING_FOR_APPROVAL};
use rudderpost_machines::health::{DEFERRED, GRANTED, is_requested, requested_at};
use rudderpost_runtime::{Change, Outcome, metadata};

use super::roster::{ControlPlaneMachine, Roster};
use super::{Plan, Step, change, departure, version};
use crate::snapshot::Snapshot;

const REFUSED: &str = "CannotBeRemediated";
const DEFAULT_HEALTHY_SECONDS: i32 = 3600;

pub fn record(object: &impl MetaExt, key: &str) -> Option<Remediation> {
    serde_json::from_str(object.annotation(key)?).ok()
}

/// It ends the pass only if it deletes a Machine: what cannot be remediated may yet be replaced in another way.
pub fn plan(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, initialized: bool, now: Timestamp) -> Step {
    let mut requests: Vec<_> = roster.machines.iter().filter(|machine| is_requested(machine.stored)).collect();
    requests.sort_by_key(|machine| {
        (machine.has_vote(), machine.is_up, machine.current.annotation(REMEDIATE_MACHINE).is_none())
    });
    for machine in requests {
        let stored = machine.stored;
        if !snapshot.oversight.is_request_valid(stored, now) {
            // The check may run in a process that has had no outage, and would not ask anew by itself.
            match snapshot.oversight.valid_from(stored, now).filter(|from| requested_at(stored) < *from) {
                Some(from) if now < from => plan.wake(from),
                Some(_) => change(plan, Change::replace_conditions(stored, &[], &[OWNER_REMEDIATED], now)),
                None => {}
            }
            continue;
        }
        let answer = |reason, message: &str| {
            Change::conditions(stored, &[Condition::new(OWNER_REMEDIATED, false, reason).with_message(message)], now)
        };
        if let Some(request) = approval::for_remediation(stored, snapshot.template.as_ref()) {
            change(plan, answer(WAITING_FOR_APPROVAL, &request.message));
            plan.stall(WAITING_FOR_APPROVAL, request.message);
            continue;
        }
        let is_safe = match initialized {
            // The template says whether approval is needed, and without it there would be no replacement.
            true if snapshot.template.is_none() => {
                let template = &snapshot.control_plane.spec.machine_template.spec.infrastructure_ref;
                Err((REFUSED, format!("{template} does not exist")))
            }
            true => match version::refusal(snapshot, roster).as_ref().and_then(Outcome::blocker) {
                Some(blocker) => Err((REFUSED, format!("it could not be replaced. {}", blocker.message))),
                None => is_safe(roster, machine),
            },
            false => Ok(()),
        };
        match is_safe.and_then(|()| retry_count(plan, machine, now)) {
            Ok(retry_count) => {
                let record = Remediation { machine: machine.name().into(), timestamp: Time(now), retry_count };
                if self::record(&plan.object, REMEDIATION_IN_PROGRESS).is_none_or(|it| it.machine != record.machine) {
                    let text = serde_json::json!(record).to_string();
                    metadata::set_annotation(&mut plan.object.metadata, REMEDIATION_IN_PROGRESS, &text);
                }
                change(plan, answer(GRANTED, "The Machine is being deleted, and will be replaced"));
                let cause = stored.condition(HEALTH_CHECK_SUCCEEDED).map_or("", |it| &it.message);
                return departure::delete(plan, machine, cause);
            }
            Err((reason, cause)) => {
                let message = format!("Machine {} is unhealthy, but is not remediated: {cause}", machine.name());
                change(plan, answer(reason, &message));
                if reason == REFUSED { plan.stall(reason, message) } else { plan.wait(reason, message) }
            }
        }
    }
    Ok(())
}

type Refusal = (&'static str, String);

fn is_safe(roster: &Roster, machine: &ControlPlaneMachine) -> Result<(), Refusal> {
    if let Some(other) =
        roster.others(machine).find(|other| other.is_deleting() && other.member.is_some() && machine.is_up)
    {
        return Err((DEFERRED, format!("Machine {} has to leave etcd first", other.name())));
    }
    // One whose member still votes is worth keeping until the cluster is whole again.
    roster.no_join_under_way(machine).map_err(|cause| (DEFERRED, cause))?;
    roster
        .can_remove(machine)
        .map_err(|cause| (REFUSED, format!("{cause}. Repair this Machine or another unhealthy one")))
}

/// How many replacements in a row have failed, counting this Machine if it is one.
fn retry_count(plan: &mut Plan, machine: &ControlPlaneMachine, now: Timestamp) -> Result<i32, Refusal> {
    let Some(last) = record(machine.stored, REMEDIATION_FOR) else { return Ok(0) };
    let limits = plan.object.spec.remediation.clone().unwrap_or_default();
    let after = |seconds: i32| {
        last.timestamp.0.saturating_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
    };
    // Judged by when it failed, so that a limit is not outwaited. One that never joined has not lasted at all.
    let failed = machine.stored.condition(HEALTH_CHECK_SUCCEEDED).map_or(now, |it| it.last_transition_time.0);
    let has_joined =
        machine.stored.annotation(ETCD_MEMBER_ANNOTATION).is_some() || machine.stored.node_name().is_some();
    if has_joined && failed >= after(limits.min_healthy_period_seconds.unwrap_or(DEFAULT_HEALTHY_SECONDS)) {
        return Ok(0);
    }
    if let Some(most) = limits.max_retry.filter(|most| last.retry_count >= *most) {
        let advice = "Find the cause; then correct the spec, or delete the Machine to try once more";
        let cause = format!("it replaced a failed Machine, and spec.remediation.maxRetry ({most}) has been reached");
        return Err((REFUSED, format!("{cause}. {advice}")));
    }
    let due = after(limits.retry_period_seconds.unwrap_or(0));
    if now < due {
        plan.wake(due);
        let cause = format!("it replaced a failed Machine, and spec.remediation.retryPeriodSeconds ends at {due}");
        return Err((DEFERRED, cause));
    }
    Ok(last.retry_count.saturating_add(1))
}
