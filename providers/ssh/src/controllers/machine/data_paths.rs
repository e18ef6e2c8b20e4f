//! Where a machine's cluster may have put data and secrets on the host. The claim carries that to the cleaning, which
//! may come long after the Machine and the cluster are gone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use k8s_openapi::api::core::v1::PersistentVolume;
use rudderpost_api::core::Machine;
use rudderpost_api::{MetaExt, group};
use rudderpost_runtime::{Result, View};
use serde_json::Value;

use super::Snapshot;
use crate::api::{HostClaim, Leftover, LeftoverKind, MAX_CLAIM_PATHS, cluster_id};
use crate::cloud_config;

const MAX_PATH_BYTES: usize = 4096;

#[derive(Default)]
pub struct DataPaths {
    /// The files that the bootstrap config fills from Secrets.
    pub secret_files: Vec<String>,
    /// The paths of the cluster's local and hostPath PersistentVolumes, bound or not and on any Node.
    pub volume_paths: Vec<String>,
}

pub async fn observe(snapshot: &Snapshot, view: &View) -> Result<DataPaths> {
    let mut paths = DataPaths::default();
    let config = snapshot.machine.as_ref().and_then(|machine| machine.spec.bootstrap.config_ref.as_ref());
    if let Some(reference) = config.filter(|reference| reference.api_group == group::BOOTSTRAP)
        && let Some(config) = view.provider(reference).await?
    {
        let files: Vec<Value> = config.field("/spec/files").unwrap_or_default();
        let from_secrets = files.iter().filter(|file| file["contentFrom"].is_object());
        paths.secret_files = from_secrets.filter_map(|file| file["path"].as_str()).map(absolute).collect();
    }
    if let Some(workload) = &snapshot.workload {
        // A cluster that is going down must not hold its hosts. The Machine's own record and the host's mounts remain.
        match workload.list_live::<PersistentVolume>("", &Default::default()).await {
            Ok(volumes) => paths.volume_paths = volumes.iter().filter_map(|it| path_of(it)).map(absolute).collect(),
            Err(error) => {
                tracing::warn!("SSHMachine {} cannot list PersistentVolumes: {error}", snapshot.object.name())
            }
        }
    }
    Ok(paths)
}

fn path_of(volume: &PersistentVolume) -> Option<&str> {
    let spec = volume.spec.as_ref()?;
    spec.local.as_ref().map(|local| local.path.as_str()).or(spec.host_path.as_ref().map(|it| it.path.as_str()))
}

fn absolute(path: &str) -> String {
    format!("/{}", path.trim_matches('/'))
}

/// Adds to what the claim has, since the bootstrap config may be gone by the time of the release.
pub fn note(claim: &mut HostClaim, snapshot: &Snapshot) {
    if let Some(id) = snapshot.cluster.as_deref().and_then(cluster_id) {
        claim.cluster_id = Some(id.to_owned());
    }
    let files =
        snapshot.data_paths.secret_files.iter().filter(|path| !cloud_config::is_removed_by_cleaning(Path::new(path)));
    let files = files.map(|path| Leftover { kind: LeftoverKind::SecretFile, path: path.clone() });
    let volumes = snapshot.machine.iter().flat_map(|machine| machine.local_volumes()).map(|volume| match volume.path {
        Some(path) => Leftover { kind: LeftoverKind::Volume, path: absolute(&path) },
        None => Leftover { kind: LeftoverKind::CSIVolume, path: volume.name },
    });
    let all: BTreeSet<Leftover> = claim.expected_leftovers.drain(..).chain(files).chain(volumes).collect();
    claim.expected_leftovers = all.into_iter().filter(|it| it.path.len() <= MAX_PATH_BYTES).collect();
    if claim.expected_leftovers.len() > MAX_CLAIM_PATHS {
        claim.expected_leftovers.truncate(MAX_CLAIM_PATHS - 1);
        claim.expected_leftovers.push(Leftover { kind: LeftoverKind::Unsearched, path: "/".into() });
    }
    add_volume_paths(claim, snapshot.data_paths.volume_paths.iter().cloned());
}

/// For a host that is held. Deleting a PersistentVolume leaves its files, and by the release nothing may name them.
pub fn note_local_volumes(claim: &mut HostClaim, machine: &Machine) {
    add_volume_paths(claim, machine.local_volumes().iter().filter_map(|volume| volume.path.as_deref()).map(absolute));
}

fn add_volume_paths(claim: &mut HostClaim, paths: impl Iterator<Item = String>) {
    let known = &claim.cluster_volume_paths;
    let is_new =
        |path: &String| path.len() <= MAX_PATH_BYTES && !known.iter().any(|it| Path::new(path).starts_with(it));
    claim.cluster_volume_paths = covering(paths.filter(is_new).chain(known.clone()).collect(), MAX_CLAIM_PATHS);
}

/// At most `limit` paths that cover all of these. The folder with the most of them stands for its entries first.
fn covering(mut paths: BTreeSet<String>, limit: usize) -> Vec<String> {
    let parent = |path: &str| absolute(path.rsplit_once('/').map_or("", |(folder, _)| folder));
    while paths.len() > limit {
        let mut counts = BTreeMap::<String, usize>::new();
        paths.iter().filter(|path| *path != "/").for_each(|path| *counts.entry(parent(path)).or_default() += 1);
        let Some((folder, _)) = counts.into_iter().max_by_key(|(folder, count)| (*count, folder.len())) else { break };
        paths.retain(|path| !Path::new(path).starts_with(&folder));
        paths.insert(folder);
    }
    paths.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_of_a_volume_that_has_been_deleted_still_reaches_the_cleaning() {
        let (mut claim, mut machine) = (HostClaim::default(), Machine::default());
        let record = r#"{"format":1,"volumes":[{"claim":"db/a","name":"x","path":"/mnt/db/"}]}"#;
        machine.metadata.annotations =
            Some([(rudderpost_api::local_volume::LOCAL_VOLUMES.into(), record.into())].into());
        note_local_volumes(&mut claim, &machine);
        note_local_volumes(&mut claim, &Machine::default());
        note(&mut claim, &Snapshot::default());
        assert_eq!(claim.cluster_volume_paths, ["/mnt/db"]);
    }

    #[test]
    fn too_many_paths_give_way_to_the_folder_that_holds_the_most() {
        let paths = || ["/data/a", "/data/b", "/data/c/d", "/srv/x/y"].map(String::from).into();
        assert_eq!(covering(paths(), 4).len(), 4);
        assert_eq!(covering(paths(), 3), ["/data", "/srv/x/y"]);
        assert_eq!(covering(paths(), 1), ["/"]);
    }
}
