//! Conditions, and the condition types that more than one controller or command reads.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{apply, choice, model};

pub const AVAILABLE: &str = "Available";
pub const READY: &str = "Ready";
pub const UP_TO_DATE: &str = "UpToDate";
pub const PAUSED: &str = "Paused";
pub const DELETING: &str = "Deleting";
/// Ours, on every kind: present while the controller waits for something that should happen by itself.
pub const WAITING: &str = "Waiting";
/// Ours, on every kind: present while the controller cannot go on until the user changes something.
pub const STALLED: &str = "Stalled";
/// A reason for [`STALLED`]: the cluster that answers at the endpoint was not made by the Cluster's Machines.
pub const FOREIGN_CLUSTER: &str = "ForeignCluster";
/// Ours: present while the spec sets fields that are accepted but have no effect. The message names them.
pub const UNSUPPORTED: &str = "Unsupported";
/// Ours: present while an accepted edit has not reached the servers that exist, and will not by itself. A provider's
/// objects list the edits, a Machine adds the command that applies them, and its owner sums up its Machines.
pub const EDITS_PENDING: &str = "EditsPending";

/// The reasons of [`EDITS_PENDING`].
pub mod edits {
    /// An update in place applies all of them, once the user asks for it.
    pub const WAITING_TO_BE_APPLIED: &str = "WaitingToBeApplied";
    /// They reach only a new Machine.
    pub const NEEDS_REPLACEMENT: &str = "NeedsReplacement";
    /// There are edits of both those kinds.
    pub const SOME_NEED_REPLACEMENT: &str = "SomeNeedReplacement";
    /// Some reach only a new cluster.
    pub const CANNOT_TAKE_EFFECT: &str = "CannotTakeEffect";
}

pub const INFRASTRUCTURE_READY: &str = "InfrastructureReady";
pub const BOOTSTRAP_CONFIG_READY: &str = "BootstrapConfigReady";
pub const NODE_READY: &str = "NodeReady";
pub const NODE_HEALTHY: &str = "NodeHealthy";
pub const HEALTH_CHECK_SUCCEEDED: &str = "HealthCheckSucceeded";
pub const OWNER_REMEDIATED: &str = "OwnerRemediated";
pub const EXTERNALLY_REMEDIATED: &str = "ExternallyRemediated";
pub const REMEDIATION_ALLOWED: &str = "RemediationAllowed";
pub const UPDATING: &str = "Updating";
/// Ours, on an infrastructure machine and from there on its Machine: False while the provider has no server to give.
/// It may be absent if there never was a shortage.
pub const CAPACITY_AVAILABLE: &str = "CapacityAvailable";
/// Ours, on an infrastructure machine: its Machine is being deleted, and its bootstrap data has not begun to run and
/// never will. A control plane then need not wait for an etcd member that might yet join.
pub const BOOTSTRAP_WITHHELD: &str = "BootstrapWithheld";

pub const CONTROL_PLANE_INITIALIZED: &str = "ControlPlaneInitialized";
pub const CONTROL_PLANE_AVAILABLE: &str = "ControlPlaneAvailable";
pub const REMOTE_CONNECTION_PROBE: &str = "RemoteConnectionProbe";
pub const WORKERS_AVAILABLE: &str = "WorkersAvailable";

pub const MACHINES_READY: &str = "MachinesReady";
pub const MACHINES_UP_TO_DATE: &str = "MachinesUpToDate";
pub const ROLLING_OUT: &str = "RollingOut";
pub const SCALING_UP: &str = "ScalingUp";
pub const SCALING_DOWN: &str = "ScalingDown";
pub const REMEDIATING: &str = "Remediating";

const TYPE_PATTERN: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

#[apply(choice)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// One observation about an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What was observed.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(TYPE_PATTERN))]
    pub type_: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// The cause, as one word for programs.
    #[schemars(length(min = 1, max = 1024), pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
    pub reason: String,
    /// The cause and the next step, for people. May be empty.
    #[schemars(length(max = 32768))]
    pub message: String,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The object's generation when this was observed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A planned condition. It gets its time and generation when it is written.
    pub fn new(type_: &str, status: impl Into<ConditionStatus>, reason: &str) -> Self {
        Self {
            type_: type_.to_owned(),
            status: status.into(),
            reason: reason.to_owned(),
            message: String::new(),
            last_transition_time: Time(Timestamp::UNIX_EPOCH),
            observed_generation: None,
        }
    }

    pub fn unknown(type_: &str, reason: &str) -> Self {
        Self::new(type_, ConditionStatus::Unknown, reason)
    }

    /// A condition whose reason is its own type, or that with `Not` before it.
    pub fn plain(type_: &str, holds: bool) -> Self {
        Self::new(type_, holds, &if holds { type_.to_owned() } else { format!("Not{type_}") })
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    pub fn is_false(&self) -> bool {
        self.status == ConditionStatus::False
    }
}

/// Anything that reports conditions.
pub trait Conditioned {
    fn conditions(&self) -> &[Condition];

    /// The generation of the spec that the controller has last acted on in full.
    fn observed_generation(&self) -> Option<i64> {
        None
    }

    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions().iter().find(|condition| condition.type_ == type_)
    }

    fn is_true(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(Condition::is_true)
    }

    /// Whether the condition is present and False. An absent or Unknown one is neither true nor false.
    fn is_false(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(Condition::is_false)
    }
}

/// Implements [`Conditioned`] for kinds whose status has `conditions` and `observedGeneration`.
#[macro_export]
macro_rules! conditioned {
    ($($kind:ty),+) => {$(
        impl $crate::Conditioned for $kind {
            fn conditions(&self) -> &[$crate::Condition] {
                self.status.as_ref().map_or(&[], |status| &status.conditions)
            }

            fn observed_generation(&self) -> Option<i64> {
                self.status.as_ref()?.observed_generation
            }
        }
    )+};
}

impl Conditioned for [Condition] {
    fn conditions(&self) -> &[Condition] {
        self
    }
}

#[apply(choice)]
pub enum Polarity {
    #[default]
    Positive,
    Negative,
}

/// A further condition that must be in its good state.
#[apply(model)]
pub struct Gate {
    /// The type of the condition, which some other controller sets on the same object.
    #[schemars(length(min = 1, max = 316), pattern(TYPE_PATTERN))]
    pub condition_type: String,
    /// `Positive` (the default) if True is the good state, `Negative` if False is.
    pub polarity: Option<Polarity>,
}
