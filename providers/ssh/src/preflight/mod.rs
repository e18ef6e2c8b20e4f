//! Whether a host is fit to be a Node: pure functions over what it has said about itself.
//!
//! A finding goes into the host's status, so its text names a threshold and never a number that drifts.

mod demand;
mod identity;
mod network;
mod resources;
mod software;
mod system;
#[cfg(test)]
mod tests;

use std::fmt;

pub use demand::Demand;
pub use network::{missing_family, virtual_ip};
use rudderpost_api::MetaExt;

use crate::api::{Check, Facts, Finding, SSHHost, Severity};
use crate::host::{Inspection, Marker};

/// In place of the fix of a `Change`, for a Machine that takes its host as it is.
pub const NOT_CHANGED: &str = "With installPolicy Never, that is left to you";

/// Another host of the namespace.
#[derive(Clone, Copy)]
pub struct Peer<'a> {
    pub host: &'a SSHHost,
    pub facts: &'a Facts,
}

impl<'a> Peer<'a> {
    /// With the facts in its status.
    pub fn of(host: &'a SSHHost) -> Option<Self> {
        Some(Self { host, facts: host.facts()? })
    }
}

/// All findings about a host, the most severe first. `peers` may include the host itself.
pub fn findings(host: &SSHHost, inspection: &Inspection, peers: &[Peer]) -> Vec<Finding> {
    let facts = &inspection.facts;
    let mut found = Vec::from_iter(foreign_kubernetes(&inspection.marker));
    found.extend(system::architecture(facts));
    found.extend(system::kernel(facts));
    found.extend(resources::cpus(facts));
    found.extend(resources::memory(facts));
    found.extend(identity::hostname(facts));
    let rivals = peers.iter().filter(|peer| peer.host.name() != host.name() && may_be_a_node(peer.host));
    found.extend(identity::duplicates(facts, &rivals.copied().collect::<Vec<_>>()));
    if let Some(system) = &inspection.system {
        found.extend(system::read_only(system));
        found.extend(software::programs(system));
        found.extend(software::modules(system));
        found.extend(software::containerd(system));
        found.extend(system::cgroups(system));
        found.extend(system::clock(system));
        found.extend(software::selinux(system));
        found.extend(resources::disk(system));
        found.extend(resources::swap(system));
        found.extend(network::firewall(system));
        found.extend(network::network_manager(system));
        found.extend(network::node_address(host, system));
        found.extend(network::default_routes(system));
        // Where Kubernetes runs, it has these ports.
        if inspection.is_unused() {
            found.extend(network::ports(system));
        }
    }
    // On a Node they have been made, or left out on request.
    found.retain(|finding| finding.severity != Severity::Change || inspection.is_unused());
    apply_waivers(host, found)
}

/// Applies the host's waivers, and puts the findings in order.
pub fn apply_waivers(host: &SSHHost, mut findings: Vec<Finding>) -> Vec<Finding> {
    for finding in &mut findings {
        if finding.check != Check::ForeignKubernetes && host.is_waived(finding.check) {
            if finding.severity == Severity::Change {
                finding.fix = "The check is waived, so that is left to you".into();
            }
            finding.severity = Severity::Waived;
        }
    }
    findings.sort_by_key(|finding| (finding.severity, finding.check));
    findings
}

/// The findings that keep such a machine off the host, in words, if there are any.
pub fn blocking_findings(findings: &[Finding], demand: &Demand) -> Option<String> {
    let describe = |finding: &Finding| match finding.severity {
        Severity::Change => format!("{:?}: {}. {NOT_CHANGED}", finding.check, finding.message),
        _ => finding.to_string(),
    };
    let text =
        findings.iter().filter(|finding| demand.is_blocked_by(finding)).map(describe).collect::<Vec<_>>().join(". ");
    (!text.is_empty()).then(|| format!("{text}. To accept a finding, add its check to the host's spec.waivedChecks"))
}

/// What is on the host that is not ours.
pub fn foreign_kubernetes(marker: &Marker) -> Option<Finding> {
    let (message, fix) = match marker {
        Marker::Occupied { evidence } => (
            format!(
                "the host has a Kubernetes installation that Rudderpost did not create ({evidence}), so the host is \
                 neither used nor wiped"
            ),
            "If nobody needs that installation, run `kubeadm reset` or its own uninstaller on the host, and remove \
             what is left",
        ),
        Marker::Foreign { holder } => (
            format!("the marker /var/lib/rudderpost/claim belongs to {holder}, so the host is neither used nor wiped"),
            "Check whether another SSHHost or management cluster has the same server",
        ),
        Marker::Clean | Marker::Released | Marker::Ours(_) => return None,
    };
    Some(finding(Check::ForeignKubernetes, Severity::Error, message, fix))
}

fn may_be_a_node(host: &SSHHost) -> bool {
    host.spec.claim.is_some() || !(host.is_deleting() || host.is_unclaimable())
}

fn finding(check: Check, severity: Severity, message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { check, severity, message: message.into(), fix: fix.into(), ..Default::default() }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}. {}", self.check, self.message, self.fix)
    }
}
