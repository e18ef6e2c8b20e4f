//! The flavor kube-vip, with the real program.

use std::path::{Path, PathBuf};

use rudderpost_tests::{Run, eventually, repository, within};
use serde_json::json;

use crate::members::{CONTROL_PLANE, PATIENCE};
use crate::world::{KUBERNETES, NEXT, World};
use crate::writer::Writer;
use crate::{built, checks};

const VIRTUAL_IP: &str = "10.77.0.2";

pub fn program() -> PathBuf {
    built::folder("RUDDERPOST_TEST_KUBE_VIP", &["kube-vip"]).join("kube-vip")
}

/// As the image that the flavor names.
pub fn load(world: &World, program: &Path) {
    let flavor = include_str!("../../../config/templates/flavors/kube-vip.yaml");
    let name = flavor.split_once("KUBE_VIP_IMAGE:=").unwrap().1.split_once('}').unwrap().0;
    let root = world.management.scratch().join("kube-vip");
    let pack = r#"source "$0" && install -D "$1" "$2/kube-vip" &&
        write_image "$2" "$3" "$(dpkg --print-architecture)" "$2.oci" '{"Entrypoint": ["/kube-vip"]}'"#;
    Run::new("bash", ["-ec", pack]).args([&repository().join("hack/lib/oci.sh"), program, &root]).arg(name).ok();
    built::load_image(world, &root.with_extension("oci"));
}

#[tokio::test]
async fn kube_vip() {
    let program = program();
    let mut world = World::new(3);
    world.control_plane_hosts = 3;
    load(&world, &program);
    world.add_hosts();
    let flags = format!("--kubernetes-version {KUBERNETES} --virtual-ip {VIRTUAL_IP} --control-plane-machine-count 3");
    world
        .up(&world.with_cni(&world.rudderpost(&format!("generate cluster first {flags} -f kube-vip,no-cni")).ok()))
        .ok();
    checks::nodes_are_ready_already(&world, "first", 3).await;
    let writer = Writer::start(&world);

    world.step("cutting the holder's power");
    let [first] = world.holders_of(VIRTUAL_IP, 1..=3)[..] else { panic!("not exactly one host has the virtual IP") };
    world.lab.power_off(first);
    let others = || world.holders_of(VIRTUAL_IP, (1..=3).filter(|host| *host != first));
    eventually("another holder", async || (others().len() == 1).then_some(())).await;
    let answers = || world.workload("get --raw /readyz --request-timeout 3s").run().succeeded();
    eventually("the API server", async || answers().then_some(())).await;
    world.lab.power_on(first);
    world.has_members(3, || true).await;

    world.step("upgrading in place");
    world.patch(CONTROL_PLANE, json!({"version": NEXT}));
    let upgraded = || world.get("machines", "{..nodeInfo.kubeletVersion}").matches(NEXT).count();
    for count in 1..=3 {
        within(PATIENCE, &format!("{count} upgraded Machines"), async || (upgraded() >= count).then_some(())).await;
    }
    world.has_members(3, || true).await;
    assert_eq!(world.holders_of(VIRTUAL_IP, 1..=3).len(), 1);
    writer.finish(&world);

    world.rudderpost("down first --yes").ok();
    checks::hosts_become_available(&world).await;
    checks::hosts_are_clean(&world);
    assert!(world.holders_of(VIRTUAL_IP, 1..=3).is_empty());
    world.step("done");
}
