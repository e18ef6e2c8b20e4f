//! The ways in which a cloud, or somebody else in it, misbehaves. Each has a worker of its own, and leaves nothing.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};
use rudderpost_api::Conditioned;
use rudderpost_api::core::Machine;
use rudderpost_tests::eventually;
use serde_json::json;

use super::front::{Call, Fate};
use super::world::{World, condition};

/// The Machine itself has to say it.
async fn machine_says(world: &World, name: &str, type_: &str, words: &str) {
    let says = |it: &Machine| it.condition(type_).is_some_and(|it| it.message.to_lowercase().contains(words));
    world.management.wait_for(name, words, says).await;
}

fn diagnose(world: &World, name: &str, words: &str) {
    let said = world.management.rudderpost(["diagnose", "machine", name]).run().stdout;
    assert!(said.contains(words), "{said}");
}

pub async fn an_outage_takes_nothing_away(world: &World, name: &str) {
    for (status, type_, reason) in [(503, "Waiting", "CloudUnavailable"), (404, "Stalled", "CloudRefused")] {
        world.front.set_rule(move |_| Fate::Refuse(status));
        world.wait_for("Machine", name, (type_, reason)).await;
        world.wait_for("Cluster", "prod", ("Ready", "Ready")).await;
        assert_eq!(condition(&world.get("Machine", name).await, "Ready").0, "Provisioned");
        world.front.heal();
        world.wait_for("Machine", name, (type_, "")).await;
    }
}

pub async fn tokens_expire(world: &World) {
    let logins = world.front.calls(Call::is_login).len();
    world.front.control("expire", "").await;
    world.add_machine("after-expiry", false, "");
    world.provisioned("after-expiry").await;
    let more = world.front.calls(Call::is_login).len() - logins;
    assert!((1..=3).contains(&more), "{more} logins");
    world.delete("after-expiry").await;
}

pub async fn each_call_fails_once(world: &World) {
    let mut seen: HashSet<_> = world.front.calls(|call| !call.is_write()).iter().map(Call::key).collect();
    world.front.set_rule(move |call| match (seen.insert(call.key()), call.is_write()) {
        (false, _) => Fate::Pass,
        (true, true) => Fate::LoseAnswer,
        (true, false) => Fate::Refuse([429, 500, 503][seen.len() % 3]),
    });
    world.add_machine("stormy", false, "");
    world.provisioned("stormy").await;
    world.delete("stormy").await;
    world.front.heal();
}

/// `control` is `quota`, or another that takes `full` and `free`.
pub async fn there_is_no_room(world: &World, control: &str, words: &str) {
    world.front.control(control, "full").await;
    world.add_machine("crowded", false, "");
    machine_says(world, "crowded", "CapacityAvailable", words).await;
    diagnose(world, "crowded", "has no capacity in its cloud");
    world.front.control(control, "free").await;
    world.provisioned("crowded").await;
    world.management.wait_for("crowded", "room", |it: &Machine| it.is_true("CapacityAvailable")).await;
    world.delete("crowded").await;
}

pub async fn a_task_fails(world: &World) {
    let (words, creations) = ("the disk caught fire", || world.front.calls(Call::creates_vm).len());
    let earlier = creations();
    world.front.control("creations", "fail").await;
    world.add_machine("unlucky", false, "");
    // Nova keeps the failed server. The others leave nothing, and so are asked again.
    let is_repeated = world.cloud.name != "openstack";
    if is_repeated {
        eventually("a third attempt", async || (creations() > earlier + 2).then_some(())).await;
        let object = world.get("Machine", "unlucky").await;
        assert!(condition(&object, "Ready").1.contains(words), "an attempt has hidden the cause: {object}");
    }
    machine_says(world, "unlucky", "InfrastructureReady", words).await;
    world.front.control("creations", "work").await;
    if is_repeated {
        world.provisioned("unlucky").await;
    }
    world.delete("unlucky").await;
}

pub async fn the_data_is_too_large(world: &World) {
    // oVirt states no limit.
    let (data, words) = match world.cloud.name {
        "ovirt" => ("{{ ds.meta_data.unknown }}".to_owned(), "jinja variable"),
        _ => {
            let noise = rand::rngs::StdRng::seed_from_u64(1).sample_iter(rand::distr::Alphanumeric);
            (noise.take(270_000).map(char::from).collect(), "the cloud's limit is")
        }
    };
    let writes = world.front.calls(Call::is_write).len();
    world.add_machine("bulky", false, &data);
    machine_says(world, "bulky", "Stalled", words).await;
    world.delete("bulky").await;
    assert_eq!(world.front.calls(Call::is_write).len(), writes);
}

