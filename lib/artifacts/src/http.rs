//! HTTP requests, each of which is reported to an optional observer.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::{RequestBuilder, Response, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For each read, not for the whole download: a slow link is fine, a silent one is not.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

static OBSERVER: OnceLock<fn(&HttpCall)> = OnceLock::new();

/// A call that has been answered, or has failed.
pub struct HttpCall {
    pub method: String,
    pub url: String,
    pub status: Option<u16>,
    pub took: Duration,
}

/// Calls `observer` after every request from now on. A process has one observer, the first.
pub fn observe_calls(observer: fn(&HttpCall)) {
    OBSERVER.get_or_init(|| observer);
}

/// Without a login or a query, either of which may be a credential.
pub(crate) fn public_url(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("rudderpost/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
}

pub(crate) async fn get(url: &Url) -> reqwest::Result<reqwest::Response> {
    // A redirect to plain HTTP would let the network replace a file and its sum together.
    let client = client_builder().https_only(url.scheme() == "https").build()?;
    send(client.get(url.clone())).await?.error_for_status()
}

pub(crate) async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, url) = (request.method().to_string(), public_url(request.url()));
    let sent = Instant::now();
    let answer = client.execute(request).await;
    if let Some(observer) = OBSERVER.get() {
        let status = answer.as_ref().ok().map(|response| response.status().as_u16());
        observer(&HttpCall { method, url, status, took: sent.elapsed() });
    }
    answer
}
