//! `diagnose`, `logs manager` and `-v=10`, with the real controllers.

mod host;
mod links;
mod pods;

use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;
use rudderpost_tests::{Management, Run, eventually};
use serde_json::{Value, json};

const BROKEN: i32 = 3;
const WAITING: i32 = 4;

/// The exit code and what `-o json` prints. `words` are such as `machine a`.
fn diagnose(management: &Management, words: &str) -> (i32, Value) {
    let output = management.rudderpost(["diagnose"]).args(words.split(' ')).args(["-o", "json"]).run();
    let diagnosis = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.code.unwrap(), diagnosis)
}

/// The diagnosis, once it ends with `code` and its first finding is `link` and says all of `said`.
async fn names(management: &Management, words: &str, code: i32, link: &str, said: &[&str]) -> Value {
    let mut last = Value::Null;
    eventually(&format!("`diagnose {words}` to name {link}"), async || {
        let (ended, diagnosis) = diagnose(management, words);
        let first = &diagnosis["findings"][0];
        if *first != last {
            eprintln!("diagnose {words}: {ended} {first}");
            last = first.clone();
        }
        let is_named = ended == code && first["link"] == link && said.iter().all(|it| first.to_string().contains(it));
        is_named.then_some(diagnosis)
    })
    .await
}

/// A kubeconfig for the same API server that is not the local cluster's own file.
fn kubeconfig_as(management: &Management, user: Option<&str>) -> PathBuf {
    let mut kubeconfig = Kubeconfig::read_from(management.kubeconfig()).unwrap();
    kubeconfig.auth_infos[0].auth_info.as_mut().unwrap().impersonate = user.map(Into::into);
    let path = management.scratch().join(format!("{}.kubeconfig", user.unwrap_or("admin")));
    std::fs::write(&path, json!(kubeconfig).to_string()).unwrap();
    path
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn ssh(kind: &str, name: &str, spec: Value) -> Value {
    object("infrastructure.cluster.x-k8s.io/v1beta2", kind, name, spec)
}

fn secret(name: &str, key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: value}})
}

/// The content of one of a bundle's files, or with `*` of all.
fn unpacked(bundle: &Path, name: &str) -> String {
    Run::new("tar", ["--wildcards", "-xzOf"]).arg(bundle).arg(format!("rudderpost-diagnosis/{name}")).ok()
}

#[track_caller]
fn assert_says(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_lacks(text: &str, secrets: &[&str]) {
    for secret in secrets {
        assert_eq!(text.lines().find(|line| line.contains(secret)), None, "{secret} is shown");
    }
}
