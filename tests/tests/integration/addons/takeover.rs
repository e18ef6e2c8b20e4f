//! Releases that real helm has installed.

use super::*;

const PASSWORDS: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: passwords}
data:
  kept: {{ if .Release.IsInstall }}{{ randAlphaNum 16 | b64enc }}{{ else }}{{ (lookup "v1" "Secret" .Release.Namespace "passwords").data.kept }}{{ end }}
  given: {{ .Values.password | default "default" | b64enc }}
"#;
const DRAWN: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: drawn}\nstringData: {password: 'p{{ randAlphaNum 16 }}'}\n";

fn hook(event: &str) -> String {
    let (name, annotations) = (format!("{event}-{{{{ .Release.Revision }}}}"), json!({"helm.sh/hook": event}));
    object("v1", "ConfigMap", &name, json!({"metadata": {"annotations": annotations}})).to_string()
}

#[tokio::test]
async fn taking_a_release_over_is_an_upgrade_after_which_helm_cannot_uninstall_it() {
    let world = World::start("release").await;
    let (dev, helm) = (&world.dev, |line: &str| world.in_dev("helm", line));
    let (revision, crd) =
        (config_map("revision", "{{ .Release.Revision }}"), widget_crd("release.example.com", json!({})));
    let hooks = [hook("pre-install"), hook("post-upgrade")];
    let files = [
        ("templates/passwords.yaml", PASSWORDS),
        ("templates/drawn.yaml", DRAWN),
        ("templates/revision.yaml", &revision),
        ("templates/install.yaml", &hooks[0]),
        ("templates/upgrade.yaml", &hooks[1]),
        ("crds/widget.yaml", &format!("# Source: upstream/templates/crds.yaml\n{crd}")),
    ];
    world.forge.publish("app", "1.0.0", &[&files[..], &[("templates/old.yaml", &config_map("old", "1"))]].concat());
    world.forge.publish("app", "2.0.0", &files);
    world.forge.publish("app", "3.0.0", &files);
    helm("install shop --create-namespace --set password=given").arg(world.forge.archive("app", "1.0.0")).ok();
    helm("upgrade shop").arg(world.forge.archive("app", "1.0.0")).ok();
    let license = object("v1", "Secret", "passwords", json!({"data": {"license": "bWluZQ=="}}));
    world.in_dev("kubectl", "apply -f -").stdin(license.to_string()).ok();
    let secrets = async || [dev.field("Secret/passwords", "/data").await, dev.field("Secret/drawn", "/data").await];
    let before = secrets().await;

    world.add_to_dev("it", &[world.chart("2.0.0")]).await;
    world.shows("it", "dev", "Failed", "set releaseName to shop and namespace to release").await;
    world.change("it", json!({"releaseName": "shop", "values": {"other": 1}})).await;
    world.ready("it", "dev", "2.0.0").await;
    assert_eq!(secrets().await, before);
    assert_eq!(dev.field("ConfigMap/revision", "/data/value").await, "3");
    assert!(dev.get("ConfigMap/post-upgrade-3").await.is_some() && dev.get("ConfigMap/pre-install-3").await.is_none());
    dev.gone("ConfigMap/old").await;
    assert_says(&helm("uninstall shop").fails(), &["not found"]);

    world.change("it", world.chart("3.0.0")).await;
    let status = world.ready("it", "dev", "3.0.0").await;
    assert_eq!(dev.field("ConfigMap/revision", "/data/value").await, "4");
    assert_eq!((&secrets().await[0], &status["leftovers"]), (&before[0], &Value::Null));

    world.home.delete("Addon/release-it").await;
    world.home.gone(&world.binding("it", "dev")).await;
    world.in_dev("kubectl", "label secrets -l owner=rudderpost,name=shop owner=helm --overwrite").ok();
    helm("upgrade shop --force-conflicts").arg(world.forge.archive("app", "3.0.0")).ok();
    let from_helm = secrets().await;
    world.add_to_dev("it", &[world.chart("3.0.0"), json!({"releaseName": "shop", "values": {"other": 1}})]).await;
    dev.has_value("revision", "5").await;
    world.ready("it", "dev", "3.0.0").await;
    assert_eq!(secrets().await, from_helm);
    assert_says(&helm("uninstall shop").fails(), &["not found"]);

    world.add_to_dev("twin", &[world.chart("3.0.0"), json!({"namespace": "release-twin"})]).await;
    world.ready("twin", "dev", "3.0.0").await;
}

