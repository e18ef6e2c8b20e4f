//! A FleetUpgrade raises its clusters' versions, wave by wave. A cluster's annotation says that its turn has come.

mod versions;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::MetaExt;
use rudderpost_api::core::topology::is_deferred;
use rudderpost_api::core::{Cluster, ClusterUpgrade, FleetUpgrade, UPGRADE_COMPLETED, UpgradePhase};
use rudderpost_api::rollout::{Rollout, RolloutState};
use rudderpost_machines::health::next_second;
use rudderpost_runtime::{Change, Controller, Outcome, Result, View, Writer, metadata};
use rudderpost_waves::{Member, Progress};

pub use self::versions::Subject;
use crate::members::Members;

type Plan = rudderpost_runtime::Plan<FleetUpgrade, Change>;

#[derive(Default)]
pub struct FleetUpgradeController {
    /// For a plan, which shows what each cluster does once its turn has come.
    pub ignores_waves: bool,
}

pub struct Snapshot {
    upgrade: Arc<FleetUpgrade>,
    subjects: Vec<Subject>,
    ignores_waves: bool,
}

impl Controller for FleetUpgradeController {
    type Kind = FleetUpgrade;
    type Snapshot = Snapshot;
    type Action = Change;
    const FINALIZER: Option<&'static str> = None;
    const COALESCE: Duration = Duration::from_millis(200);

    fn cluster_name(_: &FleetUpgrade) -> Option<&str> {
        None
    }

    async fn observe(&self, upgrade: Arc<FleetUpgrade>, view: &View) -> Result<Snapshot> {
        let mut subjects = Vec::new();
        for name in upgrade.spec.clusters.iter().filter(|_| !upgrade.is_completed() && !upgrade.is_deleting()) {
            let cluster = view.get::<Cluster>(name).await?.filter(|it| !it.is_deleting());
            if let Some(cluster) = cluster.filter(|it| upgrade.is_open() || versions::is_admitted(&upgrade, it)) {
                subjects.push(Subject { members: Members::observe(view, &cluster).await?, cluster });
            }
        }
        Ok(Snapshot { upgrade, subjects, ignores_waves: self.ignores_waves })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
        plan(snapshot, now)
    }

    async fn apply(&self, change: Change, _: &Snapshot, writer: &Writer) -> Result<()> {
        writer.grant(&change).await
    }
}

fn plan(Snapshot { upgrade, subjects, ignores_waves }: &Snapshot, now: Timestamp) -> Plan {
    let mut plan = Plan::new(&**upgrade);
    let is_stopped = upgrade.spec.paused == Some(true) || !upgrade.is_open();
    let (mut members, mut causes, mut states) = (Vec::new(), Vec::new(), Vec::new());
    for subject in subjects {
        let (cluster, mut health) = (&*subject.cluster, subject.health(now));
        let is_admitted = versions::is_admitted(upgrade, cluster);
        if is_admitted && !cluster.is_paused() {
            match subject.next_changes(upgrade, is_stopped) {
                Ok(changes) => plan.actions.extend(changes),
                Err(cause) => health = Outcome::stalled("InvalidVersion", cause),
            }
        }
        let has_arrived = subject.has_reached(&upgrade.spec.version);
        let mut earlier = upgrade.status.iter().flat_map(|it| &it.clusters);
        let since = earlier
            .find(|it| it.name == cluster.name())
            .and_then(|it| it.ready_since.as_ref())
            .map_or(next_second(now), |it| it.0);
        let (state, progress) = match health {
            _ if !cluster.control_plane_initialized() => (RolloutState::Creating, None),
            Outcome::Done if has_arrived => (RolloutState::Ready, Some(Progress::Ready { since })),
            Outcome::Stalled(_) if has_arrived || is_admitted => (RolloutState::Failed, Some(Progress::Failed)),
            _ if is_admitted && is_deferred(cluster) => (RolloutState::Progressing, Some(Progress::Held)),
            _ if has_arrived || is_admitted => (RolloutState::Progressing, Some(Progress::UnderWay)),
            Outcome::Done => (RolloutState::Waiting, Some(Progress::Due)),
            _ => (RolloutState::Waiting, Some(Progress::Held)),
        };
        members.extend(progress.map(|progress| Member { cluster, revision: "", progress }));
        states.push(ClusterUpgrade {
            name: cluster.name().into(),
            state,
            ready_since: (state == RolloutState::Ready).then_some(Time(since)),
        });
        causes.push(health);
    }
    if !upgrade.is_open() {
        plan.status().phase =
            Some(if upgrade.is_completed() { UpgradePhase::Completed } else { UpgradePhase::Cancelled });
        return plan;
    }

    let one_at_a_time = Rollout { max_concurrent: Some(1), ..Default::default() };
    let turns =
        rudderpost_waves::plan(&**upgrade, upgrade.spec.rollout.as_ref().unwrap_or(&one_at_a_time), &members, now);
    let clusters = || members.iter().map(|member| member.cluster);
    if let Some(Err(cause)) = upgrade
        .spec
        .rollout
        .as_ref()
        .filter(|_| !ignores_waves)
        .map(|it| rudderpost_waves::check_labels(it, clusters()))
    {
        plan.stall("InvalidWaves", cause);
    } else if !is_stopped {
        let has_turn = |it: &&Subject| match ignores_waves {
            true => !it.has_reached(&upgrade.spec.version),
            false => turns.admit.contains(&it.cluster.name()),
        };
        for subject in subjects.iter().filter(has_turn) {
            plan.actions.extend(subject.admission(upgrade));
            plan.event("Admitted", format!("The turn of Cluster {} has come", subject.cluster.name()));
        }
        turns.report(&mut plan);
    }
    let unready = states.iter().zip(&causes).filter(|(it, _)| it.state != RolloutState::Ready);
    match unready.min_by_key(|(it, _)| Some(&*it.name) != turns.first_unready) {
        None if plan.actions.is_empty() => {
            metadata::set_annotation(&mut plan.object.metadata, UPGRADE_COMPLETED, "true")
        }
        None => {}
        Some((ClusterUpgrade { name, state, .. }, cause)) => {
            let cause = cause.blocker().map(|it| format!(". {}", it.message)).unwrap_or_default();
            match state {
                RolloutState::Failed => plan.stall(
                    "RolloutStopped",
                    format!("The upgrade has failed on Cluster {name}, and goes no further{cause}"),
                ),
                _ if is_stopped => {
                    plan.wait("UpgradePaused", "The upgrade is paused. Go on with `rudderpost fleet resume`")
                }
                _ => plan.wait("WaitingForCluster", format!("The upgrade waits for Cluster {name}{cause}")),
            }
        }
    }
    let phase = match plan.outcome {
        _ if plan.object.is_completed() => UpgradePhase::Completed,
        _ if is_stopped => UpgradePhase::Paused,
        Outcome::Stalled(_) => UpgradePhase::Stalled,
        _ => UpgradePhase::Running,
    };
    let status = plan.status();
    status.upgraded_clusters = Some(states.iter().filter(|it| it.state == RolloutState::Ready).count() as i32);
    (status.phase, status.clusters) = (Some(phase), states);
    plan
}
