//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rudderpost_api::core::MachineAddress;
use rudderpost_api::meta::{ApiEndpoint, FailureDomain, TemplateMetadata};
use rudderpost_api::{Condition, ProviderId, apply, choice, model};

rudderpost_api::conditioned!(InMemoryCluster, InMemoryMachine);

/// How the simulated cluster is reached, and how it fails.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "InMemoryCluster", namespaced)]
#[kube(status = "InMemoryClusterStatus", derive = "Default", derive = "PartialEq")]
#[kube(doc = "The infrastructure of a Cluster whose Machines are simulated. It serves that cluster's API on the \
    manager's loopback address.")]
#[kube(printcolumn(
    name = "Cluster",
    type_ = "string",
    json_path = ".metadata.labels['cluster\\.x-k8s\\.io/cluster-name']"
))]
#[kube(printcolumn(name = "Port", type_ = "integer", json_path = ".spec.controlPlaneEndpoint.port"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct InMemoryClusterSpec {
    /// Left out, the controller writes 127.0.0.1 and a free port. It cannot change.
    #[x_kube(validation = Rule::new("has(self.host) && self.host == '127.0.0.1' && has(self.port)")
        .message("give the host 127.0.0.1 and a port, or leave the endpoint out"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("the endpoint cannot change; create a new cluster"))]
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// The names of the failure domains to offer.
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub failure_domains: Vec<String>,
    /// With `Refuse` the endpoint closes every connection. With `Hang` it keeps them, and answers nothing.
    pub outage: Option<Outage>,
}

#[apply(choice)]
pub enum Outage {
    #[default]
    Refuse,
    Hang,
}

/// What the controller last observed.
#[apply(model)]
pub struct InMemoryClusterStatus {
    /// `Ready` says whether the endpoint has its port.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// Whether the endpoint exists.
    pub initialization: Option<Initialization>,
    /// Those of the spec, each fit for the control plane.
    #[schemars(length(max = 100))]
    pub failure_domains: Vec<FailureDomain>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The first provisioning.
#[apply(model)]
pub struct Initialization {
    /// The provider has done its part.
    pub provisioned: Option<bool>,
}

/// How slow the server is, and how it fails. Empty, it has no delays and no faults.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "InMemoryMachine", namespaced)]
#[kube(status = "InMemoryMachineStatus", derive = "Default", derive = "PartialEq")]
#[kube(doc = "The simulated server of one Machine. Its bootstrap data is awaited, and never run.")]
#[kube(printcolumn(
    name = "Cluster",
    type_ = "string",
    json_path = ".metadata.labels['cluster\\.x-k8s\\.io/cluster-name']"
))]
#[kube(printcolumn(name = "Fault", type_ = "string", json_path = ".spec.fault"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct InMemoryMachineSpec {
    /// How long the server takes to be provisioned, once it has its bootstrap data.
    #[schemars(range(min = 0, max = 86400))]
    pub provisioning_seconds: Option<i32>,
    /// How long its Node then takes to register.
    #[schemars(range(min = 0, max = 86400))]
    pub boot_seconds: Option<i32>,
    /// `ProvisioningFails` keeps it from being provisioned. `NodeNotReady` makes its kubelet report so. `PoweredOff`
    /// silences its kubelet, static Pods and etcd member.
    pub fault: Option<Fault>,
    /// `inmemory://<namespace>/<name>`. The controller writes it.
    #[serde(rename = "providerID")]
    pub provider_id: Option<ProviderId>,
}

#[apply(choice)]
pub enum Fault {
    #[default]
    ProvisioningFails,
    NodeNotReady,
    PoweredOff,
}

/// What the controller last observed.
#[apply(model)]
pub struct InMemoryMachineStatus {
    /// `Ready` says whether it is provisioned.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// Whether it is provisioned.
    pub initialization: Option<Initialization>,
    /// When `provisioningSeconds` began to count.
    pub start_time: Option<Time>,
    /// Its host name. It has no IP address.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The one that its Machine asks for.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The pattern for InMemoryMachines.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = "InMemoryMachineTemplate", namespaced)]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(doc = "The pattern from which a MachineDeployment or control plane makes its InMemoryMachines.")]
pub struct InMemoryMachineTemplateSpec {
    /// What each InMemoryMachine starts as.
    #[serde(default)]
    pub template: MachineTemplate,
}

/// The start of an InMemoryMachine.
#[apply(model)]
pub struct MachineTemplate {
    /// Labels and annotations for each InMemoryMachine.
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each InMemoryMachine. It cannot change: create another template and refer to that.
    #[serde(default)]
    #[x_kube(validation = Rule::new("self == oldSelf")
        .message("a template's spec cannot change; create another InMemoryMachineTemplate and refer to that"))]
    pub spec: MachineSettings,
}

/// The part of an InMemoryMachine's spec that users write.
#[apply(model)]
pub struct MachineSettings {
    /// How long the server takes to be provisioned, once it has its bootstrap data.
    #[schemars(range(min = 0, max = 86400))]
    pub provisioning_seconds: Option<i32>,
    /// How long its Node then takes to register.
    #[schemars(range(min = 0, max = 86400))]
    pub boot_seconds: Option<i32>,
    /// `ProvisioningFails` keeps it from being provisioned. `NodeNotReady` makes its kubelet report so. `PoweredOff`
    /// silences its kubelet, static Pods and etcd member.
    pub fault: Option<Fault>,
}
