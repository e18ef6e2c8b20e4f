//! A worker's host dies, comes back and dies for good.

use rudderpost_tests::eventually;
use serde_json::json;

use crate::checks;
use crate::world::{World, assert_says};

const VOLUME: &str = "/var/lib/kubelet/pods/a b/data";

#[tokio::test]
async fn quarantine() {
    let world = World::new(2);
    let lab = &world.lab;
    world.add_hosts();
    world.up(&world.generate("first", 1)).ok();
    world.use_cluster("first");
    let get = |what: &str, path: &str| world.kubectl(&format!("get {what} -o")).arg(format!("jsonpath={path}")).ok();
    let host = get("sshhosts -l role=worker", "{..metadata.name}");
    let worker = |path| get("machines -l !cluster.x-k8s.io/control-plane", path);
    let set = |spec| world.kubectl(&format!("patch sshhost {host} --type=merge -p {}", json!({"spec": spec}))).ok();
    let status = || get(&format!("sshhost {host}"), "{.status.state} {..conditions[?(@.type=='Ready')].message}");
    let waiting = || worker("{..conditions[?(@.type=='InfrastructureReady')].message}");
    let nodes = || world.workload("get nodes -o jsonpath={..metadata.name}").ok();
    let forget = || world.rudderpost(&format!("host forget {host} --yes"));
    let until = async |read: &dyn Fn() -> String, text: &str| {
        eventually(text, async || read().contains(text).then_some(())).await
    };
    assert_says(&world.rudderpost("host check").ok(), &format!("SSHHost {host} passes"));

    world.step("deleting the worker while its host is off");
    let (machine, first_id) = (worker("{.items[0].metadata.name}"), worker("{..spec.providerID}"));
    assert_says(&forget().fails(), &format!("Machine {machine} still holds"));
    set(json!({"releaseTimeoutSeconds": 5}));
    // So that its kubelet is back before the manager is.
    lab.ssh(2, "systemctl disable ssh && sync");
    lab.power_off(2);
    world.kubectl(&format!("delete --timeout=60s machine {machine}")).ok();
    assert!(status().starts_with("Quarantined "), "{}", status());
    assert_eq!(nodes(), "host1");
    until(&waiting, &format!("rudderpost host forget {host}")).await;

    world.step("bringing it back, with its kubelet and a busy volume");
    // Or the next Machine would delete the Node, were cleaning to miss it.
    set(json!({"unclaimable": true}));
    lab.power_on(2);
    until(&nodes, "host2").await;
    lab.put(2, "/srv/volume/data", "precious");
    lab.console(2, &format!("mkdir -p '{VOLUME}' && mount --bind /srv/volume '{VOLUME}'"));
    lab.console(2, &format!("systemd-run --unit=busy --service-type=exec --working-directory='{VOLUME}' sleep 600"));
    lab.console(2, "systemctl enable --now ssh");
    until(&status, &format!("{VOLUME} is still mounted")).await;
    lab.ssh(2, "! systemctl is-active kubelet && test ! -e /etc/kubernetes/kubelet.conf");
    assert_says(&forget().fails(), "still answers");

    world.step("freeing the volume");
    lab.ssh(2, "systemctl stop busy");
    until(&status, "Available No machine may claim it").await;
    assert_eq!(nodes(), "host1");
    assert_eq!(lab.ssh(2, include_str!("leftovers.sh")), "");
    assert_eq!(lab.ssh(2, "cat /srv/volume/data"), "precious");
    until(&waiting, "(1 unclaimable)").await;

    world.step("using it again");
    set(json!({"unclaimable": false}));
    world.workload("apply -f -").stdin(lab.cni()).ok();
    checks::machines_and_nodes_become_ready(&world, 2).await;
    checks::provider_ids_agree(&world, 2);
    assert_ne!(worker("{..spec.providerID}"), first_id);

    world.step("taking the cluster down while the host is off for good");
    lab.power_off(2);
    let error = world.rudderpost("down first --yes").fails();
    assert_says(&error, &format!("rudderpost host forget {host}"));
    assert_says(&error, "Cluster first is deleted, but not all of its hosts are clean");
    checks::nothing_is_left(&world, "clusters,machines,sshmachines");
    assert_eq!(lab.ssh(1, include_str!("leftovers.sh")), "");

    world.step("forgetting it");
    assert_eq!(forget().ok(), format!("SSHHost {host} is forgotten.\n"));
    assert_eq!(get("sshhosts", "{..status.state}"), "Available");
    assert_eq!(get("secrets", "{..metadata.finalizers}"), "");
    assert_eq!(world.rudderpost("down --yes").ok(), "There is no cluster to delete.\n");
}
