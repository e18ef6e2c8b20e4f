//! `rudderpost plan`.
//!
//! ```text
//! files --dry run--> edits --.                                          .--> changes, waits --.
//!                            +--> rehearsal, by the real controllers ---+                     +--> report
//! management cluster --> live                                           '--> hosts -----------'
//! ```

mod changes;
mod edits;
#[cfg(test)]
mod fixtures;
mod forecast;
mod hosts;
mod live;
mod losses;
mod pending;
mod rehearse;
mod report;
#[cfg(test)]
mod tests;
mod text;
mod waits;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;

use self::edits::Edit;
pub use self::losses::Losses;
use self::rehearse::Clock;
use self::report::Report;
pub use self::text::render_losses;
use crate::flags::Namespace;
use crate::manifest::{Files, Manifest};
use crate::output::{
    Format, {self},
};
use crate::target::{Connection, Target};

const NO_PLAN: &str = "no plan was made";
/// How long `up` may work on its plan. It is also the default of `plan --timeout`.
const LONGEST: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Print the plan for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Exit with 0 if nothing would change, 2 if all changes would go through, and 3 if some would or may wait
    #[arg(long)]
    detailed_exitcode: bool,
    /// Give up working out the plan after this long; 0 never does
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = crate::flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    source: crate::source::SourceArgs,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let wanted = args.namespace.namespace.as_deref();
    let mut manifest = Manifest::read(&args.files.read(&args.connection.state, &args.source).await?, wanted)?;
    let target = check(&mut manifest, &args.connection).await?;
    manifest.notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    let edits = match &target {
        Some(target) => edits::previewed(&manifest, &target.client, args.namespace.of(target)).await?,
        None => edits::as_written(&manifest, wanted.unwrap_or("default"))?,
    };

    let report = of_edits(&edits, target.as_ref(), args.timeout).await?;
    let printed = output::print(match args.output {
        Some(format) => format.render(&report)?,
        None => text::render(&report),
    });
    // A reader that has seen enough must not turn the verdict into 0.
    if args.detailed_exitcode && printed.as_ref().err().is_none_or(output::is_closed_pipe) {
        std::process::exit(report.exit_code());
    }
    printed
}

/// `target` is `None` before there is a management cluster. A `timeout` of 0 is none.
async fn of_edits(edits: &[Edit], target: Option<&Target>, timeout: Duration) -> Result<Report> {
    let deadline = Instant::now().checked_add(timeout).filter(|_| !timeout.is_zero());
    let mut report = Report::of_edits(edits);
    let is_planned =
        |edit: &&Edit| edit.is_rehearsed() || (edit.is_secret && edit.before.is_some() && edit.is_change());
    let namespaces: BTreeSet<&str> = edits.iter().filter(is_planned).map(|it| &*it.key.namespace).collect();
    for namespace in namespaces {
        let own: Vec<&Edit> = edits.iter().filter(is_planned).filter(|it| it.key.namespace == namespace).collect();
        let live = match target {
            Some(target) => live::read(target, namespace, &own).await?,
            None => Vec::new(),
        };
        let added = forecast::add(&mut report, namespace, &live, &own, Clock { now: Timestamp::now(), deadline });
        added.await.with_context(|| format!("cannot plan for namespace {namespace}"))?;
    }
    Ok(report)
}

/// The checks of `up`. `None` if that would have to create the management cluster.
async fn check(manifest: &mut Manifest, connection: &Connection) -> Result<Option<Target>> {
    if connection.is_new_local()? {
        manifest.check_against_new_cluster();
        manifest.verdict(NO_PLAN)?;
        output::note("There is no management cluster yet, so the API server's own checks were not made.");
        return Ok(None);
    }
    let target = match connection.start_and_connect(None).await {
        Ok(target) => target,
        Err(error) => return manifest.verdict(NO_PLAN).and(Err(error)),
    };
    target.announce();
    crate::moving::refuse_if_any_has_moved(manifest, &target).await?;
    manifest.check_against(&target).await?;
    manifest.verdict(NO_PLAN)?;
    note_dormant(manifest);
    Ok(Some(target))
}

pub fn note_dormant(manifest: &Manifest) {
    for name in manifest.dormant.iter().map(|part| part.name()) {
        output::note(format_args!(
            "`up` would turn the provider {name} on. The API server's own checks of its objects were not made."
        ));
    }
}
