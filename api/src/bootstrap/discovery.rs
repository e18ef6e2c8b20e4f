use std::collections::BTreeMap;

use crate::{apply, model};

/// How a joining Machine finds its cluster and comes to trust it.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.bootstrapToken) || !has(self.file)")
    .message("set bootstrapToken or file, not both"))]
pub struct Discovery {
    /// Discovery with a token, which is the default. Whatever is unset is filled in, in the bootstrap data only.
    pub bootstrap_token: Option<TokenDiscovery>,
    /// Discovery with a kubeconfig file. No token is then made.
    pub file: Option<FileDiscovery>,
    /// The token with which the kubelet asks for its certificate. The default is the discovery token.
    #[schemars(length(min = 1, max = 512))]
    pub tls_bootstrap_token: Option<String>,
}

/// Discovery with a bootstrap token.
#[apply(model)]
pub struct TokenDiscovery {
    /// A token of your own, which you keep valid. If unset, one is made and kept valid until the Machine has joined.
    #[schemars(length(min = 1, max = 512))]
    pub token: Option<String>,
    /// The `host:port` to join through. The default is the Cluster's `controlPlaneEndpoint`.
    #[schemars(length(min = 1, max = 512))]
    pub api_server_endpoint: Option<String>,
    /// The public keys that the cluster's CA may have, each as `sha256:` and a hash. The default is those in the Secret
    /// `<cluster>-ca`.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 512)))]
    pub ca_cert_hashes: Vec<String>,
    /// Lets kubeadm join without CA hashes. The hashes are filled in anyway, so the CA is always verified.
    #[serde(rename = "unsafeSkipCAVerification")]
    pub unsafe_skip_ca_verification: Option<bool>,
}

/// Discovery with a kubeconfig.
#[apply(model)]
pub struct FileDiscovery {
    /// The kubeconfig's path on the server, or its HTTPS URL.
    #[schemars(length(min = 1, max = 512))]
    pub kube_config_path: String,
    /// If set, a kubeconfig is made from this and written to `kubeConfigPath`.
    pub kube_config: Option<DiscoveryKubeconfig>,
}

/// The parts of a kubeconfig.
#[apply(model)]
pub struct DiscoveryKubeconfig {
    /// How to reach the cluster.
    pub cluster: Option<KubeconfigCluster>,
    /// How to authenticate to it.
    pub user: KubeconfigUser,
}

/// A kubeconfig's cluster.
#[apply(model)]
pub struct KubeconfigCluster {
    /// The API server's URL. The default comes from the Cluster's `controlPlaneEndpoint`.
    #[schemars(length(min = 1, max = 512))]
    pub server: Option<String>,
    /// The name to expect in its certificate, if not the one in the URL.
    #[schemars(length(min = 1, max = 512))]
    pub tls_server_name: Option<String>,
    /// Accepts any certificate, so that anyone on the network path can impersonate the cluster.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The CA certificates to trust, as base64 of their PEM. The default is those in the Secret `<cluster>-ca`.
    #[schemars(length(min = 1, max = 51200), extend("format" = "byte"))]
    pub certificate_authority_data: Option<String>,
    /// A proxy to connect through.
    #[serde(rename = "proxyURL")]
    #[schemars(length(min = 1, max = 512))]
    pub proxy_url: Option<String>,
}

/// A kubeconfig's user.
#[apply(model)]
pub struct KubeconfigUser {
    /// An authentication plugin that is built into the client.
    pub auth_provider: Option<AuthProvider>,
    /// A program on the server that prints credentials.
    pub exec: Option<CredentialProgram>,
}

/// A built-in authentication plugin.
#[apply(model)]
pub struct AuthProvider {
    /// The plugin's name.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// Its settings.
    pub config: BTreeMap<String, String>,
}

/// A program that prints an ExecCredential.
#[apply(model)]
pub struct CredentialProgram {
    /// The program.
    #[schemars(length(min = 1, max = 1024))]
    pub command: String,
    /// Its arguments.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 512)))]
    pub args: Vec<String>,
    /// Variables to add to its environment.
    #[schemars(length(min = 1, max = 100))]
    pub env: Vec<CredentialEnvVar>,
    /// The version of ExecCredential that it speaks. The default is `client.authentication.k8s.io/v1`.
    #[schemars(length(min = 1, max = 512))]
    pub api_version: Option<String>,
    /// Whether it is told about the cluster, in `KUBERNETES_EXEC_INFO`.
    pub provide_cluster_info: Option<bool>,
}

/// An environment variable.
#[apply(model)]
pub struct CredentialEnvVar {
    /// The variable's name.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
    /// Its value.
    #[schemars(length(min = 1, max = 512))]
    pub value: String,
}
