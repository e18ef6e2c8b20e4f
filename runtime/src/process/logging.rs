//! The manager's log, on standard error.

use std::fmt::{Debug, Display};
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

/// The target of the lines that trace SSH commands and HTTP calls. None may hold a credential or a script.
pub const WIRE: &str = "wire";
const WIRE_VERBOSITY: u8 = 10;
/// Where the Kubernetes client opens a span for each call.
const KUBERNETES_CLIENT: &str = "kube_client::client::builder";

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
    let printed = ours.clone().with_target(WIRE, if traces { LevelFilter::TRACE } else { LevelFilter::OFF });
    let printer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let printer = match format {
        Format::Text => {
            let colour =
                io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
            printer.with_ansi(colour).boxed()
        }
        Format::Json => printer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let mut layers = vec![printer.with_filter(printed).boxed()];
    if traces {
        layers.push(KubernetesCalls.with_filter(ours.with_target(KUBERNETES_CLIENT, Level::DEBUG)).boxed());
    }
    tracing_subscriber::registry().with(layers).init();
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

/// Makes one line of each of the Kubernetes client's spans. That covers every client that the library has built, with its
/// watches and port-forwards, and none of what the client itself would log.
struct KubernetesCalls;

#[derive(Default)]
struct Call {
    method: String,
    url: String,
    status: Option<u16>,
}

struct Pending(Call, Instant);

impl Visit for Call {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "http.method" => self.method = format!("{value:?}"),
            "http.url" => self.url = format!("{value:?}"),
            "http.status_code" => self.status = format!("{value:?}").parse().ok(),
            _ => {}
        }
    }
}

impl KubernetesCalls {
    fn finish<S: Subscriber + for<'a> LookupSpan<'a>>(id: &Id, status: Option<u16>, context: &Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let Some(Pending(call, sent)) = span.extensions_mut().remove::<Pending>() else { return };
        let line = http_line(&call.method, &call.url, status, sent.elapsed());
        let pass = span.parent().map(|parent| parent.id());
        tracing::trace!(target: WIRE, parent: pass, "{line}");
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for KubernetesCalls {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|span| span.metadata().target() == KUBERNETES_CLIENT) {
            let mut call = Call::default();
            attributes.record(&mut call);
            span.extensions_mut().insert(Pending(call, Instant::now()));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let mut answer = Call::default();
        values.record(&mut answer);
        if answer.status.is_some() {
            Self::finish(id, answer.status, &context);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        Self::finish(&id, None, &context);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traced_url_has_no_login() {
        let line = |url, status| http_line("GET", url, status, Duration::from_millis(7));
        assert_eq!(line("https://me:p@ss@h:1/a@b?", Some(200)), "HTTP GET https://h:1/a@b: 200 after 7 ms");
        assert_eq!(line("https://h?x=a@b", None), "HTTP GET https://h?x=a@b: no answer after 7 ms");
    }
}
