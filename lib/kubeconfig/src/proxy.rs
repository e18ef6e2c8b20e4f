//! The way to an API server: directly, or through an HTTP, HTTPS or SOCKS5 proxy.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use kube::Config;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use crate::Error;

pub type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub fn parse(url: &str) -> Option<Uri> {
    url.trim()
        .parse()
        .ok()
        .filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")))
}

/// Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` as kubectl does: a `proxy-url` comes first, and no proxy leads to
/// this machine's loopback.
pub fn use_proxy_of_environment(config: &mut Config) -> Result<(), Error> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))
    };
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let name = if config.cluster_url.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(url) = variable(name).filter(|_| config.proxy_url.is_none() && !is_loopback) else { return Ok(()) };
    // The matcher knows names, domains and networks, but neither ports nor `*.`.
    let port = format!(":{}", config.cluster_url.port_u16().unwrap_or(443));
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    let exceptions: Vec<_> = (exceptions.split(',').map(str::trim))
        .map(|it| it.strip_suffix(&port).unwrap_or(it))
        .map(|it| it.strip_prefix("*.").unwrap_or(it))
        .collect();
    let matcher = Matcher::builder().all("http://proxy.invalid").no(exceptions.join(",")).build();
    if !exceptions.contains(&"*") && matcher.intercept(&config.cluster_url).is_some() {
        let url = parse(&if url.contains("://") { url } else { format!("http://{url}") });
        config.proxy_url =
            Some(url.ok_or_else(|| Error(format!("{name} is not an http://, https:// or socks5:// URL")))?);
    }
    Ok(())
}

/// Gives a stream to the server, on which its own TLS has yet to begin. As in kubectl, `tls` serves for the proxy too.
pub fn connector(proxy: Option<&Uri>, tls: &ClientConfig) -> Result<Connector, Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else {
        return Ok(Connector::new(tcp.map_response(MaybeHttpsStream::Http).map_err(Into::into)));
    };
    let invalid = || Error("the proxy's URL is not valid".into());
    let authority = proxy.authority().ok_or_else(invalid)?;
    let login = authority.as_str().rsplit_once('@').map(|(login, _)| {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        [user, password].map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned())
    });
    let (scheme, usual_port) = match proxy.scheme_str() {
        Some("https") => ("https", 443),
        Some("http") => ("http", 80),
        _ => ("socks5", 1080),
    };
    let address = format!("{scheme}://{}:{}", authority.host(), authority.port_u16().unwrap_or(usual_port));
    let address: Uri = address.parse().map_err(|_| invalid())?;
    if scheme == "socks5" {
        let socks = login
            .into_iter()
            .fold(SocksV5::new(address, tcp), |socks, [user, password]| socks.with_auth(user, password));
        return Ok(Connector::new(socks.map_response(MaybeHttpsStream::Http).map_err(Into::into)));
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(address, to_proxy.wrap_connector(tcp));
    if let Some(login) = login {
        let value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(login.join(":"))));
        tunnel = tunnel.with_auth(value.map_err(|_| invalid())?);
    }
    Ok(Connector::new(tunnel.map_err(Into::into)))
}
