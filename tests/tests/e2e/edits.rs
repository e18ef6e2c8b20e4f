//! Edits that reach a running cluster only when asked for, certificates that are renewed unasked, and a hand edit.

use std::time::Duration;

use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::{eventually, within};
use serde_json::{Value, json};

use crate::checks;
use crate::members::{CONTROL_PLANE, MACHINES, PATIENCE};
use crate::world::{NEXT, World, assert_says};

const WORKERS: &str = "md first-md-0";
const SCHEDULER: &str = "/etc/kubernetes/manifests/kube-scheduler.yaml";

fn secret(edition: u32) -> String {
    let data = json!({
        "token": format!("token-{edition}"),
        "hash": format!("$6$salt$hash{edition}"),
        "username": "me",
        "password": "mirror-password",
    });
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "stringData": data}).to_string()
}

/// The generated manifest, with further fields for its SSHCluster and its workers.
fn manifest(world: &World, edition: u32, settings: &Value, labels: &str) -> String {
    let from = |key| json!({"secret": {"name": "mine", "key": key}});
    let generated = world.with_cni(&world.generate("first", 1));
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&generated).unwrap();
    for object in &mut objects {
        if object["kind"] == "SSHCluster" {
            json_patch::merge(&mut object["spec"], settings);
        } else if object["kind"] == "KubeadmConfigTemplate" {
            let spec = &mut object["spec"]["template"]["spec"];
            spec["files"] = json!([{"path": "/etc/token", "contentFrom": from("token")}]);
            spec["users"] = json!([{"name": "ops", "passwdFrom": from("hash")}]);
            let arguments = spec["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"].as_array_mut().unwrap();
            arguments.push(json!({"name": "node-labels", "value": labels}));
        }
    }
    objects.iter().map(Value::to_string).chain([secret(edition)]).collect::<Vec<_>>().join("\n---\n")
}

impl World {
    fn pending_edits(&self, what: &str) -> String {
        self.get(what, "{..conditions[?(@.type=='EditsPending')].message}")
    }

    async fn has_pending_edits(&self, what: &str, texts: &[&str]) -> String {
        let has_all = |message: &String| texts.iter().all(|text| message.contains(text));
        eventually(&format!("{what} to list {texts:?}"), async || Some(self.pending_edits(what)).filter(has_all)).await
    }

    async fn no_machine_is_worked_on(&self) {
        let is_busy = || {
            let annotations = self.get("machines", "{..annotations}");
            annotations.contains("x-k8s.io/operation") || annotations.contains("x-k8s.io/apply-edits")
        };
        within(PATIENCE, "the updates to end", async || (!is_busy()).then_some(())).await;
    }

    fn plan_for(&self, manifest: &str) -> String {
        self.rudderpost("plan -f -").stdin(manifest).ok()
    }

    fn edit_the_scheduler_by_hand(&self) {
        self.lab.console(
            1,
            &format!("sed -i 's/^    - kube-scheduler$/&\\n    - --v=1/' {SCHEDULER} && grep -q v=1 {SCHEDULER}"),
        );
    }
}

