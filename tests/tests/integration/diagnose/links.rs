//! Breaks one link after another. The test plays a provider and the kubelets.

use super::*;
use crate::core::world::{World, core, machine_spec, provided, reference};

const FENCED: &str = "rudderpost.cluster.x-k8s.io/fenced";

#[tokio::test]
async fn each_broken_link_is_named_and_a_bundle_holds_no_secret() {
    let world = World::start().await;
    let management = &world.management;
    let mut core_manager = management.spawn_manager(&["--controllers=core", "--leader-elect=true"]);
    let first = world.add_pool(1).await.remove(0);
    names(management, "cluster c", BROKEN, "CannotReplace", &["Secret own, which does not exist"]).await;
    world.kubectl("create secret generic own --from-literal value=data");
    eventually("a healthy cluster", async || (diagnose(management, "cluster c").0 == 0).then_some(())).await;
    assert_eq!(management.rudderpost(["diagnose", "cluster", "c"]).ok(), "Cluster c is healthy.\n");
    assert_says(&management.rudderpost(["diagnose", "machine", "typo"]).fails(), &["no Machine typo", &first]);
    world.apply(&with_secrets());
    let viewer = format!("--kubeconfig={}", viewer(&world).display());

    let unready = "container runtime network not ready: reason:NetworkPluginNotReady";
    let conditions = json!([{"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": unready}]);
    world.patch(&format!("node/{first} --subresource=status"), json!({"status": {"conditions": conditions}}));
    names(management, &format!("machine {first} {viewer}"), BROKEN, "NoCNI", &[unready, "Install a CNI"]).await;
    world.set_node_ready(&first, "Unknown");
    names(management, &format!("machine {first}"), BROKEN, "NodeNotHealthy", &["journalctl -u kubelet"]).await;
    world.set_node_ready(&first, "True");

    node_links(&world, &viewer).await;

    // No bootstrap controller has ever run, so there is no Lease to tell by.
    names(management, "machine w", BROKEN, "ControllerNotRunning", &["Controller bootstrap", "KubeadmConfig w"]).await;
    let _providers = management.spawn_manager(&["--controllers=bootstrap,ssh"]);
    let diagnosis =
        names(management, "machine w", BROKEN, "NoBootstrapData", &["dataSecretName", "Secret absent"]).await;
    assert_says(&diagnosis["unchecked"].to_string(), &["bootstrap", "--leader-elect=false"]);
    world.apply(&[ssh("SSHMachine", "s", json!({})), core("Machine", "s", machine_spec(reference("SSHMachine", "s")))]);
    names(management, &format!("machine s {viewer}"), BROKEN, "NoHost", &["there is no SSHHost", "host add"]).await;

    let bundle = management.scratch().join("bundle.tar.gz");
    assert_eq!(diagnose(management, &format!("cluster c --bundle {}", bundle.display())).0, BROKEN);
    assert_lacks(&unpacked(&bundle, "*"), &["PLANTED", "abcdef.0123456789abcdef", "client-key-data"]);
    assert_says(&unpacked(&bundle, "objects.yaml"), &["kind: KubeadmConfig", "/etc/mine", "kind: ToyServerTemplate"]);
    assert_says(&unpacked(&bundle, "events.yaml"), &["ProviderIDMismatch"]);
    assert_says(&unpacked(&bundle, "leases.yaml"), &["rudderpost-core"]);
    assert_says(&unpacked(&bundle, "diagnosis.txt"), &["Cluster c has a problem that needs your action"]);
    assert_says(&unpacked(&bundle, "bundle.yaml"), &["formatVersion: 1", "has not run a manager"]);
    assert_eq!(diagnose(management, &format!("cluster c {viewer} --bundle {}", bundle.display())).0, BROKEN);
    assert_says(&unpacked(&bundle, "bundle.yaml"), &["The Events", "forbidden"]);

    management.rudderpost(["pause", "cluster", "c", "--reason", "new disks"]).ok();
    names(management, "cluster c", BROKEN, "Paused", &["new disks", "rudderpost resume cluster c"]).await;
    core_manager.terminate().ok();
    names(management, "cluster c", BROKEN, "ControllerNotRunning", &["Lease rudderpost-core has no holder"]).await;
    world.patch("cluster/c", json!({"metadata": {"annotations": {FENCED: "moved to elsewhere"}}}));
    names(management, "machine s", BROKEN, "Fenced", &["moved to elsewhere", "rudderpost move"]).await;

    pods::reads_and_follows_the_pods_of_an_installed_manager(&world).await;

    // The released Lease stays, and must not count against a manager that needs none.
    let _core_manager = management.spawn_manager(&["--controllers=core"]);
    world.patch("cluster/c", json!({"metadata": {"annotations": {FENCED: null}}, "spec": {"paused": false}}));
    let mut round = 0;
    eventually("a healthy Machine", async || {
        // It takes a write that is clearly later than the release.
        round += 1;
        world.patch(&format!("machine/{first}"), json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": round}}}));
        (diagnose(management, &format!("machine {first}")).0 == 0).then_some(())
    })
    .await;
}

async fn node_links(world: &World, viewer: &str) {
    let management = &world.management;
    let mut server = provided("ToyServer", "t", json!({"providerID": "toy://t"}));
    server["status"] = json!({"initialization": {"provisioned": true}});
    world.apply(&[server, core("Machine", "t", machine_spec(reference("ToyServer", "t")))]);
    names(management, "machine t", WAITING, "NoNode", &["Waiting for a Node with ProviderID toy://t"]).await;

    world.apply(&[object("v1", "Node", "t", json!({"providerID": "other://t"}))]);
    names(management, "machine t", BROKEN, "ProviderIDMismatch", &["toy://t", "other://t"]).await;
    let blind = names(management, &format!("machine t {viewer}"), WAITING, "NoNode", &[]).await;
    assert_says(&blind["unchecked"].to_string(), &["Leases", "Nodes", "forbidden"]);

    world.patch("toyserver/t", json!({"spec": {"providerID": "toy://new"}}));
    names(management, &format!("machine t {viewer}"), BROKEN, "ProviderIDMismatch", &["toy://t", "toy://new"]).await;
}

/// A user who may read the Cluster API objects of one namespace, and nothing else.
fn viewer(world: &World) -> PathBuf {
    let groups = ["cluster.x-k8s.io", "bootstrap.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"];
    world.apply(&[json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "viewer"},
        "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}],
    })]);
    world.kubectl("create rolebinding viewer --role=viewer --user=viewer");
    kubeconfig_as(&world.management, Some("viewer"))
}

