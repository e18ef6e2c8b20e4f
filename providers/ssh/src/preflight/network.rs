//! Ports, firewalls and addresses.

use std::net::IpAddr;

use super::finding;
use crate::api::Severity::{ControlPlaneError, Error, Warning};
use crate::api::{Check, Finding, SSHHost};
use crate::host::{SystemState, VirtualIp};

/// The kubelet's and kube-proxy's.
const NODE_PORTS: &[u16] = &[10248, 10249, 10250, 10256];
/// etcd's, the API server's, the controller manager's and the scheduler's.
const CONTROL_PLANE_PORTS: &[u16] = &[2379, 2380, 2381, 6443, 10257, 10259];

pub fn ports(system: &SystemState) -> Vec<Finding> {
    let taken = |port: &u16| match system.listeners.get(port)?.as_str() {
        "" => Some(port.to_string()),
        program => Some(format!("{port} ({program})")),
    };
    let judge = |(ports, severity, role): (&[u16], _, &str)| {
        let taken: Vec<_> = ports.iter().filter_map(taken).collect();
        let message = format!("{role} needs TCP ports that are in use: {}", taken.join(", "));
        (!taken.is_empty()).then(|| {
            finding(Check::Ports, severity, message, "Stop and disable the programs that listen on those ports")
        })
    };
    let roles = [(NODE_PORTS, Error, "a Node"), (CONTROL_PLANE_PORTS, ControlPlaneError, "a control plane")];
    roles.into_iter().filter_map(judge).collect()
}

/// Only a warning: whether its rules let the cluster through cannot be told from the host alone.
pub fn firewall(system: &SystemState) -> Option<Finding> {
    let message = format!("{} blocks incoming packets that no rule allows", system.firewall.as_ref()?);
    let fix = "Allow TCP 10250 and your CNI's traffic, and on a control plane TCP 6443, 2379 and 2380";
    Some(finding(Check::Firewall, Warning, message, fix))
}

pub fn node_address(host: &SSHHost, system: &SystemState) -> Option<Finding> {
    let wanted: IpAddr = host.spec.node_address.as_ref()?.parse().ok()?;
    // Without `ip` the list is empty, and that is a finding of its own.
    let is_missing = !system.addresses.is_empty() && !system.addresses.contains(&wanted.to_canonical());
    let message = format!("none of the host's interfaces has the nodeAddress {wanted}");
    let fix = "Configure that address, or set spec.nodeAddress to one that `ip address` shows on the host";
    is_missing.then(|| finding(Check::NodeAddress, Error, message, fix))
}

/// For an address that a new cluster is to have as its virtual IP.
pub fn virtual_ip(address: IpAddr, seen: &VirtualIp) -> Option<Finding> {
    let choose = "Choose an address that is unused and outside the DHCP range";
    let (severity, message, fix) = match seen {
        VirtualIp::Free => return None,
        VirtualIp::Own => (Error, format!("the host has the virtual IP {address} already"), choose),
        VirtualIp::Answers { mac } => {
            let from = mac.as_ref().map(|mac| format!(", from {mac}")).unwrap_or_default();
            (Error, format!("the virtual IP {address} answers already{from}"), choose)
        }
        VirtualIp::Elsewhere => (
            Warning,
            format!("the virtual IP {address} is on none of the host's networks, so ARP cannot announce it"),
            "Unless BGP announces it, choose an address on a network that the control-plane hosts share",
        ),
    };
    Some(finding(Check::VirtualIP, severity, message, fix))
}
