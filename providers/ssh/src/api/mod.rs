//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

mod bastion;
mod bmc;
mod cluster;
mod finding;
mod firewall;
mod host;
mod leftovers;
mod machine;
pub mod reasons;
mod remediation;
mod roll;
mod rules;

pub use bastion::*;
pub use bmc::*;
pub use cluster::*;
pub use finding::*;
pub use firewall::*;
pub use host::*;
pub use leftovers::*;
pub use machine::*;
pub use remediation::*;
pub use roll::*;

rudderpost_api::conditioned!(SSHHost, SSHCluster, SSHMachine, SSHMachineTemplate, SSHHostRoll, SSHRemediation);

/// On an SSHHost while it is claimed, and on the Secret that holds its credentials.
pub const CLAIM_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/claimed-host";
pub const MACHINE_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/ssh-machine";
pub const ROLL_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/ssh-host-roll";
pub const REMEDIATION_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/ssh-remediation";

/// On an SSHHost: the SSHHostRoll that is patching it. No machine claims it meanwhile, and no other roll visits it.
pub const VISITED_BY: &str = "rudderpost.cluster.x-k8s.io/visited-by";
/// On a released SSHHost: the control plane, MachineDeployment or MachineSet whose next Machine should take it.
pub const KEPT_FOR: &str = "rudderpost.cluster.x-k8s.io/kept-for";
/// On an SSHMachine: which of its SSHCluster's settings its host has been given.
pub const HOST_SETTINGS: &str = "rudderpost.cluster.x-k8s.io/host-settings";
/// On an SSHHost: each new value has the manager check the host at once.
pub const CHECK_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/check";

/// On a claimed SSHHost: the Secret that has been given [`CLAIM_FINALIZER`] for it. No host is marked without it.
pub const HELD_CREDENTIALS: &str = "rudderpost.cluster.x-k8s.io/held-credentials";

/// On a provisioned SSHMachine: its Node carries its ProviderID.
pub const NODE_LINKED: &str = "NodeLinked";

/// On an SSHMachine whose host has `spec.maintenance`: its Node is drained, and the host may be switched off.
pub const IN_MAINTENANCE: &str = "InMaintenance";

/// Claim IDs name files on hosts.
const CLAIM_ID: &str = r"^[a-z0-9]{8,64}$";

/// The ID of a host's request for maintenance, on its Machine.
pub const MAINTENANCE_REQUEST: &str = "maintenance";
