//! Failures that users of similar tools have met.

use rudderpost_tests::Proxy;

use super::*;

#[tokio::test]
async fn malformed_yaml_and_then_an_empty_folder_remove_nothing() {
    let world = World::start("broken").await;
    let commit = world.forge.commit(&[("app/a.yaml", &config_map("a", "1")), ("app/b.yaml", &config_map("b", "1"))]);
    world.add_to_dev("it", &[world.git("app")]).await;
    world.ready("it", "dev", &commit).await;
    let uids = async || {
        [world.dev.field("ConfigMap/a", "/metadata/uid").await, world.dev.field("ConfigMap/b", "/metadata/uid").await]
    };
    let before = uids().await;
    for (files, cause) in [
        (&[("app/a.yaml", "a: b\n c: [")][..], "app/a.yaml: line 2: not valid YAML"),
        (&[("app/a.yaml", ""), ("app/b.yaml", ""), ("app/.keep", "-")], "yields no objects"),
        (&[("app/.keep", "")], "has no app"),
    ] {
        world.forge.commit(files);
        world.shows("it", "dev", "Failed", cause).await;
    }
    world.change("it", json!({"source": {"git": {"url": world.forge.url("gone")}}})).await;
    world.shows("it", "dev", "Failed", "cannot fetch").await;

    let fix = world.forge.commit(&[("app/a.yaml", &config_map("a", "2")), ("app/b.yaml", &config_map("b", "1"))]);
    world.change("it", world.git("app")).await;
    world.ready("it", "dev", &fix).await;
    assert_eq!((uids().await, world.links[0].count("DELETE ")), (before, 0));
}

#[tokio::test]
async fn nothing_is_deleted_while_listing_clusters_fails() {
    let world = World::alone("blind").await;
    let commit = world.forge.commit(&[("a.yaml", &config_map("a", "1"))]);
    world.add("it", &[world.git("."), json!({"onRemoval": "Delete"})]).await;
    world.ready("it", "dev", &commit).await;
    world.ready("it", "prod", &commit).await;

    let home = Proxy::start(&world.servers.management, "none");
    home.cut_off("GET /apis/cluster.x-k8s.io/v1beta2/");
    world.replace_manager(Some(&home.kubeconfig)).await;
    world.home.until("Addon/blind-it", |it| it["status"].to_string().contains("cannot watch clusters")).await;
    home.restore();
    let commit = world.forge.commit(&[("a.yaml", &config_map("a", "2"))]);
    world.ready("it", "dev", &commit).await;
    world.ready("it", "prod", &commit).await;
    assert_eq!([&home, &world.links[0], &world.links[1]].map(|link| link.count("DELETE ")), [0; 3]);

    // Nor is a cluster that is being deleted stripped of its network first.
    world.home.patch("Cluster/prod", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    world.home.delete("Cluster/prod").await;
    world.home.gone(&world.binding("it", "prod")).await;
    assert!(world.prod.get("ConfigMap/a").await.is_some());
    world.replace_manager(None).await;
}

#[tokio::test]
async fn a_chart_that_is_cut_off_halfway_is_not_ready_and_converges_unaided() {
    let world = World::start("cut").await;
    let many = format!("{{{{ range until 10 }}}}\n---\n{}\n{{{{ end }}}}", config_map("m{{ . }}", "1"));
    world.forge.publish("app", "1.0.0", &[("templates/all.yaml", &many)]);
    // The inventory, the Namespace, and five objects.
    world.links[0].allow_writes(7);
    world.add_to_dev("it", &[world.chart("1.0.0")]).await;
    let status = world.status("it", "dev", |it| {
        assert_ne!(it["state"], "Ready");
        it["state"] == "Unreachable" && world.links[0].cut_off_so_far() > 2
    });
    assert_eq!(status.await["appliedRevision"], Value::Null);
    assert_eq!((world.dev.get("ConfigMap/m4").await.is_some(), world.dev.get("ConfigMap/m5").await), (true, None));
    world.links[0].allow_writes(usize::MAX);
    world.ready("it", "dev", "1.0.0").await;
    assert!(world.dev.get("ConfigMap/m9").await.is_some());
}

#[tokio::test]
async fn a_service_that_moves_to_another_add_on_stays_the_same_object() {
    let world = World::start("moved").await;
    let service = object("v1", "Service", "s", json!({"spec": {"ports": [{"port": 80}]}})).to_string();
    let commit = world.forge.commit(&[
        ("a/a.yaml", &config_map("a", "1")),
        ("a/s.yaml", &service),
        ("b/b.yaml", &config_map("b", "1")),
    ]);
    for addon in ["a", "b"] {
        world.add_to_dev(addon, &[world.git(addon)]).await;
        world.ready(addon, "dev", &commit).await;
    }
    let uid = world.dev.field("Service/s", "/metadata/uid").await;
    let belongs_to = async |addon: &str, commit: &str| {
        for addon in ["a", "b"] {
            world
                .status(addon, "dev", |it| {
                    it["state"] == "Ready" && it["appliedRevision"] == commit && it["leftovers"].is_null()
                })
                .await;
        }
        let metadata = world.dev.field("Service/s", "/metadata").await;
        assert_eq!(
            [&metadata["uid"], &metadata["annotations"]["rudderpost.cluster.x-k8s.io/addon"]],
            [&uid, &json!(world.id(addon))]
        );
    };

    // So that A runs first, and has no grace left.
    world.change("b", json!({"suspend": true})).await;
    world.shows("b", "dev", "Waiting", "suspended").await;
    let commit = world.forge.commit(&[("a/s.yaml", ""), ("b/s.yaml", &service)]);
    assert_says(&world.ready("a", "dev", &commit).await["leftovers"].to_string(), &["until Addon moved-b"]);
    world.change("b", json!({"suspend": false, "dependsOn": [world.id("a")]})).await;
    belongs_to("b", &commit).await;

    // And back, though B cannot let go of it before A is Ready.
    belongs_to("a", &world.forge.commit(&[("b/s.yaml", ""), ("a/s.yaml", &service)])).await;
    world.forge.commit(&[("b/s.yaml", &service)]);
    world.shows("b", "dev", "Failed", "Service/moved/s is also in Addon moved-a").await;
    belongs_to("a", &world.forge.commit(&[("b/s.yaml", "")])).await;

    // B would not hear of the next commit for ten minutes by itself.
    world.change("b", json!({"source": {"git": {"ref": "main"}}, "intervalSeconds": 600})).await;
    world.shows("b", "dev", "Ready", "").await;
    belongs_to("b", &world.forge.commit(&[("a/s.yaml", ""), ("b/s.yaml", &service)])).await;
}

#[tokio::test]
async fn a_cluster_that_is_down_when_a_fix_is_pushed_shows_that_and_catches_up() {
    let world = World::start("down").await;
    world.forge.commit(&[("a.yaml", &config_map("BAD", "1"))]);
    world.add("it", &[world.git(".")]).await;
    world.shows("it", "prod", "Failed", "BAD").await;
    world.links[1].cut_off("");
    let fix = world.forge.commit(&[("a.yaml", &config_map("good", "1"))]);
    world.ready("it", "dev", &fix).await;
    let status = world.status("it", "prod", |it| it["state"] == "Unreachable" && it["desiredRevision"] == fix).await;
    assert!(!status.to_string().contains("BAD"), "{status}");
    assert_says(&world.rudderpost("fleet status").ok(), &["Cluster prod: Unreachable", "It holds up: down-it in prod"]);
    world.links[1].restore();
    world.ready("it", "prod", &fix).await;
}
