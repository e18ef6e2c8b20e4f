//! Servers with a certificate, for clients that must check one.

use std::sync::Arc;

use rudderpost_pki::{Algorithm, Authority, Identity, Request};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub fn server_identity(authority: &Authority, address: &str) -> Identity {
    authority
        .issue(&Request::server("server", [address]), Algorithm::default(), jiff::Timestamp::now())
        .expect("a certificate")
}

pub fn server_config(identity: &Identity) -> Arc<ServerConfig> {
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.pem().as_bytes()).expect("PEM")];
    let key = PrivateKeyDer::from_pem_slice(identity.key.expose_pem().as_bytes()).expect("PEM");
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("TLS versions").with_no_client_auth();
    Arc::new(builder.with_single_cert(chain, key).expect("a matching key"))
}
