//! Proves, with a Pod on each Node, that the manager could run there and supply new hosts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Api, DeleteParams, ListParams, PostParams};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_artifacts::{Reference, this_architecture};
use rudderpost_ops_management::{ArtifactChoice, Target, text};
use serde_json::json;
use tokio::time::Instant;

/// The one namespace that exists before `init`, and admits Pods on the host's network.
const NAMESPACE: &str = "kube-system";
const SELECTOR: &str = "app.kubernetes.io/name=rudderpost-probe";
const CONCURRENT_PROBES: usize = 32;
/// Time to pull the image over a slow link.
const TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(500);
/// The probe's exit code if all is well, except that the source would not give a new host the image.
pub const IMAGE_NOT_SUPPLIED: i32 = 3;

/// What the Pod runs. It fails if the source could not supply a new host at all.
pub async fn source_supplies_image(
    source: &ArtifactChoice,
    version: &KubernetesVersion,
    image: &Reference,
) -> Result<bool> {
    let (source, version) = (source.source()?, version.semver());
    source.host_program("kubeadm", version, this_architecture()).await?;
    Ok(source.images(version, this_architecture()).await?.iter().any(|it| it.reference == image.to_string()))
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Passed { supplies_image: bool },
    Failed(String),
}

fn verdict(pod: &Pod) -> Option<Verdict> {
    let status = pod.status.as_ref()?;
    let state = status.container_statuses.iter().flatten().find_map(|container| container.state.as_ref());
    let message = |message: &Option<String>| message.as_deref().unwrap_or_default().trim().to_owned();
    match (state.and_then(|it| it.terminated.as_ref()), state.and_then(|it| it.waiting.as_ref())) {
        (Some(end), _) if [0, IMAGE_NOT_SUPPLIED].contains(&end.exit_code) => {
            Some(Verdict::Passed { supplies_image: end.exit_code == 0 })
        }
        (Some(end), _) => Some(Verdict::Failed(format!(
            "the probe Pod exited with code {}: {}",
            end.exit_code,
            message(&end.message)
        ))),
        (_, Some(wait)) if wait.reason.as_deref().is_some_and(|reason| reason.contains("Image")) => {
            Some(Verdict::Failed(format!("the probe Pod cannot get the image: {}", message(&wait.message))))
        }
        _ => (status.phase.as_deref() == Some("Failed")).then(|| Verdict::Failed(message(&status.message))),
    }
}

pub async fn on_every_node(
    Target { client, ui, .. }: &Target,
    image: &str,
    artifacts: Option<&str>,
    is_from_archive: bool,
) -> Result<()> {
    let nodes = Api::<Node>::all(client.clone())
        .list(&ListParams::default())
        .await
        .context("cannot list the cluster's Nodes")?;
    let pods = Api::<Pod>::namespaced(client.clone(), NAMESPACE);
    ui.note("Testing the manager's image and the artifact source with a probe Pod on every Node");
    let probes = stream::iter(&nodes).map(async |node| {
        let outcome = probe_node(&pods, node, image, artifacts, is_from_archive).await;
        (node.name(), outcome.unwrap_or_else(|error| Verdict::Failed(text::explain(&error))))
    });
    let verdicts: Vec<_> = probes.buffered(CONCURRENT_PROBES).collect().await;
    // Also those of a run that was interrupted.
    pods.delete_collection(&DeleteParams::default(), &ListParams::default().labels(SELECTOR)).await?;
    let failures = verdicts.iter().filter_map(|(node, verdict)| match verdict {
        Verdict::Failed(cause) => Some(format!("\n  Node {node}: {cause}")),
        Verdict::Passed { .. } => None,
    });
    let failures: String = failures.collect();
    if !failures.is_empty() {
        bail!("the manager cannot run on these Nodes. Fix the causes, and run this command again:{failures}");
    }
    if is_from_archive && verdicts.iter().any(|(_, it)| *it == Verdict::Passed { supplies_image: false }) {
        ui.warn(
            "hosts that join later will lack the manager's image, so the manager cannot run on them. Before you replace \
             the current hosts, add the image to the manager's mirror with `rudderpost bundle FOLDER --image-archive FILE`",
        );
    }
    Ok(())
}

async fn probe_node(
    pods: &Api<Pod>,
    node: &Node,
    image: &str,
    artifacts: Option<&str>,
    is_local: bool,
) -> Result<Verdict> {
    let version = node.status.as_ref().and_then(|status| Some(&status.node_info.as_ref()?.kubelet_version));
    let (key, value) = SELECTOR.split_once('=').unwrap_or_default();
    let pod: Pod = serde_json::from_value(json!({
        "metadata": {"generateName": "rudderpost-probe-", "labels": {key: value}},
        "spec": {
            "nodeName": node.name(),
            "hostNetwork": true,
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{
                "name": "probe",
                "image": image,
                "imagePullPolicy": if is_local { "Never" } else { "IfNotPresent" },
                // The kubelet would expand $(NAME) in these.
                "args": [
                    "probe", "--image", image, "--kubernetes-version", version,
                    format!("--artifacts={}", artifacts.unwrap_or_default().replace('$', "$$")),
                ],
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "runAsNonRoot": true, "runAsUser": 65532, "readOnlyRootFilesystem": true,
                    "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    }))?;
    let (mut pod, deadline) = (pods.create(&PostParams::default(), &pod).await?, Instant::now() + TIMEOUT);
    loop {
        match verdict(&pod) {
            Some(verdict) => return Ok(verdict),
            None if Instant::now() > deadline => bail!("the probe Pod has not finished within {} s", TIMEOUT.as_secs()),
            None => tokio::time::sleep(POLL).await,
        }
        pod = pods.get(pod.name()).await?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_that_cannot_get_its_image_fails_at_once_and_one_that_starts_is_awaited() {
        let of = |state| {
            let container =
                json!({"name": "p", "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": state});
            verdict(&serde_json::from_value(json!({"status": {"containerStatuses": [container]}})).unwrap())
        };
        assert_eq!(of(json!({"waiting": {"reason": "ContainerCreating"}})), None);
        assert_eq!(
            of(json!({"waiting": {"reason": "ErrImagePull", "message": "no route"}})),
            Some(Verdict::Failed("the probe Pod cannot get the image: no route".into()))
        );
        assert_eq!(of(json!({"terminated": {"exitCode": 3}})), Some(Verdict::Passed { supplies_image: false }));
    }
}
