use super::*;
use crate::api::Check::*;
use crate::api::Severity::{ControlPlaneError, Error, Waived, Warning};
use crate::host::{Disk, Run, SystemState, VirtualIp};

const GIB: i64 = 1 << 20;

fn host(name: &str) -> SSHHost {
    let mut host = SSHHost::new(name, Default::default());
    host.spec.node_address = Some("2001:db8:0::1".into());
    host
}

/// The least that passes as a control plane, changed by `edit`.
fn server(edit: impl FnOnce(&mut Facts, &mut SystemState)) -> Inspection {
    let mut facts = Facts {
        hostname: "rack1-01.example.com".into(),
        machine_id: "machine1".into(),
        boot_id: "boot1".into(),
        architecture: "arm64".into(),
        kernel: Some("4.19.0-27-arm64".into()),
        cpus: Some(2),
        memory_mib: Some(1700),
        ..Default::default()
    };
    let disk = |folder: &str| Disk { folder: folder.into(), size_kib: 20 * GIB, free_kib: 10 * GIB };
    let mut system = SystemState {
        clock_offset: -15,
        disks: vec![disk("/var/lib/kubelet"), disk("/var/lib/containerd")],
        cgroup_controllers: ["cpuset", "cpu", "io", "memory", "pids"].map(String::from).into(),
        addresses: vec!["2001:db8::1".parse().unwrap()],
        listeners: [(22, "sshd".into())].into(),
        ..Default::default()
    };
    edit(&mut facts, &mut system);
    Inspection { facts, marker: Marker::Clean, system: Some(system.into()), leftovers: None }
}

fn verdicts(findings: &[Finding]) -> Vec<(Check, Severity)> {
    findings.iter().map(|finding| (finding.check, finding.severity)).collect()
}

