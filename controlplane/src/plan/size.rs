//! Rollouts and scaling, one Machine at a time, and what follows in the cluster once they are over.

use super::version;
use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::{DELETING, UNSUPPORTED};
use rudderpost_api::controlplane::REMEDIATION_IN_PROGRESS;
use rudderpost_api::core::Cluster;
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_machines::health::is_requested;
use rudderpost_runtime::metadata;

use super::preflight::{require_healthy, require_no_operation, sync_kubeadm_config};
use super::replicas::{desired, surge};
use super::roster::{ControlPlaneMachine, Roster, describe};
use super::{Action, Plan, Step, change_workload, creation, departure, health, operations, placement, stall, wait};
use crate::installed::kubelet_client_binding;
use crate::snapshot::{ObservedMachine, Snapshot};

/// Components restart after an election in etcd, which must not cost a Machine.
const BROKEN_AFTER: SignedDuration = SignedDuration::from_mins(2);

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let desired = desired(plan);
    let is_rolling = roster.staying().any(ControlPlaneMachine::is_outdated);
    // An outdated Machine that has not joined blocks every other step.
    if let Some(machine) = roster.staying().find(|machine| machine.is_outdated() && !machine.has_vote()) {
        let cause = format!("the Machine has not joined and is outdated ({})", machine.differences[0].message);
        return departure::delete(plan, machine, &cause);
    }
    let outdated = || roster.staying().filter(|machine| machine.is_outdated());
    let broken = || outdated().filter(|machine| is_broken(snapshot, machine, now));
    // To be joined, a Machine that is to be replaced anyway needs only its member.
    let is_given_up = |machine: &ControlPlaneMachine| {
        machine.is_deleting()
            || is_requested(machine.stored)
            || (machine.is_outdated() && is_broken(snapshot, machine, now))
    };
    let needed_for_a_join = || roster.machines.iter().filter(|machine| !(machine.is_up && is_given_up(machine)));
    if let Some(machine) = roster.deleting().find(|machine| !departure::awaits_replacement(plan, roster, machine)) {
        let message =
            format!("Waiting for Machine {} to be deleted{}", machine.name(), machine.condition_message(&[DELETING]));
        return wait(plan, "WaitingForMachineDeletion", message);
    }
    if let Some(held) = roster.deleting().next() {
        if let Some(broken) = broken().find(|machine| roster.can_remove(machine).is_ok()) {
            let cause = format!("the Machine is unhealthy and outdated ({})", broken.differences[0].message);
            return departure::delete(plan, broken, &cause);
        }
        let name = held.name();
        let prefix = format!("Machine {name} is marked for deletion, but is kept running until it has a replacement. ");
        require_healthy(plan, needed_for_a_join(), &prefix)?;
        return add(plan, snapshot, cluster, roster, now);
    }

    let (count, voters) = (roster.machines.len(), roster.staying().filter(|machine| machine.has_vote()).count());
    let broken: Vec<_> = broken().collect();
    let candidates = if count > desired + usize::from(is_rolling) {
        roster.staying().collect()
    } else if !broken.is_empty() && count > 1 {
        broken
    } else if is_rolling && voters >= desired + surge(plan) {
        outdated().collect()
    } else {
        Vec::new()
    };
    if let Some(chosen) = placement::choose_for_deletion(cluster, roster, candidates) {
        let affected = roster.machines.iter().filter(|machine| chosen.is_up || machine.name() == chosen.name());
        require_no_operation(plan, affected)?;
        if chosen.is_healthy() {
            // Without a surge, a Machine that waits for a server is waiting for this one's.
            let is_served = |other: &&ControlPlaneMachine| !(other.lacks_capacity() && surge(plan) == 0);
            let others: Vec<_> = roster.others(chosen).filter(is_served).collect();
            require_healthy(plan, others.into_iter(), "")?;
        }
        if count <= desired {
            prepare(plan, snapshot, cluster, roster)?;
        }
        if let Err(cause) = roster.can_remove(chosen) {
            let message = format!("Machine {} cannot be deleted yet: {cause}", chosen.name());
            return wait(plan, "WouldLoseQuorum", message);
        }
        let cause = chosen.differences.first().map_or("there are more Machines than spec.replicas", |it| &it.message);
        return departure::delete(plan, chosen, cause);
    }
    if count < desired || is_rolling {
        require_healthy(plan, needed_for_a_join(), "")?;
        return add(plan, snapshot, cluster, roster, now);
    }
    operations::update(plan, snapshot, roster, now)?;
    require_healthy(plan, roster.machines.iter(), "")?;

    metadata::remove_annotation(&mut plan.object.metadata, REMEDIATION_IN_PROGRESS);
    let Some(installed) = &snapshot.installed else { return Ok(()) };
    // An adopted cluster keeps its own ConfigMap until kubeadm first needs it.
    if !snapshot.machines.iter().all(ObservedMachine::is_as_adopted) {
        change_workload(plan, installed.sync_configuration(&plan.object).ok().flatten());
    }
    let (changes, refusal) = installed.sync_add_ons(&plan.object);
    change_workload(plan, changes);
    match refusal {
        Some(held) => plan.set(Condition::new(UNSUPPORTED, true, &held.reason).with_message(held.message)),
        None => plan.dropped_conditions.push(UNSUPPORTED),
    }
    Ok(())
}

/// Whether one of its components has failed for certain. One that merely cannot be seen has not.
fn is_broken(snapshot: &Snapshot, machine: &ControlPlaneMachine, now: Timestamp) -> bool {
    let found =
        health::components(&snapshot.control_plane).iter().filter_map(|it| machine.current.condition(it.condition));
    found.filter(|it| it.is_false()).any(|fault| now.duration_since(fault.last_transition_time.0) >= BROKEN_AFTER)
}

/// All that must hold before a Machine can join, and so before one is given up for it.
fn prepare(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster) -> Step {
    if let Some(stray) = roster.strays().next() {
        let message = format!("Waiting for etcd member {}, which has no Machine, to be removed", describe(stray));
        return wait(plan, "WaitingForStrayMember", message);
    }
    if let Some((_, alarm)) = roster.survey.and_then(|survey| survey.alarms.first()) {
        let message = format!(
            "No Machine is added while etcd has the alarm {alarm}. Fix the cause, then run `etcdctl alarm disarm`"
        );
        return stall(plan, "EtcdAlarm", message);
    }
    creation::prerequisites(plan, snapshot, cluster)?;
    version::require(plan, snapshot, roster)?;
    if !cluster.control_plane_initialized() {
        let message = format!("Waiting for Cluster {} to report that its control plane is initialized", cluster.name());
        return wait(plan, "WaitingForCluster", message);
    }
    sync_kubeadm_config(plan, snapshot)
}

fn add(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    // A join fails if a member restarts meanwhile. A maintenance may last for days, and all members answer now.
    // The operation of a Machine that is being deleted never ends.
    let is_brief = |it: &&ControlPlaneMachine| it.stored.operation().is_none_or(|it| it.kind != Kind::Maintenance);
    require_no_operation(plan, roster.staying().filter(is_brief))?;
    prepare(plan, snapshot, cluster, roster)?;
    let version = &snapshot.control_plane.spec.version;
    if roster.machines.iter().any(|machine| machine.current.spec.version.as_ref() != Some(version)) {
        plan.actions.extend(kubelet_client_binding(version).map(|binding| Action::CreateInWorkload(binding.into())));
    }
    creation::create(plan, snapshot, cluster, roster, now)
}
