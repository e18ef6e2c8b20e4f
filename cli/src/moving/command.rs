//! `rudderpost move`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::departure::{Destination, depart, take_back};
use super::folder::Folder;
use super::object::Travels;
use super::record::{Record, Stage};
use super::side::Side;
use super::{arrival, backup, fence, restore};
use crate::flags::Namespace;
use crate::output;
use crate::target::{Connection, Fallback, Target};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("way").required(true).multiple(true)))]
pub struct Args {
    /// Kubeconfig of the management cluster to move to
    #[arg(long, value_name = "FILE", group = "way")]
    to_kubeconfig: Option<PathBuf>,
    /// Context to use from that kubeconfig
    #[arg(long, value_name = "NAME", group = "way")]
    to_kubeconfig_context: Option<String>,
    /// Copy into this folder, keys unencrypted; `backup` encrypts them
    #[arg(long, value_name = "FOLDER", group = "way")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "from_directory"])]
    to_directory: Option<PathBuf>,
    /// With --to-directory: also take the objects out of the management cluster
    #[arg(long, requires = "to_directory")]
    delete_source: bool,
    /// Bring this folder into --to-kubeconfig or else the usual management cluster; a copy's clusters arrive paused
    #[arg(long, value_name = "FOLDER", group = "way")]
    from_directory: Option<PathBuf>,
    /// With --from-directory: bring a copy in even with differences that you have to settle before you resume
    #[arg(long, requires = "from_directory")]
    accept_differences: bool,
    /// Call off an unfinished move: the source acts again, or a target drops its copies
    #[arg(long, group = "way")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "to_directory", "from_directory", "dry_run"])]
    abort: bool,
    /// With --abort: also after the target has been told to act. Only for a target that is gone for good
    #[arg(long, requires = "abort")]
    force: bool,
    /// On a target that has been told to act, and whose source is lost: finish without the source
    #[arg(long, group = "way", conflicts_with = "abort")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "to_directory", "from_directory", "dry_run"])]
    take_over: bool,
    /// Only check, and list what would be moved
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    fn names_a_target(&self) -> bool {
        self.to_kubeconfig.is_some() || self.to_kubeconfig_context.is_some()
    }

    /// The named target's, or else the usual one.
    fn target_connection(&self) -> Connection {
        let (kubeconfig, context) = match self.names_a_target() {
            true => (self.to_kubeconfig.clone(), self.to_kubeconfig_context.clone()),
            false => (self.connection.kubeconfig.clone(), self.connection.context.clone()),
        };
        Connection { kubeconfig, context, state: self.connection.state.clone() }
    }

    async fn receiver(&self) -> Result<Option<Target>> {
        if !self.names_a_target() {
            return Ok(None);
        }
        self.target_connection().connect(Fallback::Home).await.map(Some)
    }
}

pub async fn run(args: Args) -> Result<()> {
    let receiver = args.receiver().await?;
    if let Some(path) = &args.from_directory {
        let folder = Folder::new(path)?;
        let mut archive = folder.archive()?;
        if let Some(other) = args.namespace.namespace.as_ref().filter(|it| **it != archive.namespace) {
            bail!("the folder holds namespace {}, not {other}, and a move does not rename it", archive.namespace);
        }
        let target = match receiver {
            Some(target) => target,
            None => args.connection.connect(Fallback::Home).await?,
        };
        target.announce();
        if archive.source.is_some() {
            restore::correct(&mut archive, args.accept_differences).await?;
            if args.dry_run {
                return output::print(format!("Would bring {} into {target}.\n", archive.summary()));
            }
            let flags = args.target_connection().flags_for(&target).rudderpost;
            return restore::deliver(archive, &folder.peer(), &target, &flags).await;
        }
        return folder.deliver(&archive, &Side::open(&target, &archive.namespace).await?, args.dry_run).await;
    }
    let origin = args.connection.connect(Fallback::Home).await?;
    origin.announce();
    let source = Side::open(&origin, args.namespace.of(&origin)).await?;
    let destination = match (&receiver, &args.to_directory) {
        (Some(target), _) => {
            output::note(format_args!("Moving to {target}"));
            Destination::Cluster(Side::open(target, &source.namespace).await?)
        }
        (None, Some(path)) => {
            let (folder, record) = (Folder::new(path)?, Record::load(&origin, &source.namespace).await?);
            let is_under_way = record.stage != Stage::Settled && record.peer.id == folder.peer().id;
            if !args.delete_source && !is_under_way {
                return copy(&source, &folder, args.dry_run).await;
            }
            Destination::Folder(folder)
        }
        (None, None) if args.take_over => return take_over(&source).await,
        (None, None) => return abort(&source, &args).await,
    };
    let go_ahead = |summary: &str, names: &[String]| {
        if args.dry_run {
            output::print(format!("{}\nWould move {summary}.\n", names.join("\n")))?;
            return Ok(false);
        }
        let question = format!("Move {summary} into a folder? Nothing heals them until they are moved on from there.");
        ensure!(args.to_directory.is_none() || args.yes || output::confirm(&question)?, "nothing was moved");
        Ok(true)
    };
    depart(&source, &destination, go_ahead).await
}

