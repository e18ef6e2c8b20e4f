//! Follows the clusters, Addons and StretchSets of an applied manifest until they are ready.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use rudderpost_api::group;
use rudderpost_ops_inspect::fleet::{Fleet, Objects};
use rudderpost_ops_inspect::progress::{Row, Show, State, assess, failures};
use rudderpost_ops_inspect::tree::{Branch, Reader};
use rudderpost_ops_inspect::{progress, stretch};
use rudderpost_ops_management::Target;
use rudderpost_ops_manifest::Manifest;
use rudderpost_stretch::api::StretchSet;

/// A Cluster whose Nodes have all registered.
pub struct RunningCluster {
    pub namespace: String,
    pub name: String,
    pub nodes: usize,
    /// The Kubernetes versions of its Machines.
    pub versions: BTreeSet<String>,
    /// Its Nodes turn Ready only once the user has installed a CNI.
    pub lacks_cni: bool,
}

pub struct Ready {
    /// Those that the manifest names.
    pub clusters: Vec<RunningCluster>,
    /// How many Clusters that are not paused the manifest reaches, be it only through an Addon.
    pub reached: usize,
    /// Those that the manifest names.
    pub stretch_sets: Vec<stretch::Summary>,
    /// Likewise.
    pub classes: Vec<String>,
}

/// `None` if the manifest has nothing to wait for.
pub async fn until_ready(target: &Target, manifest: &Manifest, timeout: Duration, show: Show) -> Result<Option<Ready>> {
    let clusters = manifest.affected_clusters(&target.namespace);
    let addons = manifest.names_of(group::ADDONS, "Addon", &target.namespace);
    let stretched = manifest.names_of(group::STRETCH, "StretchSet", &target.namespace);
    let classes = manifest.names_of(group::CORE, "ClusterClass", &target.namespace);
    if clusters.is_empty() && classes.is_empty() && addons.is_empty() && stretched.is_empty() {
        return Ok(None);
    }
    let mut readers: Vec<_> =
        clusters.iter().map(|(namespace, name)| Reader::new(&target.client, namespace, name)).collect();
    let namespaces: BTreeSet<&str> =
        clusters.iter().chain(&addons).chain(&classes).map(|(namespace, _)| namespace.as_str()).collect();
    let (flags, mut trees, mut fleet) = (&target.flags, Vec::new(), Vec::new());
    let mut stretch_sets = Vec::new();
    let followed = progress::follow(target, timeout, show, async || {
        trees.clear();
        fleet.clear();
        for namespace in &namespaces {
            fleet.extend(Fleet::of(&Objects::read_if_allowed(&target.client, namespace).await?).clusters);
        }
        fleet.retain(|row| {
            let is_in =
                |all: &BTreeSet<(String, String)>, name: &str| all.contains(&(row.namespace.clone(), name.into()));
            is_in(&clusters, &row.name) || row.addons.iter().any(|addon| is_in(&addons, &addon.name))
        });
        let mut rows = Vec::new();
        // Before the trees, which then show all that a topology says it has written.
        for namespace in &namespaces {
            let [classes, clusters] =
                [&classes, &clusters].map(|all| all.iter().filter(|it| it.0 == *namespace).map(|it| &*it.1).collect());
            rows.extend(progress::classes::rows(&target.client, namespace, &classes, &clusters).await?);
        }
        for reader in &mut readers {
            let own = fleet.iter().filter(|row| (&row.namespace, &row.name) == (&reader.namespace, &reader.name));
            let gets_network = own.flat_map(|row| &row.addons).any(|addon| addon.is_network);
            let tree = reader.read().await?;
            rows.extend(match &tree {
                Some(tree) => assess::coming_up(tree, gets_network, flags),
                None => vec![Row::new(format!("Cluster {}", reader.name), State::Stalled, "has been deleted")],
            });
            trees.extend(tree);
        }
        rows.extend(fleet.iter().flat_map(|row| progress::addons::rows(row, &addons)));
        stretch_sets.clear();
        for (namespace, name) in &stretched {
            let set = target.api::<StretchSet>(namespace).get_opt(name).await?;
            rows.extend(set.as_ref().map_or_else(
                || vec![Row::new(format!("StretchSet {name}"), State::Stalled, "has been deleted")],
                stretch::rows,
            ));
            stretch_sets.extend(set.map(|set| stretch::Summary::of(&set, jiff::Timestamp::now())));
        }
        Ok(rows)
    })
    .await;
    failures::add_to(followed, target, &clusters).await?;
    for (namespace, name) in &addons {
        if !fleet.iter().any(|row| row.namespace == *namespace && row.addons.iter().any(|addon| addon.name == *name)) {
            target.ui.warn(format_args!("Addon {name} selects no Cluster in namespace {namespace}"));
        }
    }
    let running = |tree: &Branch| RunningCluster {
        namespace: tree.dynamic().and_then(|cluster| cluster.metadata.namespace.clone()).unwrap_or_default(),
        name: tree.reference.name.clone(),
        nodes: tree.machines().len(),
        versions: tree
            .machines()
            .iter()
            .filter_map(|machine| machine.field("/status/nodeInfo/kubeletVersion"))
            .collect(),
        lacks_cni: progress::lacks_cni(tree),
    };
    Ok(Some(Ready {
        clusters: trees.iter().map(running).collect(),
        reached: fleet.iter().filter(|row| !row.paused).count(),
        stretch_sets,
        classes: classes.into_iter().map(|(_, name)| name).collect(),
    }))
}
