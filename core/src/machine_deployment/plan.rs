use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{DELETING, STALLED, WAITING};
use rudderpost_api::core::{MachineDeployment, MachineSet, RolloutStrategyType};
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Plan, Target, metadata};

use super::sizes::{self, Load};
use super::{Action, Snapshot, sets, status};
use crate::machine_set::standing;
use crate::ownership::{delete_children, join_cluster};
use crate::replicas;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<MachineDeployment, Action> {
    let deployment = &*snapshot.deployment;
    let mut plan = Plan::new(deployment);
    if deployment.is_deleting() {
        delete_children(&mut plan, snapshot.sets.iter().map(Arc::as_ref), Action::Delete);
        status::report(&mut plan, snapshot, 0);
        return plan;
    }
    plan.set(Condition::plain(DELETING, false));
    let last = snapshot.sets.iter().filter_map(|set| set.spec.replicas).reduce(i32::saturating_add);
    let desired = *plan.object.spec.replicas.get_or_insert_with(|| replicas::default_size(deployment, last));
    let cluster = join_cluster(&mut plan, &deployment.spec.cluster_name, snapshot.cluster.as_deref());
    match sets::selector(deployment) {
        Err(message) => plan.stall("InvalidSelector", message),
        Ok(_) if cluster.is_some_and(|cluster| !cluster.is_deleting()) => {
            keep(&mut plan, snapshot, desired.max(0), now)
        }
        Ok(_) => {}
    }
    warn_of_empty_selector(&mut plan, deployment);
    status::report(&mut plan, snapshot, desired);
    plan
}

fn keep(plan: &mut Plan<MachineDeployment, Action>, snapshot: &Snapshot, desired: i32, now: Timestamp) {
    let deployment = &*snapshot.deployment;
    plan.wake_at = sets::rollout_after(deployment).filter(|after| now < *after);
    let living = || snapshot.sets.iter().map(Arc::as_ref).filter(|set| !set.is_deleting());
    let matching = living().filter(|set| sets::differences(deployment, set, now).is_empty());
    let held = deployment.spec.paused == Some(true);
    let current = match held {
        true => living().max_by_key(|set| sets::revision(set)),
        false => matching.min_by_key(|set| Reverse(set.spec.replicas)),
    };
    if held && current.is_none_or(|set| !sets::differences(deployment, set, now).is_empty()) {
        let message = format!(
            "MachineDeployment {} has spec.paused set, so its template gets no MachineSet. Unset it",
            deployment.name()
        );
        plan.wait("RolloutPaused", message);
    }
    let earlier: Vec<&MachineSet> = snapshot
        .sets
        .iter()
        .map(Arc::as_ref)
        .filter(|set| current.is_none_or(|current| current.name() != set.name()))
        .collect();
    let loads: Vec<Load> = earlier.iter().map(|set| load(snapshot, set)).collect();
    let (sizes, size) = sizes::share(desired, &loads, &current.map(|set| load(snapshot, set)).unwrap_or_default());

    // Earlier sets stop creating Machines before the current one starts.
    for ((set, load), size) in earlier.iter().zip(&loads).zip(sizes).filter(|((set, _), _)| !set.is_deleting()) {
        if load.wanted == 0 && load.machines.is_empty() && current.is_some() {
            plan.act(Action::Delete(Target::of(*set)));
        } else {
            plan.actions.extend(Change::of(*set, |set| sets::update(set, deployment, size, None)).map(Action::Update));
        }
    }
    let next = earlier.iter().map(|set| sets::revision(set)).max().unwrap_or(0).saturating_add(1);
    let revision = current.map_or(next, |set| sets::revision(set).max(next));
    match current {
        Some(set) => {
            plan.actions
                .extend(Change::of(set, |set| sets::update(set, deployment, size, Some(revision))).map(Action::Update));
            pass_on_blocker(plan, set);
        }
        None if held => return,
        None => {
            let mut set = sets::new_set(deployment, revision);
            sets::update(&mut set, deployment, size, Some(revision));
            plan.act(Action::Create(set.into()));
        }
    }
    metadata::set_annotation(&mut plan.object.metadata, annotations::REVISION, &revision.to_string());
    if !held {
        report_outdated(plan, snapshot, &earlier, now);
    }
}

fn load(snapshot: &Snapshot, set: &MachineSet) -> Load {
    let machines = snapshot.machines.iter().filter(|machine| machine.is_controlled_by(set));
    let wanted = if set.is_deleting() { 0 } else { set.spec.replicas.unwrap_or(0) };
    Load { wanted, machines: machines.map(|machine| standing(machine)).collect() }
}

/// Users look at the deployment, not at its sets.
fn pass_on_blocker(plan: &mut Plan<MachineDeployment, Action>, set: &MachineSet) {
    if let Some(stalled) = set.condition(STALLED) {
        plan.stall(&stalled.reason, &stalled.message);
    }
    if let Some(waiting) = set.condition(WAITING) {
        plan.wait(&waiting.reason, &waiting.message);
    }
}

fn report_outdated(
    plan: &mut Plan<MachineDeployment, Action>,
    snapshot: &Snapshot,
    earlier: &[&MachineSet],
    now: Timestamp,
) {
    let deployment = &*snapshot.deployment;
    let (mut names, mut cause) = (Vec::new(), None);
    for set in earlier {
        let Some(difference) = sets::differences(deployment, set, now).into_iter().next() else { continue };
        for machine in
            snapshot.machines.iter().filter(|machine| machine.is_controlled_by(*set) && !machine.is_deleting())
        {
            names.push(machine.name());
            cause.get_or_insert(difference.clone());
        }
    }
    let Some(cause) = cause else { return };
    let outdated = format!("Outdated: {} ({cause})", name_list("Machine", &names));
    let advice = "Delete them one at a time to have them replaced from the new template";
    let strategy = deployment.spec.rollout.as_ref().and_then(|rollout| rollout.strategy.as_ref()?.type_);
    match strategy.unwrap_or_default() {
        RolloutStrategyType::OnDelete => plan.wait("WaitingForMachineDeletion", format!("{outdated}. {advice}")),
        RolloutStrategyType::RollingUpdate => {
            plan.stall("RolloutNotSupported", format!("{outdated}. RollingUpdate is not supported yet. {advice}"));
        }
    }
}

/// Once for each version of the spec.
fn warn_of_empty_selector(plan: &mut Plan<MachineDeployment, Action>, deployment: &MachineDeployment) {
    let is_new =
        deployment.status.as_ref().and_then(|status| status.observed_generation) != deployment.metadata.generation;
    if is_new
        && replicas::autoscaler_bounds(deployment).is_some()
        && deployment.spec.selector.as_ref().is_none_or(LabelSelector::is_empty)
    {
        plan.warning(
            "EmptySelector",
            "cluster-autoscaler finds Machines by spec.selector, which is empty. Spell it out",
        );
    }
}
