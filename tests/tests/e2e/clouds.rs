//! One suite for every cloud's provider, each against its stand in `tests/clouds`.

mod boot;
mod crashes;
mod front;
mod metadata;
mod suite;
mod troubles;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use rudderpost_tests::{Lab, Process, Run, System, eventually, repository};
use serde_json::{Value, json};

use self::front::Front;
use self::world::{Cloud, World, secret};

fn from_environment(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}; run it with hack/e2e"))
}

fn start_stand(program: Run) -> (Process, Front) {
    let front = Front::start();
    let mut stand = program.arg(&front.url).spawn();
    stand.wait_for_output("\n");
    front.lead_to("127.0.0.1", stand.stdout().split_whitespace().last().unwrap().parse().unwrap());
    (stand, front)
}

fn python(script: &str) -> Run {
    Run::new(from_environment("RUDDERPOST_TEST_CLOUD_PYTHON"), ["-B"])
        .arg(repository().join("tests/clouds").join(script))
}

#[tokio::test]
async fn yandex() {
    let (_stand, front) = start_stand(python("yandex_cloud.py"));
    let cloud =
        Cloud { name: "yandex", kind: "Yandex", flags: "--flavor=no-cni", variables: &[], provider_id: "yandex://" };
    let the_balancer_follows_the_control_plane = async |world: &World| {
        let has_targets = async |count| {
            let check = async || (world.state().await["targets"].as_array().unwrap().len() == count).then_some(());
            eventually("the load balancer's targets", check).await
        };
        world.add_machine("second", true, "");
        has_targets(2).await;
        world.delete("second").await;
        has_targets(1).await;
        for (address, reason) in [("127.0.0.77", "InvalidSettings"), ("127.0.0.9", "")] {
            world.front.control("readdress", address).await;
            world.wait_for("Cluster", "prod", ("Stalled", reason)).await;
        }
    };
    suite::run(World::start(cloud, front).await, the_balancer_follows_the_control_plane).await;
}

#[tokio::test]
async fn ovirt() {
    let (_stand, front) = start_stand(python("ovirt_engine.py"));
    let flags = "--flavor=no-cni --virtual-ip=127.0.0.9";
    let cloud = Cloud { name: "ovirt", kind: "OVirt", flags, variables: &[], provider_id: "ovirt://" };
    let jinja_is_rendered_and_a_plain_account_refused = async |world: &World| {
        assert!(world.provisioned("first").await["userData"].as_str().unwrap().contains("bootstrap-data first"));
        world.management.apply(&secret("ovirt", &world.setup["otherSecret"]).to_string());
        let said = world.wait_for("Machine", "first", ("Stalled", "InvalidCredentials")).await;
        assert!(said.contains("Secret ovirt") && said.contains("ClusterAdmin"), "{said}");
        world.management.apply(&secret("ovirt", &world.setup["secret"]).to_string());
        world.wait_for("Machine", "first", ("Stalled", "")).await;
    };
    suite::run(World::start(cloud, front).await, jinja_is_rendered_and_a_plain_account_refused).await;
}

#[tokio::test]
async fn yandex_boot() {
    let lab = Lab::start(2);
    let (_stand, front) = start_stand(python("yandex_cloud.py"));
    let flags = "--flavor=no-cni,reserved-address --worker-machine-count=1";
    let variables = &[("YANDEX_ADDRESS", boot::BALANCER), ("YANDEX_SECURITY_GROUP_IDS", "[group1]")];
    let cloud = Cloud { name: "yandex", kind: "Yandex", flags, variables, provider_id: "yandex://" };
    boot::start_balancer(&lab);
    boot::run(&lab, World::start(cloud, front).await).await;
}

#[tokio::test]
async fn ovirt_boot() {
    let lab = Lab::start(2);
    let (_stand, front) = start_stand(python("ovirt_engine.py"));
    let flags = "--flavor=no-cni --worker-machine-count=1 --control-plane-endpoint=10.77.0.11";
    let cloud = Cloud { name: "ovirt", kind: "OVirt", flags, variables: &[], provider_id: "ovirt://" };
    boot::run(&lab, World::start(cloud, front).await).await;
}

#[tokio::test]
async fn vsphere() {
    let (_stand, front) = start_stand(Run::new(from_environment("RUDDERPOST_TEST_VCSIM"), [""; 0]));
    let cloud = Cloud {
        name: "vsphere",
        kind: "VSphere",
        flags: "--flavor=no-cni,address-range --virtual-ip=127.0.0.9",
        variables: &[
            ("VSPHERE_RANGE_START", "10.9.200.1"),
            ("VSPHERE_RANGE_END", "10.9.200.4"),
            ("VSPHERE_GATEWAY", "10.9.200.1"),
            ("VSPHERE_NAMESERVER", "10.9.200.53"),
        ],
        provider_id: "vsphere://",
    };
    let own = async |world: &World| {
        a_vm_out_of_sight_is_not_gone(world).await;
        three_machines_ask_for_the_last_two_addresses(world).await;
    };
    suite::run(World::start(cloud, front).await, own).await;
}

