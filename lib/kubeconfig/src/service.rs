//! The HTTP client for a [`Config`]. It renews its credentials when they expire or are refused.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Request, Response, StatusCode, Uri, header};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::Config;
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder};

use crate::{Error, credentials, proxy, tls};

pub type Service = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;
/// Is told of each call: its method and URL, the status unless there was no answer, and how long that took.
pub type Observer = fn(&str, &Uri, Option<u16>, Duration);

/// If there is a credential plugin, this runs it, and blocks until it ends.
pub fn service(config: Config, observer: Observer) -> Result<Service, Error> {
    let headers = config.extra_headers_layer();
    let headers =
        headers.map_err(|_| Error("the user to impersonate has a character that HTTP does not allow".into()))?;
    let stack = ServiceBuilder::new().layer(config.base_uri_layer()).layer(headers);
    let caller = Arc::new(Caller { login: Login::new(&config, None)?.into(), config, observer });
    Ok(Service::new(stack.service_fn(move |request| caller.clone().send(request))))
}

#[derive(Clone)]
struct Login {
    client: Client<TimeoutConnector<HttpsConnector<proxy::Connector>>, Body>,
    authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
}

impl Login {
    /// A connection keeps the certificate that it began with, so a plugin's new one needs new connections.
    fn new(config: &Config, earlier: Option<Self>) -> Result<Self, Error> {
        let credentials::Credentials { authorization, identity, expires } = credentials::obtain(&config.auth_info)?;
        let tls = match (identity, earlier) {
            (None, Some(earlier)) => return Ok(Self { authorization, expires, ..earlier }),
            (None, None) => tls::client_config(config)?,
            (identity, _) => tls::with_identity(config, identity)?,
        };
        let tunnel = proxy::connector(config.proxy_url.as_ref(), &tls)?;
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = config.tls_server_name.clone() {
            let name =
                name.try_into().map_err(|_| Error("the tls-server-name is not a DNS name or an IP address".into()))?;
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(tunnel));
        connector.set_connect_timeout(config.connect_timeout);
        connector.set_read_timeout(config.read_timeout);
        connector.set_write_timeout(config.write_timeout);
        connector.set_reset_reader_on_write(config.reset_reader_on_write);
        let client = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
        Ok(Self { client, authorization, expires })
    }
}

struct Caller {
    config: Config,
    login: Mutex<Login>,
    observer: Observer,
}

impl Caller {
    async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let Login { client, authorization, .. } = {
            let mut login = self.login.lock().await;
            if login.expires.is_some_and(|expires| expires <= Timestamp::now()) {
                let (caller, earlier) = (self.clone(), login.clone());
                *login = tokio::task::spawn_blocking(move || Login::new(&caller.config, Some(earlier))).await??;
            }
            login.clone()
        };
        request.headers_mut().extend(authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let (method, url, sent) = (request.method().clone(), request.uri().clone(), Instant::now());
        let response = client.request(request).await;
        let status = response.as_ref().ok().map(Response::status);
        (self.observer)(method.as_str(), &url, status.map(|status| status.as_u16()), sent.elapsed());
        if status == Some(StatusCode::UNAUTHORIZED) {
            let mut login = self.login.lock().await;
            if login.authorization == authorization {
                login.expires = Some(Timestamp::MIN);
            }
        }
        Ok(response?)
    }
}
