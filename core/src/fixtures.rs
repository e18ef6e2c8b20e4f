//! Objects for planner tests: a plain one of each kind, with a JSON merge patch on top.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::core::{ApiResource, GroupVersionKind};
use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ObjectRef;
use rudderpost_runtime::Object;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::provider::Referenced;

pub const GROUP: &str = "example.com";

/// A time on the day that all fixtures were made, which began at second 0.
pub fn at(second: i64) -> Timestamp {
    "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + jiff::SignedDuration::from_secs(second)
}

pub fn now() -> Timestamp {
    at(1000)
}

/// The patch for an object whose deletion began just now.
pub fn going() -> Value {
    json!({"metadata": {"deletionTimestamp": now()}})
}

pub fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The patch for conditions, each with its type, its status and the second at which it got that.
pub fn reporting(conditions: &[(&str, &str, i64)]) -> Value {
    let full = |(type_, status, second): &(&str, &str, i64)| json!({"type": type_, "status": status, "reason": "Test", "message": "", "lastTransitionTime": at(*second)});
    json!({"status": {"conditions": conditions.iter().map(full).collect::<Vec<_>>()}})
}

pub fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub fn object<K: DeserializeOwned>(name: &str, base: Value, patch: Value) -> K {
    let metadata = json!({"metadata": {"name": name, "namespace": "ns", "uid": name, "creationTimestamp": at(0)}});
    serde_json::from_value(merged(merged(metadata, base), patch)).unwrap()
}

pub fn reference(kind: &str, name: &str) -> ObjectRef {
    ObjectRef { api_group: GROUP.into(), kind: kind.into(), name: name.into() }
}

pub fn controlled_by(kind: &str, name: &str) -> Value {
    let owner =
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": name, "uid": name, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

pub fn cluster(patch: Value) -> Arc<Cluster> {
    object("c", json!({"spec": {"infrastructureRef": reference("Site", "c")}}), patch)
}

/// The spec of a Machine, or with `suffix` "Template" that of a template for Machines.
pub fn machine_spec(name: &str, suffix: &str) -> Value {
    json!({
        "clusterName": "c",
        "version": "1.33.4",
        "bootstrap": {"configRef": reference(&format!("Config{suffix}"), name)},
        "infrastructureRef": reference(&format!("Server{suffix}"), name),
    })
}

pub fn machine(name: &str, patch: Value) -> Arc<Machine> {
    object(name, json!({"spec": machine_spec(name, "")}), patch)
}

pub fn node(patch: Value) -> Node {
    let states = [("Ready", "True"), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")];
    let conditions = states.map(|(type_, status)| json!({"type": type_, "status": status}));
    object("n", json!({"spec": {"providerID": "test://1"}, "status": {"conditions": conditions}}), patch)
}

pub fn provider(kind: &str, name: &str, patch: Value) -> ProviderObject {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind));
    ProviderObject::new(resource, Contract::V1Beta2, object(name, json!({}), patch))
}

/// A reference from `referrer` to an object of the same name, which exists if there is a `patch` for it.
pub fn referenced<K: Object>(referrer: &K, kind: &str, patch: Option<Value>) -> Referenced {
    let name = referrer.meta().name.as_deref().unwrap();
    Referenced::new(referrer, &reference(kind, name), patch.map(|patch| provider(kind, name, patch)))
}
