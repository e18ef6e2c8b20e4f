//! `-f`, `-R` and `-k`, as kubectl has them.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use rudderpost_ops_management::input::Input;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Where the manifests are.
#[derive(Default)]
pub struct Locations {
    /// Files, folders of them, or `-` for standard input.
    pub paths: Vec<PathBuf>,
    pub recursive: bool,
    pub kustomization: Option<PathBuf>,
}

impl Locations {
    pub fn are_given(&self) -> bool {
        !self.paths.is_empty() || self.kustomization.is_some()
    }

    /// `kustomize` gives the path of that program, and may download it into the folder that it is given.
    pub async fn read(&self, kustomize: impl AsyncFnOnce(&Path) -> Result<PathBuf>) -> Result<Vec<Input>> {
        if let Some(folder) = &self.kustomization {
            return Ok(vec![build(folder, kustomize).await?]);
        }
        if self.paths.iter().filter(|file| *file == "-").count() > 1 {
            bail!("standard input can be read only once; give `-f -` once");
        }
        let mut files = Vec::new();
        for path in &self.paths {
            if path == "-" || !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let found = manifests_in(path, self.recursive)?;
            let hint = if self.recursive { "" } else { "; -R reads the folders in it too" };
            ensure!(!found.is_empty(), "{} holds no file that ends in .json, .yaml or .yml{hint}", path.display());
            files.extend(found);
        }
        if let Some(file) = files.iter().find(|file| KUSTOMIZATIONS.iter().any(|name| file.ends_with(name))) {
            let folder = file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
            bail!("{} is a kustomization, not a manifest; use `-k {}`", file.display(), folder.display());
        }
        files.iter().map(|file| Input::read(file)).collect()
    }
}

/// In the order of their names. As in kubectl, a link to a folder is not followed.
fn manifests_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.path();
        match entry.file_type()?.is_dir() {
            true if recursive => files.extend(manifests_in(&path, true)?),
            false if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it)) => files.push(path),
            _ => {}
        }
    }
    Ok(files)
}

async fn build(folder: &Path, kustomize: impl AsyncFnOnce(&Path) -> Result<PathBuf>) -> Result<Input> {
    let name = format!("kustomize build {}", folder.display());
    let has_kustomization = KUSTOMIZATIONS.iter().any(|name| folder.join(name).is_file());
    ensure!(
        has_kustomization,
        "{} is not a folder with a kustomization.yaml; for plain manifests, use -f",
        folder.display()
    );
    let scratch = tempfile::tempdir()?;
    let mut command = tokio::process::Command::new(kustomize(scratch.path()).await?);
    // kustomize would take some relative paths for flags or for repositories.
    command.arg("build").arg(std::path::absolute(folder)?).stdin(Stdio::null());
    let run = command.output().await.context("cannot run kustomize")?;
    ensure!(run.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&run.stderr).trim());
    Input::decode(format!("<{name}>"), &run.stdout)
}
