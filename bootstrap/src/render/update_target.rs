//! The running server that an in-place update is rendered for.

use std::collections::BTreeMap;

use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::operation::Update;

/// Where an update stages its files on the server.
pub const WORK: &str = "/run/kubeadm/update";

/// The server as it is before the update.
#[derive(Debug, Clone, Copy)]
pub struct UpdateTarget<'a> {
    pub id: &'a str,
    pub update: &'a Update,
    pub node: &'a str,
    pub is_control_plane: bool,
    pub spec: &'a KubeadmConfigSpec,
    pub version: &'a KubernetesVersion,
    /// The SHA-256 sums of the static Pod manifests whose hand edits `spec` has taken on.
    pub adopted_manifests: &'a [&'a str],
    /// The files that earlier updates have taken out of its spec and left on it.
    pub leftovers: &'a [String],
    /// The paths at which it lacks what a Secret has now.
    pub outdated_files: &'a [String],
    /// The users whose password it lacks likewise, each with the SHA-256 sum of the one that it was given.
    pub outdated_passwords: &'a BTreeMap<String, String>,
}
