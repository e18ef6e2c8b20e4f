//! The life of a virtual machine, on any cloud. A provider is an API client that implements [`Cloud`], and its settings.
//!
//! ```text
//! cluster controller   ownerID -> hold the Secret -> siteID -> endpoint, failure domains
//! machine controller   bootstrap data -> ownerID -> find -> create -> start -> providerID -> Node
//!                                                    '--> delete -> sweep
//! template controller  capacity
//! ```
//!
//! The `ownerID` is stored before the first call, and everything is created with its mark. So after a crash at any
//! point, whatever exists is found again, and nothing else is ever deleted.

// For `kinds!` in this crate's own tests.
#[cfg(test)]
extern crate self as rudderpost_vm;

pub mod api;
mod cloud;
mod cluster;
mod fault;
pub mod http;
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

pub use self::cloud::{Capacity, Cloud, Endpoint, Found, Front, Order, Parts, Progress, State, Survey, Task, Vm};
pub use self::cluster::CREDENTIALS_FINALIZER;
pub use self::fault::{Cause, Fault, Result};
pub use self::login::Login;
pub use self::machine::addresses::Range;
pub use self::owner::OwnerId;
pub use self::pending::PENDING;
pub use self::schema::crds;
pub use self::session::Credentials;

/// All that the binary needs of one cloud. Made in the cloud's own crate, it has the controllers compiled there.
pub struct Provider {
    pub crds: fn() -> Vec<schema::Crd>,
    pub group: fn() -> Group,
    /// The least that the controllers need in the management cluster.
    pub rules: fn() -> Vec<PolicyRule>,
}

impl Provider {
    pub const fn of<C: Cloud>() -> Self {
        Self { crds: crds::<C>, group: group::<C>, rules: rules::<C> }
    }
}

fn group<C: Cloud>() -> Group {
    let sessions = Arc::<session::Sessions<C>>::default();
    Group::new(C::NAME)
        .with(cluster::Clusters::new(sessions.clone()))
        .with(machine::Machines::new(sessions.clone()))
        .with(template::Templates::new(sessions))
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
