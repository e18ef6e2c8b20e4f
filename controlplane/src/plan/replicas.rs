//! How many Machines a control plane should have.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::Plan;

pub fn desired(plan: &Plan) -> usize {
    plan.object.spec.replicas.unwrap_or(1).try_into().unwrap_or(1)
}

pub fn surge(plan: &Plan) -> usize {
    let rolling = plan.object.spec.rollout.as_ref().and_then(|it| it.strategy.as_ref()?.rolling_update.as_ref());
    match rolling.and_then(|it| it.max_surge.as_ref()) {
        Some(IntOrString::Int(0)) => 0,
        Some(IntOrString::String(text)) if text == "0" => 0,
        _ => 1,
    }
}

/// The largest odd number is always valid, and never asks for a Machine that is not there.
pub fn default_size(machines: usize) -> i32 {
    ((machines as i32 - 1) | 1).max(1)
}
