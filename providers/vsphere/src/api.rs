//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

rudderpost_vm::kinds! {
    VSphereCluster(VSphereClusterSpec, "VSphereCluster", "rpvsc",
        "The vCenter and datacenter of a Cluster. Its Secret holds `username` and `password`."),
    VSphereMachine(VSphereMachineSpec, "VSphereMachine", "rpvsm",
        "The VM of one Machine, a full clone of a template."),
    VSphereMachineTemplate(VSphereMachineTemplateSpec, "VSphereMachineTemplate", "rpvsmt",
        "The pattern from which a MachineDeployment or control plane makes its VSphereMachines."),
}

#[apply(model)]
pub struct Site {
    /// The vCenter, as `HOST[:PORT]` or an `https://` URL.
    #[schemars(length(min = 1, max = 512), pattern(r"^(https://)?[^/@?# ]+(/sdk)?/?$"))]
    pub server: String,
    /// Its name, or its path if it lies in a folder. It cannot change.
    #[schemars(length(min = 1, max = 512))]
    pub datacenter: String,
}

#[apply(model)]
pub struct Settings {
    /// The template or VM to clone, with cloud-init, VMware Tools and the Machine's version of Kubernetes. This and the
    /// other paths begin in the datacenter's folder for their kind, unless they begin with `/`.
    #[schemars(length(min = 1, max = 1024))]
    pub template: String,
    /// Where the VM is put. The default is the top of the datacenter's VMs.
    #[schemars(length(min = 1, max = 1024))]
    pub folder: Option<String>,
    /// Such as `cluster1/Resources/kubernetes`; or a cluster's name, for its root pool.
    #[schemars(length(min = 1, max = 1024))]
    pub resource_pool: String,
    /// One datastore, not a cluster of them. The default is the template's.
    #[schemars(length(min = 1, max = 1024))]
    pub datastore: Option<String>,
    /// The number of CPU sockets.
    #[schemars(range(min = 1, max = 1024))]
    pub sockets: i32,
    /// 1 by default.
    #[schemars(range(min = 1, max = 1024))]
    pub cores_per_socket: Option<i32>,
    /// A multiple of 4.
    #[serde(rename = "memoryMiB")]
    #[schemars(range(min = 4), extend("multipleOf" = 4))]
    pub memory_mib: i32,
    /// The size to which the first disk is grown. The default is the template's.
    #[serde(rename = "diskGiB")]
    #[schemars(range(min = 1))]
    pub disk_gib: Option<i32>,
    /// A vmxnet3 adapter for each takes the place of the template's.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 10))]
    pub networks: Vec<Network>,
}

#[apply(model)]
pub struct Network {
    /// A standard or distributed port group, or an NSX segment.
    #[schemars(length(min = 1, max = 1024))]
    pub name: String,
    /// Static addresses, each given to one VSphereMachine in the namespace. Without it, DHCP is used for IPv4.
    pub range: Option<AddressRange>,
    /// The addresses of DNS servers.
    #[schemars(length(max = 8), inner(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$")))]
    pub nameservers: Vec<String>,
}

#[apply(model)]
pub struct AddressRange {
    /// The first address, of IPv4 or IPv6.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub start: String,
    /// The last address.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub end: String,
    /// The length of the network's prefix, such as 24.
    #[schemars(range(min = 1, max = 128))]
    pub prefix: i32,
    /// For the default route.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub gateway: Option<String>,
}

impl Settings {
    pub fn cpus(&self) -> i32 {
        self.sockets.saturating_mul(self.cores_per_socket.unwrap_or(1))
    }
}
