//! Preflight on real hosts: in the status, from `host check` and on enrolment.

use std::collections::BTreeSet;

use rudderpost_api::Conditioned;
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_ssh::api::{HostState, SSHCluster, SSHHost, Severity};
use rudderpost_tests::{Management, Output, System};
use serde_json::{Value, json};

use super::controllers::*;
use super::*;

/// The kernel is shared, so the clock, the CPUs and the swap are only made to look wrong.
const BREAK: &str = r#"set -e
printf '/swapfile file 1024 0 -2\n' >>/run/fake-swaps
printf '#!/bin/sh\necho >>/root/polls; echo $(($(/bin/date +%%s) - 3600))\n' >/usr/local/bin/date
printf '#!/bin/sh\necho 1\n' >/usr/local/bin/nproc
chmod +x /usr/local/bin/date /usr/local/bin/nproc
mount -t tmpfs -o size=1g small "$(mkdir -p /var/lib/containerd && echo /var/lib/containerd)"
systemd-run --quiet --unit=squatter --socket-property=ListenStream=10250 /bin/true
mkdir -p /etc/ufw && echo ENABLED=yes >/etc/ufw/ufw.conf && ln -s /bin/true /usr/local/bin/ufw
hostname host1"#;

const REPAIR: &str = "set -e
head -n 1 /run/fake-swaps >/root/swaps && cat /root/swaps >/run/fake-swaps
rm /usr/local/bin/date && umount /var/lib/containerd && systemctl stop squatter.socket && hostname host3";

fn names(findings: &Value, severity: &str) -> Vec<String> {
    let found = findings.as_array().unwrap().iter().filter(|finding| finding["severity"] == severity);
    found.map(|finding| finding["check"].as_str().unwrap().to_owned()).collect()
}

fn hosts_in(output: &Output) -> Vec<Value> {
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    report["hosts"].as_array().unwrap().clone()
}

