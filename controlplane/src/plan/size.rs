//! Rollouts and scaling, one Machine at a time, and what follows in the cluster once they are over.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rudderpost_api::condition::{CAPACITY_AVAILABLE, DELETING, STALLED, UNSUPPORTED, WAITING};
use rudderpost_api::controlplane::REMEDIATION_IN_PROGRESS;
use rudderpost_api::core::Cluster;
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::health::is_requested;
use rudderpost_runtime::metadata;

use super::{Action, Plan, Step, creation, departure, health, operations, placement, stall, wait};
use crate::installed::{Installed, kubelet_client_binding};
use crate::observe::Snapshot;
use crate::roster::{Roster, Seat};

/// How many minor versions a kubelet may be behind the API server.
const KUBELET_SKEW: u64 = 3;
/// Components restart after an election in etcd, which must not cost a Machine.
const BROKEN_AFTER: SignedDuration = SignedDuration::from_mins(2);

pub fn desired(plan: &Plan) -> usize {
    plan.object.spec.replicas.unwrap_or(1).try_into().unwrap_or(1)
}

fn surge(plan: &Plan) -> usize {
    let rolling = plan.object.spec.rollout.as_ref().and_then(|it| it.strategy.as_ref()?.rolling_update.as_ref());
    match rolling.and_then(|it| it.max_surge.as_ref()) {
        Some(IntOrString::Int(0)) => 0,
        Some(IntOrString::String(text)) if text == "0" => 0,
        _ => 1,
    }
}

pub fn plan(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    roster: &Roster,
    installed: &Installed,
    now: Timestamp,
) -> Step {
    let (desired, seats) = (desired(plan), || roster.seats.iter().filter(|seat| !seat.is_going()));
    let is_rolling = seats().any(Seat::is_outdated);
    // What has neither joined nor could, under a spec that has changed since, is in the way of all else.
    if let Some(seat) = seats().find(|seat| seat.is_outdated() && !seat.has_vote()) {
        return departure::delete(plan, seat, &format!("it has not joined, and {}", seat.differences[0]));
    }
    // To be joined, a Machine that is to be replaced anyway needs only its member.
    let is_given_up = |seat: &Seat| {
        seat.is_going() || is_requested(seat.stored) || (seat.is_outdated() && is_broken(snapshot, seat, now))
    };
    let needed_for_a_join = || roster.seats.iter().filter(|seat| !(seat.is_up && is_given_up(seat)));
    let going = || roster.seats.iter().filter(|seat| seat.is_going());
    if let Some(seat) = going().find(|seat| !departure::awaits_replacement(plan, roster, seat)) {
        return wait(
            plan,
            "WaitingForMachineDeletion",
            format!("Waiting for Machine {} to go{}", seat.name(), says(seat, &[DELETING])),
        );
    }
    if let Some(held) = going().next() {
        let lead =
            format!("Machine {} has been deleted, and is kept running until it has a replacement. ", held.name());
        if let Some(broken) = seats()
            .find(|seat| seat.is_outdated() && is_broken(snapshot, seat, now) && roster.can_do_without(seat).is_ok())
        {
            return departure::delete(plan, broken, &format!("it is unhealthy, and {}", broken.differences[0]));
        }
        require_healthy(plan, needed_for_a_join(), &lead)?;
        return add(plan, snapshot, cluster, roster, installed, now);
    }

    let (count, voters) = (roster.seats.len(), seats().filter(|seat| seat.has_vote()).count());
    let outdated = || seats().filter(|seat| seat.is_outdated());
    let broken: Vec<&Seat> = outdated().filter(|seat| is_broken(snapshot, seat, now)).collect();
    let candidates = if count > desired + usize::from(is_rolling) {
        seats().collect()
    } else if !broken.is_empty() && count > 1 {
        broken
    } else if is_rolling && voters >= desired + surge(plan) {
        outdated().collect()
    } else {
        Vec::new()
    };
    if let Some(leaver) = placement::choose_leaver(cluster, roster, candidates) {
        operations::require_calm(
            plan,
            roster.seats.iter().filter(|seat| leaver.is_up || seat.name() == leaver.name()),
        )?;
        if leaver.is_healthy() {
            // Without a surge, a Machine that waits for a server is waiting for this one's.
            let is_served = |other: &&Seat| !(other.lacks_server() && surge(plan) == 0);
            let others: Vec<&Seat> = roster.others(leaver).filter(is_served).collect();
            require_healthy(plan, others.into_iter(), "")?;
        }
        if count <= desired {
            prepare(plan, snapshot, cluster, roster, installed)?;
        }
        if let Err(cause) = roster.can_do_without(leaver) {
            return wait(
                plan,
                "WouldLoseQuorum",
                format!("Machine {} is to go, and stays for now: {cause}", leaver.name()),
            );
        }
        return departure::delete(
            plan,
            leaver,
            leaver.differences.first().map_or("there are too many", String::as_str),
        );
    }
    if count < desired || is_rolling {
        require_healthy(plan, needed_for_a_join(), "")?;
        return add(plan, snapshot, cluster, roster, installed, now);
    }
    operations::update(plan, snapshot, roster, now)?;
    require_healthy(plan, roster.seats.iter(), "")?;

    metadata::remove_annotation(&mut plan.object.metadata, REMEDIATION_IN_PROGRESS);
    plan.actions
        .extend(installed.sync_configuration(&plan.object).ok().flatten().map(|it| Action::ChangeWorkload(it.into())));
    let (changes, refusal) = installed.sync_add_ons(&plan.object);
    plan.actions.extend(changes.into_iter().map(|change| Action::ChangeWorkload(change.into())));
    match refusal {
        Some(message) => plan.set(Condition::new(UNSUPPORTED, true, "CoreDNSDowngrade").with_message(message)),
        None => plan.dropped_conditions.push(UNSUPPORTED),
    }
    Ok(())
}

