//! The ways out of an interrupted `move`, in a namespace of its own. `ssh::moving` has hosts and managers.

use std::fs;

use rudderpost_tests::{Management, Proxy, eventually};
use serde_json::json;

use crate::commands::{assert_says, simulated};

fn manifest() -> String {
    let object = |version: &str, kind: &str, name: &str, spec| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "fleet"}, "spec": spec});
    let plane = json!({"controlPlaneRef": {"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "Plane", "name": "c"}});
    let addon = json!({"clusterSelector": {}, "source": {"configMap": {"name": "{{ cluster.name }}-objects"}}});
    let items = [
        object("cluster.x-k8s.io/v1beta2", "Cluster", "c", plane),
        object("addons.cluster.x-k8s.io/v1beta2", "Addon", "a", addon),
    ];
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[tokio::test]
async fn a_move_can_be_called_off_or_taken_over_but_never_leaves_two_sides_acting() {
    let (old, new) = (Management::start().await, Management::start().await);
    let kubectl = |side: &Management, line: &str| side.kubectl(["-n", "fleet"]).args(line.split(' '));
    let rudderpost = |side: &Management, line: &str| {
        let (command, flags) = line.split_once(' ').unwrap();
        side.rudderpost([command, "-n", "fleet"]).args(flags.split(' '))
    };
    let is_at = |side, stage| kubectl(side, "get configmap rudderpost-move -o yaml").run().stdout.contains(stage);
    let is_fenced = |side| kubectl(side, "get clusters,addons -o yaml").ok().contains("/fenced");
    kubectl(&old, "create namespace fleet").ok();
    kubectl(&old, "create configmap c-objects").ok();
    old.apply(&manifest());
    let (backup, key) = (old.scratch().join("backup"), old.scratch().join("passphrase"));
    fs::write(&key, "correct horse battery staple").unwrap();
    rudderpost(&old, "backup --passphrase-file").args([&key, &backup]).ok();

    let (from, to, folder) = (Proxy::start(&old, "none"), Proxy::start(&new, "none"), old.scratch().join("folder"));
    let state = folder.join("state.json");
    let cut_off = (0..20).any(|_| {
        from.allow_writes(1);
        rudderpost(&old, "move --yes --delete-source --kubeconfig")
            .arg(&from.kubeconfig)
            .arg("--to-directory")
            .arg(&folder)
            .fails();
        state.exists()
    });
    assert!(cut_off && is_at(&old, "HandedOver"));
    let whole = fs::read(&state).unwrap();
    fs::write(&state, &whole[..10]).unwrap();
    assert_says(&rudderpost(&old, "move --abort --force --yes").fails(), &["cannot use"]);
    assert!(is_fenced(&old));
    fs::write(&state, whole).unwrap();
    rudderpost(&old, "move --abort --force --yes").ok();
    assert!(!is_fenced(&old) && !state.exists());

    assert_says(&rudderpost(&new, "move --take-over").fails(), &["no source has handed"]);
    let r#move = || rudderpost(&old, "move --to-kubeconfig").arg(&to.kubeconfig);
    let cut_off = (4..20).any(|writes| {
        // Until the handover, each run copies everything anew.
        to.allow_writes(if is_at(&old, "HandedOver") { 1 } else { writes });
        r#move().fails();
        is_at(&new, "Starting")
    });
    assert!(cut_off && is_fenced(&new));
    rudderpost(&new, "move --take-over").ok();
    assert!(!is_fenced(&new) && is_fenced(&old));
    kubectl(&new, "get cluster/c addon/a configmap/c-objects").ok();

    to.allow_writes(usize::MAX);
    r#move().ok();
    assert_eq!(kubectl(&old, "get clusters,addons -o name").ok(), "");
    assert_says(&old.rudderpost(["up", "-f", "-"]).stdin(manifest()).fails(), &["Cluster c was moved from here"]);
    let restore = old.rudderpost(["restore", "--accept-differences", "--passphrase-file"]).args([&key, &backup]);
    assert_says(&restore.fails(), &["was moved from here"]);
}

#[tokio::test]
async fn a_copy_leaves_its_source_acting_until_the_copy_is_resumed() {
    let (old, new) = (Management::unstarted(), Management::start().await);
    old.rudderpost(["up", "-f", "-"]).stdin(simulated(1)).ok();
    new.rudderpost(["init", "--crds-only", "--infrastructure", "inmemory"]).ok();
    let get =
        |side: &Management, what: &str, path: &str| side.kubectl(["get", what, "-o", &format!("jsonpath={path}")]).ok();
    let paused = |side| get(side, "cluster/trial", "{.spec.paused}") == "true";
    let machines = |side| get(side, "machines", "{.items[*].metadata.name}");
    let (before, folder) = (machines(&old), old.scratch().join("folder"));

    // A script for clusterctl makes its copy again and again.
    for _ in 0..2 {
        old.rudderpost(["move", "--to-directory"]).arg(&folder).ok();
    }
    assert_eq!((machines(&old), paused(&old)), (before.clone(), false));
    assert_says(
        &old.rudderpost(["move", "--delete-source", "--yes", "--to-directory"]).arg(&folder).fails(),
        &["holds another"],
    );

    assert_says(&new.rudderpost(["move", "--from-directory"]).arg(&folder).ok(), &["rudderpost resume cluster trial"]);
    assert_eq!((machines(&new), paused(&new), paused(&old)), (before.clone(), true, false));
    // Neither kubectl nor a GitOps tool can let both sides act.
    let _manager = new.spawn_manager(&["--controllers=core"]);
    new.kubectl(["patch", "cluster", "trial", "--type=merge", "-p", r#"{"spec":{"paused":false}}"#]).ok();
    let held = || {
        get(
            &new,
            "cluster/trial",
            "{.metadata.generation} {.status.conditions[?(@.type=='Paused')]['observedGeneration','status']}",
        )
    };
    eventually("the copy to stay paused", async || (held() == "2 2 True").then_some(())).await;

    new.rudderpost(["resume", "cluster", "trial"]).ok();
    assert_eq!((paused(&new), paused(&old)), (false, true));
    old.kubectl(["scale", "md", "trial-md-0", "--replicas", "0"]).ok();
    assert_says(&old.rudderpost(["resume", "cluster", "trial"]).fails(), &["has taken Cluster trial over", "--force"]);
    assert_eq!(machines(&old), before);

    old.kubectl(["scale", "md", "trial-md-0", "--replicas", "1"]).ok();
    old.rudderpost(["resume", "cluster", "trial", "--force"]).ok();
    assert_eq!((paused(&new), paused(&old)), (true, false));
}
