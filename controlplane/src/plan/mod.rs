//! Decides a control plane's next step.

mod creation;
mod deletion;
mod departure;
mod edits;
mod etcd_status;
mod expiry;
mod external_etcd;
mod first_machine;
mod health;
mod machines;
mod operations;
mod outdated;
mod placement;
mod preflight;
mod remediation;
mod renewal;
mod replicas;
mod restore;
mod roster;
mod size;
mod status;
mod version;

use jiff::{SignedDuration, Timestamp};
use rudderpost_api::bootstrap::CERTIFICATES_AVAILABLE;
use rudderpost_api::condition::FOREIGN_CLUSTER;
use rudderpost_api::controlplane::{
    INITIALIZED_ANNOTATION, KubeadmControlPlane, NEXT_MACHINE_ANNOTATION, RESTORE_ANNOTATION,
};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_etcd::HostAddresses;
use rudderpost_kubeadm::certificates::{self, Keys, Kubeconfig, SecretTask};
use rudderpost_runtime::{Change, NewObject, Target, metadata};

pub use self::health::is_healthy;
pub use self::outdated::{decision, differences, rollout_after};
pub use self::renewal::due as renewal_date;
pub use self::replicas::default_size;
use self::roster::Roster;
pub use self::status::lacks_quorum;
use crate::hosts::EtcdCommand;
use crate::snapshot::{IDLE_POLL, Snapshot, WorkloadState};

type Plan = rudderpost_runtime::Plan<KubeadmControlPlane, Action>;

/// How soon to reconcile again when the status is held back until this pass's writes are seen.
const SETTLE: SignedDuration = SignedDuration::from_secs(1);
/// How often etcd is polled during a change or a fault. It cannot be watched.
const BUSY_POLL: SignedDuration = SignedDuration::from_secs(3);

#[derive(Debug)]
pub enum Action {
    WriteSecret(Box<SecretTask>),
    CreateMachine(Box<Machine>),
    Create(Box<NewObject>),
    Change(Box<Change>),
    /// Lets a Machine be worked on, or be taken down.
    Grant(Box<Change>),
    Delete(Box<Target>),
    ChangeWorkload(Box<Change>),
    CreateInWorkload(Box<NewObject>),
    Etcd {
        through: HostAddresses,
        command: EtcdCommand,
    },
}

/// A step ends the pass with `Err`, once it has acted or has said why it waits.
type Step = Result<(), Done>;
struct Done;

fn wait(plan: &mut Plan, reason: &str, message: String) -> Step {
    plan.wait(reason, message);
    Err(Done)
}

fn stall(plan: &mut Plan, reason: &str, message: String) -> Step {
    plan.stall(reason, message);
    Err(Done)
}

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    plan_with(snapshot, now, plan_secrets)
}

