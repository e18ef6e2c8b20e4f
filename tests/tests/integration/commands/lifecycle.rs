//! `up`, `logs`, `describe` and `down` with all controllers and a real host. The end-to-end suite has the case that
//! succeeds.

use rudderpost_tests::{Lab, Management};

use super::{assert_says, edited, generated};

#[tokio::test]
async fn up_waits_for_a_host_then_reports_its_failed_step_and_down_cleans_it() {
    let lab = Lab::start(1);
    let mut management = Management::unstarted();
    let failing = "kubeadmConfigSpec:\n    preKubeadmCommands:\n    - echo disk $((40 + 2)) is missing; (exit 7)\n";
    let manifest = edited(&generated("demo", &lab.address(1), 0), "kubeadmConfigSpec:\n", failing);

    let mut up = management.rudderpost(["up", "-f", "-"]).stdin(&manifest).spawn();
    up.wait_for_output("rudderpost host add");
    management.connect().await;
    assert_says(&up.interrupt().fails(), &["interrupted", "Machine demo-control-plane-"]);
    let machine = management.kubectl(["get", "machines", "-o", "jsonpath={.items[0].metadata.name}"]).ok();
    assert_says(&management.rudderpost(["logs", "machine", &machine]).fails(), &["has no log yet"]);
    let mut log = management.rudderpost(["logs", "machine", &machine, "-f"]).spawn();
    log.wait_for_output("has no log yet");

    let add = management.rudderpost(["host", "add", &lab.address(1), "--role", "control-plane", "--yes", "-i"]);
    add.arg(lab.key_path()).ok();
    let error = management.rudderpost(["up", "-f", "-"]).stdin(&manifest).fails();
    assert_says(&error, &["Cluster demo unchanged", "bootstrap failed", "runcmd[0]", "disk 42 is missing"]);
    assert_says(&log.wait().ok(), &["disk 42 is missing"]);
    assert_says(&management.rudderpost(["describe", "cluster", "demo"]).ok(), &["SSHMachine/", "BootstrapFailed"]);
    assert_says(
        &management.rudderpost(["get", "kubeconfig", "demo"]).ok(),
        &[&format!("https://{}:6443", lab.address(1))],
    );

    // `down` starts the manager again, since nothing else would clean the host.
    management.rudderpost(["local", "stop"]).ok();
    let host = lab.address(1).replace('.', "-");
    assert_says(&management.rudderpost(["down", "--yes"]).ok(), &["Cluster demo is deleted", &host]);
    assert_eq!(management.kubectl(["get", "sshhost", &host, "-o", "jsonpath={.spec.claim}"]).ok(), "");
    assert_eq!(
        management.kubectl(["get", "sshmachinetemplates,kubeadmconfigtemplates,machines", "-o", "name"]).ok(),
        ""
    );
    assert_eq!(management.kubectl(["get", "secrets", "-o", "name"]).ok().lines().count(), 1);
    lab.ssh(1, "test ! -e /etc/kubernetes/pki/ca.key");
}

#[tokio::test]
async fn up_stops_with_the_reason_on_a_paused_cluster() {
    let management = Management::with_controllers("core").await;
    let manifest = edited(&generated("demo", "127.0.0.1:1", 0), "spec:\n", "spec:\n  paused: true\n");
    let error = management.rudderpost(["up", "-f", "-"]).stdin(manifest).fails();
    assert_says(&error, &["without a change from you", "Cluster demo: is paused. Resume it with"]);
}
