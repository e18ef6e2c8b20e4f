//! What the kinds of all clouds have in common. Doc comments become the CRDs' descriptions, so they address users.

use std::collections::BTreeMap;

use kube::CustomResourceExt;
use kube::core::object::HasStatus;
use rudderpost_api::core::MachineAddress;
use rudderpost_api::meta::{ApiEndpoint, DNS_SUBDOMAIN, FailureDomain};
use rudderpost_api::{Condition, Conditioned, ProviderId, apply, model};
use rudderpost_runtime::Object;

use crate::OwnerId;

/// The reasons of a machine's `Ready` that say that its VM will not come, or has gone, unless the user acts.
pub mod reasons {
    pub const INSTANCE_FAILED: &str = "InstanceFailed";
    pub const INSTANCE_DELETED: &str = "InstanceDeleted";
    pub const INSTANCE_STOPPED: &str = "InstanceStopped";
    pub const MARK_LOST: &str = "MarkLost";
    pub const KUBELET_VERSION_MISMATCH: &str = "KubeletVersionMismatch";
}

/// A kind whose spec has a part that all clouds share, and one of its own.
pub trait Kind: Object + Conditioned + HasStatus + CustomResourceExt {
    type Shared;
    type Own;

    fn shared(&self) -> &Self::Shared;
    fn shared_mut(&mut self) -> &mut Self::Shared;
    fn own(&self) -> &Self::Own;
}

#[apply(model)]
pub struct Access {
    /// Where the cluster's API server is reached. It cannot change.
    pub control_plane_endpoint: Option<ApiEndpoint>,
    /// The Secret with the cloud's credentials. It cannot be deleted before the cluster.
    pub credentials_ref: CredentialsRef,
    /// The authorities, as PEM, that the cloud's certificates must come from. The default is the system's.
    #[schemars(length(min = 1, max = 65536))]
    pub ca_bundle: Option<String>,
    /// Or the SHA-256 fingerprint of the one certificate to accept, whatever its issuer, names and dates.
    #[serde(rename = "certificateSHA256")]
    #[schemars(length(max = 95), pattern(r"^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$"))]
    pub certificate_sha256: Option<String>,
    /// Whether a cloud controller manager writes each Node's ProviderID. Otherwise Rudderpost does.
    pub cloud_controller_manager: Option<bool>,
    /// How often the cloud is asked about each running VM; 60 by default. No retry waits more than five times as long.
    #[schemars(range(min = 1, max = 3600))]
    pub poll_interval_seconds: Option<i32>,
    /// Marks what is created for the endpoint. The controller writes it.
    #[serde(rename = "ownerID")]
    pub owner_id: Option<OwnerId>,
    /// Where the credentials have led. The controller writes it, and does nothing while they lead elsewhere.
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
pub struct Identity {
    /// Marks the VM, and whatever is created for it. The controller writes it.
    #[serde(rename = "ownerID")]
    pub owner_id: Option<OwnerId>,
    /// The controller writes it once the VM runs.
    #[serde(rename = "providerID")]
    pub provider_id: Option<ProviderId>,
}

/// What the controller last observed.
#[apply(model)]
pub struct ClusterStatus {
    /// `Ready` says whether the endpoint exists.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// Whether Machines can be created.
    pub initialization: Option<Initialization>,
    /// The zones among which Machines are spread.
    #[schemars(length(max = 100))]
    pub failure_domains: Vec<FailureDomain>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The first provisioning.
#[apply(model)]
pub struct Initialization {
    /// The provider has done its part.
    pub provisioned: Option<bool>,
}

/// What the controller last observed.
#[apply(model)]
pub struct MachineStatus {
    /// `Ready` says whether the VM runs.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// Whether the VM has run.
    pub initialization: Option<Initialization>,
    /// Its host name, and the addresses that the cloud reports.
    #[schemars(length(max = 256))]
    pub addresses: Vec<MachineAddress>,
    /// The zone that it is in.
    #[schemars(length(min = 1, max = 256))]
    pub failure_domain: Option<String>,
    /// Its state, in the cloud's own word.
    #[schemars(length(max = 256))]
    pub instance_state: Option<String>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// What a Node from this template would be like, so that cluster-autoscaler can grow a group that has none.
#[apply(model)]
pub struct TemplateStatus {
    /// `Waiting` or `Stalled` says why there is no capacity.
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// `cpu`, `memory` and, where the disk's size is known, `ephemeral-storage`.
    pub capacity: BTreeMap<String, String>,
    /// Its system.
    pub node_info: Option<NodeInfo>,
    /// The generation of the spec that this status reflects.
    #[schemars(range(min = 1))]
    pub observed_generation: Option<i64>,
}

/// The system of a future Node.
#[apply(model)]
pub struct NodeInfo {
    /// Always `linux`.
    pub operating_system: Option<String>,
}

/// Declares a cloud's three kinds, from the types `Site` and `Settings` beside it. Each is given as
/// `Kind(SpecType, "Kind", "short name", "description")`.
#[macro_export]
macro_rules! kinds {
    (
        $cluster:ident($cluster_spec:ident, $($cluster_names:tt)*),
        $machine:ident($machine_spec:ident, $($machine_names:tt)*),
        $template:ident($template_spec:ident, $($template_names:tt)*) $(,)?
    ) => {
        $crate::kinds!(@kind $cluster_spec, "rudderpost_vm::api::ClusterStatus", $($cluster_names)* {
            #[serde(flatten)]
            pub access: $crate::api::Access,
            #[serde(flatten)]
            pub site: Site,
        });
        $crate::kinds!(@kind $machine_spec, "rudderpost_vm::api::MachineStatus", $($machine_names)* {
            #[serde(flatten)]
            pub identity: $crate::api::Identity,
            #[serde(flatten)]
            pub settings: Settings,
        });
        $crate::kinds!(@kind $template_spec, "rudderpost_vm::api::TemplateStatus", $($template_names)* {
            /// What each machine starts as.
            pub template: MachineTemplate,
        });

        #[rudderpost_api::apply(rudderpost_api::model)]
        pub struct MachineTemplate {
            /// Labels and annotations for each machine.
            pub metadata: Option<rudderpost_api::meta::TemplateMetadata>,
            /// The spec of each machine. It cannot change: create another template and refer to that.
            #[x_kube(validation = Rule::new("self == oldSelf")
                .message("a template's spec cannot change; create another template and refer to that"))]
            pub spec: Settings,
        }

        $crate::kinds!(@parts $cluster, access: $crate::api::Access, Site, site);
        $crate::kinds!(@parts $machine, identity: $crate::api::Identity, Settings, settings);
        $crate::kinds!(@parts $template, template: MachineTemplate, Settings, template.spec);
        rudderpost_api::conditioned!($cluster, $machine, $template);
    };
    (@kind $spec:ident, $status:tt, $kind:tt, $short:tt, $doc:tt { $($fields:tt)* }) => {
        /// What is wanted.
        #[rudderpost_api::apply(rudderpost_api::model)]
        #[derive(kube::CustomResource)]
        #[kube(group = "rudderpost.infrastructure.cluster.x-k8s.io", version = "v1beta2", kind = $kind, namespaced)]
        #[kube(status = $status, shortname = $short, doc = $doc, derive = "Default", derive = "PartialEq")]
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
