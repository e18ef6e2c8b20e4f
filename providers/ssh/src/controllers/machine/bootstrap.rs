//! The stage in which the machine holds its host and the bootstrap data has not finished.

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::Restore;
use rudderpost_runtime::Target;

use super::{Action, MachinePlan, Snapshot, choose, installation, provisioned, release, script};
use crate::api::{Facts, HELD_CREDENTIALS, MachineClaim, SSHHost, reasons};
use crate::controllers::nodes;
use crate::controllers::ready::{stall, wait};
use crate::host::{Marker, Run};

/// A host that goes down in every run, as with `reboot` among the commands, must not be wiped for ever.
const MAX_RETRIES: i32 = 2;

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, claim: &MachineClaim, host: &SSHHost, now: Timestamp) {
    let Some(reading) = &snapshot.reading else { return };
    plan.wake(reading.due);
    let name = host.name();
    let inspection = match &reading.result {
        Ok(inspection) => inspection,
        Err(error) => return wait(plan, error.reason(), format!("SSHHost {name}: {error}")),
    };
    match &inspection.marker {
        Marker::Ours(Run::NotStarted) => start(plan, snapshot, claim, host, &inspection.facts, now),
        Marker::Ours(Run::Running { step }) => {
            wait(plan, reasons::BOOTSTRAPPING, format!("SSHHost {name} is running step {step}"));
        }
        Marker::Ours(Run::Succeeded) => {
            plan.object.spec.provider_id = Some(claim.provider_id());
            provisioned::report(plan, host, Some(&inspection.facts));
            plan.event(reasons::PROVISIONED, format!("The bootstrap data has run on SSHHost {name}"));
        }
        Marker::Ours(Run::Failed { step, exit_code }) => {
            let message = format!(
                "Step {step} failed with exit code {exit_code} on SSHHost {name}. Correct the cause and delete the \
                 Machine; `rudderpost logs machine {}` shows its log",
                snapshot.machine.as_ref().map_or("", |machine| machine.name())
            );
            stall(plan, reasons::BOOTSTRAP_FAILED, message);
        }
        Marker::Ours(Run::Interrupted { step, rebooted }) => {
            let event = if *rebooted { "rebooted" } else { "had its bootstrap process killed" };
            let cause = format!("SSHHost {name} {event} during step {step}");
            if may_retry(snapshot) {
                plan.warning(reasons::INTERRUPTED, format!("{cause}. Cleaning the host to retry the bootstrap"));
                release::give_back(plan, snapshot, host, None);
            } else {
                stall(plan, reasons::INTERRUPTED, format!("{cause}. To have the host cleaned, delete the Machine"));
            }
        }
        // The run may still be going on somewhere, so there must not be another.
        _ if claim.has_started() => {
            let message = format!(
                "SSHHost {name} no longer has this SSHMachine's claim marker: the host was reinstalled, or its address \
                 leads to another server. Correct the address, or delete the Machine"
            );
            stall(plan, reasons::CLAIM_LOST, message);
        }
        Marker::Clean if choose::is_blocked_by(snapshot, host, inspection.leftovers.as_ref()) => {
            release::give_back(plan, snapshot, host, None);
        }
        Marker::Clean if host.annotation(HELD_CREDENTIALS).is_none() => {
            wait(plan, reasons::CLAIMING_HOST, format!("SSHHost {name} is being claimed"));
        }
        Marker::Clean => {
            if script::compiles(plan, snapshot, claim, host, &inspection.facts) {
                plan.actions.extend(host.spec.claim.clone().map(Action::Mark));
                requeue(plan, now);
            }
        }
        Marker::Occupied { .. } | Marker::Foreign { .. } | Marker::Released => {
            release::give_back(plan, snapshot, host, None)
        }
    }
}

/// The run has begun, but the claim is being released or is gone.
pub fn after_losing_host(plan: &mut MachinePlan, snapshot: &Snapshot, claim: &MachineClaim) {
    if may_retry(snapshot) {
        plan.object.spec.retries = Some(retries(snapshot) + 1);
        release::choose_again(plan);
    } else {
        let message =
            format!("SSHHost {} was released or deleted during the bootstrap. Delete the Machine", claim.host);
        stall(plan, reasons::CLAIM_LOST, message);
    }
}