async fn a_vm_out_of_sight_is_not_gone(world: &World) {
    for (how, type_, reason) in [("rights", "Stalled", "CloudRefused"), ("storage", "Waiting", "CloudUnavailable")] {
        world.front.control("hide", how).await;
        world.wait_for("Machine", "first", (type_, reason)).await;
        assert_eq!(world::condition(&world.get("Machine", "first").await, "Ready").0, "Provisioned");
        world.front.control("hide", "").await;
        world.wait_for("Machine", "first", (type_, "")).await;
    }
}

async fn three_machines_ask_for_the_last_two_addresses(world: &World) {
    let names = ["one", "two", "three"];
    names.iter().for_each(|name| world.add_machine(name, false, ""));
    let sort = async || {
        let (mut served, mut waiting) = (vec!["first"], Vec::new());
        for name in names {
            match world::condition(&world.get("Machine", name).await, "Ready").0 {
                "Provisioned" => served.push(name),
                "AddressesExhausted" => waiting.push(name),
                _ => return None,
            }
        }
        Some((served, waiting)).filter(|(_, waiting)| waiting.len() < 2)
    };
    let (served, waiting) = eventually("each to have its answer", sort).await;
    let mut addresses = BTreeSet::new();
    for name in &served {
        let vm = world.provisioned(name).await;
        assert_eq!((&vm["diskGiB"], &vm["adapters"]), (&json!(40), &json!(1)));
        let metadata: Value = serde_json::from_str(vm["metadata"].as_str().unwrap()).unwrap();
        let ethernet = &metadata["network"]["ethernets"]["eth0"];
        assert_eq!((&metadata["local-hostname"], &ethernet["routes"][0]["via"]), (&json!(name), &json!("10.9.200.1")));
        assert_eq!(ethernet["match"]["macaddress"].as_str().unwrap().len(), 17);
        addresses.insert(ethernet["addresses"][0].as_str().unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(addresses), [2, 3, 4].map(|last| format!("10.9.200.{last}/24")));
    world.delete(served[1]).await;
    world.provisioned(waiting[0]).await;
    for name in names {
        world.delete(name).await;
    }
}

#[tokio::test]
async fn openstack() {
    let lab = Lab::start_with(1, System::OpenStack);
    let front = Front::start();
    let files = Run::new("tar", ["-c", "-C"]).arg(repository().join("tests")).arg("clouds").ok();
    lab.command(["console", "1", "tar -x -C /opt"]).stdin(files).ok();
    lab.command(["console", "1", "/opt/clouds/openstack/install.sh", &front.url])
        .patience(Duration::from_secs(1200))
        .ok();
    eventually("its controls", async || std::net::TcpStream::connect((lab.address(1), 8000)).ok()).await;
    front.lead_to(&lab.address(1), 8000);
    let flags = "--flavor=no-cni,boot-volume --virtual-ip=10.9.255.2";
    let cloud = Cloud { name: "openstack", kind: "OpenStack", flags, variables: &[], provider_id: "openstack:///" };
    suite::run(World::start(cloud, front).await, other_credentials_and_a_full_scheduler).await;
}

async fn other_credentials_and_a_full_scheduler(world: &World) {
    assert_eq!(world.get("Cluster", "prod").await["status"]["failureDomains"][0]["name"], "nova");
    world.management.apply(&secret("openstack", &world.setup["elsewhereSecret"]).to_string());
    world.wait_for("Machine", "first", ("Stalled", "SiteChanged")).await;
    assert_eq!(world::condition(&world.get("Machine", "first").await, "Ready").0, "Provisioned");
    // An application credential.
    world.management.apply(&secret("openstack", &world.setup["otherSecret"]).to_string());
    world.wait_for("Machine", "first", ("Stalled", "")).await;
    troubles::there_is_no_room(world, "room", "no valid host").await;

    world.add_machine_with(
        "plain",
        false,
        "",
        json!({"bootVolume": null, "securityGroups": null, "configDrive": true}),
    );
    world.provisioned("plain").await;
    world.delete("plain").await;
    world.add_machine_with("typo", false, "", json!({"networks": ["nodes", "nodse"]}));
    assert!(
        world
            .wait_for("Machine", "typo", ("Stalled", "CloudRefused"))
            .await
            .contains("has no nodse among the networks")
    );
    world.delete("typo").await;
}
