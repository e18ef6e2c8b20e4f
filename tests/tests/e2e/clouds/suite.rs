//! What every cloud's provider has to pass.

use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Conditioned, MetaExt, labels};
use rudderpost_tests::{Management, eventually};
use serde_json::json;

use super::front::Call;
use super::world::{CANARY, VERSION, World, condition, list, secret};
use super::{crashes, troubles};

/// `own` has a Cluster `prod` with one control-plane Machine, `first`.
pub async fn run(mut world: World, own: impl AsyncFn(&World)) {
    let started = std::time::Instant::now();
    macro_rules! step {
        ($step:expr) => {
            $step.await;
            eprintln!("[{:3}s] {}", started.elapsed().as_secs(), stringify!($step));
        };
    }
    step!(comes_up_through_crashes(&mut world));
    step!(nodes_are_tied_to_their_machines(&world));
    let before = world.inventory().await;
    macro_rules! troubles {
        ($($step:expr),*) => {$(
            step!($step);
            assert_eq!(world.inventory().await, before, "left by {}", stringify!($step));
        )*};
    }
    troubles!(
        troubles::an_outage_takes_nothing_away(&world, "first"),
        troubles::a_copy_of_an_object_is_deleted(&world, "first"),
        troubles::tokens_expire(&world),
        troubles::each_call_fails_once(&world),
        troubles::there_is_no_room(
            &world,
            "quota",
            if world.cloud.name == "vsphere" { "insufficient" } else { "quota" }
        ),
        troubles::a_task_fails(&world),
        troubles::the_data_is_too_large(&world),
        troubles::a_stranger_has_the_name(&world),
        troubles::a_vm_is_stopped_and_then_deleted(&world),
        troubles::a_vm_with_a_foreign_disk_is_deleted_twice(&world),
        troubles::a_request_lands_late(&world),
        own(&world)
    );
    step!(goes_through_crashes(&mut world));
    step!(the_template_comes_up_and_moves(&world));
    nothing_secret_was_shown(&mut world);
}

