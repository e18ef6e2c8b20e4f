//! Off, out of service, on. Marking a Node out of service hands its volumes to other Nodes, so the mark is there only
//! while the server is known to be off.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::MetaExt;
use rudderpost_runtime::Change;

use super::attempt::Attempt;
use super::disruption::{machine_to_repair, may_disrupt};
use super::{Action, RepairPlan, Snapshot};
use crate::api::{RepairPhase, SSHHost, reasons};
use crate::redfish::{Error, Power, Reset};

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
/// Tells our taint from one that the user has set.
const TAINT_VALUE: &str = "rudderpost";
const POLL: SignedDuration = SignedDuration::from_secs(3);
/// A BMC that is told again may begin again, or refuse.
const COMMAND_REPEAT_DELAY: SignedDuration = SignedDuration::from_secs(30);
/// Kubernetes begins to evict within seconds, and removes those Pods in a sweep every 20.
const FENCED_AT_LEAST: SignedDuration = SignedDuration::from_secs(5);
const FENCED_AT_MOST: SignedDuration = SignedDuration::from_secs(90);

pub fn begin(plan: &mut RepairPlan, snapshot: &Snapshot, host: &SSHHost, attempt: &Attempt, now: Timestamp) {
    match &snapshot.power {
        None => attempt.end(plan, host, RepairPhase::Skipped, "the SSHHost has no spec.bmc", now),
        Some(Err(Error::Settings(cause))) => attempt.end(plan, host, RepairPhase::Skipped, cause, now),
        Some(_) if may_disrupt(plan, snapshot, host, now) => {
            attempt.enter(plan, host, RepairPhase::PoweringOff, now);
            plan.event("Repairing", format!("PowerCycle on SSHHost {}", host.name()));
            plan.hold_status = true;
        }
        Some(_) => plan.wake(now + 10 * POLL),
    }
}

fn set_out_of_service(node: &Node, is_off: bool) -> Option<Change> {
    let is_ours = |taint: &Taint| taint.key == OUT_OF_SERVICE && taint.value.as_deref() == Some(TAINT_VALUE);
    let mut taints = node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
    match is_off {
        true if !taints.iter().any(|taint| taint.key == OUT_OF_SERVICE) => {
            taints.push(Taint {
                key: OUT_OF_SERVICE.into(),
                value: Some(TAINT_VALUE.into()),
                effect: "NoExecute".into(),
                time_added: None,
            });
        }
        false if taints.iter().any(is_ours) => taints.retain(|taint| !is_ours(taint)),
        _ => return None,
    }
    Change::of(node, |node| node.spec.get_or_insert_default().taints = Some(taints))
}

pub fn plan(plan: &mut RepairPlan, snapshot: &Snapshot, host: &SSHHost, attempt: &Attempt, now: Timestamp) {
    let Some(progress) = attempt.progress else { return };
    let (is_overdue, is_wanted) =
        (now >= attempt.deadline(&snapshot.remediation, now), machine_to_repair(snapshot).is_some());
    let power = snapshot.power.clone().unwrap_or(Err(Error::Settings("spec.bmc was removed from the SSHHost".into())));
    let is_ordered = progress.ordered.as_ref().is_some_and(|ordered| now < ordered.0 + COMMAND_REPEAT_DELAY);
    let unmark = snapshot.node.as_deref().and_then(|node| set_out_of_service(node, false));
    plan.wake(now + POLL);
    match (progress.phase, power) {
        (RepairPhase::Fenced, power) => {
            let lasted = now.duration_since(progress.since.as_ref().map_or(now, |since| since.0));
            let has_volumes =
                |node: &Node| node.status.iter().any(|it| it.volumes_attached.iter().flatten().count() > 0);
            let is_loaded = snapshot.has_terminating_pods || snapshot.node.as_deref().is_some_and(has_volumes);
            if power == Ok(Power::Off) && is_wanted && lasted < if is_loaded { FENCED_AT_MOST } else { FENCED_AT_LEAST }
            {
                let taint = snapshot.node.as_deref().and_then(|node| set_out_of_service(node, true));
                plan.actions.extend(taint.map(Action::ChangeNode));
                attempt.wait(plan, host, "is off, and its Node is out of service until its volumes are released");
            } else {
                attempt.enter(plan, host, RepairPhase::PoweringOn, now);
            }
        }
        (RepairPhase::PoweringOn, _) if unmark.is_some() => plan.actions.extend(unmark.map(Action::ChangeNode)),
        (_, Err(Error::Settings(cause))) => attempt.end(plan, host, RepairPhase::Skipped, &cause, now),
        // The cluster may be down for want of this very server, so the mark may have to come off afterwards.
        (RepairPhase::PoweringOn, Ok(Power::On))
            if snapshot.is_cluster_reachable || snapshot.machine.as_ref().is_none_or(|it| it.is_deleting()) =>
        {
            attempt.enter(plan, host, RepairPhase::Booting, now)
        }
        (RepairPhase::PoweringOn, Ok(Power::On)) => {
            attempt.wait(plan, host, "is powered on, but its cluster cannot be reached")
        }
        (RepairPhase::PoweringOff, Ok(Power::Off)) if answers_over_ssh(snapshot) => {
            // Whichever server that was, it is put back as it was found.
            plan.actions.extend(progress.ordered.as_ref().map(|_| Action::Switch(Reset::On)));
            let cause = "the BMC reports that the server is off, but the host still answers over SSH. Check that \
                         spec.bmc is this server's";
            attempt.end(plan, host, RepairPhase::Skipped, cause, now);
        }
        (RepairPhase::PoweringOff, Ok(Power::Off)) => attempt.enter(plan, host, RepairPhase::Fenced, now),
        (phase, power) if is_overdue => {
            let state = if phase == RepairPhase::PoweringOn { "on" } else { "off" };
            let late = format!("the BMC has not switched the server {state} within the step's timeout");
            let cause = power.err().map_or(late, |error| error.to_string());
            attempt.end(plan, host, RepairPhase::Failed, &cause, now);
        }
        (_, Err(error)) => attempt.wait(plan, host, &format!("cannot be switched on or off, because {error}")),
        (RepairPhase::PoweringOn, Ok(power)) => {
            if power == Power::Off && !is_ordered {
                send_power_command(plan, Reset::On, now);
            }
            attempt.wait(plan, host, "is being switched on");
        }
        (_, Ok(Power::On)) if !is_wanted && !is_ordered => attempt.enter(plan, host, RepairPhase::PoweringOn, now),
        (_, Ok(power)) => {
            if power == Power::On && !is_ordered && may_disrupt(plan, snapshot, host, now) {
                send_power_command(plan, Reset::ForceOff, now);
            }
            attempt.wait(plan, host, "is being switched off");
        }
    }
}

fn send_power_command(plan: &mut RepairPlan, reset: Reset, now: Timestamp) {
    plan.object.spec.progress.iter_mut().for_each(|progress| progress.ordered = Some(Time(now)));
    plan.act(Action::Switch(reset));
}

fn answers_over_ssh(snapshot: &Snapshot) -> bool {
    let error = snapshot.reading.as_ref().map(|reading| reading.result.as_ref().err());
    error.is_some_and(|error| error.is_none_or(|error| error.reason() != reasons::HOST_UNREACHABLE))
}
