//! The reasons of the `Ready` condition. A host's problem has the same reason on the machine that it holds up.

// Progress of an SSHMachine.
pub const WAITING_FOR_MACHINE: &str = "WaitingForMachine";
pub const WAITING_FOR_CLUSTER: &str = "WaitingForCluster";
pub const WAITING_FOR_CLUSTER_INFRASTRUCTURE: &str = "WaitingForClusterInfrastructure";
pub const WAITING_FOR_BOOTSTRAP_DATA: &str = "WaitingForBootstrapData";
pub const WAITING_FOR_WORKLOAD_CLUSTER: &str = "WaitingForWorkloadCluster";
pub const CLAIMING_HOST: &str = "ClaimingHost";
pub const SENDING_FILES: &str = "SendingFiles";
pub const BOOTSTRAPPING: &str = "Bootstrapping";
pub const PROVISIONED: &str = "Provisioned";
pub const WAITING_FOR_NODE: &str = "WaitingForNode";
pub const CLEANING_HOST: &str = "CleaningHost";

// What holds an SSHMachine or SSHCluster up until the user acts.
pub const NO_HOST_AVAILABLE: &str = "NoHostAvailable";
pub const ENDPOINT_HOST_UNAVAILABLE: &str = "EndpointHostUnavailable";
pub const NODE_NAME_TAKEN: &str = "NodeNameTaken";
pub const PROVIDER_ID_MISMATCH: &str = "ProviderIDMismatch";
pub const ARTIFACT_UNAVAILABLE: &str = "ArtifactUnavailable";
pub const INVALID_NODE_SETTINGS: &str = "InvalidNodeSettings";
pub const VIRTUAL_IP_TAKEN: &str = "VirtualIPTaken";
pub const ENDPOINT_MISSING: &str = "EndpointMissing";

// How a bootstrap fails.
pub const INVALID_BOOTSTRAP_DATA: &str = "InvalidBootstrapData";
pub const BOOTSTRAP_FAILED: &str = "BootstrapFailed";
pub const INTERRUPTED: &str = "Interrupted";
pub const CLAIM_LOST: &str = "ClaimLost";

// A host without problems.
pub const CHECKING: &str = "Checking";
pub const AVAILABLE: &str = "Available";
pub const RESERVED: &str = "Reserved";
pub const UNCLAIMABLE: &str = "Unclaimable";
pub const HOLDS_LEFTOVERS: &str = "HoldsLeftovers";
pub const CLAIMED: &str = "Claimed";
pub const MAINTENANCE: &str = "Maintenance";

// A host's problems.
pub const HOST_UNREACHABLE: &str = "HostUnreachable";
pub const HOST_KEY_MISMATCH: &str = "HostKeyMismatch";
pub const INVALID_HOST_KEY: &str = "InvalidHostKey";
pub const INVALID_CREDENTIALS: &str = "InvalidCredentials";
pub const AUTHENTICATION_FAILED: &str = "AuthenticationFailed";
pub const SUDO_FAILED: &str = "SudoFailed";
pub const HOST_COMMAND_FAILED: &str = "HostCommandFailed";
pub const PREFLIGHT_FAILED: &str = "PreflightFailed";
pub const FOREIGN_KUBERNETES: &str = "ForeignKubernetes";
pub const FOREIGN_MARKER: &str = "ForeignMarker";
pub const CLEANING_FAILED: &str = "CleaningFailed";
pub const HOST_REINSTALLED: &str = "HostReinstalled";
pub const CLAIM_ORPHANED: &str = "ClaimOrphaned";

/// Whether a machine with this reason has failed to bootstrap, so that waiting longer cannot help.
pub fn is_failure(reason: &str) -> bool {
    [INVALID_BOOTSTRAP_DATA, BOOTSTRAP_FAILED, INTERRUPTED, CLAIM_LOST].contains(&reason)
}
