//! How far a ClusterClass has come with its Clusters.

use std::collections::BTreeSet;

use kube::Client;
use kube::api::ListParams;
use rudderpost_api::condition::STALLED;
use rudderpost_api::core::topology::{TOPOLOGY_RECONCILED, class_revision, is_deferred};
use rudderpost_api::core::{Cluster, ClusterClass};
use rudderpost_api::rollout::RolloutState;
use rudderpost_api::{Conditioned, MetaExt};

use super::{Row, State};
use crate::fleet::{list, unless_refused};
use crate::tree::Reader;

/// A row for each Cluster with a topology that is among `clusters`, or whose class is among `classes`. A class that
/// comes with a Cluster of its own is followed for that one alone. The Machines of `clusters` have rows of their own.
pub async fn rows(
    client: &Client,
    namespace: &str,
    classes: &BTreeSet<&str>,
    clusters: &BTreeSet<&str>,
) -> kube::Result<Vec<Row>> {
    let all: Vec<Cluster> = list(client, Some(namespace), &ListParams::default()).await?;
    let mut rows = Vec::new();
    if classes.is_empty() && all.iter().all(|it| it.spec.topology.is_none()) {
        return Ok(rows);
    }
    for class in unless_refused(list::<ClusterClass>(client, Some(namespace), &ListParams::default()).await)? {
        let (named, others): (Vec<&Cluster>, Vec<_>) =
            all.iter().filter(|it| it.class_name() == Some(class.name())).partition(|it| clusters.contains(it.name()));
        let is_whole = named.is_empty() && classes.contains(class.name());
        if named.is_empty() && !is_whole {
            continue;
        }
        let (mut reader, mut sources) = (Reader::new(client, namespace, ""), vec![class.metadata.clone()]);
        for template in class.spec.template_refs() {
            sources.extend(reader.get(&template.unversioned()).await?.ok().map(|it| it.object.metadata));
        }
        let revision = class_revision(&sources);
        let followed = if is_whole { others } else { named };
        let own = followed.iter().filter(|it| !it.is_deleting()).filter_map(|it| row(it, &revision, is_whole));
        let own: Vec<Row> = own.collect();
        let stall = class.condition(STALLED).filter(|_| class.observed_generation() == class.metadata.generation);
        let stall = stall.filter(|_| is_whole || own.iter().any(|it| it.state.is_open()));
        rows.extend(stall.map(|it| Row::new(format!("ClusterClass {}", class.name()), State::Stalled, &it.message)));
        rows.extend(own);
    }
    Ok(rows)
}

fn row(cluster: &Cluster, class_revision: &str, awaits_machines: bool) -> Option<Row> {
    let status = cluster.status.as_ref().and_then(|it| it.topology.clone()).unwrap_or_default();
    let reconciled =
        cluster.condition(TOPOLOGY_RECONCILED).filter(|it| it.observed_generation == cluster.metadata.generation);
    let message = status.message.as_deref().unwrap_or("is being created");
    let (state, text) = match reconciled.filter(|_| status.class_revision.as_deref() == Some(class_revision)) {
        _ if cluster.is_paused() => (State::Warning, "the Cluster is paused, and takes the change once it is resumed"),
        None => (State::Unseen, "waiting for its controller"),
        Some(it) if is_deferred(cluster) => (State::Warning, &*it.message),
        Some(_) if status.state == Some(RolloutState::Failed) && awaits_machines => (State::Stalled, message),
        Some(it) if !it.is_true() => (State::Waiting, &*it.message),
        Some(_) if !awaits_machines => return None,
        Some(_) if status.state == Some(RolloutState::Ready) => (State::Done, "is as its class asks"),
        Some(_) => (State::Waiting, message),
    };
    Some(Row::new(format!("Topology of {}", cluster.name()), state, text))
}
