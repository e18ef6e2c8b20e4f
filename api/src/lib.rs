//! Custom resource types and the contracts between controllers. Nothing here does I/O.
//!
//! Doc comments on the types become the CRDs' descriptions and the reference pages, so they address users.

pub mod annotations;
pub mod bootstrap;
pub mod columns;
pub mod condition;
pub mod contract;
pub mod controlplane;
pub mod core;
pub mod crd;
#[doc(hidden)]
pub mod decoders;
pub mod finalizers;
pub mod labels;
pub mod local_volume;
pub mod meta;
mod model;
pub mod operation;
mod provider_id;
pub mod rollout;
pub mod secrets;
pub mod selector;
mod version;

pub use condition::{Condition, ConditionStatus, Conditioned};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub use macro_rules_attribute::apply;
pub use meta::MetaExt;
pub use provider_id::ProviderId;
pub use version::{InvalidVersion, KubernetesVersion};

/// The API groups of Cluster API.
pub mod group {
    pub const CORE: &str = "cluster.x-k8s.io";
    pub const ADDONS: &str = "addons.cluster.x-k8s.io";
    pub const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
    pub const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";
    pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";
    pub const STRETCH: &str = "stretch.cluster.x-k8s.io";
    /// Of the cloud providers, whose kinds have namesakes in upstream's.
    pub const CLOUDS: &str = "rudderpost.infrastructure.cluster.x-k8s.io";
}

/// The only API version that is served.
pub const API_VERSION: &str = "v1beta2";

/// The CRDs of every kind in this crate.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::without_rules_in(crd::of::<core::Cluster>(), &["topology"]),
        crd::moved_without_owner(crd::without_rules_in(crd::of::<core::ClusterClass>(), &["workers"])),
        crd::moved_without_owner(crd::of::<core::FleetUpgrade>()),
        crd::of::<core::MachinePool>(),
        crd::of::<core::Machine>(),
        crd::of::<core::MachineSet>(),
        crd::of::<core::MachineDeployment>(),
        crd::of::<core::MachineHealthCheck>(),
        crd::moved_without_owner(crd::of::<core::MachineDrainRule>()),
        crd::with_optional_spec(crd::of::<bootstrap::KubeadmConfig>()),
        crd::with_optional_spec(crd::of::<bootstrap::KubeadmConfigTemplate>()),
        crd::of::<controlplane::KubeadmControlPlane>(),
        crd::template_of(
            crd::of::<controlplane::KubeadmControlPlane>(),
            &["replicas", "version", "machineTemplate.spec.infrastructureRef", "machineTemplate.spec.readinessGates"],
        ),
    ]
}
