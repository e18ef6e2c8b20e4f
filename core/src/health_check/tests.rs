use rudderpost_api::{Conditioned, annotations};
use serde_json::{Value, json};

use super::plan::plan;
use super::*;
use crate::fixtures::*;

/// Of Nodes that are not Ready.
const TIMEOUT: i64 = 100;

fn check(name: &str, spec: Value) -> Arc<MachineHealthCheck> {
    let bad = ["False", "Unknown"].map(|status| json!({"type": "Ready", "status": status, "timeoutSeconds": TIMEOUT}));
    let plain = json!({"clusterName": "c", "selector": {}, "checks": {"unhealthyNodeConditions": bad}});
    object(name, merged(json!({"spec": plain}), reporting(&[("Paused", "False", 0)])), json!({"spec": spec}))
}

fn member(name: &str, conditions: &[(&str, &str, i64)], patch: Value) -> Arc<Machine> {
    let linked = merged(json!({"status": {"nodeRef": {"name": name}}}), controlled_by("MachineSet", "s"));
    let conditions = reporting(&[conditions, &[("Paused", "False", 0)]].concat());
    machine(name, merged(merged(linked, conditions), patch))
}

fn ready(status: &str, since: i64) -> Arc<Node> {
    node(reporting(&[("Ready", status, since)])).into()
}

/// Machine `a`, whose Node has not been Ready since second 500, and a healthy `b`.
fn snapshot(spec: Value) -> Snapshot {
    let up = reporting(&[("InfrastructureReady", "True", 0), ("ControlPlaneInitialized", "True", 0)]);
    let nodes = [("a".into(), ready("Unknown", 500)), ("b".into(), ready("True", 0))].into();
    Snapshot {
        check: check("h", spec.clone()),
        cluster: Some(cluster(up)),
        checks: vec![check("h", spec)],
        machines: ["a", "b"].map(|name| member(name, &[], json!({}))).into(),
        seen: Ok(Observation { since: at(0), at: now(), nodes, first_ready: None }),
        external: None,
    }
}

impl Snapshot {
    fn seen(&mut self) -> &mut Observation {
        self.seen.as_mut().unwrap()
    }

    /// What a pass writes onto Machine `a`, as "Type=Reason". `None` if it writes nothing there.
    fn marks(&self) -> Option<Vec<String>> {
        plan(self, now()).actions.iter().find_map(|action| match action {
            Action::Mark(change) if change.target().name() == "a" => {
                let marked: Machine = object("a", json!(self.machines[0]), change.patch().clone());
                let own =
                    marked.conditions().iter().filter(|it| it.type_.contains("Health") || it.type_.contains("Remed"));
                Some(own.map(|it| format!("{}={}", it.type_, it.reason)).collect())
            }
            _ => None,
        })
    }

    /// The second at which the next Machine is found unhealthy.
    fn due(&self) -> Option<i64> {
        plan(self, now()).wake_at.map(|due| due.duration_since(at(0)).as_secs())
    }
}

fn condemned(reason: &str) -> Option<Vec<String>> {
    Some(vec![format!("HealthCheckSucceeded={reason}"), "OwnerRemediated=WaitingForRemediation".into()])
}

#[test]
fn a_machine_is_condemned_once_its_timeout_has_surely_passed() {
    let mut snapshot = snapshot(json!({}));
    snapshot.seen().nodes.insert("a".into(), ready("False", 900));
    assert_eq!((snapshot.marks(), snapshot.due()), (None, Some(1001)));
    snapshot.seen().nodes.insert("a".into(), ready("False", 899));
    assert_eq!(snapshot.marks(), condemned("UnhealthyNode"));
    snapshot.seen().nodes.remove("a");
    assert_eq!(snapshot.marks(), condemned("NodeDeleted"));
}

#[test]
fn a_pause_a_lost_connection_and_an_outage_each_restart_the_timeout_and_void_the_verdict() {
    let verdict = [("HealthCheckSucceeded", "False", 700), ("OwnerRemediated", "False", 700)];
    let restarts: [fn(&mut Snapshot); 3] = [
        |it| it.seen().since = at(950),
        |it| it.checks[0] = object("h", json!(it.checks[0]), reporting(&[("Paused", "False", 950)])),
        |it| Arc::make_mut(&mut it.machines[0]).status.as_mut().unwrap().conditions[2].last_transition_time.0 = at(950),
    ];
    for restart in restarts {
        let mut snapshot = snapshot(json!({}));
        snapshot.machines[0] = member("a", &verdict, json!({}));
        restart(&mut snapshot);
        assert_eq!(snapshot.marks().unwrap(), ["HealthCheckSucceeded=WaitingForTimeout"]);
        assert_eq!(snapshot.due(), Some(951 + TIMEOUT));
    }
    let blind = Snapshot { seen: Err("it is dark".into()), ..snapshot(json!({})) };
    assert!(plan(&blind, now()).actions.is_empty());
}

