//! Reaches a program on a control-plane host: through the API server if that works, and else directly. The first needs
//! no open port; the second works when the kubelet or the API server is down.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_ok;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use rudderpost_api::core::Machine;
use rudderpost_pki::{Algorithm, Authority, Certificates, Identity, Request};
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Client, Error, within};

pub(crate) const CLIENT_PORT: u16 = 2379;
const DIAL_SECONDS: u64 = 5;
/// How long the way through the API server is tried alone.
const HEAD_START: Duration = Duration::from_secs(1);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// A control-plane host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostAddresses {
    pub node: Option<String>,
    pub addresses: Vec<String>,
    /// For a member of an external etcd: the name that its certificate has, and its port.
    pub external: Option<(String, u16)>,
}

impl HostAddresses {
    /// Behind a proxy, when `is_direct` is false, a Machine's addresses would lead into the caller's own network.
    pub fn of(machine: &Machine, is_direct: bool) -> Self {
        let addresses = machine.internal_addresses().filter(|_| is_direct).map(str::to_owned).collect();
        Self { node: machine.node_name().map(str::to_owned), addresses, external: None }
    }
}

#[derive(Clone)]
pub struct Dialer {
    tls: Arc<ClientConfig>,
    /// The workload cluster, if its API server answers.
    api: Option<kube::Client>,
}

fn tls(trusted: &Certificates, identity: Option<&Identity>) -> Result<ClientConfig, Error> {
    let chain =
        |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().map_err(Error::of);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(trusted.pem())?);
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::of)?.with_root_certificates(roots);
    let Some(Identity { certificate, key }) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(key.expose_pem().as_bytes()).map_err(Error::of)?;
    builder.with_client_auth_cert(chain(certificate.pem())?, key).map_err(Error::of)
}

impl Dialer {
    /// Signs itself a short-lived certificate with etcd's CA.
    pub fn new(authority: &Authority, api: Option<kube::Client>, now: Timestamp) -> Result<Self, Error> {
        let request = Request::client("rudderpost", None).valid_for_days(1);
        let identity = authority.issue(&request, Algorithm::EcdsaP256, now).map_err(Error::of)?;
        Self::with_identity(authority.certificates(), &identity, api)
    }

    /// For an external etcd, whose CA's key is not ours.
    pub fn with_identity(
        trusted: &Certificates,
        identity: &Identity,
        api: Option<kube::Client>,
    ) -> Result<Self, Error> {
        let mut config = tls(trusted, Some(identity))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // Its tables take 20 KiB, and a session with one member is of no use with the next.
        config.resumption = Resumption::disabled();
        Ok(Self { tls: config.into(), api })
    }

    /// With the same certificate.
    pub fn through(&self, api: Option<kube::Client>) -> Self {
        Self { tls: self.tls.clone(), api }
    }

    pub async fn connect(&self, place: &HostAddresses) -> Result<Client, Error> {
        let (component, name, port) = match &place.external {
            // Every kubeadm member's certificate has this name, and none has its Pod's.
            None => ("etcd", "localhost", CLIENT_PORT),
            // That Pod is in its host's network, so a port-forward to it reaches any program there.
            Some((name, port)) => ("kube-apiserver", name.as_str(), *port),
        };
        let route = Route { api: self.api.as_ref(), place, component, port };
        Client::over(route.open(self.tls.clone(), name).await?).await
    }

    /// For a member on this machine.
    pub async fn connect_locally(trusted: &Certificates, identity: &Identity, port: u16) -> Result<Client, Error> {
        let mut config = tls(trusted, Some(identity))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let place = HostAddresses { addresses: vec!["127.0.0.1".into()], ..Default::default() };
        let route = Route { api: None, place: &place, component: "etcd", port };
        Client::over(route.open(config.into(), "localhost").await?).await
    }

    /// When the certificate of the API server on that host expires. kubeadm gives all others the same validity.
    pub async fn api_server_expiry(
        api: Option<&kube::Client>,
        trusted: &Certificates,
        place: &HostAddresses,
        port: u16,
    ) -> Result<Timestamp, Error> {
        let route = Route { api, place, component: "kube-apiserver", port };
        let stream = route.open(tls(trusted, None)?.into(), "kubernetes").await?;
        let own = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let own = own.ok_or_else(|| Error("the API server presented no certificate".into()))?;
        Certificates::from_der(&[own]).map(|own| own.not_after()).map_err(Error::of)
    }
}

struct Route<'a> {
    api: Option<&'a kube::Client>,
    place: &'a HostAddresses,
    component: &'static str,
    port: u16,
}

impl Route<'_> {
    async fn open(&self, tls: Arc<ClientConfig>, name: &str) -> Result<TlsStream<Box<dyn Stream>>, Error> {
        let (connector, name) = (TlsConnector::from(tls), ServerName::try_from(name.to_owned()).map_err(Error::of)?);
        let secure = async |stream: Box<dyn Stream>| connector.connect(name.clone(), stream).await.map_err(Error::of);
        let forward = self.api.zip(self.place.node.as_ref());
        let mut ways = Vec::new();
        ways.extend(forward.map(|(api, node)| async { secure(self.forward(api, node).await?).await }.boxed()));
        for address in &self.place.addresses {
            let direct = async {
                if forward.is_some() {
                    tokio::time::sleep(HEAD_START).await;
                }
                let stream = TcpStream::connect((address.as_str(), self.port)).await.map_err(Error::of)?;
                stream.set_nodelay(true).map_err(Error::of)?;
                secure(Box::new(stream)).await
            };
            ways.push(direct.boxed());
        }
        if ways.is_empty() {
            return Err(Error("the host has no known address, and no port-forward to it is possible".into()));
        }
        within(DIAL_SECONDS, select_ok(ways).map(|first| first.map(|(stream, _)| stream))).await
    }

    async fn forward(&self, api: &kube::Client, node: &str) -> Result<Box<dyn Stream>, Error> {
        let (pods, pod) = (Api::<Pod>::namespaced(api.clone(), "kube-system"), format!("{}-{node}", self.component));
        let mut forward = pods.portforward(&pod, &[self.port]).await.map_err(Error::of)?;
        Ok(Box::new(forward.take_stream(self.port).ok_or_else(|| Error("the port-forward has no stream".into()))?))
    }
}