#[tokio::test]
async fn no_chart_is_installed_over_a_release_whose_record_is_elsewhere() {
    let world = World::start("record").await;
    world.forge.publish("app", "1.0.0", &[("templates/a.yaml", &config_map("a", "{{ .Values.given }}"))]);
    let install =
        world.in_dev("helm", "install record-it --create-namespace --set given=mine").env("HELM_DRIVER", "configmap");
    install.arg(world.forge.archive("app", "1.0.0")).ok();
    world.add_to_dev("it", &[world.chart("1.0.0")]).await;
    world.shows("it", "dev", "Failed", "whose record is not among").await;
    assert_eq!(world.dev.field("ConfigMap/a", "/data/value").await, "mine");
}

#[tokio::test]
async fn a_release_is_left_alone_until_its_chart_renders_and_a_late_release_name_keeps_its_values() {
    let world = World::start("late").await;
    let named =
        config_map("{{ .Release.Name }}", "{{ .Values.given }}{{ if .Values.broken }}{{ fail `broken` }}{{ end }}");
    world.forge.publish("app", "1.0.0", &[("templates/a.yaml", &named)]);
    world
        .in_dev("helm", "install shop --create-namespace --set given=mine")
        .arg(world.forge.archive("app", "1.0.0"))
        .ok();
    world.add_to_dev("it", &[world.chart("1.0.0")]).await;
    world.ready("it", "dev", "1.0.0").await;
    world.change("it", json!({"releaseName": "shop", "values": {"broken": true}})).await;
    world.shows("it", "dev", "Failed", "broken").await;
    assert_eq!(world.links[0].count("PATCH /api/v1/namespaces/late/secrets/sh.helm"), 0);
    world.change("it", json!({"values": {"broken": false}})).await;
    world.ready("it", "dev", "1.0.0").await;
    assert_eq!(world.dev.field("ConfigMap/shop", "/data/value").await, "mine");
    assert_eq!(world.links[0].count("PATCH /api/v1/namespaces/late/secrets/sh.helm"), 1);

    world.change("it", json!({"serviceAccount": "tenant"})).await;
    world.dev.apply(object("v1", "ServiceAccount", "tenant", json!({}))).await;
    let grant = json!({"spec": {"accounts": ["late:tenant"], "urls": [world.forge.url("charts")]}});
    world.home.apply(object(world::API, "AddonSourceGrant", "charts", grant)).await;
    world.shows("it", "dev", "Failed", "give the Addon its own values under given").await;
}

#[tokio::test]
async fn the_revision_of_a_chart_that_helm_never_had_rises_with_each_change() {
    let world = World::start("revisions").await;
    world.forge.publish(
        "app",
        "1.0.0",
        &[("templates/a.yaml", &config_map("a", "{{ .Values.tag }} {{ .Release.Revision }}"))],
    );
    for (tag, expected) in [("first", "first 1"), ("second", "second 2"), ("first", "first 3")] {
        world.add_to_dev("it", &[world.chart("1.0.0"), json!({"values": {"tag": tag}})]).await;
        world.dev.has_value("a", expected).await;
        world.ready("it", "dev", "1.0.0").await;
    }
}

#[tokio::test]
async fn a_release_loses_only_the_objects_that_plain_yaml_takes_from_it() {
    let world = World::start("part").await;
    let (taken, left) = (config_map("taken", "1"), config_map("left", "1"));
    world.forge.publish("app", "1.0.0", &[("templates/taken.yaml", &taken), ("templates/left.yaml", &left)]);
    world.in_dev("helm", "install shop --create-namespace").arg(world.forge.archive("app", "1.0.0")).ok();
    world.add_to_dev("it", &[world.content("part", &[serde_json::from_str(&taken).unwrap()]).await]).await;
    world.shows("it", "dev", "Ready", "").await;
    let manifest = world.in_dev("helm", "get manifest shop").ok();
    assert!(manifest.contains(&left) && !manifest.contains("taken"), "{manifest}");
    let uid = world.dev.field("ConfigMap/taken", "/metadata/uid").await;
    world.in_dev("helm", "uninstall shop").ok();
    assert_eq!(
        (world.dev.field("ConfigMap/taken", "/metadata/uid").await, world.dev.get("ConfigMap/left").await),
        (uid, None)
    );
}
