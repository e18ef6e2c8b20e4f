//! What users do, with the real binary and kubectl, on lab hosts with real kubeadm. Run with `hack/e2e`.
#![cfg(test)]

mod adopt;
mod bare_host;
mod built;
mod by_hand;
mod calico;
mod checks;
mod cloud_config;
mod clouds;
mod control_plane;
mod edits;
mod etcd_restore;
mod first_hour;
mod flannel;
mod foreign_cluster;
mod golden_image;
mod in_place;
mod ip_families;
mod kube_vip;
mod kubespray;
mod local_data;
mod local_service;
mod maintenance;
mod management;
mod managers;
mod members;
mod official_sites;
mod quarantine;
mod release_upgrade;
mod repair;
mod stock_host;
mod stranger;
mod stretch;
mod stretch_etcd;
mod takeover;
mod topology;
mod version_ladder;
mod workers;
mod world;
mod writer;

use rudderpost_tests::{Run, eventually};
use world::{KUBERNETES, World, assert_says};

#[tokio::test]
async fn quick_start() {
    let world = World::new(4);
    world.add_hosts();
    let output = world.up(&world.with_cni(&world.generate("first", 2))).ok();
    whole_life(&world, &output).await;
}

#[tokio::test]
async fn four_processes() {
    let world = World::new(4);
    world.rudderpost("local start --no-manager").ok();
    let managers = managers::start_one_per_controller(&world);
    world.add_hosts();
    let output = world.up(&world.with_cni(&world.generate("first", 2))).ok();
    whole_life(&world, &output).await;
    managers::check_and_stop(&world, managers);
}

#[tokio::test]
async fn manager_killed() {
    let world = World::new(4);
    world.add_hosts();
    let manifest = with_first_command(&world.with_cni(&world.generate("first", 2)), "echo started >>/root/runs");
    let mut up = world.up(&manifest).spawn();

    let is_in_init =
        || world.lab.try_ssh(1, "test -e /etc/kubernetes/manifests/etcd.yaml && pgrep -x kubeadm").succeeded();
    eventually("kubeadm init", async || (is_in_init() || !up.is_running()).then_some(())).await;
    let manager = || world.json(world.rudderpost("local status"))["components"][3].clone();
    world.step("killing the manager");
    Run::new("kill", ["-KILL", &manager()["pid"].to_string()]).ok();
    assert!(is_in_init(), "the manager was not killed in the middle of kubeadm init");

    let output = up.wait().ok();
    assert_eq!(manager()["restarts"], 1);
    assert_eq!(world.lab.ssh(1, "cat /root/runs"), "started\n");
    whole_life(&world, &output).await;
}

#[tokio::test]
async fn interrupted_up() {
    let world = World::new(2);
    world.add_hosts();
    let manifest = with_first_command(&world.generate("first", 1), "echo started >>/root/runs");
    let mut up = world.up(&manifest).spawn();
    up.wait_for_output("kubeadm init");
    world.step("interrupting up, and running it again");
    up.interrupt().fails();

    let control_plane =
        world.kubectl("get machines -l cluster.x-k8s.io/control-plane -o jsonpath={..metadata.name}").ok();
    let mut follower = world.rudderpost(&format!("logs machine {control_plane} -f")).spawn();
    world.up(&manifest).ok();
    let log = follower.wait().ok();
    assert_says(&log, "Your Kubernetes control-plane has initialized successfully");
    assert_eq!(world.rudderpost(&format!("logs machine {control_plane}")).ok(), log);
    assert_eq!(world.lab.ssh(1, "cat /root/runs"), "started\n");

    world.step("running up on the finished cluster");
    let machines = || world.kubectl("get machines -o jsonpath={.items[*].metadata.uid}").ok();
    let before = machines();
    world.up(&manifest).ok();
    assert_eq!((machines(), before.split(' ').count()), (before.clone(), 2));

    world.step("taking it down");
    assert_says(&world.rudderpost("down first").fails(), "--yes");
    assert_eq!(machines(), before);
    world.rudderpost("down first --yes").ok();
    checks::hosts_are_clean(&world);
    checks::hosts_become_available(&world).await;
}

#[tokio::test]
async fn failed_bootstrap() {
    let world = World::new(1);
    world.add_hosts();
    let manifest = world.generate("first", 0);
    // The words are joined only in the output, so that an echo of the command itself does not count.
    let error = world.up(&with_first_command(&manifest, "printf '%s-%s\\n' disk full; sh -c 'exit 7'")).fails();
    for expected in ["runcmd[0]", "code 7", "disk-full"] {
        assert_says(&error, expected);
    }
    let machine = world.kubectl("get machines -o jsonpath={.items[0].metadata.name}").ok();
    assert_says(&world.rudderpost(&format!("logs machine {machine}")).ok(), "disk-full");
    assert_says(&world.rudderpost("describe cluster first").ok(), "BootstrapFailed");
    world.lab.ssh(1, "test ! -e /etc/kubernetes/admin.conf");

    world.step("taking it down, and bringing up the corrected manifest");
    world.rudderpost("down first --yes").ok();
    checks::hosts_are_clean(&world);
    assert_says(&world.up(&manifest).ok(), "no CNI");
    checks::nodes_turn_ready_with_a_cni(&world, "first", 1).await;
}