async fn copy(source: &Side<'_>, folder: &Folder, dry_run: bool) -> Result<()> {
    let copy = backup::take(source).await?.copied_from(&source.peer);
    folder.check_for_copy(&copy)?;
    if dry_run {
        let names: Vec<String> = copy.all().map(|object| object.key().to_string()).collect();
        return output::print(format!("{}\nWould copy {}.\n", names.join("\n"), copy.summary()));
    }
    folder.store_copy(&copy)?;
    output::print(format!(
        "Copied {} into {}, with their keys unencrypted. The source keeps them, and goes on managing them.\n",
        copy.summary(),
        folder.peer().name
    ))
}

async fn take_over(side: &Side<'_>) -> Result<()> {
    let (namespace, record) = (&side.namespace, Record::load(side.target, &side.namespace).await?);
    ensure!(record.stage == Stage::Starting, "no source has handed namespace {namespace} over to this cluster");
    arrival::lift(side, &side.read().await?).await?;
    output::print(format!(
        "Namespace {namespace} is managed here. What is left in {} stays fenced.\n",
        record.peer.name
    ))
}

async fn abort(side: &Side<'_>, args: &Args) -> Result<()> {
    let namespace = &side.namespace;
    let mut record = Record::load(side.target, namespace).await?;
    let peer = record.peer.name.clone();
    match record.stage {
        Stage::Settled => return output::print(format!("No move of namespace {namespace} is under way.\n")),
        Stage::Arriving => {
            let question = format!("Drop the copies from {peer}? That must still have the objects.");
            ensure!(args.yes || output::confirm(&question)?, "nothing was changed");
            record.id.clear();
            record.store(side.target, namespace, Stage::Arriving).await?;
            fence::purge(side).await?;
            record.store(side.target, namespace, Stage::Settled).await?;
            return output::print(format!("Dropped the copies from {peer}; no host was touched.\n"));
        }
        Stage::Leaving => {}
        Stage::HandedOver if args.force => {
            let question = format!("If {peer} still has these clusters, two managers will act on their hosts. Go on?");
            ensure!(args.yes || output::confirm(&question)?, "nothing was changed");
        }
        Stage::HandedOver => bail!(
            "{peer} may be acting on namespace {namespace} already. Run the move again to finish it; if that target is \
             gone for good, add --force"
        ),
        Stage::Delivered | Stage::Starting => {
            bail!("it is too late to call this off: {}", record.busy(namespace).unwrap_or_default())
        }
    }
    if let Some(folder) = Folder::of(&record.peer) {
        folder.withdraw(&record.id)?;
        take_back(side, &mut record).await?;
        return output::print(format!("Namespace {namespace} stays here. Never move a copy of {peer} anywhere.\n"));
    }
    take_back(side, &mut record).await?;
    if args.force {
        return output::print(format!("Namespace {namespace} stays here. No manager may ever run in {peer} again.\n"));
    }
    output::print(format!(
        "Namespace {namespace} stays here. Any copies in {peer} are fenced; the next move replaces them, and \
         `rudderpost move --abort` there drops them.\n"
    ))
}
