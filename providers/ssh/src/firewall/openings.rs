//! Which traffic a Node must accept, and from whom.

use std::fmt;

use crate::api::{Origin, PodNetwork, Protocol, SSHClusterSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Ports(Protocol, i32, i32),
    /// Its port is in kubeadm's configuration on the host.
    ApiServer,
    Vrrp,
    /// To the host itself, at any port.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Senders {
    #[display("anywhere")]
    Anywhere,
    #[display("Nodes")]
    Nodes,
    #[display("Pods")]
    Pods,
    #[display("Nodes and Pods")]
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening(pub Traffic, pub Senders);

const fn tcp(port: i32) -> Traffic {
    Traffic::Ports(Protocol::TCP, port, port)
}

const fn udp(port: i32) -> Traffic {
    Traffic::Ports(Protocol::UDP, port, port)
}

const EVERY_NODE: [Opening; 4] = [
    Opening(tcp(10250), Senders::Cluster),
    // Load balancers ask kube-proxy about the Node's health.
    Opening(tcp(10256), Senders::Anywhere),
    Opening(Traffic::Ports(Protocol::TCP, 30000, 32767), Senders::Anywhere),
    Opening(Traffic::Ports(Protocol::UDP, 30000, 32767), Senders::Anywhere),
];
const CONTROL_PLANE: [Opening; 2] = [
    Opening(Traffic::ApiServer, Senders::Anywhere),
    Opening(Traffic::Ports(Protocol::TCP, 2379, 2380), Senders::Nodes),
];

/// VXLAN has no authentication: whoever reaches its port can put packets into the Pod network.
fn of_network(network: PodNetwork) -> Vec<Opening> {
    match network {
        PodNetwork::Flannel => vec![Opening(udp(8472), Senders::Nodes)],
        PodNetwork::Calico => vec![Opening(udp(4789), Senders::Nodes), Opening(tcp(5473), Senders::Nodes)],
        // Its proxies take Pods' traffic on the host, at the port that the Pod has asked for.
        PodNetwork::Cilium => vec![
            Opening(udp(8472), Senders::Nodes),
            Opening(tcp(4240), Senders::Nodes),
            Opening(Traffic::All, Senders::Pods),
        ],
    }
}

/// The TCP ports that the network's programs listen on, whether or not other hosts use them.
pub fn listening_ports(network: PodNetwork) -> &'static [u16] {
    match network {
        PodNetwork::Flannel => &[8081],
        PodNetwork::Calico => &[5473, 9098, 9099],
        PodNetwork::Cilium => &[4240, 4244, 9234, 9878, 9879, 9963, 9964],
    }
}

pub fn openings(spec: &SSHClusterSpec, control_plane: bool) -> Vec<Opening> {
    let mut all = Vec::from_iter(CONTROL_PLANE.into_iter().filter(|_| control_plane));
    all.extend((control_plane && spec.virtual_ip.is_some()).then_some(Opening(Traffic::Vrrp, Senders::Anywhere)));
    all.extend(EVERY_NODE.into_iter().chain(spec.pod_network.into_iter().flat_map(of_network)));
    all.extend(spec.firewall.iter().flat_map(|firewall| &firewall.extra_ports).map(|extra| {
        let ports =
            Traffic::Ports(extra.protocol.unwrap_or_default(), extra.port, extra.end_port.unwrap_or(extra.port));
        Opening(ports, if extra.from == Some(Origin::Anywhere) { Senders::Anywhere } else { Senders::Cluster })
    }));
    all
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(traffic, senders) = self;
        match traffic {
            Traffic::Ports(protocol, first, last) if first == last => write!(f, "{protocol} {first} from {senders}"),
            Traffic::Ports(protocol, first, last) => write!(f, "{protocol} {first}-{last} from {senders}"),
            Traffic::ApiServer => write!(f, "the API server's port (6443 by default) from {senders}"),
            Traffic::Vrrp => write!(f, "VRRP"),
            Traffic::All => write!(f, "every port from {senders}"),
        }
    }
}
