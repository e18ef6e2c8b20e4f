//! Upgrades and new settings on the Machines that there are.

use std::time::Duration;

use rudderpost_tests::{System, eventually, within};
use serde_json::{Value, json};

use crate::checks;
use crate::members::{CONTROL_PLANE, MACHINES, PATIENCE};
use crate::world::{KUBERNETES, NEXT, World, assert_says};
use crate::writer::Writer;

const NODE_IP: &str = "{{ ds.meta_data.node_address }}";
const BAD_FLAG: &str = "no-such-flag";

impl World {
    fn set_api_server(&self, settings: Value) {
        self.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"clusterConfiguration": {"apiServer": settings}}}));
    }

    pub fn command_line(&self, host: u32, program: &str) -> String {
        self.lab.console(host, &format!("pgrep --list-full --exact {program}"))
    }

    /// Waits until the one worker is up to date, in the only MachineSet.
    async fn workers_settle(&self, count: usize) {
        let is_settled = async || {
            let deployment = self.json(self.kubectl("get md first-md-0"));
            let status = &deployment["status"];
            let counts = ["replicas", "availableReplicas", "upToDateReplicas"].iter().all(|key| status[key] == count);
            let is_seen = status["observedGeneration"] == deployment["metadata"]["generation"];
            (is_seen && counts && self.items(self.kubectl("get machinesets")).len() == 1).then_some(())
        };
        within(PATIENCE, "the workers to settle", is_settled).await;
    }

    /// Conditions hold nothing that a step has printed, so `diagnose` fetches that.
    fn diagnosis(&self) -> String {
        self.rudderpost("diagnose cluster first -o json").run().stdout
    }

    fn runs_kubeadm_upgrade(&self, host: u32) -> bool {
        self.lab.try_console(host, "pgrep --full '^kubeadm upgrade'").succeeded()
    }
}

