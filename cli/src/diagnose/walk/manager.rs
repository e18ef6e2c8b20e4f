//! Whether the controllers run. A Lease says so, unless the manager runs without one; then only the objects can.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Conditioned, MetaExt, group, labels};
use rudderpost_runtime::{Shard, lease};

use super::{Finding, Layer, Link, MOMENT, Snapshot, span};
use crate::diagnose::snapshot::{last_change, writes};
use crate::install::Part;
use crate::logs::pods;
use crate::tree::Branch;

/// In the order of the chain.
pub const CONTROLLERS: [&str; 9] =
    ["core", "controlplane", "bootstrap", "ssh", "inmemory", "openstack", "vsphere", "yandex", "ovirt"];
/// A controller that holds its Lease may have a long queue, as after a restart.
const BACKLOG: SignedDuration = SignedDuration::from_mins(2);
/// Removing the holder does not stamp a Lease, so its time is that of the last renewal, up to this much earlier.
const RELEASE_LAG: SignedDuration = SignedDuration::from_secs(6);

/// `None` for a kind of another provider.
pub fn controller_of(reference: &ObjectRef) -> Option<&'static str> {
    Part::of_kind(&reference.api_group, &reference.kind).map(Part::name)
}

enum Tenure {
    Held,
    /// With the evidence.
    Ended(String),
    /// There is no Lease, or the controller has worked since it ended.
    Unknown,
}

pub fn check(snapshot: &Snapshot, scope: &[&Branch], unchecked: &mut Vec<String>) -> Vec<Finding> {
    let (mut findings, mut unknown) = (Vec::new(), Vec::new());
    for controller in CONTROLLERS {
        let is_own =
            |branch: &&Branch| controller_of(&branch.reference) == Some(controller) && branch.found().is_some();
        let own: Vec<&Branch> = scope.iter().copied().filter(is_own).collect();
        if own.is_empty() {
            continue;
        }
        let unseen = own.iter().filter(|it| is_unseen(it)).map(|it| (snapshot.quiet([*it]), it)).max_by_key(|it| it.0);
        let ignored = |limit| {
            let (quiet, branch) = unseen.filter(|(quiet, _)| *quiet >= limit)?;
            Some(format!(
                "{} was written {} ago, and has no status for that yet",
                branch.reference,
                span(snapshot, quiet)
            ))
        };
        let object = format!("Controller {controller}");
        let stopped = |evidence: Vec<String>| {
            Finding::broken(Link::ControllerNotRunning, Layer::Manager, &object, "is not running")
                .because(evidence)
                .because(snapshot.pods.iter().filter_map(pod_trouble))
                .fix(how_to_start(snapshot, controller))
        };
        match (tenure(snapshot, controller), ignored(MOMENT)) {
            (Tenure::Held, _) => findings.extend(ignored(BACKLOG).map(|evidence| {
                Finding::broken(Link::ControllerSilent, Layer::Manager, &object, "holds its Lease, but does no work")
                    .because([evidence])
                    .fix(format!("Look for refused requests in {}.", snapshot.rudderpost("logs manager")))
            })),
            (Tenure::Ended(_), ignored) | (_, ignored @ Some(_))
                if let Some(shares) = other_shares(snapshot, controller) =>
            {
                findings.push(
                    Finding::broken(
                        Link::ControllerNotRunning,
                        Layer::Manager,
                        &object,
                        "is not running for this Cluster",
                    )
                    .because(ignored.into_iter().chain([format!("It runs only with {shares}")]))
                    .fix(format!(
                        "Give the Cluster the label {} of one of these managers, or start a manager for it.",
                        labels::WATCH_FILTER
                    )),
                )
            }
            (Tenure::Ended(lease), ignored) => findings.push(stopped([lease].into_iter().chain(ignored).collect())),
            (Tenure::Unknown, Some(ignored)) => {
                findings
                    .push(stopped(vec![ignored, format!("No Lease {} is seen to be held", lease::name(controller))]));
            }
            (Tenure::Unknown, None) => unknown.push(controller),
        }
    }
    if !unknown.is_empty() {
        unchecked.push(format!(
            "Whether these controllers run: {}. They are not seen to hold a Lease, as with --leader-elect=false, and \
             have left nothing undone for long",
            unknown.join(", ")
        ));
    }
    findings
}

