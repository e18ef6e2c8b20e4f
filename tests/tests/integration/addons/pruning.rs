//! Custom resources: what they own, and when they are healthy.

use super::*;

#[tokio::test]
async fn what_would_take_a_claim_along_stays_until_it_is_approved() {
    let world = World::start("claims").await;
    let (dev, parse) = (&world.dev, |text: String| serde_json::from_str::<Value>(&text).unwrap());
    let widget = |name| object("claims.example.com/v1", "Widget", name, json!({}));
    let storage = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let stateful_set = |name: &str, when_deleted: &str| {
        let spec = json!({
            "replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name, "Always"),
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": storage}],
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        });
        object("apps/v1", "StatefulSet", name, json!({"spec": spec}))
    };
    let kept = [parse(widget_crd("claims.example.com", json!({})))];
    let dropped = [
        widget("direct"),
        widget("indirect"),
        widget("empty"),
        stateful_set("deletes", "Delete"),
        stateful_set("retains", "Retain"),
    ];
    world.add_to_dev("it", &[world.content("claims", &[&kept[..], &dropped].concat()).await]).await;
    let owned_by = async |title: &str| {
        let owner = dev.until(title, |_| true).await;
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        json!({"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}]})
    };
    dev.apply(object("v1", "ConfigMap", "between", json!({"metadata": owned_by("Widget/indirect").await}))).await;
    for (claim, owner) in [("one", "Widget/direct"), ("two", "ConfigMap/between")] {
        dev.apply(object(
            "v1",
            "PersistentVolumeClaim",
            claim,
            json!({"metadata": owned_by(owner).await, "spec": storage}),
        ))
        .await;
    }

    world.content("claims", &kept).await;
    dev.gone("Widget/empty").await;
    dev.gone("StatefulSet/retains").await;
    let status = world.status("it", "dev", |it| it["leftovers"].as_array().is_some_and(|all| all.len() == 3)).await;
    let expected = ["may delete PersistentVolumeClaim/claims/one", "PersistentVolumeClaim/claims/two", "its claims"];
    assert_says(&status["leftovers"].to_string(), &expected);
    world.change("it", json!({"approvedDeletions": ["Widget/claims/direct"]})).await;
    dev.gone("Widget/direct").await;
    assert!(dev.get("Widget/indirect").await.is_some() && dev.get("StatefulSet/deletes").await.is_some());
}

#[tokio::test]
async fn an_addons_own_rule_decides_the_health_of_its_custom_resources() {
    let world = World::start("rules").await;
    let crd = widget_crd("rules.example.com", json!({"phase": {"type": "string"}}));
    let objects =
        [serde_json::from_str(&crd).unwrap(), object("rules.example.com/v1", "Widget", "w", json!({"spec": {}}))];
    let rule = json!({"apiVersion": "rules.example.com/v1", "kind": "Widget", "current": "spec.phase == 'Up'", "failed": "spec.phase == 'Lost'"});
    world.add_to_dev("it", &[world.content("rules", &objects).await, json!({"healthCheckExprs": [rule]})]).await;
    world.shows("it", "dev", "Progressing", "there is no field phase").await;
    for (phase, state, text) in
        [("Starting", "Progressing", "is not current"), ("Lost", "Failed", "has failed"), ("Up", "Ready", "")]
    {
        world.dev.patch("Widget/w", json!({"spec": {"phase": phase}})).await;
        world.shows("it", "dev", state, text).await;
    }
}
