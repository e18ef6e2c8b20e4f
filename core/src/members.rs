//! A cluster's control plane and workers: which versions they run, and whether a change has gone through.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::{AVAILABLE, STALLED, UP_TO_DATE};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachinePool, MachineSet};
use rudderpost_api::meta::VersionCount;
use rudderpost_api::{Conditioned, KubernetesVersion, MetaExt};
use rudderpost_runtime::{Outcome, Result, View};

use crate::machine_deployment::differences;
use crate::upgrade::Versions;

#[derive(Clone, Default)]
pub struct Members {
    pub control_plane: Option<ProviderObject>,
    pub deployments: Vec<Arc<MachineDeployment>>,
    pub sets: Vec<Arc<MachineSet>>,
    pub pools: Vec<Arc<MachinePool>>,
    pub machines: Vec<Arc<Machine>>,
}

impl Members {
    pub async fn observe(view: &View, cluster: &Cluster) -> Result<Self> {
        let name = cluster.name();
        Ok(Self {
            control_plane: match &cluster.spec.control_plane_ref {
                Some(reference) => view.provider(reference).await?,
                None => None,
            },
            deployments: view.list(name).await?,
            sets: view.list(name).await?,
            pools: view.list(name).await?,
            machines: view.list(name).await?,
        })
    }

    pub fn sets_of(&self, deployment: &MachineDeployment) -> impl Iterator<Item = &MachineSet> {
        self.sets.iter().map(Arc::as_ref).filter(move |set| set.is_controlled_by(deployment))
    }

    pub fn machines_of(&self, deployment: &MachineDeployment) -> Vec<&Machine> {
        let sets: Vec<&MachineSet> = self.sets_of(deployment).collect();
        self.machines.iter().map(Arc::as_ref).filter(|it| sets.iter().any(|set| it.is_controlled_by(*set))).collect()
    }

    pub fn oldest_worker(&self) -> Option<(&str, KubernetesVersion)> {
        let workers = self.machines.iter().filter(|machine| !machine.is_control_plane());
        let versions = workers.filter_map(|it| Some((it.name(), it.kubelet_version().or(it.spec.version.clone())?)));
        versions.min_by(|a, b| a.1.cmp(&b.1))
    }

    pub fn control_plane_versions(&self) -> Option<Versions> {
        let plane = self.control_plane.as_ref()?;
        let (spec, reported) = (plane.desired_version()?, plane.versions());
        let machines: Vec<&Machine> =
            self.machines.iter().map(Arc::as_ref).filter(|it| it.is_control_plane()).collect();
        let own = as_reported(spec.clone(), &reported);
        // A control plane takes its next version only once its own status shows the last one.
        let is_behind = own.is_upgrading;
        let mut versions = if machines.is_empty() { own } else { of_machines(spec, &machines) };
        versions.is_upgrading |= is_behind;
        Some(Versions { is_provisioning: reported.is_empty(), is_stalled: plane.is_true(STALLED), ..versions })
    }

    pub fn deployment_versions(&self, deployment: &MachineDeployment) -> Option<Versions> {
        let versions = of_machines(deployment.spec.template.spec.version.clone()?, &self.machines_of(deployment));
        Some(Versions { is_stalled: deployment.is_true(STALLED), ..versions })
    }

    pub fn pool_versions(&self, pool: &MachinePool) -> Option<Versions> {
        let reported = pool.status.as_ref().map_or(&[][..], |status| &status.versions);
        Some(as_reported(pool.spec.template.spec.version.clone()?, reported))
    }

