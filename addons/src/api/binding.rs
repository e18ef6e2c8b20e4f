use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::{Condition, apply, choice, kind, model, status};

/// Which Addon in which Cluster.
#[apply(kind)]
#[columns(
    text("State", ".status.state"),
    column("date", "Since", ".status.since"),
    text("Desired", ".status.desiredRevision"),
    text("Applied", ".status.appliedRevision"),
    wide(text("Message", ".status.message"))
)]
#[kube(group = "addons.cluster.x-k8s.io", kind = "AddonBinding", status = "AddonBindingStatus")]
#[kube(doc = "The state of one Addon in one cluster. The controller writes it.")]
#[kube(validation = Rule::new("self.metadata.name == self.spec.addonName + '.' + self.spec.clusterName")
    .message("an AddonBinding is named ADDON.CLUSTER, and only the controller creates it; create an Addon instead"))]
pub struct AddonBindingSpec {
    /// The name of the Addon.
    #[schemars(length(min = 1, max = 63))]
    pub addon_name: String,
    /// The name of the Cluster.
    #[schemars(length(min = 1, max = 63))]
    pub cluster_name: String,
    /// For an Addon with `rollout`: the digest of the content that the rollout allows in this cluster.
    #[schemars(length(min = 1, max = 64))]
    pub admitted_digest: Option<String>,
}

/// What the controller last observed.
#[apply(status)]
pub struct AddonBindingStatus {
    /// `Ready` is True in the state Ready; `Waiting` or `Stalled` gives the cause of any other state.
    pub conditions: Vec<Condition>,
    /// `Waiting` (such as for a dependency or a rollout), `Progressing`, `Stalled` after the progress deadline,
    /// `Failed` until something is corrected, `Unreachable`, or `Ready`.
    pub state: Option<State>,
    /// When the binding entered that state for the desired content.
    pub since: Option<Time>,
    /// The cause, as one word.
    pub reason: Option<String>,
    /// The cause, and what to do about it.
    pub message: Option<String>,
    /// The Addon that this binding waits for in this cluster.
    pub waits_for_addon: Option<String>,
    /// The commit, chart version or content hash that the cluster should have.
    pub desired_revision: Option<String>,
    /// The last revision that was applied in full.
    pub applied_revision: Option<String>,
    /// A hash of all inputs of the desired objects, including values.
    pub desired_digest: Option<String>,
    /// The same hash for the content that was last applied in full.
    pub applied_digest: Option<String>,
    /// The first 100 objects that were removed from the source and are still in the cluster.
    #[schemars(length(max = 100))]
    pub leftovers: Vec<Leftover>,
    /// The generation of the Addon's spec that this status reflects.
    pub addon_generation: Option<i64>,
    /// The value of the Addon's annotation `rudderpost.cluster.x-k8s.io/refresh` that this status reflects.
    pub refresh: Option<String>,
}

/// An object that was removed from the source and has not been pruned.
#[apply(model)]
pub struct Leftover {
    /// `Kind/name`, or `Kind/namespace/name`.
    pub object: String,
    /// Why the object has not been pruned.
    pub message: String,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum State {
    #[default]
    Waiting,
    Progressing,
    Stalled,
    Failed,
    Unreachable,
    Ready,
}

impl State {
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Failed | Self::Stalled)
    }
}

/// The `reason` of a binding whose turn in a rollout has not come.
pub const WAITING_FOR_TURN: &str = "WaitingForTurn";
/// The `reason` of a binding whose cluster has no API server yet.
pub const WAITING_FOR_CONTROL_PLANE: &str = "WaitingForControlPlane";
/// The `reason`s of waits that only the user can end.
pub const DEPENDENCY_MISSING: &str = "DependencyMissing";
pub const SUSPENDED: &str = "Suspended";

impl AddonBinding {
    pub fn name_for(addon: &str, cluster: &str) -> String {
        format!("{addon}.{cluster}")
    }

    pub fn state(&self) -> Option<State> {
        self.status.as_ref()?.state
    }

    /// Its state, unless that is about other content.
    pub fn state_at(&self, digest: &str) -> Option<State> {
        self.status.as_ref().filter(|status| status.desired_digest.as_deref() == Some(digest))?.state
    }

    pub fn message(&self) -> &str {
        self.status.as_ref().and_then(|status| status.message.as_deref()).unwrap_or_default()
    }
}
