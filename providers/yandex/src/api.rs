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
        "The pattern from which a MachineDeployment or control plane makes its YandexMachines."),
}

#[apply(model)]
pub struct Site {
    /// The folder for all that is created. It cannot change.
    #[serde(rename = "folderID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub folder_id: String,
    /// The failure domains. Machines that ask for none are spread over all.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 16))]
    pub zones: Vec<Zone>,
    /// An external network load balancer in front of the control plane. It takes the endpoint's host as its address,
    /// or else gets one. Leave it out if you bring your own. It cannot change.
    pub load_balancer: Option<LoadBalancer>,
    /// Where the API is, with `{service}` for each service's name. The default is
    /// `https://{service}.api.cloud.yandex.net`.
    #[serde(rename = "apiURL")]
    #[schemars(length(max = 512), pattern(r"^https://[^@?# ]+$"))]
    pub api_url: Option<String>,
}

#[apply(model)]
pub struct Zone {
    /// Such as `ru-central1-a`.
    #[schemars(length(max = 50), pattern(ID))]
    pub name: String,
    /// The subnet for the instances there.
    #[serde(rename = "subnetID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub subnet_id: String,
}

#[apply(model)]
pub struct LoadBalancer {
    /// The port that the API servers listen on; 6443 by default.
    #[schemars(range(min = 1, max = 65535))]
    pub target_port: Option<i32>,
}

#[apply(model)]
pub struct Settings {
    /// `standard-v3` by default.
    #[serde(rename = "platformID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub platform_id: Option<String>,
    /// The number of vCPUs. The platform decides which are allowed.
    #[schemars(range(min = 2, max = 1024))]
    pub cores: i32,
    /// The guaranteed share of each, in per cent; 100 by default.
    #[schemars(range(min = 5, max = 100))]
    pub core_fraction: Option<i32>,
    /// The platform decides how much is allowed for each core.
    #[serde(rename = "memoryGiB")]
    #[schemars(range(min = 1, max = 65536))]
    pub memory_gib: i32,
    /// An image with cloud-init and the Machine's version of Kubernetes.
    #[serde(rename = "imageID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub image_id: String,
    /// The size of the boot disk, which is deleted with the instance.
    #[serde(rename = "diskGiB")]
    #[schemars(range(min = 1, max = 4096))]
    pub disk_gib: i32,
    /// `network-ssd` by default.
    #[schemars(length(max = 50), pattern(ID))]
    pub disk_type: Option<String>,
    /// The default is the network's own group.
    #[serde(rename = "securityGroupIDs")]
    #[schemars(length(max = 5), inner(length(max = 50), pattern(ID)))]
    pub security_group_ids: Vec<String>,
    /// Gives it a public address. Otherwise its subnet needs a NAT gateway to reach an external load balancer.
    #[serde(rename = "publicIP")]
    pub public_ip: Option<bool>,
    /// The service account that it runs as, for a cloud controller manager or a registry.
    #[serde(rename = "serviceAccountID")]
    #[schemars(length(max = 50), pattern(ID))]
    pub service_account_id: Option<String>,
    /// Lets Pods reach the metadata service, and so read this VM's bootstrap data. It is refused for a control plane.
    pub pod_metadata_access: Option<bool>,
}
