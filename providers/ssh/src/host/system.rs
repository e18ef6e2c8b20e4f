//! The part of a host's answer that preflight judges. Much of it changes all the time, so it stays out of the status.

use ipnet::IpNet;
use semver::Version;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::redact;
use super::reply::Reply;
use crate::api::IpFamily;

/// How many entries of a list are kept, for messages.
const LISTED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SystemState {
    /// How many seconds the host's clock is ahead of this machine's, at least.
    pub clock_offset: i64,
    pub disks: Vec<Disk>,
    pub cgroup_v1: bool,
    pub cgroup_controllers: Vec<String>,
    pub swap: Vec<String>,
    pub swap_at_boot: Vec<String>,

    /// What drops incoming packets by default.
    pub firewall: Option<String>,
    /// The sum of the rules that this claim has opened, if it looks after the firewall.
    pub opened_rules: Option<String>,
    pub addresses: Vec<InterfaceAddress>,
    /// The families without a default route.
    pub unrouted: Vec<IpFamily>,
    /// The program behind each listening TCP port; empty if that is not known.
    pub listeners: BTreeMap<u16, String>,
    pub missing_programs: Vec<String>,
    pub missing_modules: Vec<String>,
    pub has_package_manager: bool,
    /// SELinux is on, and its rules for containers are a package that the host lacks.
    pub lacks_container_policy: bool,
    /// NetworkManager runs, and has not been told to leave a CNI's interfaces alone.
    pub manages_cni_interfaces: bool,
    /// Its major and minor version.
    pub containerd: Option<(u64, u64)>,
    pub read_only: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterfaceAddress {
    pub address: IpNet,
    pub interface: String,
    /// Other hosts can reach it, and it is not meant to go away.
    pub is_stable: bool,
}

/// The file system that holds a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    pub folder: String,
    pub size_kib: i64,
    pub free_kib: i64,
}

/// What a host finds at an address that is meant to become a virtual IP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VirtualIp {
    Free,
    /// The host has the address itself.
    Own,
    Answers {
        mac: Option<String>,
    },
    /// Nothing answers, but the address is on none of the host's networks.
    Elsewhere,
}

impl SystemState {
    /// `asked` spans the call in Unix seconds, so that a slow link is not taken for a wrong clock.
    pub(super) fn read(reply: &Reply, asked: RangeInclusive<i64>) -> Option<Self> {
        let time: i64 = reply.get("time")?.trim().parse().unwrap_or(*asked.start());
        let list = |key| reply.all(key).take(LISTED).map(redact::line).collect();
        let mut cgroups = reply.get("cgroups").unwrap_or_default().split_whitespace();
        let listeners = reply.all("listener").filter_map(|line| {
            let (port, program) = line.split_once(' ')?;
            Some((port.parse().ok()?, redact::line(program)))
        });
        Some(Self {
            clock_offset: time.saturating_sub(time.max(*asked.start()).min(*asked.end())),
            disks: ["disk", "image-disk"].into_iter().filter_map(|key| Disk::read(reply.get(key)?)).collect(),
            cgroup_v1: cgroups.next() == Some("v1"),
            cgroup_controllers: cgroups.map(str::to_owned).collect(),
            swap: list("swap"),
            swap_at_boot: list("swap-at-boot"),

            firewall: reply.get("firewall").map(redact::line),
            opened_rules: reply.get("opened").map(str::to_owned),
            addresses: reply.all("own-address").filter_map(InterfaceAddress::read).collect(),
            unrouted: reply.all("unrouted").map(IpFamily::of).collect(),
            listeners: listeners.collect(),
            missing_programs: list("missing"),
            missing_modules: list("missing-module"),
            has_package_manager: reply.get("package-manager").is_some_and(|name| !name.trim().is_empty()),
            lacks_container_policy: reply.get("missing-policy").is_some(),
            manages_cni_interfaces: reply.get("network-manager").is_some(),
            containerd: reply.get("containerd").and_then(release_in).map(|it| (it.major, it.minor)),
            read_only: list("read-only"),
        })
    }

