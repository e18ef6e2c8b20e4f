//! What commands print: results on stdout, everything else on stderr.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use console::{Alignment, measure_text_width, pad_str, style};
use jiff::Timestamp;
use serde::Serialize;

/// The machine-readable forms of `-o`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => rudderpost_manifest::to_json_text(value)? + "\n",
            Self::Yaml => rudderpost_manifest::to_yaml(value)?,
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the reader of standard output has gone")]
struct ClosedPipe;

/// Writes a result. Unlike `print!`, it does not panic under `| head`.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        other => Ok(other?),
    }
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.is::<ClosedPipe>()
}

/// Writes a line of progress. A closed stderr must not stop the work that it reports on.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn error(error: &anyhow::Error) {
    note(format_args!("{} {}", style("error:").for_stderr().red().bold(), explain(error)));
}

/// The error and its causes on one line. Libraries often repeat their cause in their own text; each is said once.
pub fn explain(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let (part, last) = match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => (status.message.trim().to_owned(), true),
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => continue,
            _ => (cause.to_string(), false),
        };
        if !text.contains(&part) && !part.starts_with("client error (") {
            text = if text.is_empty() { part } else { format!("{text}: {part}") };
        }
        if last {
            break;
        }
    }
    text
}

/// Asks a question whose answer defaults to no.
pub fn confirm(question: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        bail!("nothing was changed: there is no terminal to ask on. Pass --yes to go ahead");
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Text from a host or an object, without what a terminal would take for commands.
pub fn printable(text: &str) -> String {
    console::strip_ansi_codes(text).chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// Columns aligned as kubectl aligns them.
pub fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, width + 2, Alignment::Left, None));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// The time since `then`, in its largest unit.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        _ if then == Timestamp::UNIX_EPOCH => String::new(),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The day, in UTC.
pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// Breaks one line between words, and keeps its indentation.
pub fn wrap(line: &str, width: usize) -> Vec<String> {
    let indent = &line[..line.len() - line.trim_start().len()];
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + 1 + word.len() <= width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines
}
