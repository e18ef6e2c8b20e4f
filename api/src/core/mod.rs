//! The kinds of `cluster.x-k8s.io`.

pub mod class_patches;
pub mod class_variables;
mod cluster;
mod cluster_class;
mod fleet_upgrade;
mod machine;
mod machine_deployment;
mod machine_drain_rule;
mod machine_health_check;
mod machine_pool;
mod machine_set;
pub mod protection;
mod rules;
pub mod topology;

pub use cluster::*;
pub use cluster_class::*;
pub use fleet_upgrade::*;
pub use machine::*;
pub use machine_deployment::*;
pub use machine_drain_rule::*;
pub use machine_health_check::*;
pub use machine_pool::*;
pub use machine_set::*;

crate::conditioned!(Cluster, Machine, MachineSet, MachineDeployment, MachineHealthCheck);
crate::conditioned!(ClusterClass, MachinePool, FleetUpgrade);
