//! Turns verdicts into the Machines' conditions, and into requests for remediation.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use rudderpost_api::condition::{
    CAPACITY_AVAILABLE, EXTERNALLY_REMEDIATED, HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, REMEDIATION_ALLOWED,
};
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::health::{covers, watched_since};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan};

use super::judge::{Fault, Verdict, judge};
use super::{Action, Observation, Snapshot, trigger};
use crate::ownership::join_cluster;

type CheckPlan = Plan<MachineHealthCheck, Action>;

pub const WAITING_FOR_CONNECTION: &str = "WaitingForConnection";
/// The schema's limit.
const MAX_TARGETS: usize = 10_000;

/// One check's view of its Machines.
struct CheckResults<'a> {
    check: &'a MachineHealthCheck,
    verdicts: Vec<(&'a Machine, Verdict)>,
    /// All that are not known to be healthy: those that are starting, going or within a timeout too. One
    /// that waits for a server is no sign of a failure, and may wait for ever.
    unhealthy: Vec<&'a str>,
    allowed: RangeInclusive<usize>,
    field: &'static str,
}

impl<'a> CheckResults<'a> {
    fn new(check: &'a MachineHealthCheck, snapshot: &'a Snapshot, cluster: &Cluster, seen: &Observation) -> Self {
        let targets = snapshot.machines.iter().filter(|machine| covers(check, machine));
        let verdicts: Vec<_> = targets.map(|machine| (&**machine, judge(check, cluster, machine, seen))).collect();
        let unhealthy =
            verdicts.iter().filter(|(machine, verdict)| machine.is_deleting() || *verdict != Verdict::Healthy);
        let unhealthy = unhealthy.filter(|(machine, _)| !machine.is_false(CAPACITY_AVAILABLE));
        let unhealthy = unhealthy.map(|(machine, _)| machine.name()).collect();
        let (allowed, field) = trigger::allowed(check, verdicts.len());
        Self { check, verdicts, unhealthy, allowed, field }
    }

    /// Those of the Machines that are not being deleted.
    fn living(&self) -> impl Iterator<Item = &(&'a Machine, Verdict)> {
        self.verdicts.iter().filter(|(machine, _)| !machine.is_deleting())
    }

    fn is_within_limits(&self) -> bool {
        self.allowed.contains(&self.unhealthy.len())
    }

    /// The end of a short circuit is recorded first, since timeouts count from then.
    fn may_remediate(&self) -> bool {
        self.is_within_limits() && !self.check.is_false(REMEDIATION_ALLOWED)
    }

    /// Of several checks, the one with the lowest rank speaks for the Machine: the gravest verdict counts.
    fn rank(&self, machine: &Machine) -> Option<u8> {
        let index = self.verdicts.binary_search_by(|(other, _)| other.name().cmp(machine.name())).ok()?;
        Some(match self.verdicts[index].1 {
            Verdict::Unhealthy(_) if self.may_remediate() => 0,
            Verdict::Unhealthy(_) => 1,
            Verdict::InDoubt(_) => 2,
            Verdict::Healthy => 3,
        })
    }
}

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> CheckPlan {
    let check = &*snapshot.check;
    let mut plan = Plan::new(check);
    let cluster = join_cluster(&mut plan, &check.spec.cluster_name, snapshot.cluster.as_deref());
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_deleting()) else { return plan };
    if let Some(Err(cause)) = snapshot.external.as_ref().map(|external| &external.template) {
        plan.stall("RemediationTemplateNotFound", format!("No Machine can be remediated: {cause}"));
    }
    snapshot.external.iter().for_each(|external| external.hand_template_to(&mut plan, cluster));
    let seen = match &snapshot.seen {
        Ok(seen) => seen,
        Err(cause) => {
            plan.wait(WAITING_FOR_CONNECTION, format!("No Machine is checked or remediated while {cause}"));
            return plan;
        }
    };
    let all_results: Vec<CheckResults> =
        snapshot.checks.iter().map(|it| CheckResults::new(it, snapshot, cluster, seen)).collect();
    let Some(own) = all_results.iter().find(|results| results.check.name() == check.name()) else { return plan };
    report(&mut plan, own);
    for (machine, verdict) in own.living() {
        if let (Verdict::Healthy, Some(external)) = (verdict, &snapshot.external) {
            external.withdraw(&mut plan, machine);
        }
        let speaker = all_results.iter().filter_map(|it| Some((it.rank(machine)?, it.check.name()))).min();
        if speaker.is_some_and(|(_, name)| name == check.name()) {
            mark(&mut plan, snapshot, machine, verdict, own.may_remediate(), now);
        }
    }
    report_waits(&mut plan, own);
    plan
}

