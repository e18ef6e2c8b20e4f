//! ClusterResourceSet, as upstream has it.

use super::world::API;
use super::*;

#[tokio::test]
async fn a_resource_set_applies_once_or_on_each_change_and_never_repairs_or_deletes() {
    let world = World::start("sets").await;
    let (home, dev) = (&world.home, &world.dev);
    let placed = |name: &str, value: &str| {
        object("v1", "ConfigMap", name, json!({"metadata": {"namespace": "sets"}, "data": {"value": value}}))
    };
    let provide = async |value: &str| {
        let objects =
            json!([placed("once", value), placed("there", value), object("v1", "Namespace", "sets", json!({}))]);
        home.apply(object("v1", "ConfigMap", "once", json!({"data": {"a": objects.to_string()}}))).await;
        let secret = json!({"type": "addons.cluster.x-k8s.io/resource-set", "stringData": {"a": placed("again", value).to_string()}});
        home.apply(object("v1", "Secret", "again", secret)).await;
    };
    let set = |name: &str, strategy: Option<&str>, resources: &[(&str, &str)]| {
        let resources = Vec::from_iter(resources.iter().map(|(kind, name)| json!({"kind": kind, "name": name})));
        let selector = json!({"matchExpressions": [{"key": "env", "operator": "Exists"}]});
        let mut set = object(
            API,
            "ClusterResourceSet",
            name,
            json!({"spec": {"clusterSelector": selector, "resources": resources}}),
        );
        json_patch::merge(&mut set, &json!({"spec": {"strategy": strategy}}));
        set
    };
    let applied = async |name: &str, reason: &str| {
        let has = |it: &Value| {
            it["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|it| it["type"] == "ResourcesApplied" && it["reason"] == reason)
        };
        home.until(&format!("ClusterResourceSet/{name}"), has).await;
    };
    dev.apply(object("v1", "Namespace", "sets", json!({}))).await;
    dev.apply(placed("there", "mine")).await;
    provide("1").await;
    world.links[1].cut_off("");
    home.apply(set("once", None, &[("ConfigMap", "missing"), ("ConfigMap", "once")])).await;
    home.apply(set("again", Some("Reconcile"), &[("Secret", "again")])).await;
    home.apply(set("wrong", None, &[("Secret", "dev-kubeconfig")])).await;
    dev.has_value("once", "1").await;
    dev.has_value("again", "1").await;
    applied("once", "NotApplied").await;
    world.links[1].restore();
    for (name, reason) in [("once", "Applied"), ("again", "Applied"), ("wrong", "WrongSecretType")] {
        applied(name, reason).await;
    }
    assert_eq!(home.field("ConfigMap/once", "/metadata/ownerReferences/0/name").await, "once");
    assert_eq!(home.field("Secret/dev-kubeconfig", "/metadata/ownerReferences").await, Value::Null);
    let sum = rudderpost_tests::Run::new("sha256sum", ["-"]).stdin(placed("again", "1").to_string()).ok();
    assert_says(
        &home.field("ClusterResourceSetBinding/dev", "/spec").await.to_string(),
        &[&format!("sha256:{}", &sum[..64])],
    );

    dev.delete("ConfigMap/once").await;
    provide("2").await;
    world.prod.has_value("again", "2").await;
    dev.has_value("again", "2").await;
    assert_eq!(
        (dev.get("ConfigMap/once").await, dev.field("ConfigMap/there", "/data/value").await),
        (None, json!("mine"))
    );
    assert_eq!(world.prod.field("ConfigMap/once", "/data/value").await, "1");
    let change = |patch: Value| {
        world.kubectl("patch clusterresourceset once --type=merge -p").arg(json!({"spec": patch}).to_string()).fails()
    };
    assert_says(&change(json!({"strategy": "Reconcile"})), &["strategy cannot change"]);
    assert_says(&change(json!({"clusterSelector": {"matchExpressions": null}})), &["must not be empty"]);

    home.delete("Cluster/prod").await;
    home.gone("ClusterResourceSetBinding/prod").await;
    home.delete("ClusterResourceSet/once").await;
    home.until("ClusterResourceSetBinding/dev", |it| it["spec"]["bindings"].as_array().unwrap().len() == 1).await;
    home.delete("ClusterResourceSet/again").await;
    home.gone("ClusterResourceSetBinding/dev").await;
    assert_eq!(world.links.each_ref().map(|link| link.count("DELETE ")), [0, 0]);
}
