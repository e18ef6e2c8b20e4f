//! Stands in for the SSHHost controller. Each first check and each cleaning succeeds at once. A host with a problem
//! keeps it, and so does one with leftovers. A Machine leaves its volumes and its files from Secrets behind.

use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::condition::READY;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Controller, Plan, Result, View, Writer, conditions};

use crate::api::{ClaimPhase, HostClaim, HostState, Leftovers, SSHHost, reasons};
use crate::controllers::host::plan::unclaimed_state;
use crate::preflight;

pub struct StandIn;

impl Controller for StandIn {
    type Kind = SSHHost;
    type Snapshot = Arc<SSHHost>;
    type Action = Infallible;

    const FINALIZER: Option<&'static str> = None;

    async fn observe(&self, host: Arc<SSHHost>, _: &View) -> Result<Arc<SSHHost>> {
        Ok(host)
    }

    fn plan(host: &Arc<SSHHost>, now: Timestamp) -> Plan<SSHHost, Infallible> {
        // A clean host is kept for a replacement from the moment at which it turns ready again.
        if host.spec.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Releasing) && host.is_true(READY) {
            let mut plan = Plan::new(&**host);
            plan.set(Condition::new(READY, false, reasons::CLEANING_HOST));
            return plan;
        }
        let mut plan = Plan::new(&predicted(host, now));
        plan.conditions.extend(plan.object.condition(READY).cloned());
        plan
    }

    async fn apply(&self, action: Infallible, _: &Arc<SSHHost>, _: &Writer) -> Result<()> {
        match action {}
    }
}

/// Whether it has ever been looked at.
pub fn is_known(host: &SSHHost) -> bool {
    host.condition(READY).is_some_and(|ready| ready.is_true() || ready.is_false())
}

/// The host as its controller would leave it.
pub fn predicted(host: &SSHHost, now: Timestamp) -> SSHHost {
    let mut host = host.clone();
    let findings = preflight::apply_waivers(&host, host.findings().to_vec());
    let blocking_findings = preflight::blocking_findings(&findings, &Default::default());
    let passes = |reason: &str| match reason {
        reasons::PREFLIGHT_FAILED => blocking_findings.is_none(),
        other => [reasons::CLEANING_HOST, reasons::MAINTENANCE, reasons::HOST_REINSTALLED].contains(&other),
    };
    let problem = host.condition(READY).filter(|ready| ready.is_false() && !passes(&ready.reason)).cloned();
    let not_ready = |reason, message| Condition::new(READY, false, reason).with_message(message);
    let (state, ready) = match (host.spec.claim.as_ref().map(|claim| claim.phase), problem) {
        (Some(ClaimPhase::Held), _) => return host,
        (Some(ClaimPhase::Releasing), Some(problem)) => (HostState::Quarantined, problem),
        (None, Some(problem)) => (host.state(), problem),
        (_, None) => {
            if let Some(claim) = host.spec.claim.take() {
                host.status.get_or_insert_default().leftovers = leftovers_after(&host, claim);
            }
            match (host.maintenance_until(now), &blocking_findings) {
                (Some(until), _) => (HostState::Maintenance, not_ready(reasons::MAINTENANCE, format!("Until {until}"))),
                (None, Some(cause)) => {
                    let message = format!("SSHHost {}: {cause}", host.name());
                    (HostState::Checking, not_ready(reasons::PREFLIGHT_FAILED, message))
                }
                (None, None) => unclaimed_state(&host),
            }
        }
    };
    let (generation, status) = (host.metadata.generation, host.status.get_or_insert_default());
    status.conditions = conditions::merge(&status.conditions, &[ready], &[], generation, now);
    (status.state, status.findings) = (Some(state), findings);
    host
}

fn leftovers_after(host: &SSHHost, claim: HostClaim) -> Option<Leftovers> {
    let earlier = host.leftovers().filter(|earlier| earlier.cluster_id == claim.cluster_id);
    let mut items = claim.expected_leftovers;
    items.extend(earlier.into_iter().flat_map(|earlier| earlier.items.clone()));
    let cluster = Some(format!("{}/{}", host.metadata.namespace.as_deref().unwrap_or_default(), claim.cluster));
    (!items.is_empty()).then_some(Leftovers { id: claim.id, cluster, cluster_id: claim.cluster_id, items })
}
