//! An add-on's CRDs.

use super::*;

#[tokio::test]
async fn a_crd_that_leaves_a_chart_survives_with_its_objects_and_is_reported() {
    let world = World::start("leaves").await;
    let (dev, crd) = (&world.dev, "CustomResourceDefinition/widgets.leaves.example.com");
    let app = ("templates/a.yaml", &*config_map("a", "1"));
    world.forge.publish("app", "1.0.0", &[app, ("crds/w.yaml", &widget_crd("leaves.example.com", json!({})))]);
    world.forge.publish("app", "2.0.0", &[app]);
    world.add_to_dev("it", &[world.chart("1.0.0")]).await;
    world.ready("it", "dev", "1.0.0").await;
    dev.apply(object("leaves.example.com/v1", "Widget", "mine", json!({}))).await;

    world.change("it", world.chart("2.0.0")).await;
    assert_says(&world.ready("it", "dev", "2.0.0").await["leftovers"].to_string(), &[crd, "its 1 custom resource(s)"]);
    world.change("it", json!({"approvedDeletions": [crd]})).await;
    assert_says(&world.ready("it", "dev", "2.0.0").await["leftovers"].to_string(), &["its 1 custom resource(s)"]);
    dev.delete("Widget/mine").await;
    dev.gone(crd).await;
}

#[tokio::test]
async fn a_chart_may_use_its_own_crd_but_not_change_it_so_that_data_is_lost() {
    let world = World::start("schema").await;
    let widget = |name, spec| object("schema.example.com/v1", "Widget", name, json!({"spec": spec}));
    let publish = |version, fields| {
        let (crd, own) = (widget_crd("schema.example.com", fields), widget("own", json!({})).to_string());
        world.forge.publish(
            "app",
            version,
            &[("crds/w.yaml", &crd), ("templates/w.yaml", &own), ("templates/a.yaml", &config_map("a", version))],
        );
    };
    publish("1.0.0", json!({"size": {"type": "integer"}}));
    publish("2.0.0", json!({"colour": {"type": "string"}}));
    world.add_to_dev("it", &[world.chart("1.0.0")]).await;
    world.ready("it", "dev", "1.0.0").await;
    assert!(world.dev.get("Widget/own").await.is_some());

    world.dev.apply(widget("mine", json!({"size": 3}))).await;
    world.change("it", world.chart("2.0.0")).await;
    assert_says(&world.shows("it", "dev", "Failed", "Widget schema/mine").await, &["spec.size"]);
    assert_eq!(
        [world.dev.field("Widget/mine", "/spec/size").await, world.dev.field("ConfigMap/a", "/data/value").await],
        [json!(3), json!("1.0.0")]
    );
    world.dev.delete("Widget/mine").await;
    world.ready("it", "dev", "2.0.0").await;

    world.change("it", world.chart("1.0.0")).await;
    world.shows("it", "dev", "Failed", "allowCRDDowngrade").await;
    world.change("it", json!({"allowCRDDowngrade": true})).await;
    world.ready("it", "dev", "1.0.0").await;

    let foreign = object("absent.example.com/v1", "Widget", "w", json!({})).to_string();
    let crd = widget_crd("schema.example.com", json!({}));
    world.forge.publish("app", "3.0.0", &[("crds/w.yaml", &crd), ("templates/w.yaml", &foreign)]);
    world.change("it", world.chart("3.0.0")).await;
    assert_says(&world.shows("it", "dev", "Failed", "absent.example.com").await, &["add that Addon to dependsOn"]);
}
