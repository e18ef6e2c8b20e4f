//! The provider's kinds. Their doc comments become the CRDs' descriptions, so they address users.

mod bastion;
mod cluster;
mod host;
mod machine;
pub mod reasons;

pub use bastion::*;
pub use cluster::*;
pub use host::*;
pub use machine::*;

rudderpost_api::conditioned!(SSHHost, SSHCluster, SSHMachine, SSHMachineTemplate);

/// On an SSHHost while it is claimed, and on the Secret that holds its credentials.
pub const CLAIM_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/claimed-host";
pub const MACHINE_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/ssh-machine";

/// On a claimed SSHHost: the Secret that has been given [`CLAIM_FINALIZER`] for it. No host is marked without it.
pub const HELD_CREDENTIALS: &str = "rudderpost.cluster.x-k8s.io/held-credentials";

/// On a provisioned SSHMachine: its Node carries its ProviderID.
pub const NODE_LINKED: &str = "NodeLinked";

/// Claim IDs name files on hosts.
const CLAIM_ID: &str = r"^[a-z0-9]{8,64}$";
