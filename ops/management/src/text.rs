//! Words for messages.

use jiff::Timestamp;

/// These make a terminal show the rest of a line in another order.
const REORDERING: [char; 9] =
    ['\u{202a}', '\u{202b}', '\u{202c}', '\u{202d}', '\u{202e}', '\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}'];

/// The error and its causes on one line.
pub fn explain(error: &anyhow::Error) -> String {
    rudderpost_runtime::explain(&**error)
}

/// Without what a terminal would take for commands.
pub fn printable(text: &str) -> String {
    let is_text = |c: &char| !rudderpost_manifest::needs_escape(*c) || matches!(c, '\n' | '\t');
    console::strip_ansi_codes(text).chars().filter(is_text).collect()
}

/// For a name, a key or a cell, which must not begin a line of its own.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ").replace(REORDERING, "")
}

/// "1 Machine", or "2 Machines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