#[tokio::test]
async fn edits() {
    let world = World::new(2);
    world.add_hosts();
    let pause = world.lab.console(2, "containerd config dump | sed -n 's/^ *sandbox_image = \"\\(.*\\)\"/\\1/p'");
    let mirror = json!({"registry": "lab.invalid", "url": "http://127.0.0.1:1", "credentialsRef": {"name": "mine"}});
    let first = json!({"registryMirrors": [mirror], "sandboxImage": pause.trim()});
    world.up(&manifest(&world, 1, &first, "tier=a,old=1")).ok();
    world.use_cluster("first");
    checks::machines_and_nodes_become_ready(&world, 2).await;
    let (before, machine) =
        (world.identities(), format!("machine {}", world.get(MACHINES, "{.items[0].metadata.name}")));
    let annotations = || world.get(&machine, "{.metadata.annotations}");
    eventually("the static Pods", async || annotations().contains("kube-scheduler").then_some(())).await;
    assert_eq!(world.pending_edits("machines"), "");

    world.step("editing a Secret, the SSHCluster and the bootstrap template, with no policy for updates in place");
    world.edit_the_scheduler_by_hand();
    let authority = Authority::generate("corporate", Algorithm::EcdsaP256, 30, jiff::Timestamp::now()).unwrap();
    let second = json!({"proxy": {"httpsProxy": "http://127.0.0.1:1"}, "extraCAs": [authority.certificates().pem()]});
    let edited = manifest(&world, 2, &second, "tier=b,host={{ ds.meta_data.local_hostname }}");
    let changes = ["/etc/token", "user ops", "proxy, extraCAs, registryMirrors, sandboxImage", "kubeletExtraArgs"];
    let plan = world.plan_for(&edited);
    world.step(&plan);
    changes.iter().for_each(|change| assert_says(&plan, change));
    world.up(&edited).ok();
    world.always_replace();
    let message = world.has_pending_edits(WORKERS, &changes).await;
    world.step(&message);
    world.has_pending_edits("sshcluster first", &["proxy"]).await;
    assert_eq!(world.lab.console(2, "cat /etc/token"), "token-1\n");

    world.step("running the command that it names, while the control plane's certificates near their end");
    let command = message.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap();
    world.kubectl(command).ok();
    let expiry = || world.get(CONTROL_PLANE, "{.status.certificates[?(@.name=='Machines')].expiryDate}");
    let first_expiry = eventually("the date", async || Some(expiry()).filter(|it| !it.is_empty())).await;
    let keys = || world.lab.console(1, "cd /etc/kubernetes && sha256sum admin.conf scheduler.conf pki/etcd/peer.crt");
    let (first_keys, soon) = (keys(), jiff::Timestamp::now() + Duration::from_hours(24 * 80));
    eventually("the hand edit", async || annotations().contains("edited").then_some(())).await;
    world.has_members(1, || true).await;
    world.kubectl(&format!("annotate {machine} machine.cluster.x-k8s.io/certificates-expiry={soon}")).ok();
    let is_renewed = || {
        let cordoned = world.workload("get node host1 -o jsonpath={.spec.unschedulable} --request-timeout 2s").run();
        assert_eq!(cordoned.stdout, "", "a renewal drains nothing");
        expiry() > first_expiry
    };
    within(PATIENCE, "the renewal", async || is_renewed().then_some(())).await;
    world.no_machine_is_worked_on().await;
    assert!(keys().lines().all(|line| !first_keys.contains(line)));
    assert_says(&world.pending_edits(CONTROL_PLANE), "proxy");
    world.lab.console(1, "test ! -e /etc/rudderpost/proxy.env");

    eventually("no pending edit", async || world.pending_edits(WORKERS).is_empty().then_some(())).await;
    assert_eq!(world.lab.console(2, "cat /etc/token; getent shadow ops | cut -d: -f2"), "token-2\n!$6$salt$hash2\n");
    for unit in ["kubelet", "containerd"] {
        world.lab.console(2, &format!("grep -qz ^HTTPS_PROXY= /proc/$(systemctl show -P MainPID {unit})/environ"));
    }
    world.lab.console(
        2,
        "test ! -e /etc/containerd/certs.d/lab.invalid && ! grep -q ' auth = \"..' /etc/containerd/config.toml",
    );
    world.lab.console(2, "find /usr/local/share/ca-certificates /etc/ssl/certs -name rudderpost-1.crt | grep -q .");
    let labels = &world.json(world.workload("get node host2"))["metadata"]["labels"];
    assert_eq!([&labels["tier"], &labels["host"], &labels["old"]], [&json!("b"), &json!("host2"), &Value::Null]);

    world.step("upgrading over the hand edit");
    world.patch("sshmachinetemplate first-control-plane", json!({"updatePolicy": {"inPlace": true}}));
    let upgrade = edited.replacen(
        &format!("\"version\":\"{}\"", crate::world::KUBERNETES),
        &format!("\"version\":\"{NEXT}\""),
        1,
    );
    assert_says(&world.plan_for(&upgrade), SCHEDULER);
    world.patch(CONTROL_PLANE, json!({"version": NEXT}));
    world.step(&world.stalls_with(CONTROL_PLANE, "check_kube_scheduler_manifest").await);
    assert_says(&world.lab.console(1, "cat /var/lib/rudderpost/runs/2*/log"), "it would lose:     - --v=1");
    assert_says(&world.lab.console(1, "kubeadm version --output short"), crate::world::KUBERNETES);
    world.kubectl(&format!("annotate {machine} rudderpost.cluster.x-k8s.io/overwrite-manifests=")).ok();
    world.has_members(1, || world.get(&machine, "{.spec.version}") == NEXT).await;
    world.no_machine_is_worked_on().await;
    world.lab.console(1, &format!("! grep -q v=1 {SCHEDULER} && test -e /etc/rudderpost/proxy.env"));

    world.step("changing every component over another: the allowance has lapsed, and the upgrade has left no edit");
    world.edit_the_scheduler_by_hand();
    let flag = |name: &str| json!({"extraArgs": [{"name": name, "value": "3"}]});
    let (etcd, v) = (json!({"local": flag("max-wals")}), flag("v"));
    let settings = json!({"etcd": etcd, "apiServer": v, "controllerManager": v, "scheduler": v});
    world.patch(CONTROL_PLANE, json!({"kubeadmConfigSpec": {"clusterConfiguration": settings}}));
    world.stalls_with(CONTROL_PLANE, "check_kube_scheduler_manifest").await;
    assert_eq!(world.identities(), before);
    world.step("done");
}
