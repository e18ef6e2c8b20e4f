//! The rules for one host, in the form that `rules.sh` reads.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use rudderpost_api::core::{Cluster, NetworkRanges};

use super::openings::{Opening, Senders, Traffic, openings};
use crate::api::{SSHCluster, SSHHost};

/// The addresses that belong to a cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterRanges {
    pub nodes: Vec<IpNet>,
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub endpoint: Option<IpAddr>,
}

/// Lines of `KIND PROTOCOL PORTS SOURCE DESTINATION`. Every word is a constant, a number or a parsed range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules(BTreeSet<String>);

fn parse<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<IpNet> {
    texts.into_iter().filter_map(|text| text.parse::<IpNet>().ok()).map(|range| range.trunc()).collect()
}

fn everything_like(range: &IpNet) -> IpNet {
    if range.addr().is_ipv4() { Ipv4Net::default().into() } else { Ipv6Net::default().into() }
}

impl ClusterRanges {
    /// As `host` needs them.
    pub fn of(cluster: &Cluster, infrastructure: Option<&SSHCluster>, host: &SSHHost) -> Self {
        let network = cluster.spec.cluster_network.clone().unwrap_or_default();
        let blocks = |ranges: Option<NetworkRanges>| parse(&ranges.unwrap_or_default().cidr_blocks);
        let own = parse(host.spec.claim.iter().flat_map(|claim| &claim.node_addresses));
        let others = infrastructure.and_then(|it| it.status.as_ref()).into_iter().flat_map(|it| &it.node_networks);
        let extra =
            infrastructure.and_then(|it| it.spec.firewall.as_ref()).into_iter().flat_map(|it| &it.extra_node_ranges);
        Self {
            nodes: [own, parse(others.chain(extra))].concat(),
            pods: blocks(network.pods),
            services: blocks(network.services),
            endpoint: cluster.spec.control_plane_endpoint.as_ref().and_then(|it| it.host.as_ref()?.parse().ok()),
        }
    }

    /// All addresses of each IP family that the cluster uses. The first Node range is of this host's node address.
    fn families(&self) -> BTreeSet<IpNet> {
        let endpoint = self.endpoint.map(IpNet::from);
        self.nodes.first().into_iter().chain(&self.pods).chain(&endpoint).map(everything_like).collect()
    }

    fn senders(&self, senders: Senders) -> Vec<IpNet> {
        let mut ranges = match senders {
            Senders::Anywhere => self.families().into_iter().collect(),
            Senders::Nodes => self.nodes.clone(),
            Senders::Pods => self.pods.clone(),
            Senders::Cluster => [&self.nodes[..], &self.pods].concat(),
        };
        let families = self.families();
        ranges.retain(|range| families.contains(&everything_like(range)));
        ranges
    }
}

impl Rules {
    pub fn of(cluster: &Cluster, infrastructure: Option<&SSHCluster>, host: &SSHHost, control_plane: bool) -> Self {
        let spec = infrastructure.map(|it| it.spec.clone()).unwrap_or_default();
        Self::new(&openings(&spec, control_plane), &ClusterRanges::of(cluster, infrastructure, host))
    }

    pub fn new(openings: &[Opening], ranges: &ClusterRanges) -> Self {
        let mut rules = Self::default();
        for Opening(traffic, senders) in openings {
            let what = match *traffic {
                Traffic::Ports(protocol, first, last) if first == last => format!("{protocol} {first}"),
                Traffic::Ports(protocol, first, last) => format!("{protocol} {first}-{last}"),
                Traffic::ApiServer => "TCP api".into(),
                Traffic::All => "- -".into(),
                Traffic::Vrrp => {
                    rules.add_vrrp(ranges.endpoint);
                    continue;
                }
            };
            for source in ranges.senders(*senders) {
                rules.add(&format!("input {}", what.to_lowercase()), &source, &everything_like(&source));
            }
        }
        for pods in &ranges.pods {
            let everything = everything_like(pods);
            rules.add("forward - -", pods, &everything);
            ranges.nodes.iter().for_each(|nodes| rules.add("forward - -", nodes, pods));
            rules.add("published - -", &everything, pods);
            // With IPVS, the host has the Services' addresses itself.
            ranges.services.iter().for_each(|services| rules.add("input - -", pods, services));
        }
        rules
    }

