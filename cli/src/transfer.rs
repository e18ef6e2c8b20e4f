//! `rudderpost move`, `backup` and `restore`.

use std::path::PathBuf;

use anyhow::Result;
use rudderpost_ops_management::Invocation;
use rudderpost_ops_transfer::restore::Difference;
use rudderpost_ops_transfer::{Remains, TransferOutcome, backup, moves, restore};

use crate::flags::{Artifacts, Connection, Scope};
use crate::output;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("way").required(true).multiple(true)))]
pub struct MoveArgs {
    /// Kubeconfig of the management cluster to move to
    #[arg(long, value_name = "FILE", group = "way")]
    to_kubeconfig: Option<PathBuf>,
    /// Context to use from that kubeconfig
    #[arg(long, value_name = "NAME", group = "way")]
    to_kubeconfig_context: Option<String>,
    /// Copy the objects into this folder, with their Secrets unencrypted; `rudderpost backup` encrypts them
    #[arg(long, value_name = "FOLDER", group = "way")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "from_directory"])]
    to_directory: Option<PathBuf>,
    /// With --to-directory: also delete the objects from the management cluster; no host is touched
    #[arg(long, requires = "to_directory")]
    delete_source: bool,
    /// Import this folder into the cluster of --to-kubeconfig, or else into the current management cluster. If the
    /// folder is a copy (made without --delete-source), its Clusters arrive paused
    #[arg(long, value_name = "FOLDER", group = "way")]
    from_directory: Option<PathBuf>,
    /// With --from-directory: import a copy despite differences that you must resolve before you resume its Clusters
    #[arg(long, requires = "from_directory")]
    accept_differences: bool,
    /// Abort an unfinished move: a source manages its clusters again, and a target deletes its copies
    #[arg(long, group = "way")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "to_directory", "from_directory", "dry_run"])]
    abort: bool,
    /// With --abort: abort even after the handover to the target. Use it only if the target is permanently lost
    #[arg(long, requires = "abort")]
    force: bool,
    /// On the target, after the handover: finish a move whose source is lost
    #[arg(long, group = "way", conflicts_with = "abort")]
    #[arg(conflicts_with_all = ["to_kubeconfig", "to_kubeconfig_context", "to_directory", "from_directory", "dry_run"])]
    take_over: bool,
    /// Only check, and list what would be moved
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("key").required(true).multiple(true)))]
pub struct BackupArgs {
    /// File to write, or - for standard output
    file: PathBuf,
    /// Replace the file if it exists, once the new backup is complete
    #[arg(long)]
    overwrite: bool,
    /// Public age key that can open the backup, as `age-keygen` prints it; may be repeated
    #[arg(short, long, value_name = "KEY", group = "key")]
    recipient: Vec<String>,
    /// File with public age keys, one on each line
    #[arg(short = 'R', long, value_name = "FILE", group = "key")]
    recipients_file: Vec<PathBuf>,
    /// Encrypt with the passphrase on this file's first line instead, or - for standard input
    #[arg(long, value_name = "FILE", group = "key", conflicts_with_all = ["recipient", "recipients_file"])]
    passphrase_file: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup, or - for standard input
    file: PathBuf,
    /// File with a private age key, as `age-keygen` writes it; may be repeated
    #[arg(short, long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    /// File with the passphrase on its first line, or - for standard input
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
    /// Only compare the backup with the hosts and Nodes; needs no management cluster
    #[arg(long)]
    dry_run: bool,
    /// Restore despite differences that you must resolve before you resume the Clusters
    #[arg(long)]
    accept_differences: bool,
    #[command(flatten)]
    start: Artifacts,
    #[command(flatten)]
    connection: Connection,
}

pub async fn move_namespace(args: MoveArgs) -> Result<()> {
    let MoveArgs { dry_run, accept_differences, .. } = args;
    let invocation = args.scope.invocation().assuming_yes(args.yes);
    let (kubeconfig, context) = (args.to_kubeconfig, args.to_kubeconfig_context);
    let receiver =
        (kubeconfig.is_some() || context.is_some()).then(|| Invocation { kubeconfig, context, ..invocation.clone() });
    let moved = match (args.from_directory, receiver, args.to_directory) {
        (Some(path), receiver, _) => {
            let options = restore::Options { dry_run, accept_differences };
            moves::from_folder(&receiver.unwrap_or(invocation), &path, options, show_differences).await?
        }
        (_, Some(receiver), _) => moves::to_cluster(&invocation, &receiver, dry_run).await?,
        (.., Some(path)) => {
            moves::to_folder(&invocation.connect_to_write().await?, &path, args.delete_source, dry_run).await?
        }
        _ if args.take_over => moves::take_over(&invocation.connect_to_write().await?).await?,
        _ => moves::abort(&invocation.connect_to_write().await?, args.force).await?,
    };
    output::print(render(moved))
}

