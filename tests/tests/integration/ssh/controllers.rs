//! Standalone Machines with their own bootstrap data, through the core and SSH controllers.

use k8s_openapi::api::core::v1::{Node, Secret};
use kube::{Api, ResourceExt};
use rudderpost_api::Conditioned;
use rudderpost_api::condition::{INFRASTRUCTURE_READY, PAUSED, READY, REMOTE_CONNECTION_PROBE};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_ssh::api::{HostState, NODE_LINKED, SSHHost, SSHMachine};
use rudderpost_tests::{Management, Process};
use serde_json::{Value, json};

use super::*;

pub(super) const CORE: &str = "cluster.x-k8s.io/v1beta2";
pub(super) const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const TOKEN: &str = "abcdef.0123456789abcdef";

pub(super) fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> String {
    format!("---\n{}\n", json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

pub(super) fn secret(name: &str, key: &str, value: &str) -> String {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: value}});
    format!("---\n{secret}\n")
}

pub(super) fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": kind, "name": name})
}

/// Cluster `c` and Secret `key`. Nothing answers at the endpoint.
pub(super) fn cluster(lab: &Lab) -> String {
    secret("key", "ssh-privatekey", &lab.private_key())
        + &object(CORE, "Cluster", "c", json!({"infrastructureRef": reference("SSHCluster", "c")}))
        + &object(INFRASTRUCTURE, "SSHCluster", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}}))
}

pub(super) fn host(lab: &Lab, number: u32) -> String {
    let spec =
        json!({"address": lab.address(number), "credentialsRef": {"name": "key"}, "hostKeyPolicy": "TrustOnFirstUse"});
    object(INFRASTRUCTURE, "SSHHost", &format!("h{number}"), spec)
}

/// A Machine whose bootstrap data is Secret `data`.
pub(super) fn machine(name: &str) -> String {
    let spec = json!({
        "clusterName": "c", "bootstrap": {"dataSecretName": "data"}, "infrastructureRef": reference("SSHMachine", name),
    });
    object(CORE, "Machine", name, spec) + &object(INFRASTRUCTURE, "SSHMachine", name, json!({}))
}

pub(super) fn data(document: &str) -> String {
    secret("data", "value", &format!("## template: jinja\n#cloud-config\n{document}"))
}

pub(super) fn manager(management: &Management) -> Process {
    management.spawn_manager(&["--controllers", "core,ssh", "-v", "10"])
}

pub(super) fn patch(management: &Management, object: &str, spec: Value) {
    management.kubectl(["patch", object, "--type=merge", "--patch", &json!({"spec": spec}).to_string()]).ok();
}

/// Waits until the Machine itself shows this reason, with this in its message.
pub(super) async fn shows(management: &Management, machine: &str, reason: &str, text: &str) {
    let check = |machine: &Machine| {
        machine
            .condition(INFRASTRUCTURE_READY)
            .is_some_and(|ready| ready.reason == reason && ready.message.contains(text))
    };
    management.wait_for(machine, &format!("{reason}: {text}"), check).await;
}

pub(super) async fn host_shows(management: &Management, host: &str, state: HostState, reason: &str) {
    let check = |host: &SSHHost| host.state() == state && host.condition(READY).is_some_and(|it| it.reason == reason);
    management.wait_for(host, reason, check).await;
}