/// A simulation leaves `secrets` out: reading keys would take most of its time.
pub fn plan_with(
    snapshot: &Snapshot,
    now: Timestamp,
    secrets: fn(&mut Plan, &Snapshot, &Cluster, bool, Timestamp) -> bool,
) -> Plan {
    let mut plan = Plan::new(&*snapshot.control_plane);
    if snapshot.control_plane.is_deleting() {
        deletion::plan(&mut plan, snapshot);
        status::report(&mut plan, snapshot, &snapshot.machine_objects(), snapshot.was_initialized());
        return plan;
    }
    let Some(cluster) = &snapshot.cluster else {
        let name = snapshot.control_plane.name();
        let message =
            format!("KubeadmControlPlane {name} is waiting for a Cluster that names it in spec.controlPlaneRef");
        plan.wait("WaitingForCluster", message);
        return plan;
    };
    let initialized = is_initialized(snapshot);
    if initialized {
        metadata::set_annotation(&mut plan.object.metadata, INITIALIZED_ANNOTATION, "true");
    }
    let next = snapshot.control_plane.annotation(NEXT_MACHINE_ANNOTATION);
    if snapshot.machines.iter().any(|it| Some(it.machine.name()) == next) {
        metadata::remove_annotation(&mut plan.object.metadata, NEXT_MACHINE_ANNOTATION);
    }
    plan.object.spec.replicas.get_or_insert(default_size(snapshot.machines.len()));

    let mut machines = snapshot.machine_objects();
    if let Some(message) = machines::foreign(snapshot) {
        plan.stall("ForeignMachine", message);
    } else if !cluster.infrastructure_provisioned() {
        let message = format!("Waiting for the infrastructure of Cluster {}", cluster.name());
        plan.wait("WaitingForClusterInfrastructure", message);
    } else {
        let has_secrets = secrets(&mut plan, snapshot, cluster, initialized, now);
        let mut roster = Roster::new(snapshot, now);
        let updates = machines::refresh(&mut plan, snapshot, cluster, &mut roster, now);
        etcd_status::report(&mut plan, snapshot, &roster);
        if has_secrets && !cluster.is_deleting() {
            // A write to a Machine would outdate the step's own, and the next pass comes at once.
            let is_held_up = updates.iter().any(|(_, is_needed_first)| *is_needed_first);
            if !is_held_up {
                let _ = next_step(&mut plan, snapshot, cluster, &roster, initialized, now);
            }
            plan.hold_status |= is_held_up;
            plan.wake(now + if is_held_up { SETTLE } else { IDLE_POLL });
        }
        machines::write(&mut plan, updates);
        machines = roster.machines.iter().map(|machine| machine.current.clone()).collect();
        if let Some(reading) = &snapshot.reading {
            let is_busy = plan.outcome.blocker().is_some() || !plan.actions.is_empty();
            plan.wake(reading.at + if is_busy { BUSY_POLL } else { IDLE_POLL });
        }
    }
    edits::report(&mut plan, snapshot, &machines);
    status::report(&mut plan, snapshot, &machines, initialized);
    plan
}

/// A cluster that answers with kubeadm's configuration is initialized, unless its only host is about to be reset.
fn is_initialized(snapshot: &Snapshot) -> bool {
    let machines = &snapshot.machines;
    let all_deleting = !machines.is_empty() && machines.iter().all(|observed| observed.machine.is_deleting());
    snapshot.was_initialized() || (matches!(snapshot.workload, WorkloadState::Running { .. }) && !all_deleting)
}

/// Says whether the CAs and the kubeconfig are all there.
fn plan_secrets(plan: &mut Plan, snapshot: &Snapshot, cluster: &Cluster, initialized: bool, now: Timestamp) -> bool {
    let (owner, spec) = (&*snapshot.control_plane, snapshot.config_spec());
    change(plan, snapshot.secrets.plan_adoption(owner));
    let in_use = initialized || !snapshot.machines.is_empty();
    let has_keys = match snapshot.secrets.plan_keys(&spec, owner, in_use, now) {
        Keys::Ready(_) => {
            plan.set(Condition::new(CERTIFICATES_AVAILABLE, true, "Available"));
            true
        }
        Keys::Generate(tasks) => {
            plan.actions.extend(tasks.into_iter().map(|task| Action::WriteSecret(Box::new(task))));
            settle(plan, now);
            return false;
        }
        Keys::Unusable(blocker) => {
            plan.set(Condition::new(CERTIFICATES_AVAILABLE, false, "NotAvailable").with_message(&blocker.message));
            plan.stall(&blocker.reason, blocker.message);
            false
        }
    };
    let Some(endpoint) = cluster.endpoint() else {
        let message = format!(
            "Cluster {} has no controlPlaneEndpoint; set it on the Cluster or on its infrastructure cluster",
            cluster.name()
        );
        plan.wait("WaitingForEndpoint", message);
        return false;
    };
    let mut kubeconfig_renewal = None;
    match snapshot.secrets.plan_kubeconfig(&endpoint, owner, certificates::client_algorithm(&spec), now) {
        Kubeconfig::Current { renew_at } => kubeconfig_renewal = renew_at,
        Kubeconfig::Issue(task) => {
            plan.act(Action::WriteSecret(task));
            return has_keys;
        }
        Kubeconfig::Unusable(blocker) => plan.stall(&blocker.reason, blocker.message),
    }
    kubeconfig_renewal.into_iter().for_each(|at| plan.wake(at));
    expiry::report(plan, snapshot, cluster.name(), kubeconfig_renewal, now);
    has_keys
}

