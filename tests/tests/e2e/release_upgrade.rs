//! Today's binary takes over a cluster, a running state folder and a backup that the last release has made.

use std::path::Path;

use rudderpost_tests::{Run, eventually, rudderpost_path};

use crate::checks;
use crate::world::{KUBERNETES, World, assert_says};

const VARIABLE: &str = "RUDDERPOST_TEST_LAST_RELEASE";

/// What a drain, an update or a replacement of the first two Machines would change.
fn traces_of_the_first_machines(world: &World) -> Vec<String> {
    world.kubectl("wait --for=condition=Available --timeout=2m cluster/first").ok();
    world.kubectl("wait --for=condition=UpToDate --timeout=2m machines --all").ok();
    let annotations = world.get("machines", "{..annotations}");
    assert!(!annotations.contains("/operation\"") && !annotations.contains("/last-update\""), "{annotations}");
    assert_eq!(world.cordoned(), "");
    let on_host = "ls /var/lib/rudderpost/runs; pgrep -x kubelet; cat /etc/kubernetes/manifests/* | cksum";
    let guest = world.workload("get pod guest -o jsonpath={.metadata.uid}{.metadata.deletionTimestamp}{..containerID}");
    let of_node = |node: &str| {
        let provider_id = world.workload(&format!("get node {node} -o jsonpath={{.spec.providerID}}")).ok();
        let machine = format!("{{.items[?(@.spec.providerID=='{provider_id}')].metadata['name','deletionTimestamp']}}");
        format!("{provider_id} {}", world.get("machines", &machine))
    };
    let worker = world.workload("get pod guest -o jsonpath={.spec.nodeName}").ok();
    let hosts = [1, worker["host".len()..].parse().unwrap()].map(|host| world.lab.console(host, on_host));
    [guest.ok(), of_node("host1"), of_node(&worker)].into_iter().chain(hosts).collect()
}

#[tokio::test]
async fn release_upgrade() {
    let binary =
        std::env::var_os(VARIABLE).unwrap_or_else(|| panic!("this test needs {VARIABLE}; run it with hack/e2e"));
    let world = World::new(3);
    let last_release = |line: &str| {
        let run = Run::new(&binary, line.split(' ')).env("RUDDERPOST_STATE_DIR", world.management.state_dir());
        run.env("RUDDERPOST_ARTIFACTS", &world.artifacts)
    };
    let [key, backup, file] = ["key", "backup.age", "old.yaml"].map(|name| world.management.scratch().join(name));

    world.step("making a cluster and a backup with the last release");
    for (role, hosts) in [("control-plane", 1..=1), ("worker", 2..=3)] {
        let add = last_release(&format!("host add --role {role}")).args(hosts.map(|host| world.lab.address(host)));
        add.arg("--identity-file").arg(world.lab.key_path()).arg("--known-hosts").arg(world.lab.known_hosts()).ok();
    }
    let flags = format!("--kubernetes-version {KUBERNETES} --worker-machine-count 1 --flavor no-cni");
    let manifest = world.with_cni(&last_release(&format!("generate cluster first {flags}")).ok());
    std::fs::write(&file, &manifest).unwrap();
    last_release("up -f").arg(&file).ok();
    std::fs::write(world.workload_kubeconfig(), last_release("get kubeconfig first").ok()).unwrap();
    world.workload("wait --for=create --timeout=2m serviceaccount/default").ok();
    world.workload("run guest --image lab.invalid/busybox:1 -- -c").arg("trap exit TERM; sleep inf & wait").ok();
    world.workload("wait --for=condition=Ready --timeout=2m pod/guest").ok();
    Run::new("age-keygen", ["-o"]).arg(&key).ok();
    let recipient = Run::new("age-keygen", ["-y"]).arg(&key).ok();
    last_release("backup --recipient").arg(recipient.trim()).arg(&backup).ok();
    let before = traces_of_the_first_machines(&world);

    world.step("taking over the running state folder, with the same manifest");
    world.up(&manifest).ok();
    let manager = world.json(world.rudderpost("local status"))["components"][3]["pid"].clone();
    let program = Path::new("/proc").join(manager.to_string()).join("exe");
    assert_eq!(program.canonicalize().unwrap(), rudderpost_path().canonicalize().unwrap());
    world.kubectl("scale md first-md-0 --replicas 2").ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;
    assert_eq!(traces_of_the_first_machines(&world), before);

    world.step("restoring the last release's backup, which lacks the new worker");
    world.lose_the_management_cluster();
    let report = world.rudderpost("restore --identity").arg(&key).arg(&backup).ok();
    assert_says(&report, "has joined Cluster first since the backup");
    world.rudderpost("resume cluster first").ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;
    let addon_is_ready = || world.get("addonbinding lab-cni.first", "{.status.state}") == "Ready";
    world.kubectl("wait --for=create --timeout=2m addonbinding/lab-cni.first").ok();
    eventually("the Addon to be Ready", async || addon_is_ready().then_some(())).await;
    assert_eq!(traces_of_the_first_machines(&world), before);

    world.step("scaling down, and taking it down");
    world.kubectl("scale md first-md-0 --replicas 1").ok();
    checks::machines_and_nodes_become_ready(&world, 2).await;
    world.rudderpost("down first --yes").ok();
    checks::hosts_are_clean(&world);
    checks::hosts_become_available(&world).await;
    world.step("done");
}
