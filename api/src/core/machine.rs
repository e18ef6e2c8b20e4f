use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::rules;
use crate::condition::Gate;
use crate::meta::{DNS_SUBDOMAIN, ObjectRef};
use crate::{Condition, KubernetesVersion, MetaExt, ProviderId, apply, choice, kind, labels, model, status};

/// Keeps Pods off a new worker until its Machine's labels have reached it.
pub const UNINITIALIZED_TAINT: &str = "node.cluster.x-k8s.io/uninitialized";

/// Steers Pods away from a Node that a rollout is going to replace.
pub const OUTDATED_TAINT: &str = "node.cluster.x-k8s.io/outdated-revision";

/// The reason of a Machine's `Deleting` condition once it is drained, while a pre-terminate hook holds it.
pub const WAITING_FOR_PRE_TERMINATE_HOOK: &str = "WaitingForPreTerminateHook";
/// The reason of a Machine's `Deleting` condition once its drain and hooks are over, and its server may go.
pub const WAITING_FOR_INFRASTRUCTURE_DELETION: &str = "WaitingForInfrastructureDeletion";

/// The desired state of the Machine.
#[apply(kind)]
#[columns(
    CLUSTER,
    text("Node Name", ".status.nodeRef.name"),
    wide(text("Provider ID", ".spec.providerID")),
    READY,
    AVAILABLE,
    text("Up-to-date", r#".status.conditions[?(@.type=="UpToDate")].status"#),
    wide(PAUSED),
    PHASE,
    wide(WAITING_REASON),
    AGE,
    text("Version", ".spec.version")
)]
#[kube(group = "cluster.x-k8s.io", kind = "Machine", shortname = "ma", status = "MachineStatus")]
#[kube(doc = "One server that becomes one Node. Its bootstrap data says what to run, and its infrastructure machine \
    says where.")]
pub struct MachineSpec {
    /// The Cluster that the Machine belongs to. It cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[x_kube(validation = rules::fixed_cluster_name())]
    pub cluster_name: String,
    /// Where the data that turns the server into a Node comes from.
    pub bootstrap: Bootstrap,
    /// The object that provides the server, such as an SSHMachine. In a template: the template for that object.
    pub infrastructure_ref: ObjectRef,
    /// The Kubernetes version, such as `v1.34.3`.
    pub version: Option<KubernetesVersion>,
    /// Copied from the infrastructure machine. The Node with the same value belongs to this Machine.
    #[serde(rename = "providerID")]
    pub provider_id: Option<ProviderId>,
    /// The failure domain to place the Machine in.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// How many seconds the Machine must stay ready before it counts as available. The default is 0.
    #[schemars(range(min = 0))]
    pub min_ready_seconds: Option<i32>,
    /// Further conditions of the Machine that its `Ready` condition depends on.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["conditionType".into()]))]
    pub readiness_gates: Vec<Gate>,
    /// Time limits for the steps of deleting the Machine.
    pub deletion: Option<MachineDeletion>,
    /// Taints to put on the Node.
    #[schemars(length(min = 1, max = 64))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["key".into(), "effect".into()]))]
    #[x_kube(validation = MachineTaint::no_reserved_keys())]
    pub taints: Vec<MachineTaint>,
}

/// The source of a Machine's bootstrap data.
#[apply(model)]
#[x_kube(validation = Rule::new("has(self.configRef) || has(self.dataSecretName)")
    .message("set bootstrap.configRef, or bootstrap.dataSecretName to bring your own data"))]
pub struct Bootstrap {
    /// The object that makes the data, such as a KubeadmConfig. In a template: the template for that object.
    pub config_ref: Option<ObjectRef>,
    /// The Secret whose `value` key holds the data. Nothing is provisioned until it is set. It is copied once from
    /// the object in `configRef`, or you set it yourself.
    #[schemars(length(min = 0, max = 253))]
    pub data_secret_name: Option<String>,
}

impl Bootstrap {
    /// The name of the bootstrap data. The schema allows an empty one, which means that there is none.
    pub fn data(&self) -> Option<&str> {
        self.data_secret_name.as_deref().filter(|name| !name.is_empty())
    }
}

/// Time limits for deleting a Machine.
#[apply(model)]
pub struct MachineDeletion {
    /// How many seconds to spend draining the Node. 0 or unset means no limit.
    #[schemars(range(min = 0))]
    pub node_drain_timeout_seconds: Option<i32>,
    /// How many seconds to wait for the Node's volumes to detach. 0 or unset means no limit.
    #[schemars(range(min = 0))]
    pub node_volume_detach_timeout_seconds: Option<i32>,
    /// For how many seconds to retry deleting the Node. The default is 10; 0 means no limit.
    #[schemars(range(min = 0))]
    pub node_deletion_timeout_seconds: Option<i32>,
}

/// A taint for a Machine's Node.
#[apply(model)]
pub struct MachineTaint {
    /// The taint's key.
    #[schemars(length(min = 1, max = 317))]
    #[schemars(pattern(
        r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$"
    ))]
    pub key: String,
    /// The taint's value.
    #[schemars(length(min = 1, max = 63), pattern(r"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$"))]
    pub value: Option<String>,
    /// What happens to Pods that do not tolerate it.
    pub effect: TaintEffect,
    /// `Always` keeps the taint on the Node; `OnInitialization` sets it once and lets others remove it.
    pub propagation: TaintPropagation,
}

impl MachineTaint {
    /// The rule for a list of taints: keys that Kubernetes or the controllers manage are refused.
    pub fn no_reserved_keys() -> kube::core::Rule {
        kube::core::Rule::new(
            "self.all(taint, taint.key == 'node.kubernetes.io/out-of-service' || \
             !(taint.key.startsWith('node.kubernetes.io/') || taint.key.startsWith('node.cloudprovider.kubernetes.io/') || \
             taint.key in ['node.cluster.x-k8s.io/uninitialized', 'node.cluster.x-k8s.io/outdated-revision', \
             'node-role.kubernetes.io/master']))",
        )
        .message("Kubernetes or Cluster API manages a taint with one of these keys; use a key under your own domain")
    }
}

