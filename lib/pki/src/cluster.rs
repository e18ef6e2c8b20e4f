//! What the control-plane hosts of one cluster share.

use crate::{Authority, Certificates, Identity, PrivateKey};

/// Everything from which kubeadm derives a control-plane host's own certificates.
#[derive(Debug, Clone)]
pub struct ClusterKeys {
    pub cluster: Authority,
    pub front_proxy: Authority,
    pub service_account: ServiceAccountKeys,
    pub etcd: EtcdKeys,
}

/// The key that signs service-account tokens.
#[derive(Debug, Clone)]
pub struct ServiceAccountKeys {
    /// The PEM blocks that tokens are verified with. During a rotation there are several.
    pub public: String,
    pub key: PrivateKey,
}

#[derive(Debug, Clone)]
pub enum EtcdKeys {
    /// Each control-plane host runs a member, and signs for it.
    Stacked(Authority),
    /// Someone else runs etcd, and has signed a certificate for the API servers.
    External { trusted: Certificates, client: Identity },
}
