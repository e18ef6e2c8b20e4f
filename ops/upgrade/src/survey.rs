//! Looks at every cluster before the first is touched.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use rudderpost_api::core::{Cluster, ClusterClass, FleetUpgrade, FleetUpgradeSpec};
use rudderpost_api::rollout::Rollout;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_core::{Members, UpgradeSubject};
use rudderpost_ops_management::{Invocation, Target, text};
use rudderpost_ops_plan::Report;
use rudderpost_runtime::View;
use serde::Serialize;

use crate::artifacts::Artifacts;
use crate::workload;

const CLUSTERS_AT_ONCE: usize = 16;
const PLAN_LIMIT: Duration = Duration::from_mins(10);

pub struct Request {
    pub version: KubernetesVersion,
    pub through: Vec<KubernetesVersion>,
    pub choice: Choice,
    /// Without it, the waves are those of the clusters' class, if they share one.
    pub rollout: Option<Rollout>,
    /// Their findings stop nothing.
    pub ignored: Vec<Check>,
}

pub enum Choice {
    Named(String),
    /// All Clusters of the namespace, or those with these labels.
    Selected(Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Check {
    Health,
    Versions,
    Hosts,
    Artifacts,
    Budgets,
    Apis,
    Git,
}

impl Check {
    /// The controllers would not begin while one of the others fails.
    pub const IGNORABLE: [Self; 5] = [Self::Hosts, Self::Artifacts, Self::Budgets, Self::Apis, Self::Git];
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub message: String,
    pub ignored: bool,
}

#[derive(Debug, Serialize)]
pub struct ClusterSurvey {
    pub name: String,
    /// Of its control plane.
    pub version: Option<KubernetesVersion>,
    /// The control plane's versions to come.
    pub steps: Vec<KubernetesVersion>,
    pub wave: Option<String>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Survey {
    /// In the order of their turns.
    pub clusters: Vec<ClusterSurvey>,
    /// The chosen Clusters that have the version already.
    pub current: Vec<String>,
    /// What would become of the Machines.
    pub plan: Report,
    pub unchecked: Vec<String>,
    #[serde(skip)]
    pub upgrade: FleetUpgrade,
}

impl Survey {
    pub fn is_blocked(&self) -> bool {
        self.clusters.iter().flat_map(|it| &it.findings).any(|it| !it.ignored)
    }
}

pub async fn chosen(target: &Target, choice: &Choice) -> Result<Vec<String>> {
    let clusters: Vec<Cluster> = match choice {
        Choice::Named(name) => vec![target.get(&target.namespace, name).await?],
        Choice::Selected(selector) => target.list(&target.namespace, selector.as_deref()).await?,
    };
    let names: Vec<String> = clusters.iter().filter(|it| !it.is_deleting()).map(|it| it.name().into()).collect();
    if names.is_empty() {
        bail!("no Cluster in namespace {} is chosen. Check --selector and --namespace", target.namespace);
    }
    Ok(names)
}

pub async fn survey(invocation: &Invocation, target: &Target, request: &Request) -> Result<Survey> {
    let names = chosen(target, &request.choice).await?;
    let namespace = rudderpost_ops_plan::Namespace::read(target).await?;
    let (view, version) = (&namespace.view().await?, request.version.normalized());
    let (mut subjects, mut current) = (Vec::new(), Vec::new());
    for name in names {
        let Some(cluster) = view.get::<Cluster>(&name).await? else { continue };
        let subject = UpgradeSubject { members: Members::observe(view, &cluster).await?, cluster };
        if let (Choice::Named(_), Some(own)) =
            (&request.choice, subject.members.control_plane_versions().filter(|it| it.spec > version))
        {
            bail!("Cluster {name} has {}, and Kubernetes cannot be downgraded", own.spec);
        }
        if subject.has_reached(&version) { current.push(name) } else { subjects.push(subject) }
    }
    let rollout = match request.rollout.clone() {
        Some(rollout) => Some(rollout),
        None => waves_of_class(&subjects, view).await?,
    };
    if let Some(rollout) = &rollout {
        let clusters = subjects.iter().map(|it| &*it.cluster);
        let checked = rudderpost_waves::check(rollout).and_then(|()| rudderpost_waves::check_labels(rollout, clusters));
        checked.map_err(anyhow::Error::msg)?;
    }
    subjects.sort_by_key(|it| rollout.as_ref().map(|rollout| rudderpost_waves::wave_of(rollout, &it.cluster)));
    let spec = FleetUpgradeSpec {
        clusters: subjects.iter().map(|it| it.cluster.name().into()).collect(),
        through: request.through.iter().map(KubernetesVersion::normalized).collect(),
        version,
        rollout,
        ..Default::default()
    };
    let upgrade = FleetUpgrade::new(&format!("to-v{}-{}", spec.version.major(), spec.version.minor()), spec);
    let (plan, artifacts) = (namespace.plan_upgrade(&upgrade, PLAN_LIMIT).await?, Artifacts::of(invocation, target)?);
    let one = async |subject: &UpgradeSubject| {
        let (steps, mut found) = check_objects(subject, &upgrade.spec, &plan, view).await?;
        found.extend(artifacts.check(subject, &steps, view).await?.into_iter().map(|it| (Check::Artifacts, it)));
        found.extend(workload::check(target, &subject.cluster, &upgrade.spec.version).await);
        let finding = |(check, message)| Finding { check, message, ignored: request.ignored.contains(&check) };
        let wave = upgrade
            .spec
            .rollout
            .as_ref()
            .and_then(|it| it.waves.get(rudderpost_waves::wave_of(it, &subject.cluster)).cloned());
        let version = subject.members.control_plane_versions().map(|it| it.oldest);
        anyhow::Ok(ClusterSurvey {
            name: subject.cluster.name().into(),
            version,
            steps,
            wave,
            findings: found.into_iter().map(finding).collect(),
        })
    };
    let surveys: Vec<_> = subjects.iter().map(one).collect();
    let clusters: Vec<Result<ClusterSurvey>> = stream::iter(surveys).buffered(CLUSTERS_AT_ONCE).collect().await;
    let (clusters, unchecked) = (clusters.into_iter().collect::<Result<_>>()?, artifacts.unchecked());
    Ok(Survey { clusters, current, plan, unchecked, upgrade })
}

/// The class's own pauses and approvals hold anyway, so only its order is taken.
async fn waves_of_class(subjects: &[UpgradeSubject], view: &View) -> Result<Option<Rollout>> {
    let first = subjects.first().and_then(|it| it.cluster.class_name());
    let Some(name) = first.filter(|_| subjects.iter().all(|it| it.cluster.class_name() == first)) else {
        return Ok(None);
    };
    let class = view.get::<ClusterClass>(name).await?.map(Arc::unwrap_or_clone).and_then(|it| it.spec.rollout);
    // Those that are chosen may all be in its last wave.
    let class = class.filter(|it| rudderpost_waves::check_labels(it, subjects.iter().map(|it| &*it.cluster)).is_ok());
    Ok(class.map(|Rollout { wave_label, waves, max_concurrent, .. }| Rollout {
        wave_label,
        waves,
        max_concurrent,
        ..Default::default()
    }))
}

/// Also returns the control plane's versions to come.
async fn check_objects(
    subject: &UpgradeSubject,
    spec: &FleetUpgradeSpec,
    plan: &Report,
    view: &View,
) -> Result<(Vec<KubernetesVersion>, Vec<(Check, String)>)> {
    let (cluster, mut found) = (&*subject.cluster, Vec::new());
    found.extend(subject.health(Timestamp::now()).blocker().map(|it| (Check::Health, it.message.clone())));

    let mut through = spec.through.clone();
    if let Some(class) = match cluster.class_name() {
        Some(name) => view.get::<ClusterClass>(name).await?.filter(|it| !it.spec.kubernetes_versions.is_empty()),
        None => None,
    } {
        through = class.spec.kubernetes_versions.iter().filter_map(|it| it.parse().ok()).collect();
    }
    let steps = match subject.steps(&spec.version, &through) {
        Ok(steps) => steps
            .control_plane
            .filter(|it| Some(it) != subject.members.control_plane_versions().map(|it| it.spec).as_ref())
            .into_iter()
            .chain(steps.control_plane_plan)
            .collect(),
        Err(cause) => return Ok((Vec::new(), found.into_iter().chain([(Check::Versions, cause)]).collect())),
    };
    let refusals = plan.refused_topologies.iter().filter(|it| it.cluster == cluster.name());
    found.extend(refusals.map(|it| (Check::Versions, it.message.clone())));
    // An unhealthy cluster's waits would only repeat its health.
    let owners = plan.owners.iter().filter(|it| it.cluster == cluster.name() && found.is_empty());
    let waits: Vec<_> = owners
        .flat_map(|owner| {
            owner.waits.iter().map(move |it| (Check::Hosts, format!("{owner} would wait: {}", it.message)))
        })
        .collect();
    found.extend(waits);

    let plane = subject.members.control_plane.as_ref().filter(|_| cluster.spec.topology.is_none());
    let versioned = plane.map_or(&cluster.metadata, |it| it.metadata());
    let keys = versioned.labels.iter().chain(&versioned.annotations).flat_map(|it| it.keys());
    let tools = [
        ("kustomize.toolkit.fluxcd.io/name", "Flux"),
        ("helm.toolkit.fluxcd.io/name", "Flux"),
        ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ];
    let tool = keys.filter_map(|key| tools.iter().find(|(mark, _)| key == mark)).next();
    found.extend(tool.map(|(_, tool)| {
        (Check::Git, format!("{tool} applies this cluster, and would set its version back. Change the version in Git"))
    }));
    Ok((steps, found.into_iter().map(|(check, message)| (check, text::printable(&message))).collect()))
}
