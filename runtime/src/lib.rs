//! The controller framework: caches, writes, pause, conditions, leases and metrics.
//!
//! ```text
//!            watches                 observe           plan               apply
//! API server -------> one cache per ---------> Snapshot ----> Plan<Action> -----> Writer --> API server
//!                     kind (View)                (pure)                             |
//!                          ^------------------- each reply -------------------------'
//! ```
//!
//! A controller implements [`Controller`] and nothing else: an object is woken whenever anything that its last pass
//! read through the [`View`] changes, and finalizers, pausing, status, Events, retries and metrics are done here.

mod backend;
mod cache;
mod change;
mod client;
pub mod conditions;
mod controller;
mod error;
pub mod index;
pub mod lease;
pub mod logging;
mod memo;
pub mod metadata;
mod metrics;
mod process;
pub mod rbac;
mod reader;
pub mod rehearsal;
pub mod retry;
mod server;
mod shard;
#[cfg(feature = "simulation")]
pub mod simulation;
mod slow_work;
mod view;
mod workload;
mod writer;

pub use cache::{Readers, Waker};
pub use change::{Change, DryRun, NewObject, Target};
pub use client::{client, dynamic_api};
pub use controller::{Blocker, Controller, Event, Outcome, Plan};
pub use error::{Error, Result, explain, root_cause};
use k8s_openapi::api::core::v1::Secret;
pub use memo::Memo;
pub use metrics::{Gauge, Samples};
pub use process::{Group, Manager, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use server::Account;
pub use shard::Shard;
pub use slow_work::free_worker_if_slow;
pub use view::View;
pub use workload::{Connection, Credentials, Workload, client_for, epoch, ownership};
pub use writer::{Created, Writer};

/// An API object whose kind is known when compiling.
pub trait Object:
    kube::Resource<DynamicType = ()> + Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: kube::Resource<DynamicType = ()> + Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

/// The bytes under one key of a Secret.
pub fn secret_value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// The text under one key of a Secret, without the line break that one made from a file usually ends in.
pub fn secret_text<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    Some(str::from_utf8(secret_value(secret, key)?).ok()?.trim_end_matches(['\r', '\n']))
}
