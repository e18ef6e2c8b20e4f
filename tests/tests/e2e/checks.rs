//! What must hold, as seen from outside the product.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use rudderpost_tests::{PATIENCE, eventually, within};
use serde_json::Value;

use crate::world::World;

fn is_true(object: &Value, condition: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array();
    conditions.into_iter().flatten().any(|found| found["type"] == condition && found["status"] == "True")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// For the moment at which `up` has returned.
pub async fn nodes_turn_ready_with_a_cni(world: &World, cluster: &str, count: usize) {
    world.step("applying the CNI");
    world.use_cluster(cluster);
    let nodes = world.items(world.workload("get nodes"));
    assert_eq!(nodes.len(), count, "up ended before every Node had registered");
    assert!(!nodes.iter().any(|node| is_true(node, "Ready")), "a host has a CNI configuration already");
    world.workload("apply -f -").stdin(world.lab.cni()).ok();
    machines_and_nodes_become_ready(world, count).await;
    world.kubectl(&format!("wait --for=condition=Available --timeout=2m cluster/{cluster}")).ok();
}

/// For the moment at which `up` has returned, with a CNI among its Addons.
pub async fn nodes_are_ready_already(world: &World, cluster: &str, count: usize) {
    world.use_cluster(cluster);
    let nodes = world.items(world.workload("get nodes"));
    assert_eq!(
        nodes.iter().filter(|node| is_true(node, "Ready")).count(),
        count,
        "up ended before every Node was Ready"
    );
    machines_and_nodes_become_ready(world, count).await;
    world.kubectl(&format!("wait --for=condition=Available --timeout=2m cluster/{cluster}")).ok();
}

pub async fn machines_and_nodes_become_ready(world: &World, count: usize) {
    let all_ready = |all: Vec<Value>| all.len() == count && all.iter().all(|object| is_true(object, "Ready"));
    let nodes = || world.items(world.workload("get nodes"));
    eventually(&format!("{count} Ready Nodes"), async || all_ready(nodes()).then_some(())).await;
    let machines = || world.items(world.kubectl("get machines"));
    eventually(&format!("{count} Ready Machines"), async || all_ready(machines()).then_some(())).await;
    assert!(machines().iter().all(|machine| machine["status"]["phase"] == "Running"));
}

pub async fn a_pod_reaches_a_service_on_another_worker(world: &World) {
    world.step("calling a Service across workers");
    let workers = world.items(world.workload("get nodes --selector !node-role.kubernetes.io/control-plane"));
    let [server, client] = [0, 1].map(|index| text(&workers[index]["metadata"]["name"]));
    let manifest = include_str!("workload.yaml").replace("SERVER_NODE", server).replace("CLIENT_NODE", client);
    world.workload("wait --for=create --timeout=2m serviceaccount/default").ok();
    world.workload("apply -f -").stdin(manifest).ok();
    world.workload("wait --for=condition=Ready --timeout=2m pod/server pod/client").ok();
    // kube-proxy and CoreDNS learn of the Service a little later.
    let fetch = || world.workload("exec client -- timeout 3 wget -qO- http://server.default.svc.cluster.local/").run();
    let answer = eventually("an answer", async || Some(fetch()).filter(|output| output.succeeded())).await;
    assert_eq!(answer.stdout.trim(), format!("served on {server}"));
}

/// Machine, SSHMachine and Node name the same host, and that host is the Node.
pub fn provider_ids_agree(world: &World, count: usize) {
    let machines = world.items(world.kubectl("get machines"));
    let mut ids = BTreeSet::new();
    for machine in &machines {
        let id = text(&machine["spec"]["providerID"]);
        let name = text(&machine["spec"]["infrastructureRef"]["name"]);
        let infrastructure = world.json(world.kubectl(&format!("get sshmachine {name}")));
        let node = world.json(world.workload(&format!("get node {}", text(&machine["status"]["nodeRef"]["name"]))));
        assert_eq!([id, id], [&infrastructure, &node].map(|object| text(&object["spec"]["providerID"])));

        let (host, claim) = id.strip_prefix("ssh://").unwrap().split_once('/').unwrap();
        let host = world.json(world.kubectl(&format!("get sshhost {host}")));
        assert_eq!(host["spec"]["claim"]["id"], claim);
        let addresses = node["status"]["addresses"].as_array().unwrap();
        let expected = host["spec"].get("nodeAddress").unwrap_or(&host["spec"]["address"]);
        assert!(addresses.iter().any(|address| address["address"] == *expected), "{id}: {addresses:?}");
        ids.insert(id);
    }
    assert_eq!((machines.len(), ids.len()), (count, count));
}

pub async fn hosts_become_available(world: &World) {
    let is_available = |host: &&Value| host["status"]["state"] == "Available" && host["spec"]["claim"].is_null();
    let available = || world.items(world.rudderpost("host list")).iter().filter(is_available).count();
    eventually("every host to be Available", async || (available() == world.hosts as usize).then_some(())).await;
}

pub fn hosts_are_clean(world: &World) {
    for host in 1..=world.hosts {
        assert_eq!(world.lab.console(host, include_str!("leftovers.sh")), "", "host{host} is not clean");
    }
}

#[track_caller]
pub fn nothing_is_left(world: &World, kinds: &str) {
    assert_eq!(world.kubectl(&format!("get {kinds} -o name")).ok(), "");
}

/// With a Pod on each host, and at each of its addresses, of which it has `families`.
pub async fn every_pod_reaches_every_other(world: &World, families: usize) {
    world.step("calling from every Pod to every other");
    let apply = || world.workload("apply --request-timeout 5s -f -").stdin(include_str!("mesh.yaml")).run().succeeded();
    eventually("the API server", async || apply().then_some(())).await;
    let all_answer = || {
        let listed: Value =
            serde_json::from_str(&world.workload("get pods -l app=mesh --request-timeout 5s -o json").run().stdout)
                .ok()?;
        let pods = Some(listed["items"].as_array()?).filter(|pods| pods.len() == world.hosts as usize)?;
        let (mut calls, mut expected) = (String::new(), String::new());
        for pod in pods {
            for address in Some(pod["status"]["podIPs"].as_array()?).filter(|all| all.len() == families)? {
                calls += &format!(
                    "timeout 5 wget -qO- http://{}/; ",
                    SocketAddr::new(text(&address["ip"]).parse().unwrap(), 8080)
                );
                expected += &format!("{}\n", text(&pod["spec"]["nodeName"]));
            }
        }
        let from = |pod: &Value| {
            world.workload(&format!("exec --request-timeout 60s {} -- sh -c", text(&pod["metadata"]["name"])))
        };
        pods.iter().all(|pod| from(pod).arg(&calls).run().stdout == expected).then_some(())
    };
    within(2 * PATIENCE, "every Pod to reach every other", async || all_answer()).await;
}
