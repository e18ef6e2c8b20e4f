//! Dependencies, waves, and what must not wait.

use super::*;

fn policy(port: u32) -> String {
    let spec = json!({"podSelector": {}, "ingress": [{"ports": [{"port": port}]}]});
    object("networking.k8s.io/v1", "NetworkPolicy", "p", json!({"spec": spec})).to_string()
}

#[tokio::test]
async fn a_dependency_holds_back_an_update_in_its_own_cluster_only() {
    let world = World::start("needs").await;
    let chart = [
        ("base/Chart.yaml", "{apiVersion: v2, name: base, version: 1.0.0}"),
        ("base/templates/d.yaml", &deployment("d")),
    ];
    let first = world.forge.commit(&[chart[0], chart[1], ("app/a.yaml", &config_map("app", "1"))]);
    world.add("app", &[world.git("app"), json!({"dependsOn": [world.id("base")]})]).await;
    world.shows("app", "dev", "Waiting", "no such Addon").await;
    world.add("base", &[world.git("base"), json!({"dependsOn": [world.id("app")]})]).await;
    world.shows("app", "dev", "Failed", "needs-app -> needs-base -> needs-app").await;
    world.change("base", json!({"dependsOn": null})).await;
    for (side, cluster) in [(&world.dev, "dev"), (&world.prod, "prod")] {
        world.shows("base", cluster, "Progressing", "Deployment/needs/d").await;
        assert_eq!(side.get("ConfigMap/app").await, None);
        side.report("d", 1).await;
        world.ready("app", cluster, &first).await;
    }

    let second = world.forge.commit(&[
        ("base/templates/d.yaml", &deployment("d").replace("it:1", "it:2")),
        ("app/a.yaml", &config_map("app", "2")),
    ]);
    world.dev.until("Deployment/d", |it| it.to_string().contains("it:2")).await;
    world.dev.report("d", 1).await;
    world.ready("app", "dev", &second).await;
    world.shows("base", "prod", "Progressing", "has not been seen").await;
    let status = world.status("app", "prod", |it| it["waitsForAddon"] == world.id("base")).await;
    assert_eq!([&status["appliedRevision"], &status["desiredRevision"]], [&first, &second]);
    assert_eq!(world.prod.field("ConfigMap/app", "/data/value").await, "1");

    let fleet: Value = serde_json::from_str(&world.rudderpost("fleet status -l env=prod -o json").ok()).unwrap();
    let app = &fleet["clusters"][0]["addons"][0];
    assert_eq!([&app["state"], &app["blocker"]["name"], &app["blocker"]["cluster"]], ["Waiting", "needs-base", "prod"]);
    let mut watch = world.rudderpost("fleet status --watch").spawn();
    watch.wait_for_output("It holds up: needs-app in prod");
    world.prod.report("d", 1).await;
    watch.wait_for_output(&format!("prod     -           0/0       {second}  {second}"));
}

#[tokio::test]
async fn a_crash_looping_monitoring_add_on_does_not_delay_a_network_policy_update() {
    let world = World::start("crash").await;
    world.forge.commit(&[("monitoring/d.yaml", &deployment("agent")), ("policies/p.yaml", &policy(1))]);
    world.add_to_dev("monitoring", &[world.git("monitoring"), json!({"progressDeadlineSeconds": 3})]).await;
    world.add_to_dev("policies", &[world.git("policies")]).await;
    world.dev.report("agent", 0).await;
    world.dev.apply(object("v1", "Pod", "agent-1", pod_template("agent", "Always"))).await;
    let container =
        json!({"name": "it", "ready": false, "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    world.dev.patch("Pod/agent-1/status", json!({"status": {"containerStatuses": [container]}})).await;
    world.shows("monitoring", "dev", "Stalled", "has 0 of 1 Pods available; Pod agent-1 keeps crashing").await;

    let commit = world.forge.commit(&[("policies/p.yaml", &policy(2))]);
    world.ready("policies", "dev", &commit).await;
    assert_eq!(world.dev.field("NetworkPolicy/p", "/spec/ingress/0/ports/0/port").await, 2);
    assert_eq!(world.home.field(&world.binding("monitoring", "dev"), "/status/state").await, "Stalled");
    world.dev.report("agent", 1).await;
    world.ready("monitoring", "dev", &commit).await;
}

#[tokio::test]
async fn a_wave_stops_at_the_first_failure_whether_the_commit_or_the_values_have_changed() {
    let world = World::start("waves").await;
    let first = world.forge.commit(&[("a.yaml", &config_map("{{ values.name }}", "1"))]);
    let rollout =
        json!({"rollout": {"waveLabel": "env", "waves": ["prod", "dev"]}, "substitute": true, "values": {"name": "a"}});
    world.add("it", &[world.git("."), rollout]).await;
    world.ready("it", "dev", &first).await;

    world.change("it", json!({"values": {"name": "NOT_A_NAME"}})).await;
    world.shows("it", "prod", "Failed", "cannot apply ConfigMap/waves/NOT_A_NAME").await;
    world.shows("it", "dev", "Waiting", "its turn").await;
    world.home.until("Addon/waves-it", |it| it["status"]["rolloutWaitsFor"] == "prod").await;
    assert_says(
        &world.rudderpost("fleet status").ok(),
        &["Addon waves-it in prod: Failed", "It holds up: waves-it in dev"],
    );
    assert!(world.prod.get("ConfigMap/a").await.is_some());

    world.change("it", json!({"values": {"name": "a"}})).await;
    world.ready("it", "prod", &first).await;

    let second = world.forge.commit(&[("a.yaml", &config_map("a", "2")), ("d.yaml", &deployment("d"))]);
    world.shows("it", "prod", "Progressing", "Deployment/waves/d").await;
    world.status("it", "dev", |it| it["state"] == "Waiting" && it["desiredRevision"] == second).await;
    assert_eq!(world.dev.field("ConfigMap/a", "/data/value").await, "1");
    world.prod.report("d", 1).await;
    world.dev.has_value("a", "2").await;
}
