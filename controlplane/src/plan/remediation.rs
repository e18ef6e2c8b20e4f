//! Deletes a Machine that a health check has given up on, where the others can do without it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, REMEDIATION_FOR, REMEDIATION_IN_PROGRESS, Remediation};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::approval::{
    WAITING_FOR_APPROVAL, {self},
};
use rudderpost_machines::health::{DEFERRED, GRANTED, is_requested, requested_at};
use rudderpost_runtime::{Change, metadata};

use super::{Plan, Step, change, departure};
use crate::observe::Snapshot;
use crate::roster::{Roster, Seat};

const REFUSED: &str = "CannotBeRemediated";
const DEFAULT_HEALTHY_SECONDS: i32 = 3600;

pub fn record(object: &impl MetaExt, key: &str) -> Option<Remediation> {
    serde_json::from_str(object.annotation(key)?).ok()
}

/// It ends the pass only if it deletes a Machine: what cannot be remediated may yet be replaced in another way.
pub fn plan(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster, initialized: bool, now: Timestamp) -> Step {
    let mut requests: Vec<&Seat> = roster.seats.iter().filter(|seat| is_requested(seat.stored)).collect();
    requests.sort_by_key(|seat| (seat.has_vote(), seat.is_up, seat.machine.annotation(REMEDIATE_MACHINE).is_none()));
    for seat in requests {
        let machine = seat.stored;
        if !snapshot.oversight.upholds(machine, now) {
            // The check may run in a process that has had no outage, and would not ask anew by itself.
            match snapshot.oversight.valid_from(machine, now).filter(|from| requested_at(machine) < *from) {
                Some(from) if now < from => plan.wake(from),
                Some(_) => change(plan, Change::replace_conditions(machine, &[], &[OWNER_REMEDIATED], now)),
                None => {}
            }
            continue;
        }
        let answer = |reason, message: &str| {
            Change::conditions(machine, &[Condition::new(OWNER_REMEDIATED, false, reason).with_message(message)], now)
        };
        if let Some(request) = approval::for_remediation(machine, snapshot.template.as_ref()) {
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
            true => is_safe(roster, seat),
            false => Ok(()),
        };
        match is_safe.and_then(|()| retry_count(plan, seat, now)) {
            Ok(retry_count) => {
                let record = Remediation { machine: seat.name().into(), timestamp: Time(now), retry_count };
                if self::record(&plan.object, REMEDIATION_IN_PROGRESS).is_none_or(|it| it.machine != record.machine) {
                    let text = serde_json::json!(record).to_string();
                    metadata::set_annotation(&mut plan.object.metadata, REMEDIATION_IN_PROGRESS, &text);
                }
                change(plan, answer(GRANTED, "It is deleted, to be replaced"));
                return departure::delete(
                    plan,
                    seat,
                    machine.condition(HEALTH_CHECK_SUCCEEDED).map_or("", |it| &it.message),
                );
            }
            Err((reason, cause)) => {
                let message = format!("Machine {} is unhealthy, and stays: {cause}", seat.name());
                change(plan, answer(reason, &message));
                if reason == REFUSED { plan.stall(reason, message) } else { plan.wait(reason, message) }
            }
        }
    }
    Ok(())
}

type Refusal = (&'static str, String);

fn is_safe(roster: &Roster, seat: &Seat) -> Result<(), Refusal> {
    if let Some(other) = roster.others(seat).find(|other| other.is_going() && other.member.is_some() && seat.is_up) {
        return Err((DEFERRED, format!("Machine {} has to leave etcd first", other.name())));
    }
    // One whose member still votes is worth keeping until the cluster is whole again.
    if let Some(other) =
        roster.others(seat).find(|other| other.joining_until.is_some() && !other.lacks_server() && seat.is_up)
    {
        return Err((DEFERRED, format!("Machine {} has to join first", other.name())));
    }
    roster.can_do_without(seat).map_err(|cause| (REFUSED, format!("{cause}. Repair it, or one of the others")))
}

/// How many replacements in a row have failed, counting this Machine if it is one.
fn retry_count(plan: &mut Plan, seat: &Seat, now: Timestamp) -> Result<i32, Refusal> {
    let Some(last) = record(seat.stored, REMEDIATION_FOR) else { return Ok(0) };
    let limits = plan.object.spec.remediation.clone().unwrap_or_default();
    let after = |seconds: i32| {
        last.timestamp.0.saturating_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
    };
    // Judged by when it failed, so that a limit is not outwaited. One that never joined has not lasted at all.
    let failed = seat.stored.condition(HEALTH_CHECK_SUCCEEDED).map_or(now, |it| it.last_transition_time.0);
    let has_joined = seat.stored.annotation(ETCD_MEMBER_ANNOTATION).is_some() || seat.stored.node_name().is_some();
    if has_joined && failed >= after(limits.min_healthy_period_seconds.unwrap_or(DEFAULT_HEALTHY_SECONDS)) {
        return Ok(0);
    }
    if let Some(most) = limits.max_retry.filter(|most| last.retry_count >= *most) {
        let advice = "Find the cause; then correct the spec, or delete the Machine to try once more";
        return Err((
            REFUSED,
            format!("it is a replacement, and spec.remediation.maxRetry ({most}) is used up. {advice}"),
        ));
    }
    let due = after(limits.retry_period_seconds.unwrap_or(0));
    if now < due {
        plan.wake(due);
        return Err((DEFERRED, format!("it is a replacement, and spec.remediation.retryPeriodSeconds ends at {due}")));
    }
    Ok(last.retry_count.saturating_add(1))
}
