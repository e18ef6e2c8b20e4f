//! A control plane loses its quorum for good, twice: first with two survivors and no spare host, then with neither.

use std::path::PathBuf;

use rudderpost_api::controlplane::RESTORE_ANNOTATION;
use rudderpost_tests::{Run, System, eventually, within};
use serde_json::{Value, json};

use crate::members::{CONTROL_PLANE, MACHINES, PATIENCE};
use crate::world::{World, assert_says};

/// It has another cluster at first, and is the spare host later.
const EXTRA_HOST: u32 = 5;

#[tokio::test]
async fn etcd_restore() {
    let world = World::behind_a_virtual_ip(3, 1, 600).await;
    world.lab.install(EXTRA_HOST, System::Kubernetes);
    let mut other_cluster = world.start_kubeadm_by_hand(EXTRA_HOST);
    world.scale_to(3).await;
    other_cluster.wait().ok();
    world.save_with_etcdctl(EXTRA_HOST, &world.file("other.db"));
    world.lab.install(EXTRA_HOST, System::Kubernetes);
    let workers = "machines -l cluster.x-k8s.io/deployment-name";
    let kept =
        || (world.get("secrets first-ca first-etcd first-sa", "{..data}"), world.get(workers, "{..metadata.uid}"));
    let before = kept();

    world.step("taking snapshots");
    world.workload("create configmap first").ok();
    world.save_with_etcdctl(1, &world.file("etcdctl.db"));
    world.workload("create configmap second").ok();
    world.rudderpost("etcd snapshot first --to").arg(world.file("good.db")).ok();
    world.workload("create configmap third --from-literal text=written-after-the-snapshots").ok();
    assert_says(&world.restore("good.db").fails(), "has a quorum");

    world.step("destroying one member, and stopping the etcd of another");
    world.lab.power_off(2);
    world.lab.console(3, "mv /etc/kubernetes/manifests/etcd.yaml /run/ && while pgrep -x etcd; do sleep 1; done");
    world.waits_for(CONTROL_PLANE, "rudderpost etcd restore first").await;
    nothing_is_destroyed_for_a_restore_that_would_fail(&world).await;
    let revision = restores_on_a_survivors_host(&world).await;
    restores_without_a_survivor(&world, revision).await;
    assert_eq!(kept(), before);

    // The worker has found the new control plane if it runs a Pod that is made now.
    world.workload("run probe --restart Never --image lab.invalid/busybox:1 -- -c true").ok();
    world.workload("wait --for=jsonpath={.status.phase}=Succeeded --timeout=2m pod/probe").ok();
    assert_eq!(world.workload("get pod probe -o jsonpath={.spec.nodeName}").ok(), "host4");
    world.step("done");
}

async fn nothing_is_destroyed_for_a_restore_that_would_fail(world: &World) {
    let before = world.control_plane_machines();
    world.step("offering files that must be refused");
    let mut bytes = std::fs::read(world.file("good.db")).unwrap();
    bytes[5000] ^= 1;
    std::fs::write(world.file("bad.db"), bytes).unwrap();
    assert_says(&world.restore("bad.db").fails(), "it is damaged");
    assert_says(&world.restore("other.db").arg("--accept-unknown-origin").fails(), "a snapshot of another cluster");

    world.step("giving the order without the command");
    let order = json!({"format": 1, "id": "copied", "path": "/snapshot"});
    world.kubectl(&format!("annotate {CONTROL_PLANE} {RESTORE_ANNOTATION}={order}")).ok();
    let is_withdrawn = || !world.get(CONTROL_PLANE, "{.metadata.annotations}").contains("copied");
    eventually("the order to be withdrawn", async || is_withdrawn().then_some(())).await;

    world.step("restoring with no host to restore on");
    let survivors = format!("sshhosts {} {}", world.host_name(1), world.host_name(3));
    world.patch(&survivors, json!({"unclaimable": true}));
    assert_says(&world.restore("good.db").fails(), "would have no host");
    world.patch(&survivors, json!({"unclaimable": null}));

    world.step("restoring with an image that cannot");
    for host in [1, 3] {
        world.lab.console(host, "ctr -n k8s.io images tag lab.invalid/busybox:1 lab.invalid/etcd:toolless");
    }
    let configure = |it: Value| world.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"clusterConfiguration": it}}));
    configure(json!({"etcd": {"local": {"imageRepository": "lab.invalid", "imageTag": "toolless"}}}));
    assert_says(&world.restore("good.db").fails(), "has no etcdutl or etcdctl");
    configure(Value::Null);
    assert_eq!(world.control_plane_machines(), before);
}

