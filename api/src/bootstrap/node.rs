use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Arg, Discovery};
use crate::{apply, choice, model};

/// kubeadm's InitConfiguration.
#[apply(model)]
pub struct InitConfiguration {
    /// Tokens for `kubeadm init` to create. Machines do not need them: each gets a token of its own.
    #[schemars(length(min = 1, max = 100))]
    pub bootstrap_tokens: Vec<BootstrapToken>,
    /// How the Node is registered.
    pub node_registration: Option<NodeRegistration>,
    /// Where this Machine's own API server listens.
    #[serde(rename = "localAPIEndpoint")]
    pub local_api_endpoint: Option<LocalApiEndpoint>,
    /// Phases of `kubeadm init` to leave out, such as `addon/kube-proxy`.
    #[schemars(length(min = 1, max = 50), inner(length(min = 1, max = 256)))]
    pub skip_phases: Vec<String>,
    /// Patches for the static Pods and the kubelet's configuration.
    pub patches: Option<Patches>,
    /// kubeadm's timeouts.
    pub timeouts: Option<Timeouts>,
}

/// kubeadm's JoinConfiguration.
#[apply(model)]
pub struct JoinConfiguration {
    /// How the Node is registered.
    pub node_registration: Option<NodeRegistration>,
    /// Where kubeadm keeps the cluster's CA certificate. The default is `/etc/kubernetes/pki/ca.crt`.
    #[schemars(length(min = 1, max = 512))]
    pub ca_cert_path: Option<String>,
    /// How the Machine finds the cluster and comes to trust it. By default it gets a token, the Cluster's endpoint and
    /// the hashes of the CA.
    pub discovery: Option<Discovery>,
    /// Settings for a control-plane Machine. A worker must not have them.
    pub control_plane: Option<JoinControlPlane>,
    /// Phases of `kubeadm join` to leave out.
    #[schemars(length(min = 1, max = 50), inner(length(min = 1, max = 256)))]
    pub skip_phases: Vec<String>,
    /// Patches for the static Pods and the kubelet's configuration.
    pub patches: Option<Patches>,
    /// kubeadm's timeouts.
    pub timeouts: Option<Timeouts>,
}

/// What only a joining control-plane Machine needs.
#[apply(model)]
pub struct JoinControlPlane {
    /// Where this Machine's own API server listens.
    #[serde(rename = "localAPIEndpoint")]
    pub local_api_endpoint: Option<LocalApiEndpoint>,
}

/// The address of one API server.
#[apply(model)]
pub struct LocalApiEndpoint {
    /// The IP address that it announces. The default is that of the interface with the default route.
    #[schemars(length(min = 1, max = 39))]
    pub advertise_address: Option<String>,
    /// Its port. The default is 6443.
    #[schemars(range(min = 1, max = 65535))]
    pub bind_port: Option<i32>,
}

/// A token with which Nodes can join.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.expires)").field_path(".expires")
    .message("expires is not supported, because kubeadm refuses it in a configuration file; use ttlSeconds"))]
pub struct BootstrapToken {
    /// The token: six characters, a dot and sixteen more, all of them lower-case letters or digits.
    #[schemars(length(min = 1, max = 23))]
    #[x_kube(validation = Rule::new("self.matches('^[a-z0-9]{6}[.][a-z0-9]{16}$')")
        .message("a token looks like abcdef.0123456789abcdef; make one with `kubeadm token generate`"))]
    pub token: String,
    /// A note on what it is for.
    #[schemars(length(min = 1, max = 512))]
    pub description: Option<String>,
    /// How many seconds the token is valid. The default is 24 hours; 0 means that it never expires.
    #[schemars(range(min = 0))]
    pub ttl_seconds: Option<i32>,
    /// When it stops working. Not supported, because kubeadm refuses it: use `ttlSeconds`.
    pub expires: Option<Time>,
    /// What it may be used for: `signing`, `authentication` or, by default, both.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 256)))]
    pub usages: Vec<String>,
    /// The groups that its bearer belongs to. Each starts with `system:bootstrappers:`.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 256)))]
    pub groups: Vec<String>,
}

/// How a Node is registered.
#[apply(model)]
pub struct NodeRegistration {
    /// The Node's name. The default is the host name. Jinja such as `{{ v1.local_hostname }}` is expanded on the server.
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// The container runtime's socket. By default kubeadm looks for one.
    #[schemars(length(min = 1, max = 512))]
    pub cri_socket: Option<String>,
    /// The Node's first taints. If unset, a control-plane Node gets kubeadm's usual taint; `[]` gives it none.
    #[schemars(length(min = 0, max = 100))]
    pub taints: Option<Vec<NodeTaint>>,
    /// Flags for the kubelet.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into(), "value".into()]), validation = Arg::unique_names())]
    pub kubelet_extra_args: Vec<Arg>,
    /// kubeadm's preflight checks that may fail, such as `Swap`; `all` covers every one.
    #[schemars(length(min = 1, max = 50), inner(length(min = 1, max = 512)))]
    pub ignore_preflight_errors: Vec<String>,
    /// When kubeadm pulls control-plane images. The default is `IfNotPresent`.
    pub image_pull_policy: Option<PullPolicy>,
    /// Whether it pulls them one by one, which is the default. Needs Kubernetes 1.31 or later.
    pub image_pull_serial: Option<bool>,
}

#[apply(choice)]
pub enum PullPolicy {
    Always,
    #[default]
    IfNotPresent,
    Never,
}

/// A taint, as on a Node.
#[apply(model)]
pub struct NodeTaint {
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    pub value: Option<String>,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
    /// When it was added.
    pub time_added: Option<Time>,
}

/// Patches that kubeadm applies to what it writes.
#[apply(model)]
pub struct Patches {
    /// A directory on the server with files such as `kube-apiserver+merge.yaml`. Write them with `files`.
    #[schemars(length(min = 1, max = 512))]
    pub directory: Option<String>,
}

/// kubeadm's time limits. Before Kubernetes 1.31 it knows only `controlPlaneComponentHealthCheckSeconds` and
/// `tlsBootstrapSeconds`.
#[apply(model)]
pub struct Timeouts {
    /// Seconds to wait for the control-plane components to become healthy.
    #[schemars(range(min = 0))]
    pub control_plane_component_health_check_seconds: Option<i32>,
    /// Seconds to wait for the kubelet to become healthy.
    #[schemars(range(min = 0))]
    pub kubelet_health_check_seconds: Option<i32>,
    /// Seconds to wait for a call to the API server, with its retries.
    #[serde(rename = "kubernetesAPICallSeconds")]
    #[schemars(range(min = 0))]
    pub kubernetes_api_call_seconds: Option<i32>,
    /// Seconds to wait for a call to etcd, with its retries.
    #[serde(rename = "etcdAPICallSeconds")]
    #[schemars(range(min = 0))]
    pub etcd_api_call_seconds: Option<i32>,
    /// Seconds to wait for a joining kubelet to get its certificate.
    #[schemars(range(min = 0))]
    pub tls_bootstrap_seconds: Option<i32>,
    /// Seconds to wait for a joining Machine to find and verify the cluster.
    #[schemars(range(min = 0))]
    pub discovery_seconds: Option<i32>,
}
