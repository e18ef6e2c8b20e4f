//! Ports, firewalls and addresses.

use std::net::IpAddr;

use super::finding;
use crate::api::Severity::{Change, ControlPlaneError, Error, Warning};
use crate::api::{Check, Finding, IpFamily, PodNetwork, SSHHost};
use crate::firewall;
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
    let networks = [PodNetwork::Flannel, PodNetwork::Calico, PodNetwork::Cilium].into_iter().filter_map(|network| {
        let found = judge((firewall::listening_ports(network), Warning, &network.to_string()))?;
        Some(Finding { pod_network: Some(network), ..found })
    });
    roles.into_iter().filter_map(judge).chain(networks).collect()
}

/// Any other firewall is only a warning: whether its rules let the cluster through cannot be told from the host alone.
pub fn firewall(system: &SystemState) -> Option<Finding> {
    let name = system.firewall.as_deref()?;
    let message = format!("{name} blocks incoming packets that no rule allows");
    let ports = "TCP 10250 and 10256, the NodePorts, the Pod network's traffic, and on a control plane the API server's \
                 port, TCP 2379 and 2380, and VRRP (IP protocol 112) for a virtual IP";
    Some(match firewall::MANAGED.contains(&name) {
        true => finding(
            Check::Firewall,
            Change,
            message,
            format!("While a Machine has the host, Rudderpost allows {ports}"),
        ),
        false => finding(Check::Firewall, Warning, message, format!("Allow {ports}")),
    })
}

pub fn network_manager(system: &SystemState) -> Option<Finding> {
    let message = "NetworkManager would take over the Pod network's interfaces";
    let fix = "Rudderpost adds a file to /etc/NetworkManager/conf.d that keeps it off them";
    system.manages_cni_interfaces.then(|| finding(Check::NetworkManager, Change, message, fix))
}

pub fn node_address(host: &SSHHost, system: &SystemState) -> Option<Finding> {
    let wanted: IpAddr = host.spec.node_address.as_ref()?.parse().ok()?;
    // Without `ip` the list is empty, and that is a finding of its own.
    let is_missing = !system.addresses.is_empty() && system.node_addresses(wanted).is_empty();
    let message = format!("none of the host's interfaces has the nodeAddress {wanted}");
    let fix = "Configure that address, or set spec.nodeAddress to one that `ip address` shows on the host";
    is_missing.then(|| finding(Check::NodeAddress, Error, message, fix))
}

/// The kernel looks for a route before kube-proxy's rules see a packet, so without one the host's own programs reach no
/// Service.
pub fn default_routes(system: &SystemState) -> Vec<Finding> {
    let is_used = |family: &&IpFamily| {
        system.addresses.iter().any(|it| it.is_stable && IpFamily::of(&it.address.to_string()) == **family)
    };
    let judge = |family: &IpFamily| {
        let message =
            format!("the host has no {family} default route, so a Pod network cannot reach {family} Services");
        let fix = "Add a default route to the host's network settings; its gateway need not answer. If another route \
                   covers the Service range, waive this check";
        Finding { service_family: Some(*family), ..finding(Check::DefaultRoute, Warning, message, fix) }
    };
    system.unrouted.iter().filter(is_used).map(judge).collect()
}

/// Each of our networks tunnels a family of Pod addresses between Node addresses of that family.
pub fn missing_family(host: &SSHHost, pod_ranges: &[String], network: PodNetwork) -> Option<Finding> {
    let own: Vec<IpFamily> = host.node_addresses().map(|it| IpFamily::of(&it.to_string())).collect();
    let is_missing = |range: &&String| !own.is_empty() && !own.contains(&IpFamily::of(range));
    let range = pod_ranges.iter().find(is_missing).filter(|_| !host.is_waived(Check::NodeAddress))?;
    let family = IpFamily::of(range);
    let message = format!(
        "{network} needs an {family} address for the Pod range {range}, and the interface of the node address has none"
    );
    Some(finding(
        Check::NodeAddress,
        Error,
        message,
        "Add one, or set spec.nodeAddress to an address of another interface",
    ))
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
            format!("the virtual IP {address} is on none of the host's networks, so the host cannot announce it"),
            "Unless BGP announces it, choose an address on a network that the control-plane hosts share",
        ),
    };
    Some(finding(Check::VirtualIP, severity, message, fix))
}
