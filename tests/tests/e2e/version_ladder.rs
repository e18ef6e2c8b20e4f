//! One cluster on bare hosts goes through every Kubernetes version that the lab can get, with real etcd and containerd.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rudderpost_artifacts::sha256_of;
use rudderpost_tests::{Lab, Run, System, eventually, repository, within};
use serde_json::{Value, json};

use crate::first_hour::{repack, unpack};
use crate::members::{CONTROL_PLANE, PATIENCE};
use crate::world::{World, assert_says};
use crate::writer::Writer;
use crate::{built, checks};

const VERSIONS: [&str; 4] = ["v1.31.4", "v1.32.3", "v1.33.4", "v1.34.3"];
const HOSTS: u32 = 4;
const LONG: Duration = Duration::from_secs(1200);

/// Before the lab, which reaches no package.
fn fetch_kubernetes() -> PathBuf {
    let folder = rudderpost_tests::artifacts().with_file_name("tools-version-ladder");
    let status = std::process::Command::new(repository().join("hack/tools")).arg(&folder).args(VERSIONS).status();
    assert!(status.unwrap().success());
    folder
}

fn build_bundle(world: &mut World, versions: &[&str], tools: &Path, programs: &Path) {
    world.step("building the bundle");
    let scratch = |name: &str| world.management.scratch().join(name);
    let (images, bundle, packages) = (scratch("images"), scratch("bundle"), scratch("packages"));
    world.lab.command(["assemble"]).args([&images, tools, programs]).args(versions).patience(LONG).ok();
    unpack(&repack(&world.lab, world.hosts + 1, "conntrack iptables keepalived"), &packages);
    let (versions, packages) = (versions.join(","), packages.to_str().unwrap());
    let flags = ["--kubernetes-version", &versions, "--image", "lab.invalid/busybox:1", "--host-packages", packages];
    Lab::bundle_from(tools, &images, &bundle, &flags);
    std::fs::remove_dir_all(images).unwrap();
    world.artifacts = bundle;
}

/// Adds the programs in `folder/bin` to the bundle, as that version of containerd.
fn offer_containerd(world: &World, folder: &Path, version: &str) {
    let (path, file) = (format!("containerd-{version}.tar.gz"), world.artifacts.join("manifest.json"));
    Run::new("tar", ["-I", "gzip -1", "-chf"]).arg(world.artifacts.join(&path)).arg("-C").arg(folder).arg("bin").ok();
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let (arch, sha256) = (rudderpost_artifacts::this_architecture(), sha256_of(&world.artifacts.join(&path)).unwrap());
    let entry =
        json!({"name": "containerd", "version": version, "os": "linux", "arch": arch, "path": path, "sha256": sha256});
    manifest["artifacts"].as_array_mut().unwrap().push(entry);
    std::fs::write(file.with_extension("new"), manifest.to_string()).unwrap();
    std::fs::rename(file.with_extension("new"), file).unwrap();
}

impl World {
    fn of_nodes(&self, field: &str) -> Vec<String> {
        let listed = self.workload(&format!("get nodes --request-timeout 5s -o jsonpath={{..{field}}}")).run().stdout;
        listed.split_whitespace().map(str::to_owned).collect()
    }

    fn in_etcd(&self, command: &str) -> String {
        let files = ["cacert=ca.crt", "cert=healthcheck-client.crt", "key=healthcheck-client.key"];
        let files = files.map(|file| format!("--{}", file.replace('=', "=/etc/kubernetes/pki/etcd/"))).join(" ");
        let member = self.get(CONTROL_PLANE, "{.status.etcd.members[0].name}");
        self.workload(&format!("-n kube-system exec etcd-{member} -- etcdctl {files} {command}")).run().stdout
    }

    async fn etcd_runs(&self, series: &str, members: usize) {
        let versions =
            || self.in_etcd("endpoint status --cluster -w json").matches(&format!("\"version\":\"{series}.")).count();
        eventually(&format!("{members} members of etcd {series}"), async || (versions() == members).then_some(()))
            .await;
    }

