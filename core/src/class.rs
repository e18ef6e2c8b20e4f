//! A ClusterClass says whether it is valid, stays while Clusters use it, and lets a change reach them wave by wave.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::core::class_variables::{DefinitionStatus, VariableStatus};
use rudderpost_api::core::topology::{ADMITTED_REVISION, TopologyStatus, is_deferred};
use rudderpost_api::core::{Cluster, ClusterClass, REF_VERSIONS_UP_TO_DATE, VARIABLES_READY};
use rudderpost_api::rollout::{Rollout, RolloutState};
use rudderpost_api::{Condition, Conditioned, MetaExt, finalizers};
use rudderpost_class::Class;
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Change, Controller, Memo, Result, View, Writer, metadata};
use rudderpost_waves::{Member, Progress, wave_of};

use crate::ownership::{confirm_owner, deleting};
use crate::topology::ClassSources;

/// One commit may edit many Clusters, which then arrive one by one. A later wave waits this long for the earlier ones'.
const ARRIVAL: SignedDuration = SignedDuration::from_secs(5);

type Plan = rudderpost_runtime::Plan<ClusterClass, Change>;

#[derive(Default)]
pub struct ClassController {
    faults: Memo<Option<String>>,
}

pub struct Snapshot {
    sources: ClassSources,
    invalid: Option<String>,
    /// A line for each reference that is not at its kind's newest version.
    outdated: Vec<String>,
    clusters: Vec<Arc<Cluster>>,
}

impl Controller for ClassController {
    type Kind = ClusterClass;
    type Snapshot = Snapshot;
    type Action = Change;
    const FINALIZER: Option<&'static str> = Some(finalizers::CLUSTER_CLASS);
    const COALESCE: Duration = Duration::from_millis(200);

    fn cluster_name(_: &ClusterClass) -> Option<&str> {
        None
    }

    async fn observe(&self, class: Arc<ClusterClass>, view: &View) -> Result<Snapshot> {
        let check = async { Ok(Class::check(&class.spec).err()) };
        let invalid = self.faults.get(view, &class.metadata, &[], String::new(), check).await?;
        let mut clusters = view.list_all::<Cluster>().await?;
        if class.is_deleting() {
            clusters = view.list_all_live().await?;
        }
        clusters.retain(|cluster| cluster.class_name() == Some(class.name()));
        let (sources, mut outdated) = (ClassSources::observe(class, view).await, Vec::new());
        for reference in sources.templates.keys() {
            let newest =
                view.resolve(&reference.unversioned()).await.ok().filter(|(_, it)| it.version != reference.version());
            outdated.extend(newest.map(|(_, it)| {
                format!("* {reference} is at {}, and should be at {}", reference.version(), it.version)
            }));
        }
        if sources.templates.values().any(|it| it.object.owner_name::<ClusterClass>().is_none()) {
            confirm_owner(view, &*sources.class).await?;
        }
        Ok(Snapshot { sources, invalid, outdated, clusters })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
        let (class, clusters) = (&*snapshot.sources.class, &snapshot.clusters);
        let mut plan = Plan::new(class);
        if !class.is_deleting() {
            // So they move with it, and go with it.
            let templates = snapshot.sources.templates.values();
            plan.actions
                .extend(templates.filter_map(|it| Change::of_provider(it, |meta| metadata::set_owner(meta, class))));
        } else if clusters.is_empty() {
            plan.release = true;
        } else {
            let names = name_list("Cluster", &Vec::from_iter(clusters.iter().map(|it| it.name())));
            deleting(&mut plan, "InUse", format!("The class stays while it is used by {names}"));
        }
        report(&mut plan, snapshot);
        plan.status().ready_clusters = None;
        class.spec.rollout.iter().for_each(|rollout| admit(&mut plan, snapshot, rollout, now));
        plan
    }

    async fn apply(&self, change: Change, _: &Snapshot, writer: &Writer) -> Result<()> {
        writer.grant(&change).await
    }
}

fn report(plan: &mut Plan, Snapshot { sources, invalid, outdated, clusters }: &Snapshot) {
    match invalid {
        Some(cause) => plan.stall_with(VARIABLES_READY, "VariableDiscoveryFailed", cause.clone()),
        None => plan.set(Condition::plain(VARIABLES_READY, true)),
    }
    sources.fault.iter().for_each(|cause| plan.wait("TemplateNotFound", cause));
    let reason = if outdated.is_empty() { REF_VERSIONS_UP_TO_DATE } else { "RefVersionsNotUpToDate" };
    plan.set(Condition::new(REF_VERSIONS_UP_TO_DATE, outdated.is_empty(), reason).with_message(outdated.join("\n")));
    let mut variables = Vec::from_iter(sources.class.spec.variables.iter().map(|it| VariableStatus {
        name: it.name.clone(),
        definitions_conflict: Some(false),
        definitions: vec![DefinitionStatus { from: "inline".into(), definition: it.definition.clone() }],
    }));
    variables.sort_by(|a, b| a.name.cmp(&b.name));
    (plan.status().variables, plan.status().clusters) = (variables, Some(clusters.len() as i32));
}

