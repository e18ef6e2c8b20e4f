//! What a Node's conditions say.

use k8s_openapi::api::core::v1::{Node, NodeCondition};

pub fn conditions(node: &Node) -> impl Iterator<Item = &NodeCondition> {
    node.status.iter().flat_map(|status| status.conditions.iter().flatten())
}

/// The status of its `Ready` condition, or nothing.
pub fn readiness(node: &Node) -> &str {
    conditions(node).find(|condition| condition.type_ == "Ready").map_or("", |ready| &ready.status)
}

/// Whether its kubelet has stopped reporting, as on a server without power. It will never confirm that a Pod has ended.
pub fn is_silent(node: &Node) -> bool {
    readiness(node) == "Unknown"
}
