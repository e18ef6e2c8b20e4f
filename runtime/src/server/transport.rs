//! The HTTP client for one workload cluster. A connection's buffers outweigh a small cluster's objects, so its watches
//! and calls share one, over HTTP/2.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use http::{Request, Response, Version, header};
use http_body_util::{BodyStream, StreamBody};
use hyper::body::Bytes;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Builder, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
use rustls::client::Resumption;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::{BoxError, ServiceBuilder};

use crate::cache::UNPINGED_WATCH;
use crate::logging::trace_http;

/// A connection that has been silent for so long is pinged. The probe of a cluster that is well comes sooner.
const SILENCE: Duration = Duration::from_secs(12);
const PING_DEADLINE: Duration = Duration::from_secs(8);
/// The default of kube-rs.
const PINGED_WATCH: Duration = Duration::from_secs(290);

type Connector = TimeoutConnector<HttpsConnector<HttpConnector>>;

struct Transport {
    shared: Mutex<Pool>,
    connector: Connector,
    /// For WebSockets, which need HTTP/1.1.
    upgrading: Client<Connector, Body>,
}

#[derive(Clone)]
struct Pool {
    client: Client<Connector, Body>,
    /// Ends its watches, which then go on over the next connection.
    retired: CancellationToken,
}

/// How long a watch through [`client`] may last. Only a client certificate shows that TLS, and so a ping, reaches the
/// API server itself.
pub fn longest_watch(config: &Config) -> Duration {
    let is_direct = config.proxy_url.is_none() && config.auth_info.client_certificate_data.is_some();
    if is_direct { PINGED_WATCH } else { UNPINGED_WATCH }
}

pub fn client(config: Config) -> Result<kube::Client, BoxError> {
    if config.proxy_url.is_some() {
        return Ok(crate::client(config, None)?);
    }
    let mut tls = rudderpost_kubeconfig::client_config(&config)?;
    // Its tables take 20 KiB, and connections are rare.
    tls.resumption = Resumption::disabled();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = |multiplexes: bool| {
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        if let Some(name) = config.tls_server_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        let mut connector = TimeoutConnector::new(match multiplexes {
            true => https.enable_all_versions().wrap_connector(tcp.clone()),
            false => https.enable_http1().wrap_connector(tcp.clone()),
        });
        connector.set_connect_timeout(config.connect_timeout);
        connector.set_read_timeout(config.read_timeout);
        connector.set_write_timeout(config.write_timeout);
        Ok::<_, BoxError>(connector)
    };
    let upgrading = Builder::new(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector(false)?);
    let connector = connector(true)?;
    let transport = Arc::new(Transport { shared: pool(&connector).into(), connector, upgrading });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| transport.clone().send(request));
    Ok(kube::Client::new(service, config.default_namespace))
}

fn pool(connector: &Connector) -> Pool {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    builder.http2_keep_alive_interval(SILENCE).http2_keep_alive_timeout(PING_DEADLINE);
    Pool { client: builder.build(connector.clone()), retired: CancellationToken::new() }
}

impl Transport {
    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<impl hyper::body::Body<Data = Bytes, Error = hyper::Error>>, BoxError> {
        let is_upgrade = request.headers().contains_key(header::UPGRADE);
        let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        let Pool { client, retired } = self.shared.lock().clone();
        let client = if is_upgrade { self.upgrading.clone() } else { client };
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let over = (!is_upgrade).then(|| (self, retired.clone()));
        let mut call = Call { over, method, uri, sent: Instant::now(), status: None };
        let response = client.request(request);
        let response = if is_watch {
            let answer = retired.run_until_cancelled(timeout(UNPINGED_WATCH, response)).await;
            answer.ok_or("the connection was closed after a request got no answer")???
        } else {
            response.await?
        };
        call.status = Some(response.status().as_u16());
        let is_pinged = response.version() == Version::HTTP_2;
        let end = async move {
            match (is_watch, is_pinged) {
                (false, _) => std::future::pending().await,
                (true, true) => retired.cancelled().await,
                (true, false) => drop(timeout(UNPINGED_WATCH, retired.cancelled()).await),
            }
        };
        Ok(response.map(|body| StreamBody::new(BodyStream::new(body).take_until(end))))
    }
}

