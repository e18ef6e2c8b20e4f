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
        Fault::settings(format!("credentials are not sent to {shown}: use an https:// URL without a password"))
    };
    let mut url = url.ok_or_else(invalid)?;
    // Each would turn a call about one resource into one about its collection.
    if path.iter().any(|segment| ["", ".", ".."].contains(segment)) {
        return Err(Fault::refused(format!("{base} returned an ID that is not valid in a URL path")));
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
    secret_fields: &'static [&'static str],
    slots: Semaphore,
}

impl Http {
    pub(crate) fn new(
        cloud: &'static str,
        secret_fields: &'static [&'static str],
        ca_bundle: Option<&str>,
        certificate_sha256: Option<&str>,
    ) -> Result<Self> {
        // A redirect would take the token to another server.
        let builder = reqwest::Client::builder().https_only(true).redirect(reqwest::redirect::Policy::none());
        let builder = builder.timeout(DEADLINE).user_agent(concat!("rudderpost/", env!("CARGO_PKG_VERSION")));
        let builder = https::trust(builder, ca_bundle, certificate_sha256).map_err(Fault::settings)?;
        let client = builder.build().map_err(|error| Fault::settings(root_cause(&error)))?;
        Ok(Self { client, cloud, secret_fields, slots: Semaphore::new(IN_FLIGHT) })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// Any answer is a [`Reply`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let request = request.build().map_err(|error| Fault::settings(root_cause(&error)))?;
        let (method, url) = (request.method().clone(), request.url().clone());
        let mut redactor = Exchange::new(self.secret_fields);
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

    pub async fn send_json(&self, request: RequestBuilder, body: Option<&serde_json::Value>) -> Result<Reply> {
        self.send(body.into_iter().fold(request, RequestBuilder::json)).await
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
        let server = format!("{} at {}", self.cloud, url.origin().ascii_serialization());
        let fault = match &error {
            None => Fault::unavailable(format!("{server} sent a response larger than 16 MiB")),
            Some(error) if error.is_timeout() => {
                Fault::unavailable(format!("{server} did not respond within {} s", DEADLINE.as_secs()))
            }
            Some(error) if let Some(cause) = https::certificate_rejection(error) => {
                Fault::new(Cause::UntrustedCertificate, format!("{server} is not trusted: {cause}"))
            }
            Some(error) => Fault::unavailable(format!("{server} cannot be reached: {}", root_cause(error))),
        };
        Fault { in_doubt: method != Method::GET && !error.is_some_and(|error| error.is_connect()), ..fault }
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

    /// `classify` reads the cloud's own format for errors.
    pub fn error_for_status(self, classify: fn(&Self) -> Fault) -> Result<Self> {
        if self.is_success() { Ok(self) } else { Err(classify(&self)) }
    }

    fn summary(&self) -> String {
        format!("{} returned HTTP {} for {}", self.cloud, self.status, self.call)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // serde's own words could quote a token.
        serde_json::from_str(&self.text).map_err(|_| self.unreadable())
    }

    pub fn xml(&self) -> Result<Element> {
        Element::parse(&self.text).ok_or_else(|| self.unreadable())
    }

    /// A response that cannot be parsed says nothing about what exists.
    pub fn unreadable(&self) -> Fault {
        let message = format!("{}, but the response is not in the format of its API", self.summary());
        Fault { in_doubt: self.is_write, ..Fault::unavailable(message) }
    }

    /// `detail` is the cloud's own message, if the answer has one. A proxy's page has none.
    pub fn fault(&self, detail: Option<&str>) -> Fault {
        let cause = match self.status {
            401 => Cause::InvalidCredentials,
            400..500 if detail.is_some_and(|detail| detail.to_lowercase().contains("quota")) => Cause::QuotaExceeded,
            408 | 409 | 429 | 500.. => Cause::CloudUnavailable,
            _ => Cause::CloudRefused,
        };
        let detail = detail.map(|detail| format!(": {}", self.redactor.text(detail))).unwrap_or_default();
        let mut fault = Fault::new(cause, self.summary() + &detail);
        let seconds = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        fault.retry_after = seconds.map(|seconds| Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)));
        fault.in_doubt = self.is_write && cause == Cause::CloudUnavailable && self.status != 409;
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

    #[tokio::test]
    async fn a_certificate_that_is_not_trusted_is_told_from_an_outage() {
        let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let (own, other) = (issue(), issue());
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = std::sync::Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap());
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = url(&format!("https://{}", listener.local_addr().unwrap()), &[], &[]).unwrap();
        // Each connection is closed after the handshake.
        std::thread::spawn(move || {
            for mut stream in listener.incoming().take(3).flatten() {
                let _ = rustls::ServerConnection::new(config.clone()).unwrap().complete_io(&mut stream);
            }
        });
        for (ca_bundle, pin, cause) in [
            (Some(other.cert.pem()), None, Cause::UntrustedCertificate),
            (None, Some("0".repeat(64)), Cause::UntrustedCertificate),
            (Some(own.cert.pem()), None, Cause::CloudUnavailable),
        ] {
            let http = Http::new("Toy", &[], ca_bundle.as_deref(), pin.as_deref()).unwrap();
            let fault = http.send(http.request(Method::GET, address.clone())).await.err().unwrap();
            assert_eq!(fault.cause, cause, "{fault}");
        }
    }

    #[test]
    fn a_name_stays_one_segment_and_nothing_goes_out_without_tls() {
        let built = url("https://h/v2/", &["a/../b?c"], &[("name", "x&y=z")]).unwrap();
        assert_eq!(built.as_str(), "https://h/v2/a%2F..%2Fb%3Fc?name=x%26y%3Dz");
        assert!(url("https://h", &["servers", ".."], &[]).is_err());
        assert!(url("http://h", &[], &[]).is_err());
        assert!(!url("https://me:hunter2@h", &[], &[]).unwrap_err().to_string().contains("hunter2"));
    }
}
