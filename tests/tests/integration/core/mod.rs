//! The core controllers against a provider that they have never heard of. The tests play that provider and the
//! kubelets, and the management API server doubles as the workload cluster.

mod drain;
mod health;
mod lifecycle;
mod local_data;
mod scaling;
mod schemas;
pub mod world;
