use rudderpost_api::condition::{CONTROL_PLANE_INITIALIZED, INFRASTRUCTURE_READY, REMOTE_CONNECTION_PROBE};
use rudderpost_api::{Conditioned, labels};
use serde_json::{Value, json};

use super::plan::plan;
use super::*;
use crate::fixtures::*;

fn snapshot(cluster: Arc<Cluster>, site: Option<Value>) -> Snapshot {
    let infrastructure = Some(referenced(&*cluster, "Site", site));
    Snapshot {
        pools: Vec::new(),
        topology: None,
        cluster,
        infrastructure,
        control_plane: None,
        former_control_plane: None,
        deployments: vec![],
        sets: vec![],
        machines: vec![],
        workload: None,
        secrets: None,
        is_superseded: false,
        protection: Default::default(),
    }
}

fn site(provisioned: bool) -> Option<Value> {
    let endpoint = json!({"host": "offered", "port": 6443});
    Some(
        json!({"spec": {"controlPlaneEndpoint": endpoint}, "status": {"initialization": {"provisioned": provisioned}}}),
    )
}

fn owned_site() -> Option<Value> {
    site(true).map(|site| merged(site, controlled_by("Cluster", "c")))
}

fn member(patch: Value) -> Arc<Machine> {
    machine("member", merged(json!({"metadata": {"labels": {labels::CONTROL_PLANE: ""}}}), patch))
}

fn deletions(snapshot: &Snapshot) -> Vec<String> {
    let deleted = |action| if let Action::Delete(target) = action { Some(target.to_string()) } else { None };
    plan(snapshot, now()).actions.into_iter().filter_map(deleted).collect()
}

#[test]
fn takes_the_endpoint_from_provisioned_infrastructure_but_keeps_the_users_own() {
    let endpoint = |patch, provisioned| plan(&snapshot(cluster(patch), site(provisioned)), now()).object.endpoint();
    assert_eq!(endpoint(json!({}), false), None);
    assert_eq!(endpoint(json!({}), true).unwrap(), "offered:6443");
    assert_eq!(endpoint(json!({"spec": {"controlPlaneEndpoint": {"host": "mine"}}}), true).unwrap(), "mine:6443");
}

#[test]
fn stays_provisioned_when_the_infrastructure_vanishes_and_says_that_it_has() {
    let plan = plan(
        &snapshot(cluster(json!({"status": {"initialization": {"infrastructureProvisioned": true}}})), None),
        now(),
    );
    assert!(plan.object.infrastructure_provisioned());
    assert_eq!(plan.condition(INFRASTRUCTURE_READY).unwrap().reason, "ObjectDeleted");
}

#[test]
fn without_a_control_plane_the_first_members_node_initializes_it() {
    let mut snapshot = snapshot(cluster(json!({})), site(true));
    let linked = json!({"status": {"nodeRef": {"name": "n"}}});
    snapshot.machines = vec![member(json!({})), machine("worker", linked.clone())];
    assert!(plan(&snapshot, now()).is_false(CONTROL_PLANE_INITIALIZED));
    snapshot.machines.push(member(linked));
    assert!(plan(&snapshot, now()).is_true(CONTROL_PLANE_INITIALIZED));
}

#[test]
fn deletes_workers_then_members_then_infrastructure() {
    let mut snapshot = snapshot(cluster(going()), owned_site());
    snapshot.machines =
        vec![member(json!({})), machine("single", json!({})), machine("kept", controlled_by("MachineSet", "s"))];
    assert_eq!(deletions(&snapshot), ["Machine single"]);
    snapshot.machines.truncate(1);
    assert_eq!(deletions(&snapshot), ["Machine member"]);
    snapshot.machines.clear();
    assert_eq!(deletions(&snapshot), ["Site c"]);
    assert!(!plan(&snapshot, now()).release);
    assert!(plan(&self::snapshot(cluster(going()), None), now()).release);
}

#[test]
fn neither_uses_nor_deletes_another_clusters_infrastructure() {
    let theirs = site(true).map(|site| merged(site, controlled_by("Cluster", "other")));
    let living = plan(&snapshot(cluster(json!({})), theirs.clone()), now());
    assert_eq!(
        (living.outcome.reason(), living.actions.len(), living.object.endpoint()),
        (Some("AlreadyOwned"), 0, None)
    );
    assert!(deletions(&snapshot(cluster(going()), theirs)).is_empty());
}

#[test]
fn a_restart_or_a_short_outage_does_not_fail_the_probe() {
    let connected = json!({"type": REMOTE_CONNECTION_PROBE, "status": "True", "reason": "R", "message": "", "lastTransitionTime": at(0)});
    let mut snapshot = snapshot(cluster(json!({"status": {"conditions": [connected]}})), site(true));
    for (workload, holds) in [
        (Workload::Connecting, true),
        (Workload::Unreachable { since: at(960), cause: "refused".into(), is_certificate_invalid: false }, true),
        (Workload::Unreachable { since: at(950), cause: "refused".into(), is_certificate_invalid: false }, false),
    ] {
        snapshot.workload = Some(workload);
        assert_eq!(plan(&snapshot, now()).is_true(REMOTE_CONNECTION_PROBE), holds);
    }
}

#[test]
fn an_orphaning_deletion_destroys_nothing() {
    let provisioned = merged(going(), json!({"status": {"initialization": {"infrastructureProvisioned": true}}}));
    let with_worker =
        |patch, site| Snapshot { machines: vec![machine("single", json!({}))], ..snapshot(cluster(patch), site) };
    let asked = with_worker(merged(provisioned.clone(), json!({"metadata": {"finalizers": ["orphan"]}})), owned_site());
    assert!(plan(&asked, now()).actions.is_empty() && !plan(&asked, now()).release);
    let detached = with_worker(provisioned.clone(), site(true));
    assert!(plan(&detached, now()).actions.is_empty() && plan(&detached, now()).release);
    assert_eq!(deletions(&with_worker(provisioned, owned_site())), ["Machine single"]);
}

#[test]
fn deletes_a_control_plane_that_it_no_longer_refers_to() {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Plane", "name": "c", "uid": "p", "controller": true});
    let mut snapshot = snapshot(cluster(going()), owned_site());
    snapshot.machines = vec![member(json!({"metadata": {"ownerReferences": [owner]}}))];
    assert_eq!(delete::former_control_plane(&snapshot.cluster, &snapshot.machines), Some(reference("Plane", "c")));
    snapshot.former_control_plane = Some(referenced(&*snapshot.cluster, "Plane", Some(json!({}))));
    assert_eq!(deletions(&snapshot), ["Plane c"]);
}
