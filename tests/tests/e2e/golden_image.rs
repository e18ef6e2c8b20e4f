//! Clones of a prepared host.

use std::collections::BTreeSet;

use rudderpost_tests::{Lab, Run, System, artifacts};

use crate::checks;
use crate::world::{KUBERNETES, World, assert_says};

/// What any further installation would change.
const INSTALLED: &str = "stat -c '%n %s %Y' /usr/local/bin/* /opt/cni/bin/* /etc/containerd/config.toml \
    /etc/systemd/system/*.service /etc/sysctl.d/*; ctr -n k8s.io images list -q | grep -v sha256:";

#[tokio::test]
async fn golden_image() {
    let world = World::in_lab(Lab::start_with(1, System::Debian13), 3);
    let lab = &world.lab;
    lab.adapt_bare_host(1);
    lab.put_rudderpost(1);
    let bundle = world.management.scratch().join("bundle");
    lab.bundle(&bundle, &["--kubernetes-version", KUBERNETES, "--image", "lab.invalid/busybox:1"]);
    let target = format!("root@{}:/root/bundle", lab.address(1));
    let known_hosts = format!("UserKnownHostsFile={}", lab.known_hosts().display());
    Run::new("scp", ["-r", "-F", "none", "-o", &known_hosts, "-i"]).arg(lab.key_path()).arg(&bundle).arg(target).ok();
    let prepare = |flags: &str| {
        let command = format!("rudderpost host prepare --kubernetes-version {KUBERNETES} {flags}");
        lab.try_console(1, &command)
    };

    world.step("refusing what would not make an image");
    assert_says(&prepare("--artifacts /root/bundle").fails(), "--yes");
    assert_says(&prepare("--artifacts /root/bundle --yes --keep-cloud").fails(), "needs cloud-init");
    assert_says(&prepare("--artifacts /root/typo --yes").fails(), "/root/typo/manifest.json");
    lab.ssh(1, "test -s /etc/machine-id && test ! -e /var/lib/rudderpost && ! command -v kubelet");

    world.step("preparing a host, and cloning it");
    lab.put(1, "/etc/cloud/cloud.cfg", "");
    prepare("--artifacts /root/bundle --yes").ok();
    lab.console(1, "test -e /etc/cloud/cloud-init.disabled && rm -r /root/bundle /usr/local/bin/rudderpost");
    lab.clone_host(1, 2);
    lab.clone_host(1, 3);
    lab.power_on(1);
    let distinct = |of: &dyn Fn(u32) -> String| (1..=3).map(of).collect::<BTreeSet<_>>().len();
    assert_eq!(distinct(&|host| lab.ssh(host, "hostname")), 3);
    assert_eq!(distinct(&|host| lab.ssh(host, "cat /etc/machine-id")), 3);
    assert_eq!(distinct(&|host| lab.host_key(host)), 3);
    let identity = || (lab.host_key(3), lab.ssh(3, "hostname; cat /etc/machine-id"));
    let first = identity();
    lab.power_off(3);
    lab.power_on(3);
    assert_eq!(identity(), first);

    // This manager's source has no images, so only the preloaded ones can serve.
    assert!(!std::fs::read_to_string(artifacts().join("manifest.json")).unwrap().contains("kube-apiserver:"));
    let before = [1, 2, 3].map(|host| lab.ssh(host, INSTALLED));
    world.add_hosts();
    world.up(&world.generate("first", 2)).ok();
    checks::nodes_turn_ready_with_a_cni(&world, "first", 3).await;
    checks::a_pod_reaches_a_service_on_another_worker(&world).await;
    checks::provider_ids_agree(&world, 3);
    assert_eq!([1, 2, 3].map(|host| lab.ssh(host, INSTALLED)), before);
    world.step("done");
}
