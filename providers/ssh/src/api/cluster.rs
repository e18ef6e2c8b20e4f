use std::net::IpAddr;

use kube::core::Rule;
use rudderpost_api::meta::{ApiEndpoint, FailureDomain};
use rudderpost_api::{Condition, apply, choice, kind, model, status};

use super::{Firewall, PodNetwork, SecretRef};

/// The control-plane endpoint, and the settings that all of a cluster's hosts share.
#[apply(kind)]
#[columns(CLUSTER_LABEL, text("Endpoint", ".spec.controlPlaneEndpoint.host"), READY, AGE)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "SSHCluster", shortname = "sshc", status = "SSHClusterStatus")]
#[kube(doc = "The infrastructure of a Cluster whose Machines run on SSHHosts.")]
#[x_kube(validation = Rule::new("!has(self.virtualIP) || has(self.controlPlaneEndpoint) && \
    has(self.controlPlaneEndpoint.host) && isIP(self.controlPlaneEndpoint.host)")
    .message("with virtualIP, give the virtual address itself as controlPlaneEndpoint.host").field_path(".virtualIP"))]
#[x_kube(validation = Rule::new("has(self.virtualIP) == has(oldSelf.virtualIP) && \
    (!has(self.virtualIP) || self.virtualIP == oldSelf.virtualIP)")
    .message("virtualIP cannot change: hosts with different settings would each take the address").field_path(".virtualIP"))]
pub struct SSHClusterSpec {
    /// Where the API server is reached: a virtual IP, a load balancer of yours, or a host's own address, which pins the
    /// only control-plane Machine to that host. The endpoint cannot change. Leave it out if the Cluster sets
    /// `spec.controlPlaneEndpoint` itself.
    #[x_kube(validation = Rule::new("has(self.host) && has(self.port)")
        .message("give both host and port; the API server's port is 6443 by default"))]
    #[x_kube(validation = Rule::new("!has(self.host) || isIP(self.host) || \
        self.host.matches('^[A-Za-z0-9][-A-Za-z0-9.]*$')")
        .message("host must be an IP address or DNS name, without a scheme, port or brackets"))]
    #[x_kube(validation = Rule::new("self == oldSelf")
        .message("the endpoint is in the cluster's certificates and cannot change; create a new cluster"))]
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// Makes the endpoint a virtual IP, which one control-plane host with a ready API server holds. Leave it out if you
    /// bring a load balancer or kube-vip. It cannot change.
    #[serde(rename = "virtualIP")]
    pub virtual_ip: Option<VirtualIpSpec>,
    /// The HTTP proxy of containerd and the kubelet. Like `extraCAs`, `registryMirrors` and `sandboxImage`, it is
    /// applied to a host when the host is claimed, and removed when the host is released.
    pub proxy: Option<Proxy>,
    /// Certificate authorities in PEM, for the hosts to trust besides their own. An entry may hold several.
    #[serde(rename = "extraCAs")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 65536)))]
    #[x_kube(validation = Rule::new("self.all(text, !text.contains('PRIVATE KEY'))")
        .message("give certificates only, without a private key"))]
    pub extra_cas: Vec<String>,
    /// The mirrors that containerd pulls images from. containerd tries a registry's mirrors in this order, and then the
    /// registry itself.
    #[schemars(length(max = 64))]
    pub registry_mirrors: Vec<RegistryMirror>,
    /// The Pod sandbox (pause) image. The default is the artifact source's pause image, or else the one
    /// that the host's containerd names, or else kubeadm's.
    #[schemars(length(min = 1, max = 512), pattern(r"^[A-Za-z0-9][-A-Za-z0-9._:/@]*$"))]
    pub sandbox_image: Option<String>,
    /// The cluster's CNI, if it is `Flannel`, `Calico` or `Cilium` over VXLAN. Its ports are then opened in the hosts'
    /// firewalls, and no host is claimed on which it cannot run. This field does not install the CNI.
    pub pod_network: Option<PodNetwork>,
    /// Additions to what Rudderpost opens in firewalld or ufw. An edit reaches the hosts at once.
    pub firewall: Option<Firewall>,
}

