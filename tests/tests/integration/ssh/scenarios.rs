//! The ways in which claiming and releasing go wrong on real hosts, one test each.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_ssh::api::{HostState, MACHINE_FINALIZER, SSHHost, SSHMachine};
use rudderpost_tests::{Management, System};
use serde_json::json;

use super::controllers::*;
use super::*;

/// Leaves a line on the host for each run.
const SIGN: &str = "write_files: [{path: /etc/kubernetes/id, append: true, content: '{{ ds.meta_data.provider_id }}'}]";

async fn provisioned(management: &Management, machine: &str) -> String {
    let machine = management.wait_for::<Machine>(machine, "a ProviderID", |it| it.spec.provider_id.is_some()).await;
    machine.spec.provider_id.unwrap().to_string()
}

async fn stored(management: &Management, host: &str) -> SSHHost {
    management.api().get(host).await.unwrap()
}

#[tokio::test]
async fn a_command_runs_once_when_the_connection_drops_or_the_manager_dies_just_after_it() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let mut first = manager(&management);
    // The first command ends every SSH session on its host, the manager's included.
    let document = "runcmd:
- mkdir /root/once && echo first >>/root/count && until pkill -KILL -x sshd-session; do sleep 0.1; done
- mkdir /root/once-more && echo second >>/root/count
- until [ -e /root/go ]; do sleep 0.1; done
- echo last >>/root/count";
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &machine("m") + &data(document)));
    shows(&management, "m", "Bootstrapping", "runcmd[2]").await;
    first.kill();
    let _second = manager(&management);
    lab.ssh(1, "touch /root/go");
    provisioned(&management, "m").await;
    assert_eq!(lab.ssh(1, "cat /root/count"), "first\nsecond\nlast\n");
}

#[tokio::test]
async fn eight_machines_for_five_hosts_with_a_lagging_watch_make_five_claims_and_three_say_why_they_wait() {
    let lab = Lab::start_with(5, System::Debian13);
    let management = Management::start().await;
    let proxy = rudderpost_tests::Proxy::start(&management, "");
    let _core = management.spawn_manager(&["--controllers", "core"]);
    let _ssh = management.spawn_manager(&["--controllers", "ssh", "--kubeconfig", &proxy.kubeconfig]);
    management.apply(&(cluster(&lab) + &data(SIGN) + &(1..=5).map(|number| host(&lab, number)).collect::<String>()));
    let is_available = |host: &SSHHost| host.state() == HostState::Available;
    management.wait_for_list("all Available", |all| all.iter().all(is_available)).await;

    let before = proxy.delayed();
    management.apply(&(1..=8).map(|number| machine(&format!("m{number}"))).collect::<String>());
    let waits = |it: &&SSHMachine| {
        let says_why = |message: &str| message.contains("(5 claimed). Add a host with `rudderpost host add`");
        it.spec.claim.is_none() && it.condition(READY).is_some_and(|ready| says_why(&ready.message))
    };
    let ids = |all: &[SSHMachine]| {
        Vec::from_iter(all.iter().filter_map(|it| Some(it.spec.provider_id.as_ref()?.to_string())))
    };
    let is_settled = |all: &[SSHMachine]| (ids(all).len(), all.iter().filter(waits).count()) == (5, 3);
    let mut ids = ids(&management.wait_for_list("five provisioned, three waiting", is_settled).await);
    ids.sort();
    assert_eq!(ids, [1, 2, 3, 4, 5].map(|number| lab.ssh(number, "cat /etc/kubernetes/id")));
    assert!(proxy.delayed() > before, "no watch lagged");
}

#[tokio::test]
async fn deleting_a_machine_that_refers_to_a_host_which_another_holds_leaves_that_claim_and_its_files() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let _manager = manager(&management);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data(SIGN) + &machine("b")));
    let id = provisioned(&management, "b").await;
    let claim = stored(&management, "h1").await.spec.claim;

    // As a restore from an old backup brings it back.
    let spec = json!({"providerID": "ssh://h1/earlier01", "claim": {"id": "earlier01", "host": "h1", "started": true}});
    management.apply(&object(INFRASTRUCTURE, "SSHMachine", "a", spec));
    let is_lost = |a: &SSHMachine| a.condition(READY).is_some_and(|ready| ready.reason == "ClaimLost");
    assert_eq!(management.wait_for("a", "ClaimLost", is_lost).await.finalizers(), [MACHINE_FINALIZER]);
    management.kubectl(["delete", "sshmachine", "a"]).ok();

    assert_eq!(stored(&management, "h1").await.spec.claim, claim);
    assert_eq!(lab.ssh(1, "test ! -e /run/rudderpost/released && cat /etc/kubernetes/id"), id);
}

