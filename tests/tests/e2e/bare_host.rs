//! Hosts with only systemd and sshd become a cluster from an offline bundle.
//!
//! A host has three addresses, so that none can pass for another: the lab's, at which the manager reaches the API
//! server; one for SSH, to which only the bastion has a route; and its second NIC's, for the cluster.

use std::net::TcpStream;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rudderpost_tests::{Lab, System, eventually};
use serde_json::Value;

use crate::checks;
use crate::world::{KUBERNETES, World, assert_says};

const HOSTS: u32 = 3;
const BASTION: u32 = HOSTS + 1;
const BUSYBOX: &str = "lab.invalid/busybox";

#[tokio::test]
async fn bare_host() {
    let lab = Lab::start_with(1, System::Debian13);
    for (host, system) in [(2, System::Debian12), (3, System::Debian13), (BASTION, System::Debian12)] {
        lab.install(host, system);
    }
    let mut world = World::in_lab(lab, HOSTS);
    hide_behind_the_bastion(&world.lab);

    world.step("building the bundle");
    world.artifacts = world.management.scratch().join("bundle");
    let (tagged, pinned) = (format!("{BUSYBOX}:1"), format!("{BUSYBOX}@{}", digest_of_busybox(&world.lab)));
    let flags = ["--kubernetes-version", KUBERNETES, "--image", &tagged, "--image", &pinned];
    world.lab.bundle(&world.artifacts, &flags);
    add_hosts(&world);

    world.step("changing one byte of the kubelet");
    let (kubelet, sum) = program(&world.artifacts, "kubelet");
    std::fs::OpenOptions::new().write(true).open(&kubelet).unwrap().write_all_at(b"?", 0).unwrap();
    let flags_of_cluster = format!("--kubernetes-version {KUBERNETES} --worker-machine-count 2");
    let endpoint = format!("--control-plane-endpoint {}", world.lab.address(1));
    let manifest =
        world.rudderpost(&format!("generate cluster bare {flags_of_cluster} {endpoint} --flavor no-cni")).ok();
    assert_says(&world.up(&manifest).fails(), &format!("not {sum}"));
    let control_plane = |path: &str| {
        world.kubectl(&format!("get machines -l cluster.x-k8s.io/control-plane -o jsonpath={{.items[0]{path}}}")).ok()
    };
    let condition = |field| control_plane(&format!(".status.conditions[?(@.type=='InfrastructureReady')].{field}"));
    assert_eq!(condition("reason"), "ArtifactUnavailable");
    assert_says(&condition("message"), &format!("{} has the SHA-256 sum", kubelet.display()));
    let on_host = format!("find /usr/local/bin /var/lib/rudderpost -name kubelet -o -name '{sum}*'");
    assert_eq!(world.lab.console(1, &on_host), "");

    world.step("building the bundle again");
    let before = control_plane(".metadata.uid");
    world.lab.bundle(&world.artifacts, &flags);
    eventually("the Machine to go on", async || (condition("reason") != "ArtifactUnavailable").then_some(())).await;
    world.up(&manifest).ok();
    assert_eq!(control_plane(".metadata.uid"), before);

    checks::nodes_turn_ready_with_a_cni(&world, "bare", 3).await;
    checks::provider_ids_agree(&world, 3);
    the_cluster_is_on_the_second_nic(&world);
    checks::a_pod_reaches_a_service_on_another_worker(&world).await;
    world.workload(&format!("run pinned --restart Never --image {pinned} -- -c true")).ok();
    world.workload("wait --for=jsonpath={.status.phase}=Succeeded --timeout=2m pod/pinned").ok();
    let has_scheduler = |host| world.lab.console(host, "ctr -n k8s.io images ls -q").contains("kube-scheduler");
    assert_eq!([1, 2, 3].map(has_scheduler), [true, false, false]);

    world.step("taking it down");
    world.rudderpost("down bare --yes").ok();
    checks::hosts_become_available(&world).await;
    checks::hosts_are_clean(&world);
    world.step("done");
}

fn ssh_address(host: u32) -> String {
    format!("10.79.0.{}", 10 + host)
}

fn hide_behind_the_bastion(lab: &Lab) {
    for host in 1..=BASTION {
        let (user, listen) = if host == BASTION { ("jump", lab.address(host)) } else { ("ops", ssh_address(host)) };
        let script = include_str!("bare_host.sh");
        lab.console(host, &format!("set -- {user} {} {listen} {host}\n{script}", ssh_address(host)));
    }
    for host in 1..=HOSTS {
        lab.adapt_bare_host(host);
        let found = lab.console(host, "for name in containerd runc kubelet kubeadm; do command -v $name; done; true");
        assert_eq!(found, "", "host{host} is not bare");
        for address in [lab.address(host), lab.ipv6_address(host), lab.private_address(host), ssh_address(host)] {
            assert!(TcpStream::connect((address.as_str(), 22)).is_err(), "{address} takes SSH without the bastion");
        }
    }
}

fn add_hosts(world: &World) {
    world.step("adding hosts");
    let lab = &world.lab;
    let known_hosts = world.management.scratch().join("known_hosts");
    let line = |host| format!("{},{} {}\n", ssh_address(host), lab.address(host), lab.host_key(host));
    std::fs::write(&known_hosts, (1..=BASTION).map(line).collect::<String>()).unwrap();
    for host in 1..=HOSTS {
        let role = if host == 1 { "control-plane" } else { "worker" };
        let flags = format!("--bastion jump@{} --node-address {}", lab.address(BASTION), lab.private_address(host));
        let add = world.rudderpost(&format!("host add ops@{} --role {role} {flags}", ssh_address(host)));
        add.arg("--identity-file").arg(lab.key_path()).arg("--known-hosts").arg(&known_hosts).ok();
    }
}

fn the_cluster_is_on_the_second_nic(world: &World) {
    let get = |objects: &str, path: &str| world.workload(&format!("get {objects} -o jsonpath={{{path}}}")).ok();
    let expected = [1, 2, 3].map(|host| world.lab.private_address(host));
    assert_eq!(get("nodes", ".items[*].status.addresses[?(@.type=='InternalIP')].address"), expected.join(" "));
    assert_eq!(get("endpointslice kubernetes", ".endpoints[*].addresses[*]"), expected[0]);
    assert_says(&world.lab.console(1, "ss -ltn"), &format!("{}:2380", expected[0]));
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn digest_of_busybox(lab: &Lab) -> String {
    let index = read_json(&lab.images().join("index.json"));
    let is_busybox = |image: &&Value| image["annotations"]["io.containerd.image.name"] == format!("{BUSYBOX}:1");
    index["manifests"].as_array().unwrap().iter().find(is_busybox).unwrap()["digest"].as_str().unwrap().into()
}

/// Its file and its sum.
fn program(bundle: &Path, name: &str) -> (PathBuf, String) {
    let manifest = read_json(&bundle.join("manifest.json"));
    let entry = manifest["artifacts"].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
    (bundle.join(entry["path"].as_str().unwrap()), entry["sha256"].as_str().unwrap().into())
}
