//! The README's commands with real Flannel, on hosts where flanneld by itself would choose the wrong address.

use std::path::{Path, PathBuf};

use rudderpost_tests::{Forge, Run, eventually, repository, tool};

use crate::checks;
use crate::first_hour::{HOSTS, readme_commands};
use crate::world::{World, assert_says};

const VARIABLE: &str = "RUDDERPOST_TEST_FLANNEL";
const VIRTUAL_IP: &str = "10.77.0.2";

fn flannel_folder() -> PathBuf {
    let needs = "a folder with Flannel's programs flanneld, install-conf and flannel, and its chart in chart/";
    let folder = PathBuf::from(std::env::var_os(VARIABLE).unwrap_or_else(|| panic!("set {VARIABLE} to {needs}")));
    for name in ["flanneld", "install-conf", "flannel", "chart/Chart.yaml"] {
        assert!(folder.join(name).exists(), "{VARIABLE} lacks {name}; it must be {needs}");
    }
    folder
}

/// Under the names that the chart asks for. The lab reaches no registry.
fn load_images(world: &World, folder: &Path) {
    let rendered = Run::new(tool("helm"), ["template"]).arg(folder.join("chart")).ok();
    let mut names: Vec<&str> = rendered.lines().filter_map(|line| line.trim().strip_prefix("image: ")).collect();
    names.dedup();
    let script = repository().join("tests/tests/e2e/flannel-images.sh");
    let pack = Run::new(script, [folder, &world.lab.images(), &world.management.scratch().join("images")]);
    for archive in pack.args(names).ok().lines().map(|path| std::fs::read(path).unwrap()) {
        for host in 1..=HOSTS {
            world.lab.command(["console", &host.to_string(), "ctr -n k8s.io images import -"]).stdin(&archive).ok();
        }
    }
}

/// Every address is leased. Only the last host is on a second network, and its default route leads there.
fn set_up_networks(world: &World) {
    for host in 1..=HOSTS {
        let address = world.lab.address(host);
        let script = [
            // The routes of the lab's own Pod network.
            "ip route flush root 10.244.0.0/16",
            &format!("ip address change {address}/24 dev eth0 valid_lft 86400 preferred_lft 86400"),
            if host == HOSTS { "ip route replace default via 10.78.0.1 dev eth1" } else { "ip link set eth1 down" },
        ];
        world.lab.console(host, &script.join(" && "));
    }
}

fn virtual_ip_holder(world: &World) -> Option<u32> {
    (1..=3).find(|host| world.lab.console(*host, "ip -o address").contains(&format!(" {VIRTUAL_IP}/")))
}

async fn every_pod_reaches_every_other(world: &World) {
    let pods = |field: &str| {
        let list = world.workload("get pods -l app=mesh --request-timeout 5s -o");
        list.arg(format!("jsonpath={{.items[*]{field}}}")).run().stdout
    };
    let all_answer = || {
        let (names, addresses, nodes) = (pods(".metadata.name"), pods(".status.podIP"), pods(".spec.nodeName"));
        let call_all = format!("for address in {addresses}; do timeout 2 wget -qO- http://$address:8080/; done");
        let reaches_all = |pod: &str| {
            let answers = world.workload(&format!("exec --request-timeout 20s {pod} -- sh -c")).arg(&call_all).run();
            answers.stdout.lines().eq(nodes.split(' '))
        };
        names.split(' ').count() == HOSTS as usize && names.split(' ').all(reaches_all)
    };
    eventually("every Pod to reach every other", async || all_answer().then_some(())).await;
}

#[tokio::test]
async fn flannel() {
    let folder = flannel_folder();
    let (world, forge) = (World::new(HOSTS), Forge::start());
    world.step("loading Flannel's images");
    load_images(&world, &folder);
    set_up_networks(&world);
    forge.publish_folder(&folder.join("chart"));
    assert_says(&readme_commands(&world).env("FLANNEL_REPOSITORY", forge.url("charts")).ok(), "6 Nodes Ready");
    checks::nodes_are_ready_already(&world, "demo", HOSTS as usize).await;

    let tunnels = r"get nodes -o jsonpath={..annotations.flannel\.alpha\.coreos\.com/public-ip}";
    let own_addresses: Vec<_> = (1..=HOSTS).map(|host| world.lab.address(host)).collect();
    assert_eq!(world.workload(tunnels).ok(), own_addresses.join(" "));
    world.step("calling from every Pod to every other");
    world.workload("apply -f -").stdin(include_str!("mesh.yaml")).ok();
    every_pod_reaches_every_other(&world).await;

    world.step("moving the virtual IP");
    let first = virtual_ip_holder(&world).unwrap();
    world.lab.console(first, "systemctl stop keepalived");
    eventually("another holder", async || virtual_ip_holder(&world).filter(|holder| *holder != first)).await;
    every_pod_reaches_every_other(&world).await;
    world.step("done");
}
