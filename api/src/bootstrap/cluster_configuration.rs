use std::collections::BTreeMap;

use kube::core::Rule;

use super::EnvVar;
use crate::{apply, choice, model};

/// kubeadm's ClusterConfiguration. The cluster's name, version and networks come from the Cluster and the Machine.
#[apply(model)]
#[x_kube(validation = Rule::new(
    "!has(self.certificateValidityPeriodDays) || !has(self.caCertificateValidityPeriodDays) || \
     self.certificateValidityPeriodDays <= self.caCertificateValidityPeriodDays"
).message("certificates would outlive their CA; lower certificateValidityPeriodDays to caCertificateValidityPeriodDays or less"))]
pub struct ClusterConfiguration {
    /// Where the cluster keeps its state. The default is one etcd member on each control-plane Machine.
    pub etcd: Option<Etcd>,
    /// The `host:port` that Nodes use for the API server. The default is the Cluster's `controlPlaneEndpoint`.
    #[schemars(length(min = 1, max = 512))]
    pub control_plane_endpoint: Option<String>,
    /// Settings for kube-apiserver.
    pub api_server: Option<ApiServer>,
    /// Settings for kube-controller-manager.
    pub controller_manager: Option<Component>,
    /// Settings for kube-scheduler.
    pub scheduler: Option<Component>,
    /// The image of CoreDNS.
    pub dns: Option<Dns>,
    /// The directory for certificates and keys on control-plane Machines. The default is `/etc/kubernetes/pki`.
    #[schemars(length(min = 1, max = 512))]
    pub certificates_dir: Option<String>,
    /// The registry, and path in it, that control-plane images come from.
    #[schemars(length(min = 1, max = 512))]
    pub image_repository: Option<String>,
    /// kubeadm's own feature gates. Those of a component go in its `extraArgs`.
    pub feature_gates: BTreeMap<String, bool>,
    /// How many days kubeadm's certificates are valid. The default is 365. Needs Kubernetes 1.31 or later.
    #[schemars(range(min = 1, max = 1095))]
    pub certificate_validity_period_days: Option<i32>,
    /// How many days generated CAs are valid. The default is 3650.
    #[schemars(range(min = 1, max = 36500))]
    pub ca_certificate_validity_period_days: Option<i32>,
    /// The type of generated keys. The default is `RSA-2048`. Before Kubernetes 1.31 it applies to the CAs and the
    /// kubeconfig, but not to the keys that kubeadm makes.
    pub encryption_algorithm: Option<EncryptionAlgorithm>,
}

#[apply(choice)]
pub enum EncryptionAlgorithm {
    #[default]
    #[serde(rename = "RSA-2048")]
    Rsa2048,
    #[serde(rename = "RSA-3072")]
    Rsa3072,
    #[serde(rename = "RSA-4096")]
    Rsa4096,
    #[serde(rename = "ECDSA-P256")]
    EcdsaP256,
    #[serde(rename = "ECDSA-P384")]
    EcdsaP384,
}

/// One command-line flag.
#[apply(model)]
pub struct Arg {
    /// The flag's name, without dashes in front.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// The flag's value, which may be empty.
    #[schemars(length(min = 0, max = 1024))]
    pub value: String,
}

impl Arg {
    pub(super) fn unique_names() -> Rule {
        Rule::new("self.all(a, self.exists_one(b, a.name == b.name))")
            .message("two arguments have the same name; give each once, joining its values with commas")
    }
}

/// The static Pod of kube-apiserver.
#[apply(model)]
pub struct ApiServer {
    /// Extra flags. They override kubeadm's flags of the same name.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into(), "value".into()]), validation = Arg::unique_names())]
    pub extra_args: Vec<Arg>,
    /// Host paths to mount in the Pod.
    #[schemars(length(min = 1, max = 100))]
    pub extra_volumes: Vec<HostPathMount>,
    /// Environment variables for the container. Needs Kubernetes 1.31 or later.
    #[schemars(length(min = 1, max = 100))]
    pub extra_envs: Vec<EnvVar>,
    /// Further names and addresses for the serving certificate.
    #[serde(rename = "certSANs")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 253)))]
    pub cert_sans: Vec<String>,
}

