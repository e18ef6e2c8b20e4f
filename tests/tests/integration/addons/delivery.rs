//! The three formats, hooks, drift, pruning and removal.

use rudderpost_tests::{Forge, Proxy};

use super::*;

const PASSWORD: &str =
    r#"{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ randAlphaNum 20 }}"}}"#;

#[tokio::test]
async fn each_format_reaches_each_cluster_with_its_own_path_and_values_and_is_fetched_once() {
    let world = World::start("formats").await;
    world.initialize("prod", false).await;
    let overlay = |name: &str| format!("{{resources: [../../base], namePrefix: {name}-}}");
    let commit = world.forge.commit(&[
        ("plain/deep/a.yaml", &config_map("plain", "{{ cluster.name }} {{ values.word }} {{ $other }}")),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("built", "1")),
        ("clusters/dev/kustomization.yaml", &overlay("dev")),
        ("clusters/prod/kustomization.yaml", &overlay("prod")),
        ("chart/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}"),
        ("chart/templates/a.yaml", &config_map("inner", "{{ .Release.Name }}")),
    ]);
    let shown = "{{ .Values.host }} {{ kindOf .Values.port }} {{ .Values.size }} {{ .Values.token }} {{ .Capabilities.KubeVersion.Minor }}";
    world.forge.publish(
        "app",
        "1.0.0",
        &[("templates/a.yaml", &config_map("chart", shown)), ("values.yaml", "size: small")],
    );
    world.secret("login", json!({"username": "reader", "password": "not-the-one"})).await;
    world.secret("tokens", json!({"values.yaml": "{token: hunter2, host: overridden}"})).await;
    world.home.apply(object("v1", "ConfigMap", "prod-values", json!({"data": {"values.yaml": "size: large"}}))).await;

    let private = |kind: &str, field: &str, path: &str| json!({"source": {kind: {field: world.forge.url(path), "credentialsRef": {"name": "login"}}}});
    let git = private("git", "url", "private/fleet");
    world
        .add("plain", &[world.git("plain"), git.clone(), json!({"substitute": true, "values": {"word": "a: b"}})])
        .await;
    world.add("built", &[world.git("clusters/{{ cluster.name }}"), git.clone()]).await;
    world
        .add("inner", &[world.git("chart"), git, json!({"releaseName": "named", "source": {"git": {"ref": "main"}}})])
        .await;
    let values = json!({
        "values": {"host": "{{ cluster.endpoint.host }}", "port": "{{ cluster.endpoint.port }}"},
        "valuesFrom": [{"secret": {"name": "tokens"}}, {"configMap": {"name": "{{ cluster.name }}-values"}, "optional": true}],
    });
    world.add("chart", &[world.chart("1.0.0"), private("helm", "repository", "private/charts"), values]).await;
    world.shows("plain", "dev", "Failed", "rejected them").await;
    world.shows("chart", "dev", "Failed", "cannot fetch chart app 1.0.0").await;
    world.secret("login", json!({"username": "reader", "password": Forge::PASSWORD})).await;

    world.ready("chart", "dev", "1.0.0").await;
    world.shows("chart", "prod", "Waiting", "control plane").await;
    assert_eq!(world.prod.get(&format!("Namespace/{}", world.name)).await, None);
    world.initialize("prod", true).await;
    for (side, cluster, size) in [(&world.dev, "dev", "small"), (&world.prod, "prod", "large")] {
        for addon in ["plain", "built", "inner"] {
            world.ready(addon, cluster, &commit).await;
        }
        side.has_value("plain", &format!("{cluster} a: b {{{{ $other }}}}")).await;
        side.has_value(&format!("{cluster}-built"), "1").await;
        side.has_value("inner", "named").await;
        side.has_value("chart", &format!("{cluster}.invalid float64 {size} hunter2 34")).await;
    }
    assert_eq!(world.forge.downloads(), 2);

    let mut anonymous = private("git", "url", "private/fleet");
    anonymous["source"]["git"]["credentialsRef"] = Value::Null;
    world.add_to_dev("stranger", &[world.git("base"), anonymous]).await;
    world.shows("stranger", "dev", "Failed", "requires credentials").await;
    world.forge.publish("app", "1.0.1", &[("templates/a.yaml", "{{ fail .Values.token }}")]);
    world.change("chart", json!({"source": {"helm": {"version": "1.0.1"}}})).await;
    world.shows("chart", "dev", "Failed", "[redacted]").await;
    let published = world.kubectl("get addons,addonbindings,events -o yaml").ok() + &world.log().await;
    assert!(
        !["hunter2", Forge::PASSWORD, "not-the-one"].iter().any(|secret| published.contains(secret)),
        "{published}"
    );
}

