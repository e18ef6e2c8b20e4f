//! Gathers the edits that have not reached a Machine's server, and says how to apply them.

use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{EDITS_PENDING_LABEL, Kind, LAST_UPDATE};
use rudderpost_api::{MetaExt, labels};
use rudderpost_machines::edits::{PendingEdits, Remedy, apply_command};
use rudderpost_runtime::{Plan, metadata};

use super::registration::Registration;
use super::{Action, NodeLookup, Snapshot};
use crate::provider::Referenced;

/// An owner that can update and roll out its Machines.
struct Owner<'a> {
    /// As kubectl takes it.
    resource: &'static str,
    name: &'a str,
    /// The label that its Machines have, and its value.
    selector: (&'static str, &'a str),
}

fn owner(snapshot: &Snapshot) -> Option<Owner<'_>> {
    let machine = &*snapshot.machine;
    let (resource, name, label) = match &snapshot.deployment {
        Some((deployment, _)) => ("md", deployment.name(), labels::DEPLOYMENT_NAME),
        None => ("kcp", machine.owner_name::<KubeadmControlPlane>()?, labels::CONTROL_PLANE_NAME),
    };
    Some(Owner { resource, name, selector: (label, machine.label(label)?) })
}

pub fn report(plan: &mut Plan<Machine, Action>, snapshot: &Snapshot) {
    let (machine, server) = (&*snapshot.machine, snapshot.infrastructure.object());
    let config = snapshot.config.as_ref().and_then(Referenced::object);
    let mut pending = PendingEdits::default();
    config.into_iter().chain(server).for_each(|object| pending.extend(PendingEdits::of(object)));
    of_its_own_spec(&mut pending, snapshot);
    // An update by a release that did not carry the labels over to the Node has left them out.
    if let (Some(config), NodeLookup::One(node), Some(_)) = (config, &snapshot.node, machine.annotation(LAST_UPDATE))
        && !machine.has_operation()
        && let Ok(registration) = Registration::of(config, machine)
        && let missing @ [_, ..] = &registration.labels_missing_from(node)[..]
    {
        let description = format!("The Node lacks these labels from the kubelet's node-labels: {}", missing.join(", "));
        pending.add(Remedy::UpdateInPlace, &description);
    }

    let owner = owner(snapshot);
    let is_kubeadm = machine.spec.bootstrap.config_ref.as_ref().is_some_and(|it| it.is::<KubeadmConfig>());
    if owner.is_none() || !is_kubeadm || !server.is_some_and(|server| server.offers(Kind::Update)) {
        pending.rule_out_updates();
    }
    advise(&mut pending, machine, owner.as_ref());
    if pending.needs(Remedy::UpdateInPlace) {
        metadata::set_label(&mut plan.object.metadata, EDITS_PENDING_LABEL, "");
    } else if let Some(labels) = &mut plan.object.metadata.labels {
        labels.remove(EDITS_PENDING_LABEL);
    }
    pending.report(plan);
}

/// A control plane or a deployment says in `UpToDate` when a Machine's version is not the kubelet's.
fn of_its_own_spec(pending: &mut PendingEdits, snapshot: &Snapshot) {
    let machine = &*snapshot.machine;
    if let Some((wanted, running)) = machine.spec.version.as_ref().zip(machine.kubelet_version())
        && wanted.semver().cmp_precedence(running.semver()).is_ne()
        && snapshot.deployment.is_none()
        && (machine.controller().is_none() || !machine.is_control_plane())
    {
        pending.add(Remedy::NewMachine, &format!("spec.version is {wanted}, but the kubelet is {running}"));
    }
    let placed = machine.status.as_ref().and_then(|status| status.failure_domain.as_ref());
    if let Some((wanted, placed)) = machine.spec.failure_domain.as_ref().zip(placed).filter(|(a, b)| a != b) {
        pending.add(Remedy::NewMachine, &format!("spec.failureDomain is {wanted}, but the server is in {placed}"));
    }
}

/// The same for all of an owner's Machines, so that the owner says it once.
fn advise(pending: &mut PendingEdits, machine: &Machine, owner: Option<&Owner>) {
    let namespace = machine.metadata.namespace.as_deref().unwrap_or_default();
    let Some(Owner { resource, name, selector: (label, value) }) = owner else {
        return pending.advise("Only a new Machine gets these edits. Deleting this Machine wipes its server".into());
    };
    if pending.needs(Remedy::UpdateInPlace) {
        let command = apply_command(namespace, label, value);
        pending.advise(format!("To apply edits in place, which drains each Node in turn: `{command}`"));
    }
    if pending.needs(Remedy::NewMachine) {
        let patch = r#"'{"spec":{"rollout":{"after":"'$(date -u +%FT%TZ)'"}}}'"#;
        let command = format!("kubectl patch {resource} {name} -n {namespace} --type merge -p {patch}");
        pending.advise(format!("To replace all Machines of {name}, which wipes their servers: `{command}`"));
    }
}
