//! Cloud-configs with disks: beside Debian's cloud-init, and under a real etcd.

use rudderpost_tests::Lab;

use crate::checks;
use crate::world::{World, assert_says};

const DOCUMENT: &str = include_str!("every-key.yaml");

/// Runs Debian's modules for our keys, in Debian's order. cloud-init partitions only what lsblk calls a disk, and the
/// lab's disks are loop devices.
const CLOUD_INIT: &str = r#"set -e
grep -qxF 'datasource_list: [NoCloud]' /etc/cloud/cloud.cfg.d/99-lab.cfg
echo '{network: {config: disabled}, preserve_hostname: true}' >/etc/cloud/cloud.cfg.d/98-test.cfg
sed -Ei '/^ - /{/ (bootcmd|write-files.*|disk_setup|mounts|users-groups|ntp|runcmd|scripts-user)$/!d}' /etc/cloud/cloud.cfg
printf '#!/bin/sh\n/usr/bin/lsblk "$@" | sed s/TYPE=.loop./TYPE=disk/\n' | install /dev/stdin /usr/local/sbin/lsblk
for stage in 'init --local' init 'modules --mode config' 'modules --mode final'; do cloud-init $stage; done 2>&1
"#;

/// Returns what it has printed.
pub fn run_cloud_init(lab: &Lab, host: u32, name: &str, data: &str) -> String {
    lab.put(host, "/var/lib/cloud/seed/nocloud/user-data", data);
    lab.put(host, "/var/lib/cloud/seed/nocloud/meta-data", format!("instance-id: one\nlocal-hostname: {name}\n"));
    lab.command(["console", &host.to_string(), CLOUD_INIT]).patience(std::time::Duration::from_secs(600)).ok()
}

#[tokio::test]
async fn cloud_config() {
    let lab = Lab::start(2);
    for host in [1, 2] {
        let [.., last] = [(); 5].map(|()| lab.add_disk(host));
        lab.console(host, &format!("mkfs.ext2 -q {last} && useradd -m -p '$6$old$hash' old && touch /run/stamp"));
    }
    lab.put_rudderpost(1);
    lab.command(["console", "1", "rudderpost node init - --yes --instance-id one"]).stdin(DOCUMENT).ok();
    let log = run_cloud_init(&lab, 2, "host1", DOCUMENT);

    let [ours, theirs] = [1, 2].map(|host| lab.console(host, include_str!("host-state.sh")));
    let only = |these: &str, those: &str| {
        these.lines().filter(|line| !those.lines().any(|other| other == *line)).collect::<Vec<_>>().join("\n")
    };
    assert!(
        ours == theirs,
        "--- only ours\n{}\n--- only cloud-init's\n{}\n{log}",
        only(&ours, &theirs),
        only(&theirs, &ours)
    );
    // Two hosts on which nothing has happened would be alike too.
    for expected in [
        "/srv/order | runcmd app 0022 deferred lost+found",
        "/opt/app/.config: directory 755 app:web",
        "| app ALL=(ALL) NOPASSWD:ALL",
        "| server ntp.invalid iburst",
        "LABEL=replaced",
        "/srv/data xfs",
    ] {
        assert_says(&ours, expected);
    }
    eprintln!("{} lines of files, accounts, disks and mounts are the same", ours.lines().count());
}

#[tokio::test]
async fn etcd_disk() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    let world = World::in_lab(lab, 1);
    world.add_hosts();
    let spec = format!(
        "  kubeadmConfigSpec:
    clusterConfiguration: {{etcd: {{local: {{dataDir: /var/lib/etcddisk/etcd}}}}}}
    diskSetup:
      partitions: [{{device: {disk}, layout: true, tableType: gpt}}]
      filesystems: [{{device: {disk}, filesystem: ext4, label: etcd_disk}}]
    mounts: [[LABEL=etcd_disk, /var/lib/etcddisk]]
    users: [{{name: app, sudo: 'ALL=(ALL) NOPASSWD:ALL'}}]
    files: [{{path: /var/lib/etcddisk/runs, owner: 'app:app', append: true, content: ran}}]
"
    );
    let manifest = world.generate("first", 0).replacen("  kubeadmConfigSpec:\n", &spec, 1);
    for runs in ["ran\n", "ran\nran\n"] {
        world.up(&manifest).ok();
        assert_says(&world.lab.ssh(1, "findmnt -no TARGET -T /var/lib/etcddisk/etcd/member/snap/db"), "etcddisk");
        world.step("taking it down");
        assert_says(
            &world.rudderpost("down first --yes").ok(),
            "files on the disk that was mounted on /var/lib/etcddisk",
        );
        world.rudderpost(&format!("host accept {} --yes", world.host_name(1))).ok();
        checks::hosts_are_clean(&world);
        let left = format!(
            "grep etcddisk /etc/fstab /proc/mounts; grep -r ^app /etc/sudoers.d
            mount {disk}-part1 /mnt && find /mnt -type f -print -exec cat {{}} + && umount /mnt"
        );
        assert_eq!(world.lab.ssh(1, &left), format!("/mnt/runs\n{runs}"));
    }
}
