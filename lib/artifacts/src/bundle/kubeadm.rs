//! The control-plane images. Their tags follow no rule, so kubeadm itself is asked.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use semver::Version;

use crate::Reference;

const TIMEOUT: Duration = Duration::from_secs(60);

/// With a full version kubeadm uses no network.
pub(super) async fn list(
    kubeadm: &Path,
    version: &Version,
    repository: Option<&str>,
) -> Result<Vec<Reference>, String> {
    let mut command = tokio::process::Command::new(kubeadm);
    command.args(["config", "images", "list", &format!("--kubernetes-version=v{version}")]);
    command.args(repository.map(|repository| format!("--image-repository={repository}")));
    let output = tokio::time::timeout(TIMEOUT, command.env_clear().stdin(Stdio::null()).kill_on_drop(true).output());
    let output =
        output.await.map_err(|_| format!("kubeadm timed out after {TIMEOUT:?}"))?.map_err(|cause| cause.to_string())?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{}: {}", output.status, stderr.lines().next().unwrap_or_default()));
    }
    let images = Reference::parse_list(&String::from_utf8_lossy(&output.stdout))?;
    if images.is_empty() { Err("kubeadm printed no images".into()) } else { Ok(images) }
}

fn base_name(image: &Reference) -> &str {
    image.repository.rsplit('/').next().unwrap_or_default()
}

pub(super) fn is_sandbox(image: &Reference) -> bool {
    base_name(image) == "pause"
}

pub(super) fn is_control_plane_only(image: &Reference) -> bool {
    matches!(base_name(image), "etcd" | "kube-apiserver" | "kube-controller-manager" | "kube-scheduler")
}