    /// `address` with its prefix length, and then the address of the other family on the same interface. One that has
    /// a network to itself may be a virtual IP, so it is the last choice.
    pub fn node_addresses(&self, address: IpAddr) -> Vec<IpNet> {
        let Some(first) = self.addresses.iter().find(|it| it.address.addr() == address.to_canonical()) else {
            return Vec::new();
        };
        let is_partner = |it: &&InterfaceAddress| {
            it.is_stable
                && it.interface == first.interface
                && it.address.addr().is_ipv4() != first.address.addr().is_ipv4()
        };
        let candidates = self.addresses.iter().filter(is_partner).map(|it| it.address);
        let second = candidates.min_by_key(|it| it.prefix_len() == it.max_prefix_len());
        [first.address].into_iter().chain(second).collect()
    }
}

/// The three numbers that begin a version such as `v2.3.5` or `1.7.24~ds1`.
pub fn release_in(text: &str) -> Option<Version> {
    let mut numbers = text.trim().trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some(Version::new(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?))
}

impl InterfaceAddress {
    /// The address of a point-to-point link comes without a prefix length.
    fn read(line: &str) -> Option<Self> {
        let [address, interface, stability] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let address = address.parse().or_else(|_| address.parse::<IpAddr>().map(IpNet::from)).ok()?;
        Some(Self { address, interface: interface.into(), is_stable: stability == "stable" })
    }
}

impl Disk {
    pub(super) fn read(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (size_kib, free_kib) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Self { folder: redact::line(words.next()?), size_kib, free_kib })
    }
}

impl VirtualIp {
    pub(super) fn read(reply: &Reply) -> Option<Self> {
        let mut words = reply.get("virtual-ip")?.split(' ');
        match words.next()? {
            "free" => Some(Self::Free),
            "own" => Some(Self::Own),
            "answers" => Some(Self::Answers { mac: words.next().map(redact::line) }),
            "elsewhere" => Some(Self::Elsewhere),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &str) -> Option<SystemState> {
        SystemState::read(&Reply::parse(format!("{lines}\n@finished \n").as_bytes()).unwrap(), 100..=120)
    }

    #[test]
    fn the_time_that_a_call_takes_is_no_error_of_the_clock() {
        let offsets = [40, 100, 119, 125].map(|time| read(&format!("@time {time}")).unwrap().clock_offset);
        assert_eq!(offsets, [-60, 0, 0, 5]);
        assert_eq!(read("@disk 1 1 /x"), None);
    }

    #[test]
    fn the_second_node_address_is_a_stable_one_of_the_same_interface() {
        let lines = [
            "10.0.1.5/24 eth1 stable",
            "10.0.0.2/32 eth0 stable",
            "10.0.0.5/24 eth0 stable",
            "fd00::9/64 eth0 unstable",
            "fd00::5/64 eth0 stable",
        ];
        let system =
            read(&lines.iter().fold("@time 1".into(), |text: String, line| text + "\n@own-address " + line)).unwrap();
        let from = |address: &str| format!("{:?}", system.node_addresses(address.parse().unwrap()));
        assert_eq!(from("10.0.0.5"), "[10.0.0.5/24, fd00::5/64]");
        assert_eq!(from("fd00::5"), "[fd00::5/64, 10.0.0.5/24]");
        assert_eq!([from("10.0.1.5"), from("10.9.9.9")], ["[10.0.1.5/24]", "[]"]);
    }

    #[test]
    fn the_sum_of_the_rules_is_not_taken_for_a_key() {
        let sum = "26d6179e".repeat(8);
        assert_eq!(read(&format!("@time 100\n@opened {sum}")).unwrap().opened_rules, Some(sum));
    }

    #[test]
    fn lines_that_make_no_sense_are_passed_over() {
        let system = read("@time x\n@disk - - /x\n@listener * \n@listener 22 \n@own-address peer").unwrap();
        assert_eq!(system, SystemState { listeners: [(22, String::new())].into(), ..Default::default() });
    }
}