/// Returns a revision of the restored cluster.
async fn restores_on_a_survivors_host(world: &World) -> u64 {
    world.step("restoring, with an interruption once the old Machines are going");
    let mut interrupted = world.restore("good.db").spawn();
    interrupted.wait_for_output("is restoring etcd from a snapshot");
    let said = interrupted.interrupt().fails();
    for expected in ["its etcd answers", "/var/lib/etcd is saved over SSH", "its data CANNOT be saved"] {
        assert_says(&said, expected);
    }
    let mut saved: Vec<PathBuf> = std::fs::read_dir(world.file("")).unwrap().map(|it| it.unwrap().path()).collect();
    saved.retain(|path| path.to_string_lossy().contains("before-restore-first-"));
    let (archives, snapshots): (Vec<_>, Vec<_>) = saved.iter().partition(|it| it.extension().unwrap() == "gz");
    assert_eq!((archives.len(), snapshots.len()), (1, 2), "{saved:?}");
    assert_says(&Run::new("tar", ["-tzf"]).arg(archives[0]).ok(), "member/wal/");
    for snapshot in &snapshots {
        Run::new("grep", ["-qa", "written-after-the-snapshots"]).arg(snapshot).ok();
    }

    world.restore("good.db").ok();
    assert_eq!(world.config_maps(), "configmap/first\nconfigmap/second\n");
    // These pass the checks of the file and of its origin, and come as far as that of the quorum.
    for snapshot in snapshots {
        assert_says(&world.restore(snapshot.to_str().unwrap()).fails(), "has a quorum");
    }
    world.step("waiting for the other survivor's host to join");
    let members = || world.get(CONTROL_PLANE, "{.status.etcd.members[?(@.state=='Healthy')].name}");
    within(PATIENCE, "a second member", async || (members() == "host1 host3").then_some(())).await;
    world.revision()
}

async fn restores_without_a_survivor(world: &World, seen_revision: u64) {
    world.step("destroying both members, and adding a host");
    world.kubectl(&format!("scale {CONTROL_PLANE} --replicas 1")).ok();
    [1, 3].into_iter().for_each(|host| world.lab.power_off(host));
    let add = world.rudderpost(&format!("host add --role control-plane {}", world.lab.address(EXTRA_HOST)));
    add.arg("--identity-file").arg(world.lab.key_path()).arg("--known-hosts").arg(world.lab.known_hosts()).ok();
    world.waits_for(CONTROL_PLANE, "No etcd member answers").await;

    world.step("restoring etcdctl's file, with an interruption during the trial");
    let on_lost_hosts =
        || world.get(&format!("sshhosts {} {}", world.host_name(1), world.host_name(3)), "{..claim.phase}");
    let mut interrupted = world.restore("etcdctl.db").spawn();
    interrupted.wait_for_output("Trying the snapshot");
    interrupted.interrupt().fails();
    assert_eq!(on_lost_hosts(), "Held Held");
    let restored = world.restore("etcdctl.db").run();
    assert!(restored.succeeded() && !restored.stderr.contains("Sending the snapshot"), "{restored:?}");
    assert_eq!(on_lost_hosts(), "Releasing Releasing");
    assert_eq!(world.config_maps(), "configmap/first\n");
    assert!(world.revision() > seen_revision, "watches would miss what happens until the revision has caught up");
    assert_eq!(world.nodes(), format!("host4 host{EXTRA_HOST}"));
}

impl World {
    fn file(&self, name: &str) -> PathBuf {
        self.management.scratch().join(name)
    }

    fn restore(&self, file: &str) -> Run {
        self.rudderpost("etcd restore first --yes --timeout 4m --from").arg(self.file(file)).patience(PATIENCE)
    }

    fn control_plane_machines(&self) -> String {
        self.get(MACHINES, "{..metadata.uid} {..metadata.deletionTimestamp}")
    }

    fn config_maps(&self) -> String {
        self.workload("get configmap first second third --ignore-not-found -o name").ok()
    }

    fn revision(&self) -> u64 {
        let list: Value = serde_json::from_str(&self.workload("get --raw /api/v1/namespaces?limit=1").ok()).unwrap();
        list["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
    }
}
