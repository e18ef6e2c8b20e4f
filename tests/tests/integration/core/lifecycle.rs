use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_tests::eventually;
use serde_json::json;

use super::world::{World, core, deployment, machine_spec, provided, reference, says};

fn hold() -> serde_json::Value {
    json!({"metadata": {"finalizers": ["example.com/hold"]}})
}

fn release() -> serde_json::Value {
    json!({"metadata": {"finalizers": null}})
}

#[tokio::test]
async fn a_deployment_scales_pauses_and_is_deleted_in_order() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;
    world.apply(&[deployment(None)]);
    let first = world.machines(1).await.remove(0);
    world.provision(&first).await;
    assert_eq!(world.kubectl(&format!("get toyserver {first} -o jsonpath={{.spec.size}}")), "small");

    let label = json!({"labels": {"node-role.kubernetes.io/edge": "yes"}});
    world.patch("md/pool", json!({"spec": {"template": {"metadata": label}}}));
    let labelled = || world.names("nodes -l node-role.kubernetes.io/edge=yes");
    eventually("the label on the Node", async || (labelled() == [first.clone()]).then_some(())).await;
    assert!(!world.kubectl("get nodes -o jsonpath={.items[*].spec.taints}").contains("uninitialized"));

    world.kubectl("scale md pool --replicas=3");
    let three = world.machines(3).await;
    assert!(three.contains(&first));

    world.patch("cluster/c", json!({"spec": {"paused": true}}));
    management.wait_for_list::<Machine>("paused", |all| all.iter().all(|machine| machine.is_true("Paused"))).await;
    world.kubectl("scale md pool --replicas=4");
    world.kubectl(&format!("delete machine {first} --wait=false"));
    // A Paused condition of the newest generation shows that the controller has looked at the change.
    let has_seen = |conditions: &dyn Conditioned, generation| {
        conditions.condition("Paused").unwrap().observed_generation == generation
    };
    management.wait_for::<Machine>(&first, "seen", |it| has_seen(it, it.metadata.generation)).await;
    management.wait_for::<MachineDeployment>("pool", "seen", |it| has_seen(it, it.metadata.generation)).await;
    assert_eq!(world.kubectl("get machinesets -o jsonpath={.items[*].spec.replicas}"), "3");
    assert_eq!(world.kubectl(&format!("get node {first} -o jsonpath={{.spec.unschedulable}}")), "");
    assert!(!world.is_deleting(&format!("toyserver {first}")));
    world.patch("cluster/c", json!({"spec": {"paused": false}}));
    management.wait_gone::<Machine>(&first).await;
    assert!(world.names("nodes").is_empty());
    let last = world.machines(4).await.remove(0);

    world.provision(&last).await;
    let order = [format!("toyserver {last}"), "toyplane c".into(), "toysite c".into()];
    order.iter().for_each(|object| world.patch(object, hold()));
    world.kubectl("delete cluster c --wait=false");
    let reasons = ["WaitingForWorkersDeletion", "WaitingForControlPlaneDeletion", "WaitingForInfrastructureDeletion"];
    for (index, reason) in reasons.into_iter().enumerate() {
        management.wait_for::<Cluster>("c", reason, |cluster| says(cluster, "Deleting", reason)).await;
        eventually(&order[index], async || world.is_deleting(&order[index]).then_some(())).await;
        assert!(!order[index + 1..].iter().any(|later| world.is_deleting(later)));
        world.patch(&order[index], release());
    }
    management.wait_gone::<Cluster>("c").await;
    assert!(world.names("machines,machinesets,machinedeployments,toyservers").is_empty());
}

