//! Which host a machine should claim, or why there is none.

use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::SelectorExt;
use rudderpost_api::condition::READY;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_runtime::Blocker;

use super::{Snapshot, succession};
use crate::api::{ClaimPhase, Finding, HostState, KEPT_FOR, Leftovers, SSHHost, VISITED_BY, reasons};
use crate::controllers::endpoint;
use crate::host::{Inspection, Marker};
use crate::preflight::{self, Demand};

/// How many hosts' problems a message spells out.
const SHOWN: usize = 3;

/// Why a machine can claim no host.
pub struct NoHost {
    reason: String,
    pub cause: String,
}

impl NoHost {
    fn new(reason: &str, cause: String) -> Self {
        Self { reason: reason.into(), cause }
    }

    pub fn blocker(&self, ssh_machine: &str) -> Blocker {
        Blocker::new(&self.reason, format!("SSHMachine {ssh_machine} is waiting for a host: {}", self.cause))
    }
}

/// Why one host cannot be claimed at the moment.
#[derive(Clone, Copy)]
enum Unavailability {
    /// The host is being cleaned or checked, and will be free without anybody's help.
    Transient(&'static str),
    Lasting(&'static str),
}

impl Unavailability {
    /// Completes "the host is".
    fn text(self) -> &'static str {
        let (Self::Transient(text) | Self::Lasting(text)) = self;
        text
    }
}

/// Whether the host has no claim and passed a check of its present spec.
pub fn is_free(host: &SSHHost) -> bool {
    let is_in_order = matches!(host.state(), HostState::Available | HostState::Retained);
    host.spec.claim.is_none() && is_offered(host) && is_checked(host) && is_in_order
}

/// Whether these leftovers on the host are another cluster's, and nobody has accepted them.
pub fn is_blocked_by(snapshot: &Snapshot, host: &SSHHost, leftovers: Option<&Leftovers>) -> bool {
    leftovers.is_some_and(|leftovers| !leftovers.are_accepted_by(host) && !are_own(snapshot, leftovers))
}

fn are_own(snapshot: &Snapshot, leftovers: &Leftovers) -> bool {
    snapshot.cluster.as_deref().is_some_and(|cluster| leftovers.belong_to(cluster))
}

/// Whether the host is free, and this machine is one that may have it.
pub fn may_claim(snapshot: &Snapshot, host: &SSHHost) -> bool {
    is_free(host)
        && unfitness(snapshot, host, host.findings()).is_none()
        && withheld(snapshot, host).is_none()
        && !is_blocked_by(snapshot, host, host.leftovers())
}

/// Whether the host, as it is now, is clean and fit for this machine. Its status may be minutes old.
pub fn passes(snapshot: &Snapshot, host: &SSHHost, inspection: &Inspection) -> bool {
    let findings = preflight::findings(host, inspection, &[]);
    inspection.marker == Marker::Clean
        && !is_blocked_by(snapshot, host, inspection.leftovers.as_ref())
        && unfitness(snapshot, host, &findings).is_none()
}

/// What keeps this machine off a host with these findings.
fn unfitness(snapshot: &Snapshot, host: &SSHHost, findings: &[Finding]) -> Option<String> {
    let demand = snapshot.demand();
    let pods = snapshot.cluster.as_ref().and_then(|it| it.spec.cluster_network.as_ref()?.pods.as_ref());
    let families = || preflight::missing_family(host, &pods?.cidr_blocks, demand.pod_network?);
    preflight::blocking_findings(findings, &demand).or_else(|| preflight::blocking_findings(&[families()?], &demand))
}

fn is_offered(host: &SSHHost) -> bool {
    !host.is_deleting()
        && !host.has_paused_annotation()
        && !host.is_unclaimable()
        && host.annotation(VISITED_BY).is_none()
}

/// If the user keeps the host from this machine: how the host is described, and the field that says so.
fn withheld(snapshot: &Snapshot, host: &SSHHost) -> Option<(&'static str, &'static str)> {
    let own = snapshot.cluster.as_ref().map(|cluster| cluster.name());
    match host.spec.reserved_for.as_deref() {
        _ if host.is_unclaimable() => Some(("unclaimable", "spec.unclaimable")),
        Some(cluster) if Some(cluster) != own => Some(("reserved for another cluster", "spec.reservedFor")),
        _ => None,
    }
}

fn is_checked(host: &SSHHost) -> bool {
    host.condition(READY).is_some_and(|ready| ready.observed_generation == host.metadata.generation)
}

/// What is wrong with a host that this machine could otherwise have, as a reason and a message.
fn problem<'a>(snapshot: &Snapshot, host: &'a SSHHost) -> Option<(&'a str, String)> {
    if withheld(snapshot, host).is_some() {
        return None;
    }
    if is_free(host) {
        if let Some(leftovers) = host.leftovers().filter(|it| is_blocked_by(snapshot, host, Some(it))) {
            return Some((reasons::HOLDS_LEFTOVERS, leftovers.explain(host.name())));
        }
        let cause = unfitness(snapshot, host, host.findings())?;
        return Some((reasons::PREFLIGHT_FAILED, format!("SSHHost {}: {cause}", host.name())));
    }
    let idle = match &host.spec.claim {
        None => is_offered(host),
        Some(claim) => claim.phase == ClaimPhase::Releasing && host.state() == HostState::Quarantined,
    };
    let ready = host.condition(READY).filter(|ready| idle && ready.is_false())?;
    (![reasons::CLEANING_HOST, reasons::MAINTENANCE].contains(&ready.reason.as_str()))
        .then(|| (ready.reason.as_str(), ready.message.clone()))
}

