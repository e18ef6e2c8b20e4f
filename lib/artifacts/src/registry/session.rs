//! Requests for one repository: logging in, and redirects.

use std::path::PathBuf;

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use rudderpost_https::tls_error;
use rustls::CertificateError::UnknownIssuer;
use rustls::Error::{InvalidCertificate, InvalidMessage};
use secrecy::{ExposeSecret, SecretString};

use super::challenge::Challenge;
use super::credentials::{self, Credentials};
use crate::location::Location;
use crate::{MAX_INDEX_BYTES, http};

const MAX_REDIRECTS: usize = 10;

pub(crate) struct Session<'a> {
    http: reqwest::Client,
    origin: Url,
    repository: String,
    auth_files: &'a [PathBuf],
    authorization: Authorization,
    /// Whose credentials were used, for a refusal's message.
    identity: String,
}

enum Authorization {
    None,
    Basic { user: String, password: SecretString },
    Bearer(SecretString),
}

impl Authorization {
    fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::None => request,
            Self::Basic { user, password } => request.basic_auth(user, Some(password.expose_secret())),
            Self::Bearer(token) => request.bearer_auth(token.expose_secret()),
        }
    }
}

fn host_of(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host_str().unwrap_or_default())
}

/// Only the host is named: the URL of a redirect is often signed, and so a credential itself.
fn unreachable(url: &Url, error: reqwest::Error) -> String {
    let (host, error) = (host_of(url), error.without_url());
    let advice = match tls_error(&error) {
        Some(InvalidCertificate(UnknownIssuer)) => ". Pass the registry's CA certificate with --registry-ca",
        Some(InvalidMessage(_)) => &format!(". If it has no TLS, pass --plain-http {host}, or an http mirror URL"),
        _ => "",
    };
    format!("cannot reach {host}: {}{advice}", http::root_cause(&error))
}

/// Refuses to go from HTTPS to plain HTTP.
fn next_url(from: &Url, to: &str) -> Result<Url, String> {
    let host = host_of(from);
    let url = from.join(to).map_err(|cause| format!("{host} points to an invalid URL: {cause}"))?;
    match url.scheme() {
        scheme if scheme == "https" || scheme == from.scheme() => Ok(url),
        scheme => Err(format!("{host} points to {scheme}://{}, which has no TLS", host_of(&url))),
    }
}

impl<'a> Session<'a> {
    pub(super) fn new(http: reqwest::Client, origin: Url, repository: String, auth_files: &'a [PathBuf]) -> Self {
        let identity = "without credentials".into();
        Self { http, origin, repository, auth_files, authorization: Authorization::None, identity }
    }

    /// A successful answer for `manifests/TAG` or `blobs/DIGEST`, with its place for messages.
    pub(super) async fn get(&mut self, path: &str, accept: &str) -> Result<(Response, Location), String> {
        let mut url = self.origin.clone();
        url.set_path(&format!("/v2/{}/{path}", self.repository));
        let mut response = self.follow(&url, accept, &self.authorization).await?;
        // Also when a token has expired. Only the registry itself may ask for credentials.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin() {
            let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
            if let Some(challenge) = Challenge::strongest(headers.filter_map(|header| header.to_str().ok())) {
                self.authorization = self.log_in(challenge).await?;
                response = self.follow(&url, accept, &self.authorization).await?;
            }
        }
        let location = Location::Url(url);
        Ok((self.require_success(response, &location)?, location))
    }

    async fn follow(&self, first: &Url, accept: &str, authorization: &Authorization) -> Result<Response, String> {
        let (mut url, mut authorization) = (first.clone(), authorization);
        for _ in 0..=MAX_REDIRECTS {
            let request = authorization.add_to(self.http.get(url.clone()).header(ACCEPT, accept));
            let response = http::send(request).await.map_err(|cause| unreachable(&url, cause))?;
            let target = response.headers().get(LOCATION).and_then(|target| target.to_str().ok());
            let Some(target) = target.filter(|_| response.status().is_redirection()) else { return Ok(response) };
            url = next_url(&url, target)?;
            if url.origin() != first.origin() {
                authorization = &Authorization::None;
            }
        }
        Err(format!("{} redirects more than {MAX_REDIRECTS} times", host_of(first)))
    }

    fn require_success(&self, response: Response, location: &Location) -> Result<Response, String> {
        let (status, host, registry) = (response.status(), host_of(response.url()), host_of(&self.origin));
        match status.as_u16() {
            200 => Ok(response),
            401 | 403 => Err(format!(
                "{host} returned {status} to a pull {}. Check the image's name, and run `docker login {}` or give \
                 --auth-file",
                self.identity,
                credentials::canonical_host(&registry)
            )),
            404 => Err(format!("{location} does not exist. Check the image's name and tag")),
            _ => Err(format!("{host} returned {status} for {location}")),
        }
    }

    async fn log_in(&mut self, challenge: Challenge) -> Result<Authorization, String> {
        let found = credentials::find(self.auth_files, &host_of(&self.origin), &self.repository).await?;
        if let Some((_, file)) = &found {
            self.identity = format!("with the credentials from {}", file.display());
        }
        let (basic, refresh_token) = match found.map(|(credentials, _)| credentials) {
            Some(Credentials::Password { user, password }) => (Authorization::Basic { user, password }, None),
            Some(Credentials::IdentityToken(token)) => (Authorization::None, Some(token)),
            None => (Authorization::None, None),
        };
        let Challenge::Bearer { realm, service } = challenge else { return Ok(basic) };

        let realm = next_url(&self.origin, &realm)?;
        let mut url = Challenge::token_url(realm.clone(), service, &self.repository);
        let response = match refresh_token {
            None => self.follow(&url, "application/json", &basic).await?,
            Some(token) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "rudderpost")];
                url.query_pairs_mut().extend_pairs(grant).append_pair("refresh_token", token.expose_secret());
                let request = self.http.post(realm.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
                let form = url.query().unwrap_or_default().to_owned();
                http::send(request.body(form)).await.map_err(|cause| unreachable(&realm, cause))?
            }
        };
        let location = Location::Url(realm);
        let body = location.reader(self.require_success(response, &location)?, MAX_INDEX_BYTES).read_all().await;
        let token = Challenge::token_in(&body.map_err(|cause| cause.to_string())?);
        Ok(Authorization::Bearer(token.ok_or_else(|| format!("the token server {location} returned no token"))?.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_redirect_nor_a_token_server_drops_tls() {
        let next = |from: &str, to| next_url(&from.parse().unwrap(), to).map(String::from);
        assert_eq!(next("https://r/v2/a", "/b"), Ok("https://r/b".into()));
        assert_eq!(next("http://r", "https://s/b"), Ok("https://s/b".into()));
        assert_eq!(next("http://r", "http://s/b"), Ok("http://s/b".into()));
        assert_eq!(next("https://r", "http://s/b?secret"), Err("r points to http://s, which has no TLS".into()));
        assert!(next("http://r", "file:///b").is_err());
    }
}