async fn comes_up_through_crashes(world: &mut World) {
    let mut objects = world.generate("prod");
    objects.retain(|it| it["kind"] == "Cluster" || it["kind"] == world.kind("Cluster"));
    objects[0]["spec"].as_object_mut().unwrap().remove("controlPlaneRef");
    let mut kubeconfig =
        secret("prod-kubeconfig", &json!({"value": std::fs::read_to_string(world.management.kubeconfig()).unwrap()}));
    kubeconfig["metadata"]["labels"] = json!({labels::CLUSTER_NAME: "prod"});
    objects.extend([kubeconfig, secret(world.cloud.name, &world.setup["secret"])]);
    // A worker gets no data before the control plane is up.
    world.add_machine("early", false, "");
    let is_up = async |world: &World| {
        if world.management.api::<Cluster>().get_opt("prod").await.unwrap().is_none() {
            world.management.apply(&list(objects.clone()));
            world.add_machine("first", true, "");
        }
        world.get("Machine", "first").await["spec"]["providerID"].is_string()
    };
    assert!(crashes::at_every_call(world, "creation", is_up).await > 10);
    let data = world.provisioned("first").await["userData"].as_str().unwrap().to_owned();
    assert!(data.contains("kubeadm init") && data.contains(CANARY) && data.contains("</x>&"), "{data}");
    assert_eq!(data.contains("guard-metadata 169.254.169.254"), ["openstack", "yandex"].contains(&world.cloud.name));
    world.wait_for("Machine", "early", ("Waiting", "WaitingForBootstrapData")).await;
    assert_eq!(world.state().await["vms"].as_array().unwrap().len(), 1);
    for (change, words) in
        [(json!({"ownerID": null}), "uses it to find"), (json!({"providerID": "x"}), "uses it to find")]
    {
        let refusal = world.patch("Machine", "first", json!({"spec": change})).await.unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
}

async fn nodes_are_tied_to_their_machines(world: &World) {
    let management = &world.management;
    world.register_node("first", VERSION);
    let has_node = |it: &Machine| it.node_name() == Some(it.name()) && it.internal_addresses().count() > 0;
    let first = management.wait_for("first", "its Node and address", has_node).await;
    let addresses: Vec<_> = first.internal_addresses().collect();
    assert!(matches!(addresses[..], [only] if only.starts_with("10.9.")), "{addresses:?}");

    assert!(world.provisioned("early").await["userData"].as_str().unwrap().contains("kubeadm join"));
    if world.state().await.get("targets").is_some() {
        let leads_to_it = async || (world.state().await["targets"] == json!(addresses)).then_some(());
        eventually("the endpoint to lead to the control plane alone", leads_to_it).await;
    }
    let set_manager = async |is_there: bool| {
        let spec = json!({"cloudControllerManager": is_there, "pollIntervalSeconds": 1});
        world.patch("Cluster", "prod", json!({"spec": spec})).await.unwrap();
    };
    set_manager(true).await;
    let has_seen_it = async || {
        Some(world.get("Cluster", "prod").await)
            .filter(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
    };
    eventually("the provider to see the setting", has_seen_it).await;
    world.register_node("early", "v1.33.4");
    world.wait_for("Machine", "early", ("Waiting", "WaitingForCloudControllerManager")).await;
    assert_eq!(management.kubectl(["get", "node", "early", "-o=jsonpath={.spec.providerID}"]).ok(), "");
    set_manager(false).await;
    let names_both = |it: &Machine| {
        it.condition("Stalled").is_some_and(|it| it.message.contains("is v1.33.4") && it.message.contains(VERSION))
    };
    management.wait_for("early", "the kubelet's version", names_both).await;
    world.delete("early").await;
}

/// Everything at once, the Secret too.
async fn goes_through_crashes(world: &mut World) {
    let all =
        [format!("secret/{}", world.cloud.name), format!("{}/prod", world.kind("Cluster")), "cluster/prod".into()];
    let is_gone = async |world: &World| {
        let Some(cluster) = world.management.api::<Cluster>().get_opt("prod").await.unwrap() else { return true };
        if !cluster.is_deleting() {
            world.management.kubectl(["delete", "--wait=false"]).args(&all).ok();
        }
        false
    };
    assert!(crashes::at_every_call(world, "deletion", is_gone).await > 5);
    assert_eq!(world.inventory().await, [""; 0]);
    world.management.wait_gone::<k8s_openapi::api::core::v1::Secret>(world.cloud.name).await;
}

/// With the real control-plane controller. Its API server never answers, so it stays at one Machine.
async fn the_template_comes_up_and_moves(world: &World) {
    let (old, name) = (&world.management, world.cloud.name);
    let mut objects = world.generate("demo");
    objects.iter_mut().filter_map(|it| it["spec"].as_object_mut()).for_each(|spec| drop(spec.remove("caBundle")));
    old.apply(&list(objects.iter().cloned().chain([secret(name, &world.setup["wrongSecret"])])));
    world.wait_for("Cluster", "demo", ("Stalled", "UntrustedCertificate")).await;
    let pin = async |fingerprint: &str| {
        world.patch("Cluster", "demo", json!({"spec": {"certificateSHA256": fingerprint}})).await.unwrap()
    };
    pin(&"0".repeat(64)).await;
    let names_it =
        async || condition(&world.get("Cluster", "demo").await, "Stalled").1.contains("fingerprint").then_some(());
    eventually("the wrong pin", names_it).await;
    let logins = world.front.calls(Call::is_login).len();
    pin(&world.front.fingerprint).await;
    world.wait_for("Cluster", "demo", ("Stalled", "InvalidCredentials")).await;
    assert_eq!(world.front.calls(Call::is_login).len(), logins + 1);
    old.apply(&secret(name, &world.setup["secret"]).to_string());

    let machine = old.wait_for_list("one", |all: &[Machine]| all.len() == 1).await.remove(0);
    let vm = world.provisioned(machine.name()).await;
    assert_eq!(vm["userData"].as_str().unwrap().contains("kube-vip"), name != "yandex");
    let capacity = async || {
        Some(world.get("MachineTemplate", "demo-md-0").await["status"]["capacity"].clone()).filter(|it| !it.is_null())
    };
    let capacity = eventually("its capacity", capacity).await;
    assert_eq!((&capacity["cpu"], &capacity["memory"]), (&json!("2"), &json!("4096Mi")));
    let described = old.rudderpost(["describe", "cluster", "demo", "--echo"]).ok();
    assert!(
        [world.kind("Cluster/demo"), world.kind("Machine/demo-")].iter().all(|it| described.contains(it)),
        "{described}"
    );

    world.wait_for("Machine", machine.name(), ("Waiting", "WaitingForWorkloadCluster")).await;
    let said = old.rudderpost(["diagnose", "machine", machine.name()]).run().stdout;
    assert!(said.contains("cloud-init-output.log"), "{said}");
    a_backup_opens_on_a_new_machine(world, machine.name());

    // `up` has the local manager run the provider of what it is given, from then on.
    let mut new = Management::unstarted();
    let template = objects.iter().find(|it| it["kind"] == world.kind("MachineTemplate")).unwrap().to_string();
    new.rudderpost(["up", "-f", "-"]).stdin(template.replace("demo-", "other-")).ok();
    new.connect().await;
    let has_settled = async || {
        let (state, site) = (world.state().await, world.get("Cluster", "demo").await);
        (state["targets"] != json!([])
            && site["metadata"]["annotations"].get("rudderpost.cluster.x-k8s.io/pending").is_none())
        .then_some(())
    };
    eventually("the endpoint's member", has_settled).await;
    let (inventory, writes) = (world.inventory().await, world.front.calls(Call::is_write).len());
    old.rudderpost(["move", "--to-kubeconfig"]).arg(new.kubeconfig()).ok();
    new.wait_for(machine.name(), "its VM", |it: &Machine| it.is_true("InfrastructureReady")).await;
    new.wait_for("demo", "its endpoint", |it: &Cluster| it.is_true("InfrastructureReady")).await;
    assert_eq!((world.inventory().await, world.front.calls(Call::is_write).len()), (inventory, writes));
    assert!(!old.kubectl(["get", "secret", name]).run().succeeded());
    new.rudderpost(["down", "demo", "--yes"]).ok();
    assert_eq!(world.inventory().await, [""; 0]);
}

fn a_backup_opens_on_a_new_machine(world: &World, machine: &str) {
    let new = Management::unstarted();
    let (file, phrase) = (new.scratch().join("backup.age"), new.scratch().join("phrase"));
    std::fs::write(&phrase, "correct horse battery staple").unwrap();
    world.management.rudderpost(["backup", "--passphrase-file"]).args([&phrase, &file]).ok();
    new.rudderpost(["restore", "--accept-differences", "--passphrase-file"]).args([&phrase, &file]).ok();
    new.kubectl(["get", &world.kind("Machine"), machine]).ok();
}

fn nothing_secret_was_shown(world: &mut World) {
    world.kill_provider();
    let shown = world.logs.clone() + &world.management.kubectl(["get", "events", "-o=yaml"]).ok();
    let is_traced = |line: &&str| line.contains(&world.front.url) && line.contains("[redacted]");
    assert!(world.logs.lines().filter(is_traced).any(|line| line.contains(": 200 after")));
    let calls = world.front.calls(|_| true);
    let tokens = calls
        .iter()
        .flat_map(|call| ["authorization", "x-auth-token", "cookie"].map(|name| call.headers.get(name)))
        .flatten();
    let tokens: std::collections::BTreeSet<_> = tokens
        .filter_map(|value| value.to_str().unwrap().split([' ', '=', '"']).max_by_key(|part| part.len()))
        .collect();
    assert!(tokens.len() > 1);
    // The last begins gzip in base64, and the one before a JWT.
    for secret in tokens.into_iter().chain(["hunter2", "PRIVATE KEY", CANARY, "eyJ", "H4sI"]) {
        assert_eq!(shown.lines().find(|line| line.contains(secret)), None, "{secret}");
    }
}
