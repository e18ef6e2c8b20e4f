//! HTTPS to a cloud: verified, bounded, traced, and with each failure put into one of a few classes.

use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, RETRY_AFTER};
pub use reqwest::{Method, RequestBuilder, Url};
use rudderpost_https as https;
use rudderpost_redact::exchange::Exchange;
use rudderpost_runtime::logging::WIRE;
use rudderpost_runtime::root_cause;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::xml::Element;
use crate::{Cause, Fault, Result};

/// For each request, from connecting to the last byte.
const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_TRACED_CHARS: usize = 16 << 10;
const MAX_RETRY_AFTER_SECONDS: u64 = 600;
const IN_FLIGHT: usize = 8;
/// Ends a list whose every page promises another.
pub const MAX_PAGES: usize = 1000;

/// `base`, which must be an `https://` URL, with more of a path and a query. Both are escaped.
pub fn url(base: &str, path: &[&str], query: &[(&str, &str)]) -> Result<Url> {
    let url = Url::parse(base).ok().filter(|url| url.scheme() == "https" && url.password().is_none());
    let invalid = || {
        let shown = rudderpost_runtime::logging::without_login(base);
        Fault::settings(format!("{shown} is no https:// URL without a password, and credentials go nowhere else"))
    };
    let mut url = url.ok_or_else(invalid)?;
    // Each would turn a call about one resource into one about its collection.
    if path.iter().any(|segment| ["", ".", ".."].contains(segment)) {
        return Err(Fault::new(Cause::CloudRefused, format!("{base} has given an ID that cannot be used")));
    }
    url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(path);
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    Ok(url)
}

pub struct Http {
    client: reqwest::Client,
    cloud: &'static str,
    hidden: &'static [&'static str],
    slots: Semaphore,
}

impl Http {
    pub(crate) fn new(
        cloud: &'static str,
        hidden: &'static [&'static str],
        ca_bundle: Option<&str>,
        certificate_sha256: Option<&str>,
    ) -> Result<Self> {
        // A redirect would take the token to another server.
        let builder = reqwest::Client::builder().https_only(true).redirect(reqwest::redirect::Policy::none());
        let builder = builder.timeout(DEADLINE).user_agent(concat!("rudderpost/", env!("CARGO_PKG_VERSION")));
        let builder = https::trust(builder, ca_bundle, certificate_sha256).map_err(Fault::settings)?;
        let client = builder.build().map_err(|error| Fault::settings(root_cause(&error)))?;
        Ok(Self { client, cloud, hidden, slots: Semaphore::new(IN_FLIGHT) })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// Any answer is a [`Reply`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let request = request.build().map_err(|error| Fault::settings(root_cause(&error)))?;
        let (method, url) = (request.method().clone(), request.url().clone());
        let mut redactor = Exchange::new(self.hidden);
        let headers = redactor.headers(request.headers());
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let body = redactor.body(&String::from_utf8_lossy(body));
        let _slot = self.slots.acquire().await;
        tracing::trace!(target: WIRE, "HTTP {method} {url} [{headers}] {}", traced(&body));

        let sent = Instant::now();
        let answer = self.exchange(request).await.map_err(|error| self.unanswered(&method, &url, error));
        let took = sent.elapsed().as_millis();
        let (status, headers, text) = answer.inspect_err(|_| {
            tracing::trace!(target: WIRE, "HTTP {method} {url}: no answer after {took} ms");
        })?;
        if tracing::enabled!(target: WIRE, tracing::Level::TRACE) {
            let (headers, body) = (redactor.headers(&headers), redactor.body(&text));
            tracing::trace!(target: WIRE, "HTTP {method} {url}: {status} after {took} ms [{headers}] {}", traced(&body));
        }
        let call = format!("{method} {}", url.path());
        Ok(Reply { status, headers, text, call, is_write: method != Method::GET, cloud: self.cloud, redactor })
    }

    /// The error is `None` for an answer that is too large.
    async fn exchange(&self, request: reqwest::Request) -> Result<(u16, HeaderMap, String), Option<reqwest::Error>> {
        let (mut response, mut body) = (self.client.execute(request).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(None);
            }
        }
        Ok((response.status().as_u16(), response.headers().clone(), String::from_utf8_lossy(&body).into_owned()))
    }

    fn unanswered(&self, method: &Method, url: &Url, error: Option<reqwest::Error>) -> Fault {
        let (cause, what) = match error.as_ref().map(|error| (error, root_cause(error))) {
            None => (Cause::CloudUnavailable, "sends an answer of more than 16 MiB".into()),
            Some((error, _)) if error.is_timeout() => {
                (Cause::CloudUnavailable, format!("does not answer within {} seconds", DEADLINE.as_secs()))
            }
            Some((_, cause)) if cause.contains("certificate") => (
                Cause::UntrustedCertificate,
                format!("is not trusted: {}", cause.trim_start_matches("unexpected error: ")),
            ),
            Some((_, cause)) => (Cause::CloudUnavailable, format!("cannot be reached: {cause}")),
        };
        let mut fault = Fault::new(cause, format!("{} at {} {what}", self.cloud, url.origin().ascii_serialization()));
        fault.may_land = method != Method::GET && !error.is_some_and(|error| error.is_connect());
        fault
    }
}

fn traced(body: &str) -> String {
    body.chars().take(MAX_TRACED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// How messages name the request.
    pub call: String,
    /// Whether the request could change anything.
    pub is_write: bool,
    text: String,
    cloud: &'static str,
    redactor: Exchange,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // serde's own words could quote a token.
        serde_json::from_str(&self.text).map_err(|_| self.unreadable())
    }

    pub fn xml(&self) -> Result<Element> {
        Element::parse(&self.text).ok_or_else(|| self.unreadable())
    }

    /// An answer that makes no sense says nothing about what exists.
    pub fn unreadable(&self) -> Fault {
        let message =
            format!("{} answers {} with {}, but not in the form of its API", self.cloud, self.call, self.status);
        let mut fault = Fault::new(Cause::CloudUnavailable, message);
        fault.may_land = self.is_write;
        fault
    }

    /// `said` is the cloud's own message, if the answer has one. A proxy's page has none.
    pub fn fault(&self, said: Option<&str>) -> Fault {
        let cause = match self.status {
            401 => Cause::InvalidCredentials,
            400..500 if said.is_some_and(|said| said.to_lowercase().contains("quota")) => Cause::QuotaExceeded,
            408 | 409 | 429 | 500.. => Cause::CloudUnavailable,
            _ => Cause::CloudRefused,
        };
        let said = said.map(|said| format!(": {}", self.redactor.text(said))).unwrap_or_default();
        let mut fault = Fault::new(cause, format!("{} answers {} with {}{said}", self.cloud, self.call, self.status));
        let seconds = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        fault.retry_after = seconds.map(|seconds| Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)));
        fault.may_land = self.is_write && cause == Cause::CloudUnavailable && self.status != 409;
        fault.status = Some(self.status);
        fault
    }
}

/// Turns 404 into `None`. Any proxy can answer so; trust it only beside a list that has been read.
pub fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(fault) if fault.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_and_nothing_goes_out_without_tls() {
        let built = url("https://h/v2/", &["a/../b?c"], &[("name", "x&y=z")]).unwrap();
        assert_eq!(built.as_str(), "https://h/v2/a%2F..%2Fb%3Fc?name=x%26y%3Dz");
        assert!(url("https://h", &["servers", ".."], &[]).is_err());
        assert!(url("http://h", &[], &[]).is_err());
        assert!(!url("https://me:hunter2@h", &[], &[]).unwrap_err().to_string().contains("hunter2"));
    }
}
