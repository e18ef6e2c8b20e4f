//! One worker is a server as its installer has left it.

use rudderpost_tests::{FIREWALLD_STATE, Lab, PATIENCE, System, eventually, within};
use serde_json::{Value, json};

use crate::checks;
use crate::first_hour::{HOSTS, readme_commands};
use crate::flannel::Flannel;
use crate::world::{KUBERNETES, World, assert_says};

const STOCK: u32 = HOSTS;
const PROTECTION: &str = "getenforce; firewall-cmd --state; stat -fc %T /sys/fs/cgroup";
const PROTECTED: &str = "Enforcing\nrunning\ncgroup2fs\n";

#[tokio::test]
async fn stock_host() {
    Flannel::folder();
    let lab = Lab::start(HOSTS - 1);
    lab.install(STOCK, System::Stock);
    let mut world = World::in_lab(lab, HOSTS);
    world.remove_pod_routes(1..STOCK);
    let on_host = |world: &World, script: &str| world.lab.ssh(STOCK, script);
    assert_eq!(on_host(&world, PROTECTION), PROTECTED);
    let state = "swapon --noheadings --show=NAME; ls -d /proc/sys/net/bridge 2>/dev/null; \
                 for name in containerd runc kubelet iptables; do command -v $name; done; true";
    assert_eq!(on_host(&world, state), "/dev/vdb\n");
    let firewall_before = on_host(&world, FIREWALLD_STATE);

    world.step("building the bundle, which stands in for the internet");
    let flannel = Flannel::publish(&world);
    let mut flags = vec!["--kubernetes-version", KUBERNETES, "--image", "lab.invalid/busybox:1"];
    flags.extend(flannel.images.iter().flat_map(|archive| ["--image-archive", archive.to_str().unwrap()]));
    world.artifacts = world.management.scratch().join("bundle");
    world.lab.bundle(&world.artifacts, &flags);

    let ran = flannel.chosen_in(readme_commands(&world)).run();
    ["change   Swap", "change   Firewall", "change   Programs"].iter().for_each(|it| assert_says(&ran.stderr, it));
    assert_says(&ran.ok(), "6 Nodes Ready");
    checks::nodes_are_ready_already(&world, "demo", HOSTS as usize).await;
    checks::every_pod_reaches_every_other(&world, 1).await;

    world.step("rebooting the stock host");
    let before = world.boot_id(STOCK);
    world.lab.try_ssh(STOCK, "systemctl reboot");
    let node = |path: &str| world.workload(&format!("get node host{STOCK} -o jsonpath={{{path}}}")).ok();
    let is_back = || node("..bootID") != before.trim() && node("..conditions[?(@.type=='Ready')].status") == "True";
    within(2 * PATIENCE, "the Node to be Ready again", async || is_back().then_some(())).await;
    checks::every_pod_reaches_every_other(&world, 1).await;
    assert_eq!(
        on_host(&world, &format!("{PROTECTION}; swapon --show; command -v iptables")),
        format!("{PROTECTED}/usr/sbin/iptables\n")
    );

    world.step("taking the cluster down");
    world.rudderpost("down demo --yes").patience(2 * PATIENCE).ok();
    checks::hosts_become_available(&world).await;
    checks::hosts_are_clean(&world);
    assert_eq!(on_host(&world, FIREWALLD_STATE), firewall_before);
    assert_eq!(on_host(&world, "nft list ruleset | grep -c '10250\\|8472'; true"), "0\n");
    world.step("done");
}

#[tokio::test]
async fn limited_swap() {
    let lab = Lab::start(1);
    lab.install(2, System::Stock);
    let mut world = World::in_lab(lab, 2);
    world.artifacts = world.management.scratch().join("bundle");
    world.lab.bundle(&world.artifacts, &["--kubernetes-version", KUBERNETES, "--image", "lab.invalid/busybox:1"]);
    world.add_hosts();
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&world.generate("first", 1)).unwrap();
    for template in objects.iter_mut().filter(|object| object["kind"] == "SSHMachineTemplate") {
        let is_worker = template["metadata"]["name"] == "first-md-0";
        template["spec"]["template"]["spec"]["swap"] = json!(if is_worker { "LimitedSwap" } else { "NoSwap" });
    }
    world.up(&String::from_iter(objects.iter().map(|object| format!("---\n{object}\n")))).ok();
    world.use_cluster("first");
    assert_eq!(world.lab.ssh(2, "swapon --noheadings --show=NAME"), "/dev/vdb\n");
    assert_says(&world.workload("get --raw /api/v1/nodes/host1/proxy/configz").ok(), r#""swapBehavior":"NoSwap""#);

    world.step("running a burstable Pod");
    let resources = json!({"requests": {"memory": "512Mi"}});
    let container =
        json!({"name": "it", "image": "lab.invalid/busybox:1", "command": ["sleep", "inf"], "resources": resources});
    let spec = json!({"nodeName": "host2", "hostNetwork": true, "containers": [container]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "burstable"}, "spec": spec});
    world.workload("apply -f -").stdin(pod.to_string()).ok();
    let limit = || world.workload("exec burstable -- cat /sys/fs/cgroup/memory.swap.max").run();
    let limit = eventually("the Pod", async || Some(limit()).filter(|ran| ran.succeeded())).await.stdout;
    // Its share of the host's 3 GiB of memory, out of 512 MiB of swap.
    assert!((80..100).contains(&(limit.trim().parse::<u64>().unwrap() >> 20)), "{limit}");

    world.rudderpost("down first --yes").patience(2 * PATIENCE).ok();
    checks::hosts_become_available(&world).await;
    assert_eq!(world.lab.ssh(2, "swapon --noheadings --show=NAME; ls /etc/kubelet.conf.d"), "/dev/vdb\n");
    world.step("done");
}
