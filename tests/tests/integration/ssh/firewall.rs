//! A cluster's ports in real firewalld and ufw. Host 2 calls host 1 from the Nodes' network, and from another.

use rudderpost_ssh::api::HostState;
use rudderpost_tests::{FIREWALLD_STATE, Management};
use serde_json::json;

use super::controllers::{cluster, data, host, host_shows, manager, patch};
use super::installation::{machine_at, provisioned};
use super::*;

const PORTS: [u16; 8] = [2379, 6443, 7000, 7001, 9100, 10250, 10256, 30080];

/// Those of [`PORTS`] that a Node reaches, and those that a stranger does. Nothing listens, so a port that is open
/// refuses the connection.
fn open_ports(lab: &Lab) -> [String; 2] {
    let ports = PORTS.map(|port| port.to_string()).join(" ");
    [lab.address(1), lab.private_address(1)].map(|address| {
        let probe = format!("timeout 1 bash -c \": </dev/tcp/{address}/$port\" 2>&1 | grep -q refused && echo $port");
        lab.console(2, &format!("for port in {ports}; do ({probe}) & done | sort -n | xargs")).trim().to_owned()
    })
}

/// Two Pods, each behind an interface of its own.
const PODS: &str = "set -e; echo 1 >/proc/sys/net/ipv4/ip_forward; for n in 1 2; do ip netns add pod$n; \
    ip link add pod$n up type veth peer eth0 netns pod$n; ip address add 10.244.20$n.1/24 dev pod$n; \
    ip -n pod$n link set eth0 up; ip -n pod$n address add 10.244.20$n.2/24 dev eth0; \
    ip -n pod$n route add default via 10.244.20$n.1; done";

fn pod_reaches(lab: &Lab, address: &str, port: u16) -> bool {
    let call = format!("ip netns exec pod1 timeout 1 bash -c ': </dev/tcp/{address}/{port}' 2>&1; true");
    lab.console(1, &call).contains("refused")
}

/// `start` turns the firewall on, with SSH and port 7000 open. `list` prints all of its settings.
async fn opens_follows_and_closes(start: &str, list: &str) {
    let lab = Lab::start(2);
    lab.console(1, PODS);
    lab.console(1, start);
    assert!(!pod_reaches(&lab, "10.244.202.2", 80));
    let before = lab.console(1, list);
    assert_eq!(open_ports(&lab), ["7000", "7000"]);
    let management = Management::start().await;
    let _manager = manager(&management);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data("runcmd: []")));
    let port = |port: u16| json!({"port": port, "from": "Anywhere"});
    patch(
        &management,
        "sshcluster/c",
        json!({"podNetwork": "Flannel", "firewall": {"extraPorts": [port(7000), port(7001)]}}),
    );
    patch(&management, "cluster/c", json!({"clusterNetwork": {"pods": {"cidrBlocks": ["10.244.0.0/16"]}}}));
    host_shows(&management, "h1", HostState::Available, "Available").await;
    let machine = machine_at("a", "v1.33.4");
    let planned = management.rudderpost(["plan", "-f", "-"]).stdin(&machine).run().stdout;
    assert!(planned.contains("on host h1: ") && planned.contains("UDP 8472 from Nodes"), "{planned}");
    assert_eq!(lab.console(1, list), before);

    management.apply(&machine);
    provisioned(&management, "a").await;
    assert_eq!(open_ports(&lab), ["7000 7001 10250 10256 30080", "7000 7001 10256 30080"]);
    assert_eq!(lab.console(1, "ip netns exec pod1 timeout 1 bash -c 'head -c 4 </dev/tcp/10.244.201.1/22'"), "SSH-");
    let from_pod = [("10.244.202.2", 80), ("10.244.201.1", 10250), ("10.244.201.1", 7000), ("10.244.201.1", 2379)];
    assert_eq!(from_pod.map(|(address, port)| pod_reaches(&lab, address, port)), [true, true, true, false]);

    management.kubectl(["label", "machine", "a", "cluster.x-k8s.io/control-plane="]).ok();
    patch(&management, "sshcluster/c", json!({"firewall": {"extraPorts": []}}));
    let as_control_plane = ["2379 6443 7000 10250 10256 30080", "6443 7000 10256 30080"];
    eventually("a control plane's ports", async || (open_ports(&lab) == as_control_plane).then_some(())).await;
    management.kubectl(["label", "machine", "a", "cluster.x-k8s.io/control-plane-"]).ok();

    patch(&management, "sshcluster/c", json!({"firewall": {"extraPorts": [{"port": 9100}]}}));
    let edited = ["7000 9100 10250 10256 30080", "7000 10256 30080"];
    eventually("the edit", async || (open_ports(&lab) == edited).then_some(())).await;

    management.kubectl(["delete", "machine", "a"]).ok();
    host_shows(&management, "h1", HostState::Available, "Available").await;
    assert_eq!((open_ports(&lab), lab.console(1, list)), (["7000", "7000"].map(String::from), before));
    assert!(!pod_reaches(&lab, "10.244.202.2", 80));
}

#[tokio::test]
async fn firewalld_keeps_a_rule_that_was_never_made_permanent() {
    opens_follows_and_closes("systemctl start firewalld && firewall-cmd --add-port 7000/tcp", FIREWALLD_STATE).await;
}

#[tokio::test]
async fn ufw_keeps_the_owners_rule_for_the_same_port() {
    let start = "ufw allow 22/tcp && ufw allow 7000/tcp comment mine && ufw --force enable";
    opens_follows_and_closes(start, "ufw status verbose").await;
}
