//! Shortens the rehearsal of a long rollout. Each step reads all Machines, so playing every step would take time with
//! the square of their number.
//!
//! Once the real planner has begun to take Machines down, all but the last few are taken in one step. Those last ones
//! go at the deployment's own pace, so whatever would have stopped the rollout in between still stops it there. The
//! caller must then discard the rehearsal, which has gone too far, and [bar](Leaps::bar) that deployment from leaping.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_api::core::{MachineDeployment, MachineSet};
use rudderpost_machines::forecast::{MachineForecast, OwnerForecast};
use rudderpost_machines::updates::Decision;
use rudderpost_runtime::{Controller, Plan, Result, View, Writer};

use super::in_place::Decisions;
use super::pace::Pace;
use super::{Action, MachineDeploymentController, Snapshot, plan, sets};

/// How many Machines, beyond a surge, are left for the deployment's own pace.
const TAIL: usize = 2;
/// A rollout of fewer Machines is played step by step.
const SHORTEST: usize = 8;

/// The MachineDeployment controller for a rehearsal.
#[derive(Clone, Default)]
pub struct FastForward(Arc<Mutex<Names>>);

#[derive(Default)]
struct Names {
    taken: BTreeSet<String>,
    barred: BTreeSet<String>,
}

impl FastForward {
    pub fn bar(&self, deployment: &str) {
        let mut names = self.0.lock();
        names.taken.remove(deployment);
        names.barred.insert(deployment.into());
    }

    /// Whether it has leapt, and has not been barred since.
    pub fn has_skipped(&self, deployment: &str) -> bool {
        self.0.lock().taken.contains(deployment)
    }

    /// Bars each deployment that has leapt and has not come to its end. Says whether there were any.
    pub fn bar_unfinished(&self, owner_forecasts: &[OwnerForecast]) -> bool {
        let is_unfinished = |MachineForecast { machine, decision, .. }: &MachineForecast| {
            matches!(decision, Decision::Replace | Decision::Update(_)) || machine.node_name().is_none()
        };
        let leapers =
            owner_forecasts.iter().filter(|it| it.owner.is::<MachineDeployment>() && self.has_skipped(&it.owner.name));
        let unfinished = leapers.filter(|outlook| outlook.machines.iter().any(is_unfinished));
        unfinished.inspect(|outlook| self.bar(&outlook.owner.name)).count() > 0
    }
}

/// The `maxUnavailable` for this one pass, if it is to leap.
fn length(snapshot: &Snapshot, now: Timestamp) -> Option<usize> {
    let deployment = &*snapshot.deployment;
    let pace = Pace::of(deployment, deployment.spec.replicas?);
    let current = sets::current(deployment, &snapshot.sets, now)?;
    let earlier: Vec<&MachineSet> =
        snapshot.sets.iter().map(Arc::as_ref).filter(|it| it.name() != current.name()).collect();
    let fates = Decisions::new(snapshot, &earlier, now);
    let due = || snapshot.machines.iter().filter(|it| !it.is_deleting() && !it.has_operation()).map(|it| fates.of(it));
    let remaining = match due().filter(|decision| **decision == Decision::Replace).count() {
        0 => due().filter_map(Decision::goal).count(),
        replaced => replaced,
    };
    let length = remaining.min(pace.desired).checked_sub(TAIL + pace.surge)?;
    let takes_one_down = |action: &Action| match action {
        Action::Delete(target) => target.kind() == "Machine",
        other => matches!(other, Action::Grant(_)),
    };
    let is_worthwhile = remaining >= SHORTEST && length > pace.unavailable;
    (is_worthwhile && plan::plan(snapshot, now).actions.iter().any(takes_one_down)).then_some(length)
}

impl Controller for FastForward {
    type Kind = MachineDeployment;
    type Snapshot = (Snapshot, Option<usize>);
    type Action = Action;
    const FINALIZER: Option<&'static str> = MachineDeploymentController::FINALIZER;

    fn cluster_name(deployment: &MachineDeployment) -> Option<&str> {
        MachineDeploymentController::cluster_name(deployment)
    }

    async fn observe(&self, deployment: Arc<MachineDeployment>, view: &View) -> Result<Self::Snapshot> {
        let name = deployment.name().to_owned();
        let snapshot = MachineDeploymentController.observe(deployment, view).await?;
        let mut names = self.0.lock();
        let length = if names.barred.contains(&name) { None } else { length(&snapshot, view.now()) };
        names.taken.extend(length.map(|_| name));
        Ok((snapshot, length))
    }

    fn plan((snapshot, length): &Self::Snapshot, now: Timestamp) -> Plan<MachineDeployment, Action> {
        plan::at_pace(snapshot, |pace| Pace { unavailable: length.unwrap_or(pace.unavailable), ..pace }, now)
    }

    async fn apply(&self, action: Action, (snapshot, _): &Self::Snapshot, writer: &Writer) -> Result<()> {
        MachineDeploymentController.apply(action, snapshot, writer).await
    }
}