#[tokio::test]
async fn standalone_machines() {
    let world = World::new(2);
    world.add_hosts();
    world.up(&include_str!("standalone.yaml").replace("ENDPOINT_HOST", &world.lab.address(1))).ok();
    let join = world.lab.ssh(1, "kubeadm token create --print-join-command");
    world.up(&include_str!("own-worker.yaml").replace("JOIN_COMMAND", join.trim())).ok();
    checks::nodes_turn_ready_with_a_cni(&world, "bare", 2).await;
    checks::provider_ids_agree(&world, 2);
    assert_eq!(world.workload("get nodes -l node-role.kubernetes.io/edge -o name").ok(), "node/host2\n");

    world.step("deleting the worker, with a Pod on it");
    world.workload("run guest --image lab.invalid/busybox:1 -- -c").arg("trap exit TERM; sleep 9999 & wait").ok();
    world.workload("wait --for=condition=Ready --timeout=2m pod/guest").ok();
    // As GitOps tools delete: the garbage collector then takes the SSHMachine at the same moment.
    world.workload("create poddisruptionbudget guest --selector run=guest --min-available 1").ok();
    world.kubectl("delete machine own --cascade=foreground --wait=false").ok();
    let message = |object: &str| {
        world.kubectl(&format!("get {object} -o jsonpath={{..conditions[?(@.type=='Waiting')].message}}")).ok()
    };
    let is_held = || message("machine/own").contains("default/guest") && message("sshmachine/own").contains("is kept");
    eventually("the budget to hold the host", async || is_held().then_some(())).await;
    world.lab.ssh(2, "systemctl is-active kubelet");
    world.workload("delete poddisruptionbudget guest").ok();
    world.kubectl("wait --for=delete --timeout=2m machine/own").ok();
    assert_eq!(world.workload("get nodes,pods -o name").ok(), "node/host1\n");

    world.rudderpost("down bare --yes").ok();
    checks::hosts_are_clean(&world);
    world.kubectl("get secret own-data").ok();
}

/// From a cluster "first" of one control plane and two workers, on four hosts, to nothing.
async fn whole_life(world: &World, output_of_up: &str) {
    for expected in ["3 Nodes Ready", "get kubeconfig first", "get clusters"] {
        assert_says(output_of_up, expected);
    }
    checks::nodes_are_ready_already(world, "first", 3).await;
    let fleet = world.rudderpost("fleet status").ok();
    let revision = world.get("addonbinding lab-cni.first", "{.status.appliedRevision}");
    assert_eq!(
        Vec::from_iter(fleet.split_whitespace().take(10)),
        [
            "CLUSTER",
            "KUBERNETES",
            "MACHINES",
            "LAB-CNI",
            "CERTIFICATES",
            "STATUS",
            "first",
            KUBERNETES,
            "3/3",
            &revision
        ]
    );
    checks::a_pod_reaches_a_service_on_another_worker(world).await;
    checks::provider_ids_agree(world, 3);

    world.step("scaling to three workers");
    world.kubectl("scale machinedeployment first-md-0 --replicas 3").ok();
    checks::machines_and_nodes_become_ready(world, 4).await;
    checks::provider_ids_agree(world, 4);
    let tree = world.rudderpost("describe cluster first").ok();
    for name in world.kubectl("get machines -o jsonpath={.items[*].metadata.name}").ok().split(' ') {
        assert_says(&tree, name);
    }

    world.step("deleting the Cluster");
    world.kubectl("delete cluster first").ok();
    checks::hosts_become_available(world).await;
    checks::hosts_are_clean(world);
    checks::nothing_is_left(world, "machines,machinesets,machinedeployments,kubeadmconfigs,sshmachines,sshclusters");

    // Credentials come first in this file, and so are deleted first.
    let whole_file = format!("{}---\n{}", world.hosts_as_yaml(), world.with_cni(&world.generate("second", 2)));
    world.up(&whole_file).ok();
    checks::nodes_are_ready_already(world, "second", 3).await;
    checks::a_pod_reaches_a_service_on_another_worker(world).await;
    checks::provider_ids_agree(world, 3);

    world.step("deleting the whole file, credentials included");
    // Templates that the Cluster owns may be collected before kubectl gets to them.
    world.kubectl("delete --ignore-not-found -f -").stdin(whole_file).ok();
    checks::hosts_are_clean(world);
    checks::nothing_is_left(world, "clusters,machines,sshmachines,sshhosts,addons,addonbindings");
    eventually("no Secrets", async || world.kubectl("get secrets -o name").ok().is_empty().then_some(())).await;
    world.step("done");
}

/// Makes the control plane run `command` before kubeadm.
fn with_first_command(manifest: &str, command: &str) -> String {
    let anchor = "  kubeadmConfigSpec:\n";
    assert_says(manifest, anchor);
    manifest.replace(anchor, &format!("{anchor}    preKubeadmCommands: {}\n", serde_json::json!([command])))
}
