//! Day 2 for a MachineDeployment: a rollout, a remediation, and a pause that prevents one.

use rudderpost_tests::eventually;
use serde_json::json;

use crate::checks;
use crate::world::{World, assert_says};

const WORKERS: &str = "machines -l cluster.x-k8s.io/deployment-name";
/// In place of the template's ten minutes.
const TIMEOUT_SECONDS: u32 = 20;

impl World {
    /// Cluster `first`, with a CNI. Returns its manifest.
    pub async fn with_workers(&self, count: u32) -> String {
        self.add_hosts();
        let manifest = self.generate("first", count);
        assert_eq!(manifest.matches("timeoutSeconds: 600").count(), 4);
        let manifest = manifest.replace("timeoutSeconds: 600", &format!("timeoutSeconds: {TIMEOUT_SECONDS}"));
        self.up(&manifest).ok();
        checks::nodes_turn_ready_with_a_cni(self, "first", count as usize + 1).await;
        manifest
    }

    /// Gives the workers a copy of their first KubeadmConfigTemplate, with this patch to its spec.
    pub fn reconfigure_workers(&self, name: &str, patch: serde_json::Value) {
        let mut config = self.json(self.kubectl("get kubeadmconfigtemplate first-md-0"));
        config["metadata"] = json!({"name": name});
        json_patch::merge(&mut config["spec"]["template"]["spec"], &patch);
        self.kubectl("create -f -").stdin(config.to_string()).ok();
        self.patch("md first-md-0", json!({"template": {"spec": {"bootstrap": {"configRef": {"name": name}}}}}));
    }

    /// The name, Node and lab host of the first worker.
    pub fn first_worker(&self) -> (String, String, u32) {
        let node = self.get(WORKERS, "{.items[0].status.nodeRef.name}");
        (self.get(WORKERS, "{.items[0].metadata.name}"), node.clone(), node["host".len()..].parse().unwrap())
    }
}

#[tokio::test]
async fn worker_rollout() {
    let world = World::new(4);
    let manifest = world.with_workers(2).await;
    let selected =
        ["memory", "cpu"].map(|it| world.get("sshmachinetemplate first-md-0", &format!("{{.status.capacity.{it}}}")));
    assert!(selected[0].ends_with("Mi") && selected[1].parse::<u32>().is_ok(), "{selected:?}");

    world.step("applying the same manifest again");
    let kinds =
        "clusters,sshclusters,kubeadmcontrolplanes,md,ms,machines,mhc,sshmachinetemplates,kubeadmconfigtemplates";
    let state = || {
        world.get(kinds, "{range .items[*]}{.metadata.uid} {.metadata.generation} {.metadata.labels} {.metadata.annotations} {.metadata.finalizers}{end}")
    };
    let before = state();
    for flags in ["", " --force-conflicts", ""] {
        world.kubectl(&format!("apply --server-side{flags} -f -")).stdin(&manifest).ok();
        assert_eq!(state(), before);
    }

    world.step("starting a Service under a budget, and its client");
    world.workload("apply -f -").stdin(include_str!("guarded.yaml")).ok();
    world.workload("rollout status --timeout=2m deployment/web").ok();
    let log = || world.workload("logs client").run().stdout;
    eventually("the first answers", async || log().ends_with(&"ok\n".repeat(5)).then_some(())).await;
    let start = log().len();

    world.step("changing the template, with no host to spare");
    world.always_replace();
    let spare = world.get("sshhosts", "{.items[?(@.status.state=='Available')].metadata.name}");
    let set_aside = |free_worker_if_slow: bool| {
        world
            .kubectl(&format!(
                "patch sshhost {spare} --type=merge -p {}",
                json!({"spec": {"unclaimable": free_worker_if_slow}})
            ))
            .ok()
    };
    set_aside(true);
    let old = world.get(WORKERS, "{.items[*].metadata.name}");
    world.reconfigure_workers("second", json!({"files": [{"path": "/etc/edition", "content": "second"}]}));
    world.waits_for("md first-md-0", "set maxSurge: 0 and maxUnavailable: 1").await;

    world.step("giving it the spare, and meeting the budget");
    set_aside(false);
    world.waits_for("md first-md-0", "PodDisruptionBudget web allows no eviction").await;
    assert_says(&world.rudderpost("describe cluster first").ok(), "Pod default/web-");
    world.workload("scale deployment web --replicas=3").ok();
    let is_done = || {
        let now = world.get(WORKERS, "{.items[*].metadata.name}");
        assert!(now.split(' ').count() <= 3, "{now}");
        !old.split(' ').any(|name| now.contains(name))
    };
    eventually("the outdated Machines to go", async || is_done().then_some(())).await;
    checks::machines_and_nodes_become_ready(&world, 3).await;
    checks::provider_ids_agree(&world, 3);
    for node in world.get(WORKERS, "{..nodeRef.name}").split(' ') {
        assert_eq!(world.lab.ssh(node["host".len()..].parse().unwrap(), "cat /etc/edition"), "second\n");
    }
    let answers = log().split_off(start);
    world.step(&format!("the client made {} requests", answers.lines().count()));
    assert!(answers.lines().count() > 50 && answers.lines().all(|line| line == "ok"), "{answers}");
}