/// The flags of the managers that lead this controller, if none of them includes the Cluster.
fn other_shares(snapshot: &Snapshot, controller: &str) -> Option<String> {
    let cluster = snapshot.cluster.dynamic()?;
    let held = snapshot.leases.iter().filter(|it| lease::holder(it).is_some()).filter_map(Shard::of_lease);
    let shards: Vec<Shard> = held.filter(|(group, _)| *group == controller).map(|(_, shard)| shard).collect();
    let is_left_out = !shards.is_empty() && !shards.iter().any(|shard| shard.takes(cluster, None));
    is_left_out.then(|| shards.iter().map(Shard::to_string).collect::<Vec<_>>().join(", and with "))
}

/// Times are those of the API server's records, since a Lease's own come from the manager's clock.
fn tenure(snapshot: &Snapshot, controller: &str) -> Tenure {
    let is_its = |lease: &&Lease| {
        let takes = |shard: Shard| snapshot.cluster.dynamic().is_none_or(|cluster| shard.takes(cluster, None));
        Shard::of_lease(*lease).is_some_and(|(group, shard)| group == controller && takes(shard))
    };
    let latest = snapshot.leases.iter().filter(is_its).max_by_key(|lease| last_change(&lease.metadata));
    let Some((lease, name)) = latest.map(|lease| (lease, lease.name())) else { return Tenure::Unknown };
    let Some(written) = last_change(&lease.metadata) else { return Tenure::Unknown };
    let (age, term) = (snapshot.now.duration_since(written), term(lease));
    let holder = lease::holder(lease);
    let ago = span(snapshot, age);
    // A holder may go on writing for a part of its term.
    let (evidence, slack) = match holder {
        Some(_) if age <= term => return Tenure::Held,
        Some(holder) => (format!("Lease {name} was last renewed {ago} ago, by {holder}"), term),
        None => (format!("Lease {name} has no holder: a manager gave it up {ago} ago, as it shut down"), RELEASE_LAG),
    };
    match last_work(snapshot, &lease::name(controller)) {
        Some(worked) if worked.duration_since(written) > slack => Tenure::Unknown,
        _ => Tenure::Ended(evidence),
    }
}

fn term(lease: &Lease) -> SignedDuration {
    let stated = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
    SignedDuration::from_secs(stated.map_or(lease::DURATION.as_secs() as i64, i64::from))
}

fn last_work(snapshot: &Snapshot, field_manager: &str) -> Option<Timestamp> {
    let objects = snapshot.cluster.all().into_iter().filter_map(Branch::dynamic).map(|object| &object.metadata);
    let all = objects.chain(snapshot.hosts.iter().map(|host| &host.metadata)).flat_map(writes);
    all.filter(|(manager, _)| *manager == field_manager).map(|(_, time)| time).max()
}

/// A pass that is paused or fails leaves `observedGeneration`, but stamps its conditions.
fn is_unseen(branch: &Branch) -> bool {
    let Some(object) = branch.dynamic() else { return false };
    let stamps = branch.conditions().iter().map(|condition| condition.observed_generation);
    let seen = stamps.chain([branch.field("/status/observedGeneration")]).max().flatten();
    // A controller that has let go of an object reports no more on it.
    let is_let_go = object.is_deleting()
        && !object.metadata.finalizers.iter().flatten().any(|finalizer| finalizer.contains(group::CORE));
    seen < object.metadata.generation && !is_let_go
}

fn pod_trouble(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = || status.container_statuses.iter().flatten();
    let waiting = containers().find_map(|container| container.state.as_ref()?.waiting.as_ref());
    let unmet = || status.conditions.iter().flatten().find(|condition| condition.status != "True");
    let (reason, message) =
        waiting.map(|it| (&it.reason, &it.message)).or_else(|| unmet().map(|it| (&it.reason, &it.message)))?;
    let said: Vec<&str> = [reason, message].into_iter().flatten().map(String::as_str).collect();
    Some(format!("Pod {} is not ready: {}", pod.name(), said.join(": ")))
}

fn how_to_start(snapshot: &Snapshot, controller: &str) -> String {
    let (flags, kubectl) = (&snapshot.flags.rudderpost, &snapshot.flags.kubectl);
    let start = if snapshot.is_local {
        format!(
            "Run `rudderpost local start`, whose --controllers must include {controller} if it is given. If the \
             manager keeps ending, `rudderpost logs manager{flags}` says why."
        )
    } else if snapshot.pods.is_empty() {
        format!("Install the manager with `rudderpost init{flags}`, or run `rudderpost manager{flags}` yourself.")
    } else {
        let namespace = pods::NAMESPACE;
        format!("See `kubectl{kubectl} -n {namespace} describe pods` and `rudderpost logs manager{flags}`.")
    };
    let lease = lease::name(controller);
    match snapshot.leases.iter().any(|it| it.name() == lease) {
        true => format!("{start} If your manager runs with --leader-elect=false, delete the old Lease {lease}."),
        false => start,
    }
}
