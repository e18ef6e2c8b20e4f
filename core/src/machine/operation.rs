//! Takes a granted operation through its stages: prepare, drain, run, verify, uncordon.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::annotations::{CERTIFICATES_EXPIRY, CLONED_FROM_NAME, node};
use rudderpost_api::condition::UPDATING;
use rudderpost_api::contract::ProviderObject;

use rudderpost_api::operation::{
    FORMAT, Kind, LAST_UPDATE, OPERATION, OPERATION_ALLOWED, Operation, ROLLED_BACK, Rollback, Stage, Update,
    UpdateProgress, UpdateState,
};
use rudderpost_api::{Condition, KubernetesVersion, MetaExt};
use rudderpost_machines::health::watched_since;
use rudderpost_machines::{operations, updates};
use rudderpost_runtime::{Change, metadata};
use serde_json::json;

use super::registration::Registration;
use super::{Action, MachinePlan, NodeLookup, Snapshot, drain};
use crate::node::readiness;
use crate::provider::Referenced;

/// How long a Node may take to be as it should after its update's steps have succeeded.
const VERIFICATION: SignedDuration = SignedDuration::from_mins(10);
/// Annotations have 256 KiB between them, and owners repeat the text.
const MAX_FAILURE_BYTES: usize = 4096;

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, now: Timestamp) {
    let machine = &*snapshot.machine;
    let (operation, request) = (machine.operation(), machine.open_request());
    if request.is_none() && !operation.as_ref().is_some_and(|it| it.asks) {
        plan.dropped_conditions.push(OPERATION_ALLOWED);
    }
    match (operation, request) {
        (Some(operation), _) => follow(plan, snapshot, &operation, now),
        (None, _) if machine.has_operation() => {
            let message =
                format!("This Rudderpost version cannot read the annotation {OPERATION}. Use the one that wrote it");
            plan.stall("UnknownOperation", message);
        }
        // Nobody else counts on a worker without an owner.
        (None, Some((kind, request)))
            if machine.controller().is_none() && !machine.is_control_plane() && machine.node_name().is_some() =>
        {
            operations::record(&mut plan.object, &Operation::new(kind, request.id, now));
        }
        (None, Some((kind, request))) => {
            let cause = operations::deferral(machine);
            plan.wait("WaitingForGrant", format!("The {kind} requested by {} has to wait: {cause}", request.by));
        }
        // Another has taken over from the operation that cordoned it.
        (None, None) => {
            if let NodeLookup::One(node) = &snapshot.node
                && readiness(node) == "True"
            {
                plan.actions.extend(uncordon(node).map(Action::ChangeNode));
            }
        }
    }
}

pub fn report(plan: &mut MachinePlan) {
    plan.set(match plan.object.operation().filter(|operation| operation.kind == Kind::Update) {
        Some(operation) => Condition::new(UPDATING, true, &format!("{:?}", operation.stage)),
        None => Condition::plain(UPDATING, false),
    });
}

fn follow(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, now: Timestamp) {
    let (kind, request) = (operation.kind, snapshot.machine.request(operation.kind).filter(|it| it.id == operation.id));
    match (operation.stage, &operation.update, request) {
        (Stage::Failed, ..) => updates::failure(&snapshot.machine).iter().for_each(|it| plan.block(it)),
        // Its time has been extended.
        (Stage::Verifying, None, Some(_)) => enter(plan, operation.at(Stage::Draining, now)),
        (Stage::Verifying, ..) => verify(plan, snapshot, operation, now),
        (_, None, None) => enter(plan, operation.at(Stage::Verifying, now)),
        (Stage::Preparing, Some(update), _) => prepare(plan, snapshot, operation, update, now),
        (Stage::Preparing | Stage::Draining, ..) => {
            if !needs_drain(snapshot) || drain::plan(plan, snapshot, now).is_ok() {
                let is_ready = matches!(&snapshot.node, NodeLookup::One(node) if readiness(node) == "True");
                let was_ready = operation.was_ready || is_ready;
                enter(plan, Operation { was_ready, ..operation.at(Stage::Running, now) });
            }
        }
        (Stage::Running, ..) if operation.asks => {
            let cause = operations::deferral(&snapshot.machine);
            plan.wait("WaitingForGrant", format!("The {kind} has to wait before it takes the server down: {cause}"));
        }
        (Stage::Running, Some(update), _) => await_echo(plan, snapshot, operation, update, now),
        (Stage::Running, None, Some(request)) => {
            plan.wait(&format!("{kind:?}"), format!("{} holds the Machine for {kind}", request.by));
        }
    }
}

