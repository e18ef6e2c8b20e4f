//! Static addresses from a range, each for one machine in the namespace.
//!
//! A machine writes its choice, then reads all others' from the API server, and creates its VM only if none has the
//! same. Of two that choose alike, at least one sees the other. An address is free again when its object has gone.

use std::net::IpAddr;

use kube::Resource;
use rudderpost_api::condition::CAPACITY_AVAILABLE;
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::View;
use rudderpost_runtime::metadata::set_annotation;

use super::{Observation, Plan};
use crate::Cloud;
use crate::blockers::title;
use crate::ip_range::{IpRange, Taken};

/// Joined by commas, in the order of the ranges.
const ADDRESSES: &str = "rudderpost.cluster.x-k8s.io/addresses";
const EXHAUSTED: &str = "AddressesExhausted";

pub fn of(object: &impl MetaExt) -> Vec<IpAddr> {
    object.annotation(ADDRESSES).unwrap_or_default().split(',').filter_map(|text| text.parse().ok()).collect()
}

/// Endpoints count as taken.
pub async fn taken<C: Cloud>(object: &C::Machine, view: &View) -> rudderpost_runtime::Result<Taken> {
    let (machines, clusters) = (view.list_all_live::<C::Machine>().await?, view.list_all::<Cluster>().await?);
    let endpoints =
        clusters.iter().filter_map(|it| it.spec.control_plane_endpoint.as_ref()?.host.as_ref()?.parse().ok());
    let others = machines.iter().filter(|other| other.name() != object.name());
    Ok(others.flat_map(|other| of(&**other)).chain(endpoints.collect::<Vec<IpAddr>>()).collect())
}

/// Keeps the addresses in `own` that no other machine has. The error is the range that has none left.
fn choose<'a>(ranges: &'a [IpRange], own: &[IpAddr], seed: u32, mut taken: Taken) -> Result<Vec<IpAddr>, &'a IpRange> {
    let choose = |(index, range): (usize, &'a IpRange)| {
        let kept = own.get(index).copied().filter(|address| range.offers(*address, &taken));
        let address = kept.or_else(|| range.pick(seed, &taken)).ok_or(range)?;
        taken.insert(address);
        Ok(address)
    };
    ranges.iter().enumerate().map(choose).collect()
}

/// Whether the machine has its addresses, and no other machine has claimed them.
pub(super) fn allocate<C: Cloud>(plan: &mut Plan<C>, observed: &Observation<C>) -> bool {
    let (subject, Observation { desired, reading, taken, .. }) = (title(&plan.object), observed);
    let ranges = match C::ranges(&desired.settings) {
        Ok(ranges) if ranges.is_empty() => return true,
        Ok(ranges) => ranges,
        Err(fault) => {
            plan.block(&fault.outcome(&subject));
            return false;
        }
    };
    if !reading.may_act {
        let shortage = plan.condition(CAPACITY_AVAILABLE).filter(|it| it.reason == EXHAUSTED).cloned();
        shortage.iter().for_each(|shortage| plan.wait(EXHAUSTED, &shortage.message));
        return shortage.is_none();
    }
    let chosen = choose(&ranges, &desired.addresses, desired.owner.seed(), taken.clone());
    if chosen.as_ref() == Ok(&desired.addresses) {
        return true;
    }
    let texts: Vec<_> = chosen.iter().flatten().map(IpAddr::to_string).collect();
    set_annotation(plan.object.meta_mut(), ADDRESSES, &texts.join(","));
    match chosen {
        Ok(_) if plan.is_false(CAPACITY_AVAILABLE) => plan.set(Condition::plain(CAPACITY_AVAILABLE, true)),
        Ok(_) => plan.hold_status = true,
        Err(IpRange { first, last, .. }) => {
            let message = format!(
                "{subject} is waiting for an IP address: all addresses from {first} to {last} are in use. Delete a \
                 Machine, or use a machine template with a larger range"
            );
            plan.wait_with(CAPACITY_AVAILABLE, false, EXHAUSTED, message);
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_hands_out_each_address_once_and_never_its_gateway() {
        for (first, last, prefix) in [("10.0.0.254", "10.0.1.1", 16), ("fd00::fe", "fd00::101", 64)] {
            let ranges = [IpRange::new(first, last, prefix, Some(last)).unwrap()];
            let mut taken = Taken::new();
            for seed in [7, 7, u32::MAX] {
                let chosen = choose(&ranges, &[], seed, taken.clone()).unwrap();
                assert_eq!(choose(&ranges, &chosen, 0, taken.clone()).as_ref(), Ok(&chosen));
                assert!(taken.insert(chosen[0]) && chosen[0].to_string() != last);
            }
            let contested = [*taken.first().unwrap()];
            assert_eq!(choose(&ranges, &contested, 0, taken), Err(&ranges[0]));
        }
    }
}
