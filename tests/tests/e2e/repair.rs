//! A health check that has hosts repaired before their Machines are replaced.

use rudderpost_tests::{eventually, within};
use serde_json::json;

use crate::checks;
use crate::members::PATIENCE;
use crate::world::{World, assert_says};

const TEMPLATE: &str = "
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHRemediationTemplate
metadata: {name: repair}
spec:
  template:
    spec:
      steps:
        - {action: RestartKubelet, timeoutSeconds: 30}
        - {action: Reboot}
        - {action: PowerCycle}
";
/// Only a reboot undoes it.
const BREAK_KUBELET: &str = "mkdir -p /run/systemd/system/kubelet.service.d && \
    printf '[Service]\\nExecStartPre=/bin/false\\n' >/run/systemd/system/kubelet.service.d/broken.conf && \
    systemctl daemon-reload && systemctl stop kubelet";

#[tokio::test]
async fn repair() {
    let world = World::new(2);
    world.with_workers(1).await;
    let (firmware, before, (machine, node, host)) = (world.firmware(), world.identities(), world.first_worker());
    world.management.apply(TEMPLATE);
    let template = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "SSHRemediationTemplate", "name": "repair"});
    world.patch("mhc first-md-0", json!({"remediation": {"templateRef": template}}));
    let repairs = || world.get("sshremediations", "{.items[*].metadata.name}");
    let is_repaired = async |also: &dyn Fn()| {
        eventually("a repair", async || (repairs() == machine).then_some(())).await;
        within(PATIENCE, "its end", async || (also(), repairs()).1.is_empty().then_some(())).await;
        checks::machines_and_nodes_become_ready(&world, 2).await;
        assert_eq!(world.identities(), before);
    };

    world.step("stopping the kubelet");
    let first_boot = world.boot_id(host);
    world.lab.ssh(host, "systemctl stop kubelet");
    is_repaired(&|| ()).await;
    assert_eq!(world.boot_id(host), first_boot);

    world.step("cutting the power");
    world.lab.ssh(host, "sync");
    world.lab.power_off(host);
    let is_marked =
        || world.workload(&format!("get node {node} -o jsonpath={{.spec.taints}}")).ok().contains("out-of-service");
    let was_marked = std::cell::Cell::new(false);
    is_repaired(&|| {
        let is_off = firmware.orders().is_empty();
        if is_marked() {
            assert!(is_off, "the Node is out of service while its host is on");
            was_marked.set(true);
        }
    })
    .await;
    assert!(was_marked.get() && !is_marked());
    assert_eq!(firmware.orders(), [format!("{host} On")]);

    world.step("cutting the link of a host that stays on");
    world.lab.unplug(host);
    is_repaired(&|| ()).await;
    assert_eq!(firmware.orders()[1..], [format!("{host} ForceOff"), format!("{host} On")]);

    world.step("breaking the kubelet until the next boot, and pausing after the first attempt");
    let boot = world.boot_id(host);
    world.lab.ssh(host, BREAK_KUBELET);
    eventually("the first attempt", async || {
        (world.get("sshremediations", "{..progress.phase}") == "Acting").then_some(())
    })
    .await;
    assert_says(&world.rudderpost("pause cluster first").run().stderr, "the RestartKubelet of SSHHost");
    world.is_silent_for(&node, 20 + 2 * 30).await;
    assert_eq!(
        (world.boot_id(host), world.get("sshremediations", "{..progress.action}")),
        (boot.clone(), "RestartKubelet".into())
    );
    world.rudderpost("resume cluster first").ok();
    is_repaired(&|| ()).await;
    assert!(world.boot_id(host) != boot && firmware.orders().len() == 3);

    world.step("breaking it for good");
    let steps = json!([{"action": "RestartKubelet", "timeoutSeconds": 3, "attempts": 2}]);
    world.patch(
        "sshremediationtemplate repair",
        json!({"template": {"spec": {"steps": steps, "whenExhausted": "Stop"}}}),
    );
    world.lab.ssh(host, "systemctl stop kubelet && rm /var/lib/kubelet/config.yaml");
    world.stalls_with("sshremediations", "No repair has helped").await;
    world.waits_for("mhc first-md-0", "Fix the host").await;
    assert_eq!((world.get("sshremediations", "{..progress.attempt}"), world.identities()), ("2".into(), before));
    world.patch(&format!("sshremediation {machine}"), json!({"whenExhausted": "Replace"}));
    world.stalls_with("md first-md-0", "approve-replacement=").await;
    world.kubectl(&format!("annotate machine {machine} rudderpost.cluster.x-k8s.io/approve-replacement=")).ok();
    world.kubectl(&format!("wait --for=delete --timeout=150s machine/{machine}")).ok();
    checks::machines_and_nodes_become_ready(&world, 2).await;
    eventually("the old repair to go", async || repairs().is_empty().then_some(())).await;
    world.step("done");
}
