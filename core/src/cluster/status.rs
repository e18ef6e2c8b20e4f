//! A Cluster's phase, counters and conditions.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::condition::{
    AVAILABLE, CONTROL_PLANE_AVAILABLE, CONTROL_PLANE_INITIALIZED, DELETING, INFRASTRUCTURE_READY, READY,
    REMOTE_CONNECTION_PROBE, SCALING_DOWN, SCALING_UP, WORKERS_AVAILABLE,
};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, ClusterPhase, Machine, MachinePool, ReplicaSummary};
use rudderpost_api::{Condition, Conditioned, KubernetesVersion, MetaExt};
use rudderpost_machines::{Counts, remediating, rolling_out, sum_of_ready, sum_of_up_to_date};
use rudderpost_runtime::conditions::{Part, Reasons, aggregate, bullet, summarize};
use rudderpost_runtime::{Plan, Workload};

use super::{Action, Snapshot};
use crate::provider::Referenced;

/// How long after its last answer a cluster still counts as reachable, as in upstream Cluster API.
const PROBE_GRACE: SignedDuration = SignedDuration::from_secs(50);

pub fn report(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot, now: Timestamp) {
    let (members, workers): (Vec<_>, Vec<_>) = snapshot.machines.iter().cloned().partition(|m| m.is_control_plane());
    plan.status().phase = Some(phase(&plan.object));
    plan.status().control_plane = match &snapshot.control_plane {
        Some(referenced) => referenced.object().map(provider_summary),
        None => Some(summary(members.len() as i32, &members)),
    };
    let workers: Vec<_> = workers.into_iter().filter(|it| it.owner_name::<MachinePool>().is_none()).collect();
    plan.status().workers = Some(with_pools(summary(desired_workers(snapshot, &workers), &workers), &snapshot.pools));

    report_providers(plan, snapshot, &members);
    report_connection(plan, snapshot, now);
    let deployments = snapshot.deployments.iter().map(Arc::as_ref);
    let of_deployments = aggregate(WORKERS_AVAILABLE, Reasons::AVAILABLE, AVAILABLE, deployments);
    plan.set(match (snapshot.deployments.is_empty(), snapshot.pools.is_empty()) {
        (true, true) => Condition::new(WORKERS_AVAILABLE, true, "NoWorkers"),
        (false, has_no_pools) if has_no_pools || !of_deployments.is_true() => of_deployments,
        _ => aggregate(WORKERS_AVAILABLE, Reasons::AVAILABLE, AVAILABLE, snapshot.pools.iter().map(Arc::as_ref)),
    });
    for (group, machines) in [("ControlPlane", &members), ("Worker", &workers)] {
        plan.set(sum_of_ready(&format!("{group}MachinesReady"), machines));
        plan.set(sum_of_up_to_date(&format!("{group}MachinesUpToDate"), machines));
    }
    plan.set(rolling_out(&snapshot.machines));
    plan.set(remediating(&snapshot.machines));
    plan.set(scaling(SCALING_UP, snapshot));
    plan.set(scaling(SCALING_DOWN, snapshot));

    let needed = [REMOTE_CONNECTION_PROBE, INFRASTRUCTURE_READY, CONTROL_PLANE_AVAILABLE, WORKERS_AVAILABLE];
    let class = snapshot.topology.as_ref().and_then(|(it, _)| it.sources.as_ref()).map(|it| &it.class.spec);
    let own = &snapshot.cluster.spec.availability_gates;
    let gates = class.filter(|_| own.is_empty()).map_or(own, |it| &it.availability_gates).iter().map(Part::from);
    let parts = [Part::MustBeFalse(DELETING)].into_iter().chain(needed.map(Part::MustBeTrue)).chain(gates);
    plan.set(summarize(AVAILABLE, Reasons::AVAILABLE, plan, parts));
}

fn phase(cluster: &Cluster) -> ClusterPhase {
    if cluster.is_deleting() {
        ClusterPhase::Deleting
    } else if cluster.infrastructure_provisioned() && cluster.endpoint().is_some() {
        ClusterPhase::Provisioned
    } else {
        ClusterPhase::Provisioning
    }
}

fn summary(desired: i32, machines: &[Arc<Machine>]) -> ReplicaSummary {
    let counts = Counts::of(machines);
    ReplicaSummary {
        desired_replicas: Some(desired),
        replicas: Some(counts.replicas),
        up_to_date_replicas: Some(counts.up_to_date),
        ready_replicas: Some(counts.ready),
        available_replicas: Some(counts.available),
        versions: counts.versions,
        upgrade_plan: Vec::new(),
    }
}

