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
mod descriptor;
mod fault;
pub mod http;
mod login;
mod machine;
mod metadata;
mod owner;
mod pending;
mod poll;
mod redact;
mod schema;
mod session;
mod template;
pub mod user_data;
pub mod xml;

pub use self::cloud::{Capacity, Cloud, Endpoint, Found, Front, Order, Parts, Progress, State, Survey, Task, Vm};
pub use self::cluster::CREDENTIALS_FINALIZER;
pub use self::descriptor::{ClusterTemplate, descriptor};
pub use self::fault::{Cause, Fault, Result};
pub use self::login::Login;
pub use self::machine::addresses::Range;
pub use self::owner::OwnerId;
pub use self::pending::PENDING;
pub use self::schema::crds;
pub use self::session::Credentials;