pub fn choose<'a>(
    snapshot: &'a Snapshot,
    machine: &Machine,
    cluster: &Cluster,
    now: Timestamp,
) -> Result<&'a SSHHost, NoHost> {
    let name = snapshot.object.name();
    let selector = snapshot.object.spec.host_selector.clone().unwrap_or_default().compile();
    let selector =
        selector.map_err(|error| NoHost::new(reasons::NO_HOST_AVAILABLE, format!("correct hostSelector ({error})")))?;
    let all = || snapshot.pool.hosts.iter().map(|host| &**host);

    if let Some(endpoint) = endpoint::of(cluster).filter(|_| snapshot.is_control_plane()) {
        let at_endpoint: Vec<_> = all().filter(|host| endpoint::is_at(endpoint, host)).collect();
        let fitting = at_endpoint.iter().find(|host| may_claim(snapshot, host) && selector.matches(host.labels()));
        if let Some(host) = fitting.or(at_endpoint.first()) {
            let Some((reason, cause)) = unfit_for_endpoint(snapshot, host, selector.matches(host.labels())) else {
                return Ok(host);
            };
            let cause = format!("the endpoint {endpoint} is the address of SSHHost {}{cause}", host.name());
            return Err(NoHost::new(reason, cause));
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
    let (endpoints, usable): (Vec<_>, Vec<_>) = matching.partition(is_endpoint);

    // Machines that appear together rank the hosts differently, and so seldom race for one.
    let rank = |host: &&&SSHHost| {
        let lot = labels::fnv1a(format!("{}/{name}", host.name()).as_bytes());
        let is_anothers = host.annotation(KEPT_FOR).is_some();
        (
            !succession::is_inherited(snapshot, host),
            !in_domain(host, domain),
            host.spec.reserved_for.is_none(),
            // No other cluster can use a host with this one's leftovers.
            !host.leftovers().is_some_and(|leftovers| are_own(snapshot, leftovers)),
            is_anothers,
            lot,
        )
    };
    let is_open = |host: &&&SSHHost| may_claim(snapshot, host) && succession::kept_until(snapshot, host, now).is_none();
    let best = usable.iter().filter(is_open).min_by_key(rank);
    let is_coming = |host: &&&SSHHost| {
        succession::is_inherited(snapshot, host)
            && matches!(unavailability(snapshot, host), Unavailability::Transient(_))
    };
    match (best, usable.iter().find(is_coming)) {
        (Some(host), coming) if coming.is_none() || succession::is_inherited(snapshot, host) => return Ok(host),
        (_, Some(host)) => {
            let cause = format!(
                "SSHHost {}, which the previous Machine released and this Machine will reuse, is {}",
                host.name(),
                unavailability(snapshot, host).text()
            );
            return Err(NoHost::new(reasons::CLEANING_HOST, cause));
        }
        _ => {}
    }

    let labelled = if selector.selects_all() { String::new() } else { format!(" with {selector}") };
    let placed = required_domain.map(|domain| format!(" in failure domain {domain}")).unwrap_or_default();
    Err(shortage(snapshot, &usable, endpoints.len(), &format!("{labelled}{placed}")))
}

fn unfit_for_endpoint<'a>(snapshot: &Snapshot, host: &'a SSHHost, matches: bool) -> Option<(&'a str, String)> {
    let unavailable = |cause| Some((reasons::ENDPOINT_HOST_UNAVAILABLE, cause));
    let is_ours = |cluster: &str| snapshot.cluster.as_ref().is_some_and(|own| own.name() == cluster);
    match (&host.spec.claim, problem(snapshot, host)) {
        _ if !matches => unavailable(", which does not match hostSelector. Change that host's labels".into()),
        _ if may_claim(snapshot, host) => None,
        (_, Some((reason, message))) => Some((reason, format!(". {message}"))),
        (Some(claim), _) if claim.phase == ClaimPhase::Held && is_ours(&claim.cluster) => unavailable(format!(
            ", which SSHMachine {} holds. Such a cluster has room for one control-plane Machine; to scale or surge it, \
             create it with a load balancer as its endpoint",
            claim.machine
        )),
        (Some(claim), _) if claim.phase == ClaimPhase::Held => {
            unavailable(format!(", which Cluster {} holds. Delete its Machine, or use another endpoint", claim.cluster))
        }
        _ => {
            let fix = withheld(snapshot, host).map(|(_, field)| format!(". Clear its {field}")).unwrap_or_default();
            unavailable(format!(", which is {}{fix}", unavailability(snapshot, host).text()))
        }
    }
}

