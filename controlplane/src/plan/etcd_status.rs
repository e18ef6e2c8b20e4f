//! What is reported of etcd: on the control plane, on each Machine, and in the metrics.

use std::collections::BTreeMap;

use rudderpost_api::controlplane::{
    ETCD_CLUSTER_HEALTHY, ETCD_MEMBER_ANNOTATION, ETCD_MEMBER_HEALTHY, EtcdMember, EtcdMemberState, EtcdStatus,
    SURVIVES_DOMAIN_FAILURE,
};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, ConditionStatus, Conditioned, MetaExt};
use rudderpost_etcd::{Member, Survey, majority, place_title};
use rudderpost_runtime::Gauge;
use rudderpost_runtime::conditions::{Reasons, bullet};

use super::external_etcd::ExternalMembers;
use super::roster::{ControlPlaneMachine, Roster, describe};
use super::{Plan, Step, replicas, wait};
use crate::snapshot::Snapshot;

/// The schema's limit.
const MAX_MEMBERS: usize = 64;
const UP: Gauge = Gauge {
    name: "etcd_up",
    help: "Whether any etcd member of an initialized KubeadmControlPlane answered the last poll.",
};

fn state(survey: &Survey, member: &Member) -> EtcdMemberState {
    match survey.answers.values().flatten().any(|answer| answer.id == member.id) {
        _ if member.is_learner => EtcdMemberState::Learner,
        _ if survey.is_up(member.id) => EtcdMemberState::Healthy,
        true => EtcdMemberState::NoQuorum,
        false => EtcdMemberState::Unreachable,
    }
}

fn alarms(survey: &Survey, member: &Member) -> Vec<String> {
    survey.alarms.iter().filter(|(id, _)| *id == member.id).map(|(_, alarm)| (*alarm).to_owned()).collect()
}

/// Why nothing is known of etcd, if so.
fn why_unknown(snapshot: &Snapshot) -> Option<String> {
    match snapshot.reading.as_ref().map(|reading| &reading.survey) {
        None => Some("etcd has not been polled yet".into()),
        Some(Err(cause)) => Some(cause.clone()),
        Some(Ok(survey)) if survey.members.is_empty() => {
            let first = survey
                .answers
                .iter()
                .find_map(|(name, it)| Some(format!(" ({}: {})", place_title(name), it.as_ref().err()?)));
            Some(format!("No etcd member answers{}", first.unwrap_or_default()))
        }
        Some(Ok(_)) => None,
    }
}

pub fn of_machine(snapshot: &Snapshot, survey: Option<&Survey>, machine: &ControlPlaneMachine) -> Condition {
    let bad = |message: &str| Condition::new(ETCD_MEMBER_HEALTHY, false, "NotHealthy").with_message(message);
    let unknown = |message: &str| Condition::unknown(ETCD_MEMBER_HEALTHY, "InspectionFailed").with_message(message);
    let (survey, member) = match (why_unknown(snapshot), survey.zip(machine.member)) {
        (None, Some(found)) => found,
        (Some(cause), _) => return unknown(&cause),
        _ if machine.current.annotation(ETCD_MEMBER_ANNOTATION).is_some() => {
            return bad("The etcd member has been removed from the member list");
        }
        _ => return unknown("The Machine has no etcd member yet"),
    };
    fault_of(survey, member).map_or_else(|| Condition::new(ETCD_MEMBER_HEALTHY, true, "Healthy"), |fault| bad(&fault))
}

fn fault_of(survey: &Survey, member: &Member) -> Option<String> {
    Some(match (state(survey, member), alarms(survey, member)) {
        (EtcdMemberState::Healthy, alarms) if alarms.is_empty() => return None,
        (EtcdMemberState::Healthy, alarms) => format!("The etcd member has the alarm {}", alarms.join(", ")),
        (EtcdMemberState::Learner, _) => "The etcd member is still a learner".into(),
        (EtcdMemberState::NoQuorum, _) => "The etcd member answers, but has no quorum".into(),
        (EtcdMemberState::Unreachable, _) => "The etcd member does not answer".into(),
    })
}

