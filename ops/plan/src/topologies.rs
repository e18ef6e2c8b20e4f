//! What a plan says of the Clusters that have a class, or that a FleetUpgrade names.

use std::collections::BTreeSet;

use kube::core::DynamicObject;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::topology::{RECONCILE_FAILED, TOPOLOGY_RECONCILED};
use rudderpost_api::core::{Cluster, ClusterClass, FleetUpgrade, MachineDeployment, MachinePool};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::rehearsal::Rehearsal;
use serde::Deserialize;

use super::edits::Edit;
use super::report::{RefusedTopology, Report};
use super::state::SimulatedState;

pub fn reference(object: &DynamicObject) -> ObjectRef {
    let (version, kind) = object.types.as_ref().map_or(("", ""), |it| (&*it.api_version, &*it.kind));
    ObjectRef {
        api_group: rudderpost_api::meta::group_of(version).into(),
        kind: kind.into(),
        name: object.name().into(),
    }
}

/// The Clusters that the files reach through their class, one of its templates, or an upgrade.
pub fn reached<'a>(edits: &[&'a Edit], end: &'a SimulatedState) -> BTreeSet<&'a str> {
    let changed: BTreeSet<ObjectRef> = edits.iter().filter(|it| it.is_change()).map(|it| it.reference()).collect();
    let is_changed = |class: &&std::sync::Arc<ClusterClass>| {
        let templates = class.spec.template_refs().into_iter().map(|it| it.unversioned());
        templates.chain([ObjectRef::to::<ClusterClass>(class.name())]).any(|it| changed.contains(&it))
    };
    let classes: Vec<&str> = end.classes.iter().filter(is_changed).map(|it| it.name()).collect();
    let of_classes = end.clusters.iter().filter(|it| it.class_name().is_some_and(|name| classes.contains(&name)));
    let upgrades = edits.iter().filter(|it| it.reference().is::<FleetUpgrade>());
    let upgraded =
        upgrades.filter_map(|it| it.after.data["spec"]["clusters"].as_array()).flatten().filter_map(|it| it.as_str());
    of_classes.map(|it| it.name()).chain(upgraded).collect()
}

/// The namespace as it was, with the specs that topologies and upgrades have given the owners of Machines by the end.
/// In it, each Machine's owner says why the Machine is outdated. `None` if no spec has changed that way.
pub fn with_final_specs(objects: &[DynamicObject], end: &Rehearsal) -> Option<Vec<DynamicObject>> {
    let is_driven = |it: &DynamicObject| it.data["spec"]["topology"].is_object() || reference(it).is::<FleetUpgrade>();
    objects.iter().find(|it| is_driven(it))?;
    let mut all = objects.to_vec();
    for object in &mut all {
        let own = reference(object);
        if let Some(last) =
            end.object(&own).filter(|_| own.is::<KubeadmControlPlane>() || own.is::<MachineDeployment>())
        {
            object.data["spec"] = last.data["spec"].clone();
        }
    }
    let made = end.labelled(rudderpost_api::core::topology::OWNED).into_iter();
    all.extend(made.filter(|it| reference(it).kind.ends_with("Template")).map(|it| (*it).clone()));
    Some(all)
}

/// `named` are the Clusters that the files concern.
pub fn add(report: &mut Report, namespace: &str, live: &[DynamicObject], named: &BTreeSet<&str>, end: &SimulatedState) {
    let clusters: Vec<&Cluster> = end.clusters.iter().map(|it| &**it).filter(|it| named.contains(it.name())).collect();
    for cluster in &clusters {
        let failed = cluster
            .condition(TOPOLOGY_RECONCILED)
            .filter(|it| [RECONCILE_FAILED, "ClusterClassNotReconciled", "Protected"].contains(&&*it.reason));
        let Some(failed) = failed else { continue };
        let before = live.iter().find(|it| reference(it) == ObjectRef::to::<Cluster>(cluster.name()));
        let before =
            before.and_then(|it| Vec::<rudderpost_api::Condition>::deserialize(&it.data["status"]["conditions"]).ok());
        let is_new =
            before.is_none_or(|all| all.condition(TOPOLOGY_RECONCILED).is_none_or(|it| it.message != failed.message));
        let (namespace, cluster, message) = (namespace.into(), cluster.name().into(), failed.message.clone());
        report.refused_topologies.push(RefusedTopology { namespace, cluster, message, is_new });
    }
    for pool in end.pools.iter().filter(|it| named.contains(&*it.spec.cluster_name)) {
        let before = live.iter().find(|it| reference(it) == ObjectRef::to::<MachinePool>(pool.name()));
        if before.is_none_or(|it| it.metadata.generation != pool.metadata.generation) {
            let unknown = format!(
                "What MachinePool {} does to its servers: its spec changes, and its provider decides",
                pool.name()
            );
            report.risks.extend(before.map(|_| unknown.clone()));
            report.unknown.push(unknown);
        }
    }
    for class in &end.classes {
        let Some(rollout) = &class.spec.rollout else { continue };
        let all = end.clusters.iter().map(|it| &**it).filter(|it| it.class_name() == Some(class.name()));
        report.notes.extend(
            rudderpost_waves::check_labels(rollout, all)
                .err()
                .map(|cause| format!("ClusterClass {} would change nothing. {cause}", class.name())),
        );
        let changes = |cluster: &&&Cluster| {
            let is_changed =
                |it: &crate::report::Owner| it.namespace == namespace && it.cluster == cluster.name() && it.current > 0;
            cluster.class_name() == Some(class.name()) && report.owners.iter().any(is_changed)
        };
        let mut waves = std::collections::BTreeMap::<usize, Vec<&str>>::new();
        clusters
            .iter()
            .filter(changes)
            .for_each(|it| waves.entry(rudderpost_waves::wave_of(rollout, it)).or_default().push(it.name()));
        for (position, names) in waves {
            let wave = rollout.waves.get(position).map_or("its last wave".into(), |name| format!("its wave {name}"));
            report.notes.push(format!(
                "ClusterClass {} changes {} in {wave}",
                class.name(),
                name_list("Cluster", &names)
            ));
        }
    }
}