/// How the endpoint's address moves between the control-plane hosts. All of those hosts must be on the network of that
/// address.
#[apply(model)]
pub struct VirtualIpSpec {
    /// The program that holds the virtual IP. The only value is `Keepalived`, which uses VRRP.
    pub provider: VirtualIpProvider,
    /// The VRRP router ID, which no other virtual router on that network may have. The default is the last byte of the
    /// address, or 255 if that is 0.
    #[serde(rename = "routerID")]
    #[schemars(range(min = 1, max = 255))]
    pub router_id: Option<i32>,
}

#[apply(choice)]
pub enum VirtualIpProvider {
    #[default]
    Keepalived,
}

/// An HTTP proxy.
#[apply(model)]
#[x_kube(validation = Rule::new("has(self.httpProxy) || has(self.httpsProxy)")
    .message("give httpsProxy, httpProxy or both"))]
pub struct Proxy {
    /// The proxy for `http` URLs, such as `http://proxy.example.com:3128`.
    #[schemars(length(min = 1, max = 512))]
    #[x_kube(validation = url_rule())]
    pub http_proxy: Option<String>,
    /// The proxy for `https` URLs, which includes image registries.
    #[schemars(length(min = 1, max = 512))]
    #[x_kube(validation = url_rule())]
    pub https_proxy: Option<String>,
    /// Further names, domains (`.example.com`), addresses and ranges to reach directly. Loopback, the host itself, the
    /// endpoint, and the cluster's Pod and Service ranges and domain are always reached directly.
    #[schemars(length(max = 256), inner(length(min = 1, max = 253), pattern(r"^[-A-Za-z0-9._:/*]+$")))]
    pub no_proxy: Vec<String>,
    /// A Secret with the keys `username` and `password`.
    pub credentials_ref: Option<SecretRef>,
}

/// A mirror of an image registry.
#[apply(model)]
pub struct RegistryMirror {
    /// The registry as images name it, such as `docker.io`; or `*` for every registry that has no entry of its own.
    #[schemars(length(min = 1, max = 260), pattern(r"^(\*|[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?)$"))]
    pub registry: String,
    /// The mirror's URL, such as `https://mirror.example.com`, or `https://mirror.example.com/v2/hub` for a project
    /// within it.
    #[schemars(length(min = 1, max = 512))]
    #[x_kube(validation = url_rule())]
    pub url: String,
    /// A Secret with the keys `username` and `password`.
    pub credentials_ref: Option<SecretRef>,
}

fn url_rule() -> Rule {
    Rule::new(r"self.matches('^https?://[-A-Za-z0-9._:\\[\\]]+(/[-A-Za-z0-9._/~+]*)?$')")
        .message("give an http or https URL without credentials; those go into credentialsRef")
}

/// What the controller last observed.
#[apply(status)]
pub struct SSHClusterStatus {
    /// `Ready` says whether Machines can be provisioned.
    pub conditions: Vec<Condition>,
    /// Whether the endpoint is known.
    pub initialization: Option<Initialization>,
    /// The failure domains of the namespace's hosts; the first 100 by name.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub failure_domains: Vec<FailureDomain>,
    /// The networks of the cluster's hosts. Only these may reach the ports that Nodes use among themselves.
    pub node_networks: Vec<String>,
}

/// The progress of initial provisioning.
#[apply(model)]
pub struct Initialization {
    /// True once the provider has provisioned the infrastructure.
    pub provisioned: Option<bool>,
}

/// A cluster's virtual IP, with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualRouter {
    pub address: IpAddr,
    pub port: i32,
    pub id: i32,
}

impl SSHClusterSpec {
    pub fn virtual_router(&self) -> Option<VirtualRouter> {
        let (settings, endpoint) = (self.virtual_ip.as_ref()?, self.control_plane_endpoint.as_ref()?);
        let address: IpAddr = endpoint.host.as_ref()?.parse().ok()?;
        let last = match address {
            IpAddr::V4(address) => address.octets()[3],
            IpAddr::V6(address) => address.octets()[15],
        };
        let id = settings.router_id.unwrap_or(if last == 0 { 255 } else { last.into() });
        Some(VirtualRouter { address, port: endpoint.port?, id })
    }
}

impl SSHCluster {
    pub fn endpoint_host(&self) -> Option<&str> {
        self.spec.control_plane_endpoint.as_ref()?.host.as_deref()
    }
}
