//! The part of a host's answer that preflight judges. Much of it changes all the time, so it stays out of the status.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::redact;
use super::reply::Reply;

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
    pub selinux_enforcing: bool,
    /// What drops incoming packets by default.
    pub firewall: Option<String>,
    pub addresses: Vec<IpAddr>,
    /// The program behind each listening TCP port; empty if that is not known.
    pub listeners: BTreeMap<u16, String>,
    pub missing_programs: Vec<String>,
    pub read_only: Vec<String>,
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
            selinux_enforcing: reply.get("selinux") == Some("1"),
            firewall: reply.get("firewall").map(redact::line),
            addresses: reply.all("own-address").filter_map(|address| address.parse().ok()).collect(),
            listeners: listeners.collect(),
            missing_programs: list("missing"),
            read_only: list("read-only"),
        })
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
    fn lines_that_make_no_sense_are_passed_over() {
        let system = read("@time x\n@disk - - /x\n@listener * \n@listener 22 \n@own-address peer").unwrap();
        assert_eq!(system, SystemState { listeners: [(22, String::new())].into(), ..Default::default() });
    }
}
