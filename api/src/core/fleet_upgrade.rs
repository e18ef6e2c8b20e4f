use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::meta::DNS_SUBDOMAIN;
use crate::rollout::{Rollout, RolloutState};
use crate::{Condition, KubernetesVersion, MetaExt, apply, choice, kind, model, status};

/// On a Cluster: the FleetUpgrade in which its turn has come.
pub const FLEET_UPGRADE: &str = "rudderpost.cluster.x-k8s.io/fleet-upgrade";
/// On a FleetUpgrade, with the value `true`: all its clusters have reached the version, and it never acts again.
pub const UPGRADE_COMPLETED: &str = "rudderpost.cluster.x-k8s.io/completed";

/// Which clusters to upgrade, and in what order.
#[apply(kind)]
#[columns(
    text("Version", ".spec.version"),
    PHASE,
    integer("Upgraded", ".status.upgradedClusters"),
    WAITING_REASON,
    AGE
)]
#[kube(group = "cluster.x-k8s.io", kind = "FleetUpgrade", status = "FleetUpgradeStatus")]
#[kube(doc = "An order to take Clusters to a Kubernetes version, wave by wave. It edits their versions, with or \
    without a ClusterClass. `rudderpost fleet upgrade` checks the clusters and creates it.")]
#[kube(validation = super::rules::name_fits_a_label())]
#[x_kube(validation = Rule::new("self.version == oldSelf.version")
    .message("version cannot change; cancel this upgrade and create another"))]
#[x_kube(validation = Rule::new("!has(oldSelf.cancelled) || !oldSelf.cancelled || has(self.cancelled) && self.cancelled")
    .message("a cancelled upgrade cannot go on; create another"))]
pub struct FleetUpgradeSpec {
    /// The version to reach. It cannot change.
    pub version: KubernetesVersion,
    /// The versions to pass through: one of each minor version in between. A class's `kubernetesVersions` come first.
    #[schemars(length(min = 1, max = 32))]
    pub through: Vec<KubernetesVersion>,
    /// The names of the Clusters, in this namespace. One that no longer exists is passed over.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 5000), inner(length(min = 1, max = 63), pattern(DNS_SUBDOMAIN)))]
    pub clusters: Vec<String>,
    /// The order. Without it, the clusters are upgraded one at a time, by name.
    pub rollout: Option<Rollout>,
    /// No further cluster begins, and those that have begun stop after the step that they are in.
    pub paused: Option<bool>,
    /// Like `paused`, but for good. Nothing is downgraded.
    pub cancelled: Option<bool>,
}

/// What the controller last observed.
#[apply(status)]
pub struct FleetUpgradeStatus {
    /// `Waiting` or `Stalled` names the cluster that the upgrade waits for.
    pub conditions: Vec<Condition>,
    /// `Stalled` while a cluster has failed. It goes on by itself once that is mended.
    pub phase: Option<UpgradePhase>,
    /// How many clusters run the version, and are healthy.
    pub upgraded_clusters: Option<i32>,
    /// Where each cluster stands.
    #[schemars(length(max = 5000))]
    pub clusters: Vec<ClusterUpgrade>,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum UpgradePhase {
    #[default]
    Running,
    Stalled,
    Paused,
    Cancelled,
    Completed,
}

/// One cluster's part in the upgrade.
#[apply(model)]
pub struct ClusterUpgrade {
    /// The Cluster's name.
    pub name: String,
    /// `Waiting` for its turn, `Progressing`, `Ready` or `Failed`. A cluster that is `Creating` holds no wave up.
    pub state: RolloutState,
    /// Since when it is `Ready`.
    pub ready_since: Option<Time>,
}

impl FleetUpgrade {
    pub fn is_completed(&self) -> bool {
        self.annotation(UPGRADE_COMPLETED) == Some("true")
    }

    /// Whether it may yet change a version.
    pub fn is_open(&self) -> bool {
        !self.is_completed() && self.spec.cancelled != Some(true)
    }
}
