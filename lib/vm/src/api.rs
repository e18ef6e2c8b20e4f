//! What the kinds of all clouds have in common. Doc comments become the CRDs' descriptions, so they address users.

use kube::core::object::HasSpec;
use rudderpost_api::columns::HasColumns;
use std::collections::BTreeMap;

use kube::CustomResourceExt;
use kube::core::object::HasStatus;
use rudderpost_api::core::MachineAddress;
use rudderpost_api::meta::{ApiEndpoint, DNS_SUBDOMAIN, FailureDomain};
use rudderpost_api::{Condition, Conditioned, ProviderId, apply, model, status};
use rudderpost_runtime::Object;

use crate::OwnerId;

const MAX_FAILURE_DOMAINS: usize = 100;

/// The reasons of a machine's `Ready` that say that its VM will not come, or has gone, unless the user acts.
pub mod reasons {
    pub const INSTANCE_FAILED: &str = "InstanceFailed";
    pub const INSTANCE_DELETED: &str = "InstanceDeleted";
    pub const INSTANCE_STOPPED: &str = "InstanceStopped";
    pub const MARK_LOST: &str = "MarkLost";
    pub const KUBELET_VERSION_MISMATCH: &str = "KubeletVersionMismatch";
}

/// A kind whose spec has a part that all clouds share, and one of its own.
pub trait Kind: Object + Conditioned + HasStatus + HasSpec<Spec: HasColumns> + CustomResourceExt {
    type Shared;
    type Own;

    fn shared(&self) -> &Self::Shared;
    fn shared_mut(&mut self) -> &mut Self::Shared;
    fn own(&self) -> &Self::Own;
}

#[apply(model)]
pub struct CloudAccess {
    /// The address of the cluster's API server. Immutable once set.
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// The Secret with the cloud's credentials. A finalizer keeps it until this cluster is deleted.
    pub credentials_ref: CredentialsRef,
    /// The CA certificates (PEM) that verify the cloud's API. Defaults to the Secret's `cacert`, then the system's CAs.
    #[schemars(length(min = 1, max = 65536))]
    pub ca_bundle: Option<String>,
    /// Instead of `caBundle`: the SHA-256 fingerprint of the only certificate to accept. Nothing else in it is checked.
    #[serde(rename = "certificateSHA256")]
    #[schemars(length(max = 95), pattern(r"^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$"))]
    pub certificate_sha256: Option<String>,
    /// Whether a cloud controller manager sets `spec.providerID` on each Node. If not, Rudderpost sets it.
    pub cloud_controller_manager: Option<bool>,
    /// Seconds between polls of each running VM. Defaults to 60. A retry waits at most five times this interval.
    #[schemars(range(min = 1, max = 3600))]
    pub poll_interval_seconds: Option<i32>,
    /// The ID that marks the cloud resources created for the endpoint. Set by the controller.
    #[serde(rename = "ownerID")]
    pub owner_id: Option<OwnerId>,
    /// The project, folder or server of the VMs. Set by the controller, which stops if the credentials point elsewhere.
    #[serde(rename = "siteID")]
    #[schemars(length(min = 1, max = 1024))]
    pub site_id: Option<String>,
}

/// A Secret in the same namespace.
#[apply(model)]
pub struct CredentialsRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

#[apply(model)]
pub struct MachineIdentity {
    /// The ID that marks the VM and the cloud resources created for it. Set by the controller.
    #[serde(rename = "ownerID")]
    pub owner_id: Option<OwnerId>,
    /// The ID that links the VM to its Node. Set by the controller once the VM is running.
    #[serde(rename = "providerID")]
    pub provider_id: Option<ProviderId>,
}

/// What the controller last observed.
#[apply(status)]
pub struct ClusterStatus {
    /// `Ready` is true when the control plane endpoint exists.
    pub conditions: Vec<Condition>,
    /// Whether Machines can be created.
    pub initialization: Option<Initialization>,
    /// The failure domains that Machines are spread across.
    #[schemars(length(max = 100))]
    pub failure_domains: Vec<FailureDomain>,
}

impl ClusterStatus {
    pub fn set_failure_domains(&mut self, names: &[String]) {
        let domain = |name| FailureDomain { name, control_plane: Some(true), ..Default::default() };
        self.failure_domains = names.iter().take(MAX_FAILURE_DOMAINS).cloned().map(domain).collect();
    }
}

/// The progress of the initial provisioning.
#[apply(model)]
pub struct Initialization {
    /// True once the infrastructure has been provisioned.
    pub provisioned: Option<bool>,
}

