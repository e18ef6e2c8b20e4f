//! Which crate may depend on which. CONTRIBUTING.md has the picture.
#![cfg(test)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Layer {
    Api,
    Runtime,
    Lib,
    Controller,
    Ops,
    Cli,
    Tests,
}

fn layer(folder: &str) -> Layer {
    match folder.split('/').next().unwrap() {
        "api" => Layer::Api,
        "runtime" => Layer::Runtime,
        "lib" => Layer::Lib,
        "core" | "bootstrap" | "controlplane" | "addons" | "stretch" | "providers" => Layer::Controller,
        "ops" => Layer::Ops,
        "cli" => Layer::Cli,
        "tests" => Layer::Tests,
        _ => panic!("{folder} is in no layer"),
    }
}

/// One crate's use of another. A crate of the workspace is named by its folder.
#[derive(Debug)]
struct Edge {
    from: String,
    to: String,
    is_internal: bool,
    is_for_tests: bool,
}

fn edges() -> Vec<Edge> {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Metadata = serde_json::from_slice(&output.stdout).unwrap();
    let folder = |path: &Path| path.strip_prefix(&metadata.workspace_root).unwrap().display().to_string();
    let mut edges = Vec::new();
    for package in &metadata.packages {
        edges.extend(package.dependencies.iter().map(|dependency| Edge {
            from: folder(package.manifest_path.parent().unwrap()),
            to: dependency.path.as_deref().map_or_else(|| dependency.name.clone(), folder),
            is_internal: dependency.path.is_some(),
            is_for_tests: dependency.kind.as_deref() == Some("dev"),
        }));
    }
    edges
}

/// The crates that the product links to one that `is_target` selects.
fn users_of(is_target: impl Fn(&str) -> bool) -> Vec<String> {
    let edges = edges().into_iter().filter(|edge| !edge.is_for_tests && edge.from != "tests" && is_target(&edge.to));
    let mut users: Vec<_> = edges.map(|edge| edge.from).collect();
    users.sort();
    users.dedup();
    users
}

#[test]
fn a_crate_uses_no_layer_above_its_own() {
    let edges: Vec<_> = edges().into_iter().filter(|edge| edge.is_internal && !edge.is_for_tests).collect();
    let mut uses = BTreeMap::<&str, Vec<&str>>::new();
    edges.iter().for_each(|edge| uses.entry(&edge.from).or_default().push(&edge.to));
    /// A library that knows neither the API types nor the runtime, such as the reader of kubeconfigs.
    fn is_plumbing(folder: &str, uses: &BTreeMap<&str, Vec<&str>>) -> bool {
        layer(folder) == Layer::Lib && uses.get(folder).into_iter().flatten().all(|used| is_plumbing(used, uses))
    }
    let upward = edges.iter().filter(|edge| layer(&edge.from) < layer(&edge.to));
    let wrong: Vec<_> = upward.filter(|edge| !(edge.from == "runtime" && is_plumbing(&edge.to, &uses))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn controllers_never_use_each_other_even_in_tests() {
    let joins_controllers = |edge: &Edge| [&edge.from, &edge.to].iter().all(|it| layer(it) == Layer::Controller);
    let wrong: Vec<_> = edges().into_iter().filter(|edge| edge.is_internal && joins_controllers(edge)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_list_of_providers_and_the_host_commands_name_a_provider() {
    assert_eq!(users_of(|to| to == "providers/ssh"), ["cli", "ops/adopt", "ops/hosts", "ops/providers"]);
    assert_eq!(users_of(|to| to.starts_with("providers/") && to != "providers/ssh"), ["ops/providers"]);
}

#[test]
fn only_the_command_line_parses_flags_and_draws_progress() {
    assert_eq!(users_of(|to| ["clap", "indicatif"].contains(&to)), ["cli"]);
}

#[test]
fn the_api_types_do_no_io() {
    let users = users_of(|to| ["tokio", "reqwest", "hyper"].contains(&to));
    assert!(users.contains(&"runtime".into()) && !users.contains(&"api".into()), "{users:?}");
}
