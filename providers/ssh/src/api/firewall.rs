use rudderpost_api::{apply, choice, model};

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum PodNetwork {
    #[default]
    Flannel,
    Calico,
    Cilium,
}

/// What the hosts' firewalls admit besides the traffic of Kubernetes and the Pod network.
#[apply(model)]
pub struct Firewall {
    /// Further ports to open on every host, such as those of your own CNI or of a Pod with `hostNetwork`.
    #[schemars(length(max = 64))]
    pub extra_ports: Vec<ExtraPort>,
    /// Further ranges that count as the cluster's Nodes, such as `198.51.100.0/24`. The networks of the cluster's own
    /// hosts always count.
    #[schemars(length(max = 64), inner(length(max = 64)))]
    #[x_kube(validation = Rule::new("self.all(range, isCIDR(range))").message("give each range as in 198.51.100.0/24"))]
    pub extra_node_ranges: Vec<String>,
}

/// A port, or a range of ports.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.endPort) || self.endPort >= self.port").message("endPort must not be below port"))]
pub struct ExtraPort {
    /// The port, or the first of the range.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
    /// The last port of the range.
    #[schemars(range(min = 1, max = 65535))]
    pub end_port: Option<i32>,
    /// `TCP` (the default) or `UDP`.
    pub protocol: Option<Protocol>,
    /// `Cluster` (the default) admits the cluster's Nodes and Pods. `Anywhere` admits every address.
    pub from: Option<Origin>,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum Protocol {
    #[default]
    TCP,
    UDP,
}

#[apply(choice)]
pub enum Origin {
    #[default]
    Cluster,
    Anywhere,
}
