//! The operating system and its settings.

use super::finding;
use crate::api::Severity::{Error, Warning};
use crate::api::{Check, Facts, Finding};
use crate::host::SystemState;
use rudderpost_releases::{RELEASES, versions_where};

const CGROUP_CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];
/// Certificates are dated five minutes back, so beyond that a new one is not valid yet.
const CLOCK_ERROR_SECONDS: u64 = 300;
/// Leases, and with them leader election, last about as long.
const CLOCK_WARNING_SECONDS: u64 = 15;

pub fn architecture(facts: &Facts) -> Option<Finding> {
    let architecture = Some(facts.architecture.as_str()).filter(|it| !["amd64", "arm64"].contains(it))?;
    let message = format!("the architecture is {architecture}, and Kubernetes is installed only on amd64 and arm64");
    Some(finding(Check::Architecture, Error, message, "Install a 64-bit operating system for amd64 or arm64"))
}

pub fn kernel(facts: &Facts) -> Option<Finding> {
    let release = facts.kernel.as_deref()?;
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    let found = (numbers.next()??, numbers.next()??);
    let (major, minor) = RELEASES.iter().filter_map(|release| release.oldest_kernel).max()?;
    let versions = versions_where(|release| release.oldest_kernel.is_some_and(|oldest| found < oldest))?;
    let message = format!("the kernel {release} is older than {major}.{minor}, and kubeadm {versions} refuses it");
    Some(Finding {
        kubernetes: Some(versions),
        ..finding(Check::OS, Warning, message, "Upgrade the kernel or the distribution")
    })
}

/// A host that has the programs already gets by without /opt.
pub fn read_only(system: &SystemState) -> Option<Finding> {
    let folders = Some(&system.read_only).filter(|folders| !folders.is_empty())?;
    let essential = folders.iter().any(|folder| ["/etc", "/var/lib"].contains(&folder.as_str()));
    let message = format!("Kubernetes cannot be installed in these read-only folders: {}", folders.join(", "));
    Some(finding(Check::OS, if essential { Error } else { Warning }, message, "Mount those folders read-write"))
}

pub fn cgroups(system: &SystemState) -> Vec<Finding> {
    let is_missing = |name: &&str| !system.cgroup_controllers.iter().any(|present| present == name);
    let missing: Vec<_> = CGROUP_CONTROLLERS.into_iter().filter(is_missing).collect();
    let mut found = Vec::new();
    if let Some(first) = missing.first() {
        let message = format!("the kubelet needs cgroup controllers that are off: {}", missing.join(", "));
        let fix = format!("Boot without cgroup_disable, or with cgroup_enable={first} on the kernel's command line");
        found.push(finding(Check::Cgroups, Error, message, fix));
    }
    if let Some(versions) = versions_where(|release| !release.runs_on_cgroup_v1).filter(|_| system.cgroup_v1) {
        let message = format!(
            "the host uses cgroup v1, on which Kubernetes {versions} does not start and LimitedSwap does not work"
        );
        let fix = "Boot with systemd.unified_cgroup_hierarchy=1";
        found.push(Finding { kubernetes: Some(versions), ..finding(Check::Cgroups, Warning, message, fix) });
    }
    found
}

pub fn clock(system: &SystemState) -> Option<Finding> {
    let (severity, amount) = match system.clock_offset.unsigned_abs() {
        ..=CLOCK_WARNING_SECONDS => return None,
        seconds if seconds <= CLOCK_ERROR_SECONDS => (Warning, format!("{CLOCK_WARNING_SECONDS} seconds")),
        _ => (Error, format!("{} minutes", CLOCK_ERROR_SECONDS / 60)),
    };
    let direction = if system.clock_offset > 0 { "ahead of" } else { "behind" };
    let message =
        format!("the host's clock is more than {amount} {direction} the clock of the machine that checked it");
    Some(finding(Check::Clock, severity, message, "Run `timedatectl set-ntp true` on the machine whose clock is wrong"))
}
