//! Clusters that run already are adopted, managed and released.

use rudderpost_tests::{Proxy, Run, eventually, within};
use serde_json::json;

use crate::checks;
use crate::members::{CONTROL_PLANE, PATIENCE, VIRTUAL_IP};
use crate::world::{KUBERNETES, World, assert_says};
use crate::writer::Writer;

const ENCRYPTION_KEY: &str = "c2l4dGVlbiBieXRlIGtleQ==";
const API_SERVER: &str = "cat /etc/kubernetes/manifests/kube-apiserver.yaml";

/// Three control planes behind their own keepalived, and two workers. Host 6 is spare.
async fn cluster_with_hand_edits() -> World {
    let world = World::new(6);
    for host in 1..=3 {
        world.by_hand(host, &format!("virtual_ip {VIRTUAL_IP} {}", 110 - host));
        world.by_hand(host, &format!("settings {ENCRYPTION_KEY}"));
    }
    world.by_hand(4, "held_package");
    let key = format!("--certificate-key {}", "ab".repeat(32));
    let own = |host| format!("--apiserver-advertise-address {} {key}", world.lab.address(host));
    world.kubeadm_init(&format!("--control-plane-endpoint {VIRTUAL_IP}:6443 --upload-certs {}", own(1)));
    (2..=3).for_each(|host| world.kubeadm_join(host, &format!("--control-plane {}", own(host))));
    world.kubeadm_join(4, "");
    world.kubeadm_join(5, "--node-name not-its-host-name");

    world.step("editing by hand");
    for host in 1..=3 {
        // Only one of them has an edit of its own.
        let flag = if host == 2 { "--event-ttl=2h0m0s" } else { "--profiling=false" };
        world.by_hand(host, &format!("edit_api_server {flag}"));
        let is_back = || {
            world
                .lab
                .try_console(host, "pgrep -f 'encryption-[p]rovider' && curl -fsk https://127.0.0.1:6443/readyz")
                .succeeded()
        };
        within(PATIENCE, "the edited API server", async || is_back().then_some(())).await;
    }
    (4..=5).for_each(|host| {
        drop(world.lab.console(host, "echo 'maxPods: 42' >>/var/lib/kubelet/config.yaml && systemctl restart kubelet"))
    });
    world.workload("create secret generic precious --from-literal word=swordfish").ok();
    world.workload("apply -f -").stdin(include_str!("local-volume.yaml")).ok();
    world.workload("rollout status deployment/keeper --timeout 3m").ok();
    world.all_pods_are_ready().await;
    world
}

fn settings_and_data_are_there(world: &World, data: &str, control_planes: &[u32]) {
    for &host in control_planes {
        let manifest = world.lab.console(host, API_SERVER);
        for setting in ["encryption-provider-config", "audit-policy-file", "cpu: 123m", "/var/log/audit-of-kubernetes"]
        {
            assert_says(&manifest, setting);
        }
        assert_eq!([manifest.contains("event-ttl"), manifest.contains("--profiling")], [host == 2, host != 2]);
    }
    let files = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key";
    let stored = format!(
        "cd /etc/kubernetes/pki/etcd && etcdctl {files} get /registry/secrets/default/precious | tr -cd '[:print:]'"
    );
    assert_says(&world.lab.console(control_planes[0], &stored), "k8s:enc:aescbc:v1:first");
    assert_eq!(world.workload("get secret precious -o jsonpath={.data.word}").ok(), "c3dvcmRmaXNo");
    assert_eq!(world.lab.console(4, "cat /srv/first"), data);
    let capacities =
        world.workload("get nodes -l !node-role.kubernetes.io/control-plane -o jsonpath={..capacity.pods}").ok();
    assert!(capacities.split(' ').all(|pods| pods == "42"), "{capacities}");
}

