//! The Pod and Service ranges of the built-in templates. kubeadm would refuse a bad one only on the first host.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};
use ipnet::IpNet;

pub const VARIABLES: [&str; 4] = ["POD_CIDR", "SERVICE_CIDR", "POD_CIDR_IPV6", "SERVICE_CIDR_IPV6"];

/// A Node gets a /24 or a /64, and kubeadm allows 2^16 of those. It allows from 10 to 2^20 Service addresses.
fn prefix_limits(name: &str, range: &IpNet) -> (u8, u8) {
    match (name.starts_with("POD"), range) {
        (true, IpNet::V4(_)) => (8, 24),
        (true, IpNet::V6(_)) => (48, 64),
        (false, _) => (range.max_prefix_len() - 20, range.max_prefix_len() - 4),
    }
}

fn parse(name: &str, value: &str) -> Result<IpNet> {
    let range = match name.ends_with("IPV6") {
        true => value.parse().map(IpNet::V6).ok().context("one IPv6 range, such as fd00:10:244::/56"),
        false => value.parse().ok().context("one range, such as 10.244.0.0/16"),
    };
    let range = range.or_else(|wanted| bail!("{name} is {value:?}; give {wanted}"))?;
    let (shortest, longest) = prefix_limits(name, &range);
    if !(shortest..=longest).contains(&range.prefix_len()) {
        bail!("{name} is {range}, which kubeadm refuses; give a range from /{shortest} to /{longest}");
    }
    Ok(range)
}

/// `values` are those of the template's variables among [`VARIABLES`], in that order.
pub fn check(values: &[(&str, String)], virtual_ip: Option<IpAddr>) -> Result<()> {
    let ranges = values.iter().map(|(name, value)| Ok((*name, parse(name, value)?))).collect::<Result<Vec<_>>>()?;
    for (index, (name, range)) in ranges.iter().enumerate() {
        if let Some(address) = virtual_ip.filter(|address| range.contains(address)) {
            bail!("the virtual IP {address} is inside {name} ({range}); set {name} to a range that is not in use");
        }
        for (other, earlier) in &ranges[..index] {
            let are_of_one_family = range.addr().is_ipv6() == earlier.addr().is_ipv6();
            if range.contains(earlier) || earlier.contains(range) {
                bail!("{other} ({earlier}) and {name} ({range}) overlap; change one of them");
            } else if are_of_one_family != (name.ends_with("IPV6") == other.ends_with("IPV6")) {
                bail!(
                    "the IP families of {other} ({earlier}) and {name} ({range}) do not fit together; for IPv6, use the \
                     flavor ipv6 or dual-stack with POD_CIDR_IPV6 and SERVICE_CIDR_IPV6"
                );
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: [&str; 4] = ["10.244.0.0/16", "10.96.0.0/12", "fd00:10:244::/56", "fd00:10:96::/112"];

    fn with(index: usize, value: &str, virtual_ip: &str) -> Result<(), String> {
        let mut values = Vec::from_iter(VARIABLES.into_iter().zip(DEFAULTS.map(String::from)));
        values[index].1 = value.into();
        check(&values, virtual_ip.parse().ok()).map_err(|error| error.to_string())
    }

    #[test]
    fn sizes_are_those_that_kubeadm_takes() {
        let cases = [("11.0.0.0", 8, 24), ("11.0.0.0", 12, 28), ("fd11::", 48, 64), ("fd11::", 108, 124)];
        for (index, (address, shortest, longest)) in cases.into_iter().enumerate() {
            let is_taken = |length| with(index, &format!("{address}/{length}"), "").is_ok();
            assert_eq!([shortest - 1, shortest, longest, longest + 1].map(is_taken), [false, true, true, false]);
        }
    }

    #[test]
    fn ranges_must_fit_each_other_and_the_virtual_ip() {
        for (index, value, virtual_ip, cause) in [
            (0, "10.0.0.0/8", "", "overlap"),
            (0, "fd11::/56", "", "IP families"),
            (0, "10.244.0.0", "", "give one range"),
            (2, "11.0.0.0/16", "", "give one IPv6 range"),
            (0, DEFAULTS[0], "fd00:10:244::5", "is inside POD_CIDR_IPV6"),
        ] {
            assert!(with(index, value, virtual_ip).is_err_and(|it| it.contains(cause)), "{cause}");
        }
    }
}
