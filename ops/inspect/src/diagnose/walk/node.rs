//! From a provisioned server to a healthy Node.

use k8s_openapi::api::core::v1::Node;
use rudderpost_api::condition::{NODE_HEALTHY, NODE_READY, REMOTE_CONNECTION_PROBE, WAITING};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_providers::Provider;
use rudderpost_provider::ServerState;

use super::{Finding, Layer, Link, MOMENT, Snapshot, cluster, infrastructure, quote, quoted, unless_stuck};
use crate::machine::{lacks_cni, lacks_network};
use crate::tree::{Branch, Role};

/// The Machine, its server and its Node must all have one ProviderID, and no other Node may.
pub fn provider_id(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let server = machine.child(Role::MachineInfrastructure)?;
    let offered: String = server.field("/spec/providerID")?;
    let delete = snapshot.kubectl(format_args!("delete machine {}", machine.reference.name));
    let mismatch = |summary: &str| Finding::broken(Link::ProviderIdMismatch, Layer::Node, &machine.reference, summary);
    let has = |object: &dyn std::fmt::Display, id: &str| format!("{object} has spec.providerID {id}");

    if let Some(own) = machine.field::<String>("/spec/providerID").filter(|own| *own != offered) {
        let finding = mismatch(&format!("has another ProviderID than its {}", server.reference.kind));
        let evidence = [has(&machine.reference, &own), has(&server.reference, &offered)];
        return Some(finding.because(evidence).fix(format!("Have the Machine replaced with {delete}.")));
    }
    if let Some(stall) = machine.stall().filter(|stall| stall.reason == "DuplicateProviderID") {
        let finding = mismatch("shares its ProviderID with several Nodes").because([quote(&machine.reference, stall)]);
        return Some(finding.fix("In the workload cluster, delete the Nodes that are left over."));
    }
    let replace = format!(
        "A Node's ProviderID cannot change. Correct what sets it, such as provider-id in kubeletExtraArgs, and have \
         the Machine replaced with {delete}."
    );
    if let Some(stall) = server
        .stall()
        .filter(|stall| crate::machine::server_state(&stall.reason) == Some(ServerState::ProviderIdMismatch))
    {
        return Some(
            mismatch("has a Node with another ProviderID").because([quote(&server.reference, stall)]).fix(replace),
        );
    }
    // A provider with a pool of hosts knows each Node by its machine ID, which is better than any guess here.
    if machine.node_name().is_some() || server.provider().and_then(Provider::host_pool).is_some() {
        return None;
    }
    let nodes = snapshot.nodes.as_ref().filter(|all| !all.iter().any(|node| id_of(node) == Some(&offered)))?;
    let node = nodes.iter().find(|node| is_lookalike(snapshot, node, machine, server))?;
    let title = format!("Node {}, which has its name or address,", node.name());
    let evidence = [has(&machine.reference, &offered)];
    Some(match id_of(node) {
        Some(id) => {
            mismatch("has a Node with another ProviderID").because(evidence).because([has(&title, id)]).fix(replace)
        }
        None => {
            let finding = mismatch("has a Node without a ProviderID")
                .because(evidence)
                .because([format!("{title} has no spec.providerID")])
                .fix("Install the provider's cloud controller manager in the workload cluster, or give the kubelet provider-id.");
            unless_stuck(snapshot, machine, finding)
        }
    })
}