#[tokio::test]
async fn each_mistake_has_its_own_reason_on_the_machine_and_fixing_it_is_enough() {
    let lab = Lab::start(2);
    let management = Management::start().await;
    let _manager = manager(&management);
    let other_key = lab.ssh(2, "ssh-keygen -q -t ed25519 -N '' -f k && cat k");

    management.apply(&(cluster(&lab) + &machine("m") + &data("packages: []")));
    shows(&management, "m", "NoHostAvailable", "rudderpost host add").await;

    let spec = json!({"address": lab.address(1), "port": 2, "credentialsRef": {"name": "login"}, "hostKeys": [lab.host_key(2)]});
    management.apply(&object(INFRASTRUCTURE, "SSHHost", "h1", spec));
    shows(&management, "m", "InvalidCredentials", "Secret login does not exist").await;
    management.apply(&secret("login", "ssh-privatekey", &other_key));
    shows(&management, "m", "HostUnreachable", "connection refused").await;
    // Fixed on the host, where no watch sees it.
    lab.ssh(1, "iptables -t nat -A PREROUTING -p tcp --dport 2 -j REDIRECT --to-ports 22");
    shows(&management, "m", "HostKeyMismatch", &target(&lab, 1).host_keys[0].fingerprint()).await;
    patch(&management, "sshhost/h1", json!({"hostKeys": [lab.host_key(1)]}));
    shows(&management, "m", "AuthenticationFailed", "refused the key of user root").await;

    lab.put(1, "/etc/kubernetes/kubelet.conf", "theirs");
    management.apply(&secret("login", "ssh-privatekey", &lab.private_key()));
    shows(&management, "m", "ForeignKubernetes", "/etc/kubernetes/kubelet.conf").await;
    lab.ssh(1, "rm /etc/kubernetes/kubelet.conf");
    shows(&management, "m", "InvalidBootstrapData", "uses packages").await;
    assert_eq!(management.api::<SSHHost>().get("h1").await.unwrap().spec.claim, None);
    lab.ssh(1, "test ! -e /var/lib/rudderpost && test ! -e /run/rudderpost");

    management.apply(&data("runcmd: ['echo {{ v1.local_hostname }} {{ ds.meta_data.provider_id }} >/root/result']"));
    let machine =
        management.wait_for::<Machine>("m", "a ProviderID", |machine| machine.spec.provider_id.is_some()).await;
    let claim = management.api::<SSHHost>().get("h1").await.unwrap().spec.claim.unwrap();
    assert_eq!(machine.spec.provider_id.unwrap().as_str(), format!("ssh://h1/{}", claim.id));
    assert_eq!(lab.ssh(1, "cat /root/result"), format!("host1 ssh://h1/{}\n", claim.id));
}

#[tokio::test]
async fn a_reboot_begins_anew_and_a_failure_reaches_the_machine_without_its_secrets() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let mut manager = manager(&management);
    let document = format!(
        "runcmd:
- echo ran >>/root/count; sync /root/count; echo --token {TOKEN}
- while [ ! -e /root/rebooted ]; do sleep 0.1; done
- sh -c 'echo boom; exit 7'"
    );
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &machine("m") + &data(&document)));
    shows(&management, "m", "Bootstrapping", "runcmd[1]").await;

    lab.power_off(1);
    lab.power_on(1);
    lab.ssh(1, "touch /root/rebooted");
    shows(&management, "m", "BootstrapFailed", "Step runcmd[2] (sh) failed with exit code 7").await;
    assert!(management.rudderpost(["logs", "machine", "m"]).ok().contains("--token [redacted]\n"));
    assert_eq!(management.api::<SSHMachine>().get("m").await.unwrap().spec.retries, Some(1));
    assert_eq!(lab.ssh(1, "cat /root/count"), "ran\nran\n");

    let mut logs = manager.terminate().stderr;
    logs += &management.kubectl(["get", "machines,sshmachines,sshhosts,events", "--output=json"]).ok();
    let key = lab.private_key();
    assert!(!logs.contains(TOKEN) && !logs.contains(key.lines().nth(3).unwrap()), "a secret was shown");
    assert!(!logs.contains("boom"), "a step's output was shown");
}

