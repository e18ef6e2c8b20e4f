//! From a provisioned server to a healthy Node.

use k8s_openapi::api::core::v1::Node;
use rudderpost_api::condition::{NODE_HEALTHY, NODE_READY, REMOTE_CONNECTION_PROBE, WAITING};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_providers::Provider;
use rudderpost_provider::ServerState;

use super::evidence::{SETTLE_TIME, host_problem, quote, quoted, unless_stuck, unreachable};
use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::machine::{lacks_cni, lacks_network, server_state};
use crate::tree::{Branch, Role};

/// The Machine, its server and its Node must all have one ProviderID, and no other Node may.
pub fn provider_id(snapshot: &Snapshot, machine: &Branch) -> Option<Finding> {
    let server = machine.child(Role::MachineInfrastructure)?;
    let offered: String = server.field("/spec/providerID")?;
    let delete = snapshot.delete_command(machine);
    let mismatch = |summary: &str| Finding::broken(Link::ProviderIdMismatch, Layer::Node, &machine.reference, summary);
    let has = |object: &dyn std::fmt::Display, id: &str| format!("{object} has spec.providerID {id}");

    if let Some(own) = machine.field::<String>("/spec/providerID").filter(|own| *own != offered) {
        let finding = mismatch(&format!("has a different ProviderID from its {}", server.reference.kind));
        let evidence = [has(&machine.reference, &own), has(&server.reference, &offered)];
        return Some(finding.because(evidence).fix(format!("Replace the Machine with {delete}.")));
    }
    if let Some(stall) = machine.stall().filter(|stall| stall.reason == "DuplicateProviderID") {
        let finding = mismatch("shares its ProviderID with several Nodes").because([quote(&machine.reference, stall)]);
        return Some(finding.fix("In the workload cluster, delete the stale Nodes that have this ProviderID."));
    }
    let replace = format!(
        "A Node's ProviderID cannot change. Correct what sets it, such as provider-id in kubeletExtraArgs, and \
         replace the Machine with {delete}."
    );
    let other_id = mismatch("has a Node with another ProviderID").fix(replace);
    if let Some(stall) = server.stall().filter(|it| server_state(&it.reason) == Some(ServerState::ProviderIdMismatch)) {
        return Some(other_id.because([quote(&server.reference, stall)]));
    }
    // A provider with a pool of hosts knows each Node by its machine ID, which is better than any guess here.
    if machine.node_name().is_some() || server.provider().and_then(Provider::host_pool).is_some() {
        return None;
    }
    let nodes = snapshot.nodes.as_ref().filter(|all| !all.iter().any(|node| id_of(node) == Some(&offered)))?;
    let node = nodes.iter().find(|node| has_same_name_or_address(snapshot, node, machine, server))?;
    let title = format!("Node {}, which has the Machine's name or address,", node.name());
    let evidence = [has(&machine.reference, &offered)];
    Some(match id_of(node) {
        Some(id) => other_id.because(evidence).because([has(&title, id)]),
        None => {
            let finding = mismatch("has a Node without a ProviderID")
                .because(evidence)
                .because([format!("{title} has no spec.providerID")])
                .fix(
                    "Install the provider's cloud controller manager in the workload cluster, or set provider-id in \
                    kubeletExtraArgs.",
                );
            unless_stuck(snapshot, machine, finding)
        }
    })
}

fn id_of(node: &Node) -> Option<&str> {
    node.spec.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

fn has_same_name_or_address(snapshot: &Snapshot, node: &Node, machine: &Branch, server: &Branch) -> bool {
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
    let is_initialized = snapshot.cluster.is_initialized();

    let Some(node) = machine.node_name() else {
        // The first control plane has run to its end, so its API server should answer.
        if is_cut_off && !is_initialized && machine.is_control_plane_machine() && host.is_some() {
            return Some(unreachable(snapshot).waiting_if(snapshot.unchanged_for(machine.all()) < SETTLE_TIME));
        }
        let linked = machine
            .child(Role::MachineInfrastructure)
            .and_then(|server| quoted(server, server.provider()?.infrastructure()?.node_condition?));
        let finding = broken(Link::NoNode, "has a server, but no Node".into())
            .because(quoted(machine, WAITING).into_iter().chain(linked))
            .because(host.and_then(host_problem))
            .fix(kubelet);
        let waits_for_cluster = is_cut_off && is_initialized;
        return Some(if waits_for_cluster {
            finding.waiting_if(true)
        } else {
            unless_stuck(snapshot, machine, finding)
        });
    };
    let Some(ready) = machine.condition(NODE_READY) else {
        let finding = broken(Link::NodeNotHealthy, format!("has the Node {node}, whose status is not known yet"));
        return Some(unless_stuck(snapshot, machine, finding.fix(kubelet)));
    };
    if ready.reason == "NodeDeleted" {
        let delete = snapshot.delete_command(machine);
        let finding = broken(Link::NoNode, format!("had the Node {node}, which was deleted"))
            .because(quoted(machine, NODE_READY));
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
                "Install a CNI in the workload cluster{range}; {kubeconfig} prints its kubeconfig. If an Addon \
                 installs the CNI, {} shows what the Addon is waiting for.",
                snapshot.rudderpost("fleet status")
            )));
        }
        let fix = format!(
            "Other Nodes are Ready, so check the CNI's Pod on Node {node}; {kubeconfig} prints the kubeconfig."
        );
        return Some(unless_stuck(snapshot, machine, finding("on which the network plugin has not started").fix(fix)));
    }
    if !ready.is_true() {
        let finding = broken(Link::NodeNotHealthy, format!("has the Node {node}, which is not Ready"))
            .because(quoted(machine, NODE_READY))
            .because(host.and_then(host_problem));
        return Some(finding.fix(kubelet).waiting_if(is_cut_off));
    }
    machine.is_false(NODE_HEALTHY).then(|| {
        broken(Link::NodeNotHealthy, format!("has the Node {node}, which reports resource pressure"))
            .because(quoted(machine, NODE_HEALTHY))
            .fix(format!("Free disk space, memory or processes on {server}."))
    })
}
