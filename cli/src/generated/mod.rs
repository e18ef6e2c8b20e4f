//! The files that are generated from the Rust types: most of `config/`, and the reference of kinds and commands.
//! The test here fails when they have drifted; `hack/generate` runs it so that it rewrites them.

mod commands;
mod config;
mod reference;
mod versions;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rudderpost_api::MetaExt;
use rudderpost_ops_install as install;
use serde::Serialize;

/// Every file in these is generated.
const FOLDERS: [&str; 6] =
    ["config/clusterctl", "config/crd", "config/manager", "config/policy", "config/rbac", "docs/reference/kinds"];
const COMMANDS: &str = "docs/reference/cli.md";
const VERSIONS: &str = "docs/reference/kubernetes-versions.md";
const SINGLE_FILES: [&str; 3] = ["config/kustomization.yaml", COMMANDS, VERSIONS];
const NOTICE: &str = "Generated from the Rust types by hack/generate. Do not edit.";

fn yaml(documents: &[impl Serialize]) -> String {
    let documents: Vec<String> = documents.iter().map(|document| serde_saphyr::to_string(document).unwrap()).collect();
    format!("# {NOTICE}\n{}", documents.join("---\n"))
}

fn wanted() -> BTreeMap<PathBuf, String> {
    let crds = install::crds();
    let mut files = vec![("docs/reference/kinds/README.md".to_owned(), reference::index(&crds))];
    for crd in &crds {
        files.push((format!("docs/reference/kinds/{}", reference::file_name(crd)), reference::page(crd)));
    }
    files.extend(config::files());
    files.extend([(COMMANDS.into(), commands::page()), (VERSIONS.into(), versions::page())]);
    files.into_iter().map(|(path, text)| (path.into(), text)).collect()
}

fn present(root: &Path) -> BTreeMap<PathBuf, String> {
    let paths = FOLDERS.iter().filter_map(|folder| fs::read_dir(root.join(folder)).ok()).flatten();
    let read = |path: PathBuf| (path.strip_prefix(root).unwrap().to_owned(), fs::read_to_string(&path).unwrap());
    paths
        .map(|entry| entry.unwrap().path())
        .chain(SINGLE_FILES.map(|file| root.join(file)))
        .filter(|path| path.exists())
        .map(read)
        .collect()
}

#[test]
fn generated_files_match_the_types() {
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("run this test through cargo")).join("..");
    let wanted = wanted();
    if std::env::var_os("RUDDERPOST_REGENERATE").is_some() {
        present(&root).keys().for_each(|path| fs::remove_file(root.join(path)).unwrap());
        FOLDERS.iter().for_each(|folder| fs::create_dir_all(root.join(folder)).unwrap());
        wanted.iter().for_each(|(path, text)| fs::write(root.join(path), text).unwrap());
    }
    let present = present(&root);
    let paths = wanted.keys().chain(present.keys().filter(|path| !wanted.contains_key(*path)));
    let drifted: Vec<_> = paths.filter(|path| wanted.get(*path) != present.get(*path)).collect();
    assert!(drifted.is_empty(), "run hack/generate; these differ from the types: {drifted:#?}");
}

#[test]
fn every_field_is_described() {
    for crd in install::crds() {
        let bare: Vec<String> = reference::fields(&crd)
            .into_iter()
            .filter(|field| field.description().is_empty())
            .map(|field| field.path)
            .collect();
        assert!(bare.is_empty(), "{} has fields without a doc comment: {bare:#?}", crd.name());
    }
}
