//! Clusters with IPv6, on real Flannel.

use rudderpost_tests::eventually;

use crate::flannel::Flannel;
use crate::members::number;
use crate::world::{KUBERNETES, World, assert_says};
use crate::{checks, kube_vip};

const VIRTUAL_IP: &str = "fd77::2";
const FIREWALLD: &str = "systemctl start firewalld";
const UFW: &str = "ufw allow 22/tcp && ufw --force enable";

async fn create(world: &World, flavors: &str) {
    let flannel = Flannel::load(world);
    world.remove_pod_routes(1..=world.hosts);
    world.add_hosts();
    let (control_planes, workers) = (world.control_plane_hosts, world.hosts - world.control_plane_hosts);
    let sizes = format!("--control-plane-machine-count {control_planes} --worker-machine-count {workers}");
    let flags = format!("--kubernetes-version {KUBERNETES} --virtual-ip {VIRTUAL_IP} --flavor {flavors} {sizes}");
    world.up(&flannel.chosen_in(world.rudderpost(&format!("generate cluster first {flags}"))).ok()).ok();
    checks::nodes_are_ready_already(world, "first", world.hosts as usize).await;
}

/// Each Node's addresses, and those that Flannel tunnels from, must be the host's own.
fn assert_addresses(world: &World, expected: impl Fn(u32) -> Vec<String>) {
    for node in world.items(world.workload("get nodes")) {
        let host = number(node["metadata"]["name"].as_str().unwrap());
        let internal = node["status"]["addresses"].as_array().unwrap().iter().filter(|it| it["type"] == "InternalIP");
        assert_eq!(Vec::from_iter(internal.map(|it| it["address"].as_str().unwrap())), expected(host));
        assert_eq!(
            node["metadata"]["annotations"]["flannel.alpha.coreos.com/public-ipv6"],
            world.lab.ipv6_address(host)
        );
    }
}

/// By name, and then at each address that the Service has.
async fn a_service_answers(world: &World, families: usize) {
    let service = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "mesh"}, "spec":
        {"selector": {"app": "mesh"}, "ipFamilyPolicy": "PreferDualStack", "ports": [{"port": 80, "targetPort": 8080}]}}"#;
    world.workload("apply -f -").stdin(service).ok();
    let addresses = world.workload("get service mesh -o jsonpath={.spec.clusterIPs[*]}").ok();
    assert_eq!(addresses.split(' ').count(), families);
    for host in addresses.split(' ').chain(["mesh.default.svc.cluster.local"]) {
        let url = if host.contains(':') { format!("http://[{host}]/") } else { format!("http://{host}/") };
        let fetch = || world.workload(&format!("exec daemonset/mesh -- timeout 3 wget -qO- {url}")).run();
        eventually(&url, async || fetch().stdout.starts_with("host").then_some(())).await;
    }
}

#[tokio::test]
async fn dual_stack() {
    Flannel::folder();
    let mut world = World::new(4);
    world.control_plane_hosts = 3;
    for (host, firewall) in (1..).zip([FIREWALLD, UFW, FIREWALLD, UFW]) {
        world.lab.console(host, firewall);
    }
    create(&world, "dual-stack").await;
    assert_addresses(&world, |host| vec![world.lab.address(host), world.lab.ipv6_address(host)]);
    checks::every_pod_reaches_every_other(&world, 2).await;
    a_service_answers(&world, 2).await;

    world.step("moving the virtual IP");
    let [first] = world.holders_of(VIRTUAL_IP, 1..=3)[..] else { panic!("not exactly one host has the virtual IP") };
    world.lab.console(first, "systemctl stop keepalived");
    let next = async || Some(world.holders_of(VIRTUAL_IP, 1..=3)).filter(|all| all.len() == 1 && all[0] != first);
    eventually("one other holder", next).await;
    checks::every_pod_reaches_every_other(&world, 2).await;

    world.rudderpost("down first --yes").ok();
    checks::hosts_become_available(&world).await;
    checks::hosts_are_clean(&world);
    assert!(world.holders_of(VIRTUAL_IP, 1..=3).is_empty());
    for host in 1..=4 {
        assert_eq!(world.lab.console(host, "nft list ruleset | grep -cE '10250|8472'; true"), "0\n");
    }
    world.step("done");
}

#[tokio::test]
async fn ipv6() {
    let (_, program) = (Flannel::folder(), kube_vip::program());
    let world = World::new(2);
    kube_vip::load(&world, &program);
    create(&world, "ipv6,kube-vip").await;
    assert_addresses(&world, |host| vec![world.lab.ipv6_address(host)]);
    assert_says(&world.lab.console(1, "ss -ltn"), "[fd77::11]:2380");
    checks::every_pod_reaches_every_other(&world, 1).await;
    a_service_answers(&world, 1).await;
    world.step("done");
}
