//! The lab itself: what other tests rely on.

use rudderpost_tests::{Lab, Run, System};

#[test]
fn hosts_lose_and_regain_their_link_and_power_and_have_no_way_out() {
    let lab = Lab::start(2);
    // Every link of the lab's network is a bridge, loopback or a host's cable.
    let links = Run::new("ip", ["-json", "link"]).ok();
    let links: Vec<serde_json::Value> = serde_json::from_str(&links).unwrap();
    let up = links.iter().filter(|link| link["operstate"] != "DOWN");
    let names: Vec<_> = up.map(|link| &link["ifname"]).collect();
    assert_eq!(names, ["lo", "br0", "br1", "host1-0", "host1-1", "host2-0", "host2-1"]);
    assert_eq!(Run::new("ip", ["route", "show", "default"]).ok(), "");
    assert_eq!(lab.ssh(2, "hostname; find /etc/cni -type f 2>/dev/null; true"), "host2\n");

    lab.put(2, "/root/a b/kept", "on disk");
    let boot = lab.ssh(2, "cat /proc/sys/kernel/random/boot_id");
    lab.unplug(2);
    assert!(!lab.try_ssh(2, "true").succeeded());
    lab.ssh(1, "true");
    lab.plug(2);
    assert_eq!(lab.ssh(2, "cat /proc/sys/kernel/random/boot_id"), boot);

    lab.power_off(2);
    lab.power_on(2);
    assert_ne!(lab.ssh(2, "cat /proc/sys/kernel/random/boot_id"), boot);
    assert_eq!(lab.ssh(2, "cat '/root/a b/kept'"), "on disk");
}

#[test]
fn a_bare_host_has_no_kubernetes_and_its_clone_is_the_same_but_for_its_addresses() {
    let lab = Lab::start_with(1, System::Debian12);
    assert!(!lab.try_ssh(1, "command -v containerd || command -v kubelet").succeeded());
    let identity = "hostname; cat /etc/machine-id /etc/debian_version";
    let (original, key) = (lab.ssh(1, identity), lab.host_key(1));
    lab.clone_host(1, 2);
    assert_eq!((lab.ssh(2, identity), lab.host_key(2)), (original.clone(), key.clone()));

    lab.install(1, System::Debian13);
    assert!(lab.ssh(1, identity) != original && lab.host_key(1) != key);
    lab.ssh(1, &format!("ssh-keyscan {}", lab.private_address(2)));
    Run::new("ssh-keyscan", [lab.ipv6_address(2)]).ok();
    assert!(!Run::new("ip", ["route", "get", &lab.private_address(2)]).run().succeeded());
}

#[test]
fn a_data_disk_can_be_partitioned_and_outlasts_a_power_cut() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    lab.ssh(1, &format!("echo , | sfdisk -q {disk} && udevadm settle && mkfs.ext4 -q -L kept {disk}-part1"));
    lab.power_off(1);
    lab.power_on(1);
    assert_eq!(lab.ssh(1, &format!("blkid -s LABEL -o value {disk}-part1")), "kept\n");
}
