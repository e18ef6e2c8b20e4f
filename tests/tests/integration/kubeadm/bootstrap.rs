//! The KubeadmConfig controller, in a cluster without a control-plane object.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::eventually;
use serde_json::json;

use super::world::{World, has_reason, text};

const FLAGS: &[&str] = &["--bootstrap-token-ttl", "9s"];

/// Waits until every config but one stands back, and names the one that has data.
async fn the_initializer(world: &World, count: usize) -> String {
    let stands_back = |config: &&KubeadmConfig| has_reason(*config, WAITING, "WaitingForControlPlane");
    let settled = |all: &[KubeadmConfig]| {
        let ready = all.iter().filter(|config| config.is_true("Ready")).count();
        assert!(ready <= 1, "two Machines were given kubeadm init");
        all.len() == count && ready == 1 && all.iter().filter(stands_back).count() == count - 1
    };
    let configs = world.0.wait_for_list("one with data", settled).await;
    configs.iter().find(|config| config.is_true("Ready")).unwrap().name().to_owned()
}

#[tokio::test]
async fn one_machine_initializes_and_the_rest_join_with_live_tokens() {
    let world = World::start(false).await;
    let (management, secrets) = (&world.0, world.0.api::<Secret>());
    world.connect_workload();
    let own = Authority::generate("own", Algorithm::EcdsaP384, 30, jiff::Timestamp::now()).unwrap();
    let data = json!({"tls.crt": own.certificates().pem(), "tls.key": own.key().expose_pem()});
    world.apply([json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "prod-ca"}, "stringData": data})]);
    let file = json!({"files": [{"path": "/etc/private", "contentFrom": {"secret": {"name": "late", "key": "text"}}}]});
    let machines = ["a", "b", "c"].map(|name| World::machine(name, true, json!({})));
    world.apply(machines.into_iter().chain([World::machine("worker", false, file)]).flatten());
    let mut manager = world.spawn("bootstrap", FLAGS);

    // Three race for the lock. The user's CA is kept, and the other keys are made.
    let first = the_initializer(&world, 4).await;
    let document = text(&world.data(&first).await, "value");
    let service_account = text(&secrets.get("prod-sa").await.unwrap(), "tls.key");
    for key in [own.key().expose_pem(), &service_account] {
        assert!(document.contains(key.lines().nth(1).unwrap()) && document.contains("kubeadm init"));
    }

    // The holder goes before it is up: exactly one other takes over, with the same keys.
    management.kubectl(["delete", "machine", &first]).ok();
    let second = the_initializer(&world, 3).await;
    assert!(text(&world.data(&second).await, "value").contains(service_account.lines().nth(1).unwrap()));
    world.register_node(&second).await;
    let third = ["a", "b", "c"].into_iter().find(|name| *name != first && *name != second).unwrap();
    assert!(text(&world.data(third).await, "value").contains("kubeadm join"));

    // A Secret that the spec refers to may come late.
    management
        .wait_for::<KubeadmConfig>("worker", "its Secret", |config| has_reason(config, WAITING, "WaitingForSecret"))
        .await;
    management.kubectl(["create", "secret", "generic", "late", "--from-literal=text=hunter2"]).ok();
    let data = world.data("worker").await;
    let (document, token) = (text(&data, "value"), text(&data, "bootstrap-token"));
    assert!(document.contains("hunter2") && document.contains(&token) && !document.contains("PRIVATE KEY"));
    assert!(document.contains(&own.certificates().ca_cert_hashes()[0]));
    assert_eq!(management.api::<KubeadmConfig>().get("worker").await.unwrap().metadata.generation, Some(1));

    // The token works before the data is announced, and is refreshed.
    let tokens = Api::<Secret>::namespaced(management.client(), "kube-system");
    let name = format!("bootstrap-token-{}", &token[..6]);
    let expiry = text(&tokens.get(&name).await.unwrap(), "expiration");
    eventually("a refresh", async || (text(&tokens.get(&name).await.unwrap(), "expiration") > expiry).then_some(()))
        .await;

    // While paused, the token lapses, the status is lost and the spec is edited. Afterwards the same data works.
    world.patch("cluster/prod", json!({"spec": {"paused": true}}));
    management.wait_for::<KubeadmConfig>("worker", "paused", |config| config.is_true(PAUSED)).await;
    let log = manager.kill().stderr;
    assert!(!log.contains(&token[7..]) && !log.contains("hunter2"), "{log}");
    tokens.delete(&name, &Default::default()).await.unwrap();
    world.set_status("kubeadmconfig/worker", json!(null));
    world.patch("kubeadmconfig/worker", json!({"spec": {"preKubeadmCommands": ["edited"]}}));
    let _manager = world.spawn("bootstrap", FLAGS);
    management.wait_for::<KubeadmConfig>("worker", "paused", |config| config.is_true(PAUSED)).await;
    assert!(tokens.get_opt(&name).await.unwrap().is_none());
    world.patch("cluster/prod", json!({"spec": {"paused": false}}));
    let restored = eventually("the token", async || tokens.get_opt(&name).await.unwrap()).await;
    assert_eq!(text(&restored, "token-secret"), token[7..]);
    management.wait_for::<KubeadmConfig>("worker", "its status", |config| config.is_true("Ready")).await;
    assert_eq!(secrets.get("worker").await.unwrap().data, data.data);

    world.apply(World::machine("flatcar", false, json!({"format": "ignition"})));
    let refused = management.wait_for::<Machine>("flatcar", "the cause", |machine| machine.is_true(STALLED)).await;
    assert!(refused.condition(STALLED).unwrap().message.contains("Ignition is not supported"));
}