/// At most one change to the membership in a pass, and only on what has just been read.
fn next_step(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &Cluster,
    roster: &Roster,
    initialized: bool,
    now: Timestamp,
) -> Step {
    creation::complete(plan, snapshot, cluster, initialized, now)?;
    let is_restoring = snapshot.control_plane.annotation(RESTORE_ANNOTATION).is_some();
    // A restored cluster shows only the snapshot's Nodes for a moment.
    if let Some(cause) = snapshot.foreign.as_ref().filter(|_| !is_restoring) {
        let advice = "Point the endpoint at this cluster, or recreate the Cluster with another endpoint";
        plan.stall(FOREIGN_CLUSTER, format!("The control-plane endpoint is not used, because {cause}. {advice}"));
        // A first Machine gets no bootstrap data, and must still be able to go.
        if initialized {
            return Err(Done);
        }
    }
    if is_restoring {
        return restore::plan(plan, snapshot, cluster, roster, now);
    }
    if !initialized {
        return first_machine::plan(plan, snapshot, cluster, roster, now);
    }
    if roster.machines.is_empty() {
        let message = format!(
            "KubeadmControlPlane {} was initialized but has no Machine left. A new Machine would start an empty \
             cluster, so none is created. Run `rudderpost etcd restore` with a snapshot, or delete the Cluster and \
             create it again",
            snapshot.control_plane.name()
        );
        return stall(plan, "ControlPlaneLost", message);
    }
    operations::follow_spec(plan, snapshot, roster, now)?;
    if !snapshot.reading.as_ref().is_some_and(|reading| reading.is_fresh) {
        return Ok(());
    }
    // The only Machine may be down because of the very update that is to be repeated.
    if let ([only], WorkloadState::Unreachable { .. }) = (&roster.machines[..], &snapshot.workload)
        && only.stored.operation().is_some_and(|it| it.cleared_until.is_some() || it.update.is_none_or(|it| it.resumes))
    {
        operations::clear_disruptions(plan, snapshot, roster, now)?;
    }
    etcd_status::require_quorum(plan, snapshot, cluster, roster)?;
    if snapshot.installed.is_none() {
        return Ok(());
    }
    operations::clear_disruptions(plan, snapshot, roster, now)?;
    renewal::begin(plan, snapshot, roster, now)?;
    departure::remove_strays(plan, snapshot, roster)?;
    departure::advance_deletions(plan, snapshot, roster)?;
    remediation::plan(plan, snapshot, roster, true, now)?;
    operations::grant(plan, roster, now)?;
    size::plan(plan, snapshot, cluster, roster, now)
}

fn change(plan: &mut Plan, changes: impl IntoIterator<Item = Change>) {
    plan.actions.extend(changes.into_iter().map(|change| Action::Change(Box::new(change))));
}

fn change_workload(plan: &mut Plan, changes: impl IntoIterator<Item = Change>) {
    plan.actions.extend(changes.into_iter().map(|change| Action::ChangeWorkload(Box::new(change))));
}

/// Writes a grant, and ends the pass.
fn allow(plan: &mut Plan, grant: Option<Change>, now: Timestamp) -> Step {
    plan.actions.extend(grant.map(|change| Action::Grant(change.into())));
    settle(plan, now);
    Err(Done)
}

/// Leaves the status to the pass that sees this one's writes.
fn settle(plan: &mut Plan, now: Timestamp) {
    plan.hold_status = true;
    plan.wake(now + SETTLE);
}

#[cfg(test)]
mod tests;
