//! What is reported of etcd: on the control plane, on each Machine, and in the metrics.

use std::collections::BTreeMap;

use rudderpost_api::controlplane::{
    ETCD_CLUSTER_HEALTHY, ETCD_MEMBER_ANNOTATION, ETCD_MEMBER_HEALTHY, EtcdMember, EtcdMemberState, EtcdStatus,
    SURVIVES_DOMAIN_FAILURE,
};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, ConditionStatus, Conditioned, MetaExt};
use rudderpost_etcd::{Member, Survey, majority};
use rudderpost_runtime::Gauge;
use rudderpost_runtime::conditions::{Reasons, bullet};

use super::{Plan, Step, wait};
use crate::observe::Snapshot;
use crate::roster::{Roster, Seat, describe};

/// The schema's limit.
const MAX_MEMBERS: usize = 64;
const UP: Gauge = Gauge {
    name: "etcd_up",
    help: "Whether any etcd member of an initialised KubeadmControlPlane answered at its last pass.",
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
fn blindness(snapshot: &Snapshot) -> Option<String> {
    match snapshot.reading.as_ref().and_then(|reading| reading.survey.as_ref()) {
        None => Some("etcd has not been asked yet".into()),
        Some(Err(cause)) => Some(cause.clone()),
        Some(Ok(survey)) if survey.members.is_empty() => {
            let first =
                survey.answers.iter().find_map(|(name, it)| Some(format!(" (Machine {name}: {})", it.as_ref().err()?)));
            Some(format!("No etcd member answers{}", first.unwrap_or_default()))
        }
        Some(Ok(_)) => None,
    }
}

pub fn of_machine(snapshot: &Snapshot, survey: Option<&Survey>, seat: &Seat) -> Condition {
    let bad = |message: &str| Condition::new(ETCD_MEMBER_HEALTHY, false, "NotHealthy").with_message(message);
    let unknown = |message: &str| Condition::unknown(ETCD_MEMBER_HEALTHY, "InspectionFailed").with_message(message);
    let (survey, member) = match (blindness(snapshot), survey.zip(seat.member)) {
        (None, Some(found)) => found,
        (Some(cause), _) => return unknown(&cause),
        _ if seat.machine.annotation(ETCD_MEMBER_ANNOTATION).is_some() => {
            return bad("Its member has been removed from etcd");
        }
        _ => return unknown("It has no etcd member yet"),
    };
    match (state(survey, member), alarms(survey, member)) {
        (EtcdMemberState::Healthy, alarms) if alarms.is_empty() => Condition::new(ETCD_MEMBER_HEALTHY, true, "Healthy"),
        (EtcdMemberState::Healthy, alarms) => bad(&format!("Its etcd member has the alarm {}", alarms.join(", "))),
        (EtcdMemberState::Learner, _) => bad("Its etcd member is still a learner"),
        (EtcdMemberState::NoQuorum, _) => bad("Its etcd member answers, but has no majority behind it"),
        (EtcdMemberState::Unreachable, _) => bad("Its etcd member does not answer"),
    }
}

pub fn report(plan: &mut Plan, snapshot: &Snapshot, roster: &Roster) {
    if !snapshot.has_stacked_etcd() {
        return;
    }
    if snapshot.was_initialized() {
        plan.gauges.push((UP, blindness(snapshot).is_none().into()));
    }
    let survey = match (blindness(snapshot), roster.survey) {
        (None, Some(survey)) => survey,
        (cause, _) => {
            plan.status().etcd = None;
            return plan.set(
                Condition::unknown(ETCD_CLUSTER_HEALTHY, "InspectionFailed").with_message(cause.unwrap_or_default()),
            );
        }
    };
    let listed = |member: &Member| EtcdMember {
        id: member.id.to_string(),
        name: Some(member.name.clone()).filter(|name| !name.is_empty()),
        machine: roster.seats.iter().find(|seat| seat.member == Some(member)).map(|seat| seat.name().to_owned()),
        state: state(survey, member),
        alarms: alarms(survey, member),
    };
    let mut members: Vec<EtcdMember> = survey.members.iter().take(MAX_MEMBERS).map(listed).collect();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    let leader = survey.members.iter().find(|member| Some(member.id) == survey.leader).map(describe);
    let failures_tolerated = survey.has_quorum().then(|| survey.failures_tolerated() as i32);
    plan.status().etcd = Some(EtcdStatus { members, leader, failures_tolerated });

    let seats = roster.seats.iter().filter(|seat| seat.member.is_some() || !seat.is_going());
    let faults =
        seats.filter_map(|seat| Some((seat, seat.machine.condition(ETCD_MEMBER_HEALTHY).filter(|it| !it.is_true())?)));
    let faults =
        faults.map(|(seat, fault)| (fault.status, bullet(&format!("Machine {}", seat.name()), &fault.message)));
    let is_joining = roster.seats.iter().any(|seat| seat.joining_until.is_some());
    let strays = roster.strays().filter(|_| !is_joining);
    let strays =
        strays.map(|it| (ConditionStatus::False, bullet(&format!("Member {}", describe(it)), "It has no Machine")));
    plan.set(Reasons::HEALTHY.verdict(ETCD_CLUSTER_HEALTHY, faults.chain(strays).collect()));
    report_domains(plan, roster);
}

fn report_domains(plan: &mut Plan, roster: &Roster) {
    let mut counts = BTreeMap::<&str, usize>::new();
    let voters: Vec<&Seat> = roster.seats.iter().filter(|seat| seat.has_vote()).collect();
    voters.iter().filter_map(|seat| seat.domain()).for_each(|domain| *counts.entry(domain).or_default() += 1);
    // On the way to another size, and during a surge, any spread is lopsided.
    if voters.len() != super::size::desired(plan) {
        return;
    }
    let Some((domain, count)) = counts.into_iter().max_by_key(|(_, count)| *count).filter(|_| voters.len() > 1) else {
        return plan.dropped_conditions.push(SURVIVES_DOMAIN_FAILURE);
    };
    if voters.len() - count >= majority(voters.len()) {
        return plan.set(Condition::plain(SURVIVES_DOMAIN_FAILURE, true));
    }
    let message = format!(
        "Failure domain {domain} holds {count} of {} etcd members, so its loss would cost the quorum. Offer hosts in three \
         or more domains, and then delete a Machine in {domain}",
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
    let (None, Some(survey)) = (blindness(snapshot), roster.survey) else {
        return wait(
            plan,
            "EtcdUnreachable",
            format!("No Machine is added or removed: {}", blindness(snapshot).unwrap_or_default()),
        );
    };
    let silent: Vec<String> =
        survey.voters().filter(|it| state(survey, it) == EtcdMemberState::Unreachable).map(describe).collect();
    let silent =
        if silent.is_empty() { String::new() } else { format!(", and {} cannot be reached", silent.join(", ")) };
    let (voters, name) = (survey.voters().count(), cluster.name());
    let message = format!(
        "etcd has no quorum: it needs {} of its {voters} members{silent}. Nothing is changed. Bring those hosts or their \
         links back. If they are lost for good, save a survivor's data with `rudderpost etcd snapshot {name}` and run \
         `rudderpost etcd restore {name}`",
        majority(voters)
    );
    wait(plan, "QuorumLost", message)
}
