//! TLS towards an API server. It takes two things that Go does and rustls' defaults do not: a server certificate that
//! is its own CA, and a client certificate of X.509 version 1, as `openssl x509 -req` makes them.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::client::ConfigExt;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, InconsistentKeys, RootCertStore};
use secrecy::ExposeSecret;

use crate::Error;

/// The error completes the sentence "it has …".
pub(crate) fn identity(certificate: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, &'static str> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate).flatten().collect();
    if chain.is_empty() {
        return Err("a client certificate that is not in PEM");
    }
    let key = PrivateKeyDer::from_pem_slice(key).ok().and_then(|key| aws_lc_rs::sign::any_supported_type(&key).ok());
    let identity =
        CertifiedKey::new(chain, key.ok_or("a client key that is not an unencrypted RSA, ECDSA or Ed25519 key")?);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("a client key that does not belong to its certificate")
        }
        _ => Ok(identity.into()),
    }
}

/// With the certificate that `config` holds.
pub fn client_config(config: &Config) -> Result<ClientConfig, Error> {
    let user = &config.auth_info;
    let decode = |data: &str| BASE64_STANDARD.decode(data).unwrap_or_default();
    let pair = user.client_certificate_data.as_ref().zip(user.client_key_data.as_ref());
    let own = pair.map(|(certificate, key)| identity(&decode(certificate), &decode(key.expose_secret())));
    with_identity(config, own.transpose().map_err(|problem| Error(format!("the user has {problem}")))?)
}

pub(crate) fn with_identity(config: &Config, identity: Option<Arc<CertifiedKey>>) -> Result<ClientConfig, Error> {
    fn failed(cause: impl std::fmt::Display) -> Error {
        Error(format!("cannot set up TLS: {cause}"))
    }
    // A Pod's CA is a file that the kubelet renews, and kube-rs follows it.
    if config.root_cert_file.is_some() {
        return config.rustls_client_config().map_err(failed);
    }
    let provider = Arc::new(aws_lc_rs::default_provider());
    let trusted = config.root_cert.clone().unwrap_or_default();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().map(|der| CertificateDer::from(der.as_slice())));
    let speaks_tls = |url: &http::Uri| url.scheme_str() == Some("https");
    // `None` accepts any certificate.
    let chain: Option<Arc<dyn ServerCertVerifier>> = match &config.root_cert {
        _ if config.accept_invalid_certs => None,
        // Neither the server nor a proxy speaks TLS, and a machine may have no CAs at all.
        None if !speaks_tls(&config.cluster_url) && !config.proxy_url.as_ref().is_some_and(speaks_tls) => None,
        None => Some(Arc::new(rustls_platform_verifier::Verifier::new(provider).map_err(failed)?)),
        Some(_) => Some(WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().map_err(failed)?),
    };
    let builder = rudderpost_https::with_certificate_check(move |own, intermediates, name, ocsp, now| match &chain {
        None => Ok(ServerCertVerified::assertion()),
        Some(_) if trusted.iter().any(|trusted| **trusted == **own) => verify_trusted(own, name, now),
        Some(chain) => chain.verify_server_cert(own, intermediates, name, ocsp, now),
    });
    let builder = builder.map_err(failed)?;
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}

/// One of the kubeconfig's own CAs needs no signature, but still the server's name and a valid date.
fn verify_trusted(own: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<ServerCertVerified, rustls::Error> {
    verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
    let (_, parsed) = x509_parser::parse_x509_certificate(own).map_err(|_| CertificateError::BadEncoding)?;
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < parsed.validity().not_before.timestamp() => Err(CertificateError::NotValidYet.into()),
        now if now > parsed.validity().not_after.timestamp() => Err(CertificateError::Expired.into()),
        _ => Ok(ServerCertVerified::assertion()),
    }
}
