//! What `rudderpost adopt` needs for a server that has never run bootstrap data.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::annotations::ADOPTED_MANIFESTS;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_kubeadm::certificates::{ClusterSecrets, new_secret, secret_metadata};
use rudderpost_kubeadm::static_pods::UPDATE_LABEL;
use rudderpost_machines::edits::sha256;
use rudderpost_pki::Certificates;

use crate::render::{self, Input, Role};
use crate::{delivered, edits};

const FORMAT: &str = "1";

/// The configuration from which an update would have kubeadm write this server's static Pod manifests.
pub fn kubeadm_config(
    spec: &KubeadmConfigSpec,
    cluster: &Cluster,
    version: &KubernetesVersion,
    trusted: &Certificates,
    node: &str,
) -> Result<String, render::Error> {
    let (role, secrets) = (Role::JoinWorker(trusted), &Default::default());
    let input = Input { spec, cluster, version, control_plane_version: None, role, token: None, secrets };
    render::kubeadm::for_node(&input, node)
}

/// The value of [`ADOPTED_MANIFESTS`]. A restart by an update changes a label, which therefore does not count.
pub fn manifests_annotation<'a>(manifests: impl IntoIterator<Item = &'a str>) -> String {
    let sum = |text: &str| {
        let lines = text.split_terminator('\n').filter(|line| !line.contains(&format!("{UPDATE_LABEL}:")));
        sha256(lines.flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())
    };
    [FORMAT.to_owned()].into_iter().chain(manifests.into_iter().map(sum)).collect::<Vec<_>>().join(",")
}

pub(crate) fn manifest_sums(config: &KubeadmConfig) -> Vec<&str> {
    let mut entries = config.annotation(ADOPTED_MANIFESTS).unwrap_or_default().split(',');
    if entries.next() == Some(FORMAT) { entries.collect() } else { Vec::new() }
}

/// A data Secret with no data to run. It records that the server has this spec and what these Secrets hold now, so
/// that later edits are noticed.
pub fn data_secret(
    config: &KubeadmConfig,
    machine: &Machine,
    cluster: &Cluster,
    keys: &ClusterSecrets,
    files: &[Arc<Secret>],
) -> Secret {
    let files = files.iter().map(|secret| (secret.name().to_owned(), secret.clone())).collect();
    let sources = edits::SecretSources { cluster_secrets: keys, user_secrets: &files, control_plane_version: None };
    let mut record = edits::from_secrets(&config.spec, machine, cluster, sources, Timestamp::now());
    record.fields = delivered::field_digests(&config.spec);
    new_secret(secret_metadata(config.name(), cluster.name(), config), [(delivered::DATA_KEY, &*record.text())])
}
