//! Which host a machine should claim, or why there is none.

use kube::ResourceExt;
use kube::core::SelectorExt;
use rudderpost_api::condition::READY;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_runtime::Blocker;

use super::Snapshot;
use crate::api::{ClaimPhase, HostState, SSHHost, reasons};
use crate::controllers::endpoint;

/// How many hosts' problems a message spells out.
const SHOWN: usize = 3;

/// Whether the host has no claim and passed a check of its present spec.
pub fn is_free(host: &SSHHost) -> bool {
    host.spec.claim.is_none() && is_offered(host) && is_checked(host) && host.state() == HostState::Available
}

fn is_offered(host: &SSHHost) -> bool {
    !host.is_deleting() && !host.has_paused_annotation()
}

fn is_checked(host: &SSHHost) -> bool {
    host.condition(READY).is_some_and(|ready| ready.observed_generation == host.metadata.generation)
}

/// What keeps a host out of the pool that no machine is using.
fn problem(host: &SSHHost) -> Option<&Condition> {
    let idle = match &host.spec.claim {
        None => is_offered(host),
        Some(claim) => claim.phase == ClaimPhase::Releasing && host.state() == HostState::Quarantined,
    };
    host.condition(READY).filter(|ready| idle && ready.is_false() && ready.reason != reasons::CLEANING_HOST)
}

pub fn choose<'a>(snapshot: &'a Snapshot, machine: &Machine, cluster: &Cluster) -> Result<&'a SSHHost, Blocker> {
    let name = snapshot.object.name();
    let blocked =
        |reason: &str, cause| Blocker::new(reason, format!("SSHMachine {name} is waiting for a host: {cause}"));
    let selector = snapshot.object.spec.host_selector.clone().unwrap_or_default().compile();
    let selector =
        selector.map_err(|error| blocked(reasons::NO_HOST_AVAILABLE, format!("correct hostSelector ({error})")))?;
    let all = || snapshot.pool.hosts.iter().map(|host| &**host);

    if let Some(endpoint) = endpoint::of(cluster).filter(|_| snapshot.is_control_plane()) {
        let at_endpoint: Vec<_> = all().filter(|host| endpoint::is_at(endpoint, host)).collect();
        let fitting = at_endpoint.iter().find(|host| is_free(host) && selector.matches(host.labels()));
        if let Some(host) = fitting.or(at_endpoint.first()) {
            let Some((reason, cause)) = unfit_for_endpoint(host, selector.matches(host.labels()), cluster) else {
                return Ok(host);
            };
            return Err(blocked(
                reason,
                format!("the endpoint {endpoint} is the address of SSHHost {}{cause}", host.name()),
            ));
        }
    }

    // A control plane spreads itself over all domains without knowing which have a host for it, so for its Machines
    // the domain is a preference. Any other Machine's was chosen by the user.
    let domain = machine.spec.failure_domain.as_ref();
    let required_domain = domain.filter(|_| !(snapshot.is_control_plane() && machine.controller().is_some()));
    let in_domain =
        |host: &SSHHost, domain: Option<&String>| domain.is_none() || host.spec.failure_domain.as_ref() == domain;
    let matching = all().filter(|host| selector.matches(host.labels()) && in_domain(host, required_domain));
    let is_endpoint = |host: &&SSHHost| snapshot.pool.endpoints.iter().any(|endpoint| endpoint::is_at(endpoint, host));
    let (reserved, usable): (Vec<_>, Vec<_>) = matching.partition(is_endpoint);

    // Machines that appear together rank the hosts differently, and so seldom race for one.
    let rank =
        |host: &&&SSHHost| (!in_domain(host, domain), labels::fnv1a(format!("{}/{name}", host.name()).as_bytes()));
    if let Some(host) = usable.iter().filter(|host| is_free(host)).min_by_key(rank) {
        return Ok(host);
    }

    let labelled = if selector.selects_all() { String::new() } else { format!(" with {selector}") };
    let placed = required_domain.map(|domain| format!(" in failure domain {domain}")).unwrap_or_default();
    let (reason, cause) = shortage(&usable, reserved.len(), &format!("{labelled}{placed}"));
    Err(blocked(reason, cause))
}

fn unfit_for_endpoint<'a>(host: &'a SSHHost, matches: bool, cluster: &Cluster) -> Option<(&'a str, String)> {
    let unavailable = |cause| Some((reasons::ENDPOINT_HOST_UNAVAILABLE, cause));
    match (&host.spec.claim, problem(host)) {
        _ if !matches => unavailable(", which does not match hostSelector. Change that host's labels".into()),
        _ if is_free(host) => None,
        (_, Some(problem)) => Some((&problem.reason, format!(". {}", problem.message))),
        (Some(claim), _) if claim.phase == ClaimPhase::Held && claim.cluster == cluster.name() => unavailable(format!(
            ", which SSHMachine {} holds. Such a cluster has room for one control-plane Machine; to scale or surge it, \
             create it with a load balancer as its endpoint",
            claim.machine
        )),
        (Some(claim), _) if claim.phase == ClaimPhase::Held => {
            unavailable(format!(", which Cluster {} holds. Delete its Machine, or use another endpoint", claim.cluster))
        }
        _ => unavailable(format!(", which is {}", standing(host))),
    }
}

fn standing(host: &SSHHost) -> &'static str {
    match &host.spec.claim {
        Some(claim) if claim.phase == ClaimPhase::Held => "claimed",
        _ if problem(host).is_some() => "out of order",
        Some(_) => "being cleaned",
        None if host.is_deleting() => "being deleted",
        None if host.has_paused_annotation() => "paused",
        None => "being checked",
    }
}

/// The first host's problem gives the reason: repairing that host is the nearest fix.
fn shortage<'a>(usable: &[&'a SSHHost], reserved: usize, wanted: &str) -> (&'a str, String) {
    let add = "Add a host with `rudderpost host add`";
    if usable.is_empty() && reserved == 0 {
        return (reasons::NO_HOST_AVAILABLE, format!("there is no SSHHost{wanted}. {add}"));
    }
    let mut counts = std::collections::BTreeMap::from([("kept for a control plane's endpoint", reserved)]);
    for host in usable {
        *counts.entry(standing(host)).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().filter(|(_, count)| **count > 0).map(|(what, count)| format!("{count} {what}")).collect();
    let summary = format!("no SSHHost{wanted} is available ({})", counts.join(", "));

    let problems: Vec<_> = usable.iter().filter_map(|host| problem(host)).take(SHOWN).collect();
    match problems.first() {
        None => (reasons::NO_HOST_AVAILABLE, format!("{summary}. {add}")),
        Some(first) => {
            let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
            (&first.reason, format!("{summary}. {}", messages.join(". ")))
        }
    }
}
