//! Brings a Cluster up: infrastructure, then the endpoint, then the control plane.

use jiff::Timestamp;
use rudderpost_api::condition::DELETING;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, ClusterInitialization};
use rudderpost_api::{Condition, MetaExt, annotations, labels};
use rudderpost_kubeadm::certificates::Kubeconfig;
use rudderpost_runtime::{Change, Plan, metadata};

use super::{Action, Snapshot, delete, protection, status};
use crate::provider::Referenced;

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<Cluster, Action> {
    let mut plan = Plan::new(&*snapshot.cluster);
    if snapshot.is_superseded {
        pause_as_superseded(&mut plan);
        return plan;
    }
    follow_providers(&mut plan, snapshot);
    if snapshot.cluster.is_deleting() {
        delete::plan(&mut plan, snapshot);
    } else {
        plan.set(Condition::plain(DELETING, false));
        own_providers(&mut plan, snapshot);
        keep_kubeconfig(&mut plan, snapshot, now);
        report_blockers(&mut plan, snapshot);
    }
    protection::plan(&mut plan, snapshot);
    status::report(&mut plan, snapshot, now);
    if let Some((topology, members)) = &snapshot.topology {
        crate::topology::plan(&mut plan, topology, members, Action::Topology, now);
    }
    plan
}

/// Other providers' controllers know only `spec.paused`.
fn pause_as_superseded(plan: &mut Plan<Cluster, Action>) {
    let cause = "another management cluster has taken it over";
    plan.object.spec.paused = Some(true);
    metadata::set_annotation(&mut plan.object.metadata, annotations::AWAITING_TAKEOVER, annotations::SUPERSEDED);
    metadata::set_annotation(&mut plan.object.metadata, annotations::PAUSE_REASON, cause);
    plan.warning(annotations::SUPERSEDED, format!("The Cluster is paused here, because {cause}"));
    plan.hold_status = true;
}

/// Providers do nothing until the Cluster owns their object.
fn own_providers(plan: &mut Plan<Cluster, Action>, Snapshot { cluster, infrastructure, control_plane, .. }: &Snapshot) {
    for object in [infrastructure, control_plane].into_iter().flatten().filter_map(Referenced::object) {
        let change = Change::of_provider(object, |metadata| {
            metadata::set_owner(metadata, &**cluster);
            metadata::set_label(metadata, labels::CLUSTER_NAME, cluster.name());
        });
        plan.actions.extend(change.map(Action::Own));
    }
}

fn follow_providers(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot) {
    let cluster = &snapshot.cluster;
    let infrastructure = snapshot.infrastructure.as_ref().and_then(Referenced::object);
    let provisioned = infrastructure.filter(|object| object.provisioned());
    let control_plane = snapshot.control_plane.as_ref().and_then(Referenced::object);
    let initialized = control_plane.filter(|object| object.control_plane_initialized());

    if cluster.endpoint().is_none()
        && let Some(offered) =
            provisioned.into_iter().chain(initialized).find_map(ProviderObject::control_plane_endpoint)
    {
        let endpoint = plan.object.spec.control_plane_endpoint.get_or_insert_default();
        endpoint.host = endpoint.host.take().or(offered.host);
        endpoint.port = endpoint.port.or(offered.port);
    }
    if let Some(infrastructure) = provisioned {
        plan.status().failure_domains = infrastructure.failure_domains();
    }

    let has_infrastructure =
        (snapshot.infrastructure.is_none() && cluster.spec.topology.is_none()) || provisioned.is_some();
    let has_control_plane = match snapshot.control_plane {
        Some(_) => initialized.is_some(),
        None => snapshot.machines.iter().any(|machine| machine.is_control_plane() && machine.node_name().is_some()),
    };
    let done = ClusterInitialization {
        infrastructure_provisioned: (has_infrastructure || cluster.infrastructure_provisioned()).then_some(true),
        control_plane_initialized: (has_control_plane || cluster.control_plane_initialized()).then_some(true),
    };
    plan.status().initialization = Some(done).filter(|done| *done != ClusterInitialization::default());
}

fn keep_kubeconfig(plan: &mut Plan<Cluster, Action>, Snapshot { cluster, secrets, .. }: &Snapshot, now: Timestamp) {
    let (Some(secrets), Some(endpoint)) = (secrets, cluster.endpoint()) else { return };
    match secrets.plan_kubeconfig(&endpoint, &**cluster, Default::default(), now) {
        Kubeconfig::Current { renew_at } => renew_at.into_iter().for_each(|at| plan.wake(at)),
        Kubeconfig::Issue(task) => plan.act(Action::IssueKubeconfig(task)),
        Kubeconfig::Unusable(blocker) => plan.wait(&blocker.reason, blocker.message),
    }
}

fn report_blockers(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot) {
    let Snapshot { infrastructure, control_plane, .. } = snapshot;
    let (provisioned, initialized) =
        (plan.object.infrastructure_provisioned(), plan.object.control_plane_initialized());
    for (referenced, done, reason, goal) in [
        (infrastructure, provisioned, "WaitingForInfrastructure", "be provisioned"),
        (control_plane, initialized, "WaitingForControlPlane", "be initialized"),
    ] {
        let Some(referenced) = referenced.as_ref().filter(|referenced| !done || referenced.object().is_none()) else {
            continue;
        };
        match referenced.stall().filter(|_| referenced.object().is_none()) {
            Some(blocker) => plan.stall(&blocker.reason, blocker.message),
            None => plan.wait(reason, referenced.waiting_for(goal)),
        }
    }
    if plan.object.endpoint().is_none() {
        let message = "No provider has reported an endpoint. Set the host and port in spec.controlPlaneEndpoint";
        plan.wait("WaitingForEndpoint", message);
    }
    if !initialized {
        let label = labels::CONTROL_PLANE;
        let message = format!("The Cluster has no controlPlaneRef, and no Machine labelled {label} has a Node yet");
        plan.wait("WaitingForControlPlane", message);
    }
}
