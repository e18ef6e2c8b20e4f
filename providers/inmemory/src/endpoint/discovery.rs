//! What the API says about itself: enough for the manager's probe, and for `kubectl get`.

use serde_json::{Value, json};

use crate::simulator::Simulator;
use crate::simulator::store::{KINDS, Kind};

pub fn document(path: &str, simulator: &Simulator) -> Option<Value> {
    match path.trim_end_matches('/') {
        "/api" => Some(json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})),
        "/apis" => {
            let mut groups: Vec<Value> = KINDS.iter().filter_map(group).collect();
            groups.dedup();
            Some(json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups}))
        }
        "/version" => {
            let version = simulator.state().version()?.to_owned();
            let mut numbers = version.trim_start_matches('v').split('.');
            Some(json!({"major": numbers.next(), "minor": numbers.next(), "gitVersion": version}))
        }
        other => {
            let version = other.strip_prefix("/api/").or(other.strip_prefix("/apis/"))?;
            let resources: Vec<Value> = KINDS.iter().filter(|kind| kind.api_version == version).map(resource).collect();
            (!resources.is_empty()).then(
                || json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": resources}),
            )
        }
    }
}

fn group(kind: &Kind) -> Option<Value> {
    let (name, version) = kind.api_version.split_once('/')?;
    let only = json!({"groupVersion": kind.api_version, "version": version});
    Some(json!({"name": name, "versions": [only], "preferredVersion": only}))
}

fn resource(kind: &Kind) -> Value {
    json!({
        "name": kind.plural,
        "singularName": kind.name.to_lowercase(),
        "kind": kind.name,
        "namespaced": kind.is_namespaced,
        "verbs": ["create", "delete", "get", "list", "patch", "watch"],
    })
}