type Fault = (fn(&mut Facts, &mut SystemState), Check, Severity, &'static str);

const FAULTS: &[Fault] = &[
    (|facts, _| facts.architecture = "armv7l".into(), Architecture, Error, "armv7l"),
    (|facts, _| facts.kernel = Some("4.18.0-553.el8".into()), OS, Warning, "4.18.0"),
    (|_, system| system.read_only = vec!["/opt".into()], OS, Warning, "/opt"),
    (|_, system| system.read_only = vec!["/etc".into()], OS, Error, "/etc"),
    (|_, system| system.missing_programs = vec!["iptables".into()], Programs, Warning, "1.32"),
    (|_, system| system.missing_programs = vec!["losetup".into()], Programs, Error, "losetup"),
    (|facts, _| facts.cpus = Some(1), CPU, ControlPlaneError, "needs 2"),
    (|facts, _| facts.memory_mib = Some(1699), Memory, ControlPlaneError, "1700 MiB"),
    (|facts, _| facts.memory_mib = Some(399), Memory, Error, "400 MiB"),
    (|_, system| system.disks[0].free_kib -= 1, Check::Disk, Warning, "10 GiB"),
    (|_, system| system.disks[0].size_kib = 70 * GIB, Check::Disk, Warning, "15%"),
    (|_, system| system.disks[1].free_kib = 2 * GIB - 1, Check::Disk, Error, "/var/lib/containerd"),
    (|_, system| system.swap_at_boot = vec!["UUID=1".into()], Swap, Warning, "UUID=1"),
    (|_, system| system.swap = vec!["/dev/zram0".into()], Swap, Error, "/dev/zram0"),
    (|_, system| system.cgroup_v1 = true, Cgroups, Warning, "v1"),
    (|_, system| system.cgroup_controllers.retain(|name| name != "cpu"), Cgroups, Error, "off: cpu"),
    (|_, system| system.clock_offset = 16, Clock, Warning, "ahead"),
    (|_, system| system.clock_offset = -301, Clock, Error, "5 minutes behind"),
    (|_, system| system.listeners.extend([(2379, "etcd".into())]), Ports, ControlPlaneError, "2379 (etcd)"),
    (|_, system| system.listeners.extend([(10250, String::new())]), Ports, Error, "10250"),
    (|_, system| system.selinux_enforcing = true, SELinux, Warning, "enforcing"),
    (|_, system| system.firewall = Some("ufw".into()), Firewall, Warning, "ufw"),
    (|_, system| system.addresses = vec![[127, 0, 0, 1].into()], NodeAddress, Error, "2001:db8::1"),
    (|facts, _| facts.hostname = "localhost.localdomain".into(), Hostname, Error, "every host"),
    (|facts, _| facts.hostname = "rack_1".into(), Hostname, Error, "rack_1"),
];

#[test]
fn each_fault_is_one_finding_that_names_it() {
    assert_eq!(findings(&host("a"), &server(|_, _| ()), &[]), []);
    for (fault, check, severity, text) in FAULTS {
        let found = findings(&host("a"), &server(fault), &[]);
        assert_eq!(verdicts(&found), [(*check, *severity)], "{text}");
        assert!(found[0].message.contains(text) && !found[0].fix.is_empty(), "{}", found[0]);
    }
}

#[test]
fn all_faults_are_found_at_once_and_all_but_foreign_kubernetes_can_be_waived() {
    let broken = server(|facts, system| FAULTS.iter().for_each(|(fault, ..)| fault(facts, system)));
    let found = findings(&host("a"), &broken, &[]);
    assert!(FAULTS.iter().all(|(_, check, ..)| found.iter().any(|finding| finding.check == *check)));
    assert!(found.is_sorted_by_key(|finding| finding.severity));

    let mut lenient = host("a");
    lenient.spec.waived_checks = FAULTS.iter().map(|(_, check, ..)| *check).chain([ForeignKubernetes]).collect();
    assert_eq!(blocking_findings(&findings(&lenient, &broken, &[]), true), None);
    let occupied = Inspection { marker: Marker::Occupied { evidence: "x".into() }, ..broken };
    let found = verdicts(&findings(&lenient, &occupied, &[]));
    assert_eq!(found[0], (ForeignKubernetes, Error));
    assert!(found[1..].iter().all(|(_, severity)| *severity == Waived));
}

#[test]
fn a_small_host_is_good_enough_for_a_worker() {
    let found = findings(&host("a"), &server(|facts, _| facts.cpus = Some(1)), &[]);
    assert_eq!(blocking_findings(&found, false), None);
    assert!(blocking_findings(&found, true).unwrap().starts_with("CPU: the host has 1 CPU"));
}

#[test]
fn numbers_that_drift_do_not_change_a_finding() {
    let [before, after] = [0, 7].map(|drift| {
        let edit = |facts: &mut Facts, system: &mut SystemState| {
            (facts.memory_mib, system.clock_offset) = (Some(900 + drift), 400 + drift);
            system.disks[0].free_kib = GIB + 1000 * drift;
        };
        findings(&host("a"), &server(edit), &[])
    });
    assert_eq!((before.len(), before), (3, after));
}

#[test]
fn a_node_may_use_its_own_ports() {
    let listening = server(|_, system| system.listeners.extend([(10250, "kubelet".into())]));
    assert_eq!(findings(&host("a"), &Inspection { marker: Marker::Ours(Run::Succeeded), ..listening }, &[]), []);
}

#[test]
fn twins_are_told_from_a_second_entry_for_one_server_and_from_retired_hosts() {
    let own = server(|_, _| ());
    let beside = |other: &SSHHost, hostname: &str, machine_id: &str, boot_id: &str| {
        let (hostname, machine_id, boot_id) = (hostname.into(), machine_id.into(), boot_id.into());
        let facts = Facts { hostname, machine_id, boot_id, ..Default::default() };
        verdicts(&findings(&host("a"), &own, &[Peer { host: other, facts: &facts }]))
    };
    let (mut other, name) = (host("b"), own.facts.hostname.as_str());
    assert_eq!(beside(&other, "other", "machine2", "boot2"), []);
    assert_eq!(beside(&other, name, "machine2", "boot2"), [(DuplicateHostname, Error)]);
    assert_eq!(beside(&other, "other", "machine1", "boot2"), [(DuplicateMachineID, Error)]);
    assert_eq!(beside(&other, name, "machine1", "boot1"), [(DuplicateMachineID, Warning)]);
    assert_eq!(beside(&host("a"), name, "machine1", "before a reboot"), []);
    other.spec.unclaimable = Some(true);
    assert_eq!(beside(&other, name, "machine1", "boot2"), []);
    other.spec.claim = Some(Default::default());
    assert_eq!(beside(&other, name, "machine1", "boot2").len(), 2);
}

#[test]
fn a_virtual_ip_must_be_silent() {
    let severity = |seen| virtual_ip([192, 0, 2, 9].into(), &seen).map(|finding| finding.severity);
    let seen = [VirtualIp::Free, VirtualIp::Own, VirtualIp::Answers { mac: None }, VirtualIp::Elsewhere];
    assert_eq!(seen.map(severity), [None, Some(Error), Some(Error), Some(Warning)]);
}
