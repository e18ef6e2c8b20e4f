//! The Machine that runs `kubeadm init`. Nothing here is reached once a cluster has been initialized.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::Conditioned;
use rudderpost_api::condition::STALLED;
use rudderpost_api::core::Cluster;

use super::roster::{Roster, has_failed};
use super::{Plan, Step, creation, departure, remediation, version, wait};
use crate::snapshot::{Snapshot, WorkloadState};

/// kubeadm's ConfigMap is read, not watched, and every other Machine waits for it.
const INIT_POLL: SignedDuration = SignedDuration::from_secs(1);

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let Some(first) = roster.machines.first() else {
        version::require(plan, snapshot, roster)?;
        return creation::create(plan, snapshot, cluster, roster, now);
    };
    let name = first.name();
    if first.is_deleting() {
        roster.deleting().for_each(|machine| departure::release(plan, machine));
        let message = format!("Waiting for Machine {name} to be deleted before another Machine runs kubeadm init");
        return wait(plan, "WaitingForMachineDeletion", message);
    }
    // One that has not failed may have made a cluster that only this manager cannot reach.
    if first.is_outdated() && has_failed(&*first.current) {
        return departure::delete(plan, first, "the Machine has failed, and the spec has changed since it was created");
    }
    remediation::plan(plan, snapshot, roster, false, now)?;
    let detail = match (first.current.condition(STALLED), &snapshot.workload) {
        (Some(stalled), _) => format!("; the Machine is stalled ({}), see its conditions", stalled.reason),
        (_, WorkloadState::Initializing) => "; the API server answers".to_owned(),
        (_, WorkloadState::Unreadable { cause }) => format!("; {cause}"),
        // Until the provider is done, an API server that does not answer is no news.
        (_, WorkloadState::Unreachable { cause, .. }) if first.current.spec.provider_id.is_some() => {
            format!("; {cause}")
        }
        _ => String::new(),
    };
    if matches!(snapshot.workload, WorkloadState::Initializing | WorkloadState::Unreadable { .. }) {
        plan.wake(now + INIT_POLL);
    }
    wait(plan, "WaitingForKubeadmInit", format!("Waiting for kubeadm init on Machine {name}{detail}"))
}
