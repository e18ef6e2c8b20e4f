//! Whom an HTTPS client trusts: the system's authorities, the user's, or one certificate.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, {self},
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};

/// Errors name the two as the fields `caBundle` and `certificateSHA256`.
pub fn trust(
    builder: reqwest::ClientBuilder,
    ca_bundle: Option<&str>,
    certificate_sha256: Option<&str>,
) -> Result<reqwest::ClientBuilder, String> {
    if let Some(fingerprint) = certificate_sha256 {
        let provider = crypto::aws_lc_rs::default_provider();
        let pin = Pin {
            sum: hex::decode(fingerprint.replace(':', "")).map_err(|_| "certificateSHA256 is not hexadecimal")?,
            algorithms: provider.signature_verification_algorithms,
        };
        let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let config = config.map_err(|error| error.to_string())?.dangerous();
        return Ok(builder
            .tls_backend_preconfigured(config.with_custom_certificate_verifier(Arc::new(pin)).with_no_client_auth()));
    }
    let Some(bundle) = ca_bundle else { return Ok(builder) };
    let authorities = reqwest::Certificate::from_pem_bundle(bundle.as_bytes()).ok().filter(|all| !all.is_empty());
    Ok(builder.tls_certs_only(authorities.ok_or("caBundle holds no PEM certificate")?))
}

/// The server still has to prove that it holds the certificate's key.
#[derive(Debug)]
struct Pin {
    sum: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match digest(&SHA256, certificate) {
            sum if sum.as_ref() == self.sum => Ok(ServerCertVerified::assertion()),
            sum => Err(rustls::Error::General(format!("its certificate has the fingerprint {}", hex::encode(sum)))),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
