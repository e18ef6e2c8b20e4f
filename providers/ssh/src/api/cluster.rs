use kube::CustomResource;
use rudderpost_api::meta::{ApiEndpoint, FailureDomain};
use rudderpost_api::{Condition, apply, model};

/// What a cluster's hosts share.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "SSHCluster", namespaced)]
#[kube(shortname = "sshc", status = "SSHClusterStatus", derive = "Default", derive = "PartialEq")]
#[kube(doc = "The infrastructure of a Cluster whose Machines run on SSHHosts.")]
#[kube(printcolumn(
    name = "Cluster",
    type_ = "string",
    json_path = ".metadata.labels['cluster\\.x-k8s\\.io/cluster-name']"
))]
#[kube(printcolumn(name = "Endpoint", type_ = "string", json_path = ".spec.controlPlaneEndpoint.host"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct SSHClusterSpec {
    /// Where the API server is reached: a load balancer of yours, or a host's own address, which pins the only
    /// control-plane Machine to that host. It cannot change. Leave it out if the Cluster has its own.
    #[x_kube(validation = Rule::new("has(self.host) && has(self.port)")
        .message("give both host and port; the API server's port is 6443 by default"))]
    #[x_kube(validation = Rule::new("!has(self.host) || isIP(self.host) || \
        self.host.matches('^[A-Za-z0-9][-A-Za-z0-9.]*$')")
        .message("host must be an IP address or DNS name, without a scheme, port or brackets"))]
    #[x_kube(validation = Rule::new("self == oldSelf")
        .message("the endpoint is in the cluster's certificates and cannot change; create a new cluster"))]
    pub control_plane_endpoint: Option<ApiEndpoint>,
}

/// What the controller last observed.
#[apply(model)]
pub struct SSHClusterStatus {
    /// `Ready` says whether Machines can be provisioned.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// Whether the endpoint is known.
    pub initialization: Option<Initialization>,
    /// The failure domains of the namespace's hosts; the first 100 by name.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub failure_domains: Vec<FailureDomain>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The progress of the first start.
#[apply(model)]
pub struct Initialization {
    /// The provider has done its part.
    pub provisioned: Option<bool>,
}

impl SSHCluster {
    pub fn endpoint_host(&self) -> Option<&str> {
        self.spec.control_plane_endpoint.as_ref()?.host.as_deref()
    }
}
