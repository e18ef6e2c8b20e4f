//! A Machine's phase and conditions.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::annotations::REMEDIATE_MACHINE;
use rudderpost_api::condition::{
    AVAILABLE, BOOTSTRAP_CONFIG_READY, CAPACITY_AVAILABLE, DELETING, EXTERNALLY_REMEDIATED, HEALTH_CHECK_SUCCEEDED,
    INFRASTRUCTURE_READY, NODE_HEALTHY, NODE_READY, OWNER_REMEDIATED, READY, UPDATING,
};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Machine, MachinePhase};
use rudderpost_api::operation::Kind;
use rudderpost_api::{Condition, ConditionStatus, Conditioned, MetaExt};
use rudderpost_machines::{health, up_to_date};
use rudderpost_runtime::Plan;
use rudderpost_runtime::conditions::{Part, Reasons, summarize};

use super::delete::WAITING_FOR_BOOTSTRAP_DELETION;
use super::{Action, NodeLookup, Snapshot, operation};
use crate::machine_deployment::differences;

/// How long the last known state of a Node stands in for the real one, as in upstream Cluster API.
const CONNECTION_GRACE: SignedDuration = SignedDuration::from_mins(5);

pub fn report(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot, now: Timestamp) {
    let phase = Some(phase(&plan.object));
    if plan.status().phase != phase {
        (plan.status().phase, plan.status().last_updated) = (phase, Some(Time(now)));
    }
    let has_data = plan.object.spec.bootstrap.data().is_some();
    plan.set(match &snapshot.config {
        Some(config) => {
            config.mirror(BOOTSTRAP_CONFIG_READY, READY, |config| config.data_secret_name().is_some(), has_data)
        }
        None => Condition::new(BOOTSTRAP_CONFIG_READY, true, "DataSecretProvided"),
    });
    let provisioned = plan.object.infrastructure_provisioned();
    plan.set(snapshot.infrastructure.mirror(INFRASTRUCTURE_READY, READY, ProviderObject::provisioned, provisioned));
    if let Some(own) = snapshot.infrastructure.object().and_then(|server| server.condition(CAPACITY_AVAILABLE)) {
        plan.set(Condition::new(CAPACITY_AVAILABLE, own.status, &own.reason).with_message(&own.message));
    }
    report_node(plan, &snapshot.node, now);
    if snapshot.is_unchecked {
        forget_health_check(plan);
    }
    operation::report(plan);
    if let Some((deployment, set)) = &snapshot.deployment {
        plan.set(up_to_date(&plan.object, differences(deployment, set, now)));
    } else if snapshot.machine.owner_name::<rudderpost_api::core::MachinePool>().is_some() {
        // Only the pool's provider knows what is outdated.
        plan.set(Condition::plain(rudderpost_api::condition::UP_TO_DATE, !snapshot.machine.is_deleting()));
    }

    let parts = [
        Part::MustBeFalse(DELETING),
        Part::MustBeFalse(UPDATING),
        Part::MustBeTrue(BOOTSTRAP_CONFIG_READY),
        Part::MustBeTrue(INFRASTRUCTURE_READY),
        Part::MustBeTrue(NODE_HEALTHY),
        Part::TrueIfPresent(HEALTH_CHECK_SUCCEEDED),
    ];
    let gates = snapshot.machine.spec.readiness_gates.iter().map(Part::from);
    plan.set(summarize(READY, Reasons::READY, plan, parts.into_iter().chain(gates)));
    report_availability(plan, now);
}

/// The steps before the Node, and the last of a deletion. Owners and health checks do wait to hear of a lack of servers.
pub fn is_progress(before: &Machine, after: &Machine) -> bool {
    if after.is_deleting() {
        return after.condition(DELETING).is_some_and(|step| step.reason == WAITING_FOR_BOOTSTRAP_DELETION);
    }
    after.node_name().is_none() && before.is_false(CAPACITY_AVAILABLE) == after.is_false(CAPACITY_AVAILABLE)
}

/// Whether the Machine has a verdict that only a health check would lift, or asks for one.
pub fn awaits_health_check(machine: &Machine) -> bool {
    let is_doubted = machine.condition(HEALTH_CHECK_SUCCEEDED).is_some_and(|verdict| !verdict.is_true());
    !machine.is_deleting() && (is_doubted || machine.annotation(REMEDIATE_MACHINE).is_some())
}

