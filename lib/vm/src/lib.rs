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
mod descriptor;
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

pub use self::cloud::{
    Capacity, Cloud, ClusterState, DesiredEndpoint, DesiredVm, EndpointState, PortsAndDisks, Task, TaskState, Vm,
    VmLookup, VmState,
};
pub use self::cluster::CREDENTIALS_FINALIZER;
pub use self::credentials::Credentials;
pub use self::descriptor::{ClusterTemplate, descriptor};
pub use self::fault::{Cause, Fault, Result};
pub use self::ip_range::IpRange;
pub use self::login::TokenCache;
pub use self::owner::OwnerId;
