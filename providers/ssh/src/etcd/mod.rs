//! What `rudderpost etcd restore` does on a control-plane host: it copies a member's data, has a snapshot tried, and
//! hands the snapshot to the run that waits for it. Each operation needs the claim's marker.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use crate::host::{Host, Reply};
use crate::transport::Error;
use crate::{install, shell};

const SCRIPT: &str = include_str!("etcd.sh");

const QUICK: Duration = Duration::from_secs(60);
/// For work that grows with the database, which may have several GiB.
const SLOW: Duration = Duration::from_secs(3600);

/// A control-plane host that carries a claim's marker.
pub struct EtcdHost {
    pub host: Host,
    pub claim_id: String,
}

/// What such a host has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdDataState {
    /// The folder that etcd's data belongs in.
    pub data_folder: String,
    pub has_data: bool,
    /// As kubeadm prints it.
    pub kubeadm_version: Option<String>,
}

/// Where the run that restores a snapshot looks for it. [`install::send_file`] puts it elsewhere, so that the run goes
/// on only after [`EtcdHost::hand_over`].
pub fn handover_path(sha256: &str) -> String {
    format!("{}.checked", install::path_on_host(sha256))
}

impl EtcdHost {
    async fn run(&mut self, action: &str, arguments: &[&str], deadline: Duration) -> Result<Reply, Error> {
        self.host.run(SCRIPT, &[&[self.claim_id.as_str(), action], arguments].concat(), deadline).await
    }

    /// `data_folder` counts only if there is no manifest of etcd to name one.
    pub async fn data_state(&mut self, data_folder: &str) -> Result<EtcdDataState, Error> {
        let reply = self.run("holdings", &[data_folder], QUICK).await?;
        Ok(EtcdDataState {
            data_folder: reply.get("folder").unwrap_or(data_folder).to_owned(),
            has_data: reply.get("data").is_some(),
            kubeadm_version: reply.get("kubeadm").filter(|it| !it.is_empty()).map(str::to_owned),
        })
    }

    /// Writes the folder `member` of `data_folder` into `file`, as a gzipped tar archive. That takes no room on the
    /// host, whose disk may be full. Returns the SHA-256 sum that each file has on the host afterwards, by its path in
    /// the archive: only those show that the copy is whole.
    pub async fn copy_data(&mut self, data_folder: &str, file: File) -> Result<BTreeMap<String, String>, Error> {
        let pack = shell::line(["tar", "-C", data_folder, "--exclude=*.tmp", "-cf", "-", "member"]);
        self.host.download(format!("{{\n{{\n{pack}}} | gzip -1\n}} </dev/null 2>/dev/null\n"), file, SLOW).await?;
        let reply = self.run("sum_data", &[data_folder], SLOW).await?;
        let sums = reply.all("sum").filter_map(|line| line.split_once("  "));
        Ok(sums.map(|(sum, path)| (path.to_owned(), sum.to_owned())).collect())
    }

    /// Whether the host's run has come to the point at which it waits for this snapshot.
    pub async fn is_waiting_for(&mut self, sha256: &str) -> Result<bool, Error> {
        Ok(self.run("awaits", &[&handover_path(sha256)], QUICK).await?.get("waiting").is_some())
    }

    /// Whether [`install::send_file`] has brought the file here.
    pub async fn has_received(&mut self, sha256: &str) -> Result<bool, Error> {
        Ok(self.run("has_file", &[&install::path_on_host(sha256)], QUICK).await?.get("file").is_some())
    }

    /// Runs `script` as `script trial SNAPSHOT FOLDER ARGUMENT...`, with an empty folder that is removed afterwards.
    /// Returns the end of its output if it fails.
    pub async fn test_snapshot(
        &mut self,
        sha256: &str,
        script: &str,
        arguments: &[&str],
    ) -> Result<Option<String>, Error> {
        let snapshot = install::path_on_host(sha256);
        let reply = self.run("try_out", &[&[&snapshot, script], arguments].concat(), SLOW).await?;
        Ok(reply.get("passed").is_none().then(|| reply.all("output").collect::<Vec<_>>().join("\n")))
    }

    /// Removes the snapshot again.
    pub async fn discard(&mut self, sha256: &str) -> Result<(), Error> {
        self.run("discard", &[&install::path_on_host(sha256)], QUICK).await.map(drop)
    }

    /// Lets the run go on.
    pub async fn hand_over(&mut self, sha256: &str) -> Result<(), Error> {
        self.run("hand_over", &[&install::path_on_host(sha256), &handover_path(sha256)], QUICK).await.map(drop)
    }
}
