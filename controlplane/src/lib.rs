//! The KubeadmControlPlane controller: a cluster's CAs, its kubeconfig and its control-plane Machines.
//!
//! ```text
//! infrastructure -> CAs -> endpoint -> kubeconfig -> first Machine -> its provider objects -> initialised
//! ```
//!
//! It has no etcd client, so it never adds a second Machine and never lets a member go.

mod bootstrap_spec;
mod observe;
mod plan;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::Machine;
use rudderpost_api::{finalizers, group};
use rudderpost_runtime::{Controller, Group, Plan, Result, View, Writer, rbac};

use self::observe::Snapshot;
use self::plan::Action;

pub fn group() -> Group {
    Group::new("controlplane").with(ControlPlane)
}

pub fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::read_and::<Machine>(&["create", "patch", "delete"]),
        rbac::write_status::<Machine>(),
        rbac::read_and::<KubeadmConfig>(&["create", "patch"]),
        rbac::rule(group::INFRASTRUCTURE, &["*"], &["get", "list", "watch", "create", "patch"]),
        rbac::rule("", &["secrets"], &["create", "patch", "delete"]),
        rbac::resolve_references(),
    ];
    rbac::common().into_iter().chain(rbac::reconcile::<KubeadmControlPlane>()).chain(own).collect()
}

struct ControlPlane;

impl Controller for ControlPlane {
    type Kind = KubeadmControlPlane;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(finalizers::KUBEADM_CONTROL_PLANE);

    async fn observe(&self, control_plane: Arc<KubeadmControlPlane>, view: &View) -> Result<Snapshot> {
        observe::observe(control_plane, view).await
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<KubeadmControlPlane, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::WriteSecret(task) => task.apply(writer).await,
            Action::CreateMachine(machine) => writer.create(&*machine).await.map(drop),
            Action::Create(object) => writer.create_any(&object).await,
            Action::Change(change) => writer.change(&change).await,
            Action::Delete(target) => writer.delete(&target).await,
        }
    }
}
