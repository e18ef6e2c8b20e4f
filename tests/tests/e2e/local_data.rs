//! A StatefulSet on a local volume, in a cluster from the default template, and all that used to cost it its data.

use rudderpost_tests::{eventually, within};
use serde_json::json;

use crate::checks;
use crate::members::PATIENCE;
use crate::world::{World, assert_says};

const WORKERS: &str = "md first-md-0";
const CLAIM: &str = "default/data-db-0";

#[tokio::test]
async fn local_data() {
    let world = World::new(3);
    let manifest = world.with_workers(2).await;
    let (name, node, host) = world.first_worker();
    let machine = format!("machine {name}");
    world.workload("apply -f -").stdin(include_str!("stateful.yaml").replace("NODE", &node)).ok();
    let read = || Some(world.workload("exec db-0 -- cat /data/first").run().stdout).filter(|it| !it.is_empty());
    let data = eventually("the Pod to write", async || read()).await;
    let identity = || world.get(&machine, "{.metadata.uid} {.metadata.deletionTimestamp}");
    let before = identity();

    world.step("applying a stale file, which has no workers");
    let stale = manifest.replace("replicas: 2", "replicas: 0");
    let refusal = world.up(&stale).fails();
    [&format!("delete {name} on {}", world.host_name(host)), CLAIM, "--yes"]
        .iter()
        .for_each(|it| assert_says(&refusal, it));
    assert_eq!(world.get(WORKERS, "{.spec.replicas}"), "2");

    world.step("scaling down without up, and with that Machine first in line");
    world.kubectl(&format!("annotate {machine} cluster.x-k8s.io/delete-machine=")).ok();
    world.kubectl(&format!("scale {WORKERS} --replicas 0")).ok();
    world.stalls_with(WORKERS, CLAIM).await;
    checks::machines_and_nodes_become_ready(&world, 2).await;
    world.kubectl(&format!("annotate {machine} cluster.x-k8s.io/delete-machine-")).ok();
    world.kubectl(&format!("scale {WORKERS} --replicas 1")).ok();
    assert_eq!((identity(), read()), (before.clone(), Some(data.clone())));

    world.step("changing the template so that it needs a new Machine, with a spare host");
    world.reconfigure_workers("second", json!({"preKubeadmCommands": ["true"]}));
    assert_says(&world.stalls_with(WORKERS, "preKubeadmCommands").await, CLAIM);
    // That allows a replacement, and not the loss of the data.
    world.kubectl(&format!("annotate {machine} rudderpost.cluster.x-k8s.io/approve-replacement=")).ok();
    world.stalls_with(WORKERS, &format!("{name} rudderpost.cluster.x-k8s.io/approve-data-loss={CLAIM}")).await;
    world.patch(WORKERS, json!({"template": {"spec": {"bootstrap": {"configRef": {"name": "first-md-0"}}}}}));
    let is_unapproved = || !world.get(&machine, "{.metadata.annotations}").contains("approve-replacement");
    eventually("the approval to lapse", async || is_unapproved().then_some(())).await;

    world.step("cutting the power until the health check and the repair have given up");
    world.lab.power_off(host);
    assert_says(&world.stalls_with(WORKERS, "has failed its health check").await, CLAIM);
    let status = world.rudderpost("fleet status --check").run();
    assert!(!status.succeeded() && status.stdout.contains(CLAIM), "{status:?}");
    world.lab.power_on(host);
    let is_well =
        || world.get(WORKERS, "{.status.availableReplicas}{..conditions[?(@.type=='Stalled')].reason}") == "1";
    within(PATIENCE, "the Machine to recover", async || is_well().then_some(())).await;
    assert_eq!(eventually("the Pod to be back", async || read()).await, data);
    assert_eq!(identity(), before);

    world.step("deleting that very Machine");
    world.kubectl(&format!("delete {machine} --timeout 150s")).ok();
    let its_host = format!("sshhost {}", world.host_name(host));
    eventually("its host to be retained", async || {
        (world.get(&its_host, "{.status.state}") == "Retained").then_some(())
    })
    .await;
    assert_eq!(world.get(&its_host, "{.status.leftovers.items[*].path}"), "/srv");
    assert_eq!(world.lab.console(host, "cat /srv/first"), data);
    world.step("done");
}
