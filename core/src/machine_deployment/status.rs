use std::cmp::Ordering;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rudderpost_api::condition::{AVAILABLE, UNSUPPORTED};
use rudderpost_api::core::{DeploymentPhase, MachineDeployment, RolloutStrategyType};
use rudderpost_api::{Condition, MetaExt};
use rudderpost_runtime::Plan;
use rudderpost_runtime::machines::{self, Counts};

use super::{Action, Snapshot, sets};

pub fn report(
    plan: &mut Plan<MachineDeployment, Action>,
    Snapshot { deployment, machines, .. }: &Snapshot,
    desired: i32,
) {
    let counts = Counts::of(machines);
    plan.conditions.extend(machines::replica_conditions(desired, machines));
    plan.set(machines::rolling_out(machines));
    let needed = desired - max_unavailable(deployment, desired);
    let shortfall = match counts.available {
        _ if deployment.is_deleting() => "It is being deleted".to_owned(),
        available if available < needed => format!("{available} Machines are available, and {needed} are needed"),
        _ => String::new(),
    };
    plan.set(Condition::plain(AVAILABLE, shortfall.is_empty()).with_message(shortfall));

    if deployment.spec.remediation.as_ref().is_some_and(|limits| limits.max_in_flight.is_some()) {
        let message = "spec.remediation.maxInFlight has no effect: Machines are not remediated yet";
        plan.set(Condition::new(UNSUPPORTED, true, "FieldsNotSupported").with_message(message));
    } else {
        plan.dropped_conditions.push(UNSUPPORTED);
    }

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

fn max_unavailable(deployment: &MachineDeployment, desired: i32) -> i32 {
    let strategy = deployment.spec.rollout.as_ref().and_then(|rollout| rollout.strategy.as_ref());
    let rolling = strategy.filter(|strategy| strategy.type_ != Some(RolloutStrategyType::OnDelete));
    let allowed = match rolling.and_then(|strategy| strategy.rolling_update.as_ref()?.max_unavailable.as_ref()) {
        Some(IntOrString::Int(count)) => i64::from(*count),
        Some(IntOrString::String(text)) => {
            text.trim_end_matches('%').parse::<i32>().map_or(0, |percent| i64::from(percent) * i64::from(desired) / 100)
        }
        None => 0,
    };
    allowed.clamp(0, desired.max(0).into()) as i32
}
