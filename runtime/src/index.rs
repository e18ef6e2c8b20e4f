//! The key under which a cache files each object, so that a change wakes only the objects that have read that key.

use kube::core::DynamicObject;
use rudderpost_api::{MetaExt, labels};
use serde_json::Value;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The index of the volumes that may be local, and that no single host name places. No label has this value.
pub const ANY_NODE: &str = "*";

pub(crate) fn of<'a>(object: &'a DynamicObject, kind: &str) -> Option<&'a str> {
    match kind {
        "Node" => object.data["spec"]["providerID"].as_str(),
        "PersistentVolume" => of_volume(&object.data["spec"]),
        _ => cluster_of(object),
    }
}

pub(crate) fn cluster_of(object: &DynamicObject) -> Option<&str> {
    object.data["spec"]["clusterName"].as_str().or_else(|| object.label(labels::CLUSTER_NAME))
}

/// The host name to which a PersistentVolume with this spec is pinned, or [`ANY_NODE`].
pub fn of_volume(spec: &Value) -> Option<&str> {
    fn only(list: &Value) -> Option<&Value> {
        list.as_array().filter(|list| list.len() == 1)?.first()
    }
    let terms = &spec["nodeAffinity"]["required"]["nodeSelectorTerms"];
    let expressions = only(terms).and_then(|term| term["matchExpressions"].as_array()).into_iter().flatten();
    let mut pins = expressions.filter(|it| it["key"] == HOSTNAME && it["operator"] == "In");
    let host = pins.find_map(|pin| only(&pin["values"])?.as_str());
    host.or((terms.is_array() || spec["hostPath"].is_object()).then_some(ANY_NODE))
}
