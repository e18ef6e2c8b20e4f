//! A topology's part in its Cluster's plan: the Cluster's own fields, the writes, and the status.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::core::topology::{
    ADMITTED_REVISION, OWNED, RECONCILE_FAILED, RECORD, TOPOLOGY_RECONCILED, TopologyStatus, UPGRADE_STEP,
};
use rudderpost_api::core::{Cluster, UpgradeStep};
use rudderpost_api::rollout::RolloutState;
use rudderpost_api::{Condition, MetaExt, labels};
use rudderpost_runtime::{Blocker, Outcome, Plan, metadata};

use super::{ClassSources, Decision, TopologySnapshot, Write};
use crate::members::Members;
use crate::upgrade::Steps;

pub const CLASS_NOT_RECONCILED: &str = "ClusterClassNotReconciled";
/// The API server may refuse a write for a cause that nothing here watches, such as a quota or a webhook.
const RETRY: SignedDuration = SignedDuration::from_secs(30);

/// Call it once the rest of the status has been planned.
pub fn plan<A>(
    plan: &mut Plan<Cluster, A>,
    snapshot: &TopologySnapshot,
    members: &Members,
    action: fn(Write) -> A,
    now: Timestamp,
) {
    let unfinished = match &snapshot.decided {
        Err(Outcome::Done) => return plan.set(Condition::new(TOPOLOGY_RECONCILED, false, "Deleting")),
        Err(outcome) => {
            outcome.reason().filter(|it| *it == RECONCILE_FAILED).into_iter().for_each(|_| plan.wake(now + RETRY));
            outcome.clone()
        }
        Ok((decision, steps)) => {
            edit_cluster(&mut plan.object, decision, steps, members);
            plan.actions.splice(0..0, decision.edits.writes.iter().cloned().map(action));
            // Each of the writes brings another pass.
            plan.hold_status |= !decision.edits.writes.is_empty();
            report_upgrade_plans(plan, steps);
            unfinished(decision, steps, snapshot.sources.as_ref())
        }
    };
    plan.set(match unfinished.blocker() {
        Some(Blocker { reason, message }) => Condition::new(TOPOLOGY_RECONCILED, false, reason).with_message(message),
        None => Condition::new(TOPOLOGY_RECONCILED, true, "ReconcileSucceeded"),
    });
    let status = status(&plan.object, snapshot, &unfinished, members, now);
    plan.status().topology = Some(status);
    // Without its objects, all else that the Cluster waits for follows from this.
    let other = std::mem::take(&mut plan.outcome);
    [unfinished, other].iter().for_each(|outcome| plan.block(outcome));
}

fn edit_cluster(cluster: &mut Cluster, decision: &Decision, steps: &Steps, members: &Members) {
    let (name, admitted) = (cluster.name().to_owned(), cluster.annotation(ADMITTED_REVISION).map(str::to_owned));
    let (meta, spec, edits) = (&mut cluster.metadata, &mut cluster.spec, &decision.edits);
    metadata::set_label(meta, labels::CLUSTER_NAME, &name);
    metadata::set_label(meta, OWNED, "");
    metadata::set_annotation(meta, RECORD, &decision.record);
    if admitted != decision.revision {
        metadata::remove_annotation(meta, ADMITTED_REVISION);
    }
    let step = steps.control_plane.clone().or_else(|| members.control_plane.as_ref()?.desired_version());
    match step.filter(|_| steps.progress.is_some()) {
        _ if decision.waits_for_turn => {}
        Some(step) => metadata::set_annotation(meta, UPGRADE_STEP, &step.to_string()),
        None => metadata::remove_annotation(meta, UPGRADE_STEP),
    }
    spec.infrastructure_ref = spec.infrastructure_ref.take().or(edits.infrastructure.clone());
    spec.control_plane_ref = spec.control_plane_ref.take().or(edits.control_plane.clone());
}

fn report_upgrade_plans<A>(plan: &mut Plan<Cluster, A>, steps: &Steps) {
    let status = plan.status();
    for (summary, versions) in
        [(&mut status.control_plane, &steps.control_plane_plan), (&mut status.workers, &steps.workers_plan)]
    {
        let planned = versions.iter().map(|it| UpgradeStep { version: it.to_string() });
        summary.iter_mut().for_each(|it| it.upgrade_plan = planned.clone().collect());
    }
}

fn unfinished(decision: &Decision, steps: &Steps, sources: Option<&ClassSources>) -> Outcome {
    let class = sources.map_or("", |it| it.class.name());
    match &steps.progress {
        _ if decision.edits.outcome != Outcome::Done => decision.edits.outcome.clone(),
        _ if decision.waits_for_turn => Outcome::waiting(
            "WaitingForTurn",
            format!("A change waits for this cluster's turn in the rollout of ClusterClass {class}"),
        ),
        Some(progress) => Outcome::Waiting(progress.clone()),
        None if decision.edits.writes.is_empty() => Outcome::Done,
        None => Outcome::waiting("ApplyingChanges", "The topology's objects are being written"),
    }
}

fn status(
    cluster: &Cluster,
    snapshot: &TopologySnapshot,
    unfinished: &Outcome,
    members: &Members,
    now: Timestamp,
) -> TopologyStatus {
    let class_revision = snapshot.sources.as_ref().map(ClassSources::revision);
    let decision = snapshot.decided.as_ref().ok().map(|(decision, _)| decision);
    let health = members.health(cluster, now);
    let failure = [unfinished, &health].into_iter().find(|it| matches!(it, Outcome::Stalled(_)));
    let open = Some(unfinished).filter(|it| **it != Outcome::Done);
    let (state, cause) = match (failure, open) {
        _ if decision.is_some_and(|it| it.waits_for_turn) => (RolloutState::Waiting, failure),
        _ if !cluster.control_plane_initialized() => (RolloutState::Creating, None),
        (Some(_), _) => (RolloutState::Failed, failure),
        (None, None) if health == Outcome::Done => (RolloutState::Ready, None),
        (None, _) => (RolloutState::Progressing, open.or(Some(&health))),
    };
    let (state, revision) = (Some(state), decision.and_then(|it| it.revision.clone()));
    let earlier = cluster
        .status
        .as_ref()
        .and_then(|it| it.topology.as_ref())
        .filter(|it| (it.state, &it.revision) == (state, &revision));
    let since = earlier.and_then(|it| it.since.clone()).or(Some(Time(rudderpost_machines::health::next_second(now))));
    TopologyStatus {
        class_revision,
        revision,
        state,
        since,
        message: cause.and_then(Outcome::blocker).map(|it| it.message.clone()),
    }
}
