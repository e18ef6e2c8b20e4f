//! What `up` takes as files, and what it does to objects that kubectl has applied.

use std::fs;

use rudderpost_tests::{Management, rudderpost};
use serde_json::{Value, json};

use super::assert_says;

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
}

#[test]
fn folders_several_names_and_kustomizations_are_read_as_kubectl_reads_them() {
    let home = tempfile::tempdir().unwrap();
    let path = |name: &str| home.path().join(name).display().to_string();
    fs::create_dir_all(path("d/inner")).and_then(|()| fs::create_dir(path("k"))).unwrap();
    let kustomization = "namePrefix: built-\nresources: [e.yaml]".to_owned();
    for (name, text) in [
        ("d/b.yml", config_map("b")),
        ("d/a.yaml", config_map("a")),
        ("d/README.md", "[".into()),
        ("d/inner/c.yaml", config_map("c")),
        ("k/e.yaml", config_map("e")),
        ("k/kustomization.yaml", kustomization),
    ] {
        fs::write(path(name), text).unwrap();
    }
    let run = |command: &str, args: &[&str]| {
        rudderpost(command.split(' '))
            .args(args)
            .env("RUDDERPOST_STATE_DIR", path("state"))
            .env("PATH", "/usr/bin:/bin")
    };
    let names = |args: &[&str]| run("up --dry-run", args).ok().replace("ConfigMap ", "").replace(" is valid\n", " ");
    assert_eq!(names(&["-f", &path("d")]), "a b ");
    assert_eq!(names(&["-R", "-f", &path("d")]), "a b c ");
    assert_eq!(names(&["-f", &path("d/b.yml"), &path("d/inner")]), "b c ");
    assert_eq!(names(&["-k", &path("k")]), "built-e ");
    assert_says(&run("plan", &["-k", &path("k")]).ok(), &["built-e"]);
    assert_says(&run("down", &["-k", &path("k")]).fails(), &["there is no Cluster in the files"]);
    assert_says(&run("plan", &["-f", &path("k")]).fails(), &[&format!("use `-k {}`", path("k"))]);
    assert_says(&run("plan", &["-f", &path("")]).fails(), &["holds no file", "-R"]);
    assert!(!home.path().join("state").exists());
}

#[test]
fn names_and_keys_stay_text_in_findings() {
    let manifest = r#"{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: "a\e[2Jb\nFAKE"}, spec: {"k\e]0;t\a\x9b\n  FAKE": 1}}"#;
    let home = tempfile::tempdir().unwrap();
    for command in ["up --dry-run -f -", "plan -f -", "plan -f - -o Cluster\u{1b}[2J\nFAKE"] {
        let error = rudderpost(command.split(' '))
            .env("RUDDERPOST_STATE_DIR", home.path().join("state"))
            .stdin(manifest)
            .fails();
        assert_says(&error, &["Cluster", r"\nFAKE"]);
        assert!(
            error.lines().all(|line| !line.contains(char::is_control) && !line.trim().starts_with("FAKE")),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn up_takes_crds_with_their_objects_and_fields_from_kubectl() {
    let management = Management::unstarted();
    management.rudderpost(["local", "start", "--no-manager"]).ok();
    let send = |command: &str, objects: Value| {
        management.rudderpost(command.split(' ')).args(["-f", "-"]).stdin(objects.to_string())
    };
    let get =
        |what: &str| serde_json::from_str::<Value>(&management.kubectl(["get", what, "-o", "json"]).ok()).unwrap();
    let with_crd = |field: &str, spec: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {field: {"type": "string"}}}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        json!([
            {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec},
            {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
             "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}},
        ])
    };
    for field in ["size", "colour"] {
        assert_says(&send("plan", with_crd(field, json!({field: "1"}))).ok(), &["Widget w"]);
        send("up", with_crd(field, json!({field: "1"}))).ok();
        assert_eq!(get("widget/w")["spec"], json!({field: "1"}));
    }
    assert_says(&send("up", with_crd("colour", json!({"clour": "1"}))).fails(), &["clour", "nothing was applied"]);

    let secret = |labels: Value, data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "labels": labels}, "stringData": data});
    management.apply(&secret(json!({"kept": "1", "dropped": "1"}), json!({"a": "1", "b": "2"})).to_string());
    management.kubectl(["label", "secret/s", "by-hand=1"]).ok();
    let smaller = secret(json!({"kept": "1"}), json!({"a": "1"}));
    let versions = || get("secret/s")["metadata"]["resourceVersion"].clone();
    let before = versions();
    let plan = send("plan --detailed-exitcode", smaller.clone()).run();
    assert!(!plan.succeeded() && plan.stdout.contains("Secret s") && versions() == before, "{plan:?}");
    send("up", smaller.clone()).ok();
    let live = get("secret/s");
    assert_eq!(
        [&live["metadata"]["labels"], &live["data"]],
        [&json!({"kept": "1", "by-hand": "1"}), &json!({"a": "MQ=="})]
    );
    send("up", smaller).ok();
    assert_eq!(versions(), live["metadata"]["resourceVersion"]);
}
