//! The operating system and its settings.

use super::finding;
use crate::api::Severity::{Error, Warning};
use crate::api::{Check, Facts, Finding};
use crate::host::Vitals;

/// kubeadm 1.32 refuses an older one.
const KERNEL: (u32, u32) = (4, 19);
const CGROUP_CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];
/// Certificates are dated five minutes back, so beyond that a new one is not valid yet.
const CLOCK_ERROR_SECONDS: u64 = 300;
/// Leases, and with them leader election, last about as long.
const CLOCK_WARNING_SECONDS: u64 = 15;

pub fn architecture(facts: &Facts) -> Option<Finding> {
    let architecture = Some(facts.architecture.as_str()).filter(|it| !["amd64", "arm64"].contains(it))?;
    let message = format!("it is {architecture}, and Kubernetes is installed only on amd64 and arm64");
    Some(finding(Check::Architecture, Error, message, "Install a 64-bit system for one of those"))
}

pub fn kernel(facts: &Facts) -> Option<Finding> {
    let release = facts.kernel.as_deref()?;
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    let is_old = (numbers.next()??, numbers.next()??) < KERNEL;
    let message = format!("its kernel {release} is older than {}.{}, so kubeadm may refuse it", KERNEL.0, KERNEL.1);
    is_old.then(|| finding(Check::OS, Warning, message, "Upgrade the kernel or the distribution"))
}

/// A host that has the programs already gets by without /opt.
pub fn read_only(vitals: &Vitals) -> Option<Finding> {
    let folders = Some(&vitals.read_only).filter(|folders| !folders.is_empty())?;
    let essential = folders.iter().any(|folder| ["/etc", "/var/lib"].contains(&folder.as_str()));
    let message = format!("Kubernetes cannot be installed in what is read-only: {}", folders.join(", "));
    Some(finding(Check::OS, if essential { Error } else { Warning }, message, "Mount that for writing"))
}

pub fn programs(vitals: &Vitals) -> Vec<Finding> {
    let (optional, needed): (Vec<_>, Vec<_>) =
        vitals.missing_programs.iter().map(String::as_str).partition(|program| *program == "iptables");
    let mut found = Vec::new();
    if !needed.is_empty() {
        let fix = "Install coreutils (cp), iproute2 (ip, ss) and util-linux or mount (losetup, mount)";
        found.push(finding(Check::Programs, Error, format!("it lacks {}", needed.join(", ")), fix));
    }
    if !optional.is_empty() {
        let message = "it lacks iptables, which kubeadm 1.32 demands and CNI plugins such as portmap call";
        found.push(finding(Check::Programs, Warning, message, "Install iptables if you use those"));
    }
    found
}

pub fn cgroups(vitals: &Vitals) -> Vec<Finding> {
    let is_missing = |name: &&str| !vitals.cgroup_controllers.iter().any(|present| present == name);
    let missing: Vec<_> = CGROUP_CONTROLLERS.into_iter().filter(is_missing).collect();
    let mut found = Vec::new();
    if let Some(first) = missing.first() {
        let message = format!("the kubelet needs cgroup controllers that are off: {}", missing.join(", "));
        let fix = format!("Boot without cgroup_disable, or with cgroup_enable={first} on the kernel's command line");
        found.push(finding(Check::Cgroups, Error, message, fix));
    }
    if vitals.cgroup_v1 {
        let fix = "Boot with systemd.unified_cgroup_hierarchy=1";
        found.push(finding(Check::Cgroups, Warning, "it uses cgroup v1, which Kubernetes is phasing out", fix));
    }
    found
}

pub fn clock(vitals: &Vitals) -> Option<Finding> {
    let (severity, amount) = match vitals.clock_offset.unsigned_abs() {
        ..=CLOCK_WARNING_SECONDS => return None,
        seconds if seconds <= CLOCK_ERROR_SECONDS => (Warning, format!("{CLOCK_WARNING_SECONDS} seconds")),
        _ => (Error, format!("{} minutes", CLOCK_ERROR_SECONDS / 60)),
    };
    let direction = if vitals.clock_offset > 0 { "ahead of" } else { "behind" };
    let message = format!("its clock is more than {amount} {direction} that of the machine that checked it");
    Some(finding(Check::Clock, severity, message, "Run `timedatectl set-ntp true` on the one that is wrong"))
}

pub fn selinux(vitals: &Vitals) -> Option<Finding> {
    let message = "SELinux is enforcing, which can keep Pods from the host's files";
    let fix = "Install container-selinux, or run `setenforce 0` and set SELINUX=permissive in /etc/selinux/config";
    vitals.selinux_enforcing.then(|| finding(Check::SELinux, Warning, message, fix))
}