#[tokio::test]
async fn adopt() {
    let world = cluster_with_hand_edits().await;
    let (data, writer) = (world.lab.console(4, "cat /srv/first"), Writer::start(&world));
    let before = world.fingerprints(1..=5);

    world.step("a dry run, and one without a control-plane host");
    assert_says(&world.obstacles(world.adopt([1, 2, 4, 5])), "Control-plane Node host3 is on none of the hosts");
    let report = world.adopt(1..=6).arg("--dry-run").ok();
    eprintln!("{report}");
    for expected in
        ["--encryption-provider-config", "keepalived keeps running", "the package kubelet", "not a Node", "maxPods"]
    {
        assert_says(&report, expected);
    }
    assert!(!report.contains("cannot hold") && !world.management.state_dir().exists());

    world.step("adopting");
    let configuration = || world.workload("get configmap kubeadm-config -n kube-system -o jsonpath={.data}").ok();
    let stored = configuration();
    world.adopt(1..=6).ok();
    let manifest = std::fs::read_to_string(world.adopted_manifest()).unwrap();
    eprintln!("{manifest}");
    assert!(!manifest.contains(ENCRYPTION_KEY) && !report.contains(ENCRYPTION_KEY));
    assert_eq!(world.get("cluster first", "{.spec.paused}"), "true");
    world.plan_is_empty();
    world.resume_adopted(5).await;
    world.etcd_tolerates("1").await;
    assert_eq!(configuration(), stored);
    world.plan_is_empty();
    assert_eq!(world.fingerprints(1..=5), before);
    assert_says(&world.kubectl("delete cluster first --wait=false").fails(), "protected");

    let identities = world.identities();
    world.upgrade_adopted(5).await;
    assert_eq!(world.identities(), identities);
    world.add_worker(6, "first-md-0", 6).await;
    settings_and_data_are_there(&world, &data, &[1, 2, 3]);
    world.rudderpost("etcd snapshot first --to").arg(world.management.scratch().join("snapshot.db")).ok();

    world.step("losing a control-plane host");
    let (lost, host) = (world.machine_on(3), world.host_name(3));
    world.patch(&format!("sshhost {host}"), json!({"releaseTimeoutSeconds": 5}));
    world.lab.power_off(3);
    world.etcd_tolerates("0").await;
    world.kubectl(&format!("annotate machine {lost} rudderpost.cluster.x-k8s.io/unlocked=true")).ok();
    world.kubectl(&format!("delete machine {lost} --timeout 9m")).patience(PATIENCE).ok();
    assert_eq!(world.listed_by_etcd(1).lines().count(), 2);
    assert_says(&world.rudderpost("release first --yes").fails(), "host forget");
    world.rudderpost(&format!("host forget {host} --yes")).ok();
    world.waits_for(CONTROL_PLANE, "has no server").await;

    world.step("releasing");
    world.all_pods_are_ready().await;
    let running = || [1, 2, 4, 5, 6].map(|host| world.by_hand(host, "fingerprint"));
    // The upgrade has left one file of Rudderpost's outside its folder, which goes too.
    let without_ours = |host: String| {
        host.split('\n').filter(|line| !line.contains("manifests-compared")).collect::<Vec<_>>().join("\n")
    };
    let before = running().map(without_ours);
    world.rudderpost("release first --yes").ok();
    world.is_released([1, 2, 4, 5, 6].into_iter());
    assert_eq!(running(), before);
    writer.finish(&world);
    settings_and_data_are_there(&world, &data, &[1, 2]);
    world.step("done");
}

#[tokio::test]
async fn adopt_own() {
    let world = World::behind_a_virtual_ip(1, 1, 600).await;
    let original =
        format!("generate cluster first --kubernetes-version {KUBERNETES} --worker-machine-count 1 --flavor no-cni");
    let original = world.rudderpost(&format!("{original} --virtual-ip {VIRTUAL_IP}")).ok();
    world.all_pods_are_ready().await;
    let machines = || world.get("machines", "{range .items[*]}{.metadata.name} {.spec.providerID} {end}");
    let (names, before) = (machines(), world.fingerprints(1..=2));

    world.step("losing the management cluster");
    world.rudderpost("local stop").ok();
    std::fs::remove_dir_all(world.management.state_dir()).unwrap();
    assert_says(&world.obstacles(world.adopt(1..=2)), "held by Cluster default/first of another Rudderpost");
    eprintln!("{}", world.adopt(1..=2).arg("--take-over").ok());
    assert_eq!(machines(), names);
    world.plan_is_empty();
    world.resume_adopted(2).await;

    world.step("applying the manifest that made it");
    assert_says(&world.rudderpost("plan -f -").stdin(&original).ok(), "No Machine would change.");
    world.up(&original).ok();
    assert_eq!((machines(), world.fingerprints(1..=2)), (names, before));

    world.step("taking it down");
    world.kubectl("annotate cluster first rudderpost.cluster.x-k8s.io/protected=false --overwrite").ok();
    world.rudderpost("down first --yes").ok();
    checks::hosts_are_clean(&world);
}

/// One control plane without `controlPlaneEndpoint`, and two workers. Host 4 has a cluster of its own.
#[tokio::test]
async fn adopt_small() {
    let world = World::new(4);
    let mut stranger = world.start_kubeadm_by_hand(4);
    world.kubeadm_init("");
    (2..=3).for_each(|host| world.kubeadm_join(host, ""));
    stranger.wait().ok();
    bad_input_is_named(&world);

    world.step("adopting, with one worker later");
    world.all_pods_are_ready().await;
    let report = world.adopt(1..=2).ok();
    assert_says(&report, "Node host3 is on none of the hosts");
    assert_says(&report, "no control-plane Machine can be added");
    world.workload("cordon host3").ok();
    world.rudderpost("resume cluster first").ok();
    world
        .with_login(world.rudderpost("adopt first --yes --to").arg(world.management.scratch().join("more.yaml")), 1..=3)
        .ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;
    assert_eq!(world.get("md", "{.items[*].metadata.name}"), "first-md-0 first-md-1");

    world.step("changing a flag and a kubelet argument through the manifest");
    let argument = |name: &str, value: &str| json!([{"name": name, "value": value}]);
    let node = json!({"nodeRegistration": {"kubeletExtraArgs": argument("max-pods", "33")}});
    let cluster = json!({"scheduler": {"extraArgs": argument("v", "3")}});
    world.patch(
        CONTROL_PLANE,
        json!({"kubeadmConfigSpec": {"clusterConfiguration": cluster, "joinConfiguration": node}}),
    );
    let capacity = || world.workload("get node host1 --request-timeout 5s -o jsonpath={..capacity.pods}").run().stdout;
    within(PATIENCE, "the new argument", async || (capacity() == "33").then_some(())).await;
    world.has_members(1, || true).await;
    assert_says(&world.lab.console(1, "cat /etc/kubernetes/manifests/kube-scheduler.yaml"), "--v=3");
    assert_says(
        &world.lab.console(1, "cat /etc/kubernetes/manifests/kube-controller-manager.yaml"),
        "--cluster-name=kubernetes",
    );

    world.step("removing an adopted worker, and making it a new one");
    world.kubectl("scale md first-md-1 --replicas 0").ok();
    let state = || world.get(&format!("sshhost {}", world.host_name(3)), "{.status.state}");
    within(PATIENCE, "the host to be Available", async || (state() == "Available").then_some(())).await;
    assert_eq!(world.lab.console(3, include_str!("leftovers.sh")), "");
    world.kubectl("scale md first-md-0 --replicas 2").ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;

    world.step("releasing");
    world.rudderpost("release first --yes").ok();
    world.is_released(1..=3);
}

