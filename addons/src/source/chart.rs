//! Fetching a chart from a Helm repository or an OCI registry.

use std::path::PathBuf;

use serde_json::json;

use super::{Credentials, FAILED};
use crate::api::HelmSource;
use crate::fault::Fault;
use crate::program::Program;
use crate::scratch::Scratch;

/// Of the archive. helm itself refuses one that unpacks to more than 100 MiB.
pub const MAX_CHART_BYTES: u64 = 16 << 20;
pub const MAX_INDEX_BYTES: u64 = 64 << 20;

pub struct Chart {
    pub archive: PathBuf,
    _folder: Scratch,
}

impl Chart {
    pub fn store(archive: Vec<u8>) -> Result<Self, Fault> {
        let folder = Scratch::new()?;
        Ok(Self { archive: folder.write("chart.tgz", archive)?, _folder: folder })
    }
}

impl PartialEq for Chart {
    fn eq(&self, other: &Self) -> bool {
        self.archive == other.archive
    }
}

pub fn too_large(what: &str, limit: u64) -> Fault {
    Fault::new(Fault::TOO_LARGE, format!("{what} is larger than the limit of {} MiB", limit >> 20))
}

/// Credentials go through private files: every user can read a command line.
pub async fn pull(source: &HelmSource, credentials: &Credentials) -> Result<Chart, Fault> {
    let (home, folder) = (Scratch::new()?, Scratch::new()?);
    let helm = || {
        let files = [("HELM_REPOSITORY_CONFIG", "repositories.yaml"), ("HELM_REGISTRY_CONFIG", "registries.json")];
        Ok::<_, Fault>(
            Program::new("helm", &home)?.online().envs(files.map(|(name, file)| (name, home.path().join(file)))),
        )
    };
    let (repository, ca_file) = (source.repository.trim_end_matches('/'), credentials.ca_file(&home)?);
    let pull = if let Some(path) = repository.strip_prefix("oci://") {
        let host = path.split('/').next().unwrap_or_default();
        let logins = credentials.basic()?.map_or(json!({}), |login| json!({host: {"auth": login}}));
        home.write("registries.json", json!({"auths": logins}).to_string())?;
        let pull = helm()?.args(["pull", &source.location()]);
        pull.args(ca_file.map(|file| format!("--ca-file={}", file.display())))
    } else {
        let (username, password) = credentials.login()?.unzip();
        let entry =
            json!({"name": "source", "url": repository, "username": username, "password": password, "caFile": ca_file});
        home.write("repositories.yaml", json!({"repositories": [entry]}).to_string())?;
        let update = helm()?.args(["repo", "update"]).quota(MAX_INDEX_BYTES, too_large("index.yaml", MAX_INDEX_BYTES));
        update.run(FAILED).await?;
        helm()?.args(["pull", &format!("source/{}", source.chart)])
    };
    pull.args(["--version", &source.version, "--destination"]).args([folder.path()]).run(FAILED).await?;

    let file = std::fs::read_dir(folder.path()).and_then(|mut files| files.next().transpose()).map_err(Fault::disk)?;
    let file = file.ok_or_else(|| Fault::new(FAILED, "helm downloaded no archive"))?;
    if file.metadata().map_err(Fault::disk)?.len() > MAX_CHART_BYTES {
        return Err(too_large("the chart", MAX_CHART_BYTES));
    }
    Ok(Chart { archive: file.path(), _folder: folder })
}
