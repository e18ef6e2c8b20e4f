//! `rudderpost restore`. A backup is older than the clusters, so it is first corrected by what runs.

mod adopt;
mod compare;
mod evidence;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::{AWAITING_TAKEOVER, PAUSE_REASON, RESTORED};
use rudderpost_api::core::Cluster;
use rudderpost_ssh::api::SSHHost;
use serde_json::json;

use self::compare::Difference;
use super::archive::Archive;
use super::backup::Keys;
use super::object::Travels;
use super::record::{Peer, Record, Stage, refuse_if_gone};
use super::side::Side;
use super::{arrival, fence};
use crate::install::Part;
use crate::target::{Connection, Target};
use crate::{local, output};

#[derive(clap::Args)]
pub struct Args {
    /// The backup, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    keys: Keys,
    /// Only compare the backup with the hosts and Nodes; needs no management cluster
    #[arg(long)]
    dry_run: bool,
    /// Restore even with differences that you have to settle yourself before you resume
    #[arg(long)]
    accept_differences: bool,
    #[command(flatten)]
    start: local::StartArgs,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let mut archive = args.keys.open(&args.file)?;
    correct(&mut archive, args.accept_differences).await?;
    if args.dry_run {
        return Ok(());
    }
    let parts = archive.objects.iter().map(Travels::key).filter_map(|key| Part::of_kind(&key.group, &key.kind));
    args.connection.start_providers(&args.start, parts).await?;
    // Like `host add`, this never hands keys to whatever ~/.kube/config points at.
    let target = args.connection.start_and_connect(Some(&args.start)).await?;
    target.announce();
    let from = Peer { id: "backup".into(), name: format!("the backup {}", args.file.display()) };
    deliver(archive, &from, &target, &args.connection.flags_for(&target).rudderpost).await
}

/// Prints how the archive differs from what runs. It fails for an open difference, unless those are accepted.
pub(super) async fn correct(archive: &mut Archive, accepts_differences: bool) -> Result<()> {
    let age = output::age(archive.taken_at, jiff::Timestamp::now());
    output::note(format_args!(
        "The backup of namespace {} is {age} old, and holds {}. Comparing it with the hosts and Nodes",
        archive.namespace,
        archive.summary()
    ));
    let evidence = evidence::gather(archive).await;
    let differences = compare::correct(&mut archive.objects, &evidence);
    output::print(report(&differences))?;
    if differences.iter().any(|difference| difference.is_open) && !accepts_differences {
        bail!(
            "nothing was restored. Put right what is open and run this again; or pass --accept-differences, and edit \
             the objects before you resume"
        );
    }
    Ok(())
}

/// The Clusters arrive paused. `flags` are those with which a command reaches `target`.
pub(super) async fn deliver(mut archive: Archive, from: &Peer, target: &Target, flags: &str) -> Result<()> {
    pause(&mut archive);
    let side = Side::open(target, &archive.namespace).await?;
    let record = Record::load(target, &archive.namespace).await?;
    let names = |kind: fn(&DynamicObject) -> bool| {
        Vec::from_iter(archive.objects.iter().filter(|it| kind(it)).map(MetaExt::name))
    };
    refuse_if_gone(&record, &archive.namespace, &names(Travels::is::<Cluster>), &names(Travels::is::<SSHHost>))?;
    // The same file may be restored again once its objects have been lost again.
    let present: BTreeSet<_> = side.read().await?.iter().map(Travels::key).collect();
    if record.id == archive.id
        && record.stage == Stage::Settled
        && archive.objects.iter().all(|it| present.contains(&it.key()))
    {
        return output::print("\nThis backup has been restored here already. Nothing was changed.\n");
    }
    if record.id != archive.id || record.stage != Stage::Starting {
        arrival::refuse(arrival::obstacles(&side, from, &archive).await?, "nothing was restored")?;
        arrival::stage(&side, from, &archive).await?;
    }
    arrival::start(&side, &archive).await?;

    let resume = |name| format!("  rudderpost resume cluster {name} -n {}{flags}\n", archive.namespace);
    let commands: String = archive.objects.iter().filter(|it| it.is::<Cluster>()).map(|it| resume(it.name())).collect();
    output::print(format!("\nRestored {}.\n", archive.summary()))?;
    if commands.is_empty() {
        return Ok(());
    }
    output::print(format!(
        "The Clusters are paused. Resuming one takes it over from any other manager that still has it:\n{commands}"
    ))
}

fn pause(archive: &mut Archive) {
    let reason = format!("restored from a backup of {:.0}", archive.taken_at);
    for cluster in archive.objects.iter_mut().filter(|it| it.is::<Cluster>()) {
        let annotations = json!({PAUSE_REASON: reason, AWAITING_TAKEOVER: RESTORED});
        fence::edit(cluster, json!({"metadata": {"annotations": annotations}, "spec": {"paused": true}}));
    }
}

fn report(differences: &[Difference]) -> String {
    let section = |title: &str, is_open: bool| {
        let lines = differences.iter().filter(|it| it.is_open == is_open).map(|it| format!("  {}\n", it.text));
        let lines: String = lines.collect();
        if lines.is_empty() { lines } else { format!("{title}\n{lines}") }
    };
    match differences {
        [] => "The backup agrees with every host and Node.\n".into(),
        _ => section("Differences that need nothing from you:", false) + &section("Open:", true),
    }
}
