//! The edits that take one cluster to a version: of its topology, or else of its control plane and its workers.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::STALLED;
use rudderpost_api::core::topology::{TOPOLOGY_RECONCILED, UPGRADE_CONCURRENCY, UPGRADE_THROUGH};
use rudderpost_api::core::{Cluster, FLEET_UPGRADE, FleetUpgrade};
use rudderpost_api::{Conditioned, KubernetesVersion, MetaExt};
use rudderpost_runtime::{Change, Outcome, metadata};
use serde_json::json;

use crate::members::Members;
use crate::upgrade::{self, Order, Steps, Workers};

pub struct Subject {
    pub cluster: Arc<Cluster>,
    pub members: Members,
}

fn ticket(upgrade: &FleetUpgrade) -> String {
    format!("{}/{}", upgrade.name(), upgrade.spec.version)
}

pub fn is_admitted(upgrade: &FleetUpgrade, cluster: &Cluster) -> bool {
    cluster.annotation(FLEET_UPGRADE) == Some(&ticket(upgrade))
}

impl Subject {
    pub fn health(&self, now: Timestamp) -> Outcome {
        let (cluster, of_members) = (&*self.cluster, self.members.health(&self.cluster, now));
        let unreconciled = cluster.condition(TOPOLOGY_RECONCILED).filter(|it| !it.is_true());
        match unreconciled {
            _ if cluster.is_paused() => Outcome::waiting("Paused", "The Cluster is paused"),
            _ if matches!(of_members, Outcome::Stalled(_)) => of_members,
            _ if cluster.observed_generation() != cluster.metadata.generation => {
                Outcome::waiting("Editing", "The Cluster has just been edited")
            }
            Some(it) if cluster.is_true(STALLED) => Outcome::stalled(&it.reason, &it.message),
            Some(it) => Outcome::waiting(&it.reason, &it.message),
            None => of_members,
        }
    }

    fn topology_version(&self) -> Option<KubernetesVersion> {
        self.cluster.spec.topology.as_ref()?.version.parse().ok()
    }

    fn workers(&self) -> Vec<Workers> {
        let members = &self.members;
        let deployments =
            members.deployments.iter().map(|it| ("MachineDeployment", it.name(), members.deployment_versions(it)));
        let pools = members.pools.iter().map(|it| ("MachinePool", it.name(), members.pool_versions(it)));
        let all = deployments.chain(pools).filter(|(.., versions)| versions.is_some());
        all.map(|(kind, name, versions)| Workers { kind, name: name.into(), versions, is_held: false }).collect()
    }

    /// Workers that a topology does not have are left to the user.
    pub fn has_reached(&self, version: &KubernetesVersion) -> bool {
        let is_there = |part: &upgrade::Versions| part.spec >= *version && !part.is_upgrading;
        let rest = match &self.cluster.spec.topology {
            Some(_) => {
                let reported = self
                    .cluster
                    .condition(TOPOLOGY_RECONCILED)
                    .filter(|it| it.observed_generation == self.cluster.metadata.generation);
                self.topology_version().is_some_and(|it| it >= *version) && reported.is_some_and(|it| it.is_true())
            }
            None => self.workers().iter().flat_map(|it| &it.versions).all(is_there),
        };
        rest && self.members.control_plane_versions().as_ref().is_some_and(is_there)
    }

    /// What the cluster's parts are to have now, on their way to `target`.
    pub fn steps(&self, target: &KubernetesVersion, through: &[KubernetesVersion]) -> Result<Steps, String> {
        let plane =
            self.members.control_plane_versions().ok_or("The Cluster has no control plane with a spec.version")?;
        let concurrency =
            self.cluster.annotation(UPGRADE_CONCURRENCY).and_then(|it| it.parse().ok()).unwrap_or(1).max(1);
        let order = Order {
            target: target.max(&plane.spec),
            through,
            through_field: "--through",
            concurrency,
            may_lower: false,
            oldest_machine: self.members.oldest_worker(),
        };
        upgrade::plan(&order, Some(&plane), &self.workers())
    }

    pub fn admission(&self, upgrade: &FleetUpgrade) -> Option<Change> {
        Change::of(&*self.cluster, |cluster| {
            metadata::set_annotation(&mut cluster.metadata, FLEET_UPGRADE, &ticket(upgrade));
            let Some(topology) =
                cluster.spec.topology.as_mut().filter(|_| self.topology_version() < Some(upgrade.spec.version.clone()))
            else {
                return;
            };
            topology.version = upgrade.spec.version.to_string();
            if !upgrade.spec.through.is_empty() {
                let through = Vec::from_iter(upgrade.spec.through.iter().map(ToString::to_string)).join(",");
                metadata::set_annotation(&mut cluster.metadata, UPGRADE_THROUGH, &through);
            }
        })
    }

    /// For a cluster whose turn has come. One that is stopped goes as far as its control plane's version, so that its
    /// workers can still be scaled and repaired.
    pub fn next_changes(&self, upgrade: &FleetUpgrade, is_stopped: bool) -> Result<Vec<Change>, String> {
        let step = self
            .members
            .control_plane_versions()
            .map(|it| it.spec)
            .filter(|it| is_stopped && *it < upgrade.spec.version);
        let target = step.as_ref().unwrap_or(&upgrade.spec.version);
        let has_class = self.cluster.spec.topology.is_some();
        // The topology's version may have been set back, by hand or from Git.
        let is_undone = self.topology_version().is_some_and(|it| it < upgrade.spec.version);
        if is_undone && !is_stopped {
            return Err(format!(
                "spec.topology.version has been set back from {target}. Set it again, or call the upgrade off"
            ));
        } else if self.has_reached(target) || (has_class && is_stopped) {
            return Ok(Vec::from_iter(Change::of(&*self.cluster, |cluster| {
                [FLEET_UPGRADE, UPGRADE_THROUGH]
                    .iter()
                    .for_each(|key| metadata::remove_annotation(&mut cluster.metadata, key));
                let topology = cluster
                    .spec
                    .topology
                    .as_mut()
                    .filter(|_| self.topology_version().as_ref() == Some(&upgrade.spec.version));
                topology.into_iter().zip(&step).for_each(|(topology, step)| topology.version = step.to_string());
            })));
        } else if has_class {
            return Ok(Vec::new());
        }
        let (steps, members) = (self.steps(target, &upgrade.spec.through)?, &self.members);
        let mut changes = Vec::new();
        if let Some((plane, version)) = members
            .control_plane
            .as_ref()
            .zip(steps.control_plane)
            .filter(|(it, version)| it.desired_version().as_ref() != Some(version))
        {
            let mut spec = plane.object.data["spec"].clone();
            spec["version"] = json!(version);
            changes.extend(Change::of_provider_spec(plane, spec, |_| {}));
        }
        for (Workers { kind, name, .. }, version) in
            self.workers().into_iter().zip(steps.workers).filter(|(_, it)| it.is_some())
        {
            let deployment = members.deployments.iter().find(|it| kind == "MachineDeployment" && it.name() == name);
            let pool = members.pools.iter().find(|it| kind == "MachinePool" && it.name() == name);
            changes.extend(
                deployment.and_then(|it| Change::of(&**it, |it| it.spec.template.spec.version = version.clone())),
            );
            changes.extend(pool.and_then(|it| Change::of(&**it, |it| it.spec.template.spec.version = version.clone())));
        }
        Ok(changes)
    }
}
