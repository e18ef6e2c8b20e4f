use super::*;
use crate::api::Check::*;
use crate::api::Severity::{Change, ControlPlaneError, Error, Waived, Warning};
use crate::api::{IpFamily, PodNetwork, SwapPolicy};
use crate::host::{Disk, InterfaceAddress, Run, SystemState, VirtualIp};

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
        addresses: vec![InterfaceAddress {
            address: "2001:db8::1/64".parse().unwrap(),
            interface: "eth0".into(),
            is_stable: true,
        }],
        has_package_manager: true,
        listeners: [(22, "sshd".into())].into(),
        ..Default::default()
    };
    edit(&mut facts, &mut system);
    Inspection { facts, marker: Marker::Clean, system: Some(system.into()), leftovers: None }
}

fn control_plane() -> Demand {
    Demand { control_plane: true, ..Default::default() }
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
    (|_, system| system.missing_programs = vec!["conntrack".into()], Programs, Change, "kubeadm <1.32"),
    (|_, system| system.missing_programs = vec!["ip".into()], Programs, Error, "lacks ip"),
    (|_, system| system.missing_modules = vec!["br_netfilter".into()], KernelModules, Change, "br_netfilter"),
    (|_, system| system.containerd = Some((1, 7)), ContainerRuntime, Change, ">=1.36"),
    (|_, system| system.listeners.extend([(8081, "web".into())]), Ports, Warning, "Flannel needs"),
    (|_, system| system.firewall = Some("nftables".into()), Firewall, Warning, "nftables"),
    (|facts, _| facts.cpus = Some(1), CPU, ControlPlaneError, "needs 2"),
    (|facts, _| facts.memory_mib = Some(1699), Memory, ControlPlaneError, "1700 MiB"),
    (|facts, _| facts.memory_mib = Some(399), Memory, Error, "400 MiB"),
    (|_, system| system.disks[0].free_kib -= 1, Check::Disk, Warning, "10 GiB"),
    (|_, system| system.disks[0].size_kib = 70 * GIB, Check::Disk, Warning, "15%"),
    (|_, system| system.disks[1].free_kib = 2 * GIB - 1, Check::Disk, Error, "/var/lib/containerd"),
    (|_, system| system.swap_at_boot = vec!["UUID=1".into()], Swap, Change, "UUID=1"),
    (|_, system| system.swap = vec!["/dev/zram0".into()], Swap, Change, "/dev/zram0"),
    (|_, system| system.cgroup_v1 = true, Cgroups, Warning, "v1"),
    (|_, system| system.cgroup_controllers.retain(|name| name != "cpu"), Cgroups, Error, "off: cpu"),
    (|_, system| system.clock_offset = 16, Clock, Warning, "ahead"),
    (|_, system| system.clock_offset = -301, Clock, Error, "5 minutes behind"),
    (|_, system| system.listeners.extend([(2379, "etcd".into())]), Ports, ControlPlaneError, "2379 (etcd)"),
    (|_, system| system.listeners.extend([(10250, String::new())]), Ports, Error, "10250"),
    (|_, system| system.lacks_container_policy = true, SELinux, Change, "container-selinux"),
    (|_, system| system.firewall = Some("ufw".into()), Firewall, Change, "ufw"),
    (|_, system| system.manages_cni_interfaces = true, NetworkManager, Change, "interfaces"),
    (|_, system| system.addresses[0].address = "2001:db8::2/64".parse().unwrap(), NodeAddress, Error, "2001:db8::1"),
    (|_, system| system.unrouted = vec![IpFamily::IPv4, IpFamily::IPv6], DefaultRoute, Warning, "no IPv6"),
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
    assert_eq!(blocking_findings(&findings(&lenient, &broken, &[]), &control_plane()), None);
    assert!(findings(&lenient, &broken, &[]).iter().all(|waived| !waived.fix.contains("Rudderpost")));
    let occupied = Inspection { marker: Marker::Occupied { evidence: "x".into() }, ..broken };
    let found = verdicts(&findings(&lenient, &occupied, &[]));
    assert_eq!(found[0], (ForeignKubernetes, Error));
    assert!(found[1..].iter().all(|(_, severity)| *severity == Waived));
}

#[test]
fn a_small_host_is_good_enough_for_a_worker() {
    let found = findings(&host("a"), &server(|facts, _| facts.cpus = Some(1)), &[]);
    assert_eq!(blocking_findings(&found, &Demand::default()), None);
    assert!(blocking_findings(&found, &control_plane()).unwrap().starts_with("CPU: the host has 1 CPU"));
}

#[test]
fn a_finding_keeps_off_only_the_machines_that_it_concerns() {
    let at = |version: &str| Demand { version: version.parse().ok(), ..Default::default() };
    let as_it_is = |version| Demand { takes_host_as_it_is: true, ..at(version) };
    let on = |network| Demand { pod_network: Some(network), ..at("1.34.0") };
    type Case = (fn(&mut SystemState), Demand, Demand);
    let swapping = |swap| Demand { swap, ..as_it_is("1.34.0") };
    let serving = |family| Demand { service_family: Some(family), ..at("1.34.0") };
    let cases: [Case; 8] = [
        (|system| system.unrouted = vec![IpFamily::IPv6], serving(IpFamily::IPv4), serving(IpFamily::IPv6)),
        (|system| system.cgroup_v1 = true, at("1.34.9"), at("1.35.0-rc.1")),
        (|system| system.listeners.extend([(8081, "web".into())]), on(PodNetwork::Calico), on(PodNetwork::Flannel)),
        (|system| system.missing_programs = vec!["conntrack".into()], at("1.31.0"), as_it_is("1.31.0")),
        (|system| system.missing_programs = vec!["iptables".into()], as_it_is("1.33.0"), as_it_is("1.32.0")),
        (
            |system| (system.missing_modules, system.has_package_manager) = (vec!["m".into()], false),
            at("1.34.0"),
            on(PodNetwork::Flannel),
        ),
        (|system| system.swap = vec!["/swap".into()], swapping(SwapPolicy::NoSwap), as_it_is("")),
        (|system| system.cgroup_v1 = true, swapping(SwapPolicy::NoSwap), swapping(SwapPolicy::LimitedSwap)),
    ];
    for (fault, admitted, refused) in cases {
        let found = findings(&host("a"), &server(|_, system| fault(system)), &[]);
        assert_eq!([admitted, refused].map(|it| blocking_findings(&found, &it).is_some()), [false, true], "{found:?}");
    }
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