fn id_of(node: &Node) -> Option<&str> {
    node.spec.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

fn is_lookalike(snapshot: &Snapshot, node: &Node, machine: &Branch, server: &Branch) -> bool {
    let addresses = server.found().map(|found| found.addresses()).unwrap_or_default();
    let mut ours = addresses.iter().map(|it| &it.address).chain([&machine.reference.name, &server.reference.name]);
    let theirs = || node.status.iter().flat_map(|status| status.addresses.iter().flatten()).map(|it| &it.address);
    ours.any(|name| name == node.name() || theirs().any(|address| address == name))
        && !snapshot.cluster.machines().iter().any(|other| other.node_name().as_deref() == Some(node.name()))
}

pub fn check(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let broken = |link, summary: String| Finding::broken(link, Layer::Node, &machine.reference, summary);
    let host = snapshot.host_of(machine);
    let server = host.map_or_else(|| "its server".to_owned(), |it| format!("{it} ({})", it.address));
    let kubelet = format!(
        "Check that {server} is up and reaches the cluster's endpoint, and read `journalctl -u kubelet` there."
    );
    let is_cut_off = snapshot.cluster.is_false(REMOTE_CONNECTION_PROBE);
    let is_initialized = cluster::has_reached(&snapshot.cluster, "controlPlaneInitialized");

    let Some(node) = machine.node_name() else {
        // The first control plane has run to its end, so its API server should answer.
        if is_cut_off && !is_initialized && cluster::is_control_plane(machine) && host.is_some() {
            return Some(cluster::unreachable(snapshot).waiting_if(snapshot.quiet(machine.all()) < MOMENT));
        }
        let linked = machine
            .child(Role::MachineInfrastructure)
            .and_then(|server| quoted(server, server.provider()?.infrastructure()?.node_condition?));
        let finding = broken(Link::NoNode, "has a server, but no Node".into())
            .because(quoted(machine, WAITING).into_iter().chain(linked))
            .because(host.and_then(infrastructure::host_trouble))
            .fix(kubelet);
        return Some(if is_cut_off && is_initialized {
            finding.waiting_if(true)
        } else {
            unless_stuck(snapshot, machine, finding)
        });
    };
    let Some(ready) = machine.condition(NODE_READY) else {
        let finding = broken(Link::NodeNotHealthy, format!("has the Node {node}, of which nothing is known yet"));
        return Some(unless_stuck(snapshot, machine, finding.fix(kubelet)));
    };
    if ready.reason == "NodeDeleted" {
        let delete = snapshot.kubectl(format_args!("delete machine {}", machine.reference.name));
        let finding = broken(Link::NoNode, format!("has lost its Node {node}")).because(quoted(machine, NODE_READY));
        return Some(
            finding.fix(format!("Restart the kubelet on {server}, so that it registers again, or run {delete}.")),
        );
    }
    if lacks_network(machine) {
        let finding = |summary: &str| {
            broken(Link::NoCni, format!("has the Node {node}, {summary}")).because(quoted(machine, NODE_READY))
        };
        let kubeconfig = snapshot.rudderpost(format_args!("get kubeconfig {}", snapshot.cluster.reference.name));
        if lacks_cni(&snapshot.cluster) {
            let range = snapshot.cluster.field::<Vec<String>>("/spec/clusterNetwork/pods/cidrBlocks");
            let range = range.map(|blocks| format!(", for the Pod range {}", blocks.join(", "))).unwrap_or_default();
            return Some(finding("and the cluster has no network plugin").fix(format!(
                "Install a CNI in the workload cluster{range}; {kubeconfig} prints the way in. If an Addon brings \
                 it, {} says what that waits for.",
                snapshot.rudderpost("fleet status")
            )));
        }
        let fix = format!(
            "Other Nodes are Ready, so see why the CNI's Pod on this one is not; {kubeconfig} prints the way in."
        );
        return Some(unless_stuck(snapshot, machine, finding("on which the network plugin has not started").fix(fix)));
    }
    if !ready.is_true() {
        let finding = broken(Link::NodeNotHealthy, format!("has the Node {node}, which is not Ready"))
            .because(quoted(machine, NODE_READY))
            .because(host.and_then(infrastructure::host_trouble));
        return Some(finding.fix(kubelet).waiting_if(is_cut_off));
    }
    machine.is_false(NODE_HEALTHY).then(|| {
        broken(Link::NodeNotHealthy, format!("has the Node {node}, which is under pressure"))
            .because(quoted(machine, NODE_HEALTHY))
            .fix(format!("Free disk space, memory or processes on {server}."))
    })
}
