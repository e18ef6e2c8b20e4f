//! `rudderpost etcd snapshot`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_etcd::snapshot::verify;

use super::Etcd;
use crate::flags::{self, Namespace};
use crate::output;
use crate::target::{Connection, Fallback};

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// File to create [default: NAME-TIME.db]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let path = args.to.unwrap_or_else(|| file_name(&args.name).into());
    let target = args.connection.connect(Fallback::Home).await?;
    save(&Etcd::find(&target, args.namespace.of(&target), &args.name).await?, &path).await?;
    output::print(format!("{}\n", path.display()))
}

pub fn file_name(cluster: &str) -> String {
    format!("{cluster}-{}.db", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"))
}

pub async fn save(Etcd { cluster, dialer, places, survey, .. }: &Etcd, path: &Path) -> Result<()> {
    let name = cluster.name();
    let unwritable = || format!("cannot write {}", path.display());
    if path.exists() {
        bail!("{} exists; name a new file with --to", path.display());
    }
    // It has mode 0600, as a file with all the cluster's Secrets should.
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new().prefix(".partial-").tempfile_in(folder).with_context(unwritable)?;

    let answers = survey.answers.iter().filter_map(|(machine, answer)| Some((machine, answer.as_ref().ok()?)));
    let voters = answers.filter(|(_, answer)| survey.voters().any(|voter| voter.id == answer.id));
    let Some((machine, answer)) = voters.max_by_key(|(_, answer)| (answer.has_quorum, answer.revision)) else {
        let causes = survey
            .answers
            .iter()
            .filter_map(|(machine, it)| Some(format!("\n  Machine {machine}: {}", it.as_ref().err()?)));
        bail!(
            "no etcd member of Cluster {name} answers, through its API server or on port 2379:{}",
            causes.collect::<String>()
        );
    };
    if !answer.has_quorum {
        output::note("warning: etcd has no quorum. This is the newest data that a member which answers has.");
    }
    let mut file = tokio::fs::File::from_std(partial.reopen().with_context(unwritable)?);
    let copied = async { dialer.connect(&places[machine]).await?.snapshot(&mut file).await };
    copied.await.with_context(|| format!("cannot copy the snapshot from Machine {machine}"))?;
    file.sync_all().await.with_context(unwritable)?;
    let verified =
        verify(partial.path()).with_context(|| format!("the snapshot from Machine {machine} is not kept"))?;
    partial.persist_noclobber(path).with_context(unwritable)?;
    output::note(format_args!(
        "Saved {} bytes from Machine {machine}, at revision {} or later, with the SHA-256 sum {}.",
        verified.bytes, answer.revision, verified.sha256
    ));
    Ok(())
}