pub async fn backup(args: BackupArgs) -> Result<()> {
    let recipients = backup::Recipients {
        keys: args.recipient,
        key_files: args.recipients_file,
        passphrase_file: args.passphrase_file,
    };
    let file = Some(args.file.as_path()).filter(|file| *file != "-");
    let saved = backup::create(&args.scope.invocation(), &recipients, file, args.overwrite).await?;
    if file.is_none() {
        output::print_file(saved.encrypted)?;
    }
    output::note(format_args!("Saved {} of namespace {}.", saved.summary, saved.namespace));
    Ok(())
}

pub async fn restore(args: RestoreArgs) -> Result<()> {
    let RestoreArgs { file, identity, passphrase_file, dry_run, accept_differences, start, connection } = args;
    let invocation = connection.invocation().with_artifacts(start.artifacts);
    let keys = backup::Keys { identity, passphrase_file };
    let options = restore::Options { dry_run, accept_differences };
    output::print(render(restore::restore(&invocation, &file, &keys, options, show_differences).await?))
}

fn show_differences(differences: &[Difference]) -> Result<()> {
    let section = |title: &str, needs_action: bool| {
        let lines =
            differences.iter().filter(|it| it.needs_action == needs_action).map(|it| format!("  {}\n", it.text));
        let lines: String = lines.collect();
        if lines.is_empty() { lines } else { format!("{title}\n{lines}") }
    };
    output::print(match differences {
        [] => "The backup agrees with every host and Node.\n".into(),
        _ => section("Differences that need nothing from you:", false) + &section("Open:", true),
    })
}

pub fn render(moved: TransferOutcome) -> String {
    let lines = |objects: Vec<String>| objects.into_iter().map(|object| object + "\n").collect::<String>();
    match moved {
        TransferOutcome::WouldMove { objects, summary, to } => {
            format!("{}Would move {summary}{}.\n", lines(objects), to.map(|to| format!(" to {to}")).unwrap_or_default())
        }
        TransferOutcome::WouldCopy { objects, summary } => format!("{}Would copy {summary}.\n", lines(objects)),
        TransferOutcome::WouldRestore { summary, into } => {
            into.map(|into| format!("Would bring {summary} into {into}.\n")).unwrap_or_default()
        }
        TransferOutcome::Away { namespace, peer } => format!("Moved namespace {namespace} to {peer}.\n"),
        TransferOutcome::NothingLeft { namespace, peer } => {
            format!("Namespace {namespace} has nothing left to move to {peer}.\n")
        }
        TransferOutcome::FromFolder { summary, namespace, into } => format!(
            "Moved {summary} to namespace {namespace} of {into}.\nThe folder still holds their keys; delete the \
             folder once you have checked the move.\n"
        ),
        TransferOutcome::Copied { summary, peer } => format!(
            "Copied {summary} into {peer}, with their keys unencrypted. The source keeps the objects, and goes on \
             managing them.\n"
        ),
        TransferOutcome::Restored { summary, clusters, .. } if clusters.is_empty() => {
            format!("\nRestored {summary}.\n")
        }
        TransferOutcome::Restored { summary, namespace, clusters, flags } => {
            let resume = |name| format!("  rudderpost resume cluster {name} -n {namespace}{flags}\n");
            format!(
                "\nRestored {summary}.\n\
                 The Clusters are paused. Resuming one takes it over from any other manager that still has it:\n{}",
                clusters.into_iter().map(resume).collect::<String>()
            )
        }
        TransferOutcome::RestoredAlready => {
            "\nThis backup has been restored here already. Nothing was changed.\n".into()
        }
        TransferOutcome::TakenOver { namespace, peer } => {
            format!("Namespace {namespace} is managed here. What is left in {peer} stays fenced.\n")
        }
        TransferOutcome::NothingToAbort { namespace } => format!("No move of namespace {namespace} is under way.\n"),
        TransferOutcome::CopiesDropped { peer } => format!("Dropped the copies from {peer}; no host was touched.\n"),
        TransferOutcome::Aborted { namespace, peer, remains } => {
            let advice = match remains {
                Remains::CopyOfFolder => format!("Never move a copy of {peer} anywhere"),
                Remains::LiveObjects => format!("No manager may ever run in {peer} again"),
                Remains::FencedCopies => format!(
                    "Any copies in {peer} are fenced; the next move replaces them, and `rudderpost move --abort` there \
                     drops them"
                ),
            };
            format!("Namespace {namespace} stays here. {advice}.\n")
        }
    }
}
