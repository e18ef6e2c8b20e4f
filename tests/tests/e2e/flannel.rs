//! The README's commands with real Flannel, on hosts where flanneld by itself would choose the wrong address.

use std::path::PathBuf;

use rudderpost_tests::{Forge, Run, eventually, repository, tool};

use crate::first_hour::{HOSTS, readme_commands};
use crate::world::{World, assert_says};
use crate::{built, checks};

const VIRTUAL_IP: &str = "10.77.0.2";

/// Real Flannel: its chart in a repository, and an archive of each image that the chart asks for.
pub struct Flannel {
    forge: Forge,
    pub images: Vec<PathBuf>,
}

impl Flannel {
    pub fn folder() -> PathBuf {
        built::folder("RUDDERPOST_TEST_FLANNEL", &["flanneld", "install-conf", "flannel", "chart/Chart.yaml"])
    }

    pub fn publish(world: &World) -> Self {
        let (folder, forge) = (Self::folder(), Forge::start());
        forge.publish_folder(&folder.join("chart"));
        let rendered = Run::new(tool("helm"), ["template"]).arg(folder.join("chart")).ok();
        let mut names: Vec<&str> = rendered.lines().filter_map(|line| line.trim().strip_prefix("image: ")).collect();
        names.dedup();
        let script = repository().join("tests/tests/e2e/flannel-images.sh");
        let pack = Run::new(script, [&folder, &world.lab.images(), &world.management.scratch().join("images")]);
        Self { forge, images: pack.args(names).ok().lines().map(PathBuf::from).collect() }
    }

    pub fn load(world: &World) -> Self {
        world.step("loading Flannel's images");
        let flannel = Self::publish(world);
        flannel.images.iter().for_each(|archive| built::load_image(world, archive));
        flannel
    }

    /// Has `generate cluster` take the chart from here.
    pub fn chosen_in(&self, command: Run) -> Run {
        command.env("FLANNEL_REPOSITORY", self.forge.url("charts"))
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

#[tokio::test]
async fn flannel() {
    Flannel::folder();
    let world = World::new(HOSTS);
    let flannel = Flannel::load(&world);
    set_up_networks(&world);
    assert_says(&flannel.chosen_in(readme_commands(&world)).ok(), "6 Nodes Ready");
    checks::nodes_are_ready_already(&world, "demo", HOSTS as usize).await;

    let tunnels = r"get nodes -o jsonpath={..annotations.flannel\.alpha\.coreos\.com/public-ip}";
    let own_addresses: Vec<_> = (1..=HOSTS).map(|host| world.lab.address(host)).collect();
    assert_eq!(world.workload(tunnels).ok(), own_addresses.join(" "));

    checks::every_pod_reaches_every_other(&world, 1).await;

    world.step("moving the virtual IP");
    let first = virtual_ip_holder(&world).unwrap();
    world.lab.console(first, "systemctl stop keepalived");
    eventually("another holder", async || virtual_ip_holder(&world).filter(|holder| *holder != first)).await;
    checks::every_pod_reaches_every_other(&world, 1).await;
    world.step("done");
}
