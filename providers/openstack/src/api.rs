//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

rudderpost_vm::kinds! {
    OpenStackCluster(OpenStackClusterSpec, "OpenStackCluster", "rposc",
        "The OpenStack project of a Cluster, and its virtual IP. Its Secret holds `clouds.yaml`, and may hold `cacert`."),
    OpenStackMachine(OpenStackMachineSpec, "OpenStackMachine", "rposm",
        "The Nova server of one Machine, with its ports and its boot volume."),
    OpenStackMachineTemplate(OpenStackMachineTemplateSpec, "OpenStackMachineTemplate", "rposmt",
        "The pattern from which a MachineDeployment or control plane makes its OpenStackMachines."),
}

#[apply(model)]
pub struct Site {
    /// The entry of `clouds.yaml` to use. It may be left out if there is only one.
    #[schemars(length(min = 1, max = 255))]
    pub cloud_name: Option<String>,
    /// The zones to offer as failure domains. The default is all that are available.
    #[schemars(length(max = 100), inner(length(min = 1, max = 255)))]
    pub availability_zones: Vec<String>,
    /// Reserves an address, and lets the control plane's ports use it, for kube-vip. Leave it out if you bring a load
    /// balancer. It cannot change.
    #[serde(rename = "virtualIP")]
    pub virtual_ip: Option<VirtualIp>,
}

#[apply(model)]
pub struct VirtualIp {
    /// The name or ID of its network, which the control plane must be on.
    #[schemars(length(min = 1, max = 255))]
    pub network: String,
    /// A free address there. If the endpoint's host is another, that must be an unused floating IP of the project,
    /// which is then pointed at this one.
    #[schemars(length(min = 2, max = 45))]
    pub address: String,
}

#[apply(model)]
pub struct Settings {
    /// The flavor's name or ID.
    #[schemars(length(min = 1, max = 255))]
    pub flavor: String,
    /// The name or ID of an image with cloud-init and the Machine's version of Kubernetes.
    #[schemars(length(min = 1, max = 255))]
    pub image: String,
    /// Names or IDs. The server gets a port on each, in this order.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 255)))]
    pub networks: Vec<String>,
    /// Names or IDs, for each port that has port security. The default is the project's group `default`.
    #[schemars(length(max = 32), inner(length(min = 1, max = 255)))]
    pub security_groups: Vec<String>,
    /// Boots from a new volume instead of the flavor's disk. It is deleted with the server.
    pub boot_volume: Option<BootVolume>,
    /// A key pair of Nova's, for logging in. Rudderpost needs none.
    #[schemars(length(min = 1, max = 255))]
    pub key_name: Option<String>,
    /// Hands the bootstrap data over on a drive, for networks without the metadata service.
    pub config_drive: Option<bool>,
    /// Lets Pods reach the metadata service, and so read this VM's bootstrap data. It is refused for a control plane.
    pub pod_metadata_access: Option<bool>,
}

#[apply(model)]
pub struct BootVolume {
    /// Its size.
    #[serde(rename = "sizeGiB")]
    #[schemars(range(min = 1))]
    pub size_gib: i32,
    /// Cinder's volume type.
    #[schemars(length(min = 1, max = 255))]
    pub volume_type: Option<String>,
    /// Creates it in the Machine's failure domain, for clouds whose Cinder has the same zones as Nova.
    pub in_failure_domain: Option<bool>,
}
