//! SSHHost: checks the host, keeps its credentials while it is claimed, and cleans it when it is released.

pub mod credentials;
mod metrics;
pub mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::condition::READY;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::{Change, Connection, Controller, Error, Plan, Result, Target, View, Waker, Workload, Writer};

use super::machine::observe;
use super::polling::{HostAccess, HostPoller, Reading};
use super::{HOSTS_AT_ONCE, nodes};
use crate::api::{Check, ClaimPhase, Facts, Finding, HostClaim, HostKeyPolicy, SSHCluster, SSHHost, SSHMachine};
use crate::firewall::Rules;
use crate::host::{Inspection, Marker};
use crate::preflight::{self, Peer};
use crate::transport::HostKey;

pub struct HostController {
    checks: Arc<HostPoller>,
    /// The attempts to clean, or to open ports, that failed.
    failures: HostPoller,
}

pub struct Snapshot {
    pub host: Arc<SSHHost>,
    pub credentials: credentials::Secrets,
    /// The SSHMachine that the claim names. `None` only if the API server says so.
    pub holder: Option<Arc<SSHMachine>>,
    pub contact: Contact,
    /// The namespace's hosts, if one of them may have this one's name or machine ID.
    pub peers: Vec<Arc<SSHHost>>,
    /// The rules that the host's firewall should have, if it has others.
    pub outdated_firewall: Option<Rules>,
    pub failed_change: Option<Reading>,
    /// What `apply` needs.
    pub cleanup: Option<CleanupAccess>,
}

#[expect(clippy::large_enum_variant, reason = "a pass has one")]
pub enum Contact {
    /// The host had no pinned key, and presented this one.
    FirstKey(HostKey),
    Read(Reading),
    /// The host is being deleted, and nothing of ours is on it.
    NotNeeded,
}

pub struct CleanupAccess {
    access: HostAccess,
    /// The cluster that the host is leaving, if that lives on.
    workload: Option<Connection>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Change(Box<Change>),
    /// Cleans the host, and if that succeeds, removes the claim.
    Clean(HostClaim),
    OpenPorts(Rules),
}

fn findings(host: &SSHHost, inspection: &Inspection, peers: &[Arc<SSHHost>]) -> Vec<Finding> {
    preflight::findings(host, inspection, &peers.iter().filter_map(|peer| Peer::of(peer)).collect::<Vec<_>>())
}

/// Only a firewall that the installation has taken on is looked after.
async fn outdated_firewall(
    host: &SSHHost,
    holder: Option<&SSHMachine>,
    contact: &Contact,
    view: &View,
) -> Result<Option<Rules>> {
    let Contact::Read(Reading { result: Ok(Inspection { system: Some(system), marker: Marker::Ours(_), .. }), .. }) =
        contact
    else {
        return Ok(None);
    };
    let Some((firewall, opened)) = system.firewall.as_ref().zip(system.opened_rules.as_ref()) else { return Ok(None) };
    let is_held = host.spec.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Held);
    let Some((holder, cluster)) = holder.zip(view.cluster()).filter(|_| is_held && !host.is_waived(Check::Firewall))
    else {
        return Ok(None);
    };
    let (ssh_cluster, machine) = (observe::ssh_cluster(view).await?, view.owner::<Machine>(holder).await?);
    // After a move, rules from half of the objects would cut the Node off.
    let is_whole = match &ssh_cluster {
        Some(it) => it.status.as_ref().is_some_and(|status| status.initialization.is_some()),
        None => !cluster.spec.infrastructure_ref.as_ref().is_some_and(|it| it.is::<SSHCluster>()),
    };
    let rules =
        machine.filter(|_| is_whole).map(|it| Rules::of(&cluster, ssh_cluster.as_deref(), host, it.is_control_plane()));
    Ok(rules.filter(|rules| rules.sum_in(firewall) != *opened))
}

impl HostController {
    pub fn new(checks: Arc<HostPoller>) -> Self {
        Self { checks, failures: HostPoller::default() }
    }

    async fn contact(&self, host: &SSHHost, access: &HostAccess) -> Contact {
        if host.is_deleting() && host.spec.claim.is_none() {
            return Contact::NotNeeded;
        }
        let on_first_use = host.spec.host_key_policy == Some(HostKeyPolicy::TrustOnFirstUse);
        if on_first_use && host.spec.host_keys.is_empty() && self.checks.unexpired(access).is_none() {
            return match access.fetch_host_key().await {
                Ok(key) => Contact::FirstKey(key),
                Err(error) => Contact::Read(self.checks.record_error(access, error)),
            };
        }
        Contact::Read(self.checks.inspect(access, false).await)
    }

    /// Whoever lists the hosts is woken by the next change to any of them. Were that all hosts in every pass, a
    /// pool would cost the square of its size.
    fn needs_peers(&self, host: &SSHHost, access: &HostAccess, facts: &Facts, is_fresh: bool) -> bool {
        let same_identity = self.checks.same_identity(access, facts);
        if is_fresh && host.facts() != Some(facts) {
            same_identity.iter().for_each(Waker::wake);
        }
        let is_twin = |found: &Finding| matches!(found.check, Check::DuplicateHostname | Check::DuplicateMachineID);
        host.spec.claim.is_none() && (is_fresh || !same_identity.is_empty() || host.findings().iter().any(is_twin))
    }

    async fn open_ports(&self, rules: &Rules, host: &SSHHost, access: &HostAccess, writer: &Writer) -> Result<()> {
        let connection = access.connect().await;
        writer.confirm().await?;
        match async { connection?.open_ports(host.claim_id().unwrap_or_default(), rules).await }.await {
            Ok(()) => self.checks.expire(host),
            Err(error) => drop(self.failures.record_error(access, error)),
        }
        Ok(())
    }