struct Call {
    /// If it uses the shared connection, with that one's [`Pool::retired`].
    over: Option<(Arc<Transport>, CancellationToken)>,
    method: http::Method,
    uri: http::Uri,
    sent: Instant,
    status: Option<u16>,
}

impl Drop for Call {
    /// An API server without etcd answers pings and no calls. Behind a load balancer, a new connection may reach another.
    fn drop(&mut self) {
        trace_http(self.method.as_str(), &self.uri, self.status, self.sent.elapsed());
        if let Some((transport, retired)) = self.over.as_ref().filter(|_| self.status.is_none())
            && !retired.is_cancelled()
        {
            std::mem::replace(&mut *transport.shared.lock(), pool(&transport.connector)).retired.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use futures::future::{join_all, pending, ready};
    use futures::{AsyncReadExt, FutureExt, stream};
    use hyper::body::Frame;
    use hyper::server::conn::http2;
    use hyper::service::service_fn;
    use hyper_util::rt::TokioIo;
    use rudderpost_pki::{Algorithm, Authority};
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use tokio::net::TcpListener;
    use tokio::sync::Notify;

    use super::*;

    /// It answers with the number of the connection. For `/silent` it only notifies, and `/endless` has no end.
    async fn server(heard: Arc<Notify>) -> Config {
        let now = jiff::Timestamp::now();
        let authority = Authority::generate("ca", Algorithm::EcdsaP256, 1, now).unwrap();
        let own = authority.issue(&rudderpost_pki::Request::server("api", ["api"]), Algorithm::EcdsaP256, now).unwrap();
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(own.key.expose_pem().as_bytes()).unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut tls = tls.with_single_cert(vec![der(own.certificate.pem())], key).unwrap();
        tls.alpn_protocols = vec![b"h2".to_vec()];
        let (tls, listener) =
            (tokio_rustls::TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let mut config = Config::new(format!("https://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.root_cert = Some(vec![der(authority.certificates().pem()).to_vec()]);
        config.tls_server_name = Some("api".into());
        let count = AtomicUsize::new(0);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (number, heard) = (count.fetch_add(1, Relaxed), heard.clone());
                let answer = service_fn(move |request: Request<_>| match request.uri().path() {
                    "/silent" => {
                        heard.notify_one();
                        pending().boxed()
                    }
                    path => {
                        let text = stream::iter([Ok::<_, Infallible>(Frame::data(Bytes::from(number.to_string())))]);
                        let rest = stream::pending().take(usize::from(path == "/endless"));
                        ready(Ok::<_, Infallible>(Response::new(StreamBody::new(text.chain(rest))))).boxed()
                    }
                });
                let stream = TokioIo::new(tls.accept(stream).await.unwrap());
                tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, answer));
            }
        });
        config
    }

    #[tokio::test]
    async fn a_failed_call_says_whether_the_certificate_was_invalid() {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let mut config = server(Arc::default()).await;
        config.root_cert = server(Arc::default()).await.root_cert;
        let error = client(config).unwrap().apiserver_version().await.unwrap_err();
        let error = crate::Error::from_call("read the version".into(), error);
        assert!(matches!(error, crate::Error::Unsettled { is_certificate_invalid: true, .. }), "{error}");
    }

    #[tokio::test]
    async fn calls_and_watches_share_a_connection_until_a_call_is_given_up() {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let heard = Arc::new(Notify::new());
        let client = client(server(heard.clone()).await).unwrap();
        let get = async |path| client.request_text(Request::get(path).body(Vec::new()).unwrap()).await.unwrap();
        assert_eq!(get("/").await, "0");
        assert_eq!(join_all(["/"; 8].map(get)).await, ["0"; 8]);
        let watch = Request::get("/endless?a=b&watch=true").body(Vec::new()).unwrap();
        let mut watch = Box::pin(client.request_stream(watch).await.unwrap());
        let mut seen = [0];
        watch.read_exact(&mut seen).await.unwrap();
        assert_eq!(&seen, b"0");
        assert!(watch.read(&mut seen).now_or_never().is_none());
        tokio::select! {
            _ = get("/silent") => unreachable!(),
            () = heard.notified() => {}
        }
        assert_eq!([get("/").await, get("/").await], ["1"; 2]);
        assert_eq!(watch.read(&mut seen).now_or_never().map(Result::unwrap), Some(0), "the watch has ended");
    }
}
