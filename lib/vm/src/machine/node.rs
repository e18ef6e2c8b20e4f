//! Ties a VM that has run to its Node.

use k8s_openapi::api::core::v1::Node;
use rudderpost_api::condition::READY;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::Change;

use super::{Action, Plan, Snapshot};
use crate::Cloud;
use crate::api::{Kind, reasons};
use crate::blockers::title;

fn provider_id(node: &Node) -> Option<&str> {
    node.spec.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

pub fn plan<C: Cloud>(plan: &mut Plan<C>, snapshot: &Snapshot<C>) {
    check_kubelet(plan, snapshot);
    let (Some(own), Ok(work)) = (&snapshot.object.shared().provider_id, &snapshot.work) else { return };
    let (subject, name) = (title(&plan.object), &work.desired.name);
    let Some(nodes) = &snapshot.nodes else {
        // A cluster that does not answer says nothing about its Nodes.
        if snapshot.machine.as_ref().is_some_and(|machine| machine.node_name().is_none()) {
            let message = format!(
                "VM {name} is running, but the workload cluster's API server is not reachable yet. If this persists, \
                 check /var/log/cloud-init-output.log on the VM"
            );
            plan.wait("WaitingForWorkloadCluster", message);
        }
        return;
    };
    if nodes.iter().any(|node| provider_id(node) == Some(own.as_str())) {
        return;
    }
    let is_of_vm = |node: &&std::sync::Arc<Node>| {
        let uuid = node.status.as_ref().and_then(|status| Some(&status.node_info.as_ref()?.system_uuid));
        node.name().split('.').next() == Some(name)
            || uuid.zip(work.desired.id.as_ref()).is_some_and(|(uuid, id)| uuid.eq_ignore_ascii_case(id))
    };
    match nodes.iter().filter(is_of_vm).min_by_key(|node| provider_id(node)).map(|node| (node, provider_id(node))) {
        None => plan.wait(
            "WaitingForNode",
            format!(
                "VM {name} has not registered a Node. If this persists, check /var/log/cloud-init-output.log on the \
                 VM, and that the VM's image has the Machine's Kubernetes version"
            ),
        ),
        Some((node, Some(other))) => plan.stall(
            "ProviderIDMismatch",
            format!(
                "{subject}: Node {} has providerID {other} instead of {own}, and that field is immutable. Remove the \
                 kubelet's provider-id argument, and replace the Machine",
                node.name()
            ),
        ),
        Some((node, None)) if work.session.object.shared().cloud_controller_manager == Some(true) => plan.wait(
            "WaitingForCloudControllerManager",
            format!(
                "Node {} has no providerID yet. Install the cloud controller manager, or set \
                 spec.cloudControllerManager to false on {}",
                node.name(),
                title(&*work.session.object)
            ),
        ),
        Some((node, None)) => {
            let change =
                Change::of(&**node, |node| node.spec.get_or_insert_default().provider_id = Some(own.to_string()));
            plan.actions.extend(change.map(|change| Action::ChangeNode(change.into())));
        }
    }
}

/// Nothing installs Kubernetes on a VM, so a new `version` with the old image must not pass for an upgrade.
fn check_kubelet<C: Cloud>(plan: &mut Plan<C>, snapshot: &Snapshot<C>) {
    let Some(machine) = snapshot.machine.as_ref().filter(|_| plan.is_true(READY)) else { return };
    if let (Some(wanted), Some(running)) = (&machine.spec.version, machine.kubelet_version())
        && wanted.semver().cmp_precedence(running.semver()).is_ne()
    {
        let message = format!(
            "{}: the kubelet in the VM's image is {running}, but Machine {} specifies {wanted}. Use a machine template \
             whose image has {wanted}, or correct the version",
            title(&plan.object),
            machine.name()
        );
        plan.stall_with(READY, reasons::KUBELET_VERSION_MISMATCH, message);
    }
}
