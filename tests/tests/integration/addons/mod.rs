//! Add-ons, between a management API server and two workload API servers. No Pod runs there, so the tests report for
//! Deployments and Jobs themselves.

mod crds;
mod delivery;
mod limits;
mod networks;
mod order;
mod ownership;
mod pruning;
mod resource_sets;
mod scenarios;
mod side;
mod takeover;
mod tenant_sources;
mod tenants;
mod world;

use rudderpost_tests::eventually;
use serde_json::{Value, json};

use self::world::World;
use crate::commands::assert_says;

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    json_patch::merge(&mut rest, &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}));
    rest
}

fn config_map(name: &str, value: &str) -> String {
    object("v1", "ConfigMap", name, json!({"data": {"value": value}})).to_string()
}

fn pod_template(name: &str, policy: &str) -> Value {
    let spec = json!({"restartPolicy": policy, "containers": [{"name": "it", "image": "lab.invalid/it:1"}]});
    json!({"metadata": {"labels": {"app": name}}, "spec": spec})
}

fn deployment(name: &str) -> String {
    let spec =
        json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name, "Always")});
    object("apps/v1", "Deployment", name, json!({"spec": spec})).to_string()
}

/// The kind Widget in `group`, whose spec has these fields.
fn widget_crd(group: &str, fields: Value) -> String {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), json!({"spec": spec}))
        .to_string()
}
