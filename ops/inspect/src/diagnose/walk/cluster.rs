//! The links of a Cluster and of the owners of its Machines.

use std::collections::HashSet;

use rudderpost_api::condition::{
    AVAILABLE, CONTROL_PLANE_INITIALIZED, DELETING, EDITS_PENDING, READY, REMOTE_CONNECTION_PROBE, UNSUPPORTED, WAITING,
};
use rudderpost_api::controlplane::{CERTIFICATES_EXPIRING, ETCD_CLUSTER_HEALTHY};
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};

use super::{
    Finding, Layer, Link, MOMENT, Snapshot, absent, as_it_says, infrastructure, layer_of, machine, own_words, quote,
    quoted, stalled, unless_stuck,
};
use crate::diagnose::snapshot::Subject;
use crate::tree::{Branch, NEEDS_THE_USER, Role};

pub fn needs_the_user(branch: &Branch) -> bool {
    branch.stall().is_some() || branch.condition(WAITING).is_some_and(|it| NEEDS_THE_USER.contains(&it.reason.as_str()))
}

pub fn has_reached(cluster: &Branch, stage: &str) -> bool {
    cluster.field(&format!("/status/initialization/{stage}")) == Some(true)
}

pub fn is_control_plane(machine: &Branch) -> bool {
    machine.dynamic().is_some_and(|machine| machine.label(labels::CONTROL_PLANE).is_some())
}

/// What every Machine builds on: the cluster's infrastructure and its control plane.
pub fn foundation(snapshot: &Snapshot) -> impl Iterator<Item = &Branch> {
    snapshot.cluster.children.iter().filter(|child| is_foundation(child))
}

fn is_foundation(child: &Branch) -> bool {
    matches!(child.role, Role::ClusterInfrastructure | Role::ControlPlane) || is_control_plane(child)
}

/// Whether the Machine that is asked about cannot get further before its cluster does.
pub fn holds_up_machine(snapshot: &Snapshot) -> bool {
    let cluster = &snapshot.cluster;
    let is_up = has_reached(cluster, "infrastructureProvisioned")
        && has_reached(cluster, "controlPlaneInitialized")
        && !cluster.is_false(REMOTE_CONNECTION_PROBE);
    !is_up && !snapshot.machines().iter().any(|machine| machine.is_deleting())
}

pub fn check(snapshot: &Snapshot) -> Vec<Finding> {
    let cluster = &snapshot.cluster;
    if cluster.is_deleting() {
        return deletion(snapshot);
    }
    let mut findings = check_foundation(snapshot);
    let others = cluster.children.iter().filter(|child| !is_foundation(child));
    findings.extend(others.flat_map(|child| member(snapshot, child)));
    if findings.is_empty() {
        findings.extend(unfinished(snapshot, cluster));
    }
    findings
}

