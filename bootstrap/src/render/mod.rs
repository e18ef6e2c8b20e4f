//! Turns a KubeadmConfig's spec into a cloud-init document. Nothing here does I/O.

mod files;
mod hand_edits;
mod host;
pub(crate) mod kubeadm;
mod template;
pub mod update;
mod update_target;
mod v1beta3;
mod yaml;

use std::collections::BTreeMap;

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::{Format, KubeadmConfigSpec, SecretKey};
use rudderpost_api::core::Cluster;
use rudderpost_pki::{Certificates, ClusterKeys};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde_json::json;

/// A Secret holds 1 MiB, and the document is not all that is in it.
pub const MAX_DOCUMENT_BYTES: usize = 1_000_000;

const INIT_CONFIG: &str = "/run/kubeadm/kubeadm.yaml";
const ENDPOINT_CHECK: &str = "/run/kubeadm/check-endpoint.sh";
const JOIN_CONFIG: &str = "/run/kubeadm/kubeadm-join-config.yaml";
/// Infrastructure providers look for this file to learn that kubeadm succeeded.
const SENTINEL: &str = "/run/cluster-api/bootstrap-success.complete";
/// Writing it makes the sentinel's folder.
const PLACEHOLDER: &str = "/run/cluster-api/placeholder";

/// All that goes into one Machine's document.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub spec: &'a KubeadmConfigSpec,
    pub cluster: &'a Cluster,
    /// The Machine's version.
    pub version: &'a KubernetesVersion,
    /// The control plane's version, for files with `contentFormat: Template`.
    pub control_plane_version: Option<&'a KubernetesVersion>,
    pub role: Role<'a>,
    /// The token to join with, if [`needs_token`] says so.
    pub token: Option<&'a SecretString>,
    /// The value of each of [`secret_keys`].
    pub secrets: &'a BTreeMap<SecretKey, SecretSlice<u8>>,
}

/// What the Machine does, with the keys that it may see.
#[derive(Debug, Clone, Copy)]
pub enum Role<'a> {
    Init(&'a ClusterKeys),
    JoinControlPlane(&'a ClusterKeys),
    JoinWorker(&'a Certificates),
}

impl<'a> Role<'a> {
    fn trusted(self) -> &'a Certificates {
        match self {
            Self::Init(keys) | Self::JoinControlPlane(keys) => keys.cluster.certificates(),
            Self::JoinWorker(trusted) => trusted,
        }
    }
}

/// Why there can be no document. No message quotes a file's content or a Secret's value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("Ignition is not supported; remove `format: ignition` and `ignition`, and use an image with cloud-init")]
    Ignition,
    #[error("Kubernetes {0} is not supported; set the version to 1.22 or later")]
    UnsupportedVersion(KubernetesVersion),
    #[error(
        "joinConfiguration.controlPlane is set for a worker; remove it, or give the Machine the label \
         cluster.x-k8s.io/control-plane"
    )]
    WorkerWithControlPlane,
    #[error("the Cluster has no controlPlaneEndpoint; set it on the Cluster or on its infrastructure cluster")]
    NoEndpoint,
    #[error("Secret {} has no key {}; add it, or correct the reference", .0.name, .0.key)]
    MissingSecretKey(SecretKey),
    #[error("key {} of Secret {} is not UTF-8 text, which it must be for {what}", key.key, key.name)]
    NotText { key: SecretKey, what: String },
    #[error("the template in file {path} cannot be expanded: {cause}")]
    Template { path: String, cause: template::Error },
    #[error(
        "file {0} would be overwritten by kubeadm's configuration; change that file from preKubeadmCommands instead"
    )]
    ReservedPath(String),
    #[error(
        "the bootstrap data would be larger than {MAX_DOCUMENT_BYTES} bytes; compress large files (`encoding: \
         gzip+base64`), or fetch them from preKubeadmCommands"
    )]
    TooLarge,
    #[error("the bootstrap data cannot be written as YAML: {0}")]
    Yaml(String),
}

/// Refuses what no Secret or certificate could put right.
pub fn check(spec: &KubeadmConfigSpec, version: &KubernetesVersion, control_plane: bool) -> Result<(), Error> {
    if spec.format == Some(Format::Ignition) || spec.ignition.is_some() {
        Err(Error::Ignition)
    } else if (version.major(), version.minor()) < (1, 22) {
        Err(Error::UnsupportedVersion(version.clone()))
    } else if !control_plane && spec.join_configuration.as_ref().is_some_and(|join| join.control_plane.is_some()) {
        Err(Error::WorkerWithControlPlane)
    } else {
        Ok(())
    }
}

/// The values that the spec takes from Secrets.
pub fn secret_keys(spec: &KubeadmConfigSpec) -> impl Iterator<Item = &SecretKey> {
    let contents = spec.files.iter().filter_map(|file| file.content_from.as_ref());
    let passwords = spec.users.iter().filter_map(|user| user.passwd_from.as_ref());
    contents.chain(passwords).map(|source| &source.secret)
}

