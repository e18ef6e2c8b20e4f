//! The infrastructure provider for hosts that are reached over SSH.

pub mod api;
pub mod cloud_config;
pub mod host;
mod shell;
pub mod transport;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rudderpost_api::crd;

/// The CRDs of the provider's kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::of::<api::SSHHost>(),
        crd::with_optional_spec(crd::of::<api::SSHCluster>()),
        crd::with_optional_spec(crd::of::<api::SSHMachine>()),
        crd::of::<api::SSHMachineTemplate>(),
    ]
}