pub fn check_for_machine(snapshot: &Snapshot) -> Vec<Finding> {
    let machines = snapshot.machines();
    if let Some(finding) = machines.first().and_then(|machine| absent(snapshot, &snapshot.cluster, machine)) {
        return vec![finding];
    }
    let mut findings = if holds_up_machine(snapshot) { check_foundation(snapshot) } else { Vec::new() };
    let own: Vec<_> = machines.iter().filter_map(|machine| machine::check(snapshot, machine)).collect();
    for finding in own {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings
}

fn check_foundation(snapshot: &Snapshot) -> Vec<Finding> {
    let cluster = &snapshot.cluster;
    let mut findings = Vec::from_iter(stalled(snapshot, cluster));
    findings.extend(cluster.child(Role::ClusterInfrastructure).and_then(|it| cluster_infrastructure(snapshot, it)));
    if has_reached(cluster, "controlPlaneInitialized") && cluster.is_false(REMOTE_CONNECTION_PROBE) {
        let since = cluster.condition(CONTROL_PLANE_INITIALIZED).map(|it| it.last_transition_time.0);
        findings
            .push(unreachable(snapshot).waiting_if(since.is_some_and(|it| snapshot.now.duration_since(it) < MOMENT)));
    }
    let control_plane = foundation(snapshot).filter(|child| child.role != Role::ClusterInfrastructure);
    findings.extend(control_plane.flat_map(|child| member(snapshot, child)));
    let is_unexplained = findings.is_empty() && !has_reached(cluster, "controlPlaneInitialized");
    if is_unexplained || (needs_the_user(cluster) && cluster.stall().is_none()) {
        findings.extend(unfinished(snapshot, cluster));
    }
    findings
}

fn cluster_infrastructure(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    let Some(found) = branch.found() else { return absent(snapshot, branch, &snapshot.cluster) };
    if let Some(finding) = infrastructure::terminal_failure(branch, &branch.reference) {
        return Some(finding.fix("Mend the cause. Such a provider does not try again: create the Cluster anew."));
    }
    if found.provisioned() && !branch.is_false(READY) {
        return stalled(snapshot, branch);
    }
    let finding =
        Finding::broken(Link::ClusterNotProvisioned, Layer::Infrastructure, &branch.reference, "is not ready")
            .because(own_words(branch))
            .fix(as_it_says(snapshot, branch));
    Some(if branch.stall().is_some() { finding } else { unless_stuck(snapshot, branch, finding) })
}

pub fn unreachable(snapshot: &Snapshot) -> Finding {
    let cluster = &snapshot.cluster;
    let endpoint = cluster.found().and_then(|it| it.control_plane_endpoint()?.authority());
    let members = cluster.machines().into_iter().filter(|machine| is_control_plane(machine));
    let hosts = members.filter_map(|machine| infrastructure::host_trouble(snapshot.host_of(machine)?));
    Finding::broken(Link::ClusterUnreachable, Layer::ControlPlane, &cluster.reference, "does not answer the manager")
        .because(quoted(cluster, REMOTE_CONNECTION_PROBE))
        .because(hosts)
        .because(snapshot.nodes.as_ref().map(|_| "It does answer the machine that runs this command".to_owned()))
        .fix(format!(
            "Check that the control plane's servers are up, that {} leads to them, and that the manager has a route \
             there.",
            endpoint.as_deref().unwrap_or("the Cluster's endpoint")
        ))
}

/// A Machine, or an owner of Machines. An owner mostly repeats what holds up a Machine, and so comes after them.
fn member(snapshot: &Snapshot, branch: &Branch) -> Vec<Finding> {
    if branch.role == Role::Machine {
        return Vec::from_iter(machine::check(snapshot, branch));
    }
    if let Some(finding) = absent(snapshot, branch, &snapshot.cluster) {
        return vec![finding];
    }
    let mut findings: Vec<_> = branch.children.iter().flat_map(|child| member(snapshot, child)).collect();
    let repeats = |child: &Branch| child.role == Role::MachineSet && needs_the_user(child);
    let is_own = findings.is_empty() || (needs_the_user(branch) && !branch.children.iter().any(repeats));
    if let Some(finding) = unfinished(snapshot, branch).filter(|_| is_own) {
        // Before the first Machine exists, an owner may only wait for the links before it.
        let follows = !needs_the_user(branch) && !has_reached(&snapshot.cluster, stage_before(branch));
        findings.push(finding.waiting_if(follows));
    }
    findings
}

fn stage_before(branch: &Branch) -> &'static str {
    if branch.role == Role::ControlPlane { "infrastructureProvisioned" } else { "controlPlaneInitialized" }
}

