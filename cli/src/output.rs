//! What commands print: results on stdout, everything else on stderr.

use std::io;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, style};
use jiff::Timestamp;
use rudderpost_ops_inspect::liveness::{Liveness, ManagerState};
use rudderpost_ops_management::{files, text};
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
#[error("standard output was closed")]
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
    let text = text::explain(error).trim_end().replace("\n  ", "\n").replace('\n', "\n  ");
    note(format_args!("{} {text}", own_escapes(style("error:").for_stderr().red().bold())));
}

/// Marks our own escape sequences. It is random, so that no name or message from outside can forge one.
static OWN_ESCAPE: LazyLock<String> = LazyLock::new(|| {
    let numbers: [u16; 4] = std::array::from_fn(|_| rand::random_range(1000..10_000));
    format!("\x1b[{}", numbers.map(|number| format!("{number};")).concat())
});

/// Lets the escape sequences in `text`, such as its colours, reach the terminal. It must hold no outside text.
pub fn own_escapes(text: impl std::fmt::Display) -> String {
    text.to_string().replace("\x1b[", &OWN_ESCAPE)
}

/// Without what a terminal would take for commands. Every write of this module goes through it.
pub fn printable(text: &str) -> String {
    text.split(&**OWN_ESCAPE).map(text::printable).collect::<Vec<_>>().join("\x1b[")
}

/// As [`text::one_line`], but it keeps our own colours.
pub fn one_line(text: &str) -> String {
    text.split(&**OWN_ESCAPE).map(text::one_line).collect::<Vec<_>>().join(&OWN_ESCAPE)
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

/// Prints a report as `-o` asks, or else as `text` renders it.
pub fn report<T: Serialize>(format: Option<Format>, report: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
    print(format.map_or_else(|| Ok(text(report)), |format| format.render(report))?)
}

/// Ends the process with `code` unless that is 0. A reader that has seen enough must not turn a verdict into a success.
pub fn exit_after(printed: Result<()>, code: i32) -> Result<()> {
    match printed {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ if code == 0 => Ok(()),
        _ => std::process::exit(code),
    }
}

/// Writes a manifest to `path`, or for none and for `-` to standard output.
pub fn save(path: Option<&Path>, text: &str) -> Result<()> {
    path.filter(|path| *path != "-").map_or_else(|| print_file(text), |path| files::save(path, text))
}

/// Objects as one document that `kubectl apply` takes.
pub fn list(items: impl Serialize) -> serde_json::Value {
    serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// Call this before printing anything else. In text output, a manager that is not running heads the result. With JSON
/// or YAML, or if the manager's state is unknown, the warning goes to standard error.
pub fn liveness(liveness: &Liveness, is_text: bool) -> Result<()> {
    match liveness.state {
        ManagerState::Running => {}
        ManagerState::NotRunning if is_text => print(liveness.headline())?,
        _ => note(format_args!("warning: {}", liveness.message)),
    }
    Ok(())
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