#[test]
fn the_start_up_clock_does_not_run_while_there_is_no_host() {
    let due = |conditions: &[_], seconds: Option<i32>| {
        let mut snapshot = snapshot(json!({"checks": {"nodeStartupTimeoutSeconds": seconds}}));
        snapshot.machines[0] = member("a", conditions, json!({"status": {"nodeRef": null}}));
        (snapshot.marks(), snapshot.due())
    };
    assert_eq!(due(&[], None), (condemned("NodeStartupTimeout"), None));
    assert_eq!(due(&[], Some(0)), (None, None));
    assert_eq!(due(&[("CapacityAvailable", "False", 0)], None), (None, None));
    assert_eq!(due(&[("CapacityAvailable", "True", 800)], None), (None, Some(1400)));
    assert_eq!(due(&[("InfrastructureReady", "True", 900)], None), (None, Some(1500)));
}

#[test]
fn nodes_are_not_replaced_for_a_cni_that_the_cluster_has_yet_to_get() {
    let mut snapshot = snapshot(json!({}));
    let message = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady";
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": message, "lastTransitionTime": at(0)}]}});
    snapshot.seen().nodes.insert("a".into(), node(unready).into());
    assert_eq!((snapshot.marks(), snapshot.due()), (None, None));
    snapshot.seen().first_ready = Some(at(990));
    assert_eq!((snapshot.marks(), snapshot.due()), (None, Some(990 + TIMEOUT)));
}

#[test]
fn annotations_and_machine_conditions_count_too() {
    let bad = json!([{"type": "DiskOk", "status": "False", "timeoutSeconds": 5}]);
    let mut snapshot = snapshot(json!({"checks": {"unhealthyMachineConditions": bad}}));
    snapshot.machines[0] = member("a", &[("DiskOk", "False", 0)], json!({}));
    assert_eq!(snapshot.marks(), condemned("UnhealthyMachine"));
    snapshot.machines[0] = member("a", &[], annotated(annotations::REMEDIATE_MACHINE, ""));
    assert_eq!(snapshot.marks(), condemned("HasRemediateAnnotation"));
    for exemption in [annotations::SKIP_REMEDIATION, annotations::PAUSED] {
        snapshot.machines[0] = member("a", &[], annotated(exemption, ""));
        assert_eq!((snapshot.marks(), plan(&snapshot, now()).status().expected_machines), (None, Some(1)));
    }
}

#[test]
fn the_short_circuit_counts_machines_within_their_timeout_and_takes_back_a_request() {
    let requests = |trigger, other: &str| {
        let mut snapshot = snapshot(json!({"remediation": {"triggerIf": trigger}}));
        snapshot.seen().nodes.insert("b".into(), ready(other, 999));
        snapshot.machines[0] = member("a", &[("OwnerRemediated", "False", 900)], json!({}));
        let is_requested = snapshot.marks().unwrap().len() == 2;
        assert_eq!(plan(&snapshot, now()).is_true("RemediationAllowed"), is_requested);
        is_requested
    };
    let at_most = |limit: Value| json!({"unhealthyLessThanOrEqualTo": limit});
    assert!(requests(at_most(json!(1)), "True") && requests(at_most(json!("50%")), "True"));
    assert!(!requests(at_most(json!(1)), "False") && !requests(at_most(json!("49%")), "True"));
    let range = || merged(at_most(json!(0)), json!({"unhealthyInRange": "[2-3]"}));
    assert!(requests(range(), "False") && !requests(range(), "True"));
}

#[test]
fn of_two_checks_the_one_with_the_graver_verdict_speaks() {
    let lenient = || check("a-first", json!({"checks": null}));
    let mut snapshot = snapshot(json!({}));
    snapshot.checks.insert(0, lenient());
    assert_eq!(snapshot.marks(), condemned("UnhealthyNode"));
    snapshot.check = lenient();
    assert_eq!(snapshot.marks(), None);
}

#[test]
fn a_machine_that_waits_for_a_host_does_not_trip_the_short_circuit() {
    let mut snapshot = snapshot(json!({"remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": 1}}}));
    snapshot.machines[1] = member("b", &[("CapacityAvailable", "False", 0)], json!({"status": {"nodeRef": null}}));
    assert_eq!(
        (snapshot.marks(), plan(&snapshot, now()).status().current_healthy),
        (condemned("UnhealthyNode"), Some(0))
    );
}

#[test]
fn the_last_server_to_return_from_an_outage_gets_its_timeout_anew() {
    let mut snapshot = snapshot(json!({"remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": 1}}}));
    let mut allowed = |status, since| {
        let conditions = reporting(&[("Paused", "False", 0), ("RemediationAllowed", status, since)]);
        snapshot.check = object("h", json!(snapshot.check), conditions);
        snapshot.checks = vec![snapshot.check.clone()];
        (snapshot.marks(), snapshot.due(), plan(&snapshot, now()).is_true("RemediationAllowed"))
    };
    assert_eq!(allowed("False", 600), (Some(vec!["HealthCheckSucceeded=UnhealthyNode".into()]), None, true));
    assert_eq!(allowed("True", 990), (None, Some(990 + TIMEOUT), true));
    assert_eq!(allowed("True", 800), (condemned("UnhealthyNode"), None, true));
}