fn status_of(cluster: &Cluster) -> Option<&TopologyStatus> {
    cluster.status.as_ref()?.topology.as_ref()
}

fn admit(plan: &mut Plan, snapshot: &Snapshot, rollout: &Rollout, now: Timestamp) {
    let (class, class_revision) = (&*snapshot.sources.class, snapshot.sources.revision());
    // A cluster that has no control plane yet proves nothing, and holds nothing up.
    let is_in_a_wave = |it: &&Cluster| {
        !it.is_deleting()
            && (it.control_plane_initialized()
                || status_of(it).is_some_and(|it| it.state == Some(RolloutState::Waiting)))
    };
    let clusters: Vec<&Cluster> = snapshot.clusters.iter().map(Arc::as_ref).filter(is_in_a_wave).collect();
    if let Err(cause) = rudderpost_waves::check(rollout)
        .and_then(|()| rudderpost_waves::check_labels(rollout, clusters.iter().copied()))
    {
        return plan.stall("InvalidWaves", cause);
    }
    let first_wave = clusters.iter().map(|it| wave_of(rollout, it)).min();
    let mut members = Vec::new();
    for cluster in clusters {
        let is_current = |it: &&TopologyStatus| {
            it.class_revision.as_ref() == Some(&class_revision)
                && cluster.observed_generation() == cluster.metadata.generation
        };
        let status = status_of(cluster).filter(is_current);
        let revision = status.and_then(|it| it.revision.as_deref()).unwrap_or_default();
        let since = status.and_then(|it| it.since.as_ref()).map_or(now, |it| it.0);
        let progress = match status.and_then(|it| it.state) {
            Some(RolloutState::Ready) => Progress::Ready { since },
            Some(RolloutState::Failed) => Progress::Failed,
            // Its held workers have yet to try the change. Later waves wait for that, but not the rest of its own.
            Some(RolloutState::Progressing) if is_deferred(cluster) => Progress::Held,
            Some(RolloutState::Progressing) => Progress::UnderWay,
            Some(RolloutState::Waiting) if cluster.annotation(ADMITTED_REVISION) == Some(revision) => {
                Progress::UnderWay
            }
            Some(RolloutState::Waiting) if Some(wave_of(rollout, cluster)) != first_wave && now < since + ARRIVAL => {
                plan.wake(since + ARRIVAL);
                Progress::Held
            }
            Some(RolloutState::Waiting) if status.is_some_and(|it| it.message.is_some()) => Progress::DueAfterFailure,
            Some(RolloutState::Waiting) => Progress::Due,
            // Its status is from before the change, or it is paused.
            _ => Progress::Held,
        };
        members.push(Member { cluster, revision, progress });
    }
    // Whether a cluster has failed, or is changing, is known only once its status is current.
    let unheard =
        members.iter().filter(|it| it.revision.is_empty() && it.progress == Progress::Held && !it.cluster.is_paused());
    let unheard = unheard.map(|it| wave_of(rollout, it.cluster)).min();
    let turns = rudderpost_waves::plan(class, rollout, &members, now);
    let is_heard = |member: &Member| unheard.is_none_or(|wave| wave > wave_of(rollout, member.cluster));
    for member in members.iter().filter(|it| turns.admit.contains(&it.cluster.name()) && is_heard(it)) {
        plan.actions.extend(Change::of(member.cluster, |it| {
            metadata::set_annotation(&mut it.metadata, ADMITTED_REVISION, member.revision)
        }));
        plan.event("Admitted", format!("The turn of Cluster {} has come", member.cluster.name()));
    }
    turns.report(plan);
    let ready = members.iter().filter(|it| matches!(it.progress, Progress::Ready { .. }));
    plan.status().ready_clusters = Some(ready.count() as i32);
    if let Some(Member { cluster, progress, .. }) = members.iter().find(|it| Some(it.cluster.name()) == turns.waits_for)
    {
        let cause = if cluster.is_paused() {
            Some("It is paused")
        } else {
            status_of(cluster).and_then(|it| it.message.as_deref())
        };
        let (name, cause) = (cluster.name(), cause.map(|it| format!(". {it}")).unwrap_or_default());
        match progress {
            Progress::Failed => plan.stall(
                "RolloutStopped",
                format!("The change has failed on Cluster {name}, and goes no further{cause}"),
            ),
            _ => plan.wait("WaitingForCluster", format!("The rollout waits for Cluster {name}{cause}")),
        }
    }
}