fn retries(snapshot: &Snapshot) -> i32 {
    snapshot.object.spec.retries.unwrap_or_default()
}

/// A control plane may have joined etcd, which only its owner can undo.
fn may_retry(snapshot: &Snapshot) -> bool {
    !snapshot.is_control_plane() && retries(snapshot) < MAX_RETRIES
}

fn start(
    plan: &mut MachinePlan,
    snapshot: &Snapshot,
    claim: &MachineClaim,
    host: &SSHHost,
    facts: &Facts,
    now: Timestamp,
) {
    let Some(installation) = installation::plan(plan, snapshot, host, now) else { return };
    let Some(script) = script::compile(plan, snapshot, claim, host, facts, installation) else { return };
    // Once a start may be on its way, a Node of this host may be the new one.
    if claim.has_started() || clear_node_name(plan, snapshot, host, facts) {
        if let Some(other) = host_with_same_name(snapshot, host, facts) {
            let (name, other, hostname) = (host.name(), other.name(), &facts.hostname);
            let message = format!(
                "SSHHosts {name} and {other} both have the hostname {hostname}, and would join as one Node. Rename the \
                 first"
            );
            return wait(plan, reasons::NODE_NAME_TAKEN, message);
        }
        plan.object.spec.claim = Some(MachineClaim { started: Some(true), ..claim.clone() });
        plan.act(Action::Start { claim_id: claim.id.clone(), script });
        requeue(plan, now);
    }
}

/// Deletes the host's old Node, and returns whether its Node name is free. kubeadm refuses to join over a Ready Node,
/// and takes over any other along with its old ProviderID.
fn clear_node_name(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, facts: &Facts) -> bool {
    let name = host.name();
    let Some(all) = &snapshot.nodes else {
        // A Machine that restores the cluster brings the API server along, and removes its old Node itself.
        let restores = snapshot.machine.as_deref().and_then(Restore::of).is_some();
        let Some(cluster) = snapshot.cluster.as_ref().filter(|it| it.control_plane_initialized() && !restores) else {
            return true;
        };
        let message = format!("SSHHost {name} cannot join until the API server of Cluster {} answers", cluster.name());
        wait(plan, reasons::WAITING_FOR_WORKLOAD_CLUSTER, message);
        return false;
    };
    if let Some(stale) = all.iter().find(|node| nodes::is_stale(node, facts, name)) {
        if !stale.is_deleting() {
            plan.act(Action::DeleteNode(Target::of(&**stale)));
        }
        let message = format!("SSHHost {name} is waiting for its old Node {} to be deleted", stale.name());
        wait(plan, reasons::CLAIMING_HOST, message);
        return false;
    }
    let taken = all.iter().any(|node| node.name() == facts.hostname);
    if taken {
        let message = format!(
            "SSHHost {name} has the hostname {}, which is also the name of another server's Node. Rename the host, or \
             delete that Node if its server is gone",
            facts.hostname
        );
        wait(plan, reasons::NODE_NAME_TAKEN, message);
    }
    !taken
}

/// Another of the cluster's hosts that has the same name and the better right to it, though perhaps no Node yet.
fn host_with_same_name<'a>(snapshot: &'a Snapshot, host: &SSHHost, facts: &Facts) -> Option<&'a SSHHost> {
    let cluster = &host.spec.claim.as_ref()?.cluster;
    let has_started = |id: &str| {
        let mut claims = snapshot.siblings.iter().filter_map(|sibling| sibling.spec.claim.as_ref());
        claims.any(|claim| claim.id == id && claim.has_started())
    };
    let is_first = |other: &SSHHost| {
        let claim = other.spec.claim.as_ref().filter(|claim| claim.cluster == *cluster);
        claim.is_some_and(|claim| has_started(&claim.id) || (!snapshot.has_started() && other.name() < host.name()))
    };
    let others = snapshot.pool.hosts.iter().map(|other| &**other).filter(|other| other.name() != host.name());
    others
        .filter(|other| other.facts().is_some_and(|theirs| theirs.hostname == facts.hostname))
        .find(|other| is_first(other))
}

fn requeue(plan: &mut MachinePlan, now: Timestamp) {
    plan.hold_status = true;
    plan.wake(now);
}
