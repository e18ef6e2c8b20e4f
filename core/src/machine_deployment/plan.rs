use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{DELETING, PAUSED};
use rudderpost_api::core::{Cluster, MachineDeployment, MachineSet, RolloutStrategyType};
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use rudderpost_runtime::{Change, Outcome, Plan, Target, metadata};

use super::pace::Pace;
use super::sizes::{self, Load, Step};
use super::{Action, Snapshot, progress, rolling, sets, status};
use crate::ownership::{delete_children, join_cluster};
use crate::replicas::{Round, scaled};
use crate::{remediation, replicas};

type DeploymentPlan = Plan<MachineDeployment, Action>;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> DeploymentPlan {
    let deployment = &*snapshot.deployment;
    let mut plan = Plan::new(deployment);
    if deployment.is_deleting() {
        // A time limit is how a user frees a drain that holds the deletion up.
        for set in snapshot.sets.iter().filter(|set| set.is_deleting()) {
            let limits = deployment.spec.template.spec.deletion.clone();
            plan.actions.extend(Change::of(&**set, |set| set.spec.template.spec.deletion = limits).map(Action::Update));
        }
        delete_children(&mut plan, snapshot.sets.iter().map(Arc::as_ref), Action::Delete);
        status::report(&mut plan, snapshot, 0);
        return plan;
    }
    plan.set(Condition::plain(DELETING, false));
    let last = sets::last_desired(&snapshot.sets);
    let desired = *plan.object.spec.replicas.get_or_insert_with(|| replicas::default_size(deployment, last));
    let cluster = join_cluster(&mut plan, &deployment.spec.cluster_name, snapshot.cluster.as_deref());
    match (sets::selector(deployment), cluster.filter(|cluster| !cluster.is_deleting())) {
        (Err(message), _) => plan.stall("InvalidSelector", message),
        (Ok(_), Some(cluster)) => keep(&mut plan, snapshot, cluster, &Pace::of(deployment, desired), now),
        (Ok(_), None) => {}
    }
    // Once for each version of the spec.
    if deployment.observed_generation() != deployment.metadata.generation
        && let Some((reason, note)) = replicas::autoscaler_warning(deployment, deployment.spec.selector.as_ref())
    {
        plan.warning(reason, note);
    }
    status::report(&mut plan, snapshot, desired);
    plan
}

fn keep(plan: &mut DeploymentPlan, snapshot: &Snapshot, cluster: &Cluster, pace: &Pace, now: Timestamp) {
    let deployment = &*snapshot.deployment;
    plan.wake_at = sets::rollout_after(deployment).filter(|after| now < *after);
    let existing = sets::current(deployment, &snapshot.sets, now);
    let earlier: Vec<&MachineSet> =
        snapshot.sets.iter().map(Arc::as_ref).filter(|set| existing.is_none_or(|it| it.name() != set.name())).collect();
    let held = deployment.spec.paused == Some(true);
    if held && (!earlier.is_empty() || existing.is_none_or(|set| !sets::differences(deployment, set, now).is_empty())) {
        let message =
            format!("MachineDeployment {} has spec.paused set, so it does not roll out. Unset it", deployment.name());
        plan.wait("RolloutPaused", message);
    }
    if held && existing.is_none() {
        return;
    }
    let next = earlier.iter().map(|set| sets::revision(*set)).max().unwrap_or(0).saturating_add(1);
    let revision = existing.map_or(next, |set| sets::revision(set).max(next));
    metadata::set_annotation(&mut plan.object.metadata, annotations::REVISION, &revision.to_string());
    let mut current = existing.cloned().unwrap_or_else(|| sets::new_set(deployment, revision, now));
    let current_load =
        |going: &[_]| existing.map_or(Load::of_new_set(), |set| Load::of(set, &snapshot.machines, going));
    sets::update(&mut current, deployment, pace, Some(revision));
    let obstacle = snapshot.sources.check(&current, cluster).err();

    let max_in_flight = deployment.spec.remediation.as_ref().and_then(|limits| limits.max_in_flight.as_ref());
    let group = remediation::Group {
        machines: &snapshot.machines,
        current: &current,
        oversight: snapshot.oversight.as_ref(),
        max_in_flight: max_in_flight.map(|limit| scaled(limit, pace.desired, Round::Up)),
        obstacle: obstacle.as_ref(),
    };
    let remediated = remediation::plan(plan, &group, now);
    let remediations = std::mem::take(&mut plan.actions);

    let loads: Vec<Load> = earlier.iter().map(|set| Load::of(set, &snapshot.machines, &remediated)).collect();
    let step = next_step(snapshot, pace, obstacle.as_ref(), &loads, &current_load(&remediated));
    let resized = |set: &MachineSet, size: usize, revision| {
        let mut set = set.clone();
        sets::update(&mut set, deployment, pace, revision);
        set.spec.replicas = Some(size.try_into().unwrap_or(i32::MAX));
        set
    };

    // An earlier set must stop creating Machines before one of its own is deleted.
    let mut deletions = remediations;
    deletions.extend(step.deleted.iter().map(|machine| Action::Delete(Target::unchanged(*machine))));
    for (set, load) in earlier.iter().zip(&loads).filter(|(set, _)| !set.is_deleting()) {
        if load.occupied == 0 && load.has_caught_up && existing.is_some() {
            plan.act(Action::Delete(Target::of(*set)));
        } else {
            plan.actions.extend(Change::between(*set, &resized(set, load.kept.len(), None)).map(Action::Update));
        }
    }
    let wanted = resized(existing.unwrap_or(&current), step.current, Some(revision));
    match existing {
        Some(set) => plan.actions.extend(Change::between(set, &wanted).map(Action::Update)),
        None => plan.act(Action::Create(wanted.into())),
    }
    plan.actions.extend(deletions);
    for machine in &step.deleted {
        plan.event("Replacing", format!("Deleted Machine {}, which is outdated", machine.name()));
    }

    if let Some(obstacle) = obstacle.as_ref().filter(|_| !earlier.is_empty()) {
        plan.block(obstacle);
    }
    existing.iter().chain(&earlier).for_each(|set| progress::pass_on_blocker(plan, set));
    progress::report_rollout(plan, snapshot, &current, pace, now);
}

fn next_step<'a>(
    snapshot: &Snapshot,
    pace: &Pace,
    obstacle: Option<&Outcome>,
    earlier: &[Load<'a>],
    current: &Load<'a>,
) -> Step<'a> {
    let last = sets::last_desired(&snapshot.sets).and_then(|last| last.try_into().ok()).unwrap_or(pace.desired);
    if pace.strategy == RolloutStrategyType::OnDelete || earlier.is_empty() {
        return sizes::share(pace.desired, pace.desired, earlier, current);
    }
    if snapshot.deployment.spec.paused == Some(true) {
        // The surge that the rollout had reached stays.
        let kept: usize = earlier.iter().chain([current]).map(|set| set.kept.len()).sum();
        let surge = if pace.desired == 0 { 0 } else { kept.saturating_sub(last).min(pace.surge) };
        return sizes::share(pace.desired, pace.desired + surge, earlier, current);
    }
    // After a pause, a Machine's conditions are from before it until its own controller has had a pass.
    let is_stale = snapshot.machines.iter().any(|machine| machine.is_true(PAUSED) && !machine.has_paused_annotation());
    let floor = if obstacle.is_some() { pace.desired } else { pace.fewest_available() };
    let floor = (snapshot.outage.is_none() && !is_stale).then_some(floor);
    rolling::step(pace, last.saturating_sub(pace.desired), floor, earlier, current)
}
