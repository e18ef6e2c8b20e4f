//! A chart from `helm install` and a folder from `kubectl apply` become Addons, under running Pods.

use rudderpost_tests::{Forge, Run, eventually, tool};
use serde_json::{Value, json};

use crate::world::{World, assert_says};

const CHART: &str = include_str!("shop-chart.yaml");

fn folder(variables: &[&str]) -> String {
    let env: Vec<_> = variables.iter().map(|name| json!({"name": name, "value": "1"})).collect();
    let container = json!({"name": "web", "image": "lab.invalid/busybox:1", "command": ["sleep", "9999"], "env": env});
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}).to_string()
}

fn config_map(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string()
}

#[tokio::test]
async fn takeover() {
    let (world, forge) = (World::new(2), Forge::start());
    world.with_workers(1).await;
    let helm = |line: &str| {
        Run::new(tool("helm"), line.split(' ')).env("KUBECONFIG", world.workload_kubeconfig()).env("HOME", forge.tree())
    };
    let up = |version: &str| {
        let addon = |name: &str, source: Value| {
            let spec = json!({"clusterSelector": {}, "source": source, "pruneGraceSeconds": 0, "intervalSeconds": 5});
            json!({"apiVersion": "addons.cluster.x-k8s.io/v1beta2", "kind": "Addon", "metadata": {"name": name}, "spec": spec})
        };
        let chart = json!({"helm": {"repository": forge.url("charts"), "chart": "shop", "version": version}});
        let web = json!({"git": {"url": forge.url("fleet"), "path": "web"}});
        world.up(&format!("{}\n{}", addon("shop", chart), addon("web", web))).ok();
    };

    world.step("installing with helm and kubectl");
    forge.publish(
        "shop",
        "1.0.0",
        &[("templates/all.yaml", CHART), ("templates/old.yaml", &config_map("old-of-chart"))],
    );
    forge.commit(&[("web/web.yaml", &folder(&["KEPT", "DROPPED"])), ("web/old.yaml", &config_map("old-of-folder"))]);
    helm("install shop --set greeting=given --wait --timeout 3m").arg(forge.archive("shop", "1.0.0")).ok();
    world.workload("apply -f").arg(forge.tree().join("web")).ok();
    world.workload("rollout status deployment/web --timeout 3m").ok();
    let in_pod =
        |name: &str, script: &str| world.workload(&format!("exec deployment/{name} -- sh -c")).arg(script).run();
    let data = || in_pod("shop", "cat /data/first; echo $PASSWORD $GREETING").ok();
    let state = || {
        let pods = world
            .workload("get pods -l app -o")
            .arg("jsonpath={.items[*].metadata.uid} {.items[*].status.containerStatuses[*].restartCount}")
            .ok();
        let values = world.workload("get secret/shop deployment/shop deployment/web pvc/shop");
        (pods, values.args(["-o", "jsonpath={.items[*].data} {.items[*].spec} {.items[*].metadata.uid}"]).ok())
    };
    let (before, first_data) = (state(), data());

    world.step("making Addons of both");
    up("1.0.0");
    assert_eq!(state(), before);
    let hooks = || world.workload("get jobs -o jsonpath={.items[*].metadata.name}").ok();
    assert_eq!(hooks(), "install-1 upgrade-2");
    assert_says(&helm("uninstall shop").fails(), "not found");

    world.step("upgrading both, with a field and an object less");
    let smaller: String = CHART.split_inclusive('\n').filter(|line| !line.contains("DROPPED")).collect();
    forge.publish("shop", "2.0.0", &[("templates/all.yaml", &smaller)]);
    forge.commit(&[("web/web.yaml", &folder(&["KEPT"])), ("web/old.yaml", "")]);
    up("2.0.0");
    for name in ["shop", "web"] {
        let has_lost_it = || in_pod(name, "test -z \"$DROPPED\"").succeeded();
        eventually("the Pod without the field", async || has_lost_it().then_some(())).await;
    }
    let are_pruned = || !world.workload("get configmaps -o name").ok().contains("old-of");
    eventually("the objects to be pruned", async || are_pruned().then_some(())).await;
    assert_eq!((data(), hooks()), (first_data, "install-1 upgrade-2 upgrade-3".into()));
    world.step("done");
}
