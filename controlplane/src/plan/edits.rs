//! Edits that the cluster's servers lack, and hand edits on those servers that the spec lacks.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::UPDATING;
use rudderpost_api::core::{Cluster, Machine, NetworkRanges};
use rudderpost_api::operation::LAST_UPDATE;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_kubeadm::static_pods::{StaticPods, manifest_path};
use rudderpost_machines::edits::{PendingEdits, Remedy};
use rudderpost_machines::updates;
use serde_json::Value;

use super::{Plan, health};
use crate::snapshot::{ObservedMachine, Snapshot, WorkloadState};

/// After an update the kubelet renews its mirror Pods, and the watch on them has to find the API server again.
const MIRROR_PODS_SETTLE: SignedDuration = SignedDuration::from_mins(1);

pub fn report(plan: &mut Plan, snapshot: &Snapshot, machines: &[Arc<Machine>]) {
    let mut pending = PendingEdits::of_all(machines.iter().map(Arc::as_ref));
    let stored = snapshot.installed.as_ref().and_then(|installed| installed.cluster_configuration());
    match stored.zip(snapshot.cluster.as_deref()) {
        Some((stored, cluster)) => pending.extend(of_cluster(cluster, &stored)),
        // The cluster's own configuration is read only now and then, and the last finding stands in between.
        None if PendingEdits::of(&*snapshot.control_plane).needs(Remedy::NewCluster) => return,
        None => {}
    }
    pending.report(plan);
}

/// kubeadm takes these from the Cluster once, for `kubeadm init`.
fn of_cluster(cluster: &Cluster, stored: &Value) -> PendingEdits {
    let network = cluster.spec.cluster_network.clone().unwrap_or_default();
    let joined = |ranges: Option<NetworkRanges>| ranges.map(|ranges| ranges.cidr_blocks.join(","));
    let fields = [
        ("pods", joined(network.pods), "podSubnet"),
        ("services", joined(network.services), "serviceSubnet"),
        ("serviceDomain", network.service_domain, "dnsDomain"),
    ];
    let mut pending = PendingEdits::default();
    for (field, wanted, key) in fields.into_iter().filter(|_| stored["networking"].is_object()) {
        let running = stored["networking"][key].as_str().unwrap_or("none");
        if let Some(wanted) = wanted.filter(|wanted| wanted != running) {
            let description = format!(
                "spec.clusterNetwork.{field} of Cluster {} is {wanted}, but the cluster runs with {running}. This \
                 field cannot change in a running cluster: revert the edit, or create a new cluster",
                cluster.name()
            );
            pending.add(Remedy::NewCluster, &description);
        }
    }
    pending
}

/// Keeps the Machine's record of its static Pods, from which `rudderpost plan` names what an update would stop at.
pub fn note_hand_edits(
    plan: &mut Plan,
    snapshot: &Snapshot,
    observed: &ObservedMachine,
    machine: &mut Machine,
    now: Timestamp,
) {
    let (WorkloadState::Running { pods, .. }, Some(node), Some(config)) =
        (&snapshot.workload, observed.machine.node_name(), &observed.config)
    else {
        return;
    };
    let has_settled = machine.annotation(LAST_UPDATE).is_none()
        || machine.condition(UPDATING).is_some_and(|it| it.last_transition_time.0 + MIRROR_PODS_SETTLE <= now);
    if machine.is_deleting()
        || machine.has_operation()
        || !has_settled
        || !updates::has_last_update(machine, &config.metadata)
    {
        return;
    }
    let mut known = StaticPods::of(machine);
    for component in health::components(&snapshot.control_plane).iter().map(|component| component.name) {
        let pod = pods.iter().find(|pod| pod.name() == format!("{component}-{node}"));
        if pod.is_some_and(|pod| known.observe(component, pod, machine, &config.spec)) {
            let note = format!(
                "{} has been edited on Machine {}. Make the same change in spec.kubeadmConfigSpec: otherwise an \
                 in-place update stops rather than undo the edit, and new Machines will not have it",
                manifest_path(component),
                machine.name()
            );
            plan.warning("ManifestEdited", note);
        }
    }
    known.store(machine);
}

#[cfg(test)]
mod tests {
    use rudderpost_api::condition::edits::CANNOT_TAKE_EFFECT;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_network_that_the_running_cluster_lacks_is_named() {
        let stored = json!({"networking": {"podSubnet": "10.244.0.0/16", "dnsDomain": "cluster.local"}});
        let pending = |pods: &str| {
            let spec = serde_json::from_value(json!({"clusterNetwork": {"pods": {"cidrBlocks": [pods]}}})).unwrap();
            of_cluster(&Cluster::new("prod", spec), &stored).condition()
        };
        assert_eq!(pending("10.244.0.0/16"), None);
        let edited = pending("10.0.0.0/8").unwrap();
        assert_eq!(edited.reason, CANNOT_TAKE_EFFECT);
        assert!(edited.message.contains("pods of Cluster prod is 10.0.0.0/8, but the cluster runs with 10.244.0.0/16"));
    }
}