/// Each fault is put on a host and taken back.
fn bad_input_is_named(world: &World) {
    world.step("bad input");
    assert_says(&world.obstacles(world.adopt(1..=4)), "Host 10-77-0-14: in another cluster");
    world.lab.power_off(4);
    assert_says(&world.obstacles(world.adopt(1..=4)), "10.77.0.14");
    let swap = |from: &str, to: &str| format!("mv {from} {to}");
    for (host, fault, repair, expected) in [
        (1, swap("/etc/kubernetes/pki/ca.key", "/root/"), swap("/root/ca.key", "/etc/kubernetes/pki/"), "external CA"),
        (1, "use-kubernetes 1.34.3 kubeadm".into(), "use-kubernetes 1.33.4 kubeadm".into(), "half done"),
        (2, "mkdir -p /var/lib/rancher/rke2/agent".into(), "rm -r /var/lib/rancher".into(), "RKE2 is installed"),
    ] {
        world.lab.console(host, &fault);
        assert_says(&world.obstacles(world.adopt(1..=3)), expected);
        world.lab.console(host, &repair);
    }
    world.workload("annotate node host2 cluster.x-k8s.io/machine=theirs").ok();
    assert_says(&world.obstacles(world.adopt(1..=3)), "managed by Cluster API");
    world.workload("annotate node host2 cluster.x-k8s.io/machine-").ok();
    assert!(!world.management.state_dir().exists() && !world.adopted_manifest().exists());
}

#[tokio::test]
async fn adopt_interrupted() {
    let world = World::new(2);
    world.kubeadm_init("");
    world.kubeadm_join(2, "");
    world.all_pods_are_ready().await;
    world.rudderpost("local start").ok();
    let (proxy, before) = (Proxy::start(&world.management, "none"), world.fingerprints(1..=2));
    let release = || world.rudderpost("release first --yes");
    // The command is killed before a write, which is also after the one before it.
    let is_cut_off = async |command: Run, writes: usize| {
        proxy.allow_writes(writes);
        let mut process = command.env("KUBECONFIG", &proxy.kubeconfig).spawn();
        eventually("the command", async || (proxy.cut_off_so_far() > 0 || !process.is_running()).then_some(())).await;
        let output = process.kill();
        let is_cut_off = !proxy.restore().is_empty();
        assert!(is_cut_off || output.succeeded(), "{}", output.stderr);
        is_cut_off
    };
    let is_adopted = || {
        assert_eq!(world.get("sshhosts", "{..claim.phase}"), "Held Held");
        assert!(!world.kubectl("get clusters,kcp,md,machines,sshmachines,secrets -o yaml").ok().contains("/fenced"));
        let ids = world.get("machines", "{..spec.providerID}");
        assert_eq!(ids, world.workload("get nodes -o jsonpath={..spec.providerID}").ok());
    };

    world.step("with one host that cannot be marked, and later not unmarked");
    let hold_lock = || {
        world.lab.console(2, "mkdir -p /run/rudderpost && systemd-run --unit held flock /run/rudderpost/lock sleep inf")
    };
    for (command, expected) in
        [(&(|| world.adopt(1..=2)) as &dyn Fn() -> Run, "cannot mark host"), (&release, "half released")]
    {
        hold_lock();
        assert_says(&command().fails(), expected);
        world.lab.console(2, "systemctl stop held");
        command().ok();
    }
    for writes in 0.. {
        let in_adoption = is_cut_off(world.adopt(1..=2), writes).await;
        world.adopt(1..=2).ok();
        is_adopted();
        let in_release = is_cut_off(release(), writes).await;
        release().ok();
        world.is_released(1..=2);
        if writes % 10 == 0 {
            world.step(&format!("killed after {writes} writes"));
        }
        if !in_adoption && !in_release {
            assert!(writes > 50);
            break;
        }
    }
    assert_eq!(world.fingerprints(1..=2), before);
}
