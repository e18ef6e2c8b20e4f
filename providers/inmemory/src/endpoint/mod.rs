//! A simulated cluster's port: TLS with the cluster's own CA, and the outages that cut or stall its connections.

mod api_error;
mod discovery;
mod forward;
mod grpc;
mod objects;
mod request;
mod watch;

use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use jiff::Timestamp;
use rudderpost_pki::{Algorithm, Authority, Request};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::api::Outage;
use crate::simulator::Simulator;

pub const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// Below the ports of outgoing connections, one of which could otherwise take an endpoint's during a restart.
const PORTS: Range<u16> = 20000..30000;
const ATTEMPTS: usize = 100;
/// A stalled connection is not read, so this is how one whose client has given up is closed.
const LONGEST_HANG: Duration = Duration::from_secs(300);

const H2: &[u8] = b"h2";

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub struct Authorities {
    pub cluster: Authority,
    pub etcd: Option<Authority>,
}

/// What a connection is served from.
#[derive(Clone)]
struct Backend {
    simulator: Arc<Simulator>,
    api: TlsAcceptor,
    etcd: Option<TlsAcceptor>,
}

/// It closes when it is dropped.
pub struct Endpoint {
    pub port: u16,
    pub simulator: Arc<Simulator>,
    backend: Arc<OnceLock<Backend>>,
    _open: DropGuard,
}

impl Endpoint {
    /// The error is for the user.
    pub fn open(port: Option<u16>) -> Result<Self, String> {
        let listen = |port| {
            let listener = std::net::TcpListener::bind((HOST, port))?;
            listener.set_nonblocking(true)?;
            Ok::<_, io::Error>((port, TcpListener::from_std(listener)?))
        };
        let (port, listener) = match port {
            Some(port) => listen(port).map_err(|cause| {
                let advice = "Stop the process that uses the port, or re-create the cluster";
                format!("cannot listen on {HOST}:{port}: {cause}. {advice}")
            })?,
            None => (1..ATTEMPTS)
                .fold(listen(rand::random_range(PORTS)), |last, _| last.or_else(|_| listen(rand::random_range(PORTS))))
                .map_err(|cause| {
                    format!("cannot listen on any port of {HOST}: {cause}. Delete some simulated clusters")
                })?,
        };
        let (backend, open) = (Arc::<OnceLock<Backend>>::default(), CancellationToken::new());
        tokio::spawn(open.clone().run_until_cancelled_owned(accept(listener, backend.clone(), open.clone())));
        Ok(Self { port, simulator: Arc::default(), backend, _open: open.drop_guard() })
    }

    pub fn has_tls(&self) -> bool {
        self.backend.get().is_some()
    }

    /// Must come before the first server.
    pub fn start_tls(&self, Authorities { cluster, etcd }: &Authorities) -> Result<(), String> {
        let failed = |cause| format!("cannot issue the endpoint's certificates: {cause}");
        let api = acceptor(cluster, &[&HOST.to_string(), "kubernetes"], &[H2, b"http/1.1"]).map_err(failed)?;
        let etcd = etcd.as_ref().map(|ca| acceptor(ca, &["localhost"], &[H2])).transpose().map_err(failed)?;
        if etcd.is_none() {
            self.simulator.state().etcd = None;
        }
        self.backend.get_or_init(|| Backend { simulator: self.simulator.clone(), api, etcd });
        Ok(())
    }
}

fn acceptor(authority: &Authority, names: &[&str], protocols: &[&[u8]]) -> Result<TlsAcceptor, BoxError> {
    let own =
        authority.issue(&Request::server(names[0], names.iter().copied()), Algorithm::EcdsaP256, Timestamp::now())?;
    let chain = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(authority.certificates().pem())?);
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    let key = PrivateKeyDer::from_pem_slice(own.key.expose_pem().as_bytes())?;
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_client_cert_verifier(clients).with_single_cert(chain(own.certificate.pem())?, key)?;
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    Ok(Arc::new(config).into())
}

async fn accept(listener: TcpListener, backend: Arc<OnceLock<Backend>>, open: CancellationToken) {
    loop {
        match (listener.accept().await, backend.get()) {
            (Ok((stream, _)), Some(backend)) => {
                tokio::spawn(open.clone().run_until_cancelled_owned(serve_unless_outage(backend.clone(), stream)));
            }
            (Ok(_), None) => {}
            // For lack of file descriptors, which takes time to pass.
            (Err(error), _) => {
                tracing::warn!("a simulated cluster cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// Serves one connection, except during an outage.
async fn serve_unless_outage(backend: Backend, stream: TcpStream) {
    let mut outage = backend.simulator.outage.subscribe();
    let mut connection = pin!(serve(backend, stream));
    loop {
        let current = *outage.borrow_and_update();
        match current {
            Some(Outage::Refuse) => return,
            Some(Outage::Hang) => {
                let Ok(_) = tokio::time::timeout(LONGEST_HANG, outage.changed()).await else { return };
            }
            None => tokio::select! {
                biased;
                _ = outage.changed() => {}
                _ = &mut connection => return,
            },
        }
    }
}

async fn serve(backend: Backend, stream: TcpStream) -> Result<(), BoxError> {
    stream.set_nodelay(true)?;
    let stream = backend.api.accept(stream).await?;
    let service = service_fn(move |request| request::answer(backend.clone(), request));
    if stream.get_ref().1.alpn_protocol() == Some(H2) {
        return Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await?);
    }
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await?)
}
