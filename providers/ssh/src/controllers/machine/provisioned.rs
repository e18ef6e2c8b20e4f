//! The stage after the bootstrap data has run. The machine logs in to its host only for an update, and trouble with SSH
//! never makes a working Node look unready.

use jiff::Timestamp;
use rudderpost_api::condition::READY;
use rudderpost_api::core::{AddressType, MachineAddress};
use rudderpost_api::operation::{Kind, VersionObstacle};
use rudderpost_api::{Condition, Conditioned, MetaExt, ProviderId};
use rudderpost_runtime::Change;

use super::{Action, MachinePlan, Snapshot, data_paths, maintenance, preload, update};
use crate::api::{Check, Facts, Initialization, NODE_LINKED, SSHHost, Severity, reasons};
use crate::controllers::nodes;
use crate::controllers::ready::stall;

pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, provider_id: &ProviderId, now: Timestamp) {
    let Some(host) = snapshot.held_host() else {
        let message = format!("No SSHHost is claimed for {provider_id}. Restore the SSHHost, or delete the Machine");
        return stall(plan, reasons::CLAIM_LOST, message);
    };
    update::plan(plan, snapshot, host, now);
    preload::plan(plan, snapshot, now);
    maintenance::plan(plan, snapshot, host, now);
    report(plan, host, host.facts());
    link(plan, snapshot, host, provider_id);
    remember_volumes(plan, snapshot, host);
}

fn remember_volumes(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost) {
    let Some(machine) = snapshot.machine.as_deref().filter(|machine| machine.has_local_volumes()) else { return };
    let note =
        |host: &mut SSHHost| host.spec.claim.iter_mut().for_each(|it| data_paths::note_local_volumes(it, machine));
    plan.actions.extend(Change::of(host, note).map(Action::ChangeHost));
}

/// An upgrade runs none of kubeadm's other checks.
fn version_obstacles(host: &SSHHost) -> Vec<VersionObstacle> {
    let lasting = host
        .findings()
        .iter()
        .filter(|it| it.severity == Severity::Warning && matches!(it.check, Check::Cgroups | Check::OS));
    let obstacles = lasting.filter_map(|finding| {
        let message = format!("SSHHost {}: {finding}, or add the check to the host's spec.waivedChecks", host.name());
        Some(VersionObstacle { versions: finding.kubernetes.clone()?, message })
    });
    obstacles.collect()
}

pub fn report(plan: &mut MachinePlan, host: &SSHHost, facts: Option<&Facts>) {
    plan.set(Condition::new(READY, true, reasons::PROVISIONED));
    let status = plan.status();
    status.initialization = Some(Initialization { provisioned: Some(true) });
    status.operations = [Kind::Update].into_iter().chain(Kind::REQUESTED).collect();
    status.failure_domain = host.spec.failure_domain.clone();
    if let Some(facts) = facts {
        status.version_obstacles = version_obstacles(host);
        let internal = host.spec.node_address.as_ref().or(facts.address.as_ref());
        let second = host.second_node_address().map(|address| address.to_string());
        let for_ssh = &host.spec.address;
        let external = if for_ssh.parse::<std::net::IpAddr>().is_ok() {
            AddressType::ExternalIP
        } else {
            AddressType::ExternalDNS
        };
        let addresses = [
            (AddressType::Hostname, Some(&facts.hostname)),
            (AddressType::InternalIP, internal),
            (AddressType::InternalIP, second.as_ref()),
            (external, Some(for_ssh).filter(|address| Some(*address) != internal)),
        ];
        let known = addresses
            .into_iter()
            .filter_map(|(type_, address)| Some(MachineAddress { type_, address: address?.clone() }));
        status.addresses = known.collect();
    }
}

fn link(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, provider_id: &ProviderId) {
    let name = host.name();
    let unlinked = |reason, message: &str| Condition::new(NODE_LINKED, false, reason).with_message(message);
    let Some(all) = &snapshot.nodes else {
        // A cluster that does not answer says nothing about its Nodes.
        if !snapshot.object.is_true(NODE_LINKED) {
            let message =
                format!("SSHHost {name} has run its bootstrap data; the cluster's API server does not answer yet");
            plan.set(unlinked(reasons::WAITING_FOR_WORKLOAD_CLUSTER, &message));
            plan.wait(reasons::WAITING_FOR_WORKLOAD_CLUSTER, message);
        }
        return;
    };
    if all.iter().any(|node| nodes::provider_id(node) == Some(provider_id.as_str())) {
        return plan.set(Condition::plain(NODE_LINKED, true));
    }

    let own: Vec<_> =
        all.iter().filter(|node| host.facts().is_some_and(|facts| nodes::is_of_host(node, facts))).collect();
    if let Some(node) = own.iter().find(|node| nodes::provider_id(node).is_none()) {
        let change =
            Change::of(&***node, |node| node.spec.get_or_insert_default().provider_id = Some(provider_id.to_string()));
        plan.actions.extend(change.map(Action::ChangeNode));
        plan.hold_status = true;
    } else if let Some(node) = own.first() {
        let message = format!(
            "Node {} has the ProviderID {}, not {provider_id}, and a Node's ProviderID cannot change. Remove the \
             kubelet's provider-id argument or set it to {{{{ ds.meta_data.provider_id }}}}, and replace the Machine",
            node.name(),
            nodes::provider_id(node).unwrap_or_default()
        );
        plan.set(unlinked(reasons::PROVIDER_ID_MISMATCH, &message));
        plan.stall(reasons::PROVIDER_ID_MISMATCH, message);
    } else {
        let message =
            format!("SSHHost {name} has not registered a Node. If that lasts, see journalctl -u kubelet on it");
        plan.set(unlinked(reasons::WAITING_FOR_NODE, &message));
        plan.wait(reasons::WAITING_FOR_NODE, message);
    }
}
