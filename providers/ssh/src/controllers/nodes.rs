//! Tells which Nodes are a host's.
//!
//! Hosts made from one image often share a machine ID, so that alone never identifies one.

use k8s_openapi::api::core::v1::{Node, NodeSystemInfo};
use rudderpost_api::MetaExt;

use crate::api::{Facts, MachineClaim};

pub fn provider_id(node: &Node) -> Option<&str> {
    node.spec.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

/// Whether the host's kubelet reports this Node. The name stands in for the boot ID across a reboot.
pub fn is_of_host(node: &Node, facts: &Facts) -> bool {
    same_boot(node, facts) || (same_machine(node, facts) && node.name() == facts.hostname)
}

/// Whether the Node is left from earlier use of a host that has been proven to run no kubelet now.
pub fn is_stale(node: &Node, facts: &Facts, host: &str) -> bool {
    let same_name = node.name() == facts.hostname;
    same_boot(node, facts)
        || match provider_id(node) {
            Some(id) => MachineClaim::is_on_host(id, host) && (same_name || same_machine(node, facts)),
            // A Ready one may be a twin's that is about to get its ProviderID.
            None => same_name && same_machine(node, facts) && !is_ready(node),
        }
}

fn info(node: &Node) -> Option<&NodeSystemInfo> {
    node.status.as_ref()?.node_info.as_ref()
}

fn same_machine(node: &Node, facts: &Facts) -> bool {
    info(node).is_some_and(|info| info.machine_id == facts.machine_id)
}

fn same_boot(node: &Node, facts: &Facts) -> bool {
    same_machine(node, facts) && info(node).is_some_and(|info| info.boot_id == facts.boot_id)
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}