    async fn clean(&self, claim: &HostClaim, host: &SSHHost, cleanup: &CleanupAccess, writer: &Writer) -> Result<()> {
        let connection = cleanup.access.connect().await;
        // Logging in can take long enough for a pause to begin, or the lease to run out.
        writer.confirm().await?;
        let cleaned = async {
            let mut connection = connection?;
            connection.release(claim).await?;
            connection.inspect(Some(&claim.id)).await
        };
        let inspection = match cleaned.await {
            Ok(inspection) => inspection,
            Err(error) => {
                self.failures.record_error(&cleanup.access, error);
                return Ok(());
            }
        };
        tracing::info!(machine = claim.machine, "cleaned SSHHost {}", host.name());

        // Core deletes only a Node that it has linked. The next Machine on this host would delete what is left, so a
        // cluster that does not answer need not keep the host out of the pool.
        if let Some(workload) = cleanup.workload.as_ref().filter(|_| inspection.is_unused()) {
            let all = workload.nodes().await.unwrap_or_default();
            for node in all.iter().filter(|node| nodes::is_stale(node, &inspection.facts, host.name())) {
                if let Err(error) = workload.writer().delete(&Target::of(&**node)).await {
                    tracing::warn!("{error}");
                }
            }
        }
        match Change::of(host, |host| host.spec.claim = None) {
            Some(change) => writer.change(&change).await,
            None => Ok(()),
        }
    }
}

impl Controller for HostController {
    type Kind = SSHHost;
    type Snapshot = Snapshot;
    type Action = Action;

    /// Only a claimed host has one, so that the pool can be deleted without a manager.
    const FINALIZER: Option<&'static str> = None;
    const CONCURRENCY: usize = HOSTS_AT_ONCE;

    fn cluster_name(host: &SSHHost) -> Option<&str> {
        Some(&host.spec.claim.as_ref()?.cluster)
    }

    fn measure(host: &SSHHost, samples: &mut rudderpost_runtime::Samples) {
        metrics::measure(host, samples);
    }

    async fn observe(&self, host: Arc<SSHHost>, view: &View) -> Result<Snapshot> {
        let claim = host.spec.claim.as_ref();
        let secret: Option<Arc<Secret>> = view.user_secret(&host.spec.credentials_ref.name).await?;
        let access = HostAccess::new(&*host, &host, secret.as_deref(), claim.map(|claim| &*claim.id), view.waker());

        let (mut holder, mut workload) = (None, None);
        if let Some(claim) = claim {
            holder = view.get::<SSHMachine>(&claim.machine).await?;
            if !holder.as_ref().is_some_and(|holder| plan::holds(holder, claim)) {
                holder = view.get_live(&claim.machine).await?;
            }
            // What becomes of an orphaned claim depends on its marker, which may be newer than the last reading.
            if claim.phase == ClaimPhase::Held
                && !holder.as_ref().is_some_and(|holder| plan::holds(holder, claim))
                && self.checks.last(&access).is_some_and(|reading| reading.result.is_ok())
            {
                self.checks.forget(&*host);
            }
            if claim.phase == ClaimPhase::Releasing
                && let Some(cluster) = view.get_live::<Cluster>(&claim.cluster).await?
            {
                if cluster.is_paused() {
                    return Err(Error::Stale(format!("Cluster {}", claim.cluster)));
                }
                workload = match view.workload(&cluster) {
                    _ if cluster.is_deleting() => None,
                    // A manager that has just started would leave behind the Node that the host has registered again.
                    Workload::Connecting if cluster.control_plane_initialized() => {
                        return Err(Error::Stale(format!("the connection to Cluster {}", claim.cluster)));
                    }
                    other => other.connection().cloned(),
                };
            }
        }
        let is_fresh = self.checks.unexpired(&access).is_none();
        let (mut contact, mut peers) = (self.contact(&host, &access).await, Vec::new());
        if let Contact::Read(Reading { result: Ok(inspection), due }) = &mut contact {
            if self.needs_peers(&host, &access, &inspection.facts, is_fresh) {
                peers = view.list_all().await?;
            }
            let is_unfit = || findings(&host, inspection, &peers).iter().any(|found| found.severity.blocks(true));
            let is_retained = inspection.leftovers.as_ref().is_some_and(|leftovers| !leftovers.are_accepted_by(&host));
            if claim.is_none() && (is_retained || is_unfit()) {
                let since = host.condition(READY).map_or_else(Timestamp::now, |ready| ready.last_transition_time.0);
                *due = self.checks.poll_sooner(&access, since).unwrap_or(*due);
            }
        }
        let credentials = credentials::observe(&host, secret, view).await?;
        let outdated_firewall = outdated_firewall(&host, holder.as_deref(), &contact, view).await?;
        if outdated_firewall.is_none() && claim.is_some_and(|claim| claim.phase == ClaimPhase::Held) {
            self.failures.forget(&*host);
        }
        let failed_change = self.failures.last(&access);
        Ok(Snapshot {
            host,
            credentials,
            holder,
            contact,
            peers,
            outdated_firewall,
            failed_change,
            cleanup: Some(CleanupAccess { access, workload }),
        })
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<SSHHost, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match (action, &snapshot.cleanup) {
            (Action::Change(change), _) => writer.change(&change).await,
            (Action::Clean(claim), Some(cleanup)) => self.clean(&claim, &snapshot.host, cleanup, writer).await,
            (Action::OpenPorts(rules), Some(cleanup)) => {
                self.open_ports(&rules, &snapshot.host, &cleanup.access, writer).await
            }
            (_, None) => Err(Error::other("the host was not observed")),
        }
    }
}
