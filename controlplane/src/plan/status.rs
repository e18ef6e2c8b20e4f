//! The control plane's counters and conditions.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::bootstrap::CERTIFICATES_AVAILABLE;
use rudderpost_api::condition::{AVAILABLE, DELETING};
use rudderpost_api::controlplane::{
    COMPONENTS_HEALTHY, INITIALIZED, KubeadmControlPlane, LastRemediation, REMEDIATION_FOR, REMEDIATION_IN_PROGRESS,
};
use rudderpost_api::core::Machine;
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_machines::{Counts, replica_conditions, rolling_out};
use rudderpost_runtime::conditions::{Part, Reasons, bullet, summarize};

use super::{Plan, health, outdated, remediation};
use crate::snapshot::{Snapshot, WorkloadState};

pub fn report(plan: &mut Plan, snapshot: &Snapshot, machines: &[Arc<Machine>], initialized: bool) {
    let control_plane = &*snapshot.control_plane;
    let counts = Counts::of(machines);
    let status = plan.status();
    (status.replicas, status.ready_replicas) = (Some(counts.replicas), Some(counts.ready));
    (status.available_replicas, status.up_to_date_replicas) = (Some(counts.available), Some(counts.up_to_date));
    status.versions = counts.versions;
    let with_node = machines.iter().filter(|machine| machine.node_name().is_some());
    if let Some(oldest) = with_node.filter_map(|machine| machine.spec.version.as_ref()).min() {
        status.version = Some(oldest.to_string());
    } else if !initialized {
        status.version = None;
    }
    if let Some(cluster) = &snapshot.cluster {
        status.selector = Some(format!("{}={},{}", labels::CLUSTER_NAME, cluster.name(), labels::CONTROL_PLANE));
    }
    if initialized {
        status.initialization.get_or_insert_default().control_plane_initialized = Some(true);
    }

    let expiry = machines.iter().filter_map(|machine| outdated::certificates_expiry(machine)).min();
    status.certificates_expiry_date = expiry.map(Time);
    let records = machines.iter().filter_map(|machine| remediation::record(&**machine, REMEDIATION_FOR));
    if let Some(last) =
        records.chain(remediation::record(control_plane, REMEDIATION_IN_PROGRESS)).max_by_key(|it| it.timestamp.0)
    {
        status.last_remediation =
            Some(LastRemediation { machine: last.machine, time: Some(last.timestamp), retry_count: last.retry_count });
    }

    let desired = if control_plane.is_deleting() { 0 } else { plan.object.spec.replicas.unwrap_or(1) };
    replica_conditions(desired, machines).into_iter().for_each(|condition| plan.set(condition));
    plan.set(rolling_out(machines));
    plan.set(Condition::plain(INITIALIZED, initialized));
    if !control_plane.is_deleting() {
        plan.set(Condition::plain(DELETING, false));
    }
    let components = components_healthy(control_plane, machines);
    let fault = unavailability(plan, snapshot, machines, &components, initialized);
    plan.set(components);
    plan.set(Condition::plain(AVAILABLE, fault.is_none()).with_message(fault.unwrap_or_default()));
    if let WorkloadState::Unreachable { cause, .. } | WorkloadState::Unreadable { cause } = &snapshot.workload
        && initialized
    {
        plan.wait("WaitingForWorkloadCluster", format!("The control plane's health is not known: {cause}"));
    }
}

fn components_healthy(control_plane: &KubeadmControlPlane, machines: &[Arc<Machine>]) -> Condition {
    if machines.is_empty() {
        return Condition::unknown(COMPONENTS_HEALTHY, Reasons::HEALTHY.unknown)
            .with_message("The control plane has no Machines");
    }
    let parts = || health::components(control_plane).iter().map(|component| Part::MustBeTrue(component.condition));
    let findings = machines.iter().filter_map(|machine| {
        let summary = summarize(COMPONENTS_HEALTHY, Reasons::HEALTHY, &**machine, parts());
        (!summary.is_true()).then(|| (summary.status, bullet(&format!("Machine {}", machine.name()), &summary.message)))
    });
    Reasons::HEALTHY.verdict(COMPONENTS_HEALTHY, findings.collect())
}

/// Why the control plane is not available. etcd need not answer the manager: an API server's Pod is ready only with a
/// quorum.
fn unavailability(
    plan: &Plan,
    snapshot: &Snapshot,
    machines: &[Arc<Machine>],
    components: &Condition,
    initialized: bool,
) -> Option<String> {
    let control_plane = &*snapshot.control_plane;
    if control_plane.is_deleting() {
        Some("The control plane is being deleted".into())
    } else if !initialized {
        Some(
            plan.outcome
                .blocker()
                .map_or("The control plane is not initialized".into(), |blocker| blocker.message.clone()),
        )
    } else if let Some(certificates) = plan.condition(CERTIFICATES_AVAILABLE).filter(|condition| !condition.is_true()) {
        Some(certificates.message.clone())
    } else if lacks_quorum(&plan.object) {
        Some("etcd has no quorum".into())
    } else {
        (!machines.iter().any(|machine| health::is_healthy(control_plane, machine))).then(|| components.message.clone())
    }
}

/// According to the control plane's status.
pub fn lacks_quorum(control_plane: &KubeadmControlPlane) -> bool {
    control_plane.status.as_ref().and_then(|it| it.etcd.as_ref()).is_some_and(|etcd| etcd.failures_tolerated.is_none())
}
