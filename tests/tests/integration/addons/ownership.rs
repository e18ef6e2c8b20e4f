//! Objects that another tool has installed, and changes that server-side apply alone refuses.

use super::*;

fn shop(name: &str, more: Value, container: Value) -> Value {
    let mut shop: Value = serde_json::from_str(&deployment(name)).unwrap();
    json_patch::merge(&mut shop["spec"], &more);
    json_patch::merge(&mut shop["spec"]["template"]["spec"]["containers"][0], &container);
    shop
}

fn variables(names: &[&str]) -> Value {
    json!({"env": names.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Vec<_>>()})
}

#[tokio::test]
async fn a_field_that_leaves_the_source_leaves_the_object_whoever_applied_it_first() {
    let world = World::start("fields").await;
    world.dev.apply(object("v1", "Namespace", world.name, json!({}))).await;
    let installers = ["apply", "create", "apply --server-side --field-manager=kustomize-controller", "helm3", "helm4"];
    let names = ["applied", "created", "flux", "helm3", "helm4"];
    let first = |name: &str, variables: Value| {
        let sidecar = json!({"name": "sidecar", "image": "lab.invalid/sidecar:1", "ports": [{"containerPort": 80}]});
        let mut first = shop(name, json!({"template": {"spec": {"serviceAccountName": "old"}}}), variables);
        first["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
        first
    };
    let mut uids = Vec::new();
    for (installer, name) in installers.into_iter().zip(names) {
        let text = first(name, variables(&["KEPT", "DROPPED", "NEVER_OURS"])).to_string();
        if installer.starts_with("helm") {
            world.forge.publish(name, "1.0.0", &[("templates/a.yaml", &text)]);
            let line = format!("install {name} --server-side={}", installer == "helm4");
            world.in_dev("helm", &line).arg(world.forge.archive(name, "1.0.0")).ok();
        } else {
            world.in_dev("kubectl", &format!("{installer} -f -")).stdin(text).ok();
        }
        let title = format!("Deployment/{name}");
        world
            .dev
            .patch(&format!("{title}?fieldManager=injector"), json!({"metadata": {"labels": {"its": "own"}}}))
            .await;
        uids.push(world.dev.field(&title, "/metadata/uid").await);
    }
    let container = async |name: &str, check: &dyn Fn(&Value) -> bool| {
        let pod = |it: &Value| it["spec"]["template"]["spec"].clone();
        pod(&world.dev.until(&format!("Deployment/{name}"), |it| check(it)).await)["containers"][0].clone()
    };
    let source = world.content("fields", &names.map(|name| first(name, variables(&["KEPT", "DROPPED"])))).await;
    world.add_to_dev("it", &[source]).await;
    for name in names {
        let adopted = container(name, &|it| it["metadata"]["annotations"].to_string().contains("fields-it")).await;
        // Nothing tells what `kubectl create` was given, and what was a default.
        assert_eq!(adopted["env"].as_array().unwrap().len(), if name == "created" { 3 } else { 2 }, "{name}");
    }

    world.content("fields", &names.map(|name| shop(name, json!({"minReadySeconds": 1}), variables(&["KEPT"])))).await;
    for (name, uid) in names.into_iter().zip(uids) {
        let live = world.dev.until(&format!("Deployment/{name}"), |it| it["spec"]["minReadySeconds"] == 1).await;
        let pod = &live["spec"]["template"]["spec"];
        let expected = variables(if name == "created" { &["KEPT", "NEVER_OURS"] } else { &["KEPT"] });
        assert_eq!([&pod["containers"][0]["env"], &pod["containers"][1]], [&expected["env"], &Value::Null], "{name}");
        assert_eq!([&pod["serviceAccountName"], &live["metadata"]["uid"]], [&Value::Null, &uid], "{name}");
        assert_eq!(live["metadata"]["labels"]["its"], "own");
    }
}

#[tokio::test]
async fn what_kubectl_can_change_or_create_succeeds_on_the_same_object() {
    let world = World::start("changes").await;
    let at = async |spec: Value, container: Value, check: &dyn Fn(&Value) -> bool| {
        world.add_to_dev("it", &[world.content("changes", &[shop("a", spec, container)]).await]).await;
        world.dev.until("Deployment/a", |it| check(&it["spec"])).await["metadata"]["uid"].clone()
    };
    let count = |spec: &Value| spec["template"]["spec"]["containers"][0]["env"].as_array().map_or(0, Vec::len);
    let recreate = json!({"strategy": {"type": "Recreate"}});
    let uids = [
        at(json!({}), variables(&["TWICE", "TWICE", "OTHER"]), &|spec| count(spec) == 3).await,
        at(json!({}), variables(&["TWICE", "TWICE"]), &|spec| count(spec) == 2).await,
        at(json!({}), variables(&["OTHER"]), &|spec| count(spec) == 1).await,
        at(recreate.clone(), json!({}), &|spec| spec["strategy"] == recreate["strategy"] && count(spec) == 0).await,
        at(json!({}), json!({}), &|spec| spec["strategy"]["type"] == "RollingUpdate").await,
    ];
    assert!(uids.iter().all(|uid| *uid == uids[0]));
    world.dev.report("a", 1).await;
    world.shows("it", "dev", "Ready", "").await;
}

#[tokio::test]
async fn a_commit_hash_is_text_and_a_colon_is_part_of_a_files_name() {
    let world = World::start("spelling").await;
    let kustomization = "resources: ['system:a.yaml']\nconfigMapGenerator:\n\
        - {name: built, literals: [value=52e1907], options: {disableNameSuffixHash: true}}";
    let revision =
        world.forge.commit(&[("k/kustomization.yaml", kustomization), ("k/system:a.yaml", &config_map("a", "1"))]);
    world.add_to_dev("it", &[world.git("k")]).await;
    world.ready("it", "dev", &revision).await;
    assert_eq!(world.dev.field("ConfigMap/built", "/data/value").await, "52e1907");
    assert_eq!(world.dev.field("ConfigMap/a", "/data/value").await, "1");
}
