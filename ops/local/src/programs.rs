//! etcd, the Kubernetes programs, helm and kustomize in the state folder's `bin/`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rudderpost_artifacts::{Artifact, Source, Version, WantedProgram, sha256_of};
use serde::{Deserialize, Serialize};

use super::folder::Folder;

const KUBERNETES: Version = Version::new(1, 34, 3);
pub const PROGRAMS: [(&str, Version); 3] =
    [("etcd", Version::new(3, 5, 21)), ("kube-apiserver", KUBERNETES), ("kube-controller-manager", KUBERNETES)];
/// Only Addons need these, so the cluster starts without them.
pub const ADDON_PROGRAMS: [(&str, Version); 2] =
    [("helm", Version::new(4, 2, 0)), ("kustomize", Version::new(5, 8, 1))];
const FILE: &str = "programs.json";

#[derive(Serialize, Deserialize)]
struct InstalledProgram {
    version: String,
    sha256: String,
}

pub fn path(folder: &Folder, name: &str) -> PathBuf {
    folder.join("bin").join(name)
}

/// Fails if the source cannot supply a new cluster.
pub async fn check_source(source: &Source) -> Result<()> {
    for (name, version) in PROGRAMS {
        find(source, name, version).await?;
    }
    Ok(())
}

pub async fn find(source: &Source, name: &str, version: Version) -> Result<Artifact> {
    let found = source.find(&WantedProgram::for_this_machine(name, version)).await;
    found.with_context(|| format!("cannot get {name} (--artifacts or RUDDERPOST_ARTIFACTS chooses its source)"))
}

/// Installs what is missing or damaged. The source is not asked about a program that is intact.
pub async fn install(folder: &Folder, source: &Source, programs: &[(&str, Version)]) -> Result<()> {
    let mut installed: BTreeMap<String, InstalledProgram> = folder.load(FILE)?.unwrap_or_default();
    remove_partial_downloads(folder)?;
    for (name, mut version) in programs.iter().cloned() {
        let destination = path(folder, name);
        if let Some(known) = installed.get(name) {
            if sha256_of(&destination).is_ok_and(|sum| sum == known.sha256) {
                continue;
            }
            // The stored data was written by this minor version, and another may not read it.
            version = known.version.parse().with_context(|| format!("{} is damaged", folder.join(FILE).display()))?;
        }
        let artifact = find(source, name, version).await?;
        folder.ui.note(format_args!("Getting {name} v{} from {}", artifact.version, artifact.location()));
        let sha256 = artifact.install(&destination).await?;
        installed.insert(name.into(), InstalledProgram { version: artifact.version.to_string(), sha256 });
        folder.store(FILE, &installed)?;
    }
    Ok(())
}

/// An interrupted download leaves up to a hundred megabytes behind.
fn remove_partial_downloads(folder: &Folder) -> Result<()> {
    for entry in std::fs::read_dir(folder.join("bin"))?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(rudderpost_artifacts::PARTIAL_PREFIX) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