/// What the controller last observed.
#[apply(status)]
pub struct MachineStatus {
    /// `Ready` is true when the VM is running.
    pub conditions: Vec<Condition>,
    /// Whether the VM has been started at least once.
    pub initialization: Option<Initialization>,
    /// The VM's host name, and the addresses that the cloud reports.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The zone that the VM is in.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// The VM's state, as the cloud reports it.
    #[schemars(length(max = 256))]
    pub instance_state: Option<String>,
}

/// The Node that this template would produce. cluster-autoscaler reads it to scale up from zero.
#[apply(status)]
pub struct TemplateStatus {
    /// `Waiting` or `Stalled` says why `capacity` is not set.
    pub conditions: Vec<Condition>,
    /// `cpu`, `memory` and, where the disk's size is known, `ephemeral-storage`.
    pub capacity: BTreeMap<String, String>,
    /// The Node's operating system.
    pub node_info: Option<NodeInfo>,
}

/// The operating system of a Node created from this template.
#[apply(model)]
pub struct NodeInfo {
    /// Always `linux`.
    pub operating_system: Option<String>,
}

/// Declares a cloud's three kinds, from the types `ClusterSettings` and `MachineSettings` beside it. Each is given as
/// `Kind(SpecType, "Kind", "short name", "description")`.
#[macro_export]
macro_rules! kinds {
    (
        $cluster:ident($cluster_spec:ident, $($cluster_names:tt)*),
        $machine:ident($machine_spec:ident, $($machine_names:tt)*),
        $template:ident($template_spec:ident, $($template_names:tt)*) $(,)?
    ) => {
        $crate::kinds!(@kind $cluster_spec, "rudderpost_vm::api::ClusterStatus", $($cluster_names)* {
            #[columns(CLUSTER_LABEL, text("Endpoint", ".spec.controlPlaneEndpoint.host"), READY, AGE)]
            #[serde(flatten)]
            pub access: $crate::api::CloudAccess,
            #[serde(flatten)]
            pub settings: ClusterSettings,
        });
        $crate::kinds!(@kind $machine_spec, "rudderpost_vm::api::MachineStatus", $($machine_names)* {
            #[columns(CLUSTER_LABEL, text("State", ".status.instanceState"), READY, text("ProviderID", ".spec.providerID"), AGE)]
            #[serde(flatten)]
            pub identity: $crate::api::MachineIdentity,
            #[serde(flatten)]
            pub settings: MachineSettings,
        });
        $crate::kinds!(@kind $template_spec, "rudderpost_vm::api::TemplateStatus", $($template_names)* {
            #[columns(text("CPU", ".status.capacity.cpu"), text("Memory", ".status.capacity.memory"), AGE)]
            /// The metadata and spec of each machine created from this template.
            pub template: MachineTemplate,
        });

        #[rudderpost_api::apply(rudderpost_api::model)]
        pub struct MachineTemplate {
            /// Labels and annotations for each machine.
            pub metadata: Option<rudderpost_api::meta::TemplateMetadata>,
            /// The spec of each machine. Immutable: to change it, create a new template and refer to that.
            pub spec: MachineSettings,
        }

        $crate::kinds!(@parts $cluster, access: $crate::api::CloudAccess, ClusterSettings, settings);
        $crate::kinds!(@parts $machine, identity: $crate::api::MachineIdentity, MachineSettings, settings);
        $crate::kinds!(@parts $template, template: MachineTemplate, MachineSettings, template.spec);
        rudderpost_api::conditioned!($cluster, $machine, $template);
    };
    (@kind $spec:ident, $status:tt, $kind:tt, $short:tt, $doc:tt { #[$($columns:tt)*] $($fields:tt)* }) => {
        /// The desired state.
        #[rudderpost_api::apply(rudderpost_api::kind)]
        #[$($columns)*]
        #[kube(group = "rudderpost.infrastructure.cluster.x-k8s.io", kind = $kind)]
        #[kube(status = $status, shortname = $short, doc = $doc)]
        pub struct $spec { $($fields)* }
    };
    (@parts $kind:ident, $shared:ident: $shared_type:ty, $own_type:ty, $($own:ident).+) => {
        impl $crate::api::Kind for $kind {
            type Shared = $shared_type;
            type Own = $own_type;

            fn shared(&self) -> &Self::Shared {
                &self.spec.$shared
            }

            fn shared_mut(&mut self) -> &mut Self::Shared {
                &mut self.spec.$shared
            }

            fn own(&self) -> &Self::Own {
                &self.spec.$($own).+
            }
        }
    };
}
