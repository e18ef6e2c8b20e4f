//! `rudderpost logs manager`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Filter;
use super::file::LogFile;
use super::pods::PodLogs;
use crate::target::{Connection, Fallback, Source, StateDir, Target};
use crate::{flags, local, output};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Only what is about this Machine and its bootstrap and infrastructure objects
    #[arg(long, value_name = "NAME", value_parser = flags::object_name)]
    machine: Option<String>,
    /// Leave out what is about other namespaces
    #[arg(short, long, value_parser = flags::dns_label)]
    namespace: Option<String>,
    /// Begin with only this many of the last lines
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
    /// Keep printing, also after the manager restarts
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let mut filter = Filter::new(args.namespace.as_deref(), None, args.machine.as_deref());
    let print = |text: &str| output::print(text);
    let print_history = |text: &str| {
        if let Some(machine) = args.machine.as_ref().filter(|_| text.is_empty()) {
            output::note(format_args!("The log has nothing about a Machine {machine} so far."));
        }
        print(last_lines(text, args.tail.unwrap_or(usize::MAX)))
    };
    // The file needs no API server, and matters most when there is none.
    if matches!(args.connection.source(Fallback::Home)?, Source::Local(_)) {
        let mut file = local_log(&args.connection.state)?;
        print_history(&chosen(&file.read()?, &mut filter))?;
        if !args.follow {
            return Ok(());
        }
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            print(&chosen(&file.read()?, &mut filter))?;
        }
    }
    let target = args.connection.connect(Fallback::Home).await?;
    let mut pods = PodLogs::new(&target, filter);
    print_history(&pods.history(args.follow).await?)?;
    if args.follow { pods.follow(print).await } else { Ok(()) }
}

/// The last `lines` that pass the filter, from wherever the target's manager logs.
pub async fn excerpt(target: &Target, state: &StateDir, mut filter: Filter, lines: usize) -> Result<String> {
    let text = match target.source {
        Source::Local(_) => chosen(&local_log(state)?.read()?, &mut filter),
        _ => PodLogs::new(target, filter).history(false).await?,
    };
    Ok(last_lines(&text, lines).to_owned())
}

fn local_log(state: &StateDir) -> Result<LogFile> {
    let path = local::manager_log(state)?;
    ensure!(
        path.exists(),
        "there is no {}: the local management cluster has not run a manager. `rudderpost local start` starts one; one \
         that you run with `rudderpost manager` logs to its standard error",
        path.display()
    );
    Ok(LogFile::new(path))
}

fn chosen(text: &str, filter: &mut Filter) -> String {
    text.split_inclusive('\n').filter(|line| filter.keeps(line)).collect()
}

fn last_lines(text: &str, count: usize) -> &str {
    let length: usize = text.split_inclusive('\n').rev().take(count).map(str::len).sum();
    &text[text.len() - length..]
}
