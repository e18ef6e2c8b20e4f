//! A cluster that Kubespray itself has made, with etcd as a systemd unit and a local proxy on each worker.

use std::path::{Path, PathBuf};

use rudderpost_tests::{Run, within};
use serde_json::json;

use crate::built;
use crate::members::{CONTROL_PLANE, PATIENCE};
use crate::world::{World, assert_says};
use crate::writer::Writer;

const MANIFEST: &str = "cat /etc/kubernetes/manifests/kube-apiserver.yaml";

/// Returns the inventory. Its names are not the hosts' own.
fn run_kubespray(world: &World, folder: &Path) -> PathBuf {
    world.step("running Kubespray");
    let line = |host| format!("node{host} ansible_host={0} ip={0}\n", world.lab.address(host));
    let [planes, workers] = [1..=3, 4..=5].map(|hosts| hosts.map(line).collect::<String>());
    let inventory = world.management.scratch().join("inventory.ini");
    let groups = format!("[kube_control_plane]\n{planes}[etcd:children]\nkube_control_plane\n[kube_node]\n{workers}");
    std::fs::write(&inventory, groups).unwrap();
    built::load_image(world, &folder.join("nginx.oci"));
    let mut sum = String::new();
    for host in 1..=5 {
        world.lab.put(host, "/usr/local/bin/crictl", std::fs::read(folder.join("crictl")).unwrap());
        world.lab.console(host, "chmod 755 /usr/local/bin/crictl");
        sum = world.by_hand(host, "kubespray_files");
    }
    let variables = json!({
        "etcd_binary_checksum": format!("sha256:{}", sum.trim()),
        "ansible_user": "root",
        "ansible_ssh_private_key_file": world.lab.key_path(),
        "ansible_python_interpreter": "/usr/bin/python3",
    });
    // That tag has the tasks that install packages, and those that would change the shared kernel.
    Run::new(folder.join("venv/bin/ansible-playbook"), ["--skip-tags", "bootstrap_os", "-e", &variables.to_string()])
        .args(["-e", concat!("@", env!("CARGO_MANIFEST_DIR"), "/tests/e2e/kubespray.yaml"), "-i"])
        .args([&inventory, &folder.join("source/cluster.yml")])
        .env("ANSIBLE_CONFIG", folder.join("source/ansible.cfg"))
        .env("ANSIBLE_CACHE_PLUGIN", "memory")
        .env("LC_ALL", "C.UTF-8")
        .patience(5 * PATIENCE)
        .ok();
    inventory
}

#[tokio::test]
async fn adopt_kubespray() {
    let files = ["source/cluster.yml", "venv/bin/ansible-playbook", "crictl", "nginx.oci"];
    let (folder, world) = (built::folder("RUDDERPOST_TEST_KUBESPRAY", &files), World::new(6));
    let inventory = run_kubespray(&world, &folder);
    let admin = world.lab.console(1, "cat /etc/kubernetes/admin.conf").replace("127.0.0.1", &world.lab.address(1));
    std::fs::write(world.workload_kubeconfig(), admin).unwrap();
    world.workload("apply -f -").stdin(world.lab.cni()).ok();
    world.workload("create secret generic precious --from-literal word=swordfish").ok();
    world.workload("apply -f -").stdin(include_str!("local-volume.yaml").replace("host4", "node4")).ok();
    world.workload("rollout status deployment/keeper --timeout 3m").ok();
    world.all_pods_are_ready().await;
    let (data, writer) = (world.lab.console(4, "cat /srv/first"), Writer::start(&world));
    let (before, manifest) = (world.fingerprints(1..=5), world.lab.console(2, MANIFEST));
    let dns =
        || world.workload("-n kube-system get deployment coredns -o jsonpath={.metadata.generation}{..image}").ok();
    let dns_before = dns();

    world.step("adopting");
    let report = world.adopt([]).arg("-f").arg(&inventory).ok();
    eprintln!("{report}\n{}", std::fs::read_to_string(world.adopted_manifest()).unwrap());
    assert!(!report.contains("cannot hold"));
    world.plan_is_empty();
    world.resume_adopted(5).await;
    world.etcd_tolerates("1").await;
    assert_eq!(world.fingerprints(1..=5), before);

    world.upgrade_adopted(5).await;
    let upgraded = world.lab.console(2, MANIFEST);
    let lost: Vec<_> = manifest.lines().filter(|line| line.contains("- --") && !upgraded.contains(line)).collect();
    assert_eq!((lost, dns()), (vec![], dns_before));
    world.lab.console(2, "etcdutl snapshot status /etc/kubernetes/tmp/etcd-before-v1.34.3.db");
    world.add_worker(6, "first-md-0", 6).await;
    assert_says(&world.lab.console(6, "cat /etc/kubernetes/kubelet.conf /var/lib/kubelet/config.yaml"), "10.233.0.3");
    world.workload("-n kube-system wait --for=condition=Ready --timeout 3m pod/nginx-proxy-host6").ok();
    world.workload("-n kube-system rollout status daemonset/kube-proxy --timeout 3m").ok();
    world.rudderpost("etcd snapshot first --to").arg(world.management.scratch().join("snapshot.db")).ok();

    world.step("changing a kubelet argument");
    let mut spec = world.json(world.kubectl("get kubeadmconfigtemplate first-md-0"))["spec"].take();
    let arguments = &mut spec["template"]["spec"]["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"];
    arguments.as_array_mut().unwrap().push(json!({"name": "max-pods", "value": "33"}));
    world.patch("kubeadmconfigtemplate first-md-0", spec);
    world.kubectl("annotate machine first-node5 rudderpost.cluster.x-k8s.io/apply-edits=").ok();
    let is_applied = || {
        world.workload("get node node5 -o jsonpath={..capacity.pods}").ok() == "33"
            && world.get("machine first-node5", "{.status.phase}") == "Running"
    };
    within(PATIENCE, "the new argument", async || is_applied().then_some(())).await;

    world.step("losing a host with a member");
    world.lab.power_off(3);
    world.etcd_tolerates("0").await;
    world.kubectl(&format!("scale {CONTROL_PLANE} --replicas 2")).ok();
    world.waits_for(CONTROL_PLANE, "runs a member of the external etcd").await;
    world.kubectl(&format!("scale {CONTROL_PLANE} --replicas 3")).ok();
    world.patch("sshhost node2", json!({"maintenance": {"until": "2099-01-01T00:00:00Z"}}));
    let says = || world.kubectl("get machine first-node2 -o yaml").ok().contains("etcd needs 2 of its 3 members");
    within(PATIENCE, "the maintenance to be held", async || says().then_some(())).await;
    world.patch("sshhost node2", json!({"maintenance": null}));

    world.step("releasing");
    assert_says(&world.rudderpost("release first --yes").fails(), "SSHHost node3");
    world.rudderpost("release first --yes --force").ok();
    world.is_released([1, 2, 4, 5, 6].into_iter());
    writer.finish(&world);
    assert_eq!(world.workload("get secret precious -o jsonpath={.data.word}").ok(), "c3dvcmRmaXNo");
    assert_eq!(world.lab.console(4, "cat /srv/first"), data);
}
