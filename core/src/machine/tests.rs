use rudderpost_api::condition::{AVAILABLE, DELETING, INFRASTRUCTURE_READY, NODE_READY, READY};
use rudderpost_api::core::MachinePhase;
use rudderpost_api::operation::{Kind, OPERATION, Operation, Stage};
use rudderpost_api::{Conditioned, annotations};
use serde_json::{Value, json};

use super::plan::plan;
use super::*;
use crate::fixtures::*;

fn snapshot(patch: Value, server: Option<Value>, config: Option<Value>) -> Snapshot {
    let machine = machine("m", patch);
    Snapshot {
        cluster: Some(cluster(json!({}))),
        infrastructure: referenced(&*machine, "Server", server),
        config: Some(referenced(&*machine, "Config", config)),
        staged: None,
        is_alone: false,
        heartbeat: None,
        node: NodeLookup::NoProviderId,
        connection: None,
        deployment: None,
        cluster_survives: true,
        is_unchecked: false,
        load: None,
        node_volumes: None,
        node_sync: Arc::default(),
        machine,
    }
}

fn server(provisioned: bool) -> Option<Value> {
    Some(json!({"spec": {"providerID": "test://1"}, "status": {"initialization": {"provisioned": provisioned}}}))
}

fn config() -> Option<Value> {
    Some(json!({"status": {"dataSecretName": "data", "initialization": {"dataSecretCreated": true}}}))
}

/// A Machine that became ready at second 990, with `patch` on top.
fn running(patch: Value) -> Snapshot {
    let mut first = snapshot(json!({}), server(true), config());
    first.node = NodeLookup::One(node(json!({})).into());
    let mut planned = plan(&first, at(990));
    planned.status().conditions = rudderpost_runtime::conditions::merge(&[], &planned.conditions, &[], None, at(990));
    let settled = merged(serde_json::to_value(&planned.object).unwrap(), patch);
    Snapshot { node: first.node, ..snapshot(settled, server(true), config()) }
}

/// A Machine that is being deleted, whose cordoned Node has these Pods.
fn draining(patch: Value, pods: &[(&str, Value)]) -> Snapshot {
    let rules = drain::Rules::new(vec![], &machine("m", json!({})), &cluster(json!({})));
    let resident = |(name, patch): &(&str, Value)| {
        let pod: Arc<_> = object(name, json!({}), patch.clone());
        drain::PodToDrain { treatment: rules.treatment(&pod, &Default::default()), pod, budgets: vec![] }
    };
    let pods = pods.iter().map(resident).collect();
    let node = NodeLookup::One(node(json!({"spec": {"unschedulable": true}})).into());
    Snapshot { node, load: Some(Ok(drain::Occupancy { pods, volumes: vec![] })), ..running(merged(going(), patch)) }
}

fn step(snapshot: &Snapshot, now: Timestamp) -> (String, Vec<String>) {
    let plan = plan(snapshot, now);
    let describe = |action: &Action| match action {
        Action::Delete(target) | Action::DeleteNode { node: target, .. } => vec![format!("delete {target}")],
        Action::Evict { pods, .. } => pods.iter().map(|pod| format!("evict {pod}")).collect(),
        Action::ChangeNode(change) => vec![change.patch().to_string()],
        Action::Own(_) => vec![],
    };
    (plan.condition(DELETING).unwrap().reason.clone(), plan.actions.iter().flat_map(describe).collect())
}

#[track_caller]
fn assert_step(snapshot: &Snapshot, reason: &str, actions: &[&str]) {
    assert_eq!(step(snapshot, now()), (reason.to_owned(), actions.iter().map(|text| (*text).to_owned()).collect()));
}

#[test]
fn goes_through_the_phases_and_says_what_each_waits_for() {
    let state = |snapshot: &Snapshot| {
        let mut plan = plan(snapshot, now());
        (plan.status().phase.unwrap(), plan.outcome.reason().unwrap_or_default().to_owned())
    };
    let pending = snapshot(json!({}), server(false), Some(json!({})));
    assert_eq!(state(&pending), (MachinePhase::Pending, "WaitingForBootstrapData".into()));
    let provisioning = snapshot(json!({}), server(false), config());
    assert_eq!(state(&provisioning), (MachinePhase::Provisioning, "WaitingForInfrastructure".into()));
    let provisioned = Snapshot { node: NodeLookup::Absent, ..snapshot(json!({}), server(true), config()) };
    assert_eq!(state(&provisioned), (MachinePhase::Provisioned, "WaitingForNode".into()));
    assert_eq!(state(&running(json!({}))), (MachinePhase::Running, String::new()));
}