    async fn control_plane_is_at(&self, version: &str) {
        let is_there = || {
            let control_plane = self.json(self.kubectl(&format!("get {CONTROL_PLANE}")));
            let counts = ["readyReplicas", "upToDateReplicas"].iter().all(|key| control_plane["status"][key] == 3);
            let proxy = self
                .workload("-n kube-system get daemonset kube-proxy --request-timeout 5s -o jsonpath={..image}")
                .run();
            counts
                && proxy.stdout.ends_with(version)
                && self.get("machines -l cluster.x-k8s.io/control-plane", "{..spec.version}") == [version; 3].join(" ")
        };
        within(3 * PATIENCE, &format!("the control plane at {version}"), async || is_there().then_some(())).await;
    }

    /// The worker has no registry, and still runs the new kube-proxy and CoreDNS before it is upgraded itself.
    async fn finish_upgrade(&self, version: &str, coredns: &str) {
        self.control_plane_is_at(version).await;
        let image = || self.workload("-n kube-system get deployment coredns -o jsonpath={..image}").ok();
        eventually("CoreDNS's image", async || image().ends_with(coredns).then_some(())).await;
        for workload in ["daemonset/kube-proxy", "deployment/coredns"] {
            self.workload(&format!("-n kube-system rollout status {workload} --timeout 4m")).patience(PATIENCE).ok();
        }
        self.patch("md first-md-0", json!({"template": {"spec": {"version": version}}}));
        let is_done = || {
            self.of_nodes("kubeletVersion") == [version; 4]
                && self.get("machines", "{..status.phase}") == ["Running"; 4].join(" ")
        };
        within(PATIENCE, &format!("the worker at {version}"), async || is_done().then_some(())).await;
    }

    fn begin_upgrade(&self, version: &str) {
        self.step(&format!("upgrading to {version}"));
        self.patch(CONTROL_PLANE, json!({"version": version}));
    }

    fn set_etcd_flags(&self, flags: Value) {
        let etcd = if flags.is_null() { flags } else { json!({"local": {"extraArgs": flags}}) };
        self.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"clusterConfiguration": {"etcd": etcd}}}));
    }
}

/// A cluster of the first of these versions on bare hosts, and the folder of the programs that were built from source.
async fn start(versions: &[&str], control_planes: u32, workers: u32) -> (World, PathBuf) {
    let files = [
        "etcd-3.5/etcd",
        "etcd-3.5/etcdctl",
        "etcd-3.6/etcd",
        "etcd-3.6/etcdutl",
        "coredns",
        "containerd-2/bin/containerd",
    ];
    let (programs, tools) = (built::folder("RUDDERPOST_TEST_LADDER", &files), fetch_kubernetes());
    let hosts = control_planes + workers;
    let mut world = World::in_lab(Lab::start_with(hosts, System::Debian13), hosts);
    world.control_plane_hosts = control_planes;
    (1..=hosts).for_each(|host| world.lab.adapt_bare_host(host));
    build_bundle(&mut world, versions, &tools, &programs);
    world.add_hosts();
    let sizes = format!("--control-plane-machine-count {control_planes} --worker-machine-count {workers}");
    let flags = format!("--kubernetes-version {} --virtual-ip 10.77.0.2 {sizes} --flavor no-cni", versions[0]);
    world.up(&world.with_cni(&world.rudderpost(&format!("generate cluster first {flags}")).ok())).ok();
    checks::nodes_are_ready_already(&world, "first", hosts as usize).await;
    (world, programs)
}

