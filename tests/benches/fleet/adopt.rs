//! Adopts and releases a cluster that kubeadm has made on lab hosts, at growing sizes.

use std::time::{Duration, Instant};

use rudderpost_tests::{Lab, Management, Run, artifacts};

use crate::fleet::VERSION;

const JOINS_AT_ONCE: usize = 5;

fn seconds(command: Run) -> f64 {
    let began = Instant::now();
    command.patience(Duration::from_secs(900)).ok();
    began.elapsed().as_secs_f64()
}

/// The cluster has no Pod but its control plane's, so that two cores carry many kubelets.
pub fn run(count: u32) {
    let (lab, management) = (Lab::start(count), Management::unstarted());
    let rudderpost = |line: &str| management.rudderpost(line.split(' ')).env("RUDDERPOST_ARTIFACTS", artifacts());
    lab.console(1, &format!("kubeadm init --kubernetes-version {VERSION} --skip-phases addon"));
    let join = lab.console(1, "kubeadm token create --print-join-command");
    rudderpost("local start").ok();
    println!("| Hosts | `adopt --dry-run`, s | `adopt`, s | `release`, s |\n|--:|--:|--:|--:|");
    let mut joined = 1;
    for size in [5, 25, 50].into_iter().filter(|size| *size < count).chain([count]) {
        for hosts in Vec::from_iter(joined + 1..=size).chunks(JOINS_AT_ONCE) {
            let joins = hosts.iter().map(|host| lab.command(["console", &host.to_string(), join.trim()]).spawn());
            joins.collect::<Vec<_>>().iter_mut().for_each(|join| drop(join.wait().ok()));
        }
        joined = size;
        let adopt = || {
            let command = rudderpost("adopt c --yes --to").arg(management.scratch().join(format!("{size}.yaml")));
            let command = command.args((1..=size).map(|host| lab.address(host)));
            command.arg("--identity-file").arg(lab.key_path()).arg("--known-hosts").arg(lab.known_hosts())
        };
        let [read, adopted, released] = [adopt().arg("--dry-run"), adopt(), rudderpost("release c --yes")].map(seconds);
        println!("| {size} | {read:.1} | {adopted:.1} | {released:.1} |");
    }
}