/// A repair is for a Node that cannot end its Pods, and the Pods of a cluster's only Node have nowhere to go.
pub fn needs_drain(snapshot: &Snapshot) -> bool {
    let is_due = |operation: Operation| {
        operation.stage == Stage::Draining
            && operation.kind != Kind::Repair
            && !operation.update.is_some_and(|update| update.resumes || update.only_renews)
    };
    !snapshot.machine.is_deleting()
        && snapshot.machine.operation().is_some_and(is_due)
        && !snapshot.is_alone
        && !matches!(snapshot.node, NodeLookup::Absent)
}

fn enter(plan: &mut MachinePlan, operation: Operation) {
    operations::record(&mut plan.object, &operation);
}

fn update_progress(snapshot: &Snapshot, operation: &Operation) -> Option<UpdateProgress> {
    snapshot.infrastructure.object()?.update_progress(&operation.id)
}

fn prepare(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, update: &Update, now: Timestamp) {
    let staged = snapshot.staged.as_ref();
    if let Some(blocker) = staged.and_then(Referenced::stall) {
        plan.stall(&blocker.reason, blocker.message);
    }
    let message = match staged.filter(|staged| staged.object().is_some()) {
        _ if update_progress(snapshot, operation)
            .is_some_and(|update_progress| update_progress.state == UpdateState::Prepared) =>
        {
            return enter(plan, operation.at(Stage::Draining, now));
        }
        None => format!("Waiting for the Machine's owner to create {}", update.config),
        Some(staged) if staged.object().and_then(|it| it.data_secret_name()).is_none() => {
            staged.waiting_for("write the update's steps")
        }
        Some(_) => snapshot.infrastructure.waiting_for("prepare the update"),
    };
    plan.wait("PreparingUpdate", message);
}

fn await_echo(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, update: &Update, now: Timestamp) {
    let UpdateProgress { state, message, .. } = update_progress(snapshot, operation).unwrap_or_default();
    let mut failure = message.unwrap_or_default();
    failure.truncate(failure.floor_char_boundary(MAX_FAILURE_BYTES));
    match state {
        UpdateState::Succeeded => record_success(plan, snapshot, operation, update, now),
        UpdateState::RolledBack => {
            plan.warning("UpdateRolledBack", &failure);
            let record = json!(Rollback { format: FORMAT, goal: update.goal.clone(), failure }).to_string();
            metadata::set_annotation(&mut plan.object.metadata, ROLLED_BACK, &record);
            enter(plan, Operation { update: None, ..operation.at(Stage::Verifying, now) });
        }
        UpdateState::Failed => fail(plan, operation, failure, now),
        _ => plan.wait("Updating", snapshot.infrastructure.waiting_for("run the update")),
    }
}

fn fail(plan: &mut MachinePlan, operation: &Operation, failure: String, now: Timestamp) {
    enter(plan, Operation { failure: Some(failure), ..operation.at(Stage::Failed, now) });
}

/// The bootstrap config first, and then the Machine, say what the server has become.
fn record_success(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, update: &Update, now: Timestamp) {
    let [own, staged] = [&snapshot.config, &snapshot.staged].map(|it| it.as_ref().and_then(Referenced::object));
    match (own, staged) {
        (Some(own), _) if own.object.annotation(LAST_UPDATE) == Some(&operation.id) => {
            updates::note_success(&mut plan.object, &operation.id, update);
            enter(plan, operation.at(Stage::Verifying, now));
        }
        (Some(own), Some(staged)) => {
            if !relabel_node(plan, snapshot, [own, staged], update) {
                return plan
                    .wait("WaitingForConnection", "Waiting for a connection to update the Node's labels and taints");
            }
            let change = Change::of_provider_spec(own, staged.field("/spec").unwrap_or(json!({})), |meta| {
                metadata::set_annotation(meta, LAST_UPDATE, &operation.id);
                metadata::remove_annotation(meta, CERTIFICATES_EXPIRY);
                if let Some(template) = staged.object.annotation(CLONED_FROM_NAME) {
                    metadata::set_annotation(meta, CLONED_FROM_NAME, template);
                }
            });
            plan.actions.extend(change.map(Action::Own));
        }
        _ => fail(plan, operation, "The update ran, but a bootstrap config was deleted meanwhile".into(), now),
    }
}