fn arguments(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

#[tokio::test]
async fn in_place() {
    let world = World::behind_a_virtual_ip(3, 1, 600).await;
    world.scale_to(3).await;
    world.shorten_health_checks(30);
    world.workload("apply -f -").stdin(include_str!("local-volume.yaml")).ok();
    let stored = || world.workload("exec deployment/keeper -- cat /data/first").run();
    let stored = async || eventually("the volume", async || Some(stored()).filter(|it| it.succeeded())).await.stdout;
    let (first_pod, before, writer) = (stored().await, world.identities(), Writer::start(&world));

    world.step("upgrading the control plane and the worker in one go");
    world.patch(CONTROL_PLANE, json!({"version": NEXT}));
    world.patch("md first-md-0", json!({"template": {"spec": {"version": NEXT}}}));
    let versions = || world.get(MACHINES, "{..spec.version}");
    let is_midway = || versions().contains(NEXT) && (1..=3).any(|host| world.runs_kubeadm_upgrade(host));
    within(PATIENCE, "the second upgrade", async || is_midway().then_some(())).await;
    world.kill_the_manager();
    let is_through = || {
        let phases = world.get("machines", "{..status.phase}");
        assert!(phases.matches("Updating").count() <= 2, "{phases}");
        let worker = world.get("machines -l cluster.x-k8s.io/deployment-name", "{..spec.version}");
        assert!(worker == KUBERNETES || !versions().contains(KUBERNETES), "the worker is ahead");
        worker == NEXT
    };
    within(2 * PATIENCE, "the worker's upgrade", async || is_through().then_some(())).await;
    world.has_members(3, || true).await;
    world.workers_settle(1).await;
    assert_eq!(world.workload("get nodes -o jsonpath={..kubeletVersion}").ok(), [NEXT; 4].join(" "));
    for host in 1..=3 {
        assert_says(
            &world.workload(&format!("get --raw /version --server https://{}:6443", world.lab.address(host))).ok(),
            NEXT,
        );
        assert_says(
            &world.lab.console(host, "etcdutl snapshot status /etc/kubernetes/tmp/etcd-before-v1.34.3.db"),
            " MB",
        );
        assert_eq!(
            world.lab.console(host, "cat /var/lib/rudderpost/runs/2*/journal | grep -c 'kubeadm upgrade'"),
            "1\n"
        );
    }
    assert_says(&world.workload("-n kube-system get daemonset kube-proxy -o jsonpath={..image}").ok(), NEXT);

    world.step("adding an API server flag");
    let good = [("audit-log-maxage", "7")];
    world.set_api_server(json!({"extraArgs": arguments(&good)}));
    world.has_members(3, || true).await;
    let servers = || [1, 2, 3].map(|host| world.command_line(host, "kube-apiserver"));
    let running = servers();
    running.iter().for_each(|line| assert_says(line, "--audit-log-maxage=7"));

    world.step("adding one that stops it");
    world.set_api_server(json!({"extraArgs": arguments(&[good[0], (BAD_FLAG, "1")])}));
    let message = world.stalls_with(CONTROL_PLANE, "was rolled back").await;
    world.step(&message);
    assert!(!message.contains("unknown flag"), "{message}");
    assert_says(&world.diagnosis(), &format!("unknown flag: --{BAD_FLAG}"));
    checks::machines_and_nodes_become_ready(&world, 4).await;
    world.step("changing the worker meanwhile");
    let kubelet =
        json!({"nodeRegistration": {"kubeletExtraArgs": arguments(&[("node-ip", NODE_IP), ("max-pods", "77")])}});
    world.reconfigure_workers(
        "second",
        json!({"joinConfiguration": kubelet, "files": [{"path": "/etc/edition", "content": "2"}]}),
    );
    world.workers_settle(1).await;
    assert_eq!(world.workload("get node host4 -o jsonpath={.status.capacity.pods}").ok(), "77");
    world.reconfigure_workers(
        "third",
        json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments(&[(BAD_FLAG, "1")])}}}),
    );
    world.stalls_with("md first-md-0", "was rolled back").await;
    assert_says(&world.diagnosis(), "the kubelet does not keep running");
    assert_says(&world.command_line(4, "kubelet"), "--node-ip=10.77.0.14 --max-pods=77");

    let now = servers();
    assert!(!now.concat().contains(BAD_FLAG) && (0..3).filter(|it| now[*it] != running[*it]).count() == 1, "{now:?}");
    world.step("taking both back");
    world.set_api_server(json!({"extraArgs": arguments(&good)}));
    world.patch("md first-md-0", json!({"template": {"spec": {"bootstrap": {"configRef": {"name": "second"}}}}}));
    world.has_members(3, || true).await;
    world.workers_settle(1).await;
    assert_eq!((world.identities(), world.cordoned(), servers()), (before, String::new(), now));
    assert_eq!(stored().await, first_pod);
    assert_ne!(world.workload("exec deployment/keeper -- hostname").ok(), first_pod, "the worker was not drained");
    assert_eq!(world.items(world.kubectl("get kubeadmconfigs")).len(), 4);

    world.step("adding a worker");
    world.lab.install(5, System::Kubernetes);
    let add = world.rudderpost(&format!("host add --role worker {}", world.lab.address(5)));
    add.arg("--identity-file").arg(world.lab.key_path()).arg("--known-hosts").arg(world.lab.known_hosts()).ok();
    world.kubectl("scale md first-md-0 --replicas 2").ok();
    world.workers_settle(2).await;
    assert_eq!(world.workload("get node host5 -o jsonpath={..kubeletVersion}").ok(), NEXT);
    assert_eq!([4, 5].map(|host| world.lab.console(host, "cat /etc/edition")), ["2\n"; 2]);
    writer.finish(&world);
}

