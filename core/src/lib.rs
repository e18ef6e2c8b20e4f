//! The controllers of `cluster.x-k8s.io`. They know no provider: they reach infrastructure, bootstrap and
//! control-plane objects through the contract alone.
//!
//! ```text
//! ClusterClass, FleetUpgrade - - turns - -.
//!    .------------------------------------'
//! Cluster --> infrastructure cluster, control plane
//!    '--> MachineDeployment --> MachineSet --> Machine --> bootstrap config, infrastructure machine, Node
//!    '--> MachineHealthCheck - - verdicts - - -^
//!    '--> MachinePool --> bootstrap config, infrastructure pool
//! ```

mod class;
mod cluster;
mod creation;
mod delete_order;
#[cfg(test)]
mod fixtures;
mod fleet_upgrade;
pub mod forecast;
mod grants;
mod health_check;
mod machine;
mod machine_deployment;
mod machine_pool;
mod machine_set;
mod members;
mod node;
mod ownership;
mod provider;
mod remediation;
mod replicas;
#[cfg(test)]
mod simulation;
mod topology;
mod upgrade;

pub use creation::creation_blocker;
pub use fleet_upgrade::Subject as UpgradeSubject;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
pub use machine::NodeSync;
pub use members::Members;
use rudderpost_api::core::{
    Cluster, ClusterClass, FleetUpgrade, Machine, MachineDeployment, MachineDrainRule, MachineHealthCheck, MachinePool,
    MachineSet,
};
use rudderpost_api::group;
use rudderpost_runtime::{Group, rbac};

pub fn group(node_sync: NodeSync) -> Group {
    Group::new("core")
        .with(cluster::ClusterController::default())
        .with(class::ClassController::default())
        .with(fleet_upgrade::FleetUpgradeController::default())
        .with(machine_pool::MachinePoolController)
        .with(machine::MachineController { node_sync: node_sync.into() })
        .with(machine_set::MachineSetController)
        .with(machine_deployment::MachineDeploymentController)
        .with(health_check::HealthCheckController)
}

pub fn rules() -> Vec<PolicyRule> {
    let mut rules = Vec::from(rbac::common());
    rules.extend([
        rbac::resolve_references(),
        rbac::read_and::<Secret>(&["create", "patch"]),
        rbac::read_and::<Cluster>(&["patch"]),
        rbac::write_status::<Cluster>(),
        rbac::read_and::<Machine>(&["create", "patch", "delete"]),
        rbac::write_status::<Machine>(),
        rbac::read_and::<MachineSet>(&["create", "patch", "delete"]),
        rbac::write_status::<MachineSet>(),
        rbac::read_and::<MachinePool>(&["create", "patch", "delete"]),
        rbac::write_status::<MachinePool>(),
        rbac::read_and::<MachineHealthCheck>(&["create", "patch", "delete"]),
        rbac::write_status::<MachineHealthCheck>(),
        rbac::read_and::<MachineDeployment>(&["create", "patch", "delete"]),
        rbac::write_status::<MachineDeployment>(),
        rbac::read::<MachineDrainRule>(),
    ]);
    rules.extend([rbac::reconcile::<ClusterClass>(), rbac::reconcile::<FleetUpgrade>()].concat());
    // The contract promises these groups to providers whose kinds are not known here.
    let verbs = [rbac::READ, &["create", "patch", "delete"]].concat();
    let groups = [group::INFRASTRUCTURE, group::CLOUDS, group::BOOTSTRAP, group::CONTROL_PLANE];
    rules.extend(groups.map(|name| rbac::rule(name, &["*"], &verbs)));
    rules
}
