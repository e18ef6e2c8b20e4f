//! `upgrade`, from CRDs that are edited to look like another release's.

use rudderpost_tests::eventually;
use serde_json::{Value, json};

use super::{World, assert_says, object};

const RULES: &str = "crd machinedrainrules.cluster.x-k8s.io";
const CHECKS: &str = "crd machinehealthchecks.cluster.x-k8s.io";
const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

fn rule(version: &str, name: &str, spec: Value) -> Value {
    object(&format!("cluster.x-k8s.io/{version}"), "MachineDrainRule", name, spec)
}

/// An API server takes a moment to serve a changed CRD.
async fn apply_soon(world: &World, object: &Value) {
    let apply = || world.kubectl("apply --server-side -f -").stdin(object.to_string()).run();
    eventually(&format!("{object} to be accepted"), async || apply().succeeded().then_some(())).await;
}

pub async fn an_unsafe_change_is_refused(world: &World) {
    let earlier = json!([
        {"op": "add", "path": format!("{SPEC}/note"), "value": {"type": "string"}},
        {"op": "remove", "path": format!("{SPEC}/drain/x-kubernetes-validations")},
    ]);
    world.patch(RULES, earlier);
    apply_soon(world, &rule("v1beta2", "noted", json!({"drain": {"behavior": "Drain"}, "note": "mine"}))).await;
    world.apply(&[rule("v1beta2", "ordered", json!({"drain": {"behavior": "Skip", "order": 1}}))]);
    let mark = |crd: &str, verb: &str, mark: &str| {
        world.kubectl(&format!("{verb} --overwrite {crd} rudderpost.cluster.x-k8s.io/{mark}")).ok()
    };
    mark("crd machines.cluster.x-k8s.io", "label", "owner=other");
    mark(CHECKS, "annotate", "release=v99.0.0");

    let refused = world.rudderpost("upgrade apply --yes").run();
    assert_says(
        &refused.stdout,
        &["2 objects", "warning: v1beta2: spec.note is removed", "spec.drain gets a new rule"],
    );
    let expected = [
        "CRD machines.cluster.x-k8s.io: it belongs to another installation (other)",
        "it is from release v99.0.0, which is newer",
        "MachineDrainRule default/noted would lose spec.note",
    ];
    assert_says(&refused.fails(), &expected);

    mark("crd machines.cluster.x-k8s.io", "label", "owner=rudderpost");
    world.kubectl("delete machinedrainrule noted").ok();
    let refused = world.rudderpost("upgrade apply --yes --allow-downgrade").fails();
    assert_says(&refused, &["default/ordered would become invalid: spec.drain breaks a new rule (remove order"]);
    assert!(world.get(RULES).pointer(&format!("{SPEC}/note")).is_some());
    assert!(!world.names("crds").contains("trial"));
    world.kubectl("delete machinedrainrule ordered").ok();
}

pub async fn a_stored_version_is_dropped_and_an_old_object_is_applied_again(world: &World) {
    let mut old = world.get(RULES)["spec"]["versions"][0].clone();
    old["name"] = json!("v1alpha1");
    let stores = |index: usize, is: bool| json!({"op": "replace", "path": format!("/spec/versions/{index}/storage"), "value": is});
    world.patch(RULES, json!([stores(0, false), {"op": "add", "path": "/spec/versions/-", "value": old}]));
    apply_soon(world, &rule("v1alpha1", "old", json!({"drain": {"behavior": "Drain", "order": 1}}))).await;
    assert_says(
        &world.rudderpost("upgrade plan --allow-downgrade").fails(),
        &["stored as v1alpha1, which would be dropped"],
    );

    world.patch(RULES, json!([stores(0, true), stores(1, false)]));
    world.apply(&[leftover("Gadget"), leftover("Widget")]);
    apply_soon(world, &object("example.com/v1", "Widget", "one", json!({}))).await;
    let expected = [
        "v1alpha1 is dropped",
        "delete   CustomResourceDefinition gadgets.example.com: left over, no objects",
        "keep     CustomResourceDefinition widgets.example.com: left over, 1 object (default/one)",
    ];
    assert_says(&world.rudderpost("upgrade apply --yes --allow-downgrade --remove-leftovers").ok(), &expected);
    let crds = world.names("crds");
    assert!(crds.contains("widgets") && !crds.contains("gadgets"), "{crds}");

    assert_eq!(world.get(RULES)["status"]["storedVersions"], json!(["v1beta2"]));
    let migrated = world.get("machinedrainrules.v1beta2.cluster.x-k8s.io old").to_string();
    assert!(!migrated.contains("v1alpha1"), "{migrated}");
    world.apply(&[rule("v1beta2", "old", json!({"drain": {"behavior": "Skip"}}))]);
    assert_eq!(
        world.get("machinedrainrules.v1beta2.cluster.x-k8s.io old")["spec"],
        json!({"drain": {"behavior": "Skip"}})
    );
}

fn leftover(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.example.com"), spec);
    crd["metadata"]["labels"] = json!({"rudderpost.cluster.x-k8s.io/owner": "rudderpost"});
    crd
}
