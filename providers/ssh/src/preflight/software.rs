//! Programs, kernel modules and policies. Most of what a host lacks of these is installed when it is claimed.

use std::collections::BTreeMap;

use rudderpost_releases::versions_where;

use super::finding;
use crate::api::Severity::{Change, Error, Warning};
use crate::api::{Check, Finding, PodNetwork};
use crate::host::SystemState;

/// The checks and the claim use these before anything can be installed.
const OWN_TOOLS: [&str; 3] = ["cp", "ip", "ss"];

fn to_install(check: Check, system: &SystemState, message: String) -> Finding {
    match system.has_package_manager {
        true => finding(check, Change, message, "Rudderpost installs the distribution's package"),
        false => finding(check, Warning, message, "Install it: the host has none of apt, dnf and zypper"),
    }
}

pub fn programs(system: &SystemState) -> Vec<Finding> {
    let (own, others): (Vec<_>, Vec<_>) =
        system.missing_programs.iter().map(String::as_str).partition(|it| OWN_TOOLS.contains(it));
    let mut found = Vec::new();
    if !own.is_empty() {
        let fix = "Install coreutils (cp) and iproute2 or iproute (ip, ss)";
        found.push(finding(Check::Programs, Error, format!("the host lacks {}", own.join(", ")), fix));
    }
    let mut by_versions = BTreeMap::<String, Vec<&str>>::new();
    for program in &others {
        let needing = versions_where(|release| release.programs.contains(program));
        needing.into_iter().for_each(|versions| by_versions.entry(versions).or_default().push(program));
    }
    for (versions, programs) in by_versions {
        let kubeadm = if versions == "*" { "kubeadm".into() } else { format!("kubeadm {versions}") };
        let message = format!("the host lacks {}, which {kubeadm} requires", programs.join(", "));
        found.push(Finding { kubernetes: Some(versions), ..to_install(Check::Programs, system, message) });
    }
    if others.contains(&"iptables") {
        found.push(to_install(
            Check::Programs,
            system,
            "the host lacks iptables, which CNI plugins call for hostPorts".into(),
        ));
    }
    found
}

pub fn modules(system: &SystemState) -> Option<Finding> {
    let module = system.missing_modules.first()?;
    let message = format!("the running kernel lacks the module {module}, without which Flannel does not start");
    Some(Finding { pod_network: Some(PodNetwork::Flannel), ..to_install(Check::KernelModules, system, message) })
}

pub fn containerd(system: &SystemState) -> Option<Finding> {
    let (major, minor) = system.containerd?;
    let versions = versions_where(|it| (major, minor) < (it.oldest_containerd.major, it.oldest_containerd.minor))?;
    let kubernetes = if versions == "*" { "Kubernetes".into() } else { format!("Kubernetes {versions}") };
    let message = format!("containerd {major}.{minor} is too old for {kubernetes}");
    let fix = "Rudderpost installs a newer one, and points containerd.service at it";
    Some(Finding { kubernetes: Some(versions), ..finding(Check::ContainerRuntime, Change, message, fix) })
}

pub fn selinux(system: &SystemState) -> Option<Finding> {
    let message = "SELinux is on and stays so, and its policy lacks container-selinux";
    system.lacks_container_policy.then(|| to_install(Check::SELinux, system, message.into()))
}
