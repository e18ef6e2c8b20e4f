//! What `fleet status` reports: each cluster's row with its problems, and whether a manager keeps all that current.

use std::collections::{BTreeSet, HashMap};

use anyhow::Context;
use rudderpost_addons::api::State;
use rudderpost_api::MetaExt;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::controlplane::CertificateStatus;
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ObjectRef;
use rudderpost_ops_providers::Provider;
use serde::Serialize;

use super::members::Members;
use super::problems;
use super::problems::{ClusterObjects, Problem, ProblemType};
use super::survey::{ClusterRow, Fleet, Key, Objects, key};
use crate::liveness::{Leases, Liveness, ManagerState, last_work};
use crate::stretch;
use crate::tree::certificates;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub manager: Liveness,
    pub clusters: Vec<ClusterReport>,
    /// Those that are placed in any of the clusters, or in none that exists.
    #[serde(rename = "stretchSets")]
    pub stretch_sets: Vec<stretch::Summary>,
    /// The FleetUpgrades and ClusterClasses that have not finished, whichever clusters are shown.
    pub rollouts: Vec<super::Rollout>,
    /// What this user may not read, and why.
    pub unchecked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
    #[serde(flatten)]
    pub row: ClusterRow,
    pub verdict: Verdict,
    pub problems: Vec<Problem>,
    pub earliest_certificate: Option<CertificateStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Verdict {
    Healthy,
    /// Nothing needs attention, but something is under way.
    Waiting,
    NeedsAttention,
}

/// Everything that is read for one report.
pub struct Observation {
    pub objects: Objects,
    pub members: Members,
    pub leases: Leases,
    pub is_local: bool,
}

impl Report {
    /// The worst verdict. It is an error unless that covers all that was asked for, or is bad news anyway.
    pub fn check(&self) -> anyhow::Result<Verdict> {
        let worst = self
            .clusters
            .iter()
            .map(|cluster| cluster.verdict)
            .chain(self.stretch_sets.iter().map(|set| set.verdict))
            .chain(self.rollouts.iter().map(|rollout| rollout.verdict))
            .max();
        if worst == Some(Verdict::NeedsAttention) || self.manager.state == ManagerState::NotRunning {
            return Ok(Verdict::NeedsAttention);
        }
        let worst = worst.context("no Cluster was checked")?;
        anyhow::ensure!(self.unchecked.is_empty(), "the check is incomplete: {}", self.unchecked.join("; "));
        Ok(worst)
    }

    /// A row is made for every Cluster before any is left out, since a cause may lie in a cluster that is not shown.
    pub fn of(reading: &Observation, is_shown: impl Fn(&ClusterRow) -> bool) -> Self {
        let Observation { objects, members, leases, is_local } = reading;
        let machines = objects.machines_by_cluster();
        let (mut by_cluster, mut by_reference) = (HashMap::<Key, Vec<_>>::new(), HashMap::new());
        for member in &members.objects {
            let namespace = member.metadata().namespace.as_deref().unwrap_or_default();
            let cluster = member.object.data["spec"]["clusterName"].as_str();
            match cluster.filter(|_| member.resource.kind.starts_with("Machine")) {
                Some(cluster) => by_cluster.entry((namespace, cluster)).or_default().push(member),
                None => drop(by_reference.insert((namespace, member.reference()), member)),
            }
        }
        let clusters: HashMap<Key, &Cluster> = objects.clusters.iter().map(|it| (key(it), it)).collect();

        let (mut reports, mut states) = (Vec::new(), Vec::new());
        for row in Fleet::of(objects).clusters.into_iter().filter(is_shown) {
            let key = (row.namespace.as_str(), row.name.as_str());
            let Some(cluster) = clusters.get(&key).copied() else { continue };
            let referenced = |reference: &Option<ObjectRef>| by_reference.get(&(key.0, reference.clone()?)).copied();
            let control_plane = referenced(&cluster.spec.control_plane_ref);
            let providers = referenced(&cluster.spec.infrastructure_ref).into_iter().chain(control_plane);
            let subject = ClusterObjects {
                cluster,
                control_plane,
                members: providers.chain(by_cluster.get(&key).into_iter().flatten().copied()).collect(),
                machines: machines.get(&key).map_or(&[], Vec::as_slice),
                addons: &row.addons,
            };
            let own_states = manager_states(&subject, leases);
            let mut problems = Vec::from_iter(missing_manager(cluster, &own_states));
            problems.extend(problems::find(&subject, leases.now));
            states.extend(own_states);
            let earliest_certificate = control_plane.and_then(|it| certificates(it).into_iter().next());
            reports.push(ClusterReport { verdict: verdict(&row, &problems), row, problems, earliest_certificate });
        }
        let mut stretch_sets = Vec::new();
        for set in &objects.stretch_sets {
            let (namespace, placed) = (key(set).0, set.spec.cluster_names());
            if reports.iter().any(|it| it.row.namespace == namespace && placed.contains(it.row.name.as_str()))
                || !placed.iter().any(|name| clusters.contains_key(&(namespace, *name)))
            {
                let last_work = last_work(Provider::STRETCH.name, [&set.metadata]);
                states.push((Provider::STRETCH, leases.state(Provider::STRETCH, set, last_work)));
                stretch_sets.push(stretch::Summary::of(set, leases.now));
            }
        }
        let leases_unread = leases.unreadable.iter().map(|cause| format!("leases: {cause}"));
        let unchecked = members.unchecked.iter().cloned().chain(leases_unread).collect();
        Self {
            manager: Liveness::of(leases, states, *is_local),
            clusters: reports,
            stretch_sets,
            rollouts: Vec::new(),
            unchecked,
        }
    }
}

/// Of each built-in controller that the cluster needs.
fn manager_states(
    ClusterObjects { cluster, members, machines, addons, .. }: &ClusterObjects,
    leases: &Leases,
) -> Vec<(Provider, ManagerState)> {
    let configs = machines.iter().map(|it| &it.spec.bootstrap.config_ref);
    let references = [&cluster.spec.infrastructure_ref, &cluster.spec.control_plane_ref].into_iter().chain(configs);
    let mut parts: BTreeSet<Provider> =
        references.flatten().filter_map(|it| Provider::of_kind(&it.api_group, &it.kind)).collect();
    parts.extend([Some(Provider::CORE), (!addons.is_empty()).then_some(Provider::ADDONS)].into_iter().flatten());

    let written = || members.iter().copied().map(ProviderObject::metadata).chain([&cluster.metadata]);
    parts.into_iter().map(|part| (part, leases.state(part, *cluster, last_work(part.name, written())))).collect()
}

fn missing_manager(cluster: &Cluster, states: &[(Provider, ManagerState)]) -> Option<Problem> {
    let stopped = states.iter().filter(|(_, state)| *state == ManagerState::NotRunning);
    let names: Vec<&str> = stopped.map(|(part, _)| part.name).collect();
    let message = format!("No manager runs these controllers for this Cluster: {}", names.join(", "));
    (!names.is_empty()).then(|| Problem::new(ProblemType::ManagerNotRunning, "Cluster", cluster.name(), message))
}

fn verdict(row: &ClusterRow, problems: &[Problem]) -> Verdict {
    let is_under_way = row.blocker.is_some()
        || row.ready_machines != row.desired_machines
        || row.kubernetes_versions.is_empty()
        || row.addons.iter().any(|addon| addon.state != State::Ready);
    match problems.iter().any(|problem| problem.needs_attention) {
        true => Verdict::NeedsAttention,
        false if is_under_way => Verdict::Waiting,
        false => Verdict::Healthy,
    }
}
