//! Kubeconfigs, with the meaning that kubectl gives them. kube-rs refuses some that kubectl takes, so only its
//! [`kube::Config`] is used here, to carry the settings.
//!
//! ```text
//! files -> Kubeconfig -> select: one context -> Config -> service (credentials, proxy, tls)
//! ```

mod credentials;
mod file;
mod proxy;
mod select;
mod service;
#[cfg(test)]
mod tests;
mod tls;

pub use self::file::Kubeconfig;
pub use self::proxy::use_proxy_of_environment;
pub use self::service::{Observer, Service, service};
pub use self::tls::client_config;

/// It names the file and the entry where it can, and quotes no credential.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