/// The Machine `w`, whose config names a Secret that does not exist, and has secrets wherever users put them.
fn with_secrets() -> [Value; 4] {
    let files = json!([
        {"path": "/etc/mine", "content": "PLANTED"},
        {"path": "/etc/a", "contentFrom": {"secret": {"name": "present", "key": "k"}}},
        {"path": "/etc/b", "contentFrom": {"secret": {"name": "absent", "key": "k"}}},
    ]);
    let config = json!({
        "files": files,
        "preKubeadmCommands": ["register PLANTED"],
        "users": [{"name": "ops", "passwd": "PLANTED"}],
        "joinConfiguration": {
            "discovery": {"bootstrapToken": {"token": "abcdef.0123456789abcdef", "unsafeSkipCAVerification": true}},
            "nodeRegistration": {"kubeletExtraArgs": [{"name": "any", "value": "PLANTED"}]},
        },
    });
    let mut server = provided("ToyServer", "w", json!({"login": "PLANTED", "proxy": "http://me:PLANTED@127.0.0.1:1"}));
    server["metadata"]["annotations"] = json!({"example.com/note": "PLANTED"});
    server["status"] = json!({"rootPassword": "PLANTED"});
    let mut spec = machine_spec(reference("ToyServer", "w"));
    spec["bootstrap"] =
        json!({"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "w"}});
    let config = object("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig", "w", config);
    [secret("present", "k", "PLANTED"), config, server, core("Machine", "w", spec)]
}