#[tokio::test]
async fn every_finding_is_shown_at_once_and_keeps_a_host_from_being_claimed_but_not_from_being_used() {
    let lab = Lab::start(1);
    lab.install(2, System::Debian12);
    lab.install(3, System::Debian13);
    let management = Management::start().await;
    let _manager = manager(&management);
    let check = |args: &[&str]| management.rudderpost(["host", "check"]).args(args).run();
    assert!(check(&[]).fails().contains("has no SSHHost"));
    management.apply(&(cluster(&lab) + &data("runcmd: []") + &[1, 2, 3].map(|number| host(&lab, number)).concat()));
    let is_available = |host: &SSHHost| host.state() == HostState::Available;
    let stored = management.wait_for_list("all Available", |all| all.iter().all(is_available)).await;
    let facts = stored[1].facts().unwrap();
    assert_eq!(format!("{}\n", facts.cpus.unwrap()), lab.ssh(2, "nproc"));
    assert_eq!(format!("{}\n", facts.memory_mib.unwrap()), lab.ssh(2, "free -m | awk '/^Mem/ { print $2 }'"));
    assert!(facts.disk_gib.unwrap() > 0);
    assert_eq!(check(&["--virtual-ip", "10.77.0.9"]).ok().matches(" passes (Debian").count(), 3);

    // It answers ARP and nothing else.
    lab.ssh(1, "ip address add 10.77.0.9/32 dev eth0 && iptables -A INPUT -d 10.77.0.9 -j DROP");
    let taken = check(&["h1", "h2", "--virtual-ip", "10.77.0.9"]);
    assert!(taken.stdout.contains("has the virtual IP") && taken.stdout.contains("answers already, from 02:77:"));
    assert!(taken.fails().contains("2 of 2 hosts"));

    lab.ssh(2, "ip -6 route delete default");
    let unrouted = check(&["h1", "h2"]).ok();
    assert_eq!(["no IPv4 default", "no IPv6 default"].map(|text| unrouted.matches(text).count()), [0, 1]);

    // The next poll is minutes away, so only the check before the claim can find these.
    lab.ssh(3, BREAK);
    lab.ssh(3, &format!("echo {} >/etc/machine-id", facts.machine_id));
    patch(&management, "sshhost/h1", json!({"reservedFor": "another"}));
    patch(&management, "sshhost/h2", json!({"reservedFor": "another"}));
    management.apply(&machine("m"));
    shows(&management, "m", "PreflightFailed", "Clock: the host's clock").await;
    patch(&management, "sshhost/h3", json!({"nodeAddress": "10.78.0.99"}));
    let errors = ["Disk", "Clock", "Ports", "NodeAddress", "DuplicateHostname", "DuplicateMachineID"];
    let all_errors = |host: &SSHHost| names(&json!(host.findings()), "Error") == errors;
    let broken = management.wait_for("h3", "every error", all_errors).await;
    assert_eq!((broken.state(), &broken.spec.claim), (HostState::Checking, &None));
    host_shows(&management, "h1", HostState::Checking, "PreflightFailed").await;

    let polls = || lab.ssh(3, "cat /root/polls").len();
    let (before, mut versions) = (polls(), BTreeSet::new());
    let two_more = async || {
        versions.insert(management.api::<SSHHost>().get("h3").await.unwrap().metadata.resource_version);
        (polls() >= before + 2).then_some(())
    };
    eventually("two more polls", two_more).await;
    assert_eq!(versions.len(), 1, "polling wrote to the status");

    let live = check(&["h3", "-o", "json"]);
    let found = &hosts_in(&live)[0]["findings"];
    assert_eq!(
        (names(found, "Error"), names(found, "ControlPlaneError")),
        (errors.map(String::from).into(), vec!["CPU".into()])
    );
    assert!(
        ["Swap", "Firewall"].iter().all(|check| names(found, "Change").contains(&check.to_string()))
            && !live.succeeded()
    );
    let add = management.rudderpost(["host", "add", &lab.address(3), "--yes", "--dry-run", "-i"]);
    let added = add.arg(lab.key_path()).run();
    assert!(added.succeeded() && added.stderr.contains("error    Ports: "), "{}", added.stderr);

    // Half is put right where no watch sees it, and the rest by the spec.
    lab.ssh(3, REPAIR);
    patch(
        &management,
        "sshhost/h3",
        json!({"nodeAddress": lab.private_address(3), "waivedChecks": ["DuplicateMachineID"]}),
    );
    management.wait_for::<Machine>("m", "a ProviderID", |machine| machine.spec.provider_id.is_some()).await;
    host_shows(&management, "h1", HostState::Available, "Reserved").await;

    patch(&management, "sshhost/h3", json!({"nodeAddress": "10.78.0.99"}));
    let has_error = |host: &SSHHost| host.findings().iter().any(|finding| finding.severity == Severity::Error);
    let in_use = management.wait_for("h3", "an error", has_error).await;
    assert!(in_use.state() == HostState::Claimed && in_use.is_true(READY));

    lab.put(1, "/etc/kubernetes/kubelet.conf", "theirs");
    lab.console(2, "systemctl stop ssh");
    let [foreign, down, claimed] = hosts_in(&check(&["-o", "json"])).try_into().unwrap();
    assert_eq!(names(&foreign["findings"], "Error"), ["ForeignKubernetes"]);
    assert!(down["passed"] == false && down["error"].as_str().unwrap().contains("cannot reach"), "{down}");
    assert_eq!(names(&claimed["findings"], "Error"), ["NodeAddress"]);

    // The management cluster's API server stands in for another cluster's, and its client certificate for our CA.
    let mut kubeconfig: Value =
        serde_json::from_str(&management.kubectl(["config", "view", "--raw", "--flatten", "-o=json"]).ok()).unwrap();
    let ours = kubeconfig["users"][0]["user"]["client-certificate-data"].clone();
    kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"] = ours;
    assert!(!management.api::<SSHCluster>().get("c").await.unwrap().is_true("EndpointInUse"));
    management.apply(&secret("c-kubeconfig", "value", &kubeconfig.to_string()));
    management.kubectl(["label", "secret", "c-kubeconfig", "cluster.x-k8s.io/cluster-name=c"]).ok();
    management.wait_for::<SSHCluster>("c", "EndpointInUse", |cluster| cluster.is_true("EndpointInUse")).await;
}
