//! Health checks, and the pauses and outages that hold them back.

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::Conditioned;
use rudderpost_api::core::{Machine, MachineDeployment, MachineHealthCheck};
use rudderpost_tests::eventually;
use serde_json::json;

use super::world::{World, deployment, health_check, provided, says};

const REMEDIATE: &str = "cluster.x-k8s.io/remediate-machine";

#[tokio::test]
async fn an_image_that_never_joins_is_tried_ever_less_often_and_then_no_more() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    world.add_cluster().await;
    let mut pool = deployment(Some(1));
    pool["metadata"]["annotations"] = json!({"rudderpost.cluster.x-k8s.io/max-failed-starts": "2"});
    // The start-up timeout cannot be as short as this.
    let no_node = json!([{"type": "NodeReady", "status": "Unknown", "timeoutSeconds": 1}]);
    world.apply(&[pool, health_check(600, json!({"checks": {"unhealthyMachineConditions": no_node}}))]);

    let backing_off = "1 earlier Machine(s) never became available either, so this one is replaced at";
    management.wait_for::<MachineDeployment>("pool", "backing off", |it| says(it, "Waiting", backing_off)).await;
    let stalled = management
        .wait_for::<MachineDeployment>("pool", "at its limit", |it| says(it, "Stalled", "TooManyFailedStarts"))
        .await;
    let last = world.machines(1).await.remove(0);
    assert!(says(&stalled, "Stalled", &format!("Machine {last} never became available, nor did the 2")));
    assert_eq!(world.kubectl("events --for md/pool").matches("Deleted Machine").count(), 2);

    world.provision(&last).await;
    management.wait_for::<MachineDeployment>("pool", "free", |it| it.condition("Stalled").is_none()).await;
    assert!(!world.kubectl("get md pool -o jsonpath={.metadata.annotations}").contains("/failed-starts"));
}

#[tokio::test]
async fn with_on_delete_an_outdated_machine_that_breaks_is_replaced_from_the_new_set() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    let old = world.add_pool(2).await;
    world.apply(&[health_check(1, json!({}))]);
    let edit = json!({"rollout": {"strategy": {"type": "OnDelete"}}, "template": {"spec": {"version": "v1.33.5"}}});
    world.patch("md/pool", json!({"spec": edit}));
    management
        .wait_for::<MachineDeployment>("pool", "waiting", |it| says(it, "Waiting", "Delete them one at a time"))
        .await;

    world.set_node_ready(&old[0], "Unknown");
    let new = world.newcomer(&old).await;
    assert_eq!(world.kubectl(&format!("get machine {new} -o jsonpath={{.spec.version}}")), "v1.33.5");
    assert!(!world.names("machines").contains(&old[0]) && !world.is_deleting(&format!("machine {}", old[1])));
}

