use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::condition::{
    AVAILABLE, HEALTH_CHECK_SUCCEEDED, MACHINES_READY, MACHINES_UP_TO_DATE, OWNER_REMEDIATED, READY, REMEDIATING,
    ROLLING_OUT, SCALING_DOWN, SCALING_UP, UP_TO_DATE,
};
use rudderpost_api::core::Machine;
use rudderpost_api::meta::VersionCount;
use rudderpost_api::{Condition, Conditioned, KubernetesVersion, MetaExt};
use rudderpost_runtime::conditions::{Reasons, aggregate, name_list};

/// The shortest limit that a schema puts on a list of versions.
const MAX_VERSIONS: usize = 32;

/// The replica counters of a group of Machines, including those that are being deleted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub replicas: i32,
    pub ready: i32,
    pub available: i32,
    pub up_to_date: i32,
    /// Oldest first; the kubelet's own version where it is known.
    pub versions: Vec<VersionCount>,
}

impl Counts {
    pub fn of(machines: &[Arc<Machine>]) -> Self {
        let with = |type_| machines.iter().filter(|machine| machine.is_true(type_)).count() as i32;
        let mut versions = BTreeMap::<KubernetesVersion, i32>::new();
        for version in machines.iter().filter_map(|machine| machine.kubelet_version().or(machine.spec.version.clone()))
        {
            *versions.entry(version).or_default() += 1;
        }
        let count = |(version, replicas): (KubernetesVersion, i32)| VersionCount {
            version: version.to_string(),
            replicas: Some(replicas),
        };
        Self {
            replicas: machines.len() as i32,
            ready: with(READY),
            available: with(AVAILABLE),
            up_to_date: with(UP_TO_DATE),
            versions: versions.into_iter().take(MAX_VERSIONS).map(count).collect(),
        }
    }
}

/// A Machine's `UpToDate`, from the ways in which it differs from its owner's spec and from its kubelet's version.
pub fn up_to_date(machine: &Machine, mut differences: Vec<String>) -> Condition {
    if let (Some(wanted), Some(running)) = (&machine.spec.version, machine.kubelet_version())
        && *wanted != running
    {
        differences.push(format!("The kubelet is {running}, but the Machine's spec.version is {wanted}"));
    }
    if machine.operation().is_some_and(|operation| operation.update.is_some()) {
        differences.push("The Machine's in-place update has not finished".into());
    }
    let lines: Vec<String> = differences.iter().map(|difference| format!("* {difference}")).collect();
    Condition::plain(UP_TO_DATE, lines.is_empty()).with_message(lines.join("\n"))
}

/// A condition of type `type_` that says whether all these Machines are ready.
pub fn sum_of_ready(type_: &str, machines: &[Arc<Machine>]) -> Condition {
    if machines.is_empty() {
        return Condition::new(type_, true, "NoReplicas");
    }
    aggregate(type_, Reasons::READY, READY, machines.iter().map(Arc::as_ref))
}

/// Likewise for being up to date. Machines without that condition have no template to be behind, or are brand new.
pub fn sum_of_up_to_date(type_: &str, machines: &[Arc<Machine>]) -> Condition {
    let judged: Vec<&Machine> =
        machines.iter().map(Arc::as_ref).filter(|m| m.condition(UP_TO_DATE).is_some()).collect();
    if judged.is_empty() {
        return Condition::new(type_, true, "NoReplicas");
    }
    aggregate(type_, Reasons::UP_TO_DATE, UP_TO_DATE, judged)
}

pub fn rolling_out(machines: &[Arc<Machine>]) -> Condition {
    about(ROLLING_OUT, "Not up to date", machines, |machine| machine.is_false(UP_TO_DATE))
}

pub fn remediating(machines: &[Arc<Machine>]) -> Condition {
    about(REMEDIATING, "Unhealthy", machines, |m| m.is_false(HEALTH_CHECK_SUCCEEDED) && m.is_false(OWNER_REMEDIATED))
}

/// `MachinesReady`, `MachinesUpToDate`, `ScalingUp`, `ScalingDown` and `Remediating`.
pub fn replica_conditions(desired: i32, machines: &[Arc<Machine>]) -> [Condition; 5] {
    let current = machines.len() as i32;
    let scaling = |type_, holds: bool| {
        let message = if holds { format!("Scaling from {current} to {desired} replicas") } else { String::new() };
        Condition::plain(type_, holds).with_message(message)
    };
    [
        sum_of_ready(MACHINES_READY, machines),
        sum_of_up_to_date(MACHINES_UP_TO_DATE, machines),
        scaling(SCALING_UP, current < desired),
        scaling(SCALING_DOWN, current > desired),
        remediating(machines),
    ]
}

/// True, with their names, if any of the Machines meets `test`.
fn about(type_: &str, title: &str, machines: &[Arc<Machine>], test: impl Fn(&Machine) -> bool) -> Condition {
    let names: Vec<&str> = machines.iter().filter(|machine| test(machine)).map(|machine| machine.name()).collect();
    let message = if names.is_empty() { String::new() } else { format!("{title}: {}", name_list("Machine", &names)) };
    Condition::plain(type_, !names.is_empty()).with_message(message)
}
