use serde_json::{Value, from_value, json};

use super::fixtures::{objects, report};
use super::problems::ProblemType;
use super::problems::ProblemType::*;
use super::*;
use crate::tree::Role;
use crate::tree::fixtures::{branch, condition};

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
