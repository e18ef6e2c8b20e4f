//! Decides the next step of a MachineDeployment: which MachineSets exist, and how large each is.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{DELETING, PAUSED};
use rudderpost_api::core::{Cluster, Machine, MachineSet, RolloutStrategyType};
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use rudderpost_runtime::{Change, Outcome, Plan, Target, metadata};

use super::in_place::{self, Decisions};
use super::pace::Pace;
use super::sizes::{self, Step, Usage};
use super::{Action, DeploymentPlan, Snapshot, progress, sets, status};
use crate::grants::{self, Allowance};
use crate::machine_set::{is_incoming, spare_machines_with_data};
use crate::ownership::{delete_children, join_cluster};
use crate::replicas::{Round, scaled};
use crate::{remediation, replicas};

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> DeploymentPlan {
    at_pace(snapshot, |pace| pace, now)
}

/// `adjust` is given the deployment's own pace.
pub fn at_pace(snapshot: &Snapshot, adjust: impl FnOnce(Pace) -> Pace, now: Timestamp) -> DeploymentPlan {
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
        (Ok(_), Some(cluster)) => reconcile(&mut plan, snapshot, cluster, &adjust(Pace::of(deployment, desired)), now),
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

fn reconcile(plan: &mut DeploymentPlan, snapshot: &Snapshot, cluster: &Cluster, pace: &Pace, now: Timestamp) {
    let deployment = &*snapshot.deployment;
    plan.wake_at = sets::rollout_after(deployment).filter(|after| now < *after);
    // Its size counts them already, and their earlier set still does.
    if let Some(set) = snapshot.sets.iter().find(|set| snapshot.machines.iter().any(|it| is_incoming(set, it))) {
        progress::pass_on_blocker(plan, set);
        return plan.wait("RollingOut", format!("MachineSet {} is taking over the updated Machines", set.name()));
    }
    let existing = sets::current(deployment, &snapshot.sets, now);
    let earlier: Vec<&MachineSet> =
        snapshot.sets.iter().map(Arc::as_ref).filter(|set| existing.is_none_or(|it| it.name() != set.name())).collect();
    let held = deployment.spec.paused == Some(true);
    if held && (!earlier.is_empty() || existing.is_none_or(|set| !sets::differences(deployment, set, now).is_empty())) {
        let message = format!(
            "MachineDeployment {} has spec.paused set, so it does not roll out. Unset spec.paused",
            deployment.name()
        );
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
        |going: &[_]| existing.map_or(Usage::of_new_set(), |set| Usage::of(set, &snapshot.machines, going));
    sets::update(&mut current, deployment, pace, Some(revision));
    let obstacle = snapshot.sources.check(&current, cluster).err();

    let max_in_flight = deployment.spec.remediation.as_ref().and_then(|limits| limits.max_in_flight.as_ref());
    let group = remediation::Group {
        machines: &snapshot.machines,
        current: &current,
        template: snapshot.sources.templates.infrastructure.as_ref(),
        oversight: snapshot.oversight.as_ref(),
        max_in_flight: max_in_flight.map(|limit| scaled(limit, pace.desired, Round::Up)),
        obstacle: obstacle.as_ref(),
    };
    let remediated = remediation::plan(plan, &group, now);
    let remediations = std::mem::take(&mut plan.actions);

    let loads: Vec<Usage> = earlier.iter().map(|set| Usage::of(set, &snapshot.machines, &remediated)).collect();
    let fates = Decisions::new(snapshot, &earlier, now);
    let mut step = next_step(snapshot, pace, obstacle.as_ref(), &fates, &loads, &current_load(&remediated));
    spare_machines_with_data(plan, &mut step.deleted);

    let going: BTreeSet<&str> = remediated.iter().chain(&step.deleted).map(|machine| machine.name()).collect();
    let is_going = |machine: &Machine| going.contains(machine.name());
    let kept = current_load(&remediated).kept;
    let kept = kept[kept.len().saturating_sub(step.current)..].iter().chain(loads.iter().flat_map(|load| &load.kept));
    let mut staying: Vec<&Machine> = kept.copied().filter(|machine| !is_going(machine)).collect();
    // One that is too many, and waits for approval to go, may need maintenance or a repair meanwhile.
    let guarded = snapshot.machines.iter().map(Arc::as_ref).filter(|it| !it.is_deleting() && it.has_unapproved_data());
    let surplus: Vec<&Machine> = guarded.filter(|it| staying.iter().all(|kept| kept.name() != it.name())).collect();
    staying.extend(surplus);
    let mut allowance =
        Allowance::new(staying.clone(), pace.desired, pace.at_once(deployment), stale_status_cause(snapshot));
    // With OnDelete, only the current set's Machines are updated, and only for the edits that the user asks for.
    let may_update =
        |it: &Machine| !held && (pace.strategy != RolloutStrategyType::OnDelete || it.is_controlled_by(&current));
    in_place::next_write(plan, snapshot, &fates, &staying, may_update, now);
    grants::plan(plan, &mut allowance, now);
    staying.retain(|machine| may_update(machine));
    let begun = in_place::begin(plan, snapshot, &fates, &staying, &mut allowance, obstacle.as_ref(), now);
    let operations = std::mem::take(&mut plan.actions);
    let outdated = loads.iter().filter(|load| !held && load.has_caught_up).flat_map(|load| &load.kept);
    let incoming: Vec<&str> =
        outdated.filter(|it| fates.has_arrived(it) && !is_going(it)).map(|it| it.name()).collect();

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
            let mut wanted = resized(set, load.kept.len(), None);
            if begun.iter().any(|machine| machine.is_controlled_by(*set)) {
                metadata::set_annotation(&mut wanted.metadata, annotations::OUTGROWN, "true");
            }
            plan.actions.extend(Change::between(*set, &wanted).map(Action::Update));
        }
    }
    let mut wanted = resized(existing.unwrap_or(&current), step.current + incoming.len(), Some(revision));
    if !incoming.is_empty() {
        metadata::set_annotation(&mut wanted.metadata, annotations::INCOMING, &incoming.join(","));
    }
    match existing {
        Some(set) => plan.actions.extend(Change::between(set, &wanted).map(Action::Update)),
        None => plan.act(Action::Create(wanted.into())),
    }
    plan.actions.extend(deletions.into_iter().chain(operations));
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
    fates: &Decisions,
    earlier: &[Usage<'a>],
    current: &Usage<'a>,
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
    let floor = if obstacle.is_some() { pace.desired } else { pace.fewest_available() };
    let floor = stale_status_cause(snapshot).is_none().then_some(floor);
    fates.step(pace, last.saturating_sub(pace.desired), floor, earlier, current)
}

/// Why the Machines' conditions may be out of date.
fn stale_status_cause(snapshot: &Snapshot) -> Option<&str> {
    // After a pause they are from before it, until each Machine's own controller has had a pass.
    let is_stale = snapshot.machines.iter().any(|machine| machine.is_true(PAUSED) && !machine.has_paused_annotation());
    snapshot.outage.as_deref().or(is_stale.then_some("the Machines' conditions are from before a pause"))
}
