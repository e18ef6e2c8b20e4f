use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Outcome, Result, View, Workload};

use super::{MachineController, Observation, Snapshot, addresses};
use crate::api::Kind;
use crate::blockers::{OrBlocked, title, waiting};
use crate::ip_range::Taken;
use crate::{Cloud, DesiredVm, Fault, OwnerId, VmLookup, VmState};

pub async fn observe<C: Cloud>(
    controller: &MachineController<C>,
    object: Arc<C::Machine>,
    view: &View,
) -> Result<Snapshot<C>> {
    let machine = view.owner::<Machine>(&*object).await?;
    let (mut nodes, mut workload) = (None, None);
    if let Some(provider_id) = object.shared().provider_id.as_ref().filter(|_| !object.is_deleting())
        && let Some(Workload::Connected(connection)) = view.cluster().map(|cluster| view.workload(&cluster))
    {
        let linked = connection.nodes_with(provider_id).await?;
        nodes = Some(if linked.is_empty() { connection.nodes().await? } else { linked });
        workload = Some(connection);
    }
    let work = match prerequisite::<C>(&object, machine.as_deref(), view) {
        Some(outcome) => Err(outcome),
        None => work(controller, &object, machine.as_deref(), view).await?,
    };
    Ok(Snapshot { new_id: OwnerId::new(&*object), object, machine, work, nodes, workload, waker: view.waker() })
}

/// What has to happen before the first call.
fn prerequisite<C: Cloud>(object: &C::Machine, machine: Option<&Machine>, view: &View) -> Option<Outcome> {
    let (reason, what) = match (machine, view.cluster()) {
        _ if object.is_deleting() || object.shared().provider_id.is_some() => return None,
        (None, _) => ("WaitingForMachine", "a Machine that names it in spec.infrastructureRef".to_owned()),
        (_, Some(cluster)) if !cluster.infrastructure_provisioned() => {
            ("WaitingForClusterInfrastructure", format!("the infrastructure of Cluster {} to be ready", cluster.name()))
        }
        (Some(machine), _) if machine.spec.bootstrap.data().is_none() => {
            ("WaitingForBootstrapData", format!("the bootstrap data of Machine {}", machine.name()))
        }
        _ => return None,
    };
    Some(waiting(reason, format!("{} is waiting for {what}", title(object))))
}

async fn work<C: Cloud>(
    controller: &MachineController<C>,
    object: &C::Machine,
    machine: Option<&Machine>,
    view: &View,
) -> OrBlocked<Observation<C>> {
    let subject = title(object);
    let session = match controller.sessions.of_cluster(&subject, view).await? {
        Ok(session) => session,
        Err(outcome) => return Ok(Err(outcome)),
    };
    let access = session.object.shared();
    let (Some(owner), Some(cluster)) = (object.shared().owner_id.clone(), access.owner_id.clone()) else {
        return Ok(Err(Outcome::Done));
    };
    let provider_id = object.shared().provider_id.as_ref();
    let id = provider_id.and_then(|id| id.as_str().strip_prefix(C::PROVIDER_ID_PREFIX)).map(str::to_owned);
    if provider_id.is_some() && id.is_none() && !object.is_deleting() {
        let cause =
            format!("spec.providerID does not start with {}. Re-create the object without it", C::PROVIDER_ID_PREFIX);
        return Ok(Err(Fault::settings(cause).outcome(&subject)));
    }
    let desired = DesiredVm {
        name: owner.host_name(object.name()),
        owner,
        cluster,
        id,
        settings: object.own().clone(),
        is_control_plane: machine.is_some_and(Machine::is_control_plane),
        failure_domain: machine.and_then(|machine| machine.spec.failure_domain.clone()),
        endpoint: access.control_plane_endpoint.as_ref().and_then(|endpoint| endpoint.host.clone()),
        addresses: addresses::of(object),
    };
    let has_node = machine.is_some_and(|machine| machine.node_name().is_some());
    let is_settled = |found: &VmLookup| match &found.vms[..] {
        _ if object.is_deleting() => false,
        [] => desired.id.is_some(),
        // Without a guest agent, no address ever comes.
        [vm] if vm.state == VmState::Running => has_node || !vm.addresses.is_empty(),
        [vm] => desired.id.is_some() && matches!(vm.state, VmState::Off | VmState::Failed(_)),
        _ => false,
    };
    let inputs = format!("{:?} {has_node}", desired.addresses);
    let lookup = session.cloud.find(&desired);
    let reading = match controller.poller.read(object, &session, &inputs, lookup, is_settled).await {
        Ok(reading) => reading,
        Err(fault) => return Ok(Err(fault.outcome(&subject))),
    };
    let (mut data, mut taken) = (None, Taken::new());
    if let (true, Ok(Some(found))) = (reading.may_act, &reading.found) {
        if object.is_deleting() {
            view.confirm(object).await?;
        } else if desired.id.is_none() && found.vms.iter().all(|vm| vm.state == VmState::Off) {
            if let Some(name) = machine.and_then(|machine| machine.spec.bootstrap.data()) {
                data = view.user_secret(name).await?;
            }
            if found.vms.is_empty() && C::ranges(&desired.settings).is_ok_and(|ranges| !ranges.is_empty()) {
                taken = addresses::taken::<C>(object, view).await?;
            }
        }
    }
    Ok(Ok(Observation { session, desired, reading, data, taken }))
}