fn unavailability(snapshot: &Snapshot, host: &SSHHost) -> Unavailability {
    use Unavailability::{Lasting, Transient};
    let is_retained = is_free(host) && is_blocked_by(snapshot, host, host.leftovers());
    match (&host.spec.claim, withheld(snapshot, host)) {
        (Some(claim), _) if claim.phase == ClaimPhase::Held => Lasting("claimed"),
        (_, Some((text, _))) => Lasting(text),
        _ if host.state() == HostState::Maintenance => Lasting("in maintenance"),
        _ if host.annotation(VISITED_BY).is_some() => Lasting("being patched"),
        _ if may_claim(snapshot, host) => Lasting("kept for a replacement Machine"),
        _ if is_retained => Lasting("retained for another cluster"),
        _ if is_free(host) => Lasting(
            match preflight::blocking_findings(
                host.findings(),
                &Demand { control_plane: snapshot.is_control_plane(), ..Default::default() },
            ) {
                Some(_) => "failing preflight for a control plane",
                None => "failing preflight for this Machine",
            },
        ),
        _ if problem(snapshot, host).is_some() => Lasting("not ready"),
        (Some(_), _) => Transient("being cleaned"),
        _ if host.is_deleting() => Lasting("being deleted"),
        _ if host.has_paused_annotation() => Lasting("paused"),
        _ => Transient("being checked"),
    }
}

/// The first host's problem gives the reason: repairing that host is the nearest fix.
fn shortage(snapshot: &Snapshot, usable: &[&SSHHost], endpoints: usize, wanted: &str) -> NoHost {
    let add = "Add a host with `rudderpost host add`";
    if usable.is_empty() && endpoints == 0 {
        return NoHost::new(reasons::NO_HOST_AVAILABLE, format!("there is no SSHHost{wanted}. {add}"));
    }
    let mut counts = std::collections::BTreeMap::from([("kept for a control plane's endpoint", endpoints)]);
    for host in usable {
        *counts.entry(unavailability(snapshot, host).text()).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().filter(|(_, count)| **count > 0).map(|(what, count)| format!("{count} {what}")).collect();
    let summary = format!("no SSHHost{wanted} is available ({})", counts.join(", "));

    let problems: Vec<_> = usable.iter().filter_map(|host| problem(snapshot, host)).take(SHOWN).collect();
    let Some((reason, _)) = problems.first() else {
        let mut idle = usable.iter().filter(|host| host.spec.claim.is_none());
        let spare = idle.find_map(|host| Some((host.name(), withheld(snapshot, host)?.1)));
        let or = spare.map(|(name, field)| format!(", or clear {field} of SSHHost {name}")).unwrap_or_default();
        return NoHost::new(reasons::NO_HOST_AVAILABLE, format!("{summary}. {add}{or}"));
    };
    let messages: Vec<_> = problems.iter().map(|(_, message)| message.as_str()).collect();
    NoHost::new(reason, format!("{summary}. {}", messages.join(". ")))
}