/// Whether one of its components has failed for certain. One that merely cannot be seen has not.
fn is_broken(snapshot: &Snapshot, seat: &Seat, now: Timestamp) -> bool {
    let found =
        health::components(&snapshot.control_plane).iter().filter_map(|it| seat.machine.condition(it.condition));
    found.filter(|it| it.is_false()).any(|fault| now.duration_since(fault.last_transition_time.0) >= BROKEN_AFTER)
}

fn says(seat: &Seat, types: &[&str]) -> String {
    let conditions = types.iter().filter_map(|type_| seat.machine.condition(type_));
    conditions.map(|it| &it.message).find(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default()
}

/// kubeadm joins only a cluster whose members all answer, and a healthy Machine is given up only for healthy ones.
pub fn require_healthy<'a>(plan: &mut Plan, mut seats: impl Iterator<Item = &'a Seat<'a>>, lead: &str) -> Step {
    let Some(seat) = seats.find(|seat| !seat.is_healthy()) else { return Ok(()) };
    let name = seat.name();
    if seat.lacks_server() {
        let has_surged = plan.object.status.as_ref().is_some_and(|it| it.replicas > plan.object.spec.replicas);
        let advice = match has_surged && lead.is_empty() && desired(plan) >= 3 {
            true => ". To roll out without a spare, set spec.rollout.strategy.rollingUpdate.maxSurge to 0",
            false => "",
        };
        return wait(
            plan,
            "NoSpareCapacity",
            format!("{lead}Machine {name} has no server{}{advice}", says(seat, &[CAPACITY_AVAILABLE])),
        );
    }
    if !seat.has_vote() && seat.machine.annotation(rudderpost_api::controlplane::ETCD_MEMBER_ANNOTATION).is_none() {
        return wait(
            plan,
            "WaitingForJoin",
            format!("{lead}Waiting for Machine {name} to join{}", says(seat, &[STALLED, WAITING])),
        );
    }
    let faults = health::gates(&plan.object).filter(|type_| !seat.machine.is_true(type_)).collect::<Vec<_>>();
    let advice = "If that lasts, repair it or delete it";
    wait(
        plan,
        "WaitingForHealthyMachine",
        format!("{lead}Waiting for Machine {name} to be healthy{}. {advice}", says(seat, &faults)),
    )
}

