//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

/// What the engine allows. It also keeps a name from being read as a part of a search.
const NAME: &str = r"^[-\p{L}0-9._]+$";

rudderpost_vm::kinds! {
    OVirtCluster(OVirtClusterSpec, "OVirtCluster", "rpovc",
        "The oVirt engine of a Cluster. Its Secret holds `username`, with its profile as in `admin@internal`, and \
         `password`."),
    OVirtMachine(OVirtMachineSpec, "OVirtMachine", "rpovm",
        "The VM of one Machine, made from a template."),
    OVirtMachineTemplate(OVirtMachineTemplateSpec, "OVirtMachineTemplate", "rpovmt",
        "The template from which a MachineDeployment or control plane creates its OVirtMachines."),
}

#[apply(model)]
pub struct ClusterSettings {
    /// The engine's URL, such as `https://engine.example.com/ovirt-engine/api`. The path is optional.
    #[schemars(length(max = 512), pattern(r"^https://[^/@?# ]+(/ovirt-engine(/api)?)?/?$"))]
    pub url: String,
}

#[apply(model)]
pub struct MachineSettings {
    /// The name of a template with cloud-init, the guest agent and the Machine's version of Kubernetes. The VM uses
    /// the template's base version, and its disks are not resized.
    #[schemars(length(max = 255), pattern(NAME))]
    pub template: String,
    /// The name of the oVirt cluster to run in.
    #[schemars(length(max = 255), pattern(NAME))]
    pub cluster: String,
    /// The number of CPU sockets.
    #[schemars(range(min = 1, max = 1024))]
    pub sockets: i32,
    /// The number of cores in each socket. Defaults to 1.
    #[schemars(range(min = 1, max = 254))]
    pub cores_per_socket: Option<i32>,
    /// The number of threads in each core. Defaults to 1.
    #[schemars(range(min = 1, max = 8))]
    pub threads_per_core: Option<i32>,
    /// The memory, in MiB. All of it is guaranteed to the VM.
    #[serde(rename = "memoryMiB")]
    #[schemars(range(min = 1))]
    pub memory_mib: i32,
    /// The names or IDs of vNIC profiles on the oVirt cluster's networks. Each gets an adapter, and the template's
    /// adapters are removed. cloud-init brings up only the first, with DHCP. If omitted, the template's adapters stay.
    #[schemars(length(max = 16), inner(length(min = 1, max = 255)))]
    pub network_profiles: Vec<String>,
}

impl MachineSettings {
    /// Sockets, cores and threads.
    pub fn topology(&self) -> [i32; 3] {
        [self.sockets, self.cores_per_socket.unwrap_or(1), self.threads_per_core.unwrap_or(1)]
    }
}
