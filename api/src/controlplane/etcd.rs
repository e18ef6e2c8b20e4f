//! What a control plane reports of etcd, and its records of remediations and restores.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::{PRE_TERMINATE_HOOK, RESTORE_ANNOTATION};
use crate::{MetaExt, apply, choice, model};

/// The etcd cluster on the control-plane Machines.
#[apply(model)]
pub struct EtcdStatus {
    /// The members, as etcd lists them.
    #[schemars(length(max = 64))]
    pub members: Vec<EtcdMember>,
    /// The name of the leader. Unset without a quorum.
    pub leader: Option<String>,
    /// How many more voting members may fail before the cluster takes no more writes. Unset without a quorum.
    #[schemars(range(min = 0))]
    pub failures_tolerated: Option<i32>,
}

/// One member of etcd.
#[apply(model)]
pub struct EtcdMember {
    /// Its ID, as etcdctl shows it.
    pub id: String,
    /// Its name, which is that of its Node. Unset until it has started.
    pub name: Option<String>,
    /// The Machine that it runs on, if any.
    pub machine: Option<String>,
    /// `Healthy`, `Learner` (has no vote yet), `NoQuorum` (answers, but cannot reach a majority) or `Unreachable`.
    pub state: EtcdMemberState,
    /// Its alarms, such as `NOSPACE`.
    pub alarms: Vec<String>,
}

#[apply(choice)]
pub enum EtcdMemberState {
    Healthy,
    Learner,
    NoQuorum,
    #[default]
    Unreachable,
}

/// A remediation, in the form that Cluster API stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remediation {
    pub machine: String,
    pub timestamp: Time,
    pub retry_count: i32,
}

/// The order to rebuild a control plane from a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restore {
    pub format: u32,
    /// Tells one attempt from the next.
    pub id: String,
    /// Where the snapshot will appear on the new Machine's host, once it is whole.
    pub path: String,
}

impl Restore {
    pub const FORMAT: u32 = 1;

    pub fn of(object: &impl MetaExt) -> Option<Self> {
        serde_json::from_str(object.annotation(RESTORE_ANNOTATION)?).ok().filter(|it: &Self| it.format == Self::FORMAT)
    }

    pub fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// On a KubeadmControlPlane beside a [`Restore`]: a [`RestoreClearance`] as JSON.
pub const RESTORE_CLEARANCE_ANNOTATION: &str = "rudderpost.cluster.x-k8s.io/restore-clearance";

/// What `rudderpost etcd restore` has made sure of. An order alone deletes nothing, and a clearance names its Machines
/// and expires, so that a copy of both in a manifest is harmless too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreClearance {
    pub format: u32,
    /// The order's.
    pub id: String,
    /// The Machines that may be deleted, and have their hosts wiped.
    pub machines: Vec<String>,
    pub until: Time,
}

impl RestoreClearance {
    pub const FORMAT: u32 = 1;

    /// The clearance for this order, until it expires.
    pub fn of(object: &impl MetaExt, order: &Restore, now: Timestamp) -> Option<Self> {
        let stored: Self = serde_json::from_str(object.annotation(RESTORE_CLEARANCE_ANNOTATION)?).ok()?;
        (stored.format == Self::FORMAT && stored.id == order.id && now < stored.until.0).then_some(stored)
    }

    pub fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// Whether a control-plane Machine has been deleted, and nothing of the control plane's holds up the wiping of its host.
pub fn is_released(machine: &impl MetaExt) -> bool {
    machine.is_deleting() && machine.annotation(PRE_TERMINATE_HOOK).is_none()
}
