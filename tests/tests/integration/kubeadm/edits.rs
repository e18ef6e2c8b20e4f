//! What the controllers say of edits that have not reached a server, and of certificates, each under its own role.

use rudderpost_api::Conditioned;
use rudderpost_api::core::Machine;
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::{Run, eventually};
use serde_json::{Value, json};

use super::world::{World, control_plane, object};

const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

#[tokio::test]
async fn a_machine_names_the_edits_that_it_lacks_until_they_are_taken_back() {
    let world = World::start(false).await;
    world.connect_workload();
    let _manager = world.spawn("bootstrap", &[]);
    let spec = json!({"files": [{"path": "/etc/token", "contentFrom": {"secret": {"name": "mine", "key": "token"}}}]});
    let template = |spec: &Value| object(BOOTSTRAP, "KubeadmConfigTemplate", "t", json!({"template": {"spec": spec}}));
    let [mut config, server, machine] = World::machine("m", true, spec.clone());
    config["metadata"]["annotations"] = json!({
        "cluster.x-k8s.io/cloned-from-name": "t",
        "cluster.x-k8s.io/cloned-from-groupkind": format!("KubeadmConfigTemplate.{BOOTSTRAP}"),
    });
    let original = [secret("mine", json!({"token": "hunter2"})), template(&spec)];
    world.apply(original.clone().into_iter().chain([config, server, machine]));
    world.data("m").await;
    world.register_node("m").await;

    world.apply([
        secret("mine", json!({"token": "hunter3"})),
        template(&json!({"files": spec["files"], "verbosity": 2})),
    ]);
    let lists_both = |machine: &Machine| {
        let edits = ["Secret mine has new content for /etc/token", "KubeadmConfigTemplate t has changed in verbosity"];
        machine.condition("EditsPending").is_some_and(|it| edits.iter().all(|edit| it.message.contains(edit)))
    };
    world.0.wait_for("m", "both edits", lists_both).await;
    let visible = world.0.kubectl(["get", "machines,kubeadmconfigs,sshmachines,events", "-o", "json"]).ok();
    for content in ["hunter2", "hunter3"] {
        let sum = Run::new("sha256sum", ["-"]).stdin(content).ok();
        assert!(!visible.contains(content) && !visible.contains(&sum[..8]), "{visible}");
    }

    world.apply(original);
    world.0.wait_for::<Machine>("m", "no edit", |machine| machine.condition("EditsPending").is_none()).await;
}

#[tokio::test]
async fn a_control_plane_publishes_its_dates_and_warns_of_a_ca_near_its_end() {
    let world = World::start(true).await;
    let made = jiff::Timestamp::now() - std::time::Duration::from_hours(24 * 3600);
    let old = Authority::generate("old", Algorithm::EcdsaP256, 3650, made).unwrap();
    let keys = json!({"tls.crt": old.certificates().pem(), "tls.key": old.key().expose_pem()});
    let _manager = world.spawn("controlplane", &[]);
    let settings = json!({"clusterConfiguration": {"encryptionAlgorithm": "ECDSA-P256"}});
    world.apply([secret("prod-etcd", keys), control_plane(settings)]);

    let get = |path: &str| world.0.kubectl(["get", "kcp", "prod", "-o", &format!("jsonpath={path}")]).ok();
    let names = || get("{.status.certificates[*].name}");
    eventually("the dates", async || names().starts_with("EtcdCA Kubeconfig ").then_some(())).await;
    assert_eq!(get("{.status.certificates[0].expiryDate}"), old.certificates().not_after().to_string());
    assert_eq!(get("{.status.certificates[?(@.renewalDate)].name}"), "Kubeconfig");
    let warning = get("{.status.conditions[?(@.type=='CertificatesExpiring')].message}");
    assert!(warning.contains("Secret prod-etcd expires on") && warning.lines().count() == 1, "{warning}");
}
