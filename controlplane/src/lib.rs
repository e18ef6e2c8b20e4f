//! The KubeadmControlPlane controller: a cluster's CAs, its kubeconfig and its control-plane Machines.
//!
//! ```text
//! infrastructure -> CAs -> endpoint -> kubeconfig -> first Machine -> initialized
//!   -> one step at a time: stray members, deleted Machines, remediation, operations, rollout, size, updates, add-ons
//! ```
//!
//! kubeadm adds and promotes etcd members. This controller only removes them, and only where the rest keep a majority.

mod bootstrap_spec;
pub mod forecast;
mod hosts;
mod installed;
mod metrics;
mod observe;
mod plan;

#[cfg(test)]
mod simulation;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::{INITIALIZED, KubeadmControlPlane, RESTORE_ANNOTATION};
use rudderpost_api::core::{Machine, MachineHealthCheck};
use rudderpost_api::{Conditioned, MetaExt, finalizers, group};
use rudderpost_machines as machines;
use rudderpost_machines::local_data::RemovalGuard;
use rudderpost_runtime::{Connection, Controller, Error, Group, Plan, Result, Samples, View, Writer, rbac};

use self::hosts::{HostClient, NetworkClient};
use self::observe::EtcdReadings;
use self::plan::Action;
use self::snapshot::Snapshot;

/// Makes etcd's data from a snapshot. `rudderpost etcd restore` tries a snapshot with it first.
pub const RESTORE_SCRIPT: &str = include_str!("restore-etcd.sh");

pub use self::installed::KubeadmObjects;

pub fn group() -> Group {
    Group::new("controlplane").with(ControlPlane::new(Arc::new(NetworkClient::default())))
}

pub fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::read_and::<Machine>(&["create", "patch", "delete"]),
        rbac::write_status::<Machine>(),
        rbac::read::<MachineHealthCheck>(),
        rbac::read_and::<KubeadmConfig>(&["create", "patch"]),
        rbac::rule(group::INFRASTRUCTURE, &["*"], &["get", "list", "watch", "create", "patch"]),
        rbac::rule(group::CLOUDS, &["*"], &["get", "list", "watch", "create", "patch"]),
        rbac::rule("", &["secrets"], &["create", "patch", "delete"]),
        rbac::resolve_references(),
    ];
    rbac::common().into_iter().chain(rbac::reconcile::<KubeadmControlPlane>()).chain(own).collect()
}

struct ControlPlane {
    hosts: Arc<dyn HostClient>,
    readings: EtcdReadings,
}

impl ControlPlane {
    fn new(hosts: Arc<dyn HostClient>) -> Self {
        Self { hosts, readings: EtcdReadings::default() }
    }
}

impl Controller for ControlPlane {
    type Kind = KubeadmControlPlane;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(finalizers::KUBEADM_CONTROL_PLANE);
    const COALESCE: Duration = Duration::from_millis(50);

    fn measure(control_plane: &KubeadmControlPlane, samples: &mut Samples) {
        metrics::measure(control_plane, Self::cluster_name(control_plane), samples);
    }

    fn is_progress(before: &KubeadmControlPlane, after: &KubeadmControlPlane) -> bool {
        let is_initialized = |it: &KubeadmControlPlane| it.is_true(INITIALIZED);
        machines::is_progress(before, after)
            && is_initialized(before) == is_initialized(after)
            && plan::lacks_quorum(before) == plan::lacks_quorum(after)
    }

    async fn observe(&self, control_plane: Arc<KubeadmControlPlane>, view: &View) -> Result<Snapshot> {
        observe::observe(control_plane, view, &*self.hosts, &self.readings).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<KubeadmControlPlane, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        let workload = snapshot.connection.as_ref().map(Connection::writer);
        let workload = || workload.ok_or_else(|| Error::other("the workload cluster is not connected"));
        match action {
            Action::WriteSecret(task) => task.apply(writer).await,
            Action::CreateMachine(machine) => writer.create(&*machine).await.map(drop),
            Action::Create(object) => writer.create_any(&object).await,
            Action::Change(change) => writer.change(&change).await,
            Action::Grant(change) => writer.grant(&change).await,
            Action::Delete(target) => {
                // Whoever deletes or restores the control plane has asked for its Machines to go.
                let control_plane = &snapshot.control_plane;
                if !control_plane.is_deleting() && control_plane.annotation(RESTORE_ANNOTATION).is_none() {
                    let machines = snapshot.machines.iter().map(|observed| &*observed.machine);
                    RemovalGuard::new(snapshot.connection.clone()).confirm(&target, machines).await?;
                }
                writer.delete(&target).await
            }
            Action::ChangeWorkload(change) => workload()?.change(&change).await,
            Action::CreateInWorkload(object) => workload()?.create_any(&object).await,
            Action::Etcd { through, command } => {
                writer.confirm().await?;
                let done = self.hosts.execute(snapshot, &through, command).await;
                done.map_err(|cause| Error::other(format!("could not {command}: {cause}")))?;
                tracing::info!("etcd accepted the request to {command}");
                Ok(())
            }
        }
    }
}
