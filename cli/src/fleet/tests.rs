use serde_json::{Value, from_value, json};

use super::*;

fn objects(states: &[(&str, &str, Value)]) -> Objects {
    let metadata = |name: &str| json!({"name": name, "namespace": "fleet"});
    let cluster = |name| {
        let group = |version| json!({"desiredReplicas": 2, "readyReplicas": 2, "versions": [{"version": version, "replicas": 2}]});
        let status = json!({"controlPlane": group("v1.34.3"), "workers": group("v1.33.4")});
        from_value(json!({"metadata": metadata(name), "spec": {}, "status": status})).unwrap()
    };
    let addon = |name| {
        let spec = json!({"clusterSelector": {}, "source": {}});
        from_value(json!({"metadata": metadata(name), "spec": spec, "status": {"rolloutWaitsFor": "dev"}})).unwrap()
    };
    let binding = |(addon, cluster, status): &(&str, &str, Value)| {
        let spec = json!({"addonName": addon, "clusterName": cluster});
        from_value(json!({"metadata": metadata("b"), "spec": spec, "status": status})).unwrap()
    };
    Objects {
        clusters: ["prod", "dev"].map(cluster).into(),
        machines: Vec::new(),
        addons: ["app", "net"].map(addon).into(),
        bindings: states.iter().map(binding).collect(),
    }
}

#[test]
fn a_wait_is_traced_through_dependencies_and_waves_to_one_cause() {
    let fleet = Fleet::of(&objects(&[
        ("app", "prod", json!({"state": "Waiting", "waitsForAddon": "net", "desiredRevision": "b"})),
        (
            "net",
            "prod",
            json!({"state": "Waiting", "reason": "WaitingForTurn", "appliedRevision": "1", "desiredRevision": "2"}),
        ),
        ("net", "dev", json!({"state": "Failed", "message": "bad \x1b[2Jvalue", "since": "1970-01-01T00:00:01Z"})),
        ("app", "dev", json!({"state": "Ready", "appliedRevision": "b", "desiredRevision": "b"})),
    ]));
    let expected = "\
CLUSTER  KUBERNETES       MACHINES  APP          NET
dev      v1.33.4,v1.34.3  4/4       b            Failed 5m
prod     v1.33.4,v1.34.3  4/4       ->b Waiting  1->2 Waiting

Addon net in dev: Failed: bad value
  It holds up: app in prod, net in prod
";
    let text = table::render(&fleet, false, Timestamp::from_second(301).unwrap());
    assert_eq!(console::strip_ansi_codes(&text), expected);
}

#[test]
fn waits_that_go_in_a_circle_or_have_no_binding_still_have_a_cause() {
    let waits_for = |other| json!({"state": "Waiting", "waitsForAddon": other, "message": "m"});
    let fleet = Fleet::of(&objects(&[("app", "dev", waits_for("net")), ("net", "dev", waits_for("app"))]));
    let cause = |row: usize| fleet.clusters[row].addons[0].blocker.clone().unwrap().message;
    assert_eq!([cause(0), cause(1)], ["Waiting: m", "no controller has reported on it"]);
}
