use super::{ClusterConfiguration, DiskSetup, File, InitConfiguration, JoinConfiguration, Mount, Ntp, User};
use crate::meta::TemplateMetadata;
use crate::{Condition, apply, choice, kind, model, status};

/// How a server becomes a Node. It is read once, when the bootstrap data is made; later edits do not reach the server.
/// After an in-place update it describes the updated server.
#[apply(kind)]
#[columns(
    CLUSTER_LABEL,
    text("Data secret created", ".status.initialization.dataSecretCreated"),
    WAITING_REASON,
    wide(PAUSED),
    AGE
)]
#[kube(group = "bootstrap.cluster.x-k8s.io", kind = "KubeadmConfig", status = "KubeadmConfigStatus")]
#[kube(doc = "The settings for one Machine's bootstrap data: a cloud-init document that runs `kubeadm init` or \
    `kubeadm join`.")]
pub struct KubeadmConfigSpec {
    /// Settings for the whole cluster. Only the Machine that runs `kubeadm init` is given them; kubeadm stores them in
    /// the cluster for those that join.
    pub cluster_configuration: Option<ClusterConfiguration>,
    /// Settings for the Machine that runs `kubeadm init`.
    pub init_configuration: Option<InitConfiguration>,
    /// Settings for a Machine that runs `kubeadm join`.
    pub join_configuration: Option<JoinConfiguration>,
    /// Files to write before `preKubeadmCommands` run.
    #[schemars(length(min = 1, max = 200))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.path == b.path))")
        .message("two files have the same path; merge them or change one path"))]
    pub files: Vec<File>,
    /// Disks to partition and filesystems to make.
    pub disk_setup: Option<DiskSetup>,
    /// Entries for `/etc/fstab`, each as a list of its fields.
    #[schemars(length(min = 1, max = 100))]
    pub mounts: Vec<Mount>,
    /// Shell commands for cloud-init's `bootcmd`, which runs early in every boot.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 10240)))]
    pub boot_commands: Vec<String>,
    /// Shell commands to run once, before kubeadm. They share one shell with kubeadm and `postKubeadmCommands`.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 10240)))]
    pub pre_kubeadm_commands: Vec<String>,
    /// Shell commands to run once, after kubeadm.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 10240)))]
    pub post_kubeadm_commands: Vec<String>,
    /// Accounts to create.
    #[schemars(length(min = 1, max = 100))]
    pub users: Vec<User>,
    /// Time synchronisation.
    pub ntp: Option<Ntp>,
    /// The format of the bootstrap data. Only `cloud-config`, the default, is supported; with `ignition` the
    /// `Stalled` condition says so and no data is made.
    pub format: Option<Format>,
    /// kubeadm's log level, passed as `--v`.
    pub verbosity: Option<i32>,
    /// Settings for the `ignition` format. Not supported.
    pub ignition: Option<Ignition>,
}

#[apply(choice)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    CloudConfig,
    Ignition,
}

/// Settings for Ignition.
#[apply(model)]
pub struct Ignition {
    /// Additions in the Container Linux Config language.
    pub container_linux_config: Option<ContainerLinuxConfig>,
}

/// A Container Linux Config.
#[apply(model)]
pub struct ContainerLinuxConfig {
    /// The text to merge with the generated configuration.
    #[schemars(length(min = 1, max = 32768))]
    pub additional_config: Option<String>,
    /// Whether a warning about that text is an error.
    pub strict: Option<bool>,
}

/// What the controller last observed.
#[apply(status)]
pub struct KubeadmConfigStatus {
    /// `Ready` says whether the bootstrap data exists; `Waiting` or `Stalled` says why it does not.
    pub conditions: Vec<Condition>,
    /// The steps that are done. They never revert.
    pub initialization: Option<KubeadmConfigInitialization>,
    /// The Secret whose `value` key holds the bootstrap data.
    #[schemars(length(min = 1, max = 253))]
    pub data_secret_name: Option<String>,
}

/// The steps of making bootstrap data.
#[apply(model)]
pub struct KubeadmConfigInitialization {
    /// The Secret in `dataSecretName` has been written.
    pub data_secret_created: Option<bool>,
}

/// The desired state of the template.
#[apply(kind)]
#[columns(text("Cluster", r#".metadata.ownerReferences[?(@.kind=="Cluster")].name"#), AGE)]
#[kube(group = "bootstrap.cluster.x-k8s.io", kind = "KubeadmConfigTemplate")]
#[kube(doc = "The template from which each Machine of a MachineSet gets its KubeadmConfig. An edit applies only to \
    Machines that are created afterwards.")]
pub struct KubeadmConfigTemplateSpec {
    /// What each KubeadmConfig is made from.
    #[serde(default)]
    pub template: KubeadmConfigPattern,
}

/// A KubeadmConfig without a name.
#[apply(model)]
pub struct KubeadmConfigPattern {
    /// Labels and annotations for each KubeadmConfig.
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each KubeadmConfig.
    pub spec: Option<KubeadmConfigSpec>,
}

impl KubeadmConfigSpec {
    /// The etcd cluster that the user runs, if the control plane does not bring its own.
    pub fn external_etcd(&self) -> Option<&super::ExternalEtcd> {
        self.cluster_configuration.as_ref()?.etcd.as_ref()?.external.as_ref()
    }
}
