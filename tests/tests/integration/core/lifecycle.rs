use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineHealthCheck, MachineSet};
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
async fn a_budget_holds_a_machine_and_a_new_template_waits_for_the_user() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;
    world.apply(&[deployment(Some(1))]);
    let old = world.machines(1).await.remove(0);
    world.provision(&old).await;
    world.patch("md/pool", json!({"spec": {"template": {"spec": {"version": "v1.33.5"}}}}));
    management.wait_for::<MachineDeployment>("pool", "stalled", |it| says(it, "Stalled", "RolloutNotSupported")).await;
    management.wait_for::<Machine>(&old, "outdated", |it| it.is_false("UpToDate") && !it.is_deleting()).await;

    world.kubectl("create serviceaccount default");
    let on_node = json!({"spec": {"nodeName": old, "terminationGracePeriodSeconds": 0}});
    world.kubectl(&format!("run database --image=example.invalid/none --overrides={on_node}"));
    world.patch(
        "pod/database --subresource=status",
        json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}),
    );
    world.kubectl("create poddisruptionbudget database --selector=run=database --min-available=1");
    let allow = |count| json!({"status": {"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1}});
    world.patch("pdb/database --subresource=status", allow(0));
    world.kubectl(&format!("delete machine {old} --wait=false"));
    management.wait_for::<Machine>(&old, "draining", |it| says(it, "Waiting", "Pod default/database")).await;
    assert!(!world.is_deleting("pod database") && !world.is_deleting(&format!("toyserver {old}")));
    assert_eq!(world.names("machines"), std::slice::from_ref(&old));

    world.patch("pdb/database --subresource=status", allow(1));
    management.wait_gone::<Machine>(&old).await;
    let new = world.machines(1).await.remove(0);
    assert_eq!(world.kubectl(&format!("get machine {new} -o jsonpath={{.spec.version}}")), "v1.33.5");
    management.wait_for_list::<MachineSet>("only the new one", |all| all.len() == 1).await;
    management.wait_for::<MachineDeployment>("pool", "free", |it| it.condition("Stalled").is_none()).await;
}

#[tokio::test]
async fn failures_are_named_and_neither_duplicate_nor_release_anything() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;

    let check = json!({"clusterName": "c", "selector": {"matchLabels": {"a": "b"}}});
    world.apply(&[
        core("Machine", "typo", machine_spec(reference("ToySrever", "typo"))),
        core("MachineHealthCheck", "h", check),
    ]);
    management.wait_for::<MachineHealthCheck>("h", "stalled", |it| says(it, "Stalled", "not supported yet")).await;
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
