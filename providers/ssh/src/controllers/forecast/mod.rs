//! The provider's part in a rehearsal. No host is reached: each is taken to be as its status says.

mod host;
mod machine;
mod vacancy;

use std::collections::BTreeSet;
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::Result;
use rudderpost_runtime::rehearsal::Rehearsal;

pub use self::vacancy::{HostAvailability, Role};
use super::machine::{Snapshot, choose, observe};
use super::{cluster, endpoint};
use crate::api::{ClaimPhase, HostClaim, SSHHost, SSHMachine};

pub fn register_controllers(rehearsal: &mut Rehearsal) {
    rehearsal.add_stand_in(host::StandIn);
    rehearsal.add_stand_in(machine::StandIn);
    rehearsal.add(cluster::ClusterController);
}

/// The namespace's hosts at one moment of a rehearsal.
#[derive(Default)]
pub struct Pool {
    hosts: Vec<Arc<SSHHost>>,
    unchecked: BTreeSet<String>,
}

impl Pool {
    pub async fn observe(rehearsal: &Rehearsal) -> Result<Self> {
        let view = rehearsal.view();
        let hosts = view.list_all::<SSHHost>().await?;
        Ok(Self {
            unchecked: hosts.iter().filter(|it| !host::is_known(it)).map(|it| it.name().to_owned()).collect(),
            hosts: hosts.iter().map(|it| Arc::new(host::predicted(it, view.now()))).collect(),
        })
    }
}

#[async_trait::async_trait]
impl rudderpost_provider::hosts::PoolForecast for Pool {
    fn host_of(&self, machine: &Machine) -> Option<&str> {
        let server = Some(&machine.spec.infrastructure_ref).filter(|it| it.is::<SSHMachine>())?;
        let is_its = |claim: &HostClaim| claim.machine == server.name && claim.phase == ClaimPhase::Held;
        self.hosts.iter().find(|host| host.spec.claim.as_ref().is_some_and(is_its)).map(|host| host.name())
    }

    fn is_unchecked(&self, host: &str) -> bool {
        self.unchecked.contains(host)
    }

    async fn claimable_by(&self, machine: &Arc<Machine>, rehearsal: &Rehearsal) -> Result<Option<BTreeSet<String>>> {
        let (view, server) = (rehearsal.view_in(&machine.spec.cluster_name).await?, &machine.spec.infrastructure_ref);
        let object = if server.is::<SSHMachine>() { view.get::<SSHMachine>(&server.name).await? } else { None };
        let Some((object, cluster)) = object.zip(view.cluster()) else { return Ok(None) };
        let (machine, pool) = (machine.clone(), observe::pool(&view).await?);
        let mut snapshot =
            Snapshot { object, machine: Some(machine.clone()), cluster: view.cluster(), pool, ..Default::default() };
        // A host at the endpoint rules all others out, so it is on offer beside each.
        let is_pinned = |host: &&Arc<SSHHost>| endpoint::of(&cluster).is_some_and(|it| endpoint::is_at(it, host));
        let pinned: Vec<&Arc<SSHHost>> = self.hosts.iter().filter(is_pinned).collect();
        let is_open = |host: &&Arc<SSHHost>| {
            snapshot.pool.hosts = pinned.iter().chain([host]).map(|it| (*it).clone()).collect();
            choose::choose(&snapshot, &machine, &cluster, view.now()).is_ok_and(|chosen| chosen.name() == host.name())
        };
        Ok(Some(self.hosts.iter().filter(is_open).map(|host| host.name().to_owned()).collect()))
    }
}
