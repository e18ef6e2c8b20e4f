//! What one Machine asks of a host, and so which findings concern it.

use rudderpost_api::KubernetesVersion;

use crate::api::{Check, Finding, IpFamily, PodNetwork, Severity, SwapPolicy};

/// The default is a worker of which nothing is known, which only an `Error` keeps off a host.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub control_plane: bool,
    pub version: Option<KubernetesVersion>,
    pub pod_network: Option<PodNetwork>,
    /// That of the API server's Service, at which the Pod network's own Pods call it from the host's network.
    pub service_family: Option<IpFamily>,
    /// Nothing is installed or changed for it.
    pub takes_host_as_it_is: bool,
    pub swap: SwapPolicy,
}

impl Demand {
    /// Whether the finding says that this version, network or use of swap cannot run on the host as it is.
    fn is_named_by(&self, finding: &Finding) -> bool {
        let has_version = |range: &str| range == "*" || self.version.as_ref().is_some_and(|it| it.is_in(range));
        let is_cgroup_v1 = finding.check == Check::Cgroups && finding.kubernetes.is_some();
        finding.kubernetes.as_deref().is_some_and(has_version)
            || (is_cgroup_v1 && self.swap == SwapPolicy::LimitedSwap)
            || (finding.pod_network.is_some() && finding.pod_network == self.pod_network)
            || (finding.service_family.is_some() && finding.service_family == self.service_family)
    }

    /// False if the finding is only about other versions or networks, or about swap that stays on.
    pub fn is_concerned_by(&self, finding: &Finding) -> bool {
        let is_general =
            finding.kubernetes.is_none() && finding.pod_network.is_none() && finding.service_family.is_none();
        (is_general || self.is_named_by(finding)) && !(finding.check == Check::Swap && self.swap != SwapPolicy::TurnOff)
    }

    pub fn is_blocked_by(&self, finding: &Finding) -> bool {
        let is_obstacle = self.is_named_by(finding) && self.is_concerned_by(finding);
        match finding.severity {
            Severity::Warning => is_obstacle,
            // An older containerd is without support, but works.
            Severity::Change => is_obstacle && self.takes_host_as_it_is && finding.check != Check::ContainerRuntime,
            other => other.blocks(self.control_plane),
        }
    }
}