fn mark(
    plan: &mut CheckPlan,
    snapshot: &Snapshot,
    machine: &Machine,
    verdict: &Verdict,
    allowed: bool,
    now: Timestamp,
) {
    let (mut set, mut dropped) = (Vec::new(), vec![OWNER_REMEDIATED]);
    match verdict {
        Verdict::Healthy => {
            set.push(Condition::new(HEALTH_CHECK_SUCCEEDED, true, HEALTH_CHECK_SUCCEEDED));
            dropped.push(EXTERNALLY_REMEDIATED);
        }
        // A verdict from before a pause or an outage no longer holds. An external remediator may finish its work.
        Verdict::InDoubt(fault) if machine.condition(HEALTH_CHECK_SUCCEEDED).is_some_and(|it| !it.is_true()) => {
            set.push(Condition::unknown(HEALTH_CHECK_SUCCEEDED, "WaitingForTimeout").with_message(&fault.message));
        }
        Verdict::InDoubt(_) => {}
        Verdict::Unhealthy(Fault { reason, message, .. }) => {
            let message = format!("{message} (MachineHealthCheck {})", snapshot.check.name());
            if !machine.is_false(HEALTH_CHECK_SUCCEEDED) {
                plan.warning("MachineUnhealthy", format!("Machine {}: {message}", machine.name()));
            }
            set.push(Condition::new(HEALTH_CHECK_SUCCEEDED, false, reason).with_message(message));
            let since = snapshot.seen.as_ref().map_or(now, |seen| watched_since(seen.since, machine, now));
            let external = snapshot.external.as_ref().filter(|external| !external.has_handed_over(machine));
            dropped.extend(external.is_none().then_some(EXTERNALLY_REMEDIATED));
            match (external, machine.condition(OWNER_REMEDIATED).filter(|request| request.is_false())) {
                _ if !allowed => {}
                (Some(external), _) => set.push(external.request(plan, machine)),
                // The owner would take it for void. Once it is gone, the next pass makes a new one.
                (None, Some(request)) if request.last_transition_time.0 < since => {}
                (None, Some(_)) => dropped.retain(|type_| *type_ != OWNER_REMEDIATED),
                (None, None) => set.push(request_to_owner(machine)),
            }
        }
    }
    plan.actions.extend(Change::replace_conditions(machine, &set, &dropped, now).map(Action::Mark));
}

fn request_to_owner(machine: &Machine) -> Condition {
    let message = match machine.controller() {
        Some(owner) => format!("Waiting for {} {} to replace the Machine", owner.kind, owner.name),
        None => "The Machine has no owner that could replace it. Repair or delete the Machine".into(),
    };
    Condition::new(OWNER_REMEDIATED, false, "WaitingForRemediation").with_message(message)
}

fn report(plan: &mut CheckPlan, results: &CheckResults) {
    let (count, (min, max)) = (results.unhealthy.len(), results.allowed.clone().into_inner());
    let number = |count: usize| Some(count.try_into().unwrap_or(i32::MAX));
    let status = plan.status();
    status.targets = results.verdicts.iter().take(MAX_TARGETS).map(|(machine, _)| machine.name().to_owned()).collect();
    status.expected_machines = number(results.verdicts.len());
    status.current_healthy = number(results.living().filter(|(_, verdict)| *verdict == Verdict::Healthy).count());
    status.remediations_allowed = number(if results.is_within_limits() { max - count } else { 0 });
    if results.is_within_limits() {
        return plan.set(Condition::plain(REMEDIATION_ALLOWED, true));
    }
    let names = if count > 0 { format!(" ({})", name_list("Machine", &results.unhealthy)) } else { String::new() };
    let field = results.field;
    let message = format!(
        "{count} of {} Machines are not healthy{names}, and spec.remediation.triggerIf.{field} allows remediation only \
         with {min} to {max} unhealthy Machines. Look for a common cause, or change that setting",
        results.verdicts.len()
    );
    if results.living().any(|(_, verdict)| matches!(verdict, Verdict::Unhealthy(_))) {
        plan.wait("TooManyUnhealthy", &message);
    }
    plan.set(Condition::new(REMEDIATION_ALLOWED, false, "TooManyUnhealthy").with_message(message));
}

fn report_waits(plan: &mut CheckPlan, results: &CheckResults) {
    let mut doubts = Vec::new();
    for (machine, verdict) in results.living() {
        let request = [OWNER_REMEDIATED, EXTERNALLY_REMEDIATED].into_iter().find_map(|type_| machine.condition(type_));
        match (verdict, request) {
            (Verdict::Unhealthy(_), Some(request)) => {
                plan.wait("WaitingForRemediation", format!("Machine {}: {}", machine.name(), request.message));
            }
            (Verdict::InDoubt(fault), _) => doubts.extend(fault.due.map(|due| (due, *machine, fault))),
            _ => {}
        }
    }
    doubts.sort_by_key(|(due, ..)| *due);
    doubts.first().into_iter().for_each(|(due, ..)| plan.wake(*due));
    // Every new Machine is without a Node for a while, which is no news.
    if let Some((due, machine, fault)) = doubts.iter().find(|(_, machine, _)| machine.node_name().is_some()) {
        let message = format!("Machine {} will count as unhealthy at {due}: {}", machine.name(), fault.message);
        plan.wait("WaitingForTimeout", message);
    }
}