#[tokio::test]
async fn machines_get_distinct_hosts_pause_holds_cleaning_and_deleting_everything_leaves_the_hosts_clean() {
    let lab = Lab::start(4);
    let management = Management::start().await;
    let _manager = manager(&management);
    let mut foreign = connect(&lab, 3).await;
    run(&mut foreign, "foreign01", "write_files: [{path: /etc/kubernetes/admin.conf, content: theirs}]").await;
    lab.unplug(4);

    let document = "write_files: [{path: /etc/kubernetes/id, append: true, content: '{{ ds.meta_data.provider_id }}'}]";
    let everything = cluster(&lab)
        + &data(document)
        + &(1..=4).map(|number| host(&lab, number)).collect::<String>()
        + &["m1", "m2", "m3", "m4"].map(machine).concat();
    management.apply(&everything);
    let machines = management
        .wait_for_list::<SSHMachine>("two provisioned, two waiting", |all| {
            let with =
                |reason| all.iter().filter(|it| it.condition(READY).is_some_and(|it| it.reason == reason)).count();
            (with("Provisioned"), with("ForeignMarker")) == (2, 2)
        })
        .await;
    let mut ids: Vec<_> = machines.iter().filter_map(|it| Some(it.spec.provider_id.as_ref()?.to_string())).collect();
    ids.sort();
    assert_eq!(ids, [1, 2].map(|number| lab.ssh(number, "cat /etc/kubernetes/id")));
    host_shows(&management, "h3", HostState::Quarantined, "ForeignMarker").await;
    host_shows(&management, "h4", HostState::Checking, "HostUnreachable").await;
    assert_eq!(management.api::<SSHHost>().get("h1").await.unwrap().spec.host_keys, [lab.host_key(1)]);

    // A release that is under way when the pause comes, and deletions that come after it.
    patch(&management, "cluster/c", json!({"paused": true}));
    management.wait_for::<SSHHost>("h1", "paused", |host| host.is_true(PAUSED)).await;
    patch(&management, "sshhost/h1", json!({"claim": {"phase": "Releasing"}}));
    management.kubectl(["delete", "--wait=false", "-f", "-"]).stdin(&everything).ok();
    let seen_deleted = |host: &SSHHost| {
        let paused = host.condition(PAUSED).filter(|paused| paused.is_true());
        host.metadata.deletion_timestamp.is_some()
            && paused.is_some_and(|it| it.observed_generation == host.metadata.generation)
    };
    management.wait_for_list::<SSHHost>("two paused", |all| all.len() == 2 && all.iter().all(seen_deleted)).await;
    assert_eq!(ids, [1, 2].map(|number| lab.ssh(number, "cat /etc/kubernetes/id")));

    // Host 2 stays dirty for a while, and so must keep the Secret that it shares with host 1.
    lab.ssh(2, "mkdir -p /var/lib/kubelet/v && mount -t tmpfs v /var/lib/kubelet/v");
    lab.ssh(2, "systemd-run --unit=busy --service-type=exec --working-directory=/var/lib/kubelet/v sleep 600");
    patch(&management, "cluster/c", json!({"paused": false}));
    management.wait_gone::<SSHHost>("h1").await;
    host_shows(&management, "h2", HostState::Quarantined, "CleaningFailed").await;
    lab.ssh(2, "systemctl stop busy");

    management.wait_gone::<Secret>("key").await;
    management.kubectl(["wait", "--for=delete", "--timeout=120s", "cluster/c", "sshhost/h2"]).ok();
    for number in [1, 2] {
        lab.ssh(number, "test ! -e /etc/kubernetes/id && test ! -e /var/lib/rudderpost");
    }
    assert_eq!(lab.ssh(3, "cat /etc/kubernetes/admin.conf"), "theirs");
}

/// The management cluster's API server stands in for the workload cluster's, and the test for the kubelet.
#[tokio::test]
async fn an_old_node_goes_before_the_run_and_only_the_hosts_own_node_gets_the_provider_id() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let _manager = manager(&management);
    let kubeconfig = management.kubectl(["config", "view", "--raw", "--flatten"]).ok();
    management
        .apply(&(cluster(&lab) + &host(&lab, 1) + &data("runcmd: []") + &secret("c-kubeconfig", "value", &kubeconfig)));
    management.kubectl(["label", "secret", "c-kubeconfig", "cluster.x-k8s.io/cluster-name=c"]).ok();
    management.wait_for::<Cluster>("c", "a connection", |cluster| cluster.is_true(REMOTE_CONNECTION_PROBE)).await;

    let facts = connect(&lab, 1).await.inspect(None).await.unwrap().facts;
    let nodes = Api::<Node>::all(management.client());
    let register = async |name: &str, boot_id: &str, provider_id: Option<&str>| {
        let status = json!({"nodeInfo": {"machineID": facts.machine_id, "bootID": boot_id}});
        let node = json!({"metadata": {"name": name}, "spec": {"providerID": provider_id}, "status": status});
        nodes.create(&Default::default(), &serde_json::from_value(node).unwrap()).await.unwrap();
    };
    let provider_id = async |name| nodes.get(name).await.unwrap().spec.unwrap().provider_id;

    register("host1", "earlier", Some("ssh://h1/earlier")).await;
    register("clone", "another", None).await;
    management.apply(&machine("m"));
    let waits = |machine: &SSHMachine| machine.condition(NODE_LINKED).is_some_and(|it| it.reason == "WaitingForNode");
    let own = management.wait_for("m", "waiting for its Node", waits).await.spec.provider_id.unwrap();
    assert!(nodes.get_opt("host1").await.unwrap().is_none());

    register("host1", &facts.boot_id, None).await;
    management.wait_for::<SSHMachine>("m", "linked", |machine| machine.is_true(NODE_LINKED)).await;
    assert_eq!((provider_id("host1").await, provider_id("clone").await), (Some(own.to_string()), None));

    // Core knows nothing of this Node, so only the cleaning can delete it.
    register("unlinked", &facts.boot_id, None).await;
    management.kubectl(["delete", "machine", "m"]).ok();
    host_shows(&management, "h1", HostState::Available, "Available").await;
    let left = nodes.list(&Default::default()).await.unwrap().items;
    assert_eq!(left.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), ["clone"]);
}
