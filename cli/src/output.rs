//! What commands print: results on stdout, everything else on stderr.

use std::io::{self, Write};

use anyhow::Result;
use console::style;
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
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            // Folded lines would split Jinja expressions and shell commands for whoever edits the output.
            Self::Yaml => serde_saphyr::to_string_with_options(
                value,
                serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2 },
            )?,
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
