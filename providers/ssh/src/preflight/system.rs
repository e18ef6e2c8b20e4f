//! The operating system and its settings.

use super::finding;
use crate::api::Severity::{Error, Warning};
use crate::api::{Check, Facts, Finding};
use crate::host::SystemState;

/// kubeadm 1.32 refuses an older one.
const KERNEL: (u32, u32) = (4, 19);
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
    let is_old = (numbers.next()??, numbers.next()??) < KERNEL;
    let message = format!("the kernel {release} is older than {}.{}, so kubeadm may refuse it", KERNEL.0, KERNEL.1);
    is_old.then(|| finding(Check::OS, Warning, message, "Upgrade the kernel or the distribution"))
}

/// A host that has the programs already gets by without /opt.
pub fn read_only(system: &SystemState) -> Option<Finding> {
    let folders = Some(&system.read_only).filter(|folders| !folders.is_empty())?;
    let essential = folders.iter().any(|folder| ["/etc", "/var/lib"].contains(&folder.as_str()));
    let message = format!("Kubernetes cannot be installed in these read-only folders: {}", folders.join(", "));
    Some(finding(Check::OS, if essential { Error } else { Warning }, message, "Mount those folders read-write"))
}

pub fn programs(system: &SystemState) -> Vec<Finding> {
    let (optional, needed): (Vec<_>, Vec<_>) =
        system.missing_programs.iter().map(String::as_str).partition(|program| *program == "iptables");
    let mut found = Vec::new();
    if !needed.is_empty() {
        let fix = "Install coreutils (cp), iproute2 (ip, ss) and util-linux or mount (losetup, mount)";
        found.push(finding(Check::Programs, Error, format!("the host lacks {}", needed.join(", ")), fix));
    }
    if !optional.is_empty() {
        let message = "the host lacks iptables, which kubeadm 1.32 requires and CNI plugins such as portmap call";
        found.push(finding(Check::Programs, Warning, message, "Install iptables if you use either"));
    }
    found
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
    if system.cgroup_v1 {
        let fix = "Boot with systemd.unified_cgroup_hierarchy=1";
        found.push(finding(Check::Cgroups, Warning, "the host uses cgroup v1, which Kubernetes is phasing out", fix));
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

pub fn selinux(system: &SystemState) -> Option<Finding> {
    let message = "SELinux is enforcing, which can deny Pods access to the host's files";
    let fix = "Install container-selinux, or run `setenforce 0` and set SELINUX=permissive in /etc/selinux/config";
    system.selinux_enforcing.then(|| finding(Check::SELinux, Warning, message, fix))
}