    /// Its announcements are multicast, and in IPv6 they come from a link-local address.
    fn add_vrrp(&mut self, address: Option<IpAddr>) {
        let ranges = if address.is_some_and(|it| it.is_ipv6()) { "::/0 ff02::12" } else { "0.0.0.0/0 224.0.0.18" };
        self.0.insert(format!("input vrrp - {ranges}"));
    }

    fn add(&mut self, what: &str, source: &IpNet, destination: &IpNet) {
        if everything_like(source) == everything_like(destination) {
            self.0.insert(format!("{what} {source} {destination}"));
        }
    }

    /// What the survey reports once these are open in that firewall.
    pub fn sum_in(&self, firewall: &str) -> String {
        hex::encode(digest(&SHA256, format!("{firewall}\n{self}").as_bytes()))
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn rules(pods: Value, spec: Value, control_plane: bool) -> String {
        let cluster = json!({"metadata": {}, "spec": {"controlPlaneEndpoint": {"host": "10.0.0.2"}, "clusterNetwork": {"pods": {"cidrBlocks": pods}}}});
        let infrastructure = json!({"metadata": {}, "spec": spec, "status": {"nodeNetworks": ["10.0.9.0/24"]}});
        let mut host = SSHHost::new("a", Default::default());
        host.spec.claim.get_or_insert_default().node_addresses = vec!["10.0.0.5/24".into(), "fd00::5/64".into()];
        Rules::of(&from_value(cluster).unwrap(), Some(&from_value(infrastructure).unwrap()), &host, control_plane)
            .to_string()
    }

    #[test]
    fn a_worker_opens_its_tunnel_to_the_nodes_alone() {
        let expected = "\
            forward - - 10.0.0.0/24 10.244.0.0/16\nforward - - 10.0.9.0/24 10.244.0.0/16\n\
            forward - - 10.244.0.0/16 0.0.0.0/0\n\
            input tcp 10250 10.0.0.0/24 0.0.0.0/0\ninput tcp 10250 10.0.9.0/24 0.0.0.0/0\n\
            input tcp 10250 10.244.0.0/16 0.0.0.0/0\ninput tcp 10256 0.0.0.0/0 0.0.0.0/0\n\
            input tcp 30000-32767 0.0.0.0/0 0.0.0.0/0\ninput udp 30000-32767 0.0.0.0/0 0.0.0.0/0\n\
            input udp 8472 10.0.0.0/24 0.0.0.0/0\ninput udp 8472 10.0.9.0/24 0.0.0.0/0\n\
            published - - 0.0.0.0/0 10.244.0.0/16\n";
        let spec = json!({"podNetwork": "Flannel", "virtualIP": {"provider": "Keepalived"}});
        assert_eq!(rules(json!(["10.244.0.0/16", "x; reboot"]), spec, false), expected);
    }

    #[test]
    fn a_dual_stack_control_plane_opens_both_families_and_keeps_pods_from_etcd() {
        let extra = json!({"extraPorts": [{"port": 9100}], "extraNodeRanges": ["192.0.2.7/24"]});
        let spec = json!({"virtualIP": {"provider": "Keepalived"}, "firewall": extra});
        let text = rules(json!(["10.244.0.0/16", "fd44::/56"]), spec, true);
        for line in
            ["tcp api ::/0", "vrrp - 0.0.0.0/0 224.0.0.18", "2380 fd00::/64", "2380 192.0.2.0/24", "9100 fd44::/56"]
        {
            assert!(text.contains(line), "{line} is not in {text}");
        }
        assert!(!text.contains("2380 10.244") && !text.contains("9100 0.0.0.0") && !text.contains("10.0.0.0/24 fd44"));
    }
}
