//! Keys, certificates and kubeconfigs, in the forms that kubeadm and Cluster API read.
//!
//! Nothing here does I/O or reads the clock. Generating an RSA key can take seconds, so async callers use
//! `spawn_blocking`.

mod authority;
mod certificates;
mod cluster;
mod key;
mod kubeconfig;

pub use authority::{Authority, BACKDATE, Identity, Request};
pub use certificates::Certificates;
pub use cluster::{ClusterKeys, EtcdKeys, ServiceAccountKeys};
pub use key::{Algorithm, PrivateKey};
pub use kubeconfig::kubeconfig;
pub use secrecy::{ExposeSecret, SecretString};

/// What went wrong. No message quotes its input, which may be a private key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no PEM block of type CERTIFICATE")]
    NoCertificate,
    #[error("certificate {0} of the bundle is not valid X.509")]
    BadCertificate(usize),
    #[error("it holds no PEM private key (PKCS#1, SEC1 or PKCS#8)")]
    NoKey,
    #[error("the private key is encrypted; store it without a passphrase")]
    EncryptedKey,
    #[error("the private key is damaged, or is not RSA (2048 to 8192 bits), ECDSA or Ed25519")]
    BadKey,
    #[error("the private key does not belong to the first certificate")]
    KeyMismatch,
    #[error("the first certificate is not a CA that may sign certificates")]
    NotAnAuthority,
    #[error("the CA expired at {0}")]
    Expired(jiff::Timestamp),
    #[error("the certificate was not signed by this CA")]
    ForeignCertificate,
    #[error("{0:?} is neither an IP address nor an ASCII host name")]
    BadName(String),
    #[error("a validity of {0} days is out of range")]
    BadValidity(u32),
    #[error("cannot {action}: {cause}")]
    Failed { action: &'static str, cause: String },
}

impl Error {
    fn failed<E: std::fmt::Display>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Failed { action, cause: cause.to_string() }
    }
}

fn encode_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
