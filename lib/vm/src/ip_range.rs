//! A range of static IP addresses.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::{Fault, Result};

pub type Taken = BTreeSet<IpAddr>;

#[derive(Clone, Debug, PartialEq)]
pub struct IpRange {
    pub(crate) first: IpAddr,
    pub(crate) last: IpAddr,
    gateway: Option<IpAddr>,
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

impl IpRange {
    /// The gateway is never assigned to a VM, so it may lie inside the range.
    pub fn new(first: &str, last: &str, prefix: i32, gateway: Option<&str>) -> Result<Self> {
        let invalid = |what: &str| {
            Fault::settings(format!("the address range {first} to {last} {what}; correct the machine template"))
        };
        let parse = |text: &str| text.parse().map_err(|_| invalid(&format!("has an invalid IP address {text:?}")));
        let range = Self { first: parse(first)?, last: parse(last)?, gateway: gateway.map(parse).transpose()? };
        let bits = if range.first.is_ipv4() { 32 } else { 128 };
        let network = |address: IpAddr| {
            (address.is_ipv4(), u32::try_from(bits - prefix).ok().and_then(|host| number(address).checked_shr(host)))
        };
        if network(range.first).1.is_none() || network(range.first) != network(range.last) {
            return Err(invalid(&format!("is not within one /{prefix} subnet")));
        }
        if range.gateway.is_some_and(|gateway| gateway.is_ipv4() != range.first.is_ipv4()) {
            return Err(invalid("has a gateway of the other IP family"));
        }
        if range.first > range.last { Err(invalid("ends before it begins")) } else { Ok(range) }
    }

    pub(crate) fn offers(&self, address: IpAddr, taken: &Taken) -> bool {
        (self.first..=self.last).contains(&address) && Some(address) != self.gateway && !taken.contains(&address)
    }

    /// Machines start at different offsets, so that few pick the same address.
    pub(crate) fn pick(&self, seed: u32, taken: &Taken) -> Option<IpAddr> {
        let size = (number(self.last) - number(self.first)).saturating_add(1);
        let at = |step: u128| match number(self.first) + (u128::from(seed) + step) % size {
            bits if self.first.is_ipv4() => Ipv4Addr::from_bits(bits as u32).into(),
            bits => Ipv6Addr::from_bits(bits).into(),
        };
        (0..size).map(at).find(|address| self.offers(*address, taken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_cannot_work_is_refused() {
        let cause = |last, prefix, gateway| IpRange::new("10.0.0.9", last, prefix, gateway).unwrap_err().to_string();
        assert!(cause("10.0.0.1", 24, None).contains("ends before"));
        assert!(cause("10.0.1.9", 24, None).contains("within one /"));
        assert!(cause("10.0.0.9", 33, None).contains("within one /"));
        assert!(cause("ten", 24, None).contains("invalid IP address"));
        assert!(cause("10.0.0.9", 24, Some("fd00::1")).contains("other IP family"));
    }
}
