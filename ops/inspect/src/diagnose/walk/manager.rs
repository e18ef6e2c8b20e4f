//! Whether the controllers run. A Lease says so, unless the manager runs without one; then only the objects can.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use rudderpost_api::labels::WATCH_FILTER;
use rudderpost_api::{Conditioned, MetaExt, group};
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::{Shard, lease};

use super::evidence::{SETTLE_TIME, age_text};
use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::liveness::{LeaseState, Liveness, ManagerState};
use crate::manager_log::pods;
use crate::tree::Branch;

/// A controller that holds its Lease may have a long queue, as after a restart.
const BACKLOG: SignedDuration = SignedDuration::from_mins(2);

pub fn check(snapshot: &Snapshot, scope: &[&Branch], unchecked: &mut Vec<String>) -> Vec<Finding> {
    let (mut findings, mut unknown) = (Vec::new(), Vec::new());
    // In the order of the chain.
    for provider in
        [Provider::CORE, Provider::CONTROL_PLANE, Provider::BOOTSTRAP].into_iter().chain(Provider::of_infrastructure())
    {
        let controller = provider.name;
        let is_own = |branch: &&Branch| branch.provider() == Some(provider) && branch.found().is_some();
        let own: Vec<&Branch> = scope.iter().copied().filter(is_own).collect();
        if own.is_empty() {
            continue;
        }
        let unseen =
            own.iter().filter(|it| is_unseen(it)).map(|it| (snapshot.unchanged_for([*it]), it)).max_by_key(|it| it.0);
        let ignored = |limit| {
            let (quiet, branch) = unseen.filter(|(quiet, _)| *quiet >= limit)?;
            let (object, ago) = (&branch.reference, age_text(snapshot, quiet));
            Some(format!("{object} was changed {ago} ago, and its status does not reflect that change"))
        };
        let object = title(controller);
        let not_running = |summary| Finding::broken(Link::ControllerNotRunning, Layer::Manager, &object, summary);
        let stopped = |evidence: Vec<String>| {
            let pods = snapshot.pods.iter().filter_map(pod_problem);
            not_running("is not running").because(evidence).because(pods).fix(how_to_start(snapshot, controller))
        };
        let lease = lease::name(controller);
        match (lease_state(snapshot, controller), ignored(SETTLE_TIME)) {
            (LeaseState::Held, _) => findings.extend(ignored(BACKLOG).map(|evidence| {
                let summary = "holds its Lease, but does not reconcile";
                Finding::broken(Link::ControllerSilent, Layer::Manager, &object, summary)
                    .because([evidence])
                    .fix(format!("Look for refused requests in {}.", snapshot.rudderpost("logs manager")))
            })),
            (LeaseState::Ended(_), ignored) | (_, ignored @ Some(_))
                if let Some(shards) = other_shards(snapshot, controller) =>
            {
                let evidence = ignored.into_iter().chain([format!("The controller runs only with {shards}")]);
                let fix = format!(
                    "Set the Cluster's label {WATCH_FILTER} to match one of these managers, or start another manager."
                );
                findings.push(not_running("is not running for this Cluster").because(evidence).fix(fix));
            }
            (LeaseState::Ended(end), ignored) => findings.push(stopped([end].into_iter().chain(ignored).collect())),
            (LeaseState::Unknown, Some(ignored)) => {
                findings.push(stopped(vec![ignored, format!("No holder of Lease {lease} was found")]));
            }
            (LeaseState::Unknown, None) if state(snapshot, provider) == ManagerState::NotRunning => {
                findings.push(stopped(vec![format!("No manager holds Lease {lease} for this Cluster")]));
            }
            (LeaseState::Unknown, None) => unknown.push(controller),
        }
    }
    if !unknown.is_empty() {
        unchecked.push(format!(
            "Whether these controllers run: {}. No Lease was found for them, as with --leader-elect=false, and \
             no object has waited long for them",
            unknown.join(", ")
        ));
    }
    findings
}

/// The flags of the managers that lead this controller, if none of them includes the Cluster.
fn other_shards(snapshot: &Snapshot, controller: &str) -> Option<String> {
    let cluster = snapshot.cluster.dynamic()?;
    let shards = snapshot.leases.shards(controller);
    let is_left_out = !shards.is_empty() && !shards.iter().any(|shard| shard.takes(cluster, None));
    is_left_out.then(|| shards.iter().join(", and with "))
}

fn lease_state(snapshot: &Snapshot, controller: &str) -> LeaseState {
    let covers = |shard: &Shard| snapshot.cluster.dynamic().is_none_or(|cluster| shard.takes(cluster, None));
    snapshot.leases.lease_state(controller, covers, last_work(snapshot, controller))
}

fn state(snapshot: &Snapshot, provider: Provider) -> ManagerState {
    let state = |cluster| snapshot.leases.state(provider, cluster, last_work(snapshot, provider.name));
    snapshot.cluster.dynamic().map_or(ManagerState::Unknown, state)
}

fn last_work(snapshot: &Snapshot, controller: &str) -> Option<Timestamp> {
    let objects = snapshot.cluster.all().into_iter().filter_map(Branch::dynamic).map(|object| &object.metadata);
    crate::liveness::last_work(controller, objects.chain(snapshot.hosts.iter().map(|host| &host.object.metadata)))
}

/// The headline of the diagnosis. `findings` may show a controller without a Lease to have stopped.
pub fn liveness(snapshot: &Snapshot, scope: &[&Branch], findings: &[Finding]) -> Liveness {
    let found = scope.iter().filter(|branch| branch.found().is_some());
    let parts: BTreeSet<Provider> = found.filter_map(|it| it.provider()).collect();
    let states = parts.into_iter().map(|part| {
        let is_its = |it: &Finding| it.link == Link::ControllerNotRunning && it.object == title(part.name);
        (part, if findings.iter().any(is_its) { ManagerState::NotRunning } else { state(snapshot, part) })
    });
    Liveness::of(&snapshot.leases, states, snapshot.is_local)
}

fn title(controller: &str) -> String {
    format!("Controller {controller}")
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

fn pod_problem(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = || status.container_statuses.iter().flatten();
    let waiting = containers().find_map(|container| container.state.as_ref()?.waiting.as_ref());
    let unmet = || status.conditions.iter().flatten().find(|condition| condition.status != "True");
    let (reason, message) =
        waiting.map(|it| (&it.reason, &it.message)).or_else(|| unmet().map(|it| (&it.reason, &it.message)))?;
    Some(format!("Pod {} is not ready: {}", pod.name(), [reason, message].into_iter().flatten().join(": ")))
}

fn how_to_start(snapshot: &Snapshot, controller: &str) -> String {
    let (flags, kubectl) = (&snapshot.flags.rudderpost, &snapshot.flags.kubectl);
    let start = if snapshot.is_local {
        format!(
            "Run `rudderpost local start`, whose --controllers must include {controller} if it is given. If the \
             manager keeps exiting, `rudderpost logs manager{flags}` says why."
        )
    } else if snapshot.pods.is_empty() {
        format!("Install the manager with `rudderpost init{flags}`, or run `rudderpost manager{flags}` yourself.")
    } else {
        let namespace = pods::NAMESPACE;
        format!("See `kubectl{kubectl} -n {namespace} describe pods` and `rudderpost logs manager{flags}`.")
    };
    let lease = lease::name(controller);
    match snapshot.leases.all.iter().any(|it| it.name() == lease) {
        true => format!("{start} If your manager runs with --leader-elect=false, delete the old Lease {lease}."),
        false => start,
    }
}
