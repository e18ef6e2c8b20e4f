//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::core::MachineAddress;
use rudderpost_api::meta::{ApiEndpoint, TemplateMetadata};
use rudderpost_api::{Condition, ProviderId, apply, choice, kind, model, status};
use rudderpost_vm::api::{ClusterStatus, Initialization};

rudderpost_api::conditioned!(InMemoryCluster, InMemoryMachine, InMemoryMachinePool);

/// How the simulated cluster is reached, and how it fails.
#[apply(kind)]
#[columns(CLUSTER_LABEL, integer("Port", ".spec.controlPlaneEndpoint.port"), READY, AGE)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "InMemoryCluster", status = "ClusterStatus")]
#[kube(doc = "The infrastructure of a Cluster whose Machines are simulated. It serves that cluster's API on the \
    manager's loopback address.")]
pub struct InMemoryClusterSpec {
    /// The address of the simulated API server. If omitted, the controller sets 127.0.0.1 and a free port. Immutable.
    #[x_kube(validation = Rule::new("has(self.host) && self.host == '127.0.0.1' && has(self.port)")
        .message("set host to 127.0.0.1 and set a port, or omit controlPlaneEndpoint"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("the endpoint cannot change; create a new cluster"))]
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// The names of the failure domains to offer.
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub failure_domains: Vec<String>,
    /// Simulates an API server outage. `Refuse` closes every connection. `Hang` keeps them open and never responds.
    pub outage: Option<Outage>,
}

#[apply(choice)]
pub enum Outage {
    #[default]
    Refuse,
    Hang,
}

/// The delays and the fault of the simulated server. An empty spec has neither.
#[apply(kind)]
#[columns(CLUSTER_LABEL, text("Fault", ".spec.fault"), READY, AGE)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "InMemoryMachine", status = "InMemoryMachineStatus")]
#[kube(doc = "The simulated server of one Machine. It waits for bootstrap data, but never runs it.")]
pub struct InMemoryMachineSpec {
    #[serde(flatten)]
    pub settings: MachineSettings,
    /// `inmemory://<namespace>/<name>`. Set by the controller.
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
#[apply(status)]
pub struct InMemoryMachineStatus {
    /// `Ready` is true when the server is provisioned.
    pub conditions: Vec<Condition>,
    /// Whether the server is provisioned.
    pub initialization: Option<Initialization>,
    /// When the `provisioningSeconds` delay started.
    pub start_time: Option<Time>,
    /// The server's host name. A simulated server has no IP address.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The failure domain in the Machine's spec.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
}

/// The servers of the pool.
#[apply(kind)]
#[columns(CLUSTER_LABEL, integer("Replicas", ".status.replicas"), READY, AGE)]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "InMemoryMachinePool", status = "InMemoryMachinePoolStatus")]
#[kube(doc = "The simulated servers of one MachinePool. Each gets a Machine, and they are replaced one at a time.")]
pub struct InMemoryMachinePoolSpec {
    /// The spec of each InMemoryMachine. A change replaces the servers.
    #[serde(default)]
    pub template: MachineSettings,
    /// The servers' ProviderIDs. Set by the controller.
    #[serde(rename = "providerIDList")]
    #[schemars(length(max = 10000), inner(length(min = 1, max = 512)))]
    pub provider_id_list: Vec<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct InMemoryMachinePoolStatus {
    /// `Ready` is true once the pool has its bootstrap data.
    pub conditions: Vec<Condition>,
    /// Whether the pool is provisioned.
    pub initialization: Option<Initialization>,
    /// How many servers are provisioned.
    pub replicas: Option<i32>,
    /// The kind of the servers.
    pub infrastructure_machine_kind: Option<String>,
}

/// The template for InMemoryMachines.
#[apply(kind)]
#[columns()]
#[kube(group = "infrastructure.cluster.x-k8s.io", kind = "InMemoryMachineTemplate")]
#[kube(doc = "The template from which a MachineDeployment or control plane creates its InMemoryMachines.")]
pub struct InMemoryMachineTemplateSpec {
    /// The metadata and spec of each InMemoryMachine created from this template.
    #[serde(default)]
    pub template: MachineTemplate,
}

/// The initial metadata and spec of an InMemoryMachine.
#[apply(model)]
pub struct MachineTemplate {
    /// Labels and annotations for each InMemoryMachine.
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each InMemoryMachine. Immutable: to change it, create a new template and refer to that.
    #[serde(default)]
    pub spec: MachineSettings,
}

#[apply(model)]
pub struct MachineSettings {
    /// Seconds that provisioning takes, once the bootstrap data exists.
    #[schemars(range(min = 0, max = 86400))]
    pub provisioning_seconds: Option<i32>,
    /// Seconds from provisioning until the Node registers.
    #[schemars(range(min = 0, max = 86400))]
    pub boot_seconds: Option<i32>,
    /// The fault to simulate. `ProvisioningFails` prevents provisioning. `NodeNotReady` makes the Node report NotReady.
    /// `PoweredOff` stops the server's kubelet, static Pods and etcd member.
    pub fault: Option<Fault>,
}