    /// `Done` once every part has all its Machines, as its spec asks, and the Cluster is available.
    pub fn health(&self, cluster: &Cluster, now: Timestamp) -> Outcome {
        let mut outcomes = Vec::from_iter(self.control_plane.as_ref().map(control_plane_health));
        for deployment in &self.deployments {
            let status = deployment.status.clone().unwrap_or_default();
            // A Machine's UpToDate follows an edit later than its deployment's observedGeneration does.
            let is_rolled_out = self.sets_of(deployment).all(|set| differences(deployment, set, now).is_empty());
            let up_to_date = if is_rolled_out { status.up_to_date_replicas } else { None };
            let is_current = deployment.observed_generation() == deployment.metadata.generation;
            let counts = [status.replicas, up_to_date, status.available_replicas];
            let title = format!("MachineDeployment {}", deployment.name());
            outcomes.push(group_health(&title, &**deployment, is_current, deployment.spec.replicas, &counts));
        }
        for pool in &self.pools {
            let (status, is_current) =
                (pool.status.clone().unwrap_or_default(), pool.observed_generation() == pool.metadata.generation);
            let counts = [status.replicas, status.up_to_date_replicas, status.available_replicas];
            outcomes.push(group_health(
                &format!("MachinePool {}", pool.name()),
                &**pool,
                is_current,
                pool.spec.replicas,
                &counts,
            ));
        }
        // One that is outdated is on its way out, or its owner reports it.
        for machine in self.machines.iter().filter(|it| !it.is_deleting() && !it.is_false(UP_TO_DATE)) {
            let name = machine.name();
            if let Some(stall) = machine.condition(STALLED).filter(|it| it.is_true()) {
                outcomes
                    .push(Outcome::stalled(&stall.reason, format!("Machine {name} has stalled: {}", stall.message)));
            } else if machine.owner_name::<MachinePool>().is_some() && !machine.is_true(AVAILABLE) {
                outcomes.push(Outcome::waiting("RollingOut", format!("Machine {name} is not available")));
            }
        }
        if !cluster.is_true(AVAILABLE) {
            let cause = cluster.condition(AVAILABLE).map_or("", |it| &it.message);
            outcomes.push(Outcome::waiting("NotAvailable", format!("The Cluster is not available:\n{cause}")));
        }
        let stalled = outcomes.iter().find(|it| matches!(it, Outcome::Stalled(_)));
        stalled.or(outcomes.iter().find(|it| **it != Outcome::Done)).cloned().unwrap_or_default()
    }
}

fn control_plane_health(plane: &ProviderObject) -> Outcome {
    let title = plane.reference().to_string();
    let is_current = plane.observed_generation().is_none_or(|it| Some(it) == plane.metadata().generation);
    let counts = [plane.replicas(), plane.up_to_date_replicas(), plane.available_replicas()];
    // Not every provider reports each count.
    let counts: Vec<_> = counts.into_iter().filter(Option::is_some).collect();
    match (group_health(&title, plane, is_current, plane.desired_replicas(), &counts), Outcome::of(plane)) {
        (Outcome::Done, Outcome::Waiting(it)) => Outcome::waiting(&it.reason, format!("{title} waits: {}", it.message)),
        (health, _) => health,
    }
}

/// `is_observed` is whether the group's status is that of its present spec.
fn group_health(
    title: &str,
    group: &impl Conditioned,
    is_observed: bool,
    desired: Option<i32>,
    counts: &[Option<i32>],
) -> Outcome {
    match group.condition(STALLED).filter(|it| it.is_true()) {
        Some(stall) if is_observed => {
            Outcome::stalled(&stall.reason, format!("{title} has stalled: {}", stall.message))
        }
        _ if is_observed && desired.is_none_or(|desired| counts.iter().all(|it| it.unwrap_or(0) == desired)) => {
            Outcome::Done
        }
        _ => Outcome::waiting("RollingOut", format!("Not all Machines of {title} are up to date and available")),
    }
}

fn of_machines(spec: KubernetesVersion, machines: &[&Machine]) -> Versions {
    let with_node = machines.iter().filter(|machine| machine.node_name().is_some());
    let nodes: Vec<_> = with_node.filter_map(|it| it.kubelet_version().or(it.spec.version.clone())).collect();
    let asked: Vec<_> = machines.iter().filter_map(|machine| machine.spec.version.clone()).collect();
    Versions {
        is_upgrading: asked.iter().any(|it| *it != spec) || nodes.iter().any(|it| !it.is_same_release(&spec)),
        oldest: asked.iter().chain(&nodes).min().unwrap_or(&spec).clone(),
        newest_node: nodes.into_iter().max(),
        spec,
        ..Default::default()
    }
}

/// A managed service may run a later patch than it was asked for.
fn as_reported(spec: KubernetesVersion, reported: &[VersionCount]) -> Versions {
    let running: Vec<KubernetesVersion> = reported.iter().filter_map(|it| it.version.parse().ok()).collect();
    Versions {
        is_upgrading: running.iter().any(|it| *it < spec && !it.is_same_release(&spec)),
        oldest: running.iter().min().unwrap_or(&spec).clone(),
        newest_node: running.into_iter().max(),
        spec,
        ..Default::default()
    }
}
