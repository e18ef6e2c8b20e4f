//! The life of a virtual machine, on any cloud. A provider is an API client that implements [`Cloud`], and its settings.
//!
//! ```text
//! cluster controller   ownerID -> finalizer on the Secret -> siteID -> endpoint, failure domains
//! machine controller   bootstrap data -> ownerID -> find -> create -> start -> providerID -> Node
//!                                                    '--> delete -> delete its ports and disks
//! template controller  capacity
//! ```
//!
//! The `ownerID` is stored before the first call, and everything is created with its mark. So after a crash at any
//! point, whatever exists is found again, and nothing else is ever deleted.

// For `kinds!` in this crate's own tests.
#[cfg(test)]
extern crate self as rudderpost_vm;

pub mod api;
mod blockers;
mod cloud;
mod cluster;
mod controller;
mod credentials;
mod fault;
pub mod http;
mod ip_range;
mod login;
mod machine;
mod metadata;
mod owner;
mod pending;
mod poll;
mod schema;
mod session;
mod template;
pub mod user_data;
pub mod xml;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Group, rbac};

pub use self::cloud::{
    Capacity, Cloud, ClusterState, DesiredEndpoint, DesiredVm, EndpointState, PortsAndDisks, Task, TaskState, Vm,
    VmLookup, VmState,
};
pub use self::cluster::CREDENTIALS_FINALIZER;
pub use self::credentials::Credentials;
pub use self::fault::{Cause, Fault, Result};
pub use self::ip_range::IpRange;
pub use self::login::TokenCache;
pub use self::owner::OwnerId;

/// All that the binary needs of one cloud. Made in the cloud's own crate, it has the controllers compiled there.
pub struct Provider {
    pub crds: fn() -> Vec<schema::Crd>,
    pub group: fn() -> Group,
    /// The least that the controllers need in the management cluster.
    pub rules: fn() -> Vec<PolicyRule>,
}

impl Provider {
    pub const fn of<C: Cloud>() -> Self {
        Self { crds: schema::crds::<C>, group: group::<C>, rules: rules::<C> }
    }
}

fn group<C: Cloud>() -> Group {
    let sessions = Arc::<session::Sessions<C>>::default();
    Group::new(C::NAME)
        .with(cluster::ClusterController::new(sessions.clone()))
        .with(machine::MachineController::new(sessions.clone()))
        .with(template::TemplateController::new(sessions))
}

fn rules<C: Cloud>() -> Vec<PolicyRule> {
    let own = [rbac::reconcile::<C::Cluster>(), rbac::reconcile::<C::Machine>()];
    let others = [
        rbac::read::<C::Template>(),
        rbac::write_status::<C::Template>(),
        rbac::read::<Machine>(),
        rbac::read_and::<Secret>(&["patch"]),
    ];
    rbac::common().into_iter().chain(own.into_iter().flatten()).chain(others).collect()
}
