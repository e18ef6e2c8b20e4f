//! What the management cluster says about one binding, and then what its workload cluster does.

use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Result, View, Workload};

use super::apply::Hands;
use super::memory::Memory;
use super::report::Verdict;
use super::site::{
    Site, {self},
};
use crate::api::{
    Addon, AddonBinding, DEPENDENCY_MISSING, OnRemoval, SUSPENDED, State, WAITING_FOR_CONTROL_PLANE, WAITING_FOR_TURN,
};
use crate::desire::{
    Desire, Desired, Unknown, {self},
};
use crate::fault::Fault;
use crate::graph::Graph;
use crate::render::Renderer;
use crate::source::Sources;

pub struct Snapshot {
    pub binding: Arc<AddonBinding>,
    pub addon: Arc<Addon>,
    pub graph: Graph,
    /// The other Addons that select the cluster or are still in it.
    pub neighbours: BTreeMap<String, Neighbour>,
    pub desired: Desired,
    pub scene: Scene,
    pub memory: Memory,
}

pub struct Neighbour {
    pub addon: Arc<Addon>,
    pub binding: Option<Arc<AddonBinding>>,
    pub is_selected: bool,
    /// The digest of its current content. It is worked out only for those that matter to this Addon.
    pub digest: Option<String>,
}

impl Neighbour {
    /// Its state, unless that is about earlier content.
    pub fn state(&self) -> Option<State> {
        self.binding.as_ref()?.state_at(self.digest.as_deref()?)
    }

    pub fn applied_digest(&self) -> Option<&String> {
        self.binding.as_ref()?.status.as_ref()?.applied_digest.as_ref()
    }

    pub fn has_applied_its_content(&self) -> bool {
        self.digest.is_some() && self.applied_digest() == self.digest.as_ref()
    }
}

pub enum Scene {
    /// The binding is being deleted, and its objects stay.
    Orphaned,
    /// The cluster is left alone, for this reason.
    Idle(Verdict),
    /// No verdict on the connection yet.
    Connecting,
    /// The cluster could not be read.
    Unread(Fault),
    Site(Box<Site>),
}

impl Snapshot {
    pub fn site(&self) -> Option<&Site> {
        if let Scene::Site(site) = &self.scene { Some(site) } else { None }
    }

    pub fn secrets(&self) -> &[String] {
        self.desired.as_ref().map_or(&[], |desire| &desire.secrets)
    }

    /// Those from which one commit can move a file to this Addon, or the other way.
    pub fn shares_commits_with(&self, other: &Addon) -> bool {
        let place = |addon: &Addon| {
            let git = addon.spec.source.git.as_ref()?;
            Some(git.url.trim_end_matches('/').trim_end_matches(".git").to_owned())
        };
        place(&self.addon).is_some() && place(&self.addon) == place(other)
    }

