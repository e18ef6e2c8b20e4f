//! The manager's log, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// `verbosity` follows Kubernetes' `-v`: up to 2 is the ordinary log, 3 and 4 add each write, 5 and more each request.
pub fn init(format: Format, verbosity: u8) {
    let level = match verbosity {
        0..=2 => Level::INFO,
        3 | 4 => Level::DEBUG,
        _ => Level::TRACE,
    };
    // Libraries stay silent at every level: the Kubernetes client logs whole replies, Secrets among them.
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("rudderpost", level));
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    match format {
        Format::Text => {
            let colour =
                io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
            registry.with(layer.with_ansi(colour)).init();
        }
        Format::Json => registry.with(layer.json().flatten_event(true).with_span_list(false)).init(),
    }
}