#[test]
fn the_data_secret_name_is_never_overwritten_and_never_starts_a_machine_that_is_going() {
    let name = |patch| plan(&snapshot(patch, server(false), config()), now()).object.spec.bootstrap.data_secret_name;
    assert_eq!(name(json!({"spec": {"bootstrap": {"dataSecretName": "mine"}}})).unwrap(), "mine");
    assert_eq!(name(json!({"spec": {"bootstrap": {"dataSecretName": ""}}})).unwrap(), "data");
    assert_eq!(name(going()), None);
}

#[test]
fn shows_its_providers_own_reason() {
    let failed =
        |type_, status| json!({"type": type_, "status": status, "reason": "BootstrapFailed", "message": "exit 1"});
    let server = json!({"status": {"conditions": [failed("Ready", "False"), failed("Stalled", "True")]}});
    let plan = plan(&snapshot(json!({}), Some(server), config()), now());
    assert_eq!(plan.condition(INFRASTRUCTURE_READY).unwrap().reason, "BootstrapFailed");
    assert_eq!(
        plan.outcome,
        rudderpost_runtime::Outcome::Stalled(rudderpost_runtime::Blocker::new("BootstrapFailed", "exit 1"))
    );
}

#[test]
fn an_unreachable_cluster_never_means_that_the_node_is_gone() {
    let mut snapshot = running(json!({}));
    let mut reason = |node| {
        snapshot.node = node;
        plan(&snapshot, now()).condition(NODE_READY).unwrap().reason.clone()
    };
    assert_eq!(reason(NodeLookup::Connecting), "NodeReady");
    assert_eq!(reason(NodeLookup::Unreachable { since: at(701), cause: "refused".into() }), "NodeReady");
    assert_eq!(reason(NodeLookup::Unreachable { since: at(700), cause: "refused".into() }), "ConnectionDown");
    assert_eq!(reason(NodeLookup::Absent), "NodeDeleted");
}

#[test]
fn becomes_available_exactly_after_its_minimum_ready_time() {
    let snapshot = running(json!({"spec": {"minReadySeconds": 30}}));
    let early = plan(&snapshot, now());
    assert!(early.is_true(READY) && early.is_false(AVAILABLE));
    assert_eq!(early.wake_at, Some(at(1020)));
    assert!(plan(&snapshot, at(1020)).is_true(AVAILABLE));
}

#[test]
fn a_readiness_gate_that_nobody_reports_keeps_it_from_being_ready() {
    assert!(!plan(&running(json!({"spec": {"readinessGates": [{"conditionType": "Gate"}]}})), now()).is_true(READY));
}

