//! Has Flannel tunnel from each Node's own address.
//!
//! By itself flanneld takes the default route's interface, and there prefers a permanent address to a leased one. That
//! may be the wrong network, or the virtual IP, which later moves away. Its chart has no value for the Node's address,
//! so the variable is added to the DaemonSet as it is applied.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_runtime::Connection;
use serde_json::{Value, json};

use super::actual::DesiredObject;
use crate::fault::Fault;
use crate::manifest::Object;

/// It also chooses the interface, and gives way to [`CHOSEN_ADDRESS`].
const VARIABLE: &str = "FLANNELD_PUBLIC_IP";
/// On a Node: the address that its flanneld uses.
const CURRENT_ADDRESS: &str = "flannel.alpha.coreos.com/public-ip";
/// On a Node: the address that an administrator has chosen for its flanneld.
const CHOSEN_ADDRESS: &str = "flannel.alpha.coreos.com/node-public-ip";
const CONTAINERS: &str = "/spec/template/spec/containers";

/// Changes the wanted objects of a network Addon, if one of them is Flannel's DaemonSet.
pub async fn use_node_addresses(
    items: &mut [DesiredObject],
    cluster: &Cluster,
    connection: &Connection,
) -> Result<(), Fault> {
    for item in items.iter_mut().filter(|item| item.address.id.kind == "DaemonSet") {
        let Some(changed) = with_node_address(&item.wanted).filter(|_| is_ipv4_first(cluster)) else { continue };
        let is_changed_already = item.live.as_ref().is_some_and(|live| {
            containers(live).any(|container| variable_names(container).any(|name| name == VARIABLE))
        });
        let read_nodes = async || {
            let nodes = connection.nodes().await;
            nodes.map_err(|error| Fault::transient(format!("cannot read the cluster's Nodes: {error}")))
        };
        if is_changed_already || stay_on_their_network(&read_nodes().await?, cluster) {
            item.wanted = changed;
        }
    }
    Ok(())
}

/// The Node's address is of the cluster's first family, and flanneld takes only IPv4 in this variable.
fn is_ipv4_first(cluster: &Cluster) -> bool {
    let pods = cluster.spec.cluster_network.as_ref().and_then(|network| network.pods.as_ref());
    pods.and_then(|pods| pods.cidr_blocks.first()).is_none_or(|block| !block.contains(':'))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn containers(daemon_set: &Object) -> impl Iterator<Item = &Value> {
    daemon_set.0.pointer(CONTAINERS).into_iter().flat_map(list)
}

fn variable_names(container: &Value) -> impl Iterator<Item = &str> {
    list(&container["env"]).filter_map(|variable| variable["name"].as_str())
}

/// `None` unless it runs flanneld, and leaves the choice of the address to that.
fn with_node_address(daemon_set: &Object) -> Option<Object> {
    let is_flanneld = |container: &Value| container["command"][0].as_str().is_some_and(|it| it.ends_with("/flanneld"));
    let (index, container) = containers(daemon_set).enumerate().find(|(_, container)| is_flanneld(container))?;
    let mut flags = list(&container["command"]).chain(list(&container["args"])).filter_map(Value::as_str);
    if flags.any(|flag| ["iface", "public-ip"].iter().any(|name| flag.trim_start_matches('-').starts_with(name)))
        || variable_names(container).any(|name| name.starts_with("FLANNELD_IFACE") || name == VARIABLE)
    {
        return None;
    }
    let variable = json!({"name": VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}});
    let mut changed = daemon_set.clone();
    changed.0.pointer_mut(CONTAINERS)?[index]["env"] = list(&container["env"]).cloned().chain([variable]).collect();
    Some(changed)
}

/// flanneld restarts on one Node after another. If that moved tunnels to another network, the Nodes that have
/// restarted might not reach the others meanwhile. Giving up the virtual IP is no such move.
fn stay_on_their_network(nodes: &[Arc<Node>], cluster: &Cluster) -> bool {
    let endpoint = cluster.spec.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.host.as_deref());
    nodes.iter().all(|node| {
        let mut addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let own = addresses.find(|address| address.type_ == "InternalIP").map(|address| address.address.as_str());
        [None, own, endpoint].contains(&node.annotation(CURRENT_ADDRESS)) || node.annotation(CHOSEN_ADDRESS).is_some()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn only_a_flanneld_that_would_choose_by_itself_gets_the_nodes_address() {
        let names = |container: Value| {
            let daemon_set = Object(json!({"spec": {"template": {"spec": {"containers": [{}, container]}}}}));
            let changed = with_node_address(&daemon_set)?;
            Some(containers(&changed).flat_map(variable_names).collect::<Vec<_>>().join(" "))
        };
        let usual = json!({"command": ["/opt/bin/flanneld", "--ip-masq"], "env": [{"name": "POD_NAME"}]});
        assert_eq!(names(usual).as_deref(), Some("POD_NAME FLANNELD_PUBLIC_IP"));
        for other in [
            json!({"command": ["/opt/bin/flanneld", "--iface=eth1"]}),
            json!({"command": ["/opt/bin/flanneld"], "args": ["-iface-can-reach", "192.0.2.1"]}),
            json!({"command": ["/opt/bin/flanneld"], "env": [{"name": "FLANNELD_IFACE"}]}),
            json!({"command": ["cilium-agent"]}),
        ] {
            assert_eq!(names(other.clone()), None, "{other}");
        }
    }

    #[test]
    fn running_tunnels_are_not_moved_to_another_network_unless_their_address_is_chosen() {
        let cluster: Cluster =
            from_value(json!({"metadata": {}, "spec": {"controlPlaneEndpoint": {"host": "10.0.0.2"}}})).unwrap();
        let stays = |annotations: Value| {
            let status = json!({"addresses": [{"type": "InternalIP", "address": "10.0.0.11"}]});
            let node = from_value(json!({"metadata": {"annotations": annotations}, "status": status})).unwrap();
            stay_on_their_network(&[Arc::default(), Arc::new(node)], &cluster)
        };
        let using = |address: &str| stays(json!({CURRENT_ADDRESS: address}));
        assert_eq!(["10.0.0.11", "10.0.0.2", "10.1.0.11"].map(using), [true, true, false]);
        assert!(stays(json!({CURRENT_ADDRESS: "10.1.0.11", CHOSEN_ADDRESS: "10.0.0.11"})));
    }
}
