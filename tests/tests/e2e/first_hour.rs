//! The README's commands for real servers, word for word, on six hosts that have only systemd and sshd.

use std::path::Path;
use std::time::Duration;

use rudderpost_tests::{Forge, Lab, Run, System, repository, rudderpost_path};

use crate::checks;
use crate::world::{KUBERNETES, World, assert_says};

pub const HOSTS: u32 = 6;

/// The first block of that language under the README's heading for real servers.
fn from_readme(language: &str) -> String {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let section = readme.split_once("## Use it on real servers").unwrap().1;
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

/// The README's three commands, in a home folder that has its inventory and the lab's key.
pub fn readme_commands(world: &World) -> Run {
    let home = world.management.scratch().join("home");
    std::fs::create_dir_all(home.join(".ssh")).unwrap();
    std::fs::copy(world.lab.key_path(), home.join(".ssh/cluster_ed25519")).unwrap();
    std::fs::copy(world.lab.known_hosts(), home.join(".ssh/known_hosts")).unwrap();
    std::fs::write(home.join("hosts.ini"), from_readme("ini")).unwrap();

    let commands = from_readme("sh");
    assert_eq!(commands.replace("\\\n", "").lines().count(), 3, "{commands}");
    world.step("running the README's commands");
    let path = format!("{}:/usr/bin:/bin", rudderpost_path().parent().unwrap().display());
    let shell = Run::new("sh", ["-ec", &format!("cd\n{commands}")]).env("HOME", &home).env("PATH", path);
    let shell = shell.patience(Duration::from_secs(1200));
    shell.env("RUDDERPOST_STATE_DIR", world.management.state_dir()).env("RUDDERPOST_ARTIFACTS", &world.artifacts)
}

/// An apt repository with these packages and what host 1 lacks for them, as a tar archive in base64.
pub fn repack(lab: &Lab, donor: u32, packages: &str) -> String {
    let present = lab.console(1, "dpkg-query --show --showformat '${Package} '");
    lab.install(donor, System::Kubernetes);
    let archive = lab.console(donor, &format!("set -- '{packages}' {present}\n{}", include_str!("repack.sh")));
    lab.power_off(donor);
    archive
}

pub fn unpack(archive: &str, folder: &Path) {
    Run::new("sh", ["-c", "mkdir -p \"$0\" && base64 -d | tar -C \"$0\" -x"]).arg(folder).stdin(archive).ok();
}

async fn bare_hosts(count: u32) -> (World, String) {
    let lab = Lab::start_with(count, System::Debian13);
    let packages = repack(&lab, count + 1, "keepalived");
    for host in 1..=count {
        lab.adapt_bare_host(host);
        let found = lab
            .console(host, "for name in containerd kubelet kubeadm keepalived curl; do command -v $name; done; true");
        assert_eq!(found, "", "host{host} is not bare");
    }
    let mut world = World::in_lab(lab, count);
    world.step("building the bundle, which stands in for the internet");
    world.artifacts = world.management.scratch().join("bundle");
    world.lab.bundle(&world.artifacts, &["--kubernetes-version", KUBERNETES, "--image", "lab.invalid/busybox:1"]);
    (world, packages)
}

#[tokio::test]
async fn first_hour() {
    let (world, packages) = bare_hosts(HOSTS).await;
    for host in 1..=HOSTS {
        world.lab.put(host, "/srv/packages/archive", &packages);
        world.lab.put(host, "/etc/apt/sources.list", "deb [trusted=yes] file:/srv/packages ./\n");
        world.lab.console(host, "cd /srv/packages && base64 -d archive | tar -x");
    }
    // The lab reaches no registry, so its own CNI stands in for Flannel's chart.
    let forge = Forge::start();
    let check = r#"{{ if ne .Values.podCidr "10.244.0.0/16" }}{{ fail "no pod range" }}{{ end }}"#;
    forge.publish("flannel", "v1.0.0", &[("templates/cni.yaml", &(world.lab.cni() + check))]);
    let shell = readme_commands(&world).env("FLANNEL_REPOSITORY", forge.url("charts")).env("FLANNEL_VERSION", "v1.0.0");
    assert_says(&shell.ok(), "6 Nodes Ready");

    checks::nodes_are_ready_already(&world, "demo", HOSTS as usize).await;
    checks::provider_ids_agree(&world, HOSTS as usize);
    assert_eq!(
        world.workload("get nodes -l node-role.kubernetes.io/control-plane -o jsonpath={..metadata.name}").ok(),
        "host1 host2 host3"
    );
    assert_says(&world.workload("config view -o jsonpath={..server}").ok(), "https://10.77.0.2:6443");
    assert_says(&world.rudderpost("describe cluster demo").ok(), "etcd tolerates 1 member failure");
    assert_eq!(
        [3, 4].map(|host| world.lab.try_console(host, "systemctl is-active keepalived").succeeded()),
        [true, false]
    );
    checks::a_pod_reaches_a_service_on_another_worker(&world).await;
    world.step("done");
}

#[tokio::test]
async fn keepalived_from_a_bundle() {
    let (world, packages) = bare_hosts(1).await;
    let folder = world.management.scratch().join("packages");
    std::fs::create_dir(&folder).unwrap();
    let add = || world.rudderpost("bundle").arg(&world.artifacts).arg("--keepalived-packages").arg(&folder);
    assert_says(&add().fails(), "holds no keepalived");
    unpack(&packages, &folder);
    add().ok();
    world.add_hosts();
    world
        .up(&world
            .rudderpost(&format!(
                "generate cluster demo --kubernetes-version {KUBERNETES} --virtual-ip 10.77.0.2 -f no-cni"
            ))
            .ok())
        .ok();
    assert_says(&world.lab.console(1, "ip -o address"), " 10.77.0.2/32 ");
    world.rudderpost("down demo --yes").ok();
    checks::hosts_are_clean(&world);
    assert_eq!(world.lab.console(1, "ip -o address | grep ' 10.77.0.2/'; pgrep keepalived; true"), "");
    // The package stays, and must work for the next cluster.
    let packaged = world.lab.console(1, "dpkg-query --listfiles keepalived | grep ^/etc/keepalived/ | sort");
    assert_says(&packaged, "keepalived.config-opts");
    assert_eq!(world.lab.console(1, "find /etc/keepalived -mindepth 1 | sort"), packaged);
}
