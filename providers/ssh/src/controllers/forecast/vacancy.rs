//! Which hosts a Machine could have if it were made now.

use crate::api::{MachineSettings, SSHMachineSpec};
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::rehearsal::IDLE_STEP;
use rudderpost_runtime::{Blocker, metadata};

use super::host;
use crate::api::{ClaimPhase, SSHHost, SSHMachine, SSHMachineTemplate};
use crate::controllers::endpoint;
use crate::controllers::machine::{Pool, Snapshot, choose};

#[derive(Clone, Copy)]
pub enum Role<'a> {
    ControlPlane,
    Worker { failure_domain: Option<&'a str> },
}

/// What the choice of a host depends on.
pub struct HostAvailability<'a> {
    pub role: Role<'a>,
    pub cluster: &'a Cluster,
    pub template: &'a SSHMachineTemplate,
    /// All of the namespace.
    pub clusters: &'a [Cluster],
    pub hosts: &'a [SSHHost],
}

impl HostAvailability<'_> {
    /// With the hosts in `released`, and all that are being cleaned, taken for clean.
    fn snapshot(&self, released: &BTreeSet<&str>, now: Timestamp) -> Snapshot {
        let predicted = |host: &SSHHost| {
            let mut host = host.clone();
            if released.contains(host.name()) {
                host.spec.claim.iter_mut().for_each(|claim| claim.phase = ClaimPhase::Releasing);
            }
            Arc::new(host::predicted(&host, now))
        };
        let mut object = SSHMachine::new("(new)", Default::default());
        let MachineSettings { host_selector, install_policy, swap, .. } = self.template.spec.template.spec.clone();
        object.spec = SSHMachineSpec { host_selector, install_policy, swap, ..Default::default() };
        let pool = Pool {
            hosts: self.hosts.iter().map(predicted).collect(),
            endpoints: self.clusters.iter().filter_map(endpoint::of).map(str::to_owned).collect(),
        };
        let mut machine = self.machine();
        // Without a version, nothing would be installed for it.
        machine.spec.version.get_or_insert_default();
        let (machine, cluster) = (Some(machine.into()), Some(self.cluster.clone().into()));
        Snapshot { object: object.into(), machine, cluster, pool, ..Default::default() }
    }

    fn machine(&self) -> Machine {
        let mut machine = Machine::default();
        match self.role {
            Role::ControlPlane => metadata::set_label(&mut machine.metadata, labels::CONTROL_PLANE, ""),
            Role::Worker { failure_domain } => machine.spec.failure_domain = failure_domain.map(Into::into),
        }
        machine
    }

    /// Why the Machine would have no host, even once those in `released` are clean.
    pub fn shortage(&self, released: &BTreeSet<&str>, now: Timestamp) -> Option<String> {
        let snapshot = self.snapshot(released, now);
        choose::choose(&snapshot, &self.machine(), self.cluster, now + IDLE_STEP).err().map(|no_host| no_host.cause)
    }

    /// The hosts that the Machine might choose once those in `released` are clean. The error says why there is none.
    ///
    /// The caller has just logged in to those, so an older failure to do so is over.
    pub fn claimable_after_release(
        &self,
        released: &BTreeSet<&str>,
        now: Timestamp,
    ) -> Result<BTreeSet<String>, Blocker> {
        let mut hosts = self.hosts.to_vec();
        let reached = hosts.iter_mut().filter(|host| released.contains(host.name()));
        reached.flat_map(|host| &mut host.status).for_each(|status| status.conditions.clear());
        let (mut snapshot, machine) =
            (HostAvailability { hosts: &hosts, ..*self }.snapshot(released, now), self.machine());
        let mut open = BTreeSet::new();
        loop {
            let chosen = match choose::choose(&snapshot, &machine, self.cluster, now + IDLE_STEP) {
                Ok(host) => host.name().to_owned(),
                Err(no_host) if open.is_empty() => return Err(no_host.blocker(snapshot.object.name())),
                Err(_) => return Ok(open),
            };
            // It stays in the pool, since a host at the endpoint rules all others out.
            for host in snapshot.pool.hosts.iter_mut().filter(|host| host.name() == chosen) {
                Arc::make_mut(host).spec.unclaimable = Some(true);
            }
            open.insert(chosen);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::HostClaim;
    use crate::controllers::fixtures::{NOW, cluster, host};

    /// Host 1 is claimed, and host 2 is free.
    fn open(endpoint: &str, released: &[usize], edit: fn(&mut SSHHost)) -> Result<Vec<usize>, String> {
        let (cluster, mut hosts) = ((*cluster(endpoint)).clone(), [1, 2].map(|number| (*host(number)).clone()));
        hosts[0].spec.claim = Some(HostClaim { cluster: cluster.name().into(), ..Default::default() });
        hosts.iter_mut().for_each(edit);
        let (template, clusters) = (SSHMachineTemplate::default(), [cluster.clone()]);
        let released = released.iter().map(|number| hosts[number - 1].name()).collect();
        let vacancies = HostAvailability {
            role: Role::ControlPlane,
            cluster: &cluster,
            template: &template,
            clusters: &clusters,
            hosts: &hosts,
        };
        let open = vacancies.claimable_after_release(&released, NOW).map_err(|blocker| blocker.reason)?;
        Ok([1, 2].into_iter().filter(|number| open.contains(hosts[number - 1].name())).collect())
    }

    #[test]
    fn a_claimed_host_counts_only_if_it_is_released_and_could_be_claimed_again() {
        assert_eq!(open("lb.example.com", &[], |_| {}), Ok(vec![2]));
        assert_eq!(open("lb.example.com", &[1], |_| {}), Ok(vec![1, 2]));
        let reserve: fn(&mut SSHHost) = |host| host.spec.reserved_for = Some("another".into());
        assert_eq!(open("lb.example.com", &[1], reserve), Err("NoHostAvailable".into()));
    }

    #[test]
    fn a_spare_is_of_no_use_to_a_control_plane_whose_endpoint_is_its_host() {
        assert_eq!(open("192.0.2.1", &[], |_| {}), Err("EndpointHostUnavailable".into()));
        assert_eq!(open("192.0.2.1", &[1], |_| {}), Ok(vec![1]));
    }
}