    /// What keeps new content out of the cluster. Only declared things do.
    pub fn gate(&self, desire: &Desire) -> Option<Verdict> {
        let (name, cluster) = (self.addon.name(), &self.binding.spec.cluster_name);
        if let Some(cycle) = self.graph.chain(name, name) {
            let message = format!("dependsOn goes in a circle: {}. Remove one of those entries", cycle.join(" -> "));
            return Some(Verdict::new(State::Failed, "DependencyCycle", message));
        }
        for needed in &self.addon.spec.depends_on {
            let waiting = |reason, message| Some(Verdict::new(State::Waiting, reason, message));
            match self.neighbours.get(needed).filter(|it| it.is_selected) {
                Some(neighbour) if neighbour.state() == Some(State::Ready) => {}
                Some(_) => {
                    let verdict = waiting("WaitingForDependency", format!("waiting for Addon {needed} to be Ready"));
                    return verdict.map(|verdict| verdict.waiting_for(needed));
                }
                None if self.graph.get(needed).is_none() => {
                    return waiting(
                        DEPENDENCY_MISSING,
                        format!("dependsOn names {needed}, and there is no such Addon"),
                    );
                }
                None => {
                    let message = format!(
                        "dependsOn names {needed}, which does not select Cluster {cluster} or is being deleted"
                    );
                    return waiting(DEPENDENCY_MISSING, message);
                }
            }
        }
        let has_turn =
            self.addon.spec.rollout.is_none() || self.binding.spec.admitted_digest.as_ref() == Some(&desire.digest);
        let message = || format!("waiting for its turn in the rollout; `kubectl describe addon {name}` says for what");
        (!has_turn).then(|| Verdict::new(State::Waiting, WAITING_FOR_TURN, message()))
    }
}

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
    memory: Memory,
    view: &View,
    sources: &Sources,
    renderer: &Renderer,
) -> Result<(Snapshot, Option<Hands>)> {
    let graph = Graph::new(view.list_all::<Addon>().await?);
    let addon = graph.get(&binding.spec.addon_name).cloned();
    let (is_leaving, both) = (binding.is_deleting(), addon.clone().zip(view.cluster()));
    let mut snapshot = Snapshot {
        addon: addon.unwrap_or_default(),
        graph,
        neighbours: BTreeMap::new(),
        desired: Err(Unknown::Fetching),
        scene: Scene::Connecting,
        memory,
        binding,
    };
    let has_nothing =
        snapshot.binding.status.as_ref().is_some_and(|status| status.reason.as_deref() == Some(site::NAME_IN_USE));
    if is_leaving && (has_nothing || !is_to_be_uninstalled(&snapshot.binding, view).await?) {
        return Ok((Snapshot { scene: Scene::Orphaned, ..snapshot }, None));
    }
    let idle = |reason, message: &str| Scene::Idle(Verdict::new(State::Waiting, reason, message));
    let Some((addon, cluster)) =
        both.filter(|(addon, cluster)| is_leaving || is_wanted(addon, cluster) && !cluster.is_deleting())
    else {
        return Ok((
            Snapshot { scene: idle("Leaving", "its Addon no longer selects its Cluster, or one is going"), ..snapshot },
            None,
        ));
    };
    if !is_leaving {
        snapshot.desired = desire::of(&addon, &cluster, view, sources, None).await?;
    }
    if addon.spec.suspend == Some(true) || addon.has_paused_annotation() {
        let message =
            format!("Addon {} is suspended or paused; remove spec.suspend or the annotation to go on", addon.name());
        return Ok((Snapshot { scene: idle(SUSPENDED, &message), ..snapshot }, None));
    }
    if !cluster.control_plane_initialized() {
        let message = format!("waiting for the control plane of Cluster {}", cluster.name());
        return Ok((Snapshot { scene: idle(WAITING_FOR_CONTROL_PLANE, &message), ..snapshot }, None));
    }
    let connection = match view.workload(&cluster) {
        Workload::Connecting => return Ok((snapshot, None)),
        Workload::Unreachable { cause, .. } => {
            return Ok((Snapshot { scene: Scene::Unread(Fault::unreachable(cause)), ..snapshot }, None));
        }
        Workload::Connected(connection) => connection,
    };
    snapshot.neighbours = neighbours(&snapshot, &cluster, view, sources).await?;
    let surroundings =
        site::Surroundings { cluster: &cluster, connection: &connection, sources, renderer, waker: view.waker() };
    Ok(match site::read(&snapshot, &surroundings).await {
        Ok((site, hands)) => (Snapshot { scene: Scene::Site(site.into()), ..snapshot }, Some(hands)),
        Err(fault) => (Snapshot { scene: Scene::Unread(fault.hiding(snapshot.secrets())), ..snapshot }, None),
    })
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
            desired = desire::of(addon, cluster, view, sources, None).await?.ok();
            // With another login or spelling of the ref, it may not have heard of this commit yet.
            let own = snapshot
                .desired
                .as_ref()
                .ok()
                .and_then(Desire::checkout)
                .filter(|_| snapshot.shares_commits_with(addon));
            if let Some(own) =
                own.filter(|own| desired.as_ref().and_then(Desire::checkout).is_some_and(|it| it.commit != own.commit))
            {
                desired = desire::of(addon, cluster, view, sources, Some(own.fetched)).await?.ok();
            }
        }
        let digest = desired.map(|desire| desire.digest);
        all.insert(name, Neighbour { addon: addon.clone(), binding, is_selected, digest });
    }
    Ok(all)
}
