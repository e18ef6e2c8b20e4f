//! The one shape of every controller: observe, plan, apply.

mod backlog;
mod erased;
mod object_metrics;
mod pass;
mod plan;
mod queue;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::core::object::HasStatus;
use rudderpost_api::core::Cluster;
use rudderpost_api::{Conditioned, MetaExt, labels};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::erased::{AnyController, Subject};
pub(crate) use self::pass::{Pass, PassMemory, Shared};
pub use self::plan::{Blocker, Event, Outcome, Plan};
pub(crate) use self::queue::run;
use crate::{Object, Result, Samples, View, Writer};

/// Reconciles one kind. No two passes over one object overlap, and none runs while the object or its Cluster is
/// paused.
///
/// A pass writes in this order, and stops at the first failure: the object's own metadata and spec (with the
/// finalizer), the actions, the finalizer's removal. The status is written in any case, so it must claim only what was
/// observed, never what an action is about to do.
pub trait Controller: Send + Sync + 'static {
    /// Its status has the fields `conditions` and `observedGeneration`, which are filled in for the controller.
    type Kind: Object + Conditioned + HasStatus<Status: Default + PartialEq + Serialize + DeserializeOwned>;
    /// Everything that `plan` may look at.
    type Snapshot: Send + Sync;
    type Action: Send + Sync;

    /// Added before the first action, and removed by [`Plan::release`]. With `None`, `plan` also sees objects that are
    /// being deleted, and may edit their finalizers itself.
    const FINALIZER: Option<&'static str>;
    /// How long changes to other objects are collected before a pass. Longer suits a status that sums up many. It
    /// grows up to tenfold for an object whose passes are slow.
    const COALESCE: Duration = Duration::from_millis(10);
    /// Passes at a time, besides those that have freed their worker with [`free_worker_if_slow`](crate::free_worker_if_slow).
    const CONCURRENCY: usize = 16;

    /// The Cluster whose pause stops this object.
    fn cluster_name(object: &Self::Kind) -> Option<&str> {
        object.label(labels::CLUSTER_NAME).or_else(|| object.owner_name::<Cluster>())
    }

    /// Adds the object to the metrics. It is called at each scrape, for paused objects too.
    fn measure(_object: &Self::Kind, _samples: &mut Samples) {}

    /// Whether a new status only says how far unfinished work has come, so that no controller waits for it. Such steps
    /// are written together: after a second, or later while the API server is busy.
    fn is_progress(_before: &Self::Kind, _after: &Self::Kind) -> bool {
        false
    }

    /// Reads, and changes nothing.
    fn observe(&self, object: Arc<Self::Kind>, view: &View) -> impl Future<Output = Result<Self::Snapshot>> + Send;

    /// Decides. It has no client, clock or randomness.
    fn plan(snapshot: &Self::Snapshot, now: Timestamp) -> Plan<Self::Kind, Self::Action>;

    /// Performs one action, which must be safe to repeat after a crash.
    fn apply(
        &self,
        action: Self::Action,
        snapshot: &Self::Snapshot,
        writer: &Writer,
    ) -> impl Future<Output = Result<()>> + Send;
}