/// The check has been deleted, or the Machine exempted. Its last verdict would keep the Machine unready for good.
fn forget_health_check(plan: &mut Plan<Machine, Action>) {
    plan.dropped_conditions.extend([HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, EXTERNALLY_REMEDIATED]);
    if plan.object.annotation(REMEDIATE_MACHINE).is_some() {
        let message = format!(
            "The annotation {REMEDIATE_MACHINE} has no effect while no MachineHealthCheck covers the Machine. Delete \
             the Machine to have it replaced"
        );
        plan.wait("NoHealthCheck", message);
    }
}

fn phase(machine: &Machine) -> MachinePhase {
    if machine.is_deleting() {
        MachinePhase::Deleting
    } else if machine.operation().is_some_and(|operation| operation.kind == Kind::Update) {
        MachinePhase::Updating
    } else if machine.node_name().is_some() && machine.infrastructure_provisioned() {
        MachinePhase::Running
    } else if machine.spec.provider_id.is_some() {
        MachinePhase::Provisioned
    } else if machine.spec.bootstrap.data().is_some() {
        MachinePhase::Provisioning
    } else {
        MachinePhase::Pending
    }
}

fn report_node(plan: &mut Plan<Machine, Action>, lookup: &NodeLookup, now: Timestamp) {
    let known = plan.object.node_name().filter(|_| plan.condition(NODE_READY).is_some()).map(str::to_owned);
    let (status, reason, message) = match (lookup, known) {
        (NodeLookup::One(node), _) => return plan.conditions.extend(node_conditions(node)),
        (NodeLookup::Connecting, Some(_)) => return,
        (NodeLookup::Unreachable { since, .. }, Some(_)) if now < *since + CONNECTION_GRACE => {
            return plan.wake(*since + CONNECTION_GRACE);
        }
        (NodeLookup::Unreachable { cause, .. }, Some(_)) => (ConditionStatus::Unknown, "ConnectionDown", cause.clone()),
        (NodeLookup::Absent, Some(name)) => {
            (ConditionStatus::False, "NodeDeleted", format!("Node {name} has been deleted"))
        }
        (NodeLookup::Several(_), _) => {
            (ConditionStatus::Unknown, "InspectionFailed", "Several Nodes have the same ProviderID".into())
        }
        _ => (ConditionStatus::Unknown, "InspectionFailed", "There is no Node yet".into()),
    };
    for type_ in [NODE_READY, NODE_HEALTHY] {
        plan.set(Condition::new(type_, status, reason).with_message(&message));
    }
}

fn node_conditions(node: &Node) -> [Condition; 2] {
    let own: Vec<Condition> = crate::node::conditions(node)
        .map(|condition| {
            let status = condition.status.to_lowercase().parse::<bool>().map_or(ConditionStatus::Unknown, Into::into);
            let reason = condition.reason.as_deref().unwrap_or("NoReasonReported");
            Condition::new(&format!("Node.{}", condition.type_), status, reason)
                .with_message(condition.message.clone().unwrap_or_default())
        })
        .collect();
    let ready = Part::MustBeTrue("Node.Ready");
    let calm = ["Node.MemoryPressure", "Node.DiskPressure", "Node.PIDPressure"].map(Part::MustBeFalse);
    let readiness = Reasons { good: "NodeReady", bad: "NodeNotReady", unknown: "NodeReadyUnknown" };
    let health = Reasons { good: "NodeHealthy", bad: "NodeNotHealthy", unknown: "NodeHealthyUnknown" };
    [
        summarize(NODE_READY, readiness, &own[..], [ready]),
        summarize(NODE_HEALTHY, health, &own[..], [ready].into_iter().chain(calm)),
    ]
}

fn report_availability(plan: &mut Plan<Machine, Action>, now: Timestamp) {
    if let Some(operation) = plan.object.operation() {
        return plan.set(Condition::new(AVAILABLE, false, &format!("{:?}", operation.kind)));
    }
    if !plan.is_true(READY) {
        return plan.set(Condition::new(AVAILABLE, false, "NotReady"));
    }
    let seconds = plan.object.spec.min_ready_seconds.unwrap_or(0);
    let since = plan.object.condition(READY).filter(|old| old.is_true()).map_or(now, |old| old.last_transition_time.0);
    let from = health::after(since, seconds);
    if seconds > 0 && now < from {
        plan.wake(from);
        let message = format!("The Machine has to stay ready for {seconds} s (minReadySeconds)");
        return plan.set(Condition::new(AVAILABLE, false, "WaitingForMinReadySeconds").with_message(message));
    }
    plan.set(Condition::plain(AVAILABLE, true));
}