/// Says whether the Node has, or is about to get, what the new config's kubelet would register it with.
fn relabel_node(plan: &mut MachinePlan, snapshot: &Snapshot, configs: [&ProviderObject; 2], update: &Update) -> bool {
    let (before, after) = match configs.map(|config| Registration::of(config, &snapshot.machine)) {
        [before, Ok(after)] => (before.unwrap_or_default(), after),
        [_, Err(cause)] => {
            plan.warning("NodeNotRelabelled", format!("The Node keeps its labels and taints: {cause}"));
            return true;
        }
    };
    match &snapshot.node {
        _ if before == after && !update.applies_edits => {}
        NodeLookup::One(node) => {
            plan.actions.extend(Change::of(&**node, |node| after.apply(&before, node)).map(Action::ChangeNode));
        }
        NodeLookup::Connecting | NodeLookup::Unreachable { .. } => return false,
        _ => {}
    }
    true
}

fn verify(plan: &mut MachinePlan, snapshot: &Snapshot, operation: &Operation, now: Timestamp) {
    let (machine, kind) = (&*snapshot.machine, operation.kind);
    // Whether a repair has worked is for the health check to say. A server that does not come back must be free for help.
    let is_needed = machine.open_request().is_some_and(|(kind, _)| matches!(kind, Kind::Repair | Kind::Maintenance));
    if kind == Kind::Repair || (operation.update.is_none() && is_needed) {
        return metadata::remove_annotation(&mut plan.object.metadata, OPERATION);
    }
    let fault = match &snapshot.node {
        NodeLookup::One(node) => match (fault(node, operation), uncordon(node)) {
            (Some(fault), _) => fault,
            // A Node looks Ready for most of a minute after its server has gone down.
            (None, _) if snapshot.heartbeat.is_some_and(|beat| beat <= operation.since) => {
                plan.wake(now + drain::POLL);
                format!("Node {} has not renewed its Lease since the work ended", node.name())
            }
            (None, Some(change)) => return plan.act(Action::ChangeNode(change)),
            (None, None) => {
                plan.event("OperationEnded", format!("Node {} is in service again after its {kind}", node.name()));
                return metadata::remove_annotation(&mut plan.object.metadata, OPERATION);
            }
        },
        NodeLookup::Absent => "the Machine's Node does not exist".into(),
        _ => return plan.wait("WaitingForConnection", format!("The Node cannot be checked after the {kind}")),
    };
    if operation.update.is_some() {
        let due = watched_since(operation.since, machine, now) + VERIFICATION;
        if now >= due {
            let minutes = VERIFICATION.as_mins();
            return fail(plan, operation, format!("The update ran, but {minutes} minutes later {fault}"), now);
        }
        plan.wake(due);
    }
    plan.wait("Verifying", format!("The {kind} is not finished while {fault}"));
}

/// A cluster without a CNI has no Node that is Ready.
fn fault(node: &Node, operation: &Operation) -> Option<String> {
    let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
    let running = info.and_then(|info| info.kubelet_version.parse::<KubernetesVersion>().ok());
    // A vendor's build adds to the number.
    let is_behind = |update: &&Update| {
        running.as_ref().is_some_and(|it| it.semver().cmp_precedence(update.version.semver()).is_ne())
    };
    match (readiness(node), operation.update.as_ref().filter(|it| it.upgrades).filter(is_behind)) {
        (_, Some(update)) => Some(format!("the kubelet of Node {} does not run {}", node.name(), update.version)),
        ("True", _) => None,
        ("False", _) if !operation.was_ready => None,
        _ => Some(format!("Node {} is not Ready", node.name())),
    }
}

fn uncordon(node: &Node) -> Option<Change> {
    node.annotation(node::CORDONED)?;
    Change::of(node, |node| {
        node.spec.get_or_insert_default().unschedulable = None;
        metadata::remove_annotation(&mut node.metadata, node::CORDONED);
    })
}