pub async fn a_stranger_has_the_name(world: &World) {
    world.front.control("plant", "namesake").await;
    let stranger = world.vms("namesake").await;
    world.add_machine("namesake", false, "");
    match world.cloud.name {
        "openstack" => assert_ne!(world.provisioned("namesake").await["id"], stranger[0]["id"]),
        _ => drop(world.wait_for("Machine", "namesake", ("Stalled", "NameTaken")).await),
    }
    world.delete("namesake").await;
    assert_eq!(world.vms("namesake").await, stranger);
    world.front.control("destroy", "namesake").await;
}

pub async fn a_copy_of_an_object_is_deleted(world: &World, name: &str) {
    let mut copy = world.get("Machine", name).await;
    copy["metadata"] = json!({"name": "copy", "labels": copy["metadata"]["labels"]});
    world.management.apply(&copy.to_string());
    world.wait_for("Machine", "copy", ("Stalled", "CopiedOwnerID")).await;
    world.management.kubectl(["delete", &world.kind("Machine"), "copy"]).ok();
    world.provisioned(name).await;
}

pub async fn a_vm_is_stopped_and_then_deleted(world: &World) {
    world.add_machine("victim", false, "");
    world.provisioned("victim").await;
    let writes = world.front.calls(Call::is_write).len();
    for (control, reason, finding) in
        [("stop", "InstanceStopped", "has a VM that is not running"), ("destroy", "InstanceDeleted", "has lost its VM")]
    {
        world.front.control(control, "victim").await;
        let is_told =
            |it: &Machine| it.condition("InfrastructureReady").is_some_and(|it| it.is_false() && it.reason == reason);
        world.management.wait_for("victim", reason, is_told).await;
        diagnose(world, "victim", finding);
    }
    assert_eq!(world.front.calls(Call::is_write).len(), writes, "it is neither started nor created again");
    world.delete("victim").await;
}

/// The user asks twice, and the cloud gets each request twice.
pub async fn a_vm_with_a_foreign_disk_is_deleted_twice(world: &World) {
    world.add_machine("stateful", false, "");
    world.provisioned("stateful").await;
    world.front.control("attach", "stateful").await;
    let earlier = world.front.calls(Call::is_write).len();
    world.front.set_rule(|call| if call.is_write() { Fate::LoseAnswer } else { Fate::Pass });
    world.begin_deleting("stateful");
    let first = eventually("a request", async || world.front.calls(Call::is_write).get(earlier).cloned()).await;
    world.front.deliver(&first).await;
    world.delete("stateful").await;
    world.front.heal();
    for call in &world.front.calls(Call::is_write)[earlier..] {
        world.front.deliver(call).await;
    }
    assert_eq!(world.state().await["hasVolume"], true);
}

/// The request for a VM times out, and reaches the cloud later.
async fn hold_creation(world: &World, name: &str) -> Call {
    let earlier = world.front.calls(Call::creates_vm).len();
    world.front.set_rule(|call| if call.creates_vm() { Fate::Refuse(504) } else { Fate::Pass });
    world.add_machine(name, false, "");
    eventually("the request", async || world.front.calls(Call::creates_vm).get(earlier).cloned()).await
}

pub async fn a_request_lands_late(world: &World) {
    let late = hold_creation(world, "repeated").await;
    world.front.heal();
    let vm = world.provisioned("repeated").await;
    world.front.deliver(&late).await;
    assert_eq!(world.provisioned("repeated").await, vm);
    world.delete("repeated").await;

    let late = hold_creation(world, "unwanted").await;
    world.begin_deleting("unwanted");
    let is_waiting = async || {
        let object = world.get("Machine", "unwanted").await;
        assert!(!object.is_null(), "it has gone while its request could still land");
        let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        (is_current
            && object["metadata"]["deletionTimestamp"].is_string()
            && condition(&object, "Waiting").0 == "RequestInDoubt")
            .then_some(())
    };
    eventually("its deletion to wait", is_waiting).await;
    world.front.deliver(&late).await;
    world.front.heal();
    eventually("the late VM to go", async || world.vms("unwanted").await.is_empty().then_some(())).await;
    world.delete("unwanted").await;
}
