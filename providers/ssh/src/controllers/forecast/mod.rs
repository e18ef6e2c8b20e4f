//! The provider's part in a rehearsal. No host is reached: each is taken to be as its status says.

mod host;
mod machine;
mod vacancy;

use std::collections::BTreeSet;
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::rehearsal::Rehearsal;
use rudderpost_runtime::{Result, View};

pub use self::vacancy::{HostAvailability, Role};
use super::machine::{Snapshot, choose, observe};
use super::{cluster, endpoint};
use crate::api::{Check, ClaimPhase, Finding, HostClaim, SSHHost, SSHMachine, Severity, SwapPolicy};
use crate::{firewall, preflight};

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
        let view = rehearsal.view_in(&machine.spec.cluster_name).await?;
        let Some((mut snapshot, cluster)) = snapshot_of(machine, &view).await?.zip(view.cluster()) else {
            return Ok(None);
        };
        snapshot.pool = observe::pool(&view).await?;
        // A host at the endpoint rules all others out, so it is on offer beside each.
        let is_pinned = |host: &&Arc<SSHHost>| endpoint::of(&cluster).is_some_and(|it| endpoint::is_at(it, host));
        let pinned: Vec<&Arc<SSHHost>> = self.hosts.iter().filter(is_pinned).collect();
        let is_open = |host: &&Arc<SSHHost>| {
            snapshot.pool.hosts = pinned.iter().chain([host]).map(|it| (*it).clone()).collect();
            choose::choose(&snapshot, machine, &cluster, view.now()).is_ok_and(|chosen| chosen.name() == host.name())
        };
        Ok(Some(self.hosts.iter().filter(is_open).map(|host| host.name().to_owned()).collect()))
    }

    async fn preparation(&self, machine: &Arc<Machine>, host: &str, rehearsal: &Rehearsal) -> Result<Vec<String>> {
        let Some(host) = self.hosts.iter().find(|it| it.name() == host) else { return Ok(Vec::new()) };
        let changes: Vec<&Finding> = host.findings().iter().filter(|it| it.severity == Severity::Change).collect();
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let view = rehearsal.view_in(&machine.spec.cluster_name).await?;
        let Some(snapshot) = snapshot_of(machine, &view).await? else { return Ok(Vec::new()) };
        let (demand, spec) = (snapshot.demand(), snapshot.ssh_cluster.map(|it| it.spec.clone()).unwrap_or_default());
        let describe = |finding: &Finding| match finding.check {
            _ if demand.takes_host_as_it_is => format!("{}. {}", finding.message, preflight::NOT_CHANGED),
            Check::Swap if demand.swap != SwapPolicy::TurnOff => {
                format!("{}. Rudderpost leaves swap on, and sets the kubelet to {}", finding.message, demand.swap)
            }
            Check::Swap => format!("{}. Rudderpost turns swap off for good", finding.message),
            Check::Firewall => {
                let openings =
                    Vec::from_iter(firewall::openings(&spec, demand.control_plane).iter().map(ToString::to_string));
                let extra =
                    spec.firewall.iter().flat_map(|it| &it.extra_node_ranges).map(|range| format!(" and {range}"));
                format!(
                    "{}. Rudderpost allows {}, and Pods' traffic to Pods and Services. Nodes are the networks of the \
                     cluster's hosts{}",
                    finding.message,
                    openings.join(", "),
                    String::from_iter(extra)
                )
            }
            _ => format!("{}. {}", finding.message, finding.fix),
        };
        // A module is installed for any network, and swap needs a change under any policy.
        let is_listed = |it: &&Finding| {
            demand.is_concerned_by(it)
                || (!demand.takes_host_as_it_is && [Check::KernelModules, Check::Swap].contains(&it.check))
        };
        Ok(changes.into_iter().filter(is_listed).map(describe).collect())
    }
}

/// `None` if the Machine is another provider's.
async fn snapshot_of(machine: &Arc<Machine>, view: &View) -> Result<Option<Snapshot>> {
    let server = &machine.spec.infrastructure_ref;
    let object = if server.is::<SSHMachine>() { view.get::<SSHMachine>(&server.name).await? } else { None };
    let Some(object) = object else { return Ok(None) };
    let (machine, cluster, ssh_cluster) = (Some(machine.clone()), view.cluster(), observe::ssh_cluster(view).await?);
    Ok(Some(Snapshot { object, machine, cluster, ssh_cluster, ..Default::default() }))
}
