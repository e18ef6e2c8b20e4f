//! What the management cluster says about one binding, and then what its workload cluster does.

use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Result, View, Workload};

use super::apply::ApplyContext;
use super::read;
use super::retry::RetryState;
use super::snapshot::{Neighbour, Observation, Snapshot};
use super::verdict::Verdict;
use crate::api::{Addon, AddonBinding, OnRemoval, SUSPENDED, WAITING_FOR_CONTROL_PLANE};
use crate::desired::{self, DesiredContent, Unresolved};
use crate::fault::Fault;
use crate::graph::DependencyGraph;
use crate::render::Renderer;
use crate::source::Sources;

fn is_wanted(addon: &Addon, cluster: &Cluster) -> bool {
    addon.selects(cluster) && !addon.is_deleting()
}

/// From the API server: this decides whether things are deleted.
async fn is_to_be_uninstalled(binding: &AddonBinding, view: &View) -> Result<bool> {
    let addon = view.get_live::<Addon>(&binding.spec.addon_name).await?;
    let cluster = view.get_live::<Cluster>(&binding.spec.cluster_name).await?;
    Ok(addon.zip(cluster).is_some_and(|(addon, cluster)| {
        let stays = cluster.control_plane_initialized() && !cluster.is_deleting();
        addon.spec.on_removal == Some(OnRemoval::Delete) && stays && !is_wanted(&addon, &cluster)
    }))
}

pub async fn observe(
    binding: Arc<AddonBinding>,
    retry: RetryState,
    view: &View,
    sources: &Sources,
    renderer: &Renderer,
) -> Result<(Snapshot, Option<ApplyContext>)> {
    let graph = DependencyGraph::new(view.list_all::<Addon>().await?);
    let addon = graph.get(&binding.spec.addon_name).cloned();
    let (is_leaving, both) = (binding.is_deleting(), addon.clone().zip(view.cluster()));
    let mut snapshot = Snapshot {
        addon: addon.unwrap_or_default(),
        graph,
        neighbours: BTreeMap::new(),
        desired: Err(Unresolved::Fetching),
        observation: Observation::Connecting,
        retry,
        binding,
    };
    let unread = |snapshot, observation| Ok((Snapshot { observation, ..snapshot }, None));
    let has_nothing =
        snapshot.binding.status.as_ref().is_some_and(|status| status.reason.as_deref() == Some(read::NAME_IN_USE));
    if is_leaving && (has_nothing || !is_to_be_uninstalled(&snapshot.binding, view).await?) {
        return unread(snapshot, Observation::Orphaned);
    }
    let idle = |reason, message: &str| Observation::Idle(Verdict::waiting(reason, message));
    let Some((addon, cluster)) =
        both.filter(|(addon, cluster)| is_leaving || is_wanted(addon, cluster) && !cluster.is_deleting())
    else {
        let message = "the Addon no longer selects the Cluster, or the Addon or the Cluster is being deleted";
        return unread(snapshot, idle("Leaving", message));
    };
    if !is_leaving {
        snapshot.desired = desired::of(&addon, &cluster, view, sources, None).await?;
    }
    if addon.spec.suspend == Some(true) || addon.has_paused_annotation() {
        let advice = "to resume, remove spec.suspend or the paused annotation";
        let message = format!("Addon {} is suspended or paused; {advice}", addon.name());
        return unread(snapshot, idle(SUSPENDED, &message));
    }
    if !cluster.control_plane_initialized() {
        let message = format!("waiting for the control plane of Cluster {}", cluster.name());
        return unread(snapshot, idle(WAITING_FOR_CONTROL_PLANE, &message));
    }
    let connection = match view.workload(&cluster) {
        Workload::Connecting => return Ok((snapshot, None)),
        Workload::Unreachable { cause, .. } => {
            return unread(snapshot, Observation::Unreadable(Fault::unreachable(cause)));
        }
        Workload::Connected(connection) => connection,
    };
    snapshot.neighbours = neighbours(&snapshot, &cluster, view, sources).await?;
    let context =
        read::ReadContext { cluster: &cluster, connection: &connection, sources, renderer, waker: view.waker() };
    let (observation, context) = match read::read(&snapshot, &context).await {
        Ok((actual, context)) => (Observation::Read(actual.into()), Some(context)),
        Err(fault) => (Observation::Unreadable(fault.hiding(snapshot.secrets())), None),
    };
    Ok((Snapshot { observation, ..snapshot }, context))
}

async fn neighbours(
    snapshot: &Snapshot,
    cluster: &Cluster,
    view: &View,
    sources: &Sources,
) -> Result<BTreeMap<String, Neighbour>> {
    let bindings = view.list::<AddonBinding>(cluster.name()).await?;
    let mut all = BTreeMap::new();
    for addon in snapshot.graph.all().filter(|addon| addon.name() != snapshot.addon.name()) {
        let (name, is_selected) = (addon.name().to_owned(), is_wanted(addon, cluster));
        let binding = bindings.iter().find(|binding| binding.spec.addon_name == name).cloned();
        if !is_selected && binding.is_none() {
            continue;
        }
        let matters = snapshot.addon.spec.depends_on.contains(&name)
            || snapshot.shares_commits_with(addon)
            || snapshot.graph.chain(&name, snapshot.addon.name()).is_some();
        let mut desired = None;
        if is_selected && matters {
            desired = desired::of(addon, cluster, view, sources, None).await?.ok();
            // With another login or spelling of the ref, it may not have heard of this commit yet.
            if snapshot.shares_commits_with(addon)
                && let Some(own) = snapshot.desired.as_ref().ok().and_then(DesiredContent::checkout)
                && desired.as_ref().and_then(DesiredContent::checkout).is_some_and(|theirs| theirs.commit != own.commit)
            {
                desired = desired::of(addon, cluster, view, sources, Some(own.fetched)).await?.ok();
            }
        }
        let digest = desired.map(|desired| desired.digest);
        all.insert(name, Neighbour { addon: addon.clone(), binding, is_selected, digest });
    }
    Ok(all)
}
