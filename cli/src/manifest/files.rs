//! `-f`, `-R` and `-k`, as kubectl has them.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use crate::input::Input;
use crate::local::{
    StartArgs, {self},
};
use crate::target::StateDir;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("manifests").args(["filename", "kustomize"]).required(true))]
pub struct Files {
    /// Manifests in YAML or JSON, folders of them, or - for standard input; may be repeated
    #[arg(short, long, value_name = "FILE|FOLDER", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Read the folders of -f at every depth
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
    /// Folder with a kustomization, whose output is the manifest
    #[arg(short, long, value_name = "FOLDER")]
    kustomize: Option<PathBuf>,
}

impl Files {
    pub fn are_given(&self) -> bool {
        !self.filename.is_empty() || self.kustomize.is_some()
    }

    /// `state` and `start` say where kustomize comes from, if there is none on PATH.
    pub async fn read(&self, state: &StateDir, start: &StartArgs) -> Result<Vec<Input>> {
        if let Some(folder) = &self.kustomize {
            return Ok(vec![build(folder, state, start).await?]);
        }
        if self.filename.iter().filter(|file| *file == "-").count() > 1 {
            bail!("standard input can be read only once; give `-f -` once");
        }
        let mut files = Vec::new();
        for path in &self.filename {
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
            bail!("{} is no manifest; `-k {}` builds it", file.display(), folder.display());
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

async fn build(folder: &Path, state: &StateDir, start: &StartArgs) -> Result<Input> {
    let name = format!("kustomize build {}", folder.display());
    let has_kustomization = KUSTOMIZATIONS.iter().any(|name| folder.join(name).is_file());
    ensure!(has_kustomization, "{} is no folder with a kustomization.yaml; -f takes plain manifests", folder.display());
    let scratch = tempfile::tempdir()?;
    let mut command = tokio::process::Command::new(local::kustomize(state, start, scratch.path()).await?);
    // kustomize would take some relative paths for flags or for repositories.
    command.arg("build").arg(std::path::absolute(folder)?).stdin(Stdio::null());
    let run = command.output().await.context("cannot run kustomize")?;
    ensure!(run.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&run.stderr).trim());
    Input::decode(format!("<{name}>"), &run.stdout)
}