#[test]
fn deletion_goes_from_hook_to_drain_to_server_to_config_to_node() {
    let hook = |prefix| json!({"metadata": {"annotations": {format!("{prefix}/x"): ""}}});
    let web = [("web", json!({}))];
    assert_step(&draining(hook(annotations::PRE_DRAIN_HOOK_PREFIX), &web), "WaitingForPreDrainHook", &[]);
    let open = Snapshot { node: NodeLookup::One(node(json!({})).into()), ..draining(json!({}), &[]) };
    assert_step(&open, "DrainingNode", &[r#"{"spec":{"unschedulable":true}}"#]);
    assert_step(&draining(json!({}), &web), "DrainingNode", &["evict Pod web"]);
    assert_step(&draining(hook(annotations::PRE_TERMINATE_HOOK_PREFIX), &[]), "WaitingForPreTerminateHook", &[]);

    let mut snapshot = draining(json!({}), &[]);
    assert_step(&snapshot, "WaitingForInfrastructureDeletion", &["delete Server m"]);
    snapshot.infrastructure = referenced(&*snapshot.machine, "Server", None);
    assert_step(&snapshot, "WaitingForBootstrapDeletion", &["delete Config m"]);
    assert!(!plan(&snapshot, now()).release);
    snapshot.config = None;
    assert_step(&snapshot, "DeletionCompleted", &["delete Node n"]);
    assert!(plan(&snapshot, now()).release);
}

#[test]
fn a_server_is_not_wiped_while_its_node_cannot_be_drained_unless_the_user_allows_it() {
    let unreachable = |patch| Snapshot {
        node: NodeLookup::Unreachable { since: at(0), cause: "refused".into() },
        load: None,
        ..draining(patch, &[])
    };
    assert_step(&unreachable(json!({})), "DrainingNode", &[]);
    let waived = unreachable(json!({"metadata": {"annotations": {annotations::EXCLUDE_NODE_DRAINING: ""}}}));
    assert_step(&waived, "WaitingForInfrastructureDeletion", &["delete Server m"]);
    let doomed = Snapshot { cluster_survives: false, ..unreachable(json!({})) };
    assert_step(&doomed, "WaitingForInfrastructureDeletion", &["delete Server m"]);
}

#[test]
fn a_drain_and_the_wait_for_volumes_end_at_their_limits() {
    let limits = json!({"nodeDrainTimeoutSeconds": 60, "nodeVolumeDetachTimeoutSeconds": 120});
    let clocks = json!({"nodeDrainStartTime": now(), "waitForNodeVolumeDetachStartTime": now()});
    let mut snapshot =
        draining(json!({"spec": {"deletion": limits}, "status": {"deletion": clocks}}), &[("web", json!({}))]);
    snapshot.load.as_mut().unwrap().as_mut().unwrap().volumes.push("data".into());
    let reasons = [1059, 1060, 1120].map(|second| step(&snapshot, at(second)).0);
    assert_eq!(reasons, ["DrainingNode", "WaitingForVolumeDetach", "WaitingForInfrastructureDeletion"]);
}

#[test]
fn a_pod_that_must_finish_is_awaited_and_one_on_a_dead_node_is_not() {
    let job = json!({"metadata": {"labels": {"cluster.x-k8s.io/drain": "wait-completed"}}});
    assert_step(&draining(json!({}), &[("job", job)]), "DrainingNode", &[]);

    let mut snapshot = draining(json!({}), &[("web", json!({"metadata": {"deletionTimestamp": at(998)}}))]);
    assert_step(&snapshot, "DrainingNode", &[]);
    let silent =
        json!({"spec": {"unschedulable": true}, "status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    snapshot.node = NodeLookup::One(node(silent).into());
    assert_step(&snapshot, "WaitingForInfrastructureDeletion", &["delete Server m"]);
}

#[test]
fn never_takes_or_deletes_another_machines_server() {
    let theirs = server(true).map(|server| merged(server, controlled_by("Machine", "other")));
    let living = plan(&snapshot(json!({}), theirs.clone(), None), now());
    assert_eq!(
        (living.outcome.reason(), living.actions.len(), living.object.spec.provider_id.clone()),
        (Some("AlreadyOwned"), 0, None)
    );
    assert_step(&snapshot(going(), theirs, None), "DeletionCompleted", &[]);
}

#[test]
fn a_drain_that_cannot_list_pods_still_ends_at_its_limit() {
    let patch = json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 60}}, "status": {"deletion": {"nodeDrainStartTime": now()}}});
    let snapshot = Snapshot { load: Some(Err("etcd is down".into())), ..draining(patch, &[]) };
    assert!(plan(&snapshot, now()).outcome.blocker().unwrap().message.contains("etcd is down"));
    assert_eq!(step(&snapshot, at(1060)).0, "WaitingForInfrastructureDeletion");
}

#[test]
fn a_foreground_deletion_of_the_server_does_not_skip_the_drain() {
    let mut snapshot = draining(json!({}), &[("web", json!({}))]);
    snapshot.infrastructure = referenced(&*snapshot.machine, "Server", server(true).map(|it| merged(it, going())));
    assert_step(&snapshot, "DrainingNode", &["evict Pod web"]);
}

