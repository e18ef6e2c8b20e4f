//! The ClusterResourceSet controller. It shares the parsing, ordering and applying of Addons.

mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::{Change, Connection, Controller, Error, Plan, Result, Target, View, Workload, Writer};

use crate::api::{ADMINISTRATOR, ClusterResourceSet, ClusterResourceSetBinding, ResourceBinding, Strategy};
use crate::fault::Fault;
use crate::remote::Session;
use crate::source::{Input, Sources};
use crate::{manifest, render};

pub struct ResourceSets(pub Arc<Sources>);

pub struct Snapshot {
    set: Arc<ClusterResourceSet>,
    /// Those that exist, in order.
    resources: Vec<Arc<Input>>,
    missing: Vec<String>,
    /// All in the namespace.
    clusters: Vec<Arc<Cluster>>,
    bindings: Vec<Arc<ClusterResourceSetBinding>>,
    /// For the selected clusters that have a control plane: why one does not answer, if it does not.
    connection_problems: BTreeMap<String, Option<String>>,
}

#[derive(Debug)]
pub enum Action {
    Change(Change),
    Delete(Target),
    /// For each cluster, the indices of the resources to apply.
    Deliver(Vec<(String, Vec<usize>)>),
}

impl Controller for ResourceSets {
    type Kind = ClusterResourceSet;
    type Snapshot = (Snapshot, BTreeMap<String, Connection>);
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("addons.cluster.x-k8s.io");
    const COALESCE: Duration = Duration::from_millis(250);

    async fn observe(&self, set: Arc<ClusterResourceSet>, view: &View) -> Result<Self::Snapshot> {
        let (mut clusters, bindings) =
            (view.list_all::<Cluster>().await?, view.list_all::<ClusterResourceSetBinding>().await?);
        // Without its binding, a cluster would get again what it was to get once.
        for binding in &bindings {
            if !clusters.iter().any(|cluster| cluster.name() == binding.spec.cluster_name) {
                clusters.extend(view.get_live::<Cluster>(&binding.spec.cluster_name).await?);
            }
        }
        let (mut resources, mut missing) = (Vec::new(), Vec::new());
        for resource in &set.spec.resources {
            match self.0.inputs.read(view, resource.kind, &resource.name, None).await? {
                Some(input) => resources.push(input),
                None => missing.push(format!("{:?} {}", resource.kind, resource.name)),
            }
        }
        let (mut connection_problems, mut connections) = (BTreeMap::new(), BTreeMap::new());
        for cluster in clusters.iter().filter(|it| plan::is_target(&set, it) && it.control_plane_initialized()) {
            let problem = match view.is_in_shard(&**cluster).then(|| view.workload(cluster)) {
                None => Some("the Cluster is outside this manager's --watch-filter. Narrow the clusterSelector".into()),
                Some(Workload::Connecting) => Some("still connecting".into()),
                Some(Workload::Unreachable { cause, .. }) => Some(cause),
                Some(Workload::Connected(connection)) => {
                    connections.insert(cluster.name().to_owned(), connection).and(None)
                }
            };
            connection_problems.insert(cluster.name().to_owned(), problem);
        }
        Ok((Snapshot { set, resources, missing, clusters, bindings, connection_problems }, connections))
    }

    fn plan((snapshot, _): &Self::Snapshot, _: Timestamp) -> Plan<ClusterResourceSet, Action> {
        plan::plan(snapshot)
    }

    async fn apply(&self, action: Action, (snapshot, connections): &Self::Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Change(change) => writer.change(&change).await,
            Action::Delete(binding) => writer.delete(&binding).await,
            // All at once, so that one cluster that hangs delays no other.
            Action::Deliver(all) => {
                let all = all.iter().filter_map(|(cluster, due)| Some((cluster, due, connections.get(cluster)?)));
                let all: Vec<_> =
                    all.map(|(cluster, due, connection)| deliver(snapshot, cluster, due, connection, writer)).collect();
                join_all(all).await.into_iter().collect()
            }
        }
    }
}

async fn deliver(
    snapshot: &Snapshot,
    cluster: &str,
    due: &[usize],
    connection: &Connection,
    writer: &Writer,
) -> Result<()> {
    let (mut attempts, mut failure) = (Vec::new(), None);
    for input in due.iter().map(|index| &snapshot.resources[*index]) {
        writer.check().await?;
        let outcome = apply_resource(&snapshot.set, input, connection).await;
        let (name, hash, applied) = (input.name().to_owned(), Some(plan::hash(input)), outcome.is_ok());
        let last_applied_time = Some(Time(Timestamp::now()));
        attempts.push(ResourceBinding { name, kind: input.kind, hash, last_applied_time, applied });
        if let Err(fault) = outcome {
            let is_down = fault.is_unreachable();
            failure.get_or_insert(fault.about(format_args!("{} in Cluster {cluster}", input.title())).hiding(&[]));
            if is_down {
                break;
            }
        }
    }
    let known = snapshot.bindings.iter().find(|binding| binding.spec.cluster_name == cluster);
    let wanted = plan::recorded(&snapshot.set, cluster, known.map(|known| &**known), attempts);
    match known {
        Some(known) => {
            if let Some(change) = Change::between(&**known, &wanted) {
                writer.change(&change).await?;
            }
        }
        // If another set has just made it, the next pass finds that one, and records there.
        None => drop(writer.create(&wanted).await?),
    }
    failure.map_or(Ok(()), |fault| Err(Error::other(fault)))
}

async fn apply_resource(
    set: &ClusterResourceSet,
    input: &Input,
    connection: &Connection,
) -> std::result::Result<(), Fault> {
    let session = Session::new(connection, ADMINISTRATOR)?.with_secret_objects(input.is_secret());
    // One each, or two that write different fields of an object would remove each other's.
    let manager =
        format!("rudderpost-resource-set-{}", &crate::sha256(format!("{} {}", set.name(), input.title()))[..12]);
    let (strategy, mut failure) = (set.spec.strategy.unwrap_or_default(), None);
    for mut object in manifest::normalize_and_sort(render::stored(input)?)? {
        let put = async {
            let address = session.place(&mut object, "default").await?;

            match (address.ok_or_else(|| Fault::transient(object.id().not_served()))?, strategy) {
                (address, Strategy::ApplyOnce) => session.create(&address, &object, &manager).await.map(drop),
                (address, Strategy::Reconcile) => {
                    session.apply(&address, &object, &manager, Default::default()).await.map(drop)
                }
            }
        };
        match put.await {
            Ok(()) => {}
            Err(fault) if fault.is_unreachable() => return Err(fault),
            Err(fault) => drop(failure.get_or_insert(fault)),
        }
    }
    failure.map_or(Ok(()), Err)
}

/// A change to the metadata of a ConfigMap or Secret.
fn metadata_change(input: &Input, edit: impl FnOnce(&mut kube::core::ObjectMeta)) -> Option<Change> {
    let metadata = input.metadata.clone();
    match input.is_secret() {
        true => Change::of(&Secret { metadata, ..Default::default() }, |secret| edit(&mut secret.metadata)),
        false => Change::of(&ConfigMap { metadata, ..Default::default() }, |map| edit(&mut map.metadata)),
    }
}
