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

/// flanneld's names for one IP family.
struct Family {
    is_ipv6: bool,
    /// It also chooses the interface, and gives way to `chosen_address`.
    variable: &'static str,
    /// On a Node: the address that its flanneld uses.
    current_address: &'static str,
    /// On a Node: the address that an administrator has chosen for its flanneld.
    chosen_address: &'static str,
}

const IPV4: Family = Family {
    is_ipv6: false,
    variable: "FLANNELD_PUBLIC_IP",
    current_address: "flannel.alpha.coreos.com/public-ip",
    chosen_address: "flannel.alpha.coreos.com/node-public-ip",
};
const IPV6: Family = Family {
    is_ipv6: true,
    variable: "FLANNELD_PUBLIC_IPV6",
    current_address: "flannel.alpha.coreos.com/public-ipv6",
    chosen_address: "flannel.alpha.coreos.com/node-public-ipv6",
};
/// The downward API has a Node's second address only in a list with the first.
const WITH_SECOND_ADDRESS: &str =
    r#"case $HOST_IPS in *,*) export FLANNELD_PUBLIC_IPV6="${HOST_IPS#*,}" ;; esac; exec "$0" "$@""#;
const BOTH_ADDRESSES: &str = "HOST_IPS";
const CONTAINERS: &str = "/spec/template/spec/containers";

/// Changes the wanted objects of a network Addon, if one of them is Flannel's DaemonSet.
pub async fn use_node_addresses(
    items: &mut [DesiredObject],
    cluster: &Cluster,
    connection: &Connection,
) -> Result<(), Fault> {
    let pods = cluster.spec.cluster_network.as_ref().and_then(|network| network.pods.as_ref());
    let is_ipv6: Vec<bool> = pods.iter().flat_map(|pods| &pods.cidr_blocks).map(|block| block.contains(':')).collect();
    // The Node's address is of the cluster's first family. With both, flanneld finds the interface by IPv4 alone.
    let (family, is_dual_stack) = match is_ipv6[..] {
        [true] => (&IPV6, false),
        [true, ..] => return Ok(()),
        _ => (&IPV4, is_ipv6.contains(&true)),
    };
    for item in items.iter_mut().filter(|item| item.address.id.kind == "DaemonSet") {
        if with_node_address(&item.wanted, family, false).is_none() {
            continue;
        }
        let may_set = async |variable: &str, family: &Family| -> Result<bool, Fault> {
            if item.live.iter().flat_map(containers).flat_map(variable_names).any(|name| name == variable) {
                return Ok(true);
            }
            let nodes = connection.nodes().await;
            let nodes = nodes.map_err(|error| Fault::transient(format!("cannot read the cluster's Nodes: {error}")))?;
            Ok(stay_on_their_network(&nodes, cluster, family))
        };
        if may_set(family.variable, family).await? {
            let sets_both = is_dual_stack && may_set(BOTH_ADDRESSES, &IPV6).await?;
            item.wanted = with_node_address(&item.wanted, family, sets_both).unwrap_or_else(|| item.wanted.clone());
        }
    }
    Ok(())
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
fn with_node_address(daemon_set: &Object, family: &Family, is_dual_stack: bool) -> Option<Object> {
    let is_flanneld = |container: &Value| container["command"][0].as_str().is_some_and(|it| it.ends_with("/flanneld"));
    let (index, container) = containers(daemon_set).enumerate().find(|(_, container)| is_flanneld(container))?;
    let mut flags = list(&container["command"]).chain(list(&container["args"])).filter_map(Value::as_str);
    if flags.any(|flag| ["iface", "public-ip"].iter().any(|name| flag.trim_start_matches('-').starts_with(name)))
        || variable_names(container).any(|name| name.starts_with("FLANNELD_IFACE") || name.starts_with(IPV4.variable))
    {
        return None;
    }
    let variable = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let added = [
        Some(variable(family.variable, "status.hostIP")),
        is_dual_stack.then(|| variable(BOTH_ADDRESSES, "status.hostIPs")),
    ];
    let mut changed = daemon_set.clone();
    let flanneld = &mut changed.0.pointer_mut(CONTAINERS)?[index];
    flanneld["env"] = list(&container["env"]).cloned().chain(added.into_iter().flatten()).collect();
    if is_dual_stack {
        let shell = ["/bin/sh", "-c", WITH_SECOND_ADDRESS].map(Value::from);
        flanneld["command"] = shell.into_iter().chain(list(&container["command"]).cloned()).collect();
    }
    Some(changed)
}

/// flanneld restarts on one Node after another. If that moved tunnels to another network, the Nodes that have
/// restarted might not reach the others meanwhile. Giving up the virtual IP is no such move.
fn stay_on_their_network(nodes: &[Arc<Node>], cluster: &Cluster, family: &Family) -> bool {
    let endpoint = cluster.spec.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.host.as_deref());
    nodes.iter().all(|node| {
        let mut addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let own = addresses
            .find(|it| it.type_ == "InternalIP" && it.address.contains(':') == family.is_ipv6)
            .map(|it| it.address.as_str());
        [None, own, endpoint].contains(&node.annotation(family.current_address))
            || node.annotation(family.chosen_address).is_some()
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
            let changed = with_node_address(&daemon_set, &IPV4, false)?;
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
        let stays_in = |family, annotations: Value| {
            let addresses = ["10.0.0.11", "fd00::11"].map(|address| json!({"type": "InternalIP", "address": address}));
            let status = json!({"addresses": addresses});
            let node = from_value(json!({"metadata": {"annotations": annotations}, "status": status})).unwrap();
            stay_on_their_network(&[Arc::default(), Arc::new(node)], &cluster, family)
        };
        let stays = |annotations| stays_in(&IPV4, annotations);
        assert_eq!(
            ["fd00::11", "fd01::11"].map(|it| stays_in(&IPV6, json!({(IPV6.current_address): it}))),
            [true, false]
        );
        let using = |address: &str| stays(json!({(IPV4.current_address): address}));
        assert_eq!(["10.0.0.11", "10.0.0.2", "10.1.0.11"].map(using), [true, true, false]);
        assert!(stays(json!({(IPV4.current_address): "10.1.0.11", (IPV4.chosen_address): "10.0.0.11"})));
    }
}