/// What an object with no finding below it still has to say.
fn unfinished(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    if let Some(finding) = stalled(snapshot, branch) {
        return Some(finding);
    }
    let is_starting = branch.role == Role::ControlPlane && !branch.found()?.control_plane_initialized();
    let is_new = branch.role != Role::ControlPlane && branch.conditions().is_empty();
    let waiting = branch.condition(WAITING).filter(|it| it.is_true());
    let lacking = || [ETCD_CLUSTER_HEALTHY, AVAILABLE].into_iter().filter_map(|type_| branch.condition(type_));
    let lacking = || lacking().find(|it| it.is_false() || (it.type_ == AVAILABLE && !it.is_true()));
    let (summary, evidence) = match (waiting, lacking()) {
        (Some(it), _) => (format!("is waiting ({})", it.reason), Some(quote(&branch.reference, it))),
        (_, Some(it)) => (format!("lacks the condition {}", it.type_), Some(quote(&branch.reference, it))),
        _ if is_starting => ("is not initialized".to_owned(), own_words(branch)),
        _ if is_new => ("has no status yet".to_owned(), None),
        _ => return None,
    };
    let finding = Finding::broken(Link::NotReady, layer_of(branch), &branch.reference, summary);
    let finding = finding.because(evidence).fix(as_it_says(snapshot, branch));
    Some(if needs_the_user(branch) { finding } else { unless_stuck(snapshot, branch, finding) })
}

fn deletion(snapshot: &Snapshot) -> Vec<Finding> {
    let cluster = &snapshot.cluster;
    let leaving = cluster.machines().into_iter().filter(|machine| machine.is_deleting());
    let mut findings: Vec<_> = leaving.filter_map(|machine| machine::check(snapshot, machine)).collect();
    let going = || cluster.children.iter().filter(|child| child.is_deleting() && child.role != Role::Machine);
    findings.extend(going().filter_map(|child| stalled(snapshot, child)));
    let finding = Finding::broken(Link::Deleting, Layer::Core, &cluster.reference, "is being deleted")
        .because(quoted(cluster, DELETING))
        .because(going().chain([cluster]).filter_map(machine::finalizers))
        .fix(as_it_says(snapshot, cluster));
    findings.push(if findings.is_empty() {
        unless_stuck(snapshot, cluster, finding)
    } else {
        finding.waiting_if(true)
    });
    findings
}

pub fn warnings(snapshot: &Snapshot, scope: &[&Branch]) -> Vec<Finding> {
    // All Machines of a template say the same.
    let mut said = HashSet::new();
    let unsupported = scope.iter().filter_map(|branch| {
        let condition = branch.condition(UNSUPPORTED).filter(|it| it.is_true() && said.insert(&it.message))?;
        let finding =
            Finding::broken(Link::Unsupported, layer_of(branch), &branch.reference, "sets fields that have no effect");
        Some(finding.because([quote(&branch.reference, condition)]).fix("Remove them, or do without them."))
    });
    let working = scope.iter().filter(|branch| branch.role == Role::Machine && branch.is_true(READY));
    let hosts = working.filter_map(|machine| infrastructure::troubled_host(snapshot, snapshot.host_of(machine)?));
    let with = |type_| {
        scope.iter().filter_map(move |branch| Some((*branch, branch.condition(type_).filter(|it| it.is_true())?)))
    };
    let told = |link, summary, (branch, condition): (&Branch, &Condition)| {
        let finding = Finding::broken(link, layer_of(branch), &branch.reference, summary);
        finding.because([quote(&branch.reference, condition)]).fix("Do what the evidence asks for.")
    };
    // The outermost object has the edits of all below it.
    let edits = with(EDITS_PENDING).filter(|(branch, _)| match snapshot.subject {
        Subject::Cluster => branch.sums_up_edits(),
        Subject::Machine(_) => branch.role == Role::Machine,
    });
    let edits = edits.map(|said| told(Link::EditsPending, "has edits that have not taken effect", said));
    let certificates = with(CERTIFICATES_EXPIRING).map(|said| match said.1.reason.as_str() {
        "Expired" => told(Link::CertificatesExpiring, "has a certificate that has expired", said),
        _ => told(Link::CertificatesExpiring, "has a certificate that nears its end", said).warning(),
    });
    certificates.chain(edits.chain(unsupported).chain(hosts).map(Finding::warning)).collect()
}
