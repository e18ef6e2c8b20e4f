//! The lab itself: what other tests rely on.

use rudderpost_tests::{Lab, Run};

#[test]
fn hosts_lose_and_regain_their_link_and_power_and_have_no_way_out() {
    let lab = Lab::start(2);
    // Every link of the lab's network is the bridge, loopback or a host's cable.
    let links = Run::new("ip", ["-json", "link"]).ok();
    let links: Vec<serde_json::Value> = serde_json::from_str(&links).unwrap();
    let up = links.iter().filter(|link| link["operstate"] != "DOWN");
    assert_eq!(up.map(|link| &link["ifname"]).collect::<Vec<_>>(), ["lo", "br0", "host1", "host2"]);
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
