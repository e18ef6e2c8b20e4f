//! Where the next Machine goes, and which one leaves.

use std::cmp::Reverse;

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::DELETE_MACHINE;
use rudderpost_api::core::Cluster;

use super::roster::{ControlPlaneMachine, Roster};

fn domains(cluster: &Cluster) -> Vec<&str> {
    let all = cluster.status.iter().flat_map(|status| &status.failure_domains);
    all.filter(|domain| domain.control_plane == Some(true)).map(|domain| domain.name.as_str()).collect()
}

fn count<'a>(machines: impl IntoIterator<Item = &'a ControlPlaneMachine<'a>>, domain: Option<&str>) -> usize {
    machines.into_iter().filter(|machine| !machine.is_deleting() && machine.domain() == domain).count()
}

/// The domain with the fewest Machines that will stay, and then with the fewest at all.
pub fn domain_for_new_machine(cluster: &Cluster, roster: &Roster) -> Option<String> {
    let load = |name: &&str| {
        let lasting = roster.machines.iter().filter(|machine| !machine.is_outdated());
        (count(lasting, Some(name)), count(&roster.machines, Some(name)), name.to_string())
    };
    domains(cluster).into_iter().min_by_key(load).map(str::to_owned)
}

/// Of `candidates`: those that cost nothing, then the unhealthy, the user's choice and the outdated, and last those
/// that hold local volumes. Among equals, the oldest in the fullest domain.
pub fn choose_for_deletion<'a, 'b>(
    cluster: &Cluster,
    roster: &Roster,
    candidates: Vec<&'b ControlPlaneMachine<'a>>,
) -> Option<&'b ControlPlaneMachine<'a>> {
    let rank = |machine: &ControlPlaneMachine| {
        let is_chosen = machine.current.annotation(DELETE_MACHINE).is_some();
        let data = (machine.stored.has_unapproved_data(), machine.stored.has_local_volumes() && !machine.is_outdated());
        (machine.has_vote(), machine.is_healthy(), !is_chosen, data, !machine.is_outdated())
    };
    let first = candidates.iter().map(|machine| rank(machine)).min()?;
    let pool: Vec<_> = candidates.into_iter().filter(|machine| rank(machine) == first).collect();
    let known = domains(cluster);
    pool.iter().copied().min_by_key(|machine| {
        let is_known = machine.domain().is_some_and(|domain| known.contains(&domain));
        (
            is_known,
            Reverse(count(pool.iter().copied(), machine.domain())),
            Reverse(count(&roster.machines, machine.domain())),
        )
    })
}
