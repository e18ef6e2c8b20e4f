//! Whether the pool has the hosts, and whether that depends on luck.
//!
//! A machine takes any of the hosts that suit it, and a rehearsal shows only one way in which that can go.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rudderpost_machines::forecast::OwnerForecast;
use rudderpost_runtime::rehearsal::Rehearsal;

use super::report::{Action, Change, HostPreparation, Hosts, State};
use super::state::SimulatedState;

#[derive(Default)]
pub struct Demand {
    /// Beyond those that the owner has.
    pub needed: usize,
    /// Those that were free for it at the start.
    pub open: BTreeSet<String>,
    pub unchecked: BTreeSet<String>,
    pub preparations: Vec<HostPreparation>,
}

/// `None` if the owner has made no Machine that takes an SSHHost. `forecast` and `changes` are of `end`.
pub async fn demand(
    start: &SimulatedState,
    end: &SimulatedState,
    forecast: &OwnerForecast,
    changes: &[Change],
    rehearsal: &Rehearsal,
) -> Result<Option<Demand>> {
    let earlier = start.machines_of(&forecast.owner).iter();
    let own: BTreeSet<&str> = earlier.filter_map(|it| start.pool.host_of(&it.machine)).collect();
    let machines = forecast.machines.iter().map(|it| &it.machine);
    let newcomers: Vec<_> = machines.filter(|it| !start.has_server(it) && start.pool.host_of(it).is_none()).collect();
    let Some(sample) = newcomers.last() else { return Ok(None) };
    let Some(open) = start.pool.claimable_by(sample, rehearsal).await? else { return Ok(None) };

    let served: Vec<&str> = newcomers.iter().filter_map(|it| end.pool.host_of(it)).collect();
    // A control plane makes no further Machine while one waits.
    let is_missing =
        |it: &&Change| matches!((it.action, it.state), (Action::Create, State::Waits) | (_, State::StopsHalfway));
    let lacking = changes.iter().filter(is_missing).count().max(newcomers.len() - served.len());
    let needed = served.iter().filter(|host| !own.contains(*host)).count() + lacking;
    let unchecked = open.iter().filter(|host| start.pool.is_unchecked(host)).cloned().collect();
    let mut hosts_by_change = BTreeMap::<String, Vec<String>>::new();
    for host in open.iter().filter(|_| needed > 0) {
        for change in start.pool.preparation(sample, host, rehearsal).await? {
            hosts_by_change.entry(change).or_default().push(host.clone());
        }
    }
    let preparations = hosts_by_change.into_iter().map(|(message, hosts)| HostPreparation { message, hosts }).collect();
    Ok(Some(Demand { needed, open, unchecked, preparations }))
}

/// For the owner at `index`. `names` are those of all owners.
pub fn supply(index: usize, demands: &[Option<Demand>], names: &[String]) -> Option<Hosts> {
    let own = demands.get(index)?.as_ref()?;
    let (mut rivals, mut shared, mut at_stake) = (Vec::new(), BTreeSet::new(), 0);
    for (other, (demand, name)) in demands.iter().zip(names).enumerate() {
        let Some(demand) = demand.as_ref().filter(|it| other != index && it.needed > 0) else { continue };
        let common: Vec<&String> = own.open.intersection(&demand.open).collect();
        rivals.extend((!common.is_empty()).then(|| name.clone()));
        at_stake += common.len().min(demand.needed);
        shared.extend(common);
    }
    let certain = own.open.len() - at_stake.min(shared.len());
    let is_sure = own.open.len() - own.unchecked.len() >= own.needed;
    Some(Hosts {
        needed: own.needed,
        free: own.open.len(),
        contested_by: if certain < own.needed { rivals } else { Vec::new() },
        unchecked: own.unchecked.iter().filter(|_| !is_sure).cloned().collect(),
        preparations: own.preparations.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each owner may go short. Each letter is a host.
    fn contested<const N: usize>(owners: [(usize, &str); N]) -> [bool; N] {
        let demand = |(needed, open): (usize, &str)| {
            Some(Demand { needed, open: open.chars().map(String::from).collect(), ..Default::default() })
        };
        let (demands, names) = (owners.map(demand), owners.map(|_| String::new()));
        std::array::from_fn(|index| !supply(index, &demands, &names).unwrap().contested_by.is_empty())
    }

    #[test]
    fn an_owner_is_at_risk_only_if_others_could_leave_it_too_few() {
        assert_eq!(contested([(2, "abc"), (1, "abc")]), [false, false]);
        assert_eq!(contested([(2, "abc"), (2, "abc")]), [true, true]);
        assert_eq!(contested([(1, "abc"), (1, "a")]), [false, true]);
        assert_eq!(contested([(3, "ab"), (1, "c")]), [false, false]);
        assert_eq!(contested([(1, "ab"), (1, "a"), (1, "a")]), [false, true, true]);
        assert_eq!(contested([(1, "a"), (0, "a")]), [false, false]);
    }
}
