use rudderpost_api::condition::AVAILABLE;
use rudderpost_api::{Conditioned, annotations};
use serde_json::{Value, json};

use super::plan::plan;
use super::*;
use crate::fixtures::*;

fn deployment(patch: Value) -> Arc<MachineDeployment> {
    object(
        "d",
        json!({"spec": {"clusterName": "c", "replicas": 2, "template": {"spec": machine_spec("t", "Template")}}}),
        patch,
    )
}

fn template(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn created(snapshot: &Snapshot) -> Vec<MachineSet> {
    let set = |action| if let Action::Create(set) = action { Some(*set) } else { None };
    plan(snapshot, now()).actions.into_iter().filter_map(set).collect()
}

/// The plain deployment with its set and both Machines, after the user has changed it by `patch`.
fn edited(patch: Value) -> Snapshot {
    let first = Snapshot {
        deployment: deployment(json!({})),
        cluster: Some(cluster(json!({}))),
        sets: vec![],
        machines: vec![],
    };
    let set = created(&first).remove(0);
    let machines = ["a", "b"].map(|name| machine(name, controlled_by("MachineSet", set.name()))).into();
    let sets = vec![object(set.name(), serde_json::to_value(&set).unwrap(), json!({}))];
    Snapshot { deployment: deployment(patch), sets, machines, ..first }
}

fn patches(snapshot: &Snapshot) -> Vec<Value> {
    let patch = |action| if let Action::Update(change) = action { Some(change.patch().clone()) } else { None };
    plan(snapshot, now()).actions.into_iter().filter_map(patch).collect()
}

#[test]
fn applying_the_same_manifest_again_changes_nothing() {
    for respelled in
        [json!({}), template(json!({"version": "v1.33.4"})), json!({"spec": {"replicas": null, "selector": {}}})]
    {
        let plan = plan(&edited(respelled), now());
        assert_eq!((plan.actions, plan.object.spec.replicas), (vec![], Some(2)));
    }
}

#[test]
fn a_repeated_creation_gives_the_same_set() {
    let snapshot = Snapshot { sets: vec![], machines: vec![], ..edited(json!({})) };
    assert_eq!(created(&snapshot)[0].name(), edited(json!({})).sets[0].name());
}

#[test]
fn size_and_timeouts_reach_the_set_in_place() {
    let snapshot = edited(merged(json!({"spec": {"replicas": 5}}), template(json!({"minReadySeconds": 7}))));
    assert_eq!(patches(&snapshot), [json!({"spec": {"replicas": 5, "template": {"spec": {"minReadySeconds": 7}}}})]);
    assert!(created(&snapshot).is_empty());
}

#[test]
fn a_new_template_replaces_no_machine_and_says_so() {
    let snapshot = edited(template(json!({"version": "v1.34.3"})));
    let new = created(&snapshot).remove(0);
    assert_eq!((new.spec.replicas, new.annotation(annotations::REVISION)), (Some(0), Some("2")));
    let old = patches(&snapshot).remove(0);
    assert_eq!(
        (&old["spec"], &old["metadata"]["annotations"][annotations::DISABLE_MACHINE_CREATE]),
        (&Value::Null, &json!("true"))
    );
    let blocker = plan(&snapshot, now()).outcome.blocker().cloned().unwrap();
    assert_eq!(blocker.reason, "RolloutNotSupported");
    assert!(
        blocker.message.contains("Machines a, b (version is v1.33.4, and the MachineDeployment's is v1.34.3)"),
        "{blocker:?}"
    );
}

#[test]
fn rollout_after_takes_effect_at_its_time() {
    let after = |second| edited(json!({"spec": {"rollout": {"after": at(second)}}}));
    assert_eq!(plan(&after(1001), now()).wake_at, Some(at(1001)));
    assert_eq!((created(&after(1001)).len(), created(&after(1000)).len()), (0, 1));
}

#[test]
fn its_own_pause_holds_back_a_new_set_but_not_scaling() {
    let snapshot =
        edited(merged(json!({"spec": {"paused": true, "replicas": 3}}), template(json!({"version": "v1.34.3"}))));
    assert!(created(&snapshot).is_empty());
    assert_eq!(patches(&snapshot), [json!({"spec": {"replicas": 3}})]);
}

#[test]
fn is_available_within_max_unavailable() {
    let allowing = |most| json!({"spec": {"rollout": {"strategy": {"rollingUpdate": {"maxUnavailable": most}}}}});
    let available = |most| plan(&edited(allowing(most)), now()).is_true(AVAILABLE);
    assert_eq!([json!(1), json!("99%"), json!(2), json!("100%")].map(available), [false, false, true, true]);
}

#[test]
fn a_selector_that_misses_the_template_stalls_it() {
    let test = json!({"key": "pool", "operator": "Exists"});
    let plan = plan(&edited(json!({"spec": {"selector": {"matchExpressions": [test]}}})), now());
    assert_eq!((plan.outcome.reason(), plan.actions.len()), (Some("InvalidSelector"), 0));
}