/// All that must hold before a Machine can join, and so before one is given up for it.
fn prepare(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, installed: &Installed) -> Step {
    if let Some(stray) = roster.strays().next() {
        return wait(
            plan,
            "WaitingForStrayMember",
            format!("Waiting for etcd member {} to be removed", crate::roster::describe(stray)),
        );
    }
    if let Some((_, alarm)) = roster.survey.and_then(|survey| survey.alarms.first()) {
        return stall(
            plan,
            "EtcdAlarm",
            format!(
                "No Machine is added while etcd has the alarm {alarm}. Mend the cause, and run `etcdctl alarm disarm`"
            ),
        );
    }
    creation::prerequisites(plan, snapshot, cluster)?;
    if let Err(message) = check_skew(snapshot, roster) {
        return stall(plan, "VersionSkew", message);
    }
    if !cluster.control_plane_initialized() {
        return wait(
            plan,
            "WaitingForCluster",
            format!("Waiting for Cluster {} to see that it is initialised", cluster.name()),
        );
    }
    match installed.sync_configuration(&snapshot.control_plane) {
        Ok(change) => plan.actions.extend(change.map(|change| Action::ChangeWorkload(change.into()))),
        Err(message) => return stall(plan, "KubeadmConfigLost", message),
    }
    Ok(())
}

fn add(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    roster: &Roster,
    installed: &Installed,
    now: Timestamp,
) -> Step {
    // A join fails if a member restarts meanwhile. A maintenance may last for days, and all members answer now.
    // The operation of a Machine that is going never ends.
    let is_brief =
        |seat: &&Seat| !seat.is_going() && seat.stored.operation().is_none_or(|it| it.kind != Kind::Maintenance);
    operations::require_calm(plan, roster.seats.iter().filter(is_brief))?;
    prepare(plan, snapshot, cluster, roster, installed)?;
    let version = &snapshot.control_plane.spec.version;
    if roster.seats.iter().any(|seat| seat.machine.spec.version.as_ref() != Some(version)) {
        plan.actions.extend(kubelet_client_binding(version).map(|binding| Action::CreateInWorkload(binding.into())));
    }
    creation::create(plan, snapshot, cluster, roster, now)
}

/// Against what runs, whatever the spec has said in between.
pub fn check_skew(snapshot: &Snapshot, roster: &Roster) -> Result<(), String> {
    let wanted = &snapshot.control_plane.spec.version;
    let running = |machine: &rudderpost_api::core::Machine| {
        Some((machine.kubelet_version().or(machine.spec.version.clone())?, machine.name().to_owned()))
    };
    let members = || roster.seats.iter().filter(|seat| seat.has_vote()).filter_map(|seat| running(&seat.machine));
    if let Some((oldest, name)) = members().min()
        && (oldest.major() != wanted.major() || !(oldest.minor()..=oldest.minor() + 1).contains(&wanted.minor()))
    {
        let (major, minor) = (oldest.major(), oldest.minor());
        return Err(format!(
            "spec.version is {wanted}, and Machine {name} runs {oldest}. kubeadm can neither skip a minor version nor go \
             back one; use v{major}.{minor} or v{major}.{}",
            minor + 1
        ));
    }
    let is_ahead = members().all(|(version, _)| version.minor() < wanted.minor());
    match snapshot.workers.iter().filter_map(|worker| running(worker)).min() {
        Some((oldest, name)) if is_ahead && oldest.minor() + KUBELET_SKEW < wanted.minor() => Err(format!(
            "{wanted} would be more than three minor versions ahead of Machine {name}, which runs {oldest}. Upgrade the workers first"
        )),
        _ => Ok(()),
    }
}
