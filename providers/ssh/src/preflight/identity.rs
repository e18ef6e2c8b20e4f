//! A Node is known by its host's name and machine ID.

use rudderpost_api::MetaExt;

use super::{Peer, finding};
use crate::api::Severity::{Error, Warning};
use crate::api::{Check, Facts, Finding};

const RENAME: &str = "Give the host a unique hostname with `hostnamectl set-hostname NAME`";

pub fn hostname(facts: &Facts) -> Option<Finding> {
    let name = facts.hostname.as_str();
    let is_label =
        |label: &str| !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && !label.contains('_');
    let cause = if name.split('.').next() == Some("localhost") {
        "which every host uses for itself"
    } else if name.len() > 63 || !name.split('.').all(is_label) {
        "but a Node's name is up to 63 letters, digits, and inner dots and dashes"
    } else {
        return None;
    };
    Some(finding(Check::Hostname, Error, format!("the hostname is {name}, {cause}"), RENAME))
}

/// Each finding names only the first such host, so that a pool of clones does not rewrite every status as it grows.
pub fn duplicates(facts: &Facts, peers: &[Peer]) -> Vec<Finding> {
    let is_same_server = |other: &Facts| (&other.machine_id, &other.boot_id) == (&facts.machine_id, &facts.boot_id);
    let first = |alike: &dyn Fn(&Facts) -> bool| {
        peers.iter().filter(|peer| alike(peer.facts)).map(|peer| peer.host.name()).min()
    };
    let or_forget = |other| format!("If that server is gone, run `rudderpost host forget {other}`");
    let mut found = Vec::new();
    if let Some(other) = first(&|other| other.hostname == facts.hostname && !is_same_server(other)) {
        let message = format!("the hostname {} is also the hostname of SSHHost {other}", facts.hostname);
        found.push(finding(Check::DuplicateHostname, Error, message, format!("{RENAME}. {}", or_forget(other))));
    }
    if let Some(other) = first(&|other| other.machine_id == facts.machine_id && !is_same_server(other)) {
        let message =
            format!("the host has the same machine ID as SSHHost {other}, which happens when a disk is cloned");
        let fix = "Remove /etc/machine-id and /var/lib/dbus/machine-id, run `systemd-machine-id-setup` and reboot";
        found.push(finding(Check::DuplicateMachineID, Error, message, format!("{fix}. {}", or_forget(other))));
    }
    // The marker keeps the two from being used at once.
    if let Some(other) = first(&is_same_server) {
        let message = format!("this host is the same server as SSHHost {other}");
        found.push(finding(Check::DuplicateMachineID, Warning, message, "Delete one of the two SSHHosts"));
    }
    found
}
