//! What commands print: results on stdout, everything else on stderr.

use std::io::{
    IsTerminal, Write, {self},
};
use std::sync::LazyLock;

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

/// Writes a result, as text alone. Unlike `print!`, it does not panic under `| head`.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    write_result(printable(text.as_ref()))
}

/// Writes a file's content, which a pipe or a redirection gets byte for byte.
pub fn print_file(content: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().is_terminal() {
        true => print(String::from_utf8_lossy(content.as_ref())),
        false => write_result(content),
    }
}

fn write_result(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        other => Ok(other?),
    }
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.is::<ClosedPipe>()
}

/// Writes a line of progress, with any indented lines that belong to it. Another line break can only have come with a
/// name or a message, and is shown as `\n`.
pub fn note(text: impl std::fmt::Display) {
    let text = text.to_string();
    note_lines(text.trim_end().split("\n  ").map(|line| line.replace('\n', "\\n")).collect::<Vec<_>>().join("\n  "));
}

/// For a report of several paragraphs. A closed stderr must not stop the work that it reports on.
pub fn note_lines(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", printable(text.as_ref()));
}

/// An error may quote a log. Its later lines are indented, so none can pass for another message.
pub fn error(error: &anyhow::Error) {
    let text = explain(error).trim_end().replace("\n  ", "\n").replace('\n', "\n  ");
    note(format_args!("{} {text}", own_escapes(style("error:").for_stderr().red().bold())));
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
    write!(io::stderr(), "{} [y/N] ", one_line(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// These make a terminal show the rest of a line in another order.
const REORDERING: [char; 9] =
    ['\u{202a}', '\u{202b}', '\u{202c}', '\u{202d}', '\u{202e}', '\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}'];

/// Begins each escape sequence that is ours. Nobody who writes a name or a message can know it.
static OWN_ESCAPE: LazyLock<String> = LazyLock::new(|| {
    let numbers: [u16; 4] = std::array::from_fn(|_| rand::random_range(1000..10_000));
    format!("\x1b[{}", numbers.map(|number| format!("{number};")).concat())
});

/// Lets the escape sequences in `text`, such as its colours, reach the terminal. It must hold nobody else's words.
pub fn own_escapes(text: impl std::fmt::Display) -> String {
    text.to_string().replace("\x1b[", &OWN_ESCAPE)
}

/// Without what a terminal would take for commands. Every write of this module goes through it.
pub fn printable(text: &str) -> String {
    without_commands(text, "\x1b[")
}

/// For a name, a key or a cell, which must not begin a line of its own.
pub fn one_line(text: &str) -> String {
    without_commands(text, &OWN_ESCAPE).replace('\n', "\\n").replace('\t', " ").replace(REORDERING, "")
}

fn without_commands(text: &str, own_escape: &str) -> String {
    let is_text = |c: &char| !rudderpost_manifest::needs_escape(*c) || matches!(c, '\n' | '\t');
    let clean = |part: &str| console::strip_ansi_codes(part).chars().filter(is_text).collect::<String>();
    text.split(&**OWN_ESCAPE).map(clean).collect::<Vec<_>>().join(own_escape)
}

/// Columns aligned as kubectl aligns them.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_escapes_reach_the_terminal() {
        let hostile = "a\x1b[2J\x1b]0;title\x07\u{9b}\r\nb";
        let rows = [vec![hostile.to_owned(), own_escapes("\x1b[31mred\x1b[0m"), "end".into()], vec![String::new(); 3]];
        let shown = printable(&table(&rows));
        assert!(shown.starts_with('a') && shown.ends_with("\\nb  \x1b[31mred\x1b[0m  end\n\n"), "{shown:?}");
        assert_eq!(shown.matches(char::is_control).count(), 4, "{shown:?}");
    }
}
