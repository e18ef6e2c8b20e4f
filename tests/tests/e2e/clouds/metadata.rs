//! The guard of the metadata service, as cloud-init has installed it on a lab host.
//!
//! Its rules for the cloud's address are only read. Traffic is tried against a server of the lab's own, for which the
//! installed script is run once more.

use rudderpost_tests::{Lab, Run, Server};

pub fn is_guarded(lab: &Lab, host: u32) {
    let rules = lab.console(host, "ip rule; nft list table netdev guard_metadata");
    assert!(rules.contains("to 169.254.169.254 prohibit") && rules.contains("daddr 169.254.169.254"), "{rules}");
}

/// `worker` must be the only Node that takes Pods.
pub fn only_root_on_the_host_gets_through(lab: &Lab, worker: u32, kubectl: impl Fn(&str) -> Run) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("user-data"), "secret").unwrap();
    let server = Server::files_for(lab, folder.path());
    let url = format!("{}/user-data", server.url());
    kubectl("wait --for=create --timeout=2m serviceaccount/default").ok();
    kubectl("run guest --image lab.invalid/busybox:1 -- -c").arg("trap exit TERM; sleep inf & wait").ok();
    kubectl("wait --for=condition=Ready --timeout=2m pod/guest").ok();
    // As with an eBPF network, its packets meet neither the host's routes nor its firewall.
    lab.console(
        worker,
        "ip netns add direct && ip link add direct link eth0 netns direct type macvlan && \
         ip -n direct address add 10.77.0.9/24 dev direct && ip -n direct link set direct up",
    );
    let readers = || {
        let curl = format!("curl --silent --max-time 2 {url}");
        let on_host = ["", "setpriv --reuid 65534", "ip netns exec direct"]
            .map(|prefix| lab.try_console(worker, &format!("{prefix} {curl}")).stdout == "secret");
        (kubectl(&format!("exec guest -- timeout 2 wget -qO- {url}")).run().stdout == "secret", on_host)
    };
    assert_eq!(readers(), (true, [true; 3]));
    lab.console(worker, &format!("guard-metadata {}", server.address.split_once(':').unwrap().0));
    assert_eq!(readers(), (false, [true, false, false]));
    lab.console(worker, "nft delete table netdev guard_metadata && nft delete table inet guard_metadata");
    let (pod, [root, other_user, _]) = readers();
    assert_eq!([pod, root, other_user], [false, true, false], "with the routing rules alone");
}