#[tokio::test]
async fn version_ladder() {
    let (world, programs) = start(&VERSIONS, 3, HOSTS - 3).await;
    let runs_containerd =
        |series: &str| world.of_nodes("containerRuntimeVersion").iter().filter(|it| it.contains(series)).count() == 4;
    assert!(runs_containerd("://1.7."));
    let (before, writer) = (world.identities(), Writer::start(&world));

    world.begin_upgrade(VERSIONS[1]);
    world.finish_upgrade(VERSIONS[1], "v1.11.3").await;

    a_runtime_that_starts_no_container_is_rolled_back(&world, &programs).await;
    world.finish_upgrade(VERSIONS[2], "v1.12.0").await;
    assert!(runs_containerd("://2."));
    let config = world.lab.console(HOSTS, "cat /etc/containerd/config.toml");
    assert!(config.contains("restrict_oom_score_adj = true") && !config.contains("version = 2"), "{config}");
    world.etcd_runs("3.5", 3).await;

    world.step("asking for an upgrade that etcd 3.6 would not start with");
    world.kubectl("patch cluster first --type=merge -p").arg(r#"{"spec": {"paused": true}}"#).ok();
    world.set_etcd_flags(json!([{"name": "enable-v2", "value": "false"}]));
    world.begin_upgrade(VERSIONS[3]);
    world.kubectl("patch cluster first --type=merge -p").arg(r#"{"spec": {"paused": false}}"#).ok();
    world.stalls_with(CONTROL_PLANE, "enable-v2, with which etcd 3.6.5 does not start").await;
    assert_eq!(
        (world.cordoned().as_str(), world.get("machines", "{..status.phase}").contains("Updating")),
        ("", false)
    );
    world.set_etcd_flags(Value::Null);
    world.finish_upgrade(VERSIONS[3], "v1.12.1").await;
    world.etcd_runs("3.6", 3).await;
    assert_eq!(world.identities(), before);
    writer.finish(&world);
    checks::every_pod_reaches_every_other(&world, 1).await;
    let lookup = || world.workload("exec daemonset/mesh -- nslookup kubernetes.default.svc.cluster.local").run();
    eventually("DNS", async || lookup().stdout.contains("10.96.0.1\n").then_some(())).await;
    world.step("done");
}

async fn a_runtime_that_starts_no_container_is_rolled_back(world: &World, programs: &Path) {
    let (good, broken) = (programs.join("containerd-2"), world.management.scratch().join("broken"));
    Run::new("cp", ["-rs"]).args([&good, &broken]).ok();
    Run::new("ln", ["-sf", "/bin/false"]).arg(broken.join("bin/containerd-shim-runc-v2")).ok();
    offer_containerd(world, &broken, "v2.3.0");
    let installed = || {
        (1..=3)
            .map(|host| world.lab.console(host, "sha256sum /usr/local/bin/* /etc/containerd/config.toml"))
            .collect::<String>()
    };
    let before = installed();
    world.begin_upgrade(VERSIONS[2]);
    assert_says(&world.stalls_with(CONTROL_PLANE, "was rolled back").await, "the container runtime");
    checks::machines_and_nodes_become_ready(world, HOSTS as usize).await;
    assert_eq!(installed(), before);

    world.step("trying again with a containerd that works");
    offer_containerd(world, &good, "v2.3.1");
    let stopped =
        world.items(world.kubectl("get machines")).into_iter().find(|it| it.to_string().contains("/rolled-back"));
    let name = stopped.unwrap()["metadata"]["name"].take();
    world.kubectl(&format!("annotate machine {} rudderpost.cluster.x-k8s.io/retry=", name.as_str().unwrap())).ok();
}

/// Snapshots of etcd 3.5 and 3.6 are restored into 3.6.
#[tokio::test]
async fn etcd_series() {
    let (world, _) = start(&VERSIONS[2..], 1, 0).await;
    let file = |name: &str| world.management.scratch().join(name);
    world.etcd_runs("3.5", 1).await;
    world.workload("create configmap on-etcd-3.5").ok();
    world.rudderpost("etcd snapshot first --to").arg(file("3.5.db")).ok();
    world.begin_upgrade(VERSIONS[3]);
    let is_upgraded =
        || world.get("machines", "{..spec.version} {..status.phase}") == format!("{} Running", VERSIONS[3]);
    within(PATIENCE, "the upgrade", async || is_upgraded().then_some(())).await;
    world.etcd_runs("3.6", 1).await;
    world.workload("create configmap on-etcd-3.6").ok();
    world.rudderpost("etcd snapshot first --to").arg(file("3.6.db")).ok();
    world.workload("create configmap after-both").ok();
    for (snapshot, expected) in
        [("3.6.db", "configmap/on-etcd-3.5\nconfigmap/on-etcd-3.6\n"), ("3.5.db", "configmap/on-etcd-3.5\n")]
    {
        world.step(&format!("stopping etcd, and restoring {snapshot}"));
        world.lab.console(1, "rm -f /etc/kubernetes/manifests/etcd.yaml; while pgrep -x etcd; do sleep 1; done");
        world.waits_for(CONTROL_PLANE, "etcd is unreachable").await;
        world.rudderpost("etcd restore first --yes --timeout 8m --from").arg(file(snapshot)).patience(LONG).ok();
        assert_eq!(
            world.workload("get configmap on-etcd-3.5 on-etcd-3.6 after-both --ignore-not-found -o name").ok(),
            expected
        );
        world.etcd_runs("3.6", 1).await;
    }
}
