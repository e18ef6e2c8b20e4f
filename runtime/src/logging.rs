//! The manager's log, on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// The target of the lines that trace SSH commands and HTTP calls. None may hold a credential or a script.
pub const WIRE: &str = "wire";
const WIRE_VERBOSITY: u8 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// `verbosity` follows Kubernetes' `-v`: up to 2 is the ordinary log, 3 adds each write, 5 each request, and 10
/// [`WIRE`].
pub fn init(format: Format, verbosity: u8) {
    let level = match verbosity {
        0..=2 => Level::INFO,
        3 | 4 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let traces = verbosity >= WIRE_VERBOSITY;
    // Libraries stay silent at every level: the Kubernetes client logs whole replies, Secrets among them.
    let ours = Targets::new().with_target("rudderpost", level);
    let printed = ours.with_target(WIRE, if traces { LevelFilter::TRACE } else { LevelFilter::OFF });
    let printer =
        tracing_subscriber::fmt::layer().with_writer(|| OneLine(io::stderr())).with_target(false).with_ansi(false);
    let printer = match format {
        Format::Text => printer.boxed(),
        Format::Json => printer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(printer.with_filter(printed)).init();
}

/// Gets each record in one write, and keeps it on one line that holds no command for a terminal, whatever names and
/// messages are in it. The escapes are JSON's.
struct OneLine<W>(W);

impl<W: Write> Write for OneLine<W> {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let mut line = String::with_capacity(record.len());
        for character in String::from_utf8_lossy(record).trim_end_matches('\n').chars() {
            match character {
                '\n' => line += "\\n",
                _ if character.is_control() || "\u{2028}\u{2029}".contains(character) => {
                    line += &format!("\\u{:04x}", u32::from(character));
                }
                _ => line.push(character),
            }
        }
        self.0.write_all((line + "\n").as_bytes()).map(|()| record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Traces one HTTP call. `status` is `None` if there was no answer. The caller leaves out a query that may be signed.
pub fn trace_http(method: &str, url: impl Display, status: Option<u16>, took: Duration) {
    tracing::trace!(target: WIRE, "{}", http_line(method, &url.to_string(), status, took));
}

fn http_line(method: &str, url: &str, status: Option<u16>, took: Duration) -> String {
    let outcome = status.map_or_else(|| "no answer".to_owned(), |status| status.to_string());
    format!("HTTP {method} {}: {outcome} after {} ms", without_login(url).trim_end_matches('?'), took.as_millis())
}

/// A URL without its user name and password.
pub fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_stays_one_line_of_text() {
        let mut writer = OneLine(Vec::new());
        writer.write_all("host=a\nINFO fake\r\u{1b}[2J\u{9b}\n".as_bytes()).unwrap();
        assert_eq!(writer.0, b"host=a\\nINFO fake\\u000d\\u001b[2J\\u009b\n");
    }

    #[test]
    fn a_traced_url_has_no_login() {
        let line = |url, status| http_line("GET", url, status, Duration::from_millis(7));
        assert_eq!(line("https://me:p@ss@h:1/a@b?", Some(200)), "HTTP GET https://h:1/a@b: 200 after 7 ms");
        assert_eq!(line("https://h?x=a@b", None), "HTTP GET https://h?x=a@b: no answer after 7 ms");
    }
}