#[tokio::test]
async fn a_host_is_freed_when_installation_fails_before_kubeadm_exists_and_the_machine_and_its_secret_are_deleted() {
    let lab = Lab::start_with(1, System::Debian13);
    let management = Management::start().await;
    let _manager = manager(&management);
    lab.ssh(1, "rm -rf /etc/modules-load.d && touch /etc/modules-load.d");
    let versioned = machine("m").replace(r#""clusterName""#, r#""version":"v1.33.4","clusterName""#);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data(SIGN) + &versioned));
    shows(&management, "m", "BootstrapFailed", "Step install (").await;
    lab.ssh(1, "! command -v kubeadm containerd iptables nft && ls /var/lib/rudderpost/files/*");

    management.kubectl(["delete", "secret/data", "machine/m"]).ok();
    host_shows(&management, "h1", HostState::Available, "Available").await;
    assert_eq!(stored(&management, "h1").await.spec.claim, None);
    lab.ssh(1, "test ! -e /var/lib/rudderpost");
}

#[tokio::test]
async fn a_machine_whose_host_is_down_goes_within_the_deadline_and_the_host_is_quarantined_until_cleaned() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let _manager = manager(&management);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data(SIGN) + &machine("m")));
    let id = provisioned(&management, "m").await;
    patch(&management, "sshhost/h1", json!({"releaseTimeoutSeconds": 2}));

    lab.console(1, "systemctl stop ssh");
    management.kubectl(["delete", "--timeout=60s", "machine/m"]).ok();
    host_shows(&management, "h1", HostState::Quarantined, "HostUnreachable").await;
    management.apply(&machine("next"));
    shows(&management, "next", "HostUnreachable", "run `rudderpost host forget h1`").await;
    assert_eq!(lab.console(1, "cat /etc/kubernetes/id"), id);

    lab.console(1, "systemctl start ssh");
    assert_eq!(provisioned(&management, "next").await, lab.ssh(1, "cat /etc/kubernetes/id"));
}

#[tokio::test]
async fn a_volume_with_spaces_in_its_path_keeps_its_data_and_if_busy_quarantines_the_host_by_name() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let _manager = manager(&management);
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data(SIGN) + &machine("m")));
    provisioned(&management, "m").await;
    let [idle, busy] = ["/var/lib/kubelet/pods/a b/idle volume", "/var/lib/kubelet/pods/a b/busy\tvolume  2"];
    lab.put(1, "/srv/volume/data", "precious");
    for path in [idle, busy] {
        lab.ssh(1, &format!("mkdir -p '{path}' && mount --bind /srv/volume '{path}'"));
    }
    lab.ssh(1, &format!("systemd-run --unit=busy --service-type=exec sh -c \"exec sleep 600 <'{busy}/data'\""));
    lab.ssh(1, "until pgrep -fx 'sleep 600'; do sleep 0.1; done");

    management.kubectl(["delete", "--wait=false", "machine/m"]).ok();
    shows(&management, "m", "CleaningFailed", "volume  2 is still mounted").await;
    assert_eq!(stored(&management, "h1").await.state(), HostState::Quarantined);
    lab.ssh(1, &format!("! mountpoint '{idle}' && test ! -e /etc/kubernetes/id && systemctl stop busy"));

    management.wait_gone::<Machine>("m").await;
    host_shows(&management, "h1", HostState::Available, "Available").await;
    assert_eq!(lab.ssh(1, "cat /srv/volume/data; ls /var/lib/kubelet"), "precious");
}

#[tokio::test]
async fn forget_drops_a_dead_host_at_once_and_a_living_one_only_by_force_and_uncleaned() {
    let lab = Lab::start(2);
    let management = Management::start().await;
    let _manager = manager(&management);
    let forget = |args: &[&str]| management.rudderpost(["host", "forget"]).args(args);
    let refusal = |args: &[&str], expected: &str| {
        let error = forget(args).fails();
        assert!(error.contains(expected), "{error}");
    };
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data(SIGN) + &machine("m")));
    provisioned(&management, "m").await;
    refusal(&["h2"], "there is no SSHHost h2");
    refusal(&["h1", "--yes", "--force"], "Machine m still holds SSHHost h1");

    // A claim whose machine is gone, as after half a restore.
    let mut orphan = connect(&lab, 2).await;
    run(&mut orphan, "orphan001", "write_files: [{path: /etc/kubernetes/id, content: orphan}]").await;
    let claim = json!({"id": "orphan001", "machine": "gone", "cluster": "c", "phase": "Held"});
    management.apply(&host(&lab, 2).replace(r#""address""#, &format!(r#""claim":{claim},"address""#)));
    host_shows(&management, "h2", HostState::Claimed, "ClaimOrphaned").await;
    refusal(&["h2", "--yes"], "still answers");
    assert_eq!(forget(&["h2", "--yes", "--force"]).ok(), "SSHHost h2 is forgotten.\n");

    lab.console(1, "systemctl stop ssh");
    management.kubectl(["delete", "--wait=false", "machine/m", "secret/key"]).ok();
    shows(&management, "m", "HostUnreachable", "5m after its deletion").await;
    refusal(&["h1"], "the cluster's CA keys");
    assert!(stored(&management, "h1").await.metadata.deletion_timestamp.is_none());
    forget(&["h1", "--yes"]).ok();
    assert!(management.api::<Secret>().get_opt("key").await.unwrap().is_none());
    management.wait_gone::<Machine>("m").await;
    assert_eq!(lab.ssh(2, "cat /etc/kubernetes/id"), "orphan");
}