#[tokio::test]
async fn a_rollout_surges_taints_the_outdated_node_and_can_be_reverted() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    let old = world.add_pool(1).await;
    let set_template = |spec| world.patch("md/pool", json!({"spec": {"template": {"spec": spec}}}));
    let taints = |wanted: &'static str| {
        let read = format!("get node {} -o jsonpath={{.spec.taints[?(@.effect=='PreferNoSchedule')].key}}", old[0]);
        let world = &world;
        async move { eventually(wanted, async || (world.kubectl(&read) == wanted).then_some(())).await }
    };

    // A set whose kind does not exist must not stand in the way of the next.
    set_template(json!({"infrastructureRef": {"kind": "ToySreverTemplate"}}));
    management.wait_for::<MachineDeployment>("pool", "the typo", |it| says(it, "Waiting", "there is no CRD")).await;
    set_template(json!({"infrastructureRef": {"kind": "ToyServerTemplate"}, "failureDomain": "rack1"}));
    let stuck = world.newcomer(&old).await;
    taints("node.cluster.x-k8s.io/outdated-revision").await;
    let shortage =
        json!([{"type": "CapacityAvailable", "status": "False", "reason": "SoldOut", "message": "all taken"}]);
    eventually("its server", async || world.names("toyservers").contains(&stuck).then_some(())).await;
    world.patch(&format!("toyserver/{stuck}"), json!({"status": {"conditions": shortage}}));
    let advice = "all taken. To roll out without a spare, set maxSurge: 0 and maxUnavailable: 1";
    management.wait_for::<MachineDeployment>("pool", "the setting", |it| says(it, "Waiting", advice)).await;

    set_template(json!({"failureDomain": null}));
    management.wait_gone::<Machine>(&stuck).await;
    taints("").await;
    management.wait_for_list::<MachineSet>("only the first", |all| all.len() == 1).await;
    assert_eq!(world.names("machines"), old);

    world.patch("md/pool", json!({"spec": {"machineNaming": {"template": "{{ .cluster.name }}-edge-{{ .random }}"}}}));
    set_template(json!({"failureDomain": "rack2"}));
    let new = world.newcomer(&old).await;
    assert!(new.starts_with("c-edge-") && !world.is_deleting(&format!("machine {}", old[0])), "{new}");
    world.provision(&new).await;
    management.wait_gone::<Machine>(&old[0]).await;
    assert_eq!(world.kubectl("get machines -o jsonpath={..spec.failureDomain}"), "rack2");
    management.wait_for::<MachineDeployment>("pool", "done", |it| it.condition("Waiting").is_none()).await;
}

#[tokio::test]
async fn failures_are_named_and_neither_duplicate_nor_release_anything() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;

    world.apply(&[core("Machine", "typo", machine_spec(reference("ToySrever", "typo")))]);
    management
        .wait_for::<Machine>("typo", "the CRD named", |it| says(it, "Waiting", "there is no CRD toysrevers"))
        .await;
    world.kubectl("delete machine typo --wait=false");
    let has_seen = |it: &Machine| it.condition("Waiting").unwrap().observed_generation == it.metadata.generation;
    management.wait_for::<Machine>("typo", "held by the missing CRD", has_seen).await;
    world.apply(&[provided("ToyServer", "typo", json!({}))]);
    world.patch("machine/typo", json!({"spec": {"infrastructureRef": {"kind": "ToyServer"}}}));
    management.wait_gone::<Machine>("typo").await;
    assert!(world.names("toyservers").is_empty());

    // A webhook that is down makes each creation fail with a 500, which does not say that nothing was created.
    world.apply(&[json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "down"},
        "webhooks": [{
            "name": "down.example.com",
            "clientConfig": {"url": "https://127.0.0.1:1/"},
            "rules": [{"apiGroups": ["cluster.x-k8s.io"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["machines"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    })]);
    let probe = core("Machine", "probe", machine_spec(reference("ToyServer", "probe"))).to_string();
    let dry_run = || management.kubectl(["create", "--dry-run=server", "-f", "-"]).stdin(&probe).run();
    eventually("the webhook to apply", async || (!dry_run().succeeded()).then_some(())).await;
    world.apply(&[deployment(Some(1))]);
    let failing = management
        .wait_for::<MachineDeployment>("pool", "the cause", |it| says(it, "Waiting", "could not create Machine"))
        .await;
    world.kubectl("delete validatingwebhookconfiguration down");
    let name = world.machines(1).await.remove(0);
    assert!(
        says(&failing, "Waiting", &format!("create Machine {name}:")),
        "{name} is not the Machine that was first asked for"
    );
    world.provision(&name).await;
    assert_eq!(world.names("machines"), [name]);
}

#[tokio::test]
async fn a_cluster_that_is_deleted_without_cascading_keeps_its_machines_for_the_next() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;
    world.apply(&[deployment(Some(1))]);
    let name = world.machines(1).await.remove(0);
    world.provision(&name).await;
    // The garbage collector takes up to 30 s to notice new CRDs, and until then would leave their objects owned.
    let mut witness = provided("ToyServerTemplate", "witness", json!({}));
    witness["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Secret", "name": "none", "uid": "none"}]);
    world.apply(&[witness]);
    eventually("garbage collection", async || (world.names("toyservertemplates") == ["small"]).then_some(())).await;

    world.kubectl("delete cluster c --cascade=orphan");
    management.wait_for::<Machine>(&name, "no Cluster", |it| says(it, "Waiting", "ClusterNotFound")).await;
    assert_eq!(world.names("toysites,toyplanes,machinedeployments"), ["c", "c", "pool"]);
    world.add_cluster().await;
    management.wait_for::<Machine>(&name, "available", |it| it.is_true("Available") && !it.is_deleting()).await;
}