#[test]
fn a_drain_goes_batch_by_batch_and_names_each_pod_with_what_holds_it() {
    let pods = ["database", "doubled", "job", "storage", "web"].map(|name| (name, json!({})));
    let mut snapshot = draining(json!({}), &pods);
    let status =
        json!({"status": {"disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 2, "expectedPods": 3}});
    let budget = |name| object(name, status.clone(), json!({}));
    let residents = &mut snapshot.load.as_mut().unwrap().as_mut().unwrap().pods;
    (residents[0].budgets, residents[1].budgets) = (vec![budget("quorum")], vec![budget("x"), budget("y")]);
    (residents[2].treatment, residents[3].treatment) = (drain::Treatment::Await, drain::Treatment::Evict { order: 1 });
    assert_step(&snapshot, "DrainingNode", &["evict Pod database", "evict Pod web"]);
    let message = plan(&snapshot, now()).outcome.blocker().unwrap().message.clone();
    for expected in [
        "Pod ns/database: PodDisruptionBudget quorum allows no eviction (healthy Pods: 2, needed: 2)",
        "Pod ns/doubled: selected by PodDisruptionBudgets x, y",
        "Pod ns/job: waiting for completion",
        "Other Pods left: 1",
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_verdict_does_not_outlast_its_health_check() {
    let mut snapshot = running(json!({}));
    let verdict = rudderpost_api::Condition::new("HealthCheckSucceeded", false, "UnhealthyNode");
    Arc::make_mut(&mut snapshot.machine).status.as_mut().unwrap().conditions.push(verdict);
    assert!(plan(&snapshot, now()).is_false(READY));
    assert!(plan(&Snapshot { is_unchecked: true, ..snapshot }, now()).is_true(READY));
}

#[test]
fn the_time_for_deleting_the_node_runs_from_the_first_attempt() {
    let gone = |patch| {
        let long_ago = merged(json!({"metadata": {"deletionTimestamp": at(0)}}), patch);
        let snapshot = Snapshot {
            node: NodeLookup::Unreachable { since: at(0), cause: "refused".into() },
            ..snapshot(long_ago, None, None)
        };
        plan(&snapshot, now()).release
    };
    assert!(!gone(json!({})) && gone(json!({"status": {"deletion": {"nodeDeletionStartTime": at(990)}}})));
}

#[test]
fn a_pod_that_a_broken_runtime_never_ends_is_given_up_with_its_volume() {
    let mut snapshot = draining(json!({}), &[("web", json!({"metadata": {"deletionTimestamp": now()}}))]);
    let broken =
        json!({"spec": {"unschedulable": true}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    snapshot.node = NodeLookup::One(node(broken).into());
    snapshot.load.as_mut().unwrap().as_mut().unwrap().volumes.push("data".into());
    assert_eq!(
        [1060, 1061].map(|second| step(&snapshot, at(second)).0),
        ["DrainingNode", "WaitingForInfrastructureDeletion"]
    );
}

#[test]
fn the_time_for_a_drain_begins_anew_after_a_pause() {
    let limited = json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 60}}, "status": {"deletion": {"nodeDrainStartTime": at(0)}}});
    let snapshot = draining(merged(limited, reporting(&[("Paused", "False", 950)])), &[("web", json!({}))]);
    assert_eq!(
        [1009, 1010].map(|second| step(&snapshot, at(second)).0),
        ["DrainingNode", "WaitingForInfrastructureDeletion"]
    );
}

#[test]
fn an_operation_ends_with_a_sign_of_life_or_when_the_server_is_needed_for_help() {
    let verifying = json!(Operation::new(Kind::Roll, "r".into(), at(900)).at(Stage::Verifying, at(900))).to_string();
    let has_ended = |heartbeat, patch| {
        let snapshot = running(merged(annotated(OPERATION, &verifying), patch));
        !plan(&Snapshot { heartbeat: Some(at(heartbeat)), ..snapshot }, now()).object.has_operation()
    };
    let maintenance = annotated(&Kind::Maintenance.request_key(), r#"{"format": 1, "id": "m", "by": "x"}"#);
    assert_eq!(
        [has_ended(899, json!({})), has_ended(901, json!({})), has_ended(899, maintenance.clone())],
        [false, true, true]
    );
    assert!(machine("m", maintenance).skips_health_checks());
}
