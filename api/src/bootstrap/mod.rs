//! The kinds of `bootstrap.cluster.x-k8s.io`.

mod cluster_configuration;
mod config;
mod discovery;
mod environment;
mod host;
mod node;

pub use cluster_configuration::*;
pub use config::*;
pub use discovery::*;
pub use environment::*;
pub use host::*;
pub use node::*;

crate::conditioned!(KubeadmConfig);

/// On a KubeadmConfig: the Secret with the bootstrap data exists.
pub const DATA_SECRET_AVAILABLE: &str = "DataSecretAvailable";
/// On a KubeadmConfig and a KubeadmControlPlane: the cluster's CA Secrets exist and can be used.
pub const CERTIFICATES_AVAILABLE: &str = "CertificatesAvailable";
