//! Downloads a tenant's chart. helm would go wherever an index, a registry or a redirect points, and nothing makes it
//! ask first. Here each request is checked against the tenant's allowlist.

use std::collections::HashMap;
use std::error::Error;

use oci_spec::image::{ImageManifest, MediaType};
use reqwest::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use rudderpost_artifacts::Challenge;
use rudderpost_https as https;
use rudderpost_runtime::root_cause;
use serde::Deserialize;

use super::allowlist::without_secrets;
use super::chart::{MAX_CHART_BYTES, MAX_INDEX_BYTES, too_large};
use super::{Allowlist, Credentials, FAILED};
use crate::api::HelmSource;
use crate::fault::Fault;
use crate::program::DEADLINE;

const MAX_REDIRECTS: usize = 10;
/// Of a registry's manifest or token.
const MAX_JSON_BYTES: u64 = 4 << 20;

/// The second is that of charts which Helm pushed before 3.7.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

/// The chart's archive.
pub async fn download(source: &HelmSource, credentials: &Credentials, allowlist: &Allowlist) -> Result<Vec<u8>, Fault> {
    let url = allowlist.check_source(&source.location())?;
    if url.scheme() != "oci" {
        return from_repository(&url, source, credentials, allowlist).await;
    }
    let host = if url.authority() == "docker.io" { "registry-1.docker.io" } else { url.authority() };
    let api = join(&url, &format!("https://{host}/v2{}/", url.path()))?;
    from_registry(&api, &source.version, credentials, allowlist).await
}

fn failed(message: impl Into<String>) -> Fault {
    Fault::new(FAILED, message)
}

fn join(base: &Url, reference: &str) -> Result<Url, Fault> {
    base.join(reference).map_err(|cause| failed(format!("the server returned an invalid URL: {cause}")))
}

fn basic(credentials: &Credentials) -> Result<Option<String>, Fault> {
    Ok(credentials.basic()?.map(|login| format!("Basic {login}")))
}

struct CheckedClient {
    client: Client,
    allowlist: Allowlist,
}

impl CheckedClient {
    fn new(allowlist: Allowlist, credentials: &Credentials) -> Result<Self, Fault> {
        let for_redirects = allowlist.clone();
        let policy = redirect::Policy::custom(move |attempt| match for_redirects.check(attempt.url()) {
            Ok(()) if attempt.previous().len() > MAX_REDIRECTS => attempt.error(failed("too many redirects")),
            Ok(()) => attempt.follow(),
            Err(fault) => attempt.error(fault.about("the server redirects")),
        });
        let builder = Client::builder().redirect(policy).referer(false).timeout(DEADLINE);
        let builder = builder.user_agent(concat!("rudderpost/", env!("CARGO_PKG_VERSION")));
        let builder = https::trust(builder, credentials.ca_pem(), None).map_err(|_| {
            Fault::new("InvalidCredentials", "ca.crt in the credentials Secret holds no PEM certificate")
        })?;
        Ok(Self { client: builder.build().map_err(transport_fault)?, allowlist })
    }

    /// `authorization` is dropped at a redirect to another server.
    async fn get(&self, url: &Url, accept: &str, authorization: Option<&str>) -> Result<Response, Fault> {
        self.allowlist.check(url)?;
        let mut request = self.client.get(url.clone()).header(ACCEPT, accept);
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        request.send().await.map_err(transport_fault)
    }
}

fn transport_fault(error: reqwest::Error) -> Fault {
    let refusal = std::iter::successors(error.source(), |cause| (*cause).source()).find_map(|it| it.downcast_ref());
    refusal.cloned().unwrap_or_else(|| failed(root_cause(&error.without_url())))
}

async fn body(mut response: Response, what: &str, limit: u64) -> Result<Vec<u8>, Fault> {
    if response.status() != StatusCode::OK {
        return Err(failed(format!("{} returned {}", without_secrets(response.url()), response.status())));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transport_fault)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > limit {
            return Err(too_large(what, limit));
        }
    }
    Ok(bytes)
}

