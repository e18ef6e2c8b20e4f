//! The Machine that runs `kubeadm init`. Nothing here is reached once a cluster has been initialised.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::Conditioned;
use rudderpost_api::condition::STALLED;
use rudderpost_api::core::Cluster;

use super::{Plan, Step, creation, departure, remediation, wait};
use crate::observe::{Snapshot, WorkloadState};
use crate::roster::{Roster, has_failed};

/// kubeadm's ConfigMap is read, not watched, and every other Machine waits for it.
const INIT_POLL: SignedDuration = SignedDuration::from_secs(1);

pub fn plan(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, roster: &Roster, now: Timestamp) -> Step {
    let Some(first) = roster.seats.first() else { return creation::create(plan, snapshot, cluster, roster, now) };
    let name = first.name();
    if first.is_going() {
        roster.seats.iter().filter(|seat| seat.is_going()).for_each(|seat| departure::release(plan, seat));
        return wait(
            plan,
            "WaitingForMachineDeletion",
            format!("Machine {name} must be gone before another runs kubeadm init"),
        );
    }
    // One that has not failed may have made a cluster that only this manager cannot reach.
    if first.is_outdated() && has_failed(&*first.machine) {
        return departure::delete(plan, first, "it has failed, and the spec has changed since");
    }
    remediation::plan(plan, snapshot, roster, false, now)?;
    let detail = match (first.machine.condition(STALLED), &snapshot.workload) {
        (Some(stalled), _) => format!("; it cannot go on ({}), and its own conditions say why", stalled.reason),
        (_, WorkloadState::Initializing) => "; the API server answers".to_owned(),
        (_, WorkloadState::Unreadable { cause }) => format!("; {cause}"),
        // Until the provider is done, an API server that does not answer is no news.
        (_, WorkloadState::Unreachable { cause, .. }) if first.machine.spec.provider_id.is_some() => {
            format!("; {cause}")
        }
        _ => String::new(),
    };
    if matches!(snapshot.workload, WorkloadState::Initializing | WorkloadState::Unreadable { .. }) {
        plan.wake(now + INIT_POLL);
    }
    wait(plan, "WaitingForKubeadmInit", format!("Waiting for kubeadm init on Machine {name}{detail}"))
}