#[tokio::test]
async fn single_node() {
    let world = World::new(1);
    world.add_hosts();
    let patches = "    files: [{path: /etc/patches/kube-scheduler.yaml, content: 'metadata: {annotations: {patched: here}}'}]\n    \
                   initConfiguration:\n      patches: {directory: /etc/patches}\n";
    world.up(&world.generate("first", 0).replace("    initConfiguration:\n", patches)).ok();
    checks::nodes_turn_ready_with_a_cni(&world, "first", 1).await;
    world.has_members(1, || true).await;
    let (before, machine) = (
        world.identities(),
        format!("machine {}", world.get("machines", "{..metadata.name}").split(' ').next().unwrap()),
    );

    world.step("upgrading a host on which kubeadm fails");
    world.lab.console(1, "echo '{' >/etc/patches/kube-apiserver.json");
    world.patch(CONTROL_PLANE, json!({"version": NEXT}));
    // The search for hand edits meets the fault before anything has changed.
    assert_says(&world.stalls_with(CONTROL_PLANE, "was rolled back").await, "_manifest) failed on SSHHost");
    world.kubectl(&format!("annotate {machine} rudderpost.cluster.x-k8s.io/overwrite-manifests=")).ok();
    let message = world.stalls_with(CONTROL_PLANE, "has failed").await;
    world.step(&message);
    assert_says(&message, "(kubeadm upgrade) failed on SSHHost");
    assert_says(&world.diagnosis(), "could not convert patch");

    world.patch(CONTROL_PLANE, json!({"version": KUBERNETES}));
    world.stalls_with(CONTROL_PLANE, "cannot be reverted").await;
    world.patch(CONTROL_PLANE, json!({"version": NEXT}));
    let snapshots = || world.lab.console(1, "sha256sum /etc/kubernetes/tmp/etcd-before-*");
    let first_snapshot = snapshots();

    world.step("mending it, and cutting the power in the middle of the second try");
    world.lab.console(1, "rm /etc/patches/kube-apiserver.json");
    world.kubectl(&format!("annotate {machine} rudderpost.cluster.x-k8s.io/retry=")).ok();
    let is_midway =
        || world.lab.try_console(1, "grep -q 1.34.3 /etc/kubernetes/manifests/kube-apiserver.yaml && sync").succeeded();
    within(PATIENCE, "the new API server", async || is_midway().then_some(())).await;
    assert!(world.runs_kubeadm_upgrade(1));
    world.lab.power_off(1);
    world.lab.power_on(1);
    world.has_members(1, || world.get(&machine, "{.spec.version}") == NEXT).await;
    assert_says(&world.workload("get --raw /version").ok(), NEXT);
    assert_eq!(
        world.workload("-n kube-system get pod kube-scheduler-host1 -o jsonpath={..annotations.patched}").ok(),
        "here"
    );

    assert_eq!(snapshots(), first_snapshot);

    world.step("naming a folder as a file");
    world.patch(
        CONTROL_PLANE,
        json!({"kubeadmConfigSpec": {"files": [{"path": "/etc/edition"}, {"path": "/etc/patches"}]}}),
    );
    world.stalls_with(CONTROL_PLANE, "was rolled back").await;
    assert_says(&world.diagnosis(), "/etc/patches is a folder");
    world.lab.console(1, "test ! -e /etc/edition");

    world.step("renewing certificates, and adding a name, a volume, a file and an argument for etcd");
    let expiry = async || {
        eventually("the expiry", async || {
            Some(world.get(&machine, "{.status.certificatesExpiryDate}")).filter(|it| !it.is_empty())
        })
        .await
    };
    let (first_expiry, keys) =
        (expiry().await, || world.lab.console(1, "cd /etc/kubernetes && sha256sum admin.conf pki/etcd/peer.crt"));
    let first_keys = keys();
    let soon = jiff::Timestamp::now() + Duration::from_hours(24);
    world.kubectl(&format!("annotate {machine} machine.cluster.x-k8s.io/certificates-expiry={soon}")).ok();
    let policy = json!({"path": "/etc/audit/policy.yaml", "content": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]"});
    let api_server = json!({
        "certSANs": ["api.example"],
        "extraArgs": arguments(&[("audit-policy-file", "/etc/audit/policy.yaml"), ("audit-log-path", "-")]),
        "extraVolumes": [{"name": "audit", "hostPath": "/etc/audit", "mountPath": "/etc/audit"}],
    });
    let cluster =
        json!({"apiServer": api_server, "etcd": {"local": {"extraArgs": arguments(&[("snapshot-count", "9999")])}}});
    let spec = json!({"files": [policy], "clusterConfiguration": cluster});
    world.patch(
        CONTROL_PLANE,
        json!({"rollout": {"before": {"certificatesExpiryDays": 30}}, "kubeadmConfigSpec": spec}),
    );
    world.has_members(1, || true).await;
    world.workload("get --raw /version --tls-server-name api.example").ok();
    assert_says(&world.command_line(1, "etcd"), "--snapshot-count=9999");
    assert_eq!(
        world.workload("-n kube-system get pod kube-scheduler-host1 -o jsonpath={..annotations.patched}").ok(),
        ""
    );
    assert!(expiry().await > first_expiry && keys().lines().all(|line| !first_keys.contains(line)));

    world.step("breaking the file that the only API server reads");
    world.patch(
        CONTROL_PLANE,
        json!({"kubeadmConfigSpec": {"files": [{"path": "/etc/audit/policy.yaml", "content": "nonsense"}]}}),
    );
    world.step(&world.stalls_with(CONTROL_PLANE, "was rolled back").await);
    assert_says(&world.lab.console(1, "cat /etc/audit/policy.yaml"), "kind: Policy");

    world.step("asking for what needs a new Machine");
    world.patch("sshmachinetemplate first-control-plane", json!({"updatePolicy": {"replacement": "AfterApproval"}}));
    world.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"files": [policy], "ntp": {"servers": ["a.example"]}}}));
    world.stalls_with(CONTROL_PLANE, "spec.kubeadmConfigSpec.ntp.servers has changed").await;
    world.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"ntp": null}}));
    world.has_members(1, || true).await;
    assert_eq!(world.identities(), before);
    world.step("done");
}
