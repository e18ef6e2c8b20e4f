//! The infrastructure provider for hosts that are reached over SSH.
//!
//! ```text
//! controllers --> cloud_config   bootstrap data to a script
//!      |--------> install        programs and images from the artifact source, and the steps that install them
//!      |--------> firewall       a cluster's ports, in firewalld or ufw
//!      |--------> preflight      facts to findings
//!      |--------> redfish        the power of a host, through its BMC
//!      |--------> host           inspect, mark, start, read the log, clean: scripts that run as root
//!                   '--> transport   SSH with pinned keys, deadlines and sudo
//! ```

pub mod adoption;
pub mod api;
pub mod cloud_config;
mod controllers;
pub mod descriptor;
pub mod etcd;
pub mod firewall;
pub mod host;
pub mod install;
pub mod preflight;
pub mod redfish;
mod shell;
pub mod stored;
pub mod transport;

pub use controllers::{forecast, group, rules};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rudderpost_api::crd;

/// The CRDs of the provider's kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::moved_without_owner(crd::of::<api::SSHHost>()),
        crd::with_optional_spec(crd::of::<api::SSHCluster>()),
        crd::template_of(crd::of::<api::SSHCluster>(), &[]),
        crd::with_optional_spec(crd::of::<api::SSHMachine>()),
        crd::of::<api::SSHMachineTemplate>(),
        crd::of::<api::SSHHostRoll>(),
        crd::with_optional_spec(crd::of::<api::SSHRemediation>()),
        crd::of::<api::SSHRemediationTemplate>(),
    ]
}
