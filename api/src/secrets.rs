//! The names, type and keys of the Secrets that controllers leave for each other.

/// The type of every generated Secret.
pub const TYPE: &str = "cluster.x-k8s.io/secret";
/// Holds a kubeconfig, or bootstrap data.
pub const VALUE_KEY: &str = "value";
/// Beside bootstrap data: `cloud-config` or `ignition`.
pub const FORMAT_KEY: &str = "format";
pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY_KEY: &str = "tls.key";

/// What a cluster's Secret is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    Kubeconfig,
    ClusterCa,
    EtcdCa,
    FrontProxyCa,
    ServiceAccount,
    ApiServerEtcdClient,
}

impl Purpose {
    pub fn secret_name(self, cluster: &str) -> String {
        let suffix = match self {
            Self::Kubeconfig => "kubeconfig",
            Self::ClusterCa => "ca",
            Self::EtcdCa => "etcd",
            Self::FrontProxyCa => "proxy",
            Self::ServiceAccount => "sa",
            Self::ApiServerEtcdClient => "apiserver-etcd-client",
        };
        format!("{cluster}-{suffix}")
    }
}
