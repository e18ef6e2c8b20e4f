//! Reads what a Node still carries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Connection, Result};

use super::rules::{Rules, Treatment, has_finished};

/// All but the Pods that stay on the Node to its end, and their volumes.
#[derive(Debug, Default)]
pub struct Occupancy {
    pub pods: Vec<PodToDrain>,
    pub volumes: Vec<String>,
}

#[derive(Debug)]
pub struct PodToDrain {
    pub pod: Arc<Pod>,
    pub treatment: Treatment,
    /// Those that an eviction would have to pass.
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
}

impl PodToDrain {
    pub fn name(&self) -> String {
        format!("{}/{}", namespace(&self.pod), self.pod.name())
    }

    pub fn is_overlapped(&self) -> bool {
        self.budgets.len() > 1
    }
}

impl Occupancy {
    pub async fn observe(connection: &Connection, node: &Node, rules: &Rules) -> Result<Self> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", node.name()));
        let (mut by_namespace, mut staying) = (BTreeMap::<String, Vec<Arc<Pod>>>::new(), Vec::new());
        for pod in connection.list_live::<Pod>("", &on_node).await? {
            match belongs_on_every_node(connection, &pod).await? {
                true => staying.push(pod),
                false => by_namespace.entry(namespace(&pod).to_owned()).or_default().push(pod),
            }
        }
        let mut load = Self::default();
        for (name, pods) in by_namespace {
            let namespace = match rules.look_at_namespaces() {
                true => connection.get_live::<Namespace>("", &name).await?.unwrap_or_default(),
                false => Arc::default(),
            };
            // They only explain a wait. The API server enforces them, whether or not they can be read.
            let budgets = connection.list_live(&name, &ListParams::default()).await.unwrap_or_default();
            for pod in pods {
                match rules.treatment(&pod, &namespace) {
                    Treatment::Leave => staying.push(pod),
                    treatment => load.pods.push(PodToDrain { budgets: guarding(&budgets, &pod), pod, treatment }),
                }
            }
        }
        let reported = node.status.iter().flat_map(|status| status.volumes_attached.iter().flatten());
        let reported: Vec<&str> = reported.map(|volume| volume.name.as_str()).collect();
        // Attachments can only be listed all at once, which is spared while the drain itself is not over.
        if load.pods.is_empty() || !reported.is_empty() {
            load.volumes = volumes(connection, node, reported, &staying).await?;
        }
        Ok(load)
    }
}

fn namespace(pod: &Pod) -> &str {
    pod.metadata.namespace.as_deref().unwrap_or_default()
}

async fn belongs_on_every_node(connection: &Connection, pod: &Pod) -> Result<bool> {
    match pod.owner_name::<DaemonSet>().filter(|_| !has_finished(pod)) {
        Some(name) => Ok(connection.get_live::<DaemonSet>(namespace(pod), name).await?.is_some()),
        None => Ok(pod.annotation("kubernetes.io/config.mirror").is_some()),
    }
}

/// Budgets do not hold a Pod that is not running.
fn guarding(budgets: &[Arc<PodDisruptionBudget>], pod: &Pod) -> Vec<Arc<PodDisruptionBudget>> {
    let is_pending = pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Pending");
    let selects = |budget: &&Arc<PodDisruptionBudget>| {
        let selector = budget.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()?).ok());
        selector.is_some_and(|selector| selector.matches(kube::ResourceExt::labels(pod)))
    };
    budgets.iter().filter(|_| !is_pending && !has_finished(pod)).filter(selects).cloned().collect()
}

/// The Node's own list has the volumes of in-tree drivers too, and VolumeAttachments outlast it while a driver detaches.
async fn volumes(
    connection: &Connection,
    node: &Node,
    mut reported: Vec<&str>,
    staying: &[Arc<Pod>],
) -> Result<Vec<String>> {
    let attachments = connection.list_live::<VolumeAttachment>("", &ListParams::default()).await?;
    let here = attachments
        .iter()
        .filter(|it| it.spec.node_name == node.name() && it.status.as_ref().is_some_and(|s| s.attached));
    let attached: BTreeSet<String> =
        here.map(|it| it.spec.source.persistent_volume_name.clone().unwrap_or_else(|| it.name().to_owned())).collect();
    if attached.is_empty() && reported.is_empty() {
        return Ok(Vec::new());
    }
    let exempt = volumes_of(connection, staying).await?;
    for name in attached.union(&exempt) {
        let volume = connection.get_live::<PersistentVolume>("", name).await?;
        if let Some(csi) = volume.as_ref().and_then(|volume| volume.spec.as_ref()?.csi.as_ref()) {
            reported.retain(|it| *it != format!("kubernetes.io/csi/{}^{}", csi.driver, csi.volume_handle));
        }
    }
    Ok(attached.difference(&exempt).cloned().chain(reported.into_iter().map(str::to_owned)).collect())
}

async fn volumes_of(connection: &Connection, pods: &[Arc<Pod>]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for pod in pods {
        for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
            let inline = volume.ephemeral.as_ref().map(|_| format!("{}-{}", pod.name(), volume.name));
            let Some(claim) = volume.persistent_volume_claim.as_ref().map(|it| it.claim_name.clone()).or(inline) else {
                continue;
            };
            let claim = connection.get_live::<PersistentVolumeClaim>(namespace(pod), &claim).await?;
            names.extend(claim.and_then(|claim| claim.spec.as_ref()?.volume_name.clone()));
        }
    }
    Ok(names)
}
