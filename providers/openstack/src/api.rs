//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

rudderpost_vm::kinds! {
    OpenStackCluster(OpenStackClusterSpec, "OpenStackCluster", "rposc",
        "The OpenStack project of a Cluster, and its virtual IP. Its Secret holds `clouds.yaml`, and may hold `cacert`."),
    OpenStackMachine(OpenStackMachineSpec, "OpenStackMachine", "rposm",
        "The Nova server of one Machine, with its ports and its boot volume."),
    OpenStackMachineTemplate(OpenStackMachineTemplateSpec, "OpenStackMachineTemplate", "rposmt",
        "The template from which a MachineDeployment or control plane creates its OpenStackMachines."),
}

#[apply(model)]
pub struct ClusterSettings {
    /// The entry of `clouds.yaml` to use. Optional if the file has only one entry.
    #[schemars(length(min = 1, max = 255))]
    pub cloud_name: Option<String>,
    /// The availability zones to use as failure domains. Defaults to all available zones.
    #[schemars(length(max = 100), inner(length(min = 1, max = 255)))]
    pub availability_zones: Vec<String>,
    /// Reserves an address for kube-vip, and allows it on the control plane's ports. Omit it if you provide a load
    /// balancer. Immutable.
    #[serde(rename = "virtualIP")]
    pub virtual_ip: Option<VirtualIp>,
}

#[apply(model)]
pub struct VirtualIp {
    /// The name or ID of the virtual IP's network. Control plane servers must be attached to it.
    #[schemars(length(min = 1, max = 255))]
    pub network: String,
    /// A free address on that network. If `controlPlaneEndpoint.host` is a different IP address, it must be an unused
    /// floating IP of the project, which the controller associates with the virtual IP.
    #[schemars(length(min = 2, max = 45))]
    pub address: String,
}

#[apply(model)]
pub struct MachineSettings {
    /// The flavor's name or ID.
    #[schemars(length(min = 1, max = 255))]
    pub flavor: String,
    /// The name or ID of an image with cloud-init and the Machine's version of Kubernetes.
    #[schemars(length(min = 1, max = 255))]
    pub image: String,
    /// Network names or IDs. The server gets a port on each network, in this order.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 255)))]
    pub networks: Vec<String>,
    /// Security group names or IDs, for each port with port security. Defaults to the project's group `default`.
    #[schemars(length(max = 32), inner(length(min = 1, max = 255)))]
    pub security_groups: Vec<String>,
    /// Boots from a new volume instead of the flavor's disk. The volume is deleted with the server.
    pub boot_volume: Option<BootVolume>,
    /// The name of a Nova key pair for SSH access. Rudderpost does not need one.
    #[schemars(length(min = 1, max = 255))]
    pub key_name: Option<String>,
    /// Passes the bootstrap data on a config drive, for networks without the metadata service.
    pub config_drive: Option<bool>,
    /// Lets Pods reach the metadata service, which exposes this VM's bootstrap data. Rejected for a control plane.
    pub pod_metadata_access: Option<bool>,
}

#[apply(model)]
pub struct BootVolume {
    /// The size of the volume, in GiB.
    #[serde(rename = "sizeGiB")]
    #[schemars(range(min = 1))]
    pub size_gib: i32,
    /// Cinder's volume type.
    #[schemars(length(min = 1, max = 255))]
    pub volume_type: Option<String>,
    /// Creates the volume in the Machine's failure domain, for clouds whose Cinder has the same zones as Nova.
    pub in_failure_domain: Option<bool>,
}