pub fn report(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) {
    // An etcd on servers of its own may be closed to the manager or behind a load balancer, which is no fault.
    let is_out_of_sight = |external: &ExternalMembers| {
        !external.sees_every_member() && !roster.machines.iter().any(|machine| external.has_member_on(machine.stored))
    };
    if roster.external.as_ref().is_some_and(is_out_of_sight) {
        plan.status().etcd = None;
        return plan.dropped_conditions.push(ETCD_CLUSTER_HEALTHY);
    }
    if snapshot.was_initialized() {
        plan.gauges.push((UP, why_unknown(snapshot).is_none().into()));
    }
    let survey = match (why_unknown(snapshot), roster.any_survey()) {
        (None, Some(survey)) => survey,
        (cause, _) => {
            plan.status().etcd = None;
            let unknown = Condition::unknown(ETCD_CLUSTER_HEALTHY, "InspectionFailed");
            return plan.set(unknown.with_message(cause.unwrap_or_default()));
        }
    };
    let listed = |member: &Member| EtcdMember {
        id: member.id.to_string(),
        name: Some(member.name.clone()).filter(|name| !name.is_empty()),
        machine: roster.machine_of(member).map(|machine| machine.name().to_owned()),
        state: state(survey, member),
        alarms: alarms(survey, member),
    };
    let mut members: Vec<EtcdMember> = survey.members.iter().take(MAX_MEMBERS).map(listed).collect();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    let leader = survey.members.iter().find(|member| Some(member.id) == survey.leader).map(describe);
    let failures_tolerated = survey.has_quorum().then(|| survey.failures_tolerated() as i32);
    plan.status().etcd = Some(EtcdStatus { members, leader, failures_tolerated });
    if roster.external.is_some() {
        let fault = |member| Some(bullet(&format!("Member {}", describe(member)), &fault_of(survey, member)?));
        let faults = survey.members.iter().filter_map(fault).map(|text| (ConditionStatus::False, text));
        return plan.set(Reasons::HEALTHY.verdict(ETCD_CLUSTER_HEALTHY, faults.collect()));
    }

    let machines = roster.machines.iter().filter(|machine| machine.member.is_some() || !machine.is_deleting());
    let faults = machines.filter_map(|machine| {
        Some((machine, machine.current.condition(ETCD_MEMBER_HEALTHY).filter(|it| !it.is_true())?))
    });
    let faults =
        faults.map(|(machine, fault)| (fault.status, bullet(&format!("Machine {}", machine.name()), &fault.message)));
    let is_joining = roster.machines.iter().any(|machine| machine.joining_until.is_some());
    let strays = roster.strays().filter(|_| !is_joining);
    let strays = strays.map(|it| {
        (ConditionStatus::False, bullet(&format!("Member {}", describe(it)), "No Machine runs this etcd member"))
    });
    plan.set(Reasons::HEALTHY.verdict(ETCD_CLUSTER_HEALTHY, faults.chain(strays).collect()));
    report_domains(plan, roster);
}

fn report_domains(plan: &mut Plan, roster: &Roster) {
    let mut counts = BTreeMap::<&str, usize>::new();
    let voters: Vec<_> = roster.machines.iter().filter(|machine| machine.has_vote()).collect();
    voters.iter().filter_map(|machine| machine.domain()).for_each(|domain| *counts.entry(domain).or_default() += 1);
    // On the way to another size, and during a surge, any spread is lopsided.
    if voters.len() != replicas::desired(plan) {
        return;
    }
    let Some((domain, count)) = counts.into_iter().max_by_key(|(_, count)| *count).filter(|_| voters.len() > 1) else {
        return plan.dropped_conditions.push(SURVIVES_DOMAIN_FAILURE);
    };
    if voters.len() - count >= majority(voters.len()) {
        return plan.set(Condition::plain(SURVIVES_DOMAIN_FAILURE, true));
    }
    let message = format!(
        "Failure domain {domain} holds {count} of {} etcd members, so etcd would lose its quorum if that domain \
         failed. Add hosts in 3 or more failure domains, then delete a Machine in {domain}",
        voters.len()
    );
    if !plan.object.is_false(SURVIVES_DOMAIN_FAILURE) {
        plan.warning("MajorityInOneDomain", &message);
    }
    plan.set(Condition::new(SURVIVES_DOMAIN_FAILURE, false, "MajorityInOneDomain").with_message(message));
}

/// Without a quorum nothing is known for certain, and any change could only lose more.
pub fn require_quorum(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster) -> Step {
    if !snapshot.has_stacked_etcd() || roster.survey.is_some_and(Survey::has_quorum) {
        return Ok(());
    }
    let (None, Some(survey)) = (why_unknown(snapshot), roster.survey) else {
        let cause = why_unknown(snapshot).unwrap_or_default();
        let message = format!("No Machine is added or removed while etcd is unreachable: {cause}");
        return wait(plan, "EtcdUnreachable", message);
    };
    let silent: Vec<String> =
        survey.voters().filter(|it| state(survey, it) == EtcdMemberState::Unreachable).map(describe).collect();
    let silent =
        if silent.is_empty() { String::new() } else { format!(", and {} cannot be reached", silent.join(", ")) };
    let (voters, name) = (survey.voters().count(), cluster.name());
    let message = format!(
        "etcd has no quorum: it needs {} of its {voters} members{silent}. No Machine is changed until the quorum is \
         back. Restart those hosts or restore their network. If they are lost for good, save a surviving member's \
         data with `rudderpost etcd snapshot {name}` and run `rudderpost etcd restore {name}`",
        majority(voters)
    );
    wait(plan, "QuorumLost", message)
}
