use rudderpost_api::{apply, choice, model};

use super::PodNetwork;

/// What a preflight check found on a host.
#[apply(model)]
pub struct Finding {
    /// The check's name, as `spec.waivedChecks` takes it.
    pub check: Check,
    /// `Error` prevents every claim of the host. `ControlPlaneError` prevents claims by control-plane Machines.
    /// `Change` is something that Rudderpost changes on the host when a Machine claims it. `Warning` prevents only
    /// the claims that `kubernetes`, `podNetwork` or `serviceFamily` names, and `Waived` prevents none.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// What to do about it, or for a `Change`, what Rudderpost does.
    pub fix: String,
    /// The Kubernetes versions that cannot run on the host as it is, such as `>=1.35`.
    pub kubernetes: Option<String>,
    /// The Pod network that cannot run on the host as it is.
    pub pod_network: Option<PodNetwork>,
    /// The family of Service addresses that the host cannot reach. It concerns the clusters whose first Service range
    /// is of that family, and whose SSHCluster names a `podNetwork`.
    pub service_family: Option<IpFamily>,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum IpFamily {
    #[default]
    IPv4,
    IPv6,
}

impl IpFamily {
    /// Of an address or a range.
    pub fn of(text: &str) -> Self {
        if text.contains(':') { Self::IPv6 } else { Self::IPv4 }
    }
}

#[apply(choice)]
pub enum Check {
    #[default]
    ForeignKubernetes,
    OS,
    Architecture,
    Programs,
    CPU,
    Memory,
    Disk,
    Swap,
    Cgroups,
    Clock,
    Ports,
    SELinux,
    Firewall,
    NodeAddress,
    Hostname,
    DuplicateHostname,
    DuplicateMachineID,
    VirtualIP,
    KernelModules,
    ContainerRuntime,
    NetworkManager,
    DefaultRoute,
}

#[apply(choice)]
pub enum Severity {
    #[default]
    Error,
    ControlPlaneError,
    Warning,
    Change,
    Waived,
}

impl Severity {
    /// Whether it keeps every machine of this role from claiming the host.
    pub fn blocks(self, control_plane: bool) -> bool {
        self == Self::Error || (control_plane && self == Self::ControlPlaneError)
    }
}