/// The `write_files` and `users` of the document, as far as Secrets give their content. An entry that cannot be made is
/// left out.
pub fn from_secrets(input: &Input) -> serde_json::Value {
    let (mut write_files, mut users) = (files::certificates(input), Vec::new());
    for file in input.spec.files.iter().filter(|file| file.content_from.is_some()) {
        let spec = KubeadmConfigSpec { files: vec![file.clone()], ..Default::default() };
        write_files.extend(files::of_user(&Input { spec: &spec, ..*input }).unwrap_or_default());
    }
    // A file of the user's own takes the place of ours.
    let inline = || input.spec.files.iter().filter(|file| file.content_from.is_none());
    write_files.retain(|entry| inline().all(|file| entry["path"] != file.path));
    for user in input.spec.users.iter().filter(|user| user.passwd_from.is_some()) {
        let spec = KubeadmConfigSpec { users: vec![user.clone()], ..Default::default() };
        users.extend(host::users(&Input { spec: &spec, ..*input }).unwrap_or_default());
    }
    json!({"write_files": write_files, "users": users})
}

pub fn is_external_etcd_file(spec: &KubeadmConfigSpec, path: &str) -> bool {
    spec.external_etcd()
        .is_some_and(|etcd| [&etcd.ca_file, &etcd.cert_file, &etcd.key_file].iter().any(|it| *it == path))
}

/// Whether a Machine that joins with this spec needs a token to be made for it.
pub fn needs_token(spec: &KubeadmConfigSpec) -> bool {
    spec.join_configuration.as_ref().and_then(|join| join.discovery.as_ref()).is_none_or(|discovery| {
        discovery.file.is_none() && discovery.bootstrap_token.as_ref().is_none_or(|own| own.token.is_none())
    })
}

/// The fields of the spec that kubeadm of this version has no place for, and that the document leaves out.
pub fn omitted_fields(spec: &KubeadmConfigSpec, version: &KubernetesVersion) -> Vec<String> {
    if rudderpost_kubeadm::cluster_configuration::reads_v1beta3(version) {
        v1beta3::omitted_fields(spec)
    } else {
        Vec::new()
    }
}

/// The cloud-init document.
pub fn cloud_config(input: &Input) -> Result<SecretString, Error> {
    compose(input, false)
}

/// Likewise, but `kubeadm init` does not run if a cluster with the same CA answers at the endpoint.
pub fn cloud_config_checking_endpoint(input: &Input) -> Result<SecretString, Error> {
    compose(input, true)
}

fn compose(input: &Input, checks_endpoint: bool) -> Result<SecretString, Error> {
    let spec = input.spec;
    check(spec, input.version, !matches!(input.role, Role::JoinWorker(_)))?;
    let (verb, config_path, config) = match input.role {
        Role::Init(_) => ("init", INIT_CONFIG, kubeadm::init(input)?),
        Role::JoinControlPlane(_) | Role::JoinWorker(_) => ("join", JOIN_CONFIG, kubeadm::join(input)?),
    };
    if spec.files.iter().any(|file| file.path == config_path) {
        return Err(Error::ReservedPath(config_path.into()));
    }

    let mut write_files = files::certificates(input);
    write_files.extend(files::of_user(input)?);
    write_files.extend(files::discovery_kubeconfig(input)?);
    write_files.push(files::of_root(config_path, "0640", &config));
    write_files.push(files::of_root(PLACEHOLDER, "0640", "This folder will hold the outcome of the bootstrap.\n"));

    let verbosity = spec.verbosity.map(|level| format!(" --v {level}")).unwrap_or_default();
    let mut kubeadm = format!("kubeadm {verb} --config {config_path}{verbosity} && echo success > {SENTINEL}");
    if checks_endpoint {
        write_files.push(files::of_root(ENDPOINT_CHECK, "0640", include_str!("check-endpoint.sh")));
        // In one entry, since cloud-init carries on after one that fails.
        kubeadm = format!("sh {ENDPOINT_CHECK} {config_path} && {kubeadm}");
    }
    let runcmd: Vec<_> =
        spec.pre_kubeadm_commands.iter().chain([&kubeadm]).chain(&spec.post_kubeadm_commands).collect();

    document(&json!({
        "write_files": write_files,
        "bootcmd": unless_empty(&spec.boot_commands),
        "runcmd": runcmd,
        "ntp": spec.ntp,
        "users": unless_empty(&host::users(input)?),
        "disk_setup": host::disk_setup(spec),
        "fs_setup": unless_empty(&host::fs_setup(spec)),
        "mounts": unless_empty(&spec.mounts),
    }))
}

fn document(keys: &serde_json::Value) -> Result<SecretString, Error> {
    let document = format!("## template: jinja\n#cloud-config\n{}", yaml::to_string(keys)?);
    if document.len() > MAX_DOCUMENT_BYTES { Err(Error::TooLarge) } else { Ok(document.into()) }
}

impl Input<'_> {
    fn secret(&self, key: &SecretKey) -> Result<&[u8], Error> {
        self.secrets.get(key).map(ExposeSecret::expose_secret).ok_or_else(|| Error::MissingSecretKey(key.clone()))
    }

    fn secret_text(&self, key: &SecretKey, what: &str) -> Result<&str, Error> {
        str::from_utf8(self.secret(key)?).map_err(|_| Error::NotText { key: key.clone(), what: what.into() })
    }
}

/// cloud-init's schema refuses empty lists.
fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

/// One shell command, with each word quoted.
fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

#[cfg(test)]
mod tests;