async fn from_repository(
    repository: &Url,
    source: &HelmSource,
    credentials: &Credentials,
    allowlist: &Allowlist,
) -> Result<Vec<u8>, Fault> {
    let (client, login) = (CheckedClient::new(allowlist.clone(), credentials)?, basic(credentials)?);
    let index_url = join(repository, &format!("{}/index.yaml", repository.as_str().trim_end_matches('/')))?;
    let index = body(client.get(&index_url, "*/*", login.as_deref()).await?, "index.yaml", MAX_INDEX_BYTES).await?;
    let wanted = source.clone();
    let found = tokio::task::spawn_blocking(move || find_in_index(&index, &wanted)).await;
    let url = join(&index_url, &found.map_err(|_| failed("the parser of index.yaml panicked"))??)?;
    allowlist.check(&url).map_err(|fault| fault.about("index.yaml points to another location"))?;
    if url.scheme() == "oci" {
        return Err(failed("index.yaml points to a registry; set source.helm.repository to that oci:// URL"));
    }
    let login = login.filter(|_| url.origin() == repository.origin());
    body(client.get(&url, "*/*", login.as_deref()).await?, "the chart", MAX_CHART_BYTES).await
}

#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Option<Vec<Option<IndexEntry>>>>,
}

#[derive(Deserialize)]
struct IndexEntry {
    version: Option<String>,
    urls: Option<Vec<String>>,
}

/// As helm does, it prefers the same spelling of the version, and then overlooks a `v` and build metadata.
fn find_in_index(index: &[u8], source: &HelmSource) -> Result<String, Fault> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 8_000_000, max_events: 16_000_000 },
    };
    let index: Index = serde_saphyr::from_slice_with_options(index, options)
        .map_err(|_| failed("index.yaml is not the index of a Helm repository"))?;
    let bare = |version: &str| version.trim_start_matches('v').split('+').next().map(str::to_owned);
    let entries = index.entries.get(&source.chart).into_iter().flatten().flatten().flatten();
    let matching = entries.filter(|entry| entry.version.as_deref().and_then(bare) == bare(&source.version));
    let best = matching.min_by_key(|entry| entry.version.as_ref() != Some(&source.version));
    best.and_then(|entry| entry.urls.as_ref()?.first().cloned())
        .ok_or_else(|| failed("index.yaml lists no such chart and version"))
}

/// `api` is the chart's folder in the registry's API, which the grant of its `oci://` URL covers.
async fn from_registry(
    api: &Url,
    version: &str,
    credentials: &Credentials,
    allowlist: &Allowlist,
) -> Result<Vec<u8>, Fault> {
    let client = CheckedClient::new(allowlist.clone().with(api.clone()), credentials)?;
    // A tag cannot hold a plus.
    let manifest_url = join(api, &format!("manifests/{}", version.replace('+', "_")))?;
    let accept = &MediaType::ImageManifest.to_string();
    let (mut response, mut authorization) = (client.get(&manifest_url, accept, None).await?, None);
    if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == api.origin() {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        authorization = match Challenge::strongest(headers) {
            Some(Challenge::Bearer { realm, service }) => {
                Some(bearer_token(api, &realm, service, credentials, allowlist).await?)
            }
            _ => basic(credentials)?,
        };
        response = client.get(&manifest_url, accept, authorization.as_deref()).await?;
    }
    let manifest = ImageManifest::from_reader(&body(response, "the OCI manifest", MAX_JSON_BYTES).await?[..]);
    let mut layers = manifest.iter().flat_map(ImageManifest::layers);
    let sum = layers.find(|it| CHART_LAYERS.contains(&it.media_type().as_ref())).and_then(|it| it.as_digest_sha256());
    let sum = sum.ok_or_else(|| failed("the OCI manifest does not describe a Helm chart"))?;
    let response = client.get(&join(api, &format!("blobs/sha256:{sum}"))?, "*/*", authorization.as_deref()).await?;
    let archive = body(response, "the chart", MAX_CHART_BYTES).await?;
    if crate::sha256(&archive) == sum { Ok(archive) } else { Err(failed("the chart does not match its digest")) }
}

/// The registry may hand out tokens itself. Any other server for them needs a grant.
async fn bearer_token(
    api: &Url,
    realm: &str,
    service: Option<String>,
    credentials: &Credentials,
    allowlist: &Allowlist,
) -> Result<String, Fault> {
    let url = join(api, realm)?;
    let allowlist = if url.origin() == api.origin() { allowlist.clone().with(url.clone()) } else { allowlist.clone() };
    allowlist.check(&url).map_err(|fault| fault.about("the registry uses a separate token server"))?;
    let repository = api.path().trim_start_matches("/v2/").trim_end_matches('/');
    let url = Challenge::token_url(url, service, repository);
    let client = CheckedClient::new(allowlist, credentials)?;
    let response = client.get(&url, "application/json", basic(credentials)?.as_deref()).await?;
    let token = Challenge::token_in(&body(response, "the token", MAX_JSON_BYTES).await?);
    Ok(format!("Bearer {}", token.ok_or_else(|| failed("the token server returned no token"))?))
}

#[cfg(test)]
mod tests;
