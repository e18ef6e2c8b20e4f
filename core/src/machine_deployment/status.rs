use std::cmp::Ordering;
use std::sync::Arc;

use rudderpost_api::condition::AVAILABLE;
use rudderpost_api::core::{DeploymentPhase, MachineDeployment};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_machines as machines;
use rudderpost_machines::Counts;
use rudderpost_machines::edits::PendingEdits;
use rudderpost_runtime::Plan;

use super::pace::Pace;
use super::{Action, Snapshot, sets};

pub fn report(
    plan: &mut Plan<MachineDeployment, Action>,
    Snapshot { deployment, machines, .. }: &Snapshot,
    desired: i32,
) {
    let counts = Counts::of(machines);
    plan.conditions.extend(machines::replica_conditions(desired, machines));
    plan.set(machines::rolling_out(machines));
    PendingEdits::of_all(machines.iter().map(Arc::as_ref)).report(plan);
    let needed = Pace::of(deployment, desired).fewest_available() as i32;
    let shortfall = match counts.available {
        _ if deployment.is_deleting() => "The MachineDeployment is being deleted".to_owned(),
        available if available < needed => format!("{available} Machines are available, and {needed} are needed"),
        _ => String::new(),
    };
    plan.set(Condition::plain(AVAILABLE, shortfall.is_empty()).with_message(shortfall));

    let status = plan.status();
    status.selector = sets::selector(deployment).ok().map(|selector| selector.to_string());
    status.phase = Some(match counts.replicas.cmp(&desired) {
        Ordering::Less => DeploymentPhase::ScalingUp,
        Ordering::Equal => DeploymentPhase::Running,
        Ordering::Greater => DeploymentPhase::ScalingDown,
    });
    (status.replicas, status.up_to_date_replicas) = (Some(counts.replicas), Some(counts.up_to_date));
    (status.ready_replicas, status.available_replicas) = (Some(counts.ready), Some(counts.available));
    status.versions = counts.versions;
}
