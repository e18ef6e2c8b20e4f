//! Tells a program that asks about each HTTP call.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::{RequestBuilder, Response};

use crate::location::Location;

static OBSERVER: OnceLock<fn(&Call)> = OnceLock::new();

/// A call that has been answered, or has failed.
pub struct Call {
    pub method: String,
    /// Without a login or a query, either of which may be a credential.
    pub url: String,
    pub status: Option<u16>,
    pub took: Duration,
}

/// Has `observer` told about every call from now on. A process has one observer, the first.
pub fn observe_calls(observer: fn(&Call)) {
    OBSERVER.get_or_init(|| observer);
}

pub(crate) async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, url) = (request.method().to_string(), Location::Url(request.url().clone()).to_string());
    let sent = Instant::now();
    let answer = client.execute(request).await;
    if let Some(observer) = OBSERVER.get() {
        let status = answer.as_ref().ok().map(|response| response.status().as_u16());
        observer(&Call { method, url, status, took: sent.elapsed() });
    }
    answer
}
