//! The controllers, and the claim protocol between two of them.
//!
//! ```text
//!             SSHMachine controller                          SSHHost controller
//! claim    1. SSHMachine.spec.claim = random ID, host
//!          2. SSHHost.spec.claim = Held (compare-and-swap)
//!                                                         3. finalizer on the credentials
//!          4. marker on the host, if it is clean
//!          5. send files; start the run and follow it
//! release  6. SSHHost.spec.claim = Releasing
//!                                                         7. clean the host; the marker goes last
//!                                                         8. remove the claim, then the finalizers
//! ```

mod cluster;
mod endpoint;
#[cfg(test)]
mod fixtures;
pub mod forecast;
mod host;
mod machine;
mod nodes;
mod polling;
mod ready;
mod repair;
mod roll;
#[cfg(test)]
mod simulation;
mod template;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::core::Machine;
use rudderpost_api::group;
use rudderpost_runtime::{Group, rbac};

use self::polling::HostPoller;
use crate::api::{SSHCluster, SSHHost, SSHHostRoll, SSHMachine, SSHMachineTemplate, SSHRemediation};
use crate::install::ArtifactCache;

/// A pass can wait on a silent host for many seconds, so there must be room for many that do. Each SSH call takes a
/// thread, and the controllers together stay below tokio's limit of 512.
const HOSTS_AT_ONCE: usize = 200;

pub fn group(supply: ArtifactCache) -> Group {
    let checks = Arc::<HostPoller>::default();
    Group::new("ssh")
        .with(cluster::ClusterController)
        .with(template::TemplateController)
        .with(host::HostController::new(checks.clone()))
        .with(machine::MachineController::new(checks, supply))
        .with(roll::RollController::default())
        .with(repair::RepairController::default())
}

/// The least that the controllers need in the management cluster.
pub fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::reconcile::<SSHCluster>(),
        rbac::reconcile::<SSHHost>(),
        rbac::reconcile::<SSHMachine>(),
        rbac::reconcile::<SSHHostRoll>(),
        rbac::reconcile::<SSHRemediation>(),
    ];
    let others = [
        rbac::read::<SSHMachineTemplate>(),
        rbac::write_status::<SSHMachineTemplate>(),
        rbac::read_and::<Machine>(&["patch"]),
        rbac::rule(group::BOOTSTRAP, &["*"], rbac::READ),
        rbac::rule(group::CONTROL_PLANE, &["kubeadmcontrolplanes"], rbac::READ),
        rbac::resolve_references(),
        rbac::read_and::<Secret>(&["patch"]),
    ];
    rbac::common().into_iter().chain(own.into_iter().flatten()).chain(others).collect()
}