#[apply(choice)]
pub enum TaintEffect {
    #[default]
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[apply(choice)]
pub enum TaintPropagation {
    #[default]
    Always,
    OnInitialization,
}

/// What the controllers last observed.
#[apply(status)]
pub struct MachineStatus {
    /// `Ready` sums up the Machine; `Waiting` or `Stalled` says why it makes no progress.
    pub conditions: Vec<Condition>,
    /// The completed steps of the initial provisioning. They never revert.
    pub initialization: Option<MachineInitialization>,
    /// The Machine's Node in the workload cluster.
    pub node_ref: Option<NodeRef>,
    /// What that Node reports about itself.
    pub node_info: Option<NodeInfo>,
    /// When `phase` last changed.
    pub last_updated: Option<Time>,
    /// The server's addresses, from the infrastructure machine.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The failure domain that the server is really in.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// `Pending` until there is bootstrap data, `Provisioning` until there is a ProviderID, `Provisioned` until there
    /// is a Node, then `Running`, whatever the Node's health, and `Updating` during an update in place.
    pub phase: Option<MachinePhase>,
    /// When the certificates of a control-plane Machine expire.
    pub certificates_expiry_date: Option<Time>,
    /// When the steps of the deletion began.
    pub deletion: Option<MachineDeletionStatus>,
}

/// The steps of a Machine's first start.
#[apply(model)]
pub struct MachineInitialization {
    /// The infrastructure provider has reported the server as provisioned, with a ProviderID.
    pub infrastructure_provisioned: Option<bool>,
    /// The bootstrap data exists.
    pub bootstrap_data_secret_created: Option<bool>,
}

/// A Node.
#[apply(model)]
pub struct NodeRef {
    /// The Node's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

/// The system information that a Node reports.
#[apply(model)]
pub struct NodeInfo {
    /// The content of `/etc/machine-id`.
    #[serde(rename = "machineID")]
    pub machine_id: String,
    /// The firmware's identifier for the hardware.
    #[serde(rename = "systemUUID")]
    pub system_uuid: String,
    /// Differs after each boot.
    #[serde(rename = "bootID")]
    pub boot_id: String,
    /// The running kernel's release.
    pub kernel_version: String,
    /// The distribution's name and release.
    pub os_image: String,
    /// The container runtime's name and version.
    pub container_runtime_version: String,
    /// The version that the kubelet reports.
    pub kubelet_version: String,
    /// Empty with current kubelets.
    pub kube_proxy_version: String,
    /// Such as `linux`.
    pub operating_system: String,
    /// Such as `amd64`.
    pub architecture: String,
    /// The Node's swap space.
    pub swap: Option<NodeSwap>,
}

/// Swap space.
#[apply(model)]
pub struct NodeSwap {
    /// Its size in bytes.
    pub capacity: Option<i64>,
}

/// One address of a server.
#[apply(model)]
pub struct MachineAddress {
    /// The type of address.
    #[serde(rename = "type")]
    pub type_: AddressType,
    /// The IP address or name.
    #[schemars(length(min = 1, max = 256))]
    pub address: String,
}

#[apply(choice)]
pub enum AddressType {
    #[default]
    Hostname,
    ExternalIP,
    InternalIP,
    ExternalDNS,
    InternalDNS,
}

#[apply(choice)]
pub enum MachinePhase {
    #[default]
    Pending,
    Provisioning,
    Provisioned,
    Running,
    Updating,
    Deleting,
    Deleted,
    Failed,
    Unknown,
}

/// The start of each step of a deletion.
#[apply(model)]
pub struct MachineDeletionStatus {
    /// When the wait for pre-drain hooks began.
    pub wait_for_pre_drain_hook_start_time: Option<Time>,
    /// When the drain began.
    pub node_drain_start_time: Option<Time>,
    /// When the wait for volumes to detach began.
    pub wait_for_node_volume_detach_start_time: Option<Time>,
    /// When the wait for pre-terminate hooks began.
    pub wait_for_pre_terminate_hook_start_time: Option<Time>,
    /// When the first attempt to delete the Node was made.
    pub node_deletion_start_time: Option<Time>,
}

impl Machine {
    pub fn is_control_plane(&self) -> bool {
        self.label(labels::CONTROL_PLANE).is_some()
    }

    pub fn node_name(&self) -> Option<&str> {
        Some(&self.status.as_ref()?.node_ref.as_ref()?.name)
    }

    /// The addresses at which its peers reach it.
    pub fn internal_addresses(&self) -> impl Iterator<Item = &str> {
        let all = self.status.iter().flat_map(|status| &status.addresses);
        all.filter(|it| it.type_ == AddressType::InternalIP).map(|it| it.address.as_str())
    }

    /// Whether this is one of its addresses or names.
    pub fn has_address(&self, host: &str) -> bool {
        let mut all = self.status.iter().flat_map(|status| &status.addresses);
        all.any(|it| it.address.eq_ignore_ascii_case(host))
    }

    /// The version that the Node's kubelet reports.
    pub fn kubelet_version(&self) -> Option<KubernetesVersion> {
        self.status.as_ref()?.node_info.as_ref()?.kubelet_version.parse().ok()
    }

    pub fn infrastructure_provisioned(&self) -> bool {
        let initialization = self.status.as_ref().and_then(|status| status.initialization.as_ref());
        initialization.is_some_and(|done| done.infrastructure_provisioned == Some(true))
    }
}
