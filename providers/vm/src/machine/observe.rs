use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Outcome, Result, View, Workload};

use super::{Machines, Snapshot, Work, addresses};
use crate::api::Kind;
use crate::session::{title, waiting};
use crate::{Cloud, Fault, Found, Order, OwnerId, State};

pub async fn observe<C: Cloud>(machines: &Machines<C>, object: Arc<C::Machine>, view: &View) -> Result<Snapshot<C>> {
    let machine = match object.owner_name::<Machine>() {
        Some(name) => view.get(name).await?,
        None => None,
    };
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
        None => work(machines, &object, machine.as_deref(), view).await?,
    };
    Ok(Snapshot { new_id: OwnerId::new(&*object), object, machine, work, nodes, workload, waker: view.waker() })
}

/// What has to happen before the first call.
fn prerequisite<C: Cloud>(object: &C::Machine, machine: Option<&Machine>, view: &View) -> Option<Outcome> {
    let (reason, what) = match (machine, view.cluster()) {
        _ if object.is_deleting() || object.shared().provider_id.is_some() => return None,
        (None, _) => ("WaitingForMachine", "a Machine that names it in spec.infrastructureRef".to_owned()),
        (_, Some(cluster)) if !cluster.infrastructure_provisioned() => {
            ("WaitingForClusterInfrastructure", format!("the infrastructure of Cluster {}", cluster.name()))
        }
        (Some(machine), _) if machine.spec.bootstrap.data().is_none() => {
            ("WaitingForBootstrapData", format!("the bootstrap data of Machine {}", machine.name()))
        }
        _ => return None,
    };
    Some(waiting(reason, format!("{} is waiting for {what}", title(object))))
}

async fn work<C: Cloud>(
    machines: &Machines<C>,
    object: &C::Machine,
    machine: Option<&Machine>,
    view: &View,
) -> Result<Result<Work<C>, Outcome>> {
    let subject = title(object);
    let site = match machines.sessions.of_cluster(&subject, view).await? {
        Ok(site) => site,
        Err(outcome) => return Ok(Err(outcome)),
    };
    let access = site.object.shared();
    let (Some(owner), Some(cluster)) = (object.shared().owner_id.clone(), access.owner_id.clone()) else {
        return Ok(Err(Outcome::Done));
    };
    let provider_id = object.shared().provider_id.as_ref();
    let id = provider_id.and_then(|id| id.as_str().strip_prefix(C::PROVIDER_ID)).map(str::to_owned);
    if provider_id.is_some() && id.is_none() && !object.is_deleting() {
        let cause = format!("its providerID does not begin with {}. Create it without one", C::PROVIDER_ID);
        return Ok(Err(Fault::settings(cause).outcome(&subject)));
    }
    let order = Order {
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
    let is_settled = |found: &Found| match &found.vms[..] {
        _ if object.is_deleting() => false,
        [] => order.id.is_some(),
        // Without a guest agent, no address ever comes.
        [vm] if vm.state == State::Running => has_node || !vm.addresses.is_empty(),
        [vm] => order.id.is_some() && matches!(vm.state, State::Off | State::Failed(_)),
        _ => false,
    };
    let inputs = format!("{:?} {has_node}", order.addresses);
    let reading = match machines.polls.read(object, &site, &inputs, site.cloud.find(&order), is_settled).await {
        Ok(reading) => reading,
        Err(fault) => return Ok(Err(fault.outcome(&subject))),
    };
    let (mut data, mut taken) = (None, addresses::Taken::new());
    if let (true, Ok(Some(found))) = (reading.may_act, &reading.found) {
        if object.is_deleting() {
            view.confirm(object).await?;
        } else if order.id.is_none() && found.vms.iter().all(|vm| vm.state == State::Off) {
            if let Some(name) = machine.and_then(|machine| machine.spec.bootstrap.data()) {
                data = view.user_secret(name).await?;
            }
            if found.vms.is_empty() && C::ranges(&order.settings).is_ok_and(|ranges| !ranges.is_empty()) {
                taken = addresses::taken::<C>(object, view).await?;
            }
        }
    }
    Ok(Ok(Work { site, order, reading, data, taken }))
}
