//! Pulling from image registries, by the OCI distribution protocol.
//! Errors here give only the cause; the caller names the image. The `oci-client` crate does not fit: it limits no
//! manifest's size, renews no token that a registry refuses, and takes neither an identity token nor a redirect policy.

mod challenge;
mod credentials;
mod image;
mod session;

use std::path::PathBuf;
use std::str::FromStr;

pub use challenge::Challenge;
pub use credentials::default_auth_files;
pub(crate) use image::ResolvedImage;
use reqwest::{Certificate, Url};
pub(crate) use session::Session;

use crate::http::{client_builder, root_cause};
use crate::reference::{DOCKER_HUB, is_registry};
use crate::{Error, Reference};

/// How registries are reached.
#[derive(Clone, Debug, Default)]
pub struct RegistrySettings {
    pub mirrors: Vec<RegistryMirror>,
    /// `HOST[:PORT]` of those that have no TLS.
    pub plain_http: Vec<String>,
    /// PEM files, trusted besides the system's CAs.
    pub ca_files: Vec<PathBuf>,
    /// In the format of Docker's `config.json`. The first with credentials for a registry counts.
    pub auth_files: Vec<PathBuf>,
}

/// `REGISTRY=URL`: where the images of a registry are pulled instead. The URL's path goes before their names.
#[derive(Clone, Debug)]
pub struct RegistryMirror {
    registry: String,
    url: Url,
}

impl FromStr for RegistryMirror {
    type Err = &'static str;

    /// The errors do not quote the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as REGISTRY=URL, such as docker.io=https://mirror.example.com/hub";
        let (registry, url) = text.split_once('=').filter(|(registry, _)| is_registry(registry)).ok_or(FORM)?;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(FORM)?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("the URL may have no user, password or query; credentials come from --auth-file");
        }
        Ok(Self { registry: credentials::canonical_host(registry).into(), url })
    }
}

pub(crate) struct Client<'a> {
    http: reqwest::Client,
    settings: &'a RegistrySettings,
}

impl<'a> Client<'a> {
    pub fn new(settings: &'a RegistrySettings) -> Result<Self, Error> {
        // A session follows redirects itself, to decide who sees its credentials.
        let mut builder = client_builder().redirect(reqwest::redirect::Policy::none());
        for path in &settings.ca_files {
            let bad = |cause: String| Error::Unreadable { location: path.display().to_string(), cause };
            let pem = std::fs::read(path).map_err(|cause| bad(cause.to_string()))?;
            let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
            builder = builder.tls_certs_merge(certificates.ok_or_else(|| bad("it holds no PEM certificate".into()))?);
        }
        let http = builder
            .build()
            .map_err(|cause| Error::Unreadable { location: "the CA certificates".into(), cause: root_cause(&cause) })?;
        Ok(Self { http, settings })
    }

    /// Sends nothing yet.
    pub fn session(&self, reference: &Reference) -> Result<Session<'a>, String> {
        let (origin, repository) = self.settings.locate(reference)?;
        Ok(Session::new(self.http.clone(), origin, repository, &self.settings.auth_files))
    }
}

impl RegistrySettings {
    /// The server to ask, and the repository's name there.
    fn locate(&self, Reference { registry, repository, .. }: &Reference) -> Result<(Url, String), String> {
        if let Some(RegistryMirror { url, .. }) = self.mirrors.iter().find(|mirror| mirror.registry == *registry) {
            // containerd's own mirror settings spell the /v2 out.
            let mut parts = url.path().split('/').filter(|part| !part.is_empty()).peekable();
            parts.next_if_eq(&"v2");
            return Ok((url.clone(), parts.chain([repository.as_str()]).collect::<Vec<_>>().join("/")));
        }
        let scheme = if self.plain_http.contains(registry) { "http" } else { "https" };
        let host = if registry == DOCKER_HUB { "registry-1.docker.io" } else { registry };
        Ok((Url::parse(&format!("{scheme}://{host}")).map_err(|cause| cause.to_string())?, repository.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_pulled_over_tls_from_its_registry_unless_told_otherwise() {
        let mirrors = ["quay.io=https://m.example.com/v2/quay/", "ghcr.io=http://m.example.com:5000"];
        let settings = RegistrySettings {
            mirrors: mirrors.map(|text| text.parse().unwrap()).into(),
            plain_http: vec!["localhost:5000".into()],
            ..Default::default()
        };
        for (image, expected) in [
            ("nginx", "https://registry-1.docker.io library/nginx"),
            ("quay.io/a/b", "https://m.example.com quay/a/b"),
            ("ghcr.io/a/b", "http://m.example.com:5000 a/b"),
            ("localhost:5000/a", "http://localhost:5000 a"),
            ("localhost:5001/a", "https://localhost:5001 a"),
        ] {
            let (url, repository) = settings.locate(&image.parse().unwrap()).unwrap();
            assert_eq!(format!("{} {repository}", url.origin().ascii_serialization()), expected);
        }
        for text in ["quay.io", "quay.io=m.example.com", "quay.io/a=https://m", "quay.io=https://me:pw@m"] {
            assert!(text.parse::<RegistryMirror>().is_err(), "{text}");
        }
    }
}
