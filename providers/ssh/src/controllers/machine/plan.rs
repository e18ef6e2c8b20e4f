//! Finds the machine's stage, and holds the stages up to the claim on the SSHHost.

use jiff::Timestamp;
use rudderpost_api::condition::{BOOTSTRAP_WITHHELD, CAPACITY_AVAILABLE};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Change, Plan, metadata};

use super::{
    Action, MachinePlan, Snapshot, bootstrap, choose, data_paths, provisioned, release, script, settings, succession,
};
use crate::api::{CLAIM_FINALIZER, ClaimPhase, HostClaim, KEPT_FOR, MACHINE_FINALIZER, MachineClaim, SSHHost, reasons};
use crate::controllers::ready::wait;
use crate::host::Marker;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> MachinePlan {
    let object = &*snapshot.object;
    let mut plan = Plan::new(object);
    if object.spec.claim.is_some() && object.is_false(CAPACITY_AVAILABLE) {
        plan.set(Condition::plain(CAPACITY_AVAILABLE, true));
    }
    if object.is_deleting() {
        release::plan(&mut plan, snapshot, now);
    } else if let Some(provider_id) = &object.spec.provider_id {
        provisioned::plan(&mut plan, snapshot, provider_id, now);
    } else if let Some((machine, cluster)) = prerequisites(&mut plan, snapshot) {
        match &object.spec.claim {
            None => choose_host(&mut plan, snapshot, machine, cluster, now),
            Some(claim) => match snapshot.host.as_deref() {
                Some(host) if host.is_held_by(&claim.id) => {
                    bootstrap::plan(&mut plan, snapshot, claim, host, now);
                }
                _ if claim.has_started() => bootstrap::after_losing_host(&mut plan, snapshot, claim),
                Some(host) if choose::may_claim(snapshot, host) => {
                    claim_host(&mut plan, snapshot, claim, host, cluster)
                }
                // The host has changed since the choice, so a write that is still on its way can no longer land.
                _ => release::choose_again(&mut plan),
            },
        }
    }
    settings::plan(&mut plan, snapshot);
    plan
}

fn prerequisites<'a>(plan: &mut MachinePlan, snapshot: &'a Snapshot) -> Option<(&'a Machine, &'a Cluster)> {
    let (reason, awaited) = match (snapshot.machine.as_deref(), snapshot.cluster.as_deref()) {
        (None, _) => (reasons::WAITING_FOR_MACHINE, "a Machine to name it in spec.infrastructureRef".into()),
        (Some(machine), None) => (reasons::WAITING_FOR_CLUSTER, format!("Cluster {}", machine.spec.cluster_name)),
        // Only the run is followed to its end; nothing new begins.
        (Some(machine), Some(cluster)) if snapshot.has_started() => return Some((machine, cluster)),
        (Some(machine), _) if machine.is_deleting() => {
            plan.set(Condition::plain(BOOTSTRAP_WITHHELD, true));
            (reasons::WAITING_FOR_MACHINE, format!("the deletion of Machine {}", machine.name()))
        }
        (_, Some(cluster)) if !cluster.infrastructure_provisioned() => {
            (reasons::WAITING_FOR_CLUSTER_INFRASTRUCTURE, format!("the infrastructure of Cluster {}", cluster.name()))
        }
        (Some(machine), _) if snapshot.data_secret_name().is_none() => {
            (reasons::WAITING_FOR_BOOTSTRAP_DATA, format!("the bootstrap data of Machine {}", machine.name()))
        }
        (Some(machine), Some(cluster)) => return Some((machine, cluster)),
    };
    wait(plan, reason, format!("SSHMachine {} is waiting for {awaited}", snapshot.object.name()));
    None
}

fn choose_host(plan: &mut MachinePlan, snapshot: &Snapshot, machine: &Machine, cluster: &Cluster, now: Timestamp) {
    let host = match choose::choose(snapshot, machine, cluster, now) {
        Ok(host) => host,
        Err(no_host) => {
            let blocker = no_host.blocker(snapshot.object.name());
            let kept = snapshot.pool.hosts.iter().filter_map(|host| succession::kept_until(snapshot, host, now));
            kept.for_each(|until| plan.wake(until));
            plan.set(Condition::new(CAPACITY_AVAILABLE, false, &blocker.reason).with_message(&blocker.message));
            return wait(plan, &blocker.reason, blocker.message);
        }
    };
    if snapshot.object.is_false(CAPACITY_AVAILABLE) {
        plan.set(Condition::plain(CAPACITY_AVAILABLE, true));
    }
    let trial = MachineClaim { id: "trial".into(), host: host.name().into(), started: None };
    if !script::compiles(plan, snapshot, &trial, host, &host.facts().cloned().unwrap_or_default()) {
        return;
    }
    // The choice is a write to the machine as it was read, so it cannot share a pass with the finalizer's.
    if metadata::has_finalizer(&snapshot.object.metadata, MACHINE_FINALIZER) {
        plan.act(Action::Choose { host: host.name().into() });
    }
    plan.hold_status = true;
}

/// The host's side of the claim with this ID.
pub fn host_claim(id: &str, snapshot: &Snapshot, cluster: &Cluster, host: &SSHHost) -> HostClaim {
    let (machine, cluster) = (snapshot.object.name().into(), cluster.name().into());
    let mut claim = HostClaim { id: id.into(), machine, cluster, phase: ClaimPhase::Held, ..Default::default() };
    claim.node_addresses = host.node_addresses().map(|address| address.to_string()).collect();
    data_paths::note(&mut claim, snapshot);
    claim
}

fn claim_host(plan: &mut MachinePlan, snapshot: &Snapshot, claim: &MachineClaim, host: &SSHHost, cluster: &Cluster) {
    let Some(reading) = &snapshot.reading else { return };
    plan.wake(reading.due);
    // A host that fails here is about to lose its Available state, and then another is chosen.
    let inspection = match &reading.result {
        Ok(inspection) => inspection,
        Err(error) => return wait(plan, error.reason(), format!("SSHHost {}: {error}", host.name())),
    };
    match inspection.marker {
        Marker::Clean if choose::passes(snapshot, host, inspection) => {}
        Marker::Released => return release::choose_again(plan),
        _ => return wait(plan, reasons::CLAIMING_HOST, format!("SSHHost {} is being checked again", host.name())),
    }
    if !script::compiles(plan, snapshot, claim, host, &inspection.facts) {
        return;
    }
    let change = Change::of(host, |host| {
        host.spec.claim = Some(host_claim(&claim.id, snapshot, cluster, host));
        metadata::add_finalizer(&mut host.metadata, CLAIM_FINALIZER);
        metadata::remove_annotation(&mut host.metadata, KEPT_FOR);
    });
    plan.actions.extend(change.map(Action::ChangeHost));
    plan.event("Claimed", format!("Claimed SSHHost {}", host.name()));
    plan.hold_status = true;
}
