//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

use rudderpost_api::{apply, model};

const ID: &str = r"^[-a-z0-9.]{1,50}$";

rudderpost_vm::kinds! {
    YandexCluster(YandexClusterSpec, "YandexCluster", "rpyac",
        "The Yandex Cloud folder of a Cluster, and its load balancer. Its Secret holds a service account's authorized \
         key as `key.json`."),
    YandexMachine(YandexMachineSpec, "YandexMachine", "rpyam",
        "The Compute Cloud instance of one Machine."),
    YandexMachineTemplate(YandexMachineTemplateSpec, "YandexMachineTemplate", "rpyamt",
        "The template from which a MachineDeployment or control plane creates its YandexMachines."),
}

#[apply(model)]
pub struct ClusterSettings {
    /// The ID of the folder in which all resources are created. Immutable.
    #[serde(rename = "folderID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub folder_id: String,
    /// The zones to use as failure domains. Machines without a failure domain are spread across all zones.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 16))]
    pub zones: Vec<Zone>,
    /// An external network load balancer in front of the control plane. Its address is `controlPlaneEndpoint.host` if
    /// that is set; otherwise the cloud assigns one. Omit it if you provide your own load balancer. Immutable.
    pub load_balancer: Option<LoadBalancer>,
    /// The URL of the API, with `{service}` in place of each service's name. Defaults to
    /// `https://{service}.api.cloud.yandex.net`.
    #[serde(rename = "apiURL")]
    #[schemars(length(max = 512), pattern(r"^https://[^@?# ]+$"))]
    pub api_url: Option<String>,
}

#[apply(model)]
pub struct Zone {
    /// The zone's name, such as `ru-central1-a`.
    #[schemars(length(max = 50), pattern(ID))]
    pub name: String,
    /// The ID of the subnet for instances in this zone.
    #[serde(rename = "subnetID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub subnet_id: String,
}

#[apply(model)]
pub struct LoadBalancer {
    /// The port that the API servers listen on. Defaults to 6443.
    #[schemars(range(min = 1, max = 65535))]
    pub target_port: Option<i32>,
}

#[apply(model)]
pub struct MachineSettings {
    /// The hardware platform. Defaults to `standard-v3`.
    #[serde(rename = "platformID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub platform_id: Option<String>,
    /// The number of vCPUs. The platform determines which values are allowed.
    #[schemars(range(min = 2, max = 1024))]
    pub cores: i32,
    /// The guaranteed share of each vCPU, in percent. Defaults to 100.
    #[schemars(range(min = 5, max = 100))]
    pub core_fraction: Option<i32>,
    /// The memory, in GiB. The platform determines how much is allowed per core.
    #[serde(rename = "memoryGiB")]
    #[schemars(range(min = 1, max = 65536))]
    pub memory_gib: i32,
    /// An image with cloud-init and the Machine's version of Kubernetes.
    #[serde(rename = "imageID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub image_id: String,
    /// The size of the boot disk, in GiB. The disk is deleted with the instance.
    #[serde(rename = "diskGiB")]
    #[schemars(range(min = 1, max = 4096))]
    pub disk_gib: i32,
    /// The type of the boot disk. Defaults to `network-ssd`.
    #[schemars(length(max = 50), pattern(ID))]
    pub disk_type: Option<String>,
    /// The IDs of the instance's security groups. Defaults to the network's default group.
    #[serde(rename = "securityGroupIDs")]
    #[schemars(length(max = 5), inner(length(max = 50), pattern(ID)))]
    pub security_group_ids: Vec<String>,
    /// Gives the instance a public IP. Without one, its subnet needs a NAT gateway to reach an external load balancer.
    #[serde(rename = "publicIP")]
    pub public_ip: Option<bool>,
    /// The service account that the instance runs as, for a cloud controller manager or a registry.
    #[serde(rename = "serviceAccountID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub service_account_id: Option<String>,
    /// Lets Pods reach the metadata service, which exposes this VM's bootstrap data. Rejected for a control plane.
    pub pod_metadata_access: Option<bool>,
}
