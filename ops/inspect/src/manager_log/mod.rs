//! The manager's log, from the local file or from its Pods.

mod file;
mod filter;
pub(crate) mod pods;

use std::time::Duration;

use anyhow::{Result, ensure};
use rudderpost_ops_local as local;
use rudderpost_ops_management::{Fallback, Invocation, KubeconfigSource, Target};

use self::file::LogFile;
pub(crate) use self::filter::Filter;
use self::pods::PodLogs;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Query {
    /// Only what is about this Machine.
    pub machine: Option<String>,
    /// How many of the last lines to begin with.
    pub tail: Option<usize>,
    pub follow: bool,
}

/// Hands whole lines to `print`. If the invocation names a namespace, entries about others are left out.
pub async fn read(invocation: &Invocation, args: &Query, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let mut filter = Filter::new(invocation.namespace.as_deref(), None, args.machine.as_deref());
    let print_history = |text: &str| {
        if let Some(machine) = args.machine.as_ref().filter(|_| text.is_empty()) {
            invocation.ui.note(format_args!("The log has nothing about a Machine {machine} so far."));
        }
        print(last_lines(text, args.tail.unwrap_or(usize::MAX)))
    };
    // The file needs no API server, and matters most when there is none.
    if matches!(invocation.source(Fallback::Home)?, KubeconfigSource::Local(_)) {
        let mut file = local_log(invocation)?;
        print_history(&chosen(&file.read()?, &mut filter))?;
        if !args.follow {
            return Ok(());
        }
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            print(&chosen(&file.read()?, &mut filter))?;
        }
    }
    let target = invocation.connect(Fallback::Home).await?;
    let mut pods = PodLogs::new(&target, filter);
    print_history(&pods.history(args.follow).await?)?;
    if args.follow { pods.follow(print).await } else { Ok(()) }
}

/// The last `lines` that pass the filter, from wherever the target's manager logs.
pub(crate) async fn excerpt(
    target: &Target,
    invocation: &Invocation,
    mut filter: Filter,
    lines: usize,
) -> Result<String> {
    let text = match target.source {
        KubeconfigSource::Local(_) => chosen(&local_log(invocation)?.read()?, &mut filter),
        _ => PodLogs::new(target, filter).history(false).await?,
    };
    Ok(last_lines(&text, lines).to_owned())
}

fn local_log(invocation: &Invocation) -> Result<LogFile> {
    let path = local::manager_log(invocation)?;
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
