//! Static addresses from a range, each for one machine in the namespace.
//!
//! A machine writes its choice, then reads all others' from the API server, and creates its VM only if none has the
//! same. Of two that choose alike, at least one sees the other. An address is free again when its object has gone.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use kube::Resource;
use rudderpost_api::condition::CAPACITY_AVAILABLE;
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::View;
use rudderpost_runtime::metadata::set_annotation;

use super::{Plan, Work};
use crate::session::title;
use crate::{Cloud, Fault, Result};

/// Joined by commas, in the order of the ranges.
const ADDRESSES: &str = "rudderpost.cluster.x-k8s.io/addresses";
const EXHAUSTED: &str = "AddressesExhausted";

pub type Taken = BTreeSet<IpAddr>;

#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    first: IpAddr,
    last: IpAddr,
    gateway: Option<IpAddr>,
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

impl Range {
    /// The gateway is never handed out, and may lie inside.
    pub fn new(first: &str, last: &str, prefix: i32, gateway: Option<&str>) -> Result<Self> {
        let invalid = |what: &str| Fault::settings(format!("the range {first} to {last} {what}; correct the template"));
        let parse =
            |text: &str| text.parse::<IpAddr>().map_err(|_| invalid(&format!("has {text:?}, which is no address")));
        let range = Self { first: parse(first)?, last: parse(last)?, gateway: gateway.map(parse).transpose()? };
        let bits = if range.first.is_ipv4() { 32 } else { 128 };
        let network = |address: IpAddr| {
            (address.is_ipv4(), u32::try_from(bits - prefix).ok().and_then(|host| number(address).checked_shr(host)))
        };
        if network(range.first).1.is_none() || network(range.first) != network(range.last) {
            return Err(invalid(&format!("does not lie in one network of the prefix {prefix}")));
        }
        if range.gateway.is_some_and(|gateway| gateway.is_ipv4() != range.first.is_ipv4()) {
            return Err(invalid("has a gateway of the other family"));
        }
        if range.first > range.last { Err(invalid("ends before it begins")) } else { Ok(range) }
    }

    fn offers(&self, address: IpAddr, taken: &Taken) -> bool {
        (self.first..=self.last).contains(&address) && Some(address) != self.gateway && !taken.contains(&address)
    }

    /// Machines begin at different places, so that few choose alike.
    fn pick(&self, seed: u32, taken: &Taken) -> Option<IpAddr> {
        let size = (number(self.last) - number(self.first)).saturating_add(1);
        let at = |step: u128| match number(self.first) + (u128::from(seed) + step) % size {
            bits if self.first.is_ipv4() => Ipv4Addr::from_bits(bits as u32).into(),
            bits => Ipv6Addr::from_bits(bits).into(),
        };
        (0..size).map(at).find(|address| self.offers(*address, taken))
    }
}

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

/// Keeps those that nobody else has. The error is the range that has none left.
fn choose<'a>(ranges: &'a [Range], own: &[IpAddr], seed: u32, mut taken: Taken) -> Result<Vec<IpAddr>, &'a Range> {
    let choose = |(index, range): (usize, &'a Range)| {
        let kept = own.get(index).copied().filter(|address| range.offers(*address, &taken));
        let address = kept.or_else(|| range.pick(seed, &taken)).ok_or(range)?;
        taken.insert(address);
        Ok(address)
    };
    ranges.iter().enumerate().map(choose).collect()
}

/// Whether the machine has its addresses for sure.
pub(super) fn settle<C: Cloud>(plan: &mut Plan<C>, Work { order, reading, taken, .. }: &Work<C>) -> bool {
    let subject = title(&plan.object);
    let ranges = match C::ranges(&order.settings) {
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
    let chosen = choose(&ranges, &order.addresses, order.owner.seed(), taken.clone());
    if chosen.as_ref() == Ok(&order.addresses) {
        return true;
    }
    let texts: Vec<_> = chosen.iter().flatten().map(IpAddr::to_string).collect();
    set_annotation(plan.object.meta_mut(), ADDRESSES, &texts.join(","));
    match chosen {
        Ok(_) if plan.is_false(CAPACITY_AVAILABLE) => plan.set(Condition::plain(CAPACITY_AVAILABLE, true)),
        Ok(_) => plan.hold_status = true,
        Err(Range { first, last, .. }) => {
            let message = format!(
                "{subject} is waiting for an address: all from {first} to {last} are taken. Delete a Machine, or refer \
                 to a template with a larger range"
            );
            plan.set(Condition::new(CAPACITY_AVAILABLE, false, EXHAUSTED).with_message(&message));
            plan.wait(EXHAUSTED, message);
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
            let ranges = [Range::new(first, last, prefix, Some(last)).unwrap()];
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

    #[test]
    fn a_range_that_cannot_work_is_refused() {
        let cause = |last, prefix, gateway| Range::new("10.0.0.9", last, prefix, gateway).unwrap_err().to_string();
        assert!(cause("10.0.0.1", 24, None).contains("ends before"));
        assert!(cause("10.0.1.9", 24, None).contains("one network"));
        assert!(cause("10.0.0.9", 33, None).contains("one network"));
        assert!(cause("ten", 24, None).contains("no address"));
        assert!(cause("10.0.0.9", 24, Some("fd00::1")).contains("other family"));
    }
}