/// The static Pod of a control-plane component.
#[apply(model)]
pub struct Component {
    /// Extra flags. They override kubeadm's flags of the same name.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into(), "value".into()]), validation = Arg::unique_names())]
    pub extra_args: Vec<Arg>,
    /// Host paths to mount in the Pod.
    #[schemars(length(min = 1, max = 100))]
    pub extra_volumes: Vec<HostPathMount>,
    /// Environment variables for the container. Needs Kubernetes 1.31 or later.
    #[schemars(length(min = 1, max = 100))]
    pub extra_envs: Vec<EnvVar>,
}

/// A path on the host that a static Pod sees.
#[apply(model)]
pub struct HostPathMount {
    /// The volume's name in the Pod.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
    /// The path on the host.
    #[schemars(length(min = 1, max = 512))]
    pub host_path: String,
    /// The path in the container.
    #[schemars(length(min = 1, max = 512))]
    pub mount_path: String,
    /// Whether the mount is read-only.
    pub read_only: Option<bool>,
    /// What must be at the path, as in a Pod's `hostPath.type`: `File`, `DirectoryOrCreate` and so on.
    pub path_type: Option<String>,
}

/// The image of the cluster's DNS server.
#[apply(model)]
pub struct Dns {
    /// Overrides the cluster's `imageRepository` for this image.
    #[schemars(length(min = 1, max = 512))]
    pub image_repository: Option<String>,
    /// Overrides the tag that kubeadm would choose.
    #[schemars(length(min = 1, max = 256))]
    pub image_tag: Option<String>,
}

/// The cluster's etcd.
#[apply(model)]
#[x_kube(validation = Rule::new("!has(self.local) || !has(self.external)").message("set local or external, not both"))]
pub struct Etcd {
    /// A member on each control-plane Machine, run by kubeadm.
    pub local: Option<LocalEtcd>,
    /// An etcd cluster that you run. Put its CA certificate in the Secret `<cluster>-etcd`, and a client certificate
    /// with its key in `<cluster>-apiserver-etcd-client`.
    pub external: Option<ExternalEtcd>,
}

/// The static Pod of etcd.
#[apply(model)]
pub struct LocalEtcd {
    /// Overrides the cluster's `imageRepository` for this image.
    #[schemars(length(min = 1, max = 512))]
    pub image_repository: Option<String>,
    /// Overrides the tag that kubeadm would choose.
    #[schemars(length(min = 1, max = 256))]
    pub image_tag: Option<String>,
    /// The directory for the member's data. The default is `/var/lib/etcd`.
    #[schemars(length(min = 1, max = 512))]
    pub data_dir: Option<String>,
    /// Extra flags. They override kubeadm's flags of the same name.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into(), "value".into()]), validation = Arg::unique_names())]
    pub extra_args: Vec<Arg>,
    /// Environment variables for the container. Needs Kubernetes 1.31 or later.
    #[schemars(length(min = 1, max = 100))]
    pub extra_envs: Vec<EnvVar>,
    /// Further names and addresses for the certificate that clients see.
    #[serde(rename = "serverCertSANs")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 253)))]
    pub server_cert_sans: Vec<String>,
    /// Further names and addresses for the certificate that other members see.
    #[serde(rename = "peerCertSANs")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 253)))]
    pub peer_cert_sans: Vec<String>,
}

/// An etcd cluster outside the control plane.
#[apply(model)]
pub struct ExternalEtcd {
    /// The members' client URLs.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 50), inner(length(min = 1, max = 512)))]
    pub endpoints: Vec<String>,
    /// Where on each control-plane Machine to write etcd's CA certificate.
    #[schemars(length(min = 1, max = 512))]
    pub ca_file: String,
    /// Where to write the client certificate.
    #[schemars(length(min = 1, max = 512))]
    pub cert_file: String,
    /// Where to write the client certificate's key.
    #[schemars(length(min = 1, max = 512))]
    pub key_file: String,
}
