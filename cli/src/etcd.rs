//! `rudderpost etcd`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use rudderpost_ops_hosts::etcd_restore;
use rudderpost_ops_management::names;
use rudderpost_ops_transfer::etcd::snapshot;

use crate::flags::{Artifacts, Scope};
use crate::{flags, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a verified snapshot of a cluster's etcd to a file; it needs no quorum
    Snapshot(SnapshotArgs),
    /// Rebuild a control plane that has permanently lost its etcd quorum, from a snapshot
    Restore(RestoreArgs),
}

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// Name of the cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    /// File to create [default: NAME-TIME.db]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Name of the cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    /// The snapshot, from `rudderpost etcd snapshot` or `etcdctl snapshot save`
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// Where to save the data of the surviving etcd members [default: the snapshot's folder]
    #[arg(long, value_name = "FOLDER")]
    save_to: Option<PathBuf>,
    /// Accept a snapshot whose cluster cannot be identified. A snapshot of another cluster is still refused
    #[arg(long)]
    accept_unknown_origin: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for the first new Machine
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    start: Artifacts,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Snapshot(SnapshotArgs { name, to, scope }) => {
            let snapshot::Saved { path, source, revision, file } =
                snapshot::save(&scope.invocation(), &name, to).await?;
            output::note(format_args!(
                "Saved {} bytes from {source}, at revision {revision} or later, with the SHA-256 sum {}.",
                file.bytes, file.sha256
            ));
            output::print(format!("{}\n", path.display()))
        }
        Command::Restore(RestoreArgs { name, from, save_to, accept_unknown_origin, yes, timeout, start, scope }) => {
            let invocation = scope.invocation().with_artifacts(start.artifacts).assuming_yes(yes);
            let request = etcd_restore::Request { name: name.clone(), from, save_to, accept_unknown_origin, timeout };
            let namespace = etcd_restore::restore(&invocation, request).await?;
            output::print(format!(
                "Cluster {name} is restored, and its other control-plane Machines are joining. \
                 `rudderpost describe cluster {name} -n {namespace}` shows them.\n"
            ))
        }
    }
}
