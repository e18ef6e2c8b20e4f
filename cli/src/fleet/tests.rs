use serde_json::{Value, from_value, json};

use super::problems::ProblemType::{
    *, {self},
};
use super::*;
use crate::tree::Role;
use crate::tree::fixtures::{branch, condition};

fn objects(states: &[(&str, &str, Value)]) -> Objects {
    let metadata =
        |name: &str| json!({"name": name, "namespace": "fleet", "managedFields": [{"subresource": "status"}]});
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

fn report(objects: Objects, members: Members) -> Report {
    let leases = Leases { now: "2030-01-01T00:10:00Z".parse().unwrap(), ..Default::default() };
    Report::of(&Reading { objects, members, leases, is_local: true }, |_| true)
}

#[test]
fn a_wait_is_traced_through_dependencies_and_waves_to_one_cause() {
    let objects = objects(&[
        ("app", "prod", json!({"state": "Waiting", "waitsForAddon": "net", "desiredRevision": "b"})),
        (
            "net",
            "prod",
            json!({"state": "Waiting", "reason": "WaitingForTurn", "appliedRevision": "1", "desiredRevision": "2"}),
        ),
        ("net", "dev", json!({"state": "Failed", "message": "bad \x1b[2Jvalue", "since": "1970-01-01T00:00:01Z"})),
        ("app", "dev", json!({"state": "Ready", "appliedRevision": "b", "desiredRevision": "b"})),
    ]);
    let expected = "\
CLUSTER  KUBERNETES       MACHINES  APP          NET           CERTIFICATES  STATUS
dev      v1.33.4,v1.34.3  4/4       b            Failed 5m     -             AddonFailing
prod     v1.33.4,v1.34.3  4/4       ->b Waiting  1->2 Waiting  -             Waiting

Addon net in dev: Failed: bad value
  It holds up: app in prod, net in prod
";
    let text = table::render(&report(objects, Members::default()), false, Timestamp::from_second(301).unwrap());
    assert_eq!(console::strip_ansi_codes(&text), expected);
}

#[test]
fn waits_that_go_in_a_circle_or_have_no_binding_still_have_a_cause() {
    let waits_for = |other| json!({"state": "Waiting", "waitsForAddon": other, "message": "m"});
    let fleet = Fleet::of(&objects(&[("app", "dev", waits_for("net")), ("net", "dev", waits_for("app"))]));
    let cause = |row: usize| fleet.clusters[row].addons[0].blocker.clone().unwrap().message;
    assert_eq!([cause(0), cause(1)], ["Waiting: m", "no controller has reported on it"]);
}

/// The verdict and the problems of a running cluster, one of whose objects of this kind has these fields.
fn with(kind: &str, fields: Value) -> (Verdict, Vec<ProblemType>) {
    let (mut objects, mut members) = (objects(&[]), Members::default());
    objects.addons.clear();
    let mut cluster = json!(objects.clusters.remove(0));
    cluster["spec"]["controlPlaneRef"] =
        json!({"apiGroup": "cluster.x-k8s.io", "kind": "ToyControlPlane", "name": "x"});
    cluster["status"]["initialization"] = json!({"controlPlaneInitialized": true});
    let spec = json!({"clusterName": "prod", "bootstrap": {}, "infrastructureRef": cluster["spec"]["controlPlaneRef"]});
    let base = json!({"metadata": {"namespace": "fleet"}, "spec": spec});
    let object = branch(Role::Machine, kind, "x", base, Vec::new()).patched(fields.clone());
    match kind {
        "Cluster" => json_patch::merge(&mut cluster, &fields),
        "Machine" => objects.machines.extend(object.typed()),
        _ => members.objects.extend(object.found().cloned()),
    }
    objects.clusters = vec![from_value(cluster).unwrap()];
    let cluster = report(objects, members).clusters.remove(0);
    (cluster.verdict, cluster.problems.iter().map(|problem| problem.type_).collect())
}

fn saying(type_: &str, status: &str, reason: &str) -> Value {
    json!({"status": {"conditions": [condition(type_, status, reason, "why")]}})
}

fn etcd(states: &[&str], tolerated: Option<i32>, alarms: &[&str]) -> Value {
    let member = |state: &&str| json!({"id": "1", "state": state, "alarms": alarms});
    let etcd = json!({"members": Vec::from_iter(states.iter().map(member)), "failuresTolerated": tolerated});
    json!({"spec": {"replicas": states.len()}, "status": {"etcd": etcd}})
}

#[test]
fn whatever_holds_a_cluster_up_needs_attention_though_all_its_machines_are_ready() {
    let annotated = |key: &str| json!({"metadata": {"annotations": {key: ""}}});
    for (kind, fields, expected) in [
        ("MachineDeployment", saying("Stalled", "True", "WaitingForApproval"), WaitingForApproval),
        ("MachineSet", saying("Stalled", "True", "WaitingForApproval"), WaitingForApproval),
        ("ToyControlPlane", saying("Stalled", "True", "UpdateRolledBack"), RolledBack),
        ("ToyControlPlane", saying("Stalled", "True", "VersionSkew"), Stalled),
        ("MachineHealthCheck", saying("Waiting", "True", "TooManyUnhealthy"), Stalled),
        ("MachineDeployment", json!({"spec": {"paused": true}}), Paused),
        ("Machine", annotated("cluster.x-k8s.io/paused"), Paused),
        ("Cluster", json!({"spec": {"paused": true}}), Paused),
        ("Cluster", annotated("rudderpost.cluster.x-k8s.io/fenced"), Fenced),
        ("Cluster", saying("RemoteConnectionProbe", "False", "ProbeFailed"), Unreachable),
        ("ToyControlPlane", etcd(&["Healthy", "Healthy", "Unreachable"], Some(0), &[]), EtcdAtRisk),
        ("ToyControlPlane", etcd(&["NoQuorum", "Unreachable", "Unreachable"], None, &[]), EtcdDown),
        ("ToyControlPlane", saying("EtcdClusterHealthy", "Unknown", "InspectionFailed"), EtcdDown),
        ("ToyControlPlane", etcd(&["Healthy"], Some(0), &["NOSPACE"]), EtcdAlarm),
        ("ToyControlPlane", saying("CertificatesExpiring", "True", "Expiring"), CertificatesExpiring),
        ("Machine", saying("CapacityAvailable", "False", "NoHostAvailable"), NoCapacity),
        ("Machine", saying("Ready", "False", "NotReady"), NotReady),
    ] {
        let (verdict, types) = with(kind, fields.clone());
        assert_eq!((verdict, types.first()), (Verdict::NeedsAttention, Some(&expected)), "{kind} with {fields}");
    }
}

#[test]
fn what_the_user_has_chosen_is_shown_and_passes_the_check() {
    let healthy = |types: &[ProblemType]| (Verdict::Healthy, types.to_vec());
    assert_eq!(with("ToyControlPlane", etcd(&["Healthy"; 3], Some(1), &[])), healthy(&[]));
    assert_eq!(with("ToyControlPlane", etcd(&["Healthy"], Some(0), &[])), healthy(&[SingleEtcdMember]));
    assert_eq!(with("MachineDeployment", saying("EditsPending", "True", "NeedsReplacement")), healthy(&[EditsPending]));
}
