//! Where the next Machine goes, and which one leaves.

use std::cmp::Reverse;

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::DELETE_MACHINE;
use rudderpost_api::core::Cluster;

use crate::roster::{Roster, Seat};

fn domains(cluster: &Cluster) -> Vec<&str> {
    let all = cluster.status.iter().flat_map(|status| &status.failure_domains);
    all.filter(|domain| domain.control_plane == Some(true)).map(|domain| domain.name.as_str()).collect()
}

fn count<'a>(seats: impl IntoIterator<Item = &'a Seat<'a>>, domain: Option<&str>) -> usize {
    seats.into_iter().filter(|seat| !seat.is_going() && seat.domain() == domain).count()
}

/// The domain with the fewest Machines that will stay, and then with the fewest at all.
pub fn domain_for_newcomer(cluster: &Cluster, roster: &Roster) -> Option<String> {
    let load = |name: &&str| {
        let lasting = roster.seats.iter().filter(|seat| !seat.is_outdated());
        (count(lasting, Some(name)), count(&roster.seats, Some(name)), name.to_string())
    };
    domains(cluster).into_iter().min_by_key(load).map(str::to_owned)
}

/// Of `candidates`: those that cost nothing, then the unhealthy, the user's choice and the outdated, and last those
/// that hold local volumes. Among equals, the oldest in the fullest domain.
pub fn choose_leaver<'a, 'b>(
    cluster: &Cluster,
    roster: &Roster,
    candidates: Vec<&'b Seat<'a>>,
) -> Option<&'b Seat<'a>> {
    let rank = |seat: &Seat| {
        let is_chosen = seat.machine.annotation(DELETE_MACHINE).is_some();
        let data = (seat.stored.holds_guarded_data(), seat.stored.has_local_volumes() && !seat.is_outdated());
        (seat.has_vote(), seat.is_healthy(), !is_chosen, data, !seat.is_outdated())
    };
    let first = candidates.iter().map(|seat| rank(seat)).min()?;
    let pool: Vec<&Seat> = candidates.into_iter().filter(|seat| rank(seat) == first).collect();
    let known = domains(cluster);
    pool.iter().copied().min_by_key(|seat| {
        let is_known = seat.domain().is_some_and(|domain| known.contains(&domain));
        (is_known, Reverse(count(pool.iter().copied(), seat.domain())), Reverse(count(&roster.seats, seat.domain())))
    })
}
