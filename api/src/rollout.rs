//! The order in which a change reaches the clusters of a fleet.

use crate::{apply, choice, model};

/// On an Addon, ClusterClass or FleetUpgrade: lets one change into one wave. The object's `Waiting` gives the value.
pub const APPROVED_WAVE: &str = "rudderpost.cluster.x-k8s.io/approved-wave";

/// The order in which clusters get a change. The first cluster that fails stops it.
#[apply(model)]
#[x_kube(validation = Rule::new("has(self.waveLabel) == has(self.waves)").message("set both waveLabel and waves, or neither"))]
#[x_kube(validation = Rule::new("!has(self.approveBefore) || has(self.waves) && self.approveBefore.all(it, it in self.waves)")
    .message("approveBefore names a wave that is not in waves"))]
pub struct Rollout {
    /// The Cluster label that names a cluster's wave.
    #[schemars(length(min = 1, max = 317))]
    pub wave_label: Option<String>,
    /// That label's values, in order. Clusters with another value or none come last.
    #[schemars(length(min = 1, max = 32), inner(length(max = 63)))]
    pub waves: Vec<String>,
    /// How many clusters may be changing at once. The default is the whole wave.
    #[schemars(range(min = 1))]
    pub max_concurrent: Option<i32>,
    /// For how many seconds all clusters of a wave must have been healthy before the next wave begins. The default is 0.
    #[schemars(range(min = 0))]
    pub min_healthy_seconds: Option<i32>,
    /// The waves that begin only once a person has approved the change.
    #[schemars(length(min = 1, max = 32), inner(length(max = 63)))]
    pub approve_before: Vec<String>,
    /// When a cluster may begin. One that has begun goes on after the window has closed.
    pub window: Option<Window>,
}

/// A maintenance window.
#[apply(model)]
pub struct Window {
    /// The days on which it opens. The default is every day.
    #[schemars(length(min = 1, max = 7))]
    pub days: Vec<Day>,
    /// The time at which it opens, such as `"22:00"`.
    #[schemars(length(max = 5), pattern(r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub start: String,
    /// The time at which it closes. One that is not after `start` is on the next day.
    #[schemars(length(max = 5), pattern(r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub end: String,
    /// The IANA name of the time zone, such as `Europe/Berlin`. The default is `UTC`.
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

#[apply(choice)]
pub enum Day {
    #[default]
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// Where one cluster stands in a rollout.
#[apply(choice)]
#[derive(derive_more::Display)]
pub enum RolloutState {
    #[default]
    Creating,
    Waiting,
    Progressing,
    Ready,
    Failed,
}
