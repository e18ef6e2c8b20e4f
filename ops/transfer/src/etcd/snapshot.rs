//! Saves a verified snapshot of etcd to a file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rudderpost_etcd::place_title;
use rudderpost_etcd::snapshot::{Verified, verify};
use rudderpost_ops_management::{Invocation, files};
use tempfile::NamedTempFile;

use super::Etcd;

pub struct Saved {
    pub path: PathBuf,
    /// `Machine NAME`, or the endpoint of an external member.
    pub source: String,
    /// The snapshot has this revision, or a later one.
    pub revision: i64,
    pub file: Verified,
}

pub async fn save(invocation: &Invocation, cluster: &str, to: Option<PathBuf>) -> Result<Saved> {
    let path = to.unwrap_or_else(|| format!("{}.db", file_stem(cluster)).into());
    if path.exists() {
        bail!("{} exists; name a new file with --to", path.display());
    }
    let target = invocation.connect_to_read().await?;
    let etcd = Etcd::find(&target, &target.namespace, cluster).await?;
    let Some((machine, answer)) = etcd.voters().max_by_key(|(_, answer)| (answer.has_quorum, answer.revision)) else {
        let answers = etcd.survey.answers.iter();
        let causes =
            answers.filter_map(|(machine, it)| Some(format!("\n  {}: {}", place_title(machine), it.as_ref().err()?)));
        bail!(
            "no etcd member of Cluster {cluster} answers, through its API server or on port 2379:{}",
            causes.collect::<String>()
        );
    };
    if !answer.has_quorum {
        // The members that have the quorum go on writing, and this one has fallen behind them.
        if etcd.serves_reads().await {
            bail!(
                "etcd of Cluster {cluster} has a quorum, but only a member that is cut off from it answers ({}), \
                 and its data is old. Try again, or run this on a machine that reaches the other members",
                place_title(machine)
            );
        }
        target.ui.warn("etcd has no quorum. The snapshot is taken from the reachable member that has the newest data.");
    }
    let file = save_member(&etcd, machine, &path).await?;
    Ok(Saved { path, source: place_title(machine), revision: answer.revision, file })
}

pub fn file_stem(cluster: &str) -> String {
    format!("{cluster}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"))
}

pub async fn save_member(Etcd { dialer, addresses, .. }: &Etcd, machine: &str, path: &Path) -> Result<Verified> {
    let partial = partial_file(path)?;
    let mut file = tokio::fs::File::from_std(partial.reopen().with_context(|| unwritable(path))?);
    let copied = async { dialer.connect(&addresses[machine]).await?.snapshot(&mut file).await };
    copied.await.with_context(|| format!("cannot copy the snapshot from {}", place_title(machine)))?;
    let verified =
        verify(partial.path()).with_context(|| format!("the snapshot from {} is not kept", place_title(machine)))?;
    keep(partial, path).map(|()| verified)
}

/// A file beside `path` that is removed unless it is kept. It has mode 0600, as one with all the cluster's Secrets should.
pub fn partial_file(path: &Path) -> Result<NamedTempFile> {
    tempfile::Builder::new().prefix(files::PARTIAL).tempfile_in(folder_of(path)).with_context(|| unwritable(path))
}

/// Gives the file its name, so that both outlast a power cut. No file is overwritten.
pub fn keep(partial: NamedTempFile, path: &Path) -> Result<()> {
    let kept = || {
        partial.as_file().sync_all()?;
        partial.persist_noclobber(path)?;
        File::open(folder_of(path))?.sync_all()
    };
    kept().with_context(|| unwritable(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
