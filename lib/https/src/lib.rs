//! Whom an HTTPS client trusts: the system's authorities, the user's, or one certificate.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, SignatureScheme};

/// Errors name the two as the fields `caBundle` and `certificateSHA256`.
pub fn trust(
    builder: reqwest::ClientBuilder,
    ca_bundle: Option<&str>,
    certificate_sha256: Option<&str>,
) -> Result<reqwest::ClientBuilder, String> {
    if let Some(fingerprint) = certificate_sha256 {
        let pinned = hex::decode(fingerprint.replace(':', "")).map_err(|_| "certificateSHA256 is not hexadecimal")?;
        let config = with_certificate_check(move |certificate, _, _, _, _| match digest(&SHA256, certificate) {
            sum if sum.as_ref() == pinned => Ok(ServerCertVerified::assertion()),
            sum => Err(rustls::Error::General(format!("its certificate has the fingerprint {}", hex::encode(sum)))),
        });
        return Ok(builder.tls_backend_preconfigured(config.map_err(|error| error.to_string())?.with_no_client_auth()));
    }
    let Some(bundle) = ca_bundle else { return Ok(builder) };
    let authorities = reqwest::Certificate::from_pem_bundle(bundle.as_bytes()).ok().filter(|all| !all.is_empty());
    Ok(builder.tls_certs_only(authorities.ok_or("caBundle holds no PEM certificate")?))
}

/// The TLS error among the causes of `error`.
pub fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref).map(|inner| inner as _);
    error.downcast_ref().or_else(|| tls_error(wrapped.or(error.source())?))
}

/// Why a client that [`trust`] has set up rejected the server's certificate, if that is what `error` is about.
pub fn certificate_rejection(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    match tls_error(error)? {
        // A pinned certificate differs.
        rustls::Error::General(cause) => Some(cause.clone()),
        error @ (rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
            Some(error.to_string())
        }
        _ => None,
    }
}

type Verdict = Result<ServerCertVerified, rustls::Error>;
type Check = dyn Fn(&CertificateDer, &[CertificateDer], &ServerName, &[u8], UnixTime) -> Verdict + Send + Sync;

/// Lets `check` judge the server's certificate. It gets the arguments of [`ServerCertVerifier::verify_server_cert`].
/// The server still has to prove that it holds the certificate's key.
pub fn with_certificate_check(
    check: impl Fn(&CertificateDer, &[CertificateDer], &ServerName, &[u8], UnixTime) -> Verdict + Send + Sync + 'static,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    let provider = crypto::aws_lc_rs::default_provider();
    let verifier = Verifier { check: Box::new(check), algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

#[derive(derive_more::Debug)]
#[debug("Verifier")]
struct Verifier {
    check: Box<Check>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict {
        (self.check)(certificate, intermediates, name, ocsp, now)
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
