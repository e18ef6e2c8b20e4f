//! The owners, Machines and hosts of a namespace at one moment of a rehearsal.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, ClusterClass, Machine, MachinePool};
use rudderpost_api::meta::ObjectRef;
use rudderpost_machines::forecast::{MachineForecast, OwnerForecast};
use rudderpost_ops_providers::host_pools;
use rudderpost_provider::hosts::PoolForecast;
use rudderpost_runtime::rehearsal::Rehearsal;

pub struct SimulatedState {
    pub owner_forecasts: Vec<OwnerForecast>,
    pub clusters: Vec<Arc<Cluster>>,
    pub classes: Vec<Arc<ClusterClass>>,
    pub pools: Vec<Arc<MachinePool>>,
    pub pool: Pools,
    /// By UID: the order in which objects were deleted.
    pub deleted_uids: HashMap<String, usize>,
    /// By UID: where a Machine is in `owner_forecasts`.
    places: HashMap<String, (usize, usize)>,
}

pub fn uid(machine: &Machine) -> &str {
    machine.metadata.uid.as_deref().unwrap_or_default()
}

impl SimulatedState {
    pub async fn of(rehearsal: &Rehearsal) -> Result<Self> {
        let mut owner_forecasts = rudderpost_controlplane::forecast::owner_forecasts(rehearsal).await?;
        owner_forecasts.extend(rudderpost_core::forecast::owner_forecasts(rehearsal).await?);
        let mut places = HashMap::new();
        for (outer, forecast) in owner_forecasts.iter().enumerate() {
            for (inner, forecast) in forecast.machines.iter().enumerate() {
                places.entry(uid(&forecast.machine).to_owned()).or_insert((outer, inner));
            }
        }
        let (clusters, pool) = (rehearsal.view().list_all().await?, Pools::observe(rehearsal).await?);
        let deleted_uids = rehearsal.deleted_uids().into_iter().zip(0..).collect();
        let (classes, pools) = (rehearsal.view().list_all().await?, rehearsal.view().list_all().await?);
        Ok(Self { owner_forecasts, clusters, classes, pools, pool, deleted_uids, places })
    }

    /// Workers that a topology has deleted since `start` get a forecast without Machines.
    pub fn add_deleted_owners(&mut self, start: &Self) {
        let has_class = |it: &&OwnerForecast| self.cluster(&it.cluster).is_some_and(|it| it.spec.topology.is_some());
        let deleted = start.owner_forecasts.iter().filter(has_class).filter(|it| self.forecast_of(&it.owner).is_none());
        let empty = |it: &OwnerForecast| OwnerForecast {
            owner: it.owner.clone(),
            cluster: it.cluster.clone(),
            ..Default::default()
        };
        let added: Vec<_> = deleted.map(empty).collect();
        self.owner_forecasts.extend(added);
    }

    pub fn forecast_of(&self, owner: &ObjectRef) -> Option<&OwnerForecast> {
        self.owner_forecasts.iter().find(|forecast| forecast.owner == *owner)
    }

    /// The Machines that an owner has in this state.
    pub fn machines_of(&self, owner: &ObjectRef) -> &[MachineForecast] {
        self.forecast_of(owner).map_or(&[], |it| &it.machines)
    }

    /// The same Machine in this state, if it exists.
    pub fn find(&self, machine: &Machine) -> Option<&MachineForecast> {
        self.places.get(uid(machine)).map(|(outer, inner)| &self.owner_forecasts[*outer].machines[*inner])
    }

    pub fn has_server(&self, machine: &Machine) -> bool {
        self.find(machine).is_some_and(|it| it.machine.spec.provider_id.is_some())
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.iter().map(Arc::as_ref).find(|cluster| cluster.name() == name)
    }
}

/// The hosts of all providers that have any.
pub struct Pools(Vec<Box<dyn PoolForecast>>);

impl Pools {
    async fn observe(rehearsal: &Rehearsal) -> Result<Self> {
        Ok(Self(try_join_all(host_pools().map(|pool| pool.forecast(rehearsal))).await?))
    }

    pub fn host_of(&self, machine: &Machine) -> Option<&str> {
        self.0.iter().find_map(|pool| pool.host_of(machine))
    }

    pub fn is_unchecked(&self, host: &str) -> bool {
        self.0.iter().any(|pool| pool.is_unchecked(host))
    }

    pub async fn preparation(&self, machine: &Arc<Machine>, host: &str, rehearsal: &Rehearsal) -> Result<Vec<String>> {
        Ok(try_join_all(self.0.iter().map(|pool| pool.preparation(machine, host, rehearsal))).await?.concat())
    }

    pub async fn claimable_by(
        &self,
        machine: &Arc<Machine>,
        rehearsal: &Rehearsal,
    ) -> Result<Option<BTreeSet<String>>> {
        let open = try_join_all(self.0.iter().map(|pool| pool.claimable_by(machine, rehearsal))).await?;
        Ok(open.into_iter().flatten().next())
    }
}
