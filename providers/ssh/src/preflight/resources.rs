//! Processors, memory, disk and swap.

use super::finding;
use crate::api::Severity::{Change, ControlPlaneError, Error, Warning};
use crate::api::{Check, Facts, Finding};
use crate::host::{Disk, SystemState};

/// kubeadm's own limits.
const CONTROL_PLANE_CPUS: i32 = 2;
const CONTROL_PLANE_MIB: i64 = 1700;
/// Admits a server of 512 MiB, of which the kernel keeps a part.
const WORKER_MIB: i64 = 400;
/// Room for the programs and a control plane's images.
const NEEDED_GIB: i64 = 2;
const ADVISED_GIB: i64 = 10;
/// The kubelet's default for `imagefs.available`.
const EVICTION_PERCENT: i64 = 15;

pub fn cpus(facts: &Facts) -> Option<Finding> {
    let cpus = facts.cpus.filter(|cpus| *cpus < CONTROL_PLANE_CPUS)?;
    let message = format!("the host has {cpus} CPU, and a control plane needs {CONTROL_PLANE_CPUS}");
    Some(finding(Check::CPU, ControlPlaneError, message, "Add a CPU, or use the host as a worker"))
}

pub fn memory(facts: &Facts) -> Option<Finding> {
    let (severity, role, needed, fix) = match facts.memory_mib? {
        ..WORKER_MIB => (Error, "a Node", WORKER_MIB, "Add memory"),
        WORKER_MIB..CONTROL_PLANE_MIB => {
            (ControlPlaneError, "a control plane", CONTROL_PLANE_MIB, "Add memory, or use the host as a worker")
        }
        _ => return None,
    };
    let message = format!("the host has less than the {needed} MiB of memory that {role} needs");
    Some(finding(Check::Memory, severity, message, fix))
}

pub fn disk(system: &SystemState) -> Option<Finding> {
    let judge = |disk: &Disk| {
        let (severity, amount) = match disk.free_kib >> 20 {
            ..NEEDED_GIB => (Error, format!("{NEEDED_GIB} GiB free")),
            _ if disk.free_kib < disk.size_kib / 100 * EVICTION_PERCENT => {
                (Warning, format!("{EVICTION_PERCENT}% free, where the kubelet begins to evict Pods"))
            }
            NEEDED_GIB..ADVISED_GIB => (Warning, format!("{ADVISED_GIB} GiB free")),
            _ => return None,
        };
        let message = format!("the file system of {} has less than {amount}", disk.folder);
        Some(finding(Check::Disk, severity, message, "Free some space, or mount a larger disk there"))
    };
    system.disks.iter().filter_map(judge).min_by_key(|finding| finding.severity)
}

pub fn swap(system: &SystemState) -> Option<Finding> {
    let fix = "Rudderpost turns swap off for good, unless the SSHMachineTemplate's swap is NoSwap or LimitedSwap";
    if !system.swap.is_empty() {
        let message = format!("swap is on ({}), and by default the kubelet refuses to start", system.swap.join(", "));
        return Some(Finding { kubernetes: Some("*".into()), ..finding(Check::Swap, Change, message, fix) });
    }
    let message = format!("/etc/fstab turns swap on at the next boot ({})", system.swap_at_boot.join(", "));
    (!system.swap_at_boot.is_empty()).then(|| finding(Check::Swap, Change, message, fix))
}