#[tokio::test]
async fn a_pause_a_lost_connection_and_a_restart_each_begin_the_timeout_anew() {
    const TIMEOUT: i32 = 3600;
    let world = World::start().await;
    let (management, mut manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    let names = world.add_pool(2).await;
    world.apply(&[health_check(TIMEOUT, json!({}))]);
    world.set_node_ready(&names[0], "Unknown");
    // The Node has been down for years. Waits for a deadline that is a whole timeout after `start`, and returns a
    // moment that is later than any from which that deadline could have been counted.
    let counts_from = async |start: Timestamp| {
        let began = |check: &MachineHealthCheck| {
            let (_, rest) = check.condition("Waiting")?.message.split_once("will count as unhealthy at ")?;
            Some(rest.split_once(": ")?.0.parse::<Timestamp>().unwrap() - SignedDuration::from_secs(TIMEOUT.into()))
        };
        let check = management.wait_for("h", "a new deadline", |it| began(it) >= Some(start)).await;
        eventually("the next second", async || Some(Timestamp::now()).filter(|now| Some(*now) > began(&check))).await
    };
    let moment = counts_from(Timestamp::now() - SignedDuration::from_mins(1)).await;

    let run = |line: &str| management.rudderpost(line.split(' '));
    assert!(run("pause cluster c --reason").arg("two\nlines").fails().contains("one line"));
    assert!(run("pause cluster d").fails().contains("Cluster d"));
    run("pause cluster c --reason").arg("more memory for host 7").ok();
    assert!(
        world
            .kubectl("get mhc,md,ms,machines -o jsonpath={..conditions[?(@.type=='Paused')].status}")
            .split(' ')
            .all(|it| it == "True")
    );
    assert!(run("pause cluster c").ok().contains("paused already"));
    assert!(run("describe cluster c").ok().starts_with("Cluster c is paused (more memory for host 7). Resume it with"));
    let resumed = run("resume cluster c").run();
    assert!(resumed.stderr.contains(&format!("the Node of Machine {} is not Ready", names[0])), "{}", resumed.stderr);
    assert!(!run("describe cluster c").ok().contains("more memory"));
    let moment = counts_from(moment).await;

    manager.kill();
    let _manager = management.spawn_manager(&["--controllers=core"]);
    let moment = counts_from(moment).await;

    // Even a request that knows no timeout waits for the connection.
    let kubeconfig = std::fs::read_to_string(management.kubeconfig()).unwrap();
    let point_at = |text: &str| world.patch("secret/c-kubeconfig", json!({"stringData": {"value": text}}));
    let server = world.kubectl("config view -o jsonpath={..server}");
    point_at(&kubeconfig.replace(&server, "https://127.0.0.1:1"));
    management.wait_for::<MachineHealthCheck>("h", "blind", |it| says(it, "Waiting", "cannot be reached")).await;
    world.kubectl(&format!("annotate machine {} {REMEDIATE}=", names[1]));
    world.patch("mhc/h", json!({"spec": {"checks": {"nodeStartupTimeoutSeconds": 0}}}));
    management
        .wait_for::<MachineHealthCheck>("h", "a further pass", |it| it.observed_generation() == it.metadata.generation)
        .await;
    assert!(!management.api::<Machine>().get(&names[1]).await.unwrap().is_false("HealthCheckSucceeded"));
    point_at(&kubeconfig);
    management.wait_gone::<Machine>(&names[1]).await;
    counts_from(moment).await;
    assert!(!world.is_deleting(&format!("machine {}", names[0])));
}

#[tokio::test]
async fn an_external_remediator_is_asked_for_each_machine_until_it_recovers() {
    let world = World::start().await;
    let (management, _manager) = (&world.management, world.management.spawn_manager(&["--controllers=core"]));
    let names = world.add_pool(2).await;
    let template = provided("ToyRebootTemplate", "hard", json!({"template": {"spec": {"force": true}}}));
    let reference = json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "name": "hard"});
    world.apply(&[health_check(0, json!({"remediation": {"templateRef": reference}}))]);
    management
        .wait_for::<MachineHealthCheck>("h", "stalled", |it| {
            says(it, "Stalled", "ToyRebootTemplate hard does not exist")
        })
        .await;
    world.apply(&[template]);

    names.iter().for_each(|name| world.set_node_ready(name, "Unknown"));
    let requested = async |wanted: &[String]| {
        eventually("the requests", async || (world.names("toyreboots") == wanted).then_some(())).await
    };
    requested(&names).await;
    assert_eq!(
        world.kubectl("get toyreboots -o jsonpath={..force},{..ownerReferences[0].kind}"),
        "true true,Machine Machine"
    );
    management
        .wait_for::<Machine>(&names[0], "the request", |it| says(it, "ExternallyRemediated", "Waiting for ToyReboot"))
        .await;
    world.set_node_ready(&names[0], "True");
    requested(&names[1..]).await;
    management
        .wait_for::<Machine>(&names[0], "healthy", |it| {
            it.is_true("Ready") && it.condition("ExternallyRemediated").is_none()
        })
        .await;

    // Without its check, a Machine is rid of the verdict, and says that it cannot be remediated on request.
    world.kubectl("delete mhc h");
    world.kubectl(&format!("annotate machine {} {REMEDIATE}=", names[1]));
    let is_free = |it: &Machine| it.condition("HealthCheckSucceeded").is_none() && says(it, "Waiting", "NoHealthCheck");
    management.wait_for(&names[1], "unchecked", is_free).await;
    assert_eq!(world.names("machines"), names);
}