#[tokio::test]
async fn drift_is_repaired_but_not_what_belongs_to_others() {
    let world = World::start("drift").await;
    let secret = object("v1", "Secret", "s", json!({"stringData": {"key": "a"}})).to_string();
    let files = [
        ("a.yaml", config_map("a", "1")),
        ("b.yaml", config_map("b", "1")),
        ("d.yaml", deployment("d")),
        ("s.yaml", secret),
    ];
    let commit = world.forge.commit(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    let ignore = json!({"ignore": [{"kind": "ConfigMap", "name": "b", "paths": ["/data/value"]}]});
    world.add_to_dev("it", &[world.git("."), ignore]).await;
    let dev = &world.dev;
    dev.report("d", 1).await;
    world.ready("it", "dev", &commit).await;

    dev.patch("Deployment/d/scale?fieldManager=kubectl", json!({"spec": {"replicas": 4}})).await;
    dev.until("Deployment/d", |it| it["spec"]["replicas"] == 1).await;
    dev.patch("Deployment/d/scale?fieldManager=kube-controller-manager", json!({"spec": {"replicas": 3}})).await;
    dev.patch("ConfigMap/b", json!({"data": {"value": "mine"}})).await;
    dev.patch("ConfigMap/a", json!({"data": {"value": "2", "added": "x"}})).await;
    dev.patch("Secret/s", json!({"data": {"key": "Yg=="}})).await;
    dev.has_value("a", "1").await;
    dev.until("Secret/s", |it| it["data"]["key"] == "YQ==").await;
    assert_eq!(dev.field("ConfigMap/a", "/data/added").await, "x");

    // Nor does new content take those fields back. And while a later commit is broken, this one is still kept up.
    world.forge.commit(&[("b.yaml", &config_map("b", "2")), ("d.yaml", &deployment("d").replace("it:1", "it:2"))]);
    dev.until("Deployment/d", |it| it.to_string().contains("it:2")).await;
    world.forge.commit(&[("a.yaml", "[")]);
    world.shows("it", "dev", "Failed", "a.yaml").await;
    dev.delete("ConfigMap/a").await;
    dev.has_value("a", "1").await;
    assert_eq!(
        [dev.field("Deployment/d", "/spec/replicas").await, dev.field("ConfigMap/b", "/data/value").await],
        [json!(3), json!("mine")]
    );
}

fn hook(name: &str, events: &str, more: Value) -> String {
    let mut annotations = json!({"helm.sh/hook": events});
    json_patch::merge(&mut annotations, &more);
    object(
        "batch/v1",
        "Job",
        name,
        json!({"metadata": {"annotations": annotations}, "spec": {"template": pod_template(name, "Never")}}),
    )
    .to_string()
}

#[tokio::test]
async fn hooks_run_once_per_revision_and_a_settled_fleet_causes_no_writes_even_after_a_restart() {
    let world = World::alone("hooks").await;
    let (dev, name) = (&world.dev, "Job/migrate");
    let seen =
        "{{ .Chart.Version }} {{ .Release.IsUpgrade }} {{ empty (lookup `v1` `Secret` .Release.Namespace `login`) }}";
    for version in ["1.0.0", "2.0.0"] {
        world.forge.publish(
            "app",
            version,
            &[
                ("templates/a.yaml", &config_map("app", seen)),
                ("templates/login.yaml", PASSWORD),
                ("templates/migrate.yaml", &hook("migrate", "pre-install,pre-upgrade", json!({}))),
                (
                    "templates/seed.yaml",
                    &hook("seed", "post-install", json!({"helm.sh/hook-delete-policy": "hook-succeeded"})),
                ),
                ("templates/never.yaml", &hook("never", "pre-delete", json!({}))),
            ],
        );
    }
    world.add_to_dev("app", &[world.chart("1.0.0")]).await;
    world.shows("app", "dev", "Progressing", "the hook Job/hooks/migrate").await;
    let first = dev.until(name, |_| true).await["metadata"]["uid"].clone();
    world.replace_manager(None).await;
    assert_eq!(dev.get("ConfigMap/app").await, None);
    assert_eq!(dev.finish("migrate", true).await, first);
    dev.finish("seed", true).await;
    assert_eq!(dev.field("ConfigMap/app", "/data/value").await, "1.0.0 false true");
    world.ready("app", "dev", "1.0.0").await;
    assert_eq!((dev.get("Job/seed").await, dev.field(name, "/metadata/uid").await), (None, first.clone()));

    world.change("app", world.chart("2.0.0")).await;
    assert_ne!(dev.finish("migrate", false).await, first);
    world.shows("app", "dev", "Failed", "delete it to run it again").await;
    assert_eq!(dev.field("ConfigMap/app", "/data/value").await, "1.0.0 false true");
    dev.delete(name).await;
    dev.finish("migrate", true).await;
    world.ready("app", "dev", "2.0.0").await;
    assert_eq!(dev.field("ConfigMap/app", "/data/value").await, "2.0.0 true false");
    assert_eq!((dev.get("Job/seed").await, dev.get("Job/never").await), (None, None));

    let commit =
        world.forge.commit(&[("crd.yaml", &widget_crd("hooks.example.com", json!({}))), ("d.yaml", &deployment("d"))]);
    world.add("git", &[world.git(".")]).await;
    for (side, cluster) in [(dev, "dev"), (&world.prod, "prod")] {
        side.report("d", 1).await;
        world.ready("git", cluster, &commit).await;
    }
    for (addon, count) in [("app", 1), ("git", 2)] {
        world.home.until(&format!("Addon/{}", world.id(addon)), |it| it["status"]["readyClusters"] == count).await;
    }
    let (home, downloads) = (Proxy::start(&world.servers.management, "none"), world.forge.downloads());
    let versions =
        || world.kubectl("get addons,addonbindings,events -o jsonpath={.items[*].metadata.resourceVersion}").ok();
    let before = versions();
    world.links.iter().for_each(|link| link.allow_writes(0));
    world.replace_manager(Some(&home.kubeconfig)).await;
    // Each look at the cluster reads it once, so this is several intervals after the restart.
    for link in &world.links {
        let start = link.count("/deployments/d");
        eventually("five more looks", async || (link.count("/deployments/d") > start + 5).then_some(())).await;
    }
    assert_eq!((world.links.each_ref().map(Proxy::cut_off_so_far), versions()), ([0, 0], before));
    assert_eq!(
        (home.count("PATCH /apis/addons.cluster.x-k8s.io/v1beta2/namespaces/hooks/"), world.forge.downloads()),
        (0, downloads + 1)
    );
    world.replace_manager(None).await;
}

#[tokio::test]
async fn only_what_holds_no_data_is_pruned_and_only_on_request_uninstalled() {
    let world = World::start("prune").await;
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let commit = world.forge.commit(&[
        ("stays.yaml", &config_map("stays", "1")),
        ("goes.yaml", &config_map("goes", "1")),
        ("space.yaml", &object("v1", "Namespace", "prune-extra", json!({})).to_string()),
        ("claim.yaml", &object("v1", "PersistentVolumeClaim", "data", claim).to_string()),
    ]);
    world.add("it", &[world.git("."), json!({"pruneGraceSeconds": 3600})]).await;
    let (dev, prod) = (&world.dev, &world.prod);
    world.ready("it", "dev", &commit).await;
    world.ready("it", "prod", &commit).await;
    world.home.patch("Cluster/prod", json!({"spec": {"paused": true}})).await;
    world.home.until(&world.binding("it", "prod"), |it| it.to_string().contains("is paused")).await;

    let commit = world.forge.commit(&[("goes.yaml", ""), ("space.yaml", ""), ("claim.yaml", "")]);
    assert_says(
        &world.ready("it", "dev", &commit).await["leftovers"].to_string(),
        &["ConfigMap/prune/goes", "is pruned at"],
    );
    assert!(dev.get("ConfigMap/goes").await.is_some());
    world.change("it", json!({"pruneGraceSeconds": 0})).await;
    dev.gone("ConfigMap/goes").await;
    world.status("it", "dev", |it| it["leftovers"].as_array().is_some_and(|all| all.len() == 2)).await;
    assert_says(
        &world.rudderpost("fleet status").ok(),
        &["PersistentVolumeClaim/prune/data is kept", "Paused: Cluster prod"],
    );
    world.change("it", json!({"approvedDeletions": ["Namespace/prune-extra"]})).await;
    dev.gone("Namespace/prune-extra").await;
    assert!(prod.get("ConfigMap/goes").await.is_some());

    // Orphaned from dev, and deleted from prod.
    world.change("it", json!({"clusterSelector": {"matchLabels": {"env": "prod"}}})).await;
    world.home.gone(&world.binding("it", "dev")).await;
    world.change("it", json!({"onRemoval": "Delete"})).await;
    world.home.delete(&format!("Addon/{}", world.id("it"))).await;
    world.home.patch("Cluster/prod", json!({"spec": {"paused": false}})).await;
    world.home.gone(&format!("Addon/{}", world.id("it"))).await;
    assert_eq!((dev.get("ConfigMap/stays").await.is_some(), prod.get("ConfigMap/stays").await), (true, None));
    for side in [dev, prod] {
        assert_eq!(side.field("PersistentVolumeClaim/data", "/metadata/deletionTimestamp").await, Value::Null);
    }
}

#[tokio::test]
async fn up_checks_for_git_first_and_waits_for_the_commit_that_has_just_been_pushed() {
    let world = World::start("up").await;
    world.forge.commit(&[("a.yaml", &config_map("a", "1"))]);
    let manifest = world.manifest("it", &[world.git("."), json!({"intervalSeconds": 600})]).to_string();
    let up = || world.rudderpost("up -f -").stdin(&manifest);
    assert_says(&up().env("PATH", "/nowhere").fails(), &["nothing was applied", "Addons need git"]);
    assert_eq!(world.home.get("Addon/up-it").await, None);
    assert_says(&up().ok(), &["Ready in 2 clusters"]);
    assert!(world.servers.management.state_dir().join("bin/helm").exists());

    world.forge.commit(&[("a.yaml", &config_map("a", "2"))]);
    up().ok();
    assert_eq!(world.prod.field("ConfigMap/a", "/data/value").await, "2");
}

#[tokio::test]
async fn a_job_that_would_delete_itself_keeps_its_outcome_and_runs_again_when_it_changes() {
    let world = World::start("jobs").await;
    let spec = json!({"spec": {"ttlSecondsAfterFinished": 0, "template": pod_template("once", "Never")}});
    let job = object("batch/v1", "Job", "once", spec).to_string();
    world.forge.commit(&[("job.yaml", &job)]);
    world.add_to_dev("it", &[world.git(".")]).await;
    let first = world.dev.finish("once", false).await;
    world.shows("it", "dev", "Failed", "Job/jobs/once has failed").await;
    assert_eq!(world.dev.field("Job/once", "/spec/ttlSecondsAfterFinished").await, Value::Null);
    let fix = world.forge.commit(&[("job.yaml", &job.replace("it:1", "it:2"))]);
    assert_ne!(world.dev.finish("once", true).await, first);
    world.ready("it", "dev", &fix).await;
}
