//! The core controllers against a provider that they have never heard of. The tests play that provider and the
//! kubelets, and the management API server doubles as the workload cluster.

mod lifecycle;
mod schemas;
pub mod world;
