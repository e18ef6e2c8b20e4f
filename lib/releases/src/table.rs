//! The facts come from kubeadm's constants and preflight checks, the release notes of Kubernetes, and containerd's
//! support matrix.

use semver::Version;

use crate::{Release, Removed};

/// What the official source supplies. 2.3 is containerd's series with long-term support, to which it supports an
/// upgrade straight from 1.7.
pub const CONTAINERD: Version = v(2, 3, 5);
pub const RUNC: Version = v(1, 5, 2);
pub const CNI_PLUGINS: Version = v(1, 9, 1);

const fn v(major: u64, minor: u64, patch: u64) -> Version {
    Version::new(major, minor, patch)
}

const NOTHING: Removed = Removed { kubeadm_feature_gates: &[], kubelet_flags: &[], controller_manager_flags: &[] };

const CADVISOR_FLAGS: &[&str] = &[
    "application-metrics-count-limit",
    "boot-id-file",
    "container-hints",
    "containerd",
    "containerd-namespace",
    "enable-load-reader",
    "event-storage-age-limit",
    "event-storage-event-limit",
    "global-housekeeping-interval",
    "log-cadvisor-usage",
    "machine-id-file",
    "storage-driver-buffer-duration",
    "storage-driver-db",
    "storage-driver-host",
    "storage-driver-password",
    "storage-driver-secure",
    "storage-driver-table",
    "storage-driver-user",
];

pub const RELEASES: &[Release] = &[
    Release {
        minor: 31,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["conntrack", "ip", "iptables", "mount", "nsenter"],
        oldest_kernel: Some((3, 10)),
        runs_on_cgroup_v1: true,
        etcd: const { &[(0, v(3, 5, 15)), (14, v(3, 5, 24))] },
        coredns: const { &[(0, v(1, 11, 1)), (1, v(1, 11, 3))] },
        pause: "3.10",
        oldest_etcd: v(3, 5, 11),
        oldest_containerd: v(1, 6, 0),
        removed: Removed { kubeadm_feature_gates: &["UpgradeAddonsBeforeControlPlane"], ..NOTHING },
    },
    Release {
        minor: 32,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["ip", "iptables", "mount", "nsenter"],
        oldest_kernel: Some((4, 19)),
        runs_on_cgroup_v1: true,
        etcd: const { &[(0, v(3, 5, 16)), (10, v(3, 5, 24))] },
        coredns: const { &[(0, v(1, 11, 3))] },
        pause: "3.10",
        oldest_etcd: v(3, 5, 11),
        oldest_containerd: v(1, 6, 0),
        removed: NOTHING,
    },
    Release {
        minor: 33,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["cp", "losetup", "mount"],
        oldest_kernel: Some((4, 19)),
        runs_on_cgroup_v1: true,
        etcd: const { &[(0, v(3, 5, 21)), (6, v(3, 5, 24))] },
        coredns: const { &[(0, v(1, 12, 0))] },
        pause: "3.10",
        oldest_etcd: v(3, 5, 11),
        oldest_containerd: v(1, 6, 0),
        removed: Removed { kubeadm_feature_gates: &["EtcdLearnerMode"], ..NOTHING },
    },
    Release {
        minor: 34,
        kubeadm_api: "v1beta4",
        new_settings: &["ECDSA-P384", "fileKeyRef"],
        programs: &["cp", "losetup", "mount"],
        oldest_kernel: None,
        runs_on_cgroup_v1: true,
        etcd: const { &[(0, v(3, 6, 4)), (2, v(3, 6, 5))] },
        coredns: const { &[(0, v(1, 12, 1))] },
        pause: "3.10.1",
        oldest_etcd: v(3, 5, 11),
        oldest_containerd: v(1, 6, 0),
        removed: NOTHING,
    },
    Release {
        minor: 35,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["cp", "losetup", "mount"],
        oldest_kernel: None,
        runs_on_cgroup_v1: false,
        etcd: const { &[(0, v(3, 6, 6))] },
        coredns: const { &[(0, v(1, 13, 1))] },
        pause: "3.10.1",
        oldest_etcd: v(3, 5, 11),
        oldest_containerd: v(1, 7, 0),
        removed: Removed {
            kubeadm_feature_gates: &["WaitForAllControlPlaneComponents"],
            kubelet_flags: &["pod-infra-container-image"],
            ..NOTHING
        },
    },
    Release {
        minor: 36,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["cp", "losetup", "mount"],
        oldest_kernel: None,
        runs_on_cgroup_v1: false,
        etcd: const { &[(0, v(3, 6, 8))] },
        coredns: const { &[(0, v(1, 14, 2))] },
        pause: "3.10.2",
        oldest_etcd: v(3, 6, 0),
        oldest_containerd: v(2, 2, 0),
        removed: Removed { kubeadm_feature_gates: &["ControlPlaneKubeletLocalMode"], ..NOTHING },
    },
    Release {
        minor: 37,
        kubeadm_api: "v1beta4",
        new_settings: &[],
        programs: &["cp", "losetup", "mount"],
        oldest_kernel: None,
        runs_on_cgroup_v1: false,
        etcd: const { &[(0, v(3, 7, 0))] },
        coredns: const { &[(0, v(1, 14, 6))] },
        pause: "3.10.2",
        oldest_etcd: v(3, 6, 0),
        oldest_containerd: v(2, 2, 0),
        removed: Removed {
            kubeadm_feature_gates: &["NodeLocalCRISocket", "PublicKeysECDSA"],
            kubelet_flags: CADVISOR_FLAGS,
            controller_manager_flags: &["concurrent-service-syncs"],
        },
    },
];
