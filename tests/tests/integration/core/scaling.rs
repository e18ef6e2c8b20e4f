//! Sizes stay right when caches lag, requests fail, and several parties write.

use rudderpost_api::core::{Machine, MachineDeployment, MachineSet};
use rudderpost_tests::{Process, Proxy, eventually};
use serde_json::json;

use super::world::{World, deployment, says};

const MACHINES: &str = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machines?";

fn manager(world: &World, proxy: &Proxy) -> Process {
    world.management.spawn_manager(&["--controllers=core", "--kubeconfig", &proxy.kubeconfig])
}

/// Waits until the set has acted on this size, and checks that there are so many Machines, each with its server.
async fn has_exactly(world: &World, count: usize) -> Vec<String> {
    let is_done = |all: &[MachineSet]| {
        let counts = |set: &MachineSet| set.status.as_ref().map(|it| (it.replicas, it.observed_generation));
        all.len() == 1
            && all[0].spec.replicas == Some(count as i32)
            && counts(&all[0]) == Some((all[0].spec.replicas, all[0].metadata.generation))
    };
    world.management.wait_for_list::<MachineSet>("settled", is_done).await;
    let names = world.names("machines");
    eventually("a server for each", async || (world.names("toyservers") == names).then_some(())).await;
    assert_eq!(names.len(), count);
    names
}

#[tokio::test]
async fn with_a_lagging_cache_and_a_failing_list_nothing_is_made_twice_and_the_chosen_machine_goes() {
    let world = World::start().await;
    let proxy = Proxy::start(&world.management, "/machines");
    let _manager = manager(&world, &proxy);
    world.add_pool(2).await;
    let two = has_exactly(&world, 2).await;
    assert!(proxy.delayed() > 0, "no watch lagged");

    proxy.cut_off(&format!("GET {MACHINES}"));
    world.kubectl("scale md pool --replicas=3");
    world
        .management
        .wait_for::<MachineDeployment>("pool", "the cause", |it| says(it, "Waiting", "could not list machines"))
        .await;
    assert_eq!([world.names("machines"), world.names("toyservers")], [two.clone(), two.clone()]);
    proxy.restore();
    has_exactly(&world, 3).await;

    // Left to itself, the set would give up the newcomer, which has no Node.
    let newcomer = world.newcomer(&two).await;
    let api = (world.management.api::<Machine>(), world.management.api::<MachineDeployment>());
    let (mark, cut) = (
        json!({"metadata": {"annotations": {"cluster.x-k8s.io/delete-machine": "now"}}}),
        json!({"spec": {"replicas": 2}}),
    );
    api.0.patch(&two[1], &Default::default(), &kube::api::Patch::Merge(mark)).await.unwrap();
    api.1.patch_scale("pool", &Default::default(), &kube::api::Patch::Merge(cut)).await.unwrap();
    let left = has_exactly(&world, 2).await;
    assert!(left.contains(&two[0]) && left.contains(&newcomer), "{left:?}");
}

#[tokio::test]
async fn a_creation_that_lands_late_is_the_only_one_even_if_the_manager_has_died_meanwhile() {
    let world = World::start().await;
    let proxy = Proxy::start(&world.management, "/nothing");
    let mut first = manager(&world, &proxy);
    world.add_cluster().await;
    let asks_in_vain = async || eventually("a creation", async || (proxy.cut_off_so_far() > 1).then_some(())).await;

    proxy.cut_off(&format!("POST {MACHINES}"));
    world.apply(&[deployment(Some(1))]);
    asks_in_vain().await;
    let requests = proxy.restore();
    proxy.deliver(&requests[0]);
    let name = has_exactly(&world, 1).await.remove(0);
    world.provision(&name).await;
    assert!(requests.iter().all(|request| String::from_utf8_lossy(request).contains(&name)));

    proxy.cut_off(&format!("POST {MACHINES}"));
    world.kubectl("scale md pool --replicas=2");
    asks_in_vain().await;
    first.kill();
    let requests = proxy.restore();
    let _second = manager(&world, &proxy);
    let two = has_exactly(&world, 2).await;
    assert_eq!(proxy.deliver(&requests[0]), "409");
    assert_eq!(world.names("machines"), two);
}

#[tokio::test]
async fn applying_the_original_manifest_after_the_autoscaler_has_grown_the_group_changes_nothing() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;
    let mut manifest = deployment(None);
    let bound = |end| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size");
    (manifest["metadata"]["annotations"], manifest["spec"]["selector"]) =
        (json!({bound("min"): "2", bound("max"): "5"}), json!({}));
    let send = |verb: &str| management.kubectl(verb.split(' ')).args(["-f", "-"]).stdin(manifest.to_string()).ok();
    send("apply --server-side");
    has_exactly(&world, 2).await;
    eventually("a warning", async || world.kubectl("events --for md/pool").contains("EmptySelector").then_some(()))
        .await;

    management.apply(&management.rudderpost(["generate", "autoscaler", "c"]).ok());
    let autoscaler =
        |line: &str| management.kubectl(line.split(' ')).arg("--as=system:serviceaccount:default:c-autoscaler");
    eventually("its role", async || autoscaler("scale md pool --replicas=4").run().succeeded().then_some(())).await;
    assert!(autoscaler("get secrets").fails().contains("forbidden"));
    let four = has_exactly(&world, 4).await;

    let state = || {
        world
            .kubectl("get md,ms -o jsonpath={..metadata.generation}{..metadata.labels}{..metadata.annotations}{..spec}")
    };
    let before = state();
    for flags in ["", " --force-conflicts", ""] {
        send(&format!("apply --server-side{flags}"));
        assert_eq!(state(), before);
    }
    // This one does remove the field, and the controller's annotations.
    send("replace");
    management.wait_for::<MachineDeployment>("pool", "its size", |it| it.spec.replicas == Some(4)).await;
    assert_eq!(has_exactly(&world, 4).await, four);
}