fn with_pools(mut sum: ReplicaSummary, pools: &[Arc<MachinePool>]) -> ReplicaSummary {
    let add =
        |total: &mut Option<i32>, count: Option<i32>| *total = total.map(|it| it.saturating_add(count.unwrap_or(0)));
    for pool in pools {
        let status = pool.status.clone().unwrap_or_default();
        add(&mut sum.desired_replicas, pool.spec.replicas);
        add(&mut sum.replicas, status.replicas);
        add(&mut sum.up_to_date_replicas, status.up_to_date_replicas);
        add(&mut sum.ready_replicas, status.ready_replicas);
        add(&mut sum.available_replicas, status.available_replicas);
        for count in status.versions {
            match sum.versions.iter_mut().find(|it| it.version == count.version) {
                Some(same) => add(&mut same.replicas, count.replicas),
                None => sum.versions.push(count),
            }
        }
        sum.versions.sort_by_key(|it| it.version.parse::<KubernetesVersion>().ok());
    }
    sum
}

fn provider_summary(control_plane: &ProviderObject) -> ReplicaSummary {
    ReplicaSummary {
        desired_replicas: control_plane.desired_replicas(),
        replicas: control_plane.replicas(),
        up_to_date_replicas: control_plane.up_to_date_replicas(),
        ready_replicas: control_plane.ready_replicas(),
        available_replicas: control_plane.available_replicas(),
        versions: control_plane.versions(),
        upgrade_plan: Vec::new(),
    }
}

fn desired_workers(snapshot: &Snapshot, workers: &[Arc<Machine>]) -> i32 {
    let deployments = snapshot.deployments.iter().filter_map(|deployment| deployment.spec.replicas);
    let sets = snapshot.sets.iter().filter(|set| set.controller().is_none()).filter_map(|set| set.spec.replicas);
    let single = workers.iter().filter(|machine| machine.controller().is_none()).map(|_| 1);
    deployments.chain(sets).chain(single).fold(0, i32::saturating_add)
}

fn report_providers(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot, members: &[Arc<Machine>]) {
    let (provisioned, initialized) =
        (plan.object.infrastructure_provisioned(), plan.object.control_plane_initialized());
    plan.set(match &snapshot.infrastructure {
        Some(referenced) => referenced.mirror(INFRASTRUCTURE_READY, READY, ProviderObject::provisioned, provisioned),
        None if snapshot.topology.is_some() => Condition::new(INFRASTRUCTURE_READY, false, "ObjectDoesNotExist")
            .with_message("The topology has not made the infrastructure yet"),
        None => Condition::new(INFRASTRUCTURE_READY, true, READY).with_message("The Cluster has no infrastructureRef"),
    });
    plan.set(match &snapshot.control_plane {
        Some(referenced) => referenced.mirror(
            CONTROL_PLANE_AVAILABLE,
            AVAILABLE,
            ProviderObject::control_plane_initialized,
            initialized,
        ),
        None if members.iter().any(|machine| machine.is_true(AVAILABLE)) => {
            Condition::new(CONTROL_PLANE_AVAILABLE, true, AVAILABLE)
        }
        None => Condition::new(CONTROL_PLANE_AVAILABLE, false, "NotAvailable")
            .with_message("No control-plane Machine is available"),
    });
    let reason = if initialized { "Initialized" } else { "NotInitialized" };
    plan.set(Condition::new(CONTROL_PLANE_INITIALIZED, initialized, reason));
}

fn report_connection(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot, now: Timestamp) {
    let failed = |message: &str| Condition::new(REMOTE_CONNECTION_PROBE, false, "ProbeFailed").with_message(message);
    match &snapshot.workload {
        Some(Workload::Connected(_)) => plan.set(Condition::new(REMOTE_CONNECTION_PROBE, true, "ProbeSucceeded")),
        Some(Workload::Unreachable { since, .. })
            if plan.is_true(REMOTE_CONNECTION_PROBE) && now < *since + PROBE_GRACE =>
        {
            plan.wake(*since + PROBE_GRACE);
        }
        Some(Workload::Unreachable { cause, .. })
            if plan.object.control_plane_initialized() || !snapshot.machines.is_empty() =>
        {
            plan.set(failed(cause));
        }
        Some(Workload::Connecting) if plan.condition(REMOTE_CONNECTION_PROBE).is_some() => {}
        _ => plan.set(failed("The API server has not answered yet")),
    }
}

/// True while the control plane or any group of workers says the same of itself.
fn scaling(type_: &str, snapshot: &Snapshot) -> Condition {
    let line = |title: String, source: &dyn Conditioned| {
        source
            .condition(type_)
            .filter(|condition| condition.is_true())
            .map(|condition| bullet(&title, &condition.message))
    };
    let control_plane = snapshot.control_plane.iter().filter_map(Referenced::object);
    let sets = snapshot.sets.iter().filter(|set| set.controller().is_none());
    let lines: Vec<String> = (control_plane.map(|object| line(object.reference().to_string(), object)))
        .chain(snapshot.deployments.iter().map(|it| line(format!("MachineDeployment {}", it.name()), &**it)))
        .chain(snapshot.pools.iter().map(|it| line(format!("MachinePool {}", it.name()), &**it)))
        .chain(sets.map(|it| line(format!("MachineSet {}", it.name()), &**it)))
        .flatten()
        .collect();
    Condition::plain(type_, !lines.is_empty()).with_message(lines.join("\n"))
}
