//! The KubeadmConfig controller: it makes each Machine's bootstrap data once, and keeps its token alive until it joins.
//!
//! ```text
//! first control plane:  init lock -> CAs (if no control plane keeps them) -> data Secret ----------> status
//! every other Machine:  control plane initialized -> data Secret, with a new token -> token Secret -> status
//! an update in place:   a second config -> data Secret, with the steps -> status -> deleted when it is over
//! ```
//!
//! The data Secret is created once and is the only record of the token, so a crash between any two writes is harmless.

pub mod adopted;
mod delivered;
mod edits;
mod lock;
mod observe;
mod plan;
pub mod render;
mod token;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigTemplate};
use rudderpost_api::group;
use rudderpost_machines::edits::PendingEdits;
use rudderpost_runtime::{Connection, Controller, Error, Group, Memo, Plan, Result, View, Writer, rbac};

use self::observe::Snapshot;
use self::plan::Action;
pub use self::token::{TokenTtl, is_token_of_a_machine};

pub fn group(token_ttl: TokenTtl) -> Group {
    Group::new("bootstrap").with(Bootstrap { token_ttl: token_ttl.0, secret_edits: Memo::default() })
}

pub fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::read_and::<KubeadmConfig>(&["delete"]),
        rbac::write_status::<KubeadmConfig>(),
        rbac::read::<KubeadmConfigTemplate>(),
        rbac::read::<rudderpost_api::core::MachinePool>(),
        rbac::rule("", &["secrets"], &["create", "patch"]),
        rbac::rule("", &["configmaps"], &["get", "create", "patch"]),
        rbac::rule(group::CONTROL_PLANE, &["*"], rbac::READ),
        rbac::resolve_references(),
    ];
    rbac::common().into_iter().chain(own).collect()
}

struct Bootstrap {
    token_ttl: SignedDuration,
    secret_edits: Memo<PendingEdits>,
}

impl Controller for Bootstrap {
    type Kind = KubeadmConfig;
    type Snapshot = (Snapshot, Option<Connection>);
    type Action = Action;

    const FINALIZER: Option<&'static str> = None;

    fn is_progress(_: &KubeadmConfig, after: &KubeadmConfig) -> bool {
        after.status.as_ref().is_none_or(|status| status.data_secret_name.is_none())
    }

    async fn observe(&self, config: Arc<KubeadmConfig>, view: &View) -> Result<Self::Snapshot> {
        let (mut snapshot, workload) = observe::observe(config, view, self.token_ttl).await?;
        snapshot.pending = edits::observe(&snapshot, &self.secret_edits, view).await?;
        Ok((snapshot, workload))
    }

    fn plan((snapshot, _): &Self::Snapshot, now: Timestamp) -> Plan<KubeadmConfig, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, (_, workload): &Self::Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Lock(step) => step.apply(writer).await,
            Action::Generate(task) => task.apply(writer).await,
            Action::CreateData(secret) => writer.create(&*secret).await.map(drop),
            Action::Adopt(change) | Action::Record(change) => writer.change(&change).await,
            Action::Delete(config) => writer.delete(&config).await,
            Action::PutToken(put) => {
                let workload =
                    workload.as_ref().ok_or_else(|| Error::other("the workload cluster is not connected"))?;
                put.apply(workload.writer()).await
            }
        }
    }
}
