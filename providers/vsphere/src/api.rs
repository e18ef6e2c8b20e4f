//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

rudderpost_vm::kinds! {
    VSphereCluster(VSphereClusterSpec, "VSphereCluster", "rpvsc",
        "The vCenter and datacenter of a Cluster. Its Secret holds `username` and `password`."),
    VSphereMachine(VSphereMachineSpec, "VSphereMachine", "rpvsm",
        "The VM of one Machine, a full clone of a template."),
    VSphereMachineTemplate(VSphereMachineTemplateSpec, "VSphereMachineTemplate", "rpvsmt",
        "The template from which a MachineDeployment or control plane creates its VSphereMachines."),
}

#[apply(model)]
pub struct ClusterSettings {
    /// The vCenter, as `HOST[:PORT]` or an `https://` URL.
    #[schemars(length(min = 1, max = 512), pattern(r"^(https://)?[^/@?# ]+(/sdk)?/?$"))]
    pub server: String,
    /// The datacenter's name, or its path if it is in a folder. Immutable.
    #[schemars(length(min = 1, max = 512))]
    pub datacenter: String,
}

#[apply(model)]
pub struct MachineSettings {
    /// The template or VM to clone, with cloud-init, VMware Tools and the Machine's version of Kubernetes. This and the
    /// other paths are relative to the datacenter's folder for that kind of object, unless they start with `/`.
    #[schemars(length(min = 1, max = 1024))]
    pub template: String,
    /// The folder for the VM. Defaults to the datacenter's root VM folder.
    #[schemars(length(min = 1, max = 1024))]
    pub folder: Option<String>,
    /// The resource pool, such as `cluster1/Resources/kubernetes`. The name of a vSphere cluster selects its root pool.
    #[schemars(length(min = 1, max = 1024))]
    pub resource_pool: String,
    /// The datastore for the VM; not a datastore cluster. Defaults to the template's datastore.
    #[schemars(length(min = 1, max = 1024))]
    pub datastore: Option<String>,
    /// The number of CPU sockets.
    #[schemars(range(min = 1, max = 1024))]
    pub sockets: i32,
    /// The number of cores in each socket. Defaults to 1.
    #[schemars(range(min = 1, max = 1024))]
    pub cores_per_socket: Option<i32>,
    /// The memory, in MiB. Must be a multiple of 4.
    #[serde(rename = "memoryMiB")]
    #[schemars(range(min = 4), extend("multipleOf" = 4))]
    pub memory_mib: i32,
    /// The size to which the first disk is grown, in GiB. Defaults to its size in the template.
    #[serde(rename = "diskGiB")]
    #[schemars(range(min = 1))]
    pub disk_gib: Option<i32>,
    /// The networks to connect. Each gets a vmxnet3 adapter, and the template's adapters are removed.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 10))]
    pub networks: Vec<Network>,
}

#[apply(model)]
pub struct Network {
    /// A standard or distributed port group, or an NSX segment.
    #[schemars(length(min = 1, max = 1024))]
    pub name: String,
    /// Static addresses, each assigned to one VSphereMachine in the namespace. If omitted, IPv4 DHCP is used.
    pub range: Option<AddressRange>,
    /// The addresses of DNS servers.
    #[schemars(length(max = 8), inner(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$")))]
    pub nameservers: Vec<String>,
}

#[apply(model)]
pub struct AddressRange {
    /// The first address of the range, IPv4 or IPv6.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub start: String,
    /// The last address of the range.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub end: String,
    /// The length of the network's prefix, such as 24.
    #[schemars(range(min = 1, max = 128))]
    pub prefix: i32,
    /// The gateway for the default route.
    #[schemars(length(max = 45), pattern(r"^[0-9A-Fa-f.:]+$"))]
    pub gateway: Option<String>,
}

impl MachineSettings {
    pub fn cpus(&self) -> i32 {
        self.sockets.saturating_mul(self.cores_per_socket.unwrap_or(1))
    }
}
