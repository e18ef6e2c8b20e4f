//! Rows redrawn in place on a terminal, and a line for each change elsewhere.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use console::{Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use itertools::Itertools;
use rudderpost_ops_inspect::progress::{Row, State};

use crate::output;

/// CI systems end jobs that print nothing for long, and their users wonder.
const HEARTBEAT: Duration = Duration::from_secs(60);
const SPINNER: [&str; 4] = ["◐", "◓", "◑", "◒"];

pub fn display() -> rudderpost_ops_inspect::progress::Show {
    // Its clock starts with the first rows.
    let mut display = None;
    Box::new(move |rows, warning| display.get_or_insert_with(Display::new).show(rows, warning))
}

struct Display {
    live: Option<ProgressBar>,
    started: Instant,
    last_line: Instant,
    frames: usize,
    /// Since when each row has read as it does.
    shown: HashMap<String, Instant>,
    warning: Option<String>,
}

fn clock(elapsed: Duration) -> String {
    format!("{}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60)
}

/// A log tail is for the final error, not for a row.
fn headline(row: &Row) -> String {
    match row.state {
        State::Failed => row.text.lines().next().unwrap_or_default().to_owned(),
        _ => as_one_paragraph(&row.text),
    }
}

/// The items of a condition's list are not sentences, so they need a separator.
fn as_one_paragraph(message: &str) -> String {
    let joined = message.lines().map(str::trim_start).join(" ");
    joined.trim_start_matches("* ").replace(": * ", ": ").replace(" * ", "; ")
}

fn plain(row: &Row) -> String {
    format!("{}{}: {}", if row.state == State::Warning { "warning: " } else { "" }, row.name, headline(row))
}

impl Display {
    fn new() -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        let style = ProgressStyle::with_template("{msg}").ok().filter(|_| !bar.is_hidden());
        let now = Instant::now();
        let live = style.map(|style| bar.with_style(style));
        Self { live, started: now, last_line: now, frames: 0, shown: HashMap::new(), warning: None }
    }

    fn show(&mut self, rows: &[Row], warning: Option<&str>) {
        let mut lines = Vec::new();
        let before = std::mem::take(&mut self.shown);
        for line in rows.iter().map(plain) {
            let since = before.get(&line).copied();
            lines.extend(since.is_none().then(|| line.clone()));
            self.shown.insert(line, since.unwrap_or_else(Instant::now));
        }
        if self.warning.as_deref() != warning {
            self.warning = warning.map(str::to_owned);
            lines.extend(warning.map(|warning| format!("warning: {warning}")));
        }
        self.frames += 1;
        if let Some(bar) = &self.live {
            return bar.set_message(self.frame(rows, Term::stderr().size()));
        }
        if lines.is_empty() && self.last_line.elapsed() >= HEARTBEAT {
            let open: Vec<_> = rows.iter().filter(|row| row.state.is_open()).map(|row| row.name.as_str()).collect();
            lines.push(format!("still waiting for {}", console::truncate_str(&open.join(", "), 300, "…")));
        }
        for line in lines {
            output::note(format_args!("[{}] {}", clock(self.started.elapsed()), line.replace('\n', "\n  ")));
            self.last_line = Instant::now();
        }
    }

    /// What does not fit on the screen cannot be redrawn, so finished rows give way first.
    fn frame(&self, rows: &[Row], (height, width): (u16, u16)) -> String {
        let name_width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
        let room = usize::from(height).saturating_sub(6).max(1);
        let drawn: Vec<_> = rows.iter().map(|row| (row.state, self.draw(row, name_width, width.into()))).collect();
        let crowded = drawn.iter().map(|(_, lines)| lines.len()).sum::<usize>() > room;
        let kept = drawn.into_iter().filter(|(state, _)| !crowded || *state != State::Done);
        let mut lines: Vec<_> = kept.flat_map(|(_, lines)| lines).take(room).collect();
        let done = rows.iter().filter(|row| row.state == State::Done).count();
        let open = rows.iter().filter(|row| row.state.is_open()).count();
        let summary = format!("{done} of {} done, {}", done + open, clock(self.started.elapsed()));
        lines.push(style(summary).for_stderr().dim().to_string());
        let label = style("warning:").for_stderr().yellow();
        lines.extend(self.warning.iter().map(|text| format!("{label} {}", output::one_line(text))));
        lines.join("\n")
    }

    fn draw(&self, row: &Row, name_width: usize, width: usize) -> Vec<String> {
        let mark = match row.state {
            State::Warning => style("!").yellow(),
            State::Done => style("✓").green(),
            State::Busy => style(SPINNER[self.frames % SPINNER.len()]).cyan(),
            State::Waiting | State::Unseen => style("·").yellow(),
            State::Stalled | State::Failed => style("✗").red(),
        };
        let text = match self.shown.get(&plain(row)) {
            Some(since) if row.state == State::Busy => format!("{} ({})", headline(row), clock(since.elapsed())),
            _ => headline(row),
        };
        let mut lines = output::wrap(&text, width.saturating_sub(name_width + 5).max(20)).into_iter();
        let first = format!("{} {:name_width$}  {}", mark.for_stderr(), row.name, lines.next().unwrap_or_default());
        std::iter::once(first).chain(lines.map(|line| format!("  {:name_width$}  {line}", ""))).collect()
    }
}

impl Drop for Display {
    /// The last frame stays, and what follows starts below it.
    fn drop(&mut self) {
        if let Some(bar) = &self.live {
            let frame = bar.message();
            bar.finish_and_clear();
            output::note_lines(output::own_escapes(frame));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_items_of_a_list_stay_apart_in_a_row() {
        assert_eq!(as_one_paragraph("is not up to date: * a is 1\n* b is 2"), "is not up to date: a is 1; b is 2");
        assert_eq!(as_one_paragraph("* Machine m:\n  * a\n  * b"), "Machine m: a; b");
    }
}
