//! The links of a Cluster and of the owners of its Machines.

use rudderpost_api::condition::{
    AVAILABLE, CONTROL_PLANE_INITIALIZED, DELETING, EDITS_PENDING, READY, REMOTE_CONNECTION_PROBE, WAITING,
};
use rudderpost_api::controlplane::{CERTIFICATES_EXPIRING, ETCD_CLUSTER_HEALTHY};
use rudderpost_api::{Condition, Conditioned};

use super::evidence::{
    SETTLE_TIME, absent, finalizers, general_fix, quote, quoted, stalled, unless_stuck, unreachable, why_unfinished,
};
use super::{infrastructure, machine};
use crate::diagnose::finding::{Finding, Link};
use crate::diagnose::snapshot::{Snapshot, Subject};

use crate::tree::{Branch, Role, unsupported};

/// What every Machine builds on: the cluster's infrastructure and its control plane.
pub fn foundation(snapshot: &Snapshot) -> impl Iterator<Item = &Branch> {
    snapshot.cluster.children.iter().filter(|child| is_foundation(child))
}

fn is_foundation(child: &Branch) -> bool {
    matches!(child.role, Role::ClusterInfrastructure | Role::ControlPlane) || child.is_control_plane_machine()
}

/// Whether the Machine that is asked about cannot get further before its cluster does.
pub fn blocks_machine(snapshot: &Snapshot) -> bool {
    let cluster = &snapshot.cluster;
    let is_up = cluster.is_provisioned() && cluster.is_initialized() && !cluster.is_false(REMOTE_CONNECTION_PROBE);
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
    let mut findings = if blocks_machine(snapshot) { check_foundation(snapshot) } else { Vec::new() };
    for finding in machines.iter().filter_map(|machine| machine::check(snapshot, machine)) {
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
    if cluster.is_initialized() && cluster.is_false(REMOTE_CONNECTION_PROBE) {
        let since = cluster.condition(CONTROL_PLANE_INITIALIZED).map(|it| it.last_transition_time.0);
        findings.push(
            unreachable(snapshot).waiting_if(since.is_some_and(|it| snapshot.now.duration_since(it) < SETTLE_TIME)),
        );
    }
    let control_plane = foundation(snapshot).filter(|child| child.role != Role::ClusterInfrastructure);
    findings.extend(control_plane.flat_map(|child| member(snapshot, child)));
    let is_unexplained = findings.is_empty() && !cluster.is_initialized();
    if is_unexplained || (cluster.needs_the_user() && cluster.stall().is_none()) {
        findings.extend(unfinished(snapshot, cluster));
    }
    findings
}

fn cluster_infrastructure(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    let Some(found) = branch.found() else { return absent(snapshot, branch, &snapshot.cluster) };
    if let Some(finding) = infrastructure::terminal_failure(branch, &branch.reference) {
        return Some(
            finding.fix("Fix the cause, then delete the Cluster and create it again: this provider does not retry."),
        );
    }
    if found.provisioned() && !branch.is_false(READY) {
        return stalled(snapshot, branch);
    }
    let finding = Finding::about(Link::ClusterNotProvisioned, branch, "is not ready")
        .because(why_unfinished(branch))
        .fix(general_fix(snapshot, branch));
    Some(if branch.stall().is_some() { finding } else { unless_stuck(snapshot, branch, finding) })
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
    let repeats = |child: &Branch| child.role == Role::MachineSet && child.needs_the_user();
    let is_own = findings.is_empty() || (branch.needs_the_user() && !branch.children.iter().any(repeats));
    if let Some(finding) = unfinished(snapshot, branch).filter(|_| is_own) {
        // Before the first Machine exists, an owner may only wait for the links before it.
        let cluster = &snapshot.cluster;
        let is_reached =
            if branch.role == Role::ControlPlane { cluster.is_provisioned() } else { cluster.is_initialized() };
        findings.push(finding.waiting_if(!is_reached && !branch.needs_the_user()));
    }
    findings
}

/// Why an object is unfinished, if no finding below it explains that.
fn unfinished(snapshot: &Snapshot, branch: &Branch) -> Option<Finding> {
    if let Some(finding) = stalled(snapshot, branch) {
        return Some(finding);
    }
    let is_starting = branch.role == Role::ControlPlane && !branch.found()?.control_plane_initialized();
    let is_new = branch.role != Role::ControlPlane && branch.conditions().is_empty();
    let waiting = branch.true_condition(WAITING);
    let lacking = || [ETCD_CLUSTER_HEALTHY, AVAILABLE].into_iter().filter_map(|type_| branch.condition(type_));
    let lacking = || lacking().find(|it| it.is_false() || (it.type_ == AVAILABLE && !it.is_true()));
    let (summary, evidence) = match (waiting, lacking()) {
        (Some(it), _) => (format!("is waiting ({})", it.reason), Some(quote(&branch.reference, it))),
        (_, Some(it)) => {
            (format!("has the condition {}={:?}", it.type_, it.status), Some(quote(&branch.reference, it)))
        }
        _ if is_starting => ("is not initialized".to_owned(), why_unfinished(branch)),
        _ if is_new => ("has no status yet".to_owned(), None),
        _ => return None,
    };
    let finding = Finding::about(Link::NotReady, branch, summary);
    let finding = finding.because(evidence).fix(general_fix(snapshot, branch));
    Some(if branch.needs_the_user() { finding } else { unless_stuck(snapshot, branch, finding) })
}

fn deletion(snapshot: &Snapshot) -> Vec<Finding> {
    let cluster = &snapshot.cluster;
    let leaving = cluster.machines().into_iter().filter(|machine| machine.is_deleting());
    let mut findings: Vec<_> = leaving.filter_map(|machine| machine::check(snapshot, machine)).collect();
    let going = || cluster.children.iter().filter(|child| child.is_deleting() && child.role != Role::Machine);
    findings.extend(going().filter_map(|child| stalled(snapshot, child)));
    let finding = Finding::about(Link::Deleting, cluster, "is being deleted")
        .because(quoted(cluster, DELETING))
        .because(going().chain([cluster]).filter_map(finalizers))
        .fix(general_fix(snapshot, cluster));
    findings.push(if findings.is_empty() {
        unless_stuck(snapshot, cluster, finding)
    } else {
        finding.waiting_if(true)
    });
    findings
}

pub fn warnings(snapshot: &Snapshot, scope: &[&Branch]) -> Vec<Finding> {
    let report = |link, summary, (branch, condition): (&Branch, &Condition)| {
        Finding::about(link, branch, summary).because([quote(&branch.reference, condition)])
    };
    let unsupported = unsupported(scope).map(|found| {
        report(Link::Unsupported, "sets fields that have no effect", found)
            .fix("Remove the fields that the evidence names, or accept that they have no effect.")
    });
    let working = scope.iter().filter(|branch| branch.role == Role::Machine && branch.is_true(READY));
    let hosts = working.filter_map(|machine| infrastructure::unusable_host(snapshot, snapshot.host_of(machine)?));
    let with = |type_| scope.iter().filter_map(move |branch| Some((*branch, branch.true_condition(type_)?)));
    // The outermost object has the edits of all below it.
    let edits = with(EDITS_PENDING).filter(|(branch, _)| match snapshot.subject {
        Subject::Cluster => branch.sums_up_edits(),
        Subject::Machine(_) => branch.role == Role::Machine,
    });
    let edits = edits.map(|found| {
        report(Link::EditsPending, "has edits that have not taken effect", found)
            .fix("Apply each edit with the command in the evidence, or replace the Machines that it names.")
    });
    let certificates = with(CERTIFICATES_EXPIRING).map(|found| {
        let finding = |summary| {
            report(Link::CertificatesExpiring, summary, found).fix("Renew the certificate, as the evidence describes.")
        };
        match found.1.reason.as_str() {
            "Expired" => finding("has a certificate that has expired"),
            _ => finding("has a certificate that expires soon").warning(),
        }
    });
    certificates.chain(edits.chain(unsupported).chain(hosts).map(Finding::warning)).collect()
}