#[tokio::test]
async fn worker_remediation() {
    let world = World::new(3);
    world.with_workers(1).await;
    world.replace_unhealthy_machines();
    let (machine, node, host) = world.first_worker();
    let name = world.get(&format!("sshmachine {machine}"), "{.spec.claim.host}");
    world
        .kubectl(&format!("patch sshhost {name} --type=merge -p {}", json!({"spec": {"releaseTimeoutSeconds": 5}})))
        .ok();

    world.step("cutting the worker's power");
    // So that its kubelet is back before the manager is.
    world.lab.ssh(host, "systemctl disable ssh && sync");
    world.lab.power_off(host);
    world.waits_for("mhc first-md-0", &format!("Node {node} has Ready=Unknown")).await;
    world.kubectl(&format!("wait --for=delete --timeout=150s machine/{machine}")).ok();
    world.step("waiting for its replacement");
    checks::machines_and_nodes_become_ready(&world, 2).await;
    let (successor, nodes) = (world.first_worker(), world.nodes());
    assert!(successor.2 != host && !nodes.contains(&node), "{nodes}");
    let state = || world.get(&format!("sshhost {name}"), "{.status.state}");
    assert_eq!(state(), "Quarantined");

    world.step("bringing the power back");
    world.lab.power_on(host);
    eventually("its Node to register again", async || world.nodes().contains(&node).then_some(())).await;
    world.lab.console(host, "systemctl start ssh");
    eventually("the host to be cleaned", async || (state() == "Available").then_some(())).await;
    assert_eq!(world.lab.console(host, include_str!("leftovers.sh")), "");
    assert_eq!((world.first_worker(), world.nodes()), (successor, nodes));
    world.step("done");
}

#[tokio::test]
async fn pause() {
    let world = World::new(3);
    world.with_workers(1).await;
    world.replace_unhealthy_machines();
    let (_, node, host) = world.first_worker();
    let machines = || world.get("machines", "{..metadata.uid} {..metadata.deletionTimestamp}");
    let before = machines();

    world.step("pausing, and cutting the worker's power");
    world.rudderpost("pause cluster first --reason").arg("adding memory").ok();
    world.lab.ssh(host, "sync");
    world.lab.power_off(host);
    world.is_silent_for(&node, 2 * TIMEOUT_SECONDS).await;
    assert_says(&world.rudderpost("describe cluster first").ok(), "is paused (adding memory)");
    assert_eq!(machines(), before);

    // Resuming before the Node is back is the harder case: only a timeout that starts anew saves the Machine.
    world.step("resuming, and bringing the power back");
    world.rudderpost("resume cluster first").ok();
    world.waits_for("mhc first-md-0", &format!("Node {node} has Ready=Unknown")).await;
    world.lab.power_on(host);
    world.kubectl("wait --for=jsonpath={.status.currentHealthy}=1 --timeout=2m mhc/first-md-0").ok();
    checks::machines_and_nodes_become_ready(&world, 2).await;
    assert_eq!(machines(), before);
    world.step("done");
}

#[tokio::test]
async fn same_host() {
    let world = World::new(4);
    let disks = [2, 3, 4].map(|host| world.lab.add_disk(host));
    world.add_hosts();
    let storage = format!(
        "      diskSetup: {{filesystems: [{{device: {}, filesystem: ext4, label: data, partition: none}}]}}\n      \
         mounts: [[LABEL=data, /srv/data]]\n      joinConfiguration:\n",
        disks[0]
    );
    world.up(&world.generate("first", 1).replace("      joinConfiguration:\n", &storage)).ok();
    checks::nodes_turn_ready_with_a_cni(&world, "first", 2).await;
    let (mut machine, node, host) = world.first_worker();
    world.lab.ssh(host, "mountpoint /srv/data && echo precious >/srv/data/file && sync");
    let mut is_replaced_where_it_stood = async || {
        world.kubectl(&format!("wait --for=delete --timeout=150s machine/{machine}")).ok();
        checks::machines_and_nodes_become_ready(&world, 2).await;
        let (successor, its_node, its_host) = world.first_worker();
        assert_eq!((&its_node, its_host), (&node, host));
        assert_eq!(world.lab.console(host, "cat /srv/data/file"), "precious\n");
        checks::provider_ids_agree(&world, 2);
        machine = successor;
    };

    world.step("making a change that needs a new Machine, with two spare hosts");
    world.patch("sshmachinetemplate first-md-0", json!({"updatePolicy": {"replacement": "AfterApproval"}}));
    let strategy = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    world.patch("md first-md-0", json!({"rollout": {"strategy": strategy}}));
    world.reconfigure_workers("second", json!({"preKubeadmCommands": ["true"]}));
    world.stalls_with("md first-md-0", "preKubeadmCommands is different").await;
    world.kubectl(&format!("annotate {WORKERS} rudderpost.cluster.x-k8s.io/approve-replacement=")).ok();
    is_replaced_where_it_stood().await;

    world.step("patching the worker and the spare hosts");
    let roll =
        world.rudderpost("host roll -l role=worker --run - --yes").stdin("#!/bin/bash\necho {a,b} >>/root/runs\n");
    assert_says(&roll.ok(), "Hosts done: 3");
    assert_eq!([2, 3, 4].map(|host| world.lab.console(host, "cat /root/runs")), ["a b\n"; 3]);

    world.step("reinstalling the host");
    let name = world.host_name(host);
    world.rudderpost(&format!("host maintenance {name} --for 1h")).ok();
    world.lab.install(host, rudderpost_tests::System::Kubernetes);
    world.rudderpost(&format!("host trust {name} --yes")).ok();
    world.stalls_with(&format!("sshhost {name}"), "it has been reinstalled").await;
    world.kubectl(&format!("delete --wait=false {WORKERS}")).ok();
    world.rudderpost(&format!("host maintenance {name} --end")).ok();
    is_replaced_where_it_stood().await;
    world.step("done");
}
