//! InMemoryMachine: provisioned once it has its bootstrap data and its delay is over. It holds nothing, so it needs no
//! finalizer.

use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::condition::READY;
use rudderpost_api::core::{AddressType, Machine, MachineAddress};
use rudderpost_api::{Condition, MetaExt, ProviderId};
use rudderpost_machines::health::after;
use rudderpost_runtime::{Controller, Result, View, Writer};
use rudderpost_vm::api::Initialization;

use crate::api::{Fault, InMemoryMachine};

type Plan = rudderpost_runtime::Plan<InMemoryMachine, Infallible>;
type Snapshot = (Arc<InMemoryMachine>, Option<Arc<Machine>>);

pub struct MachineController;

impl Controller for MachineController {
    type Kind = InMemoryMachine;
    type Snapshot = Snapshot;
    type Action = Infallible;

    const FINALIZER: Option<&'static str> = None;

    fn is_progress(_: &InMemoryMachine, after: &InMemoryMachine) -> bool {
        after.spec.provider_id.is_none() && after.status.as_ref().is_none_or(|status| status.start_time.is_none())
    }

    async fn observe(&self, server: Arc<InMemoryMachine>, view: &View) -> Result<Snapshot> {
        let machine = view.owner::<Machine>(&*server).await?;
        Ok((server, machine))
    }

    fn plan((server, machine): &Snapshot, now: Timestamp) -> Plan {
        let mut plan = Plan::new(&**server);
        if server.spec.provider_id.is_none() {
            provision(&mut plan, machine.as_deref(), now);
        }
        if let Some(blocker) = plan.outcome.blocker().cloned() {
            plan.set(Condition::new(READY, false, &blocker.reason).with_message(blocker.message));
            return plan;
        }
        plan.set(Condition::plain(READY, true));
        let status = plan.status();
        status.initialization = Some(Initialization { provisioned: Some(true) });
        status.addresses = vec![MachineAddress { type_: AddressType::Hostname, address: server.name().to_owned() }];
        status.failure_domain = machine.as_ref().and_then(|machine| machine.spec.failure_domain.clone());
        plan
    }

    async fn apply(&self, action: Infallible, _: &Snapshot, _: &Writer) -> Result<()> {
        match action {}
    }
}

fn provision(plan: &mut Plan, machine: Option<&Machine>, now: Timestamp) {
    let name = plan.object.name().to_owned();
    let Some(machine) = machine else {
        return plan.wait(
            "WaitingForMachine",
            format!("No Machine owns InMemoryMachine {name} yet; name it in a Machine's spec.infrastructureRef"),
        );
    };
    if machine.spec.bootstrap.data().is_none() {
        return plan.wait("WaitingForBootstrapData", format!("Machine {} has no bootstrap data yet", machine.name()));
    }
    if let Some(seconds) = plan.object.spec.settings.provisioning_seconds.filter(|seconds| *seconds > 0) {
        let due = after(plan.status().start_time.get_or_insert(Time(now)).0, seconds);
        if now < due {
            plan.wake(due);
            return plan.wait("Provisioning", format!("InMemoryMachine {name} takes {seconds} s to be provisioned"));
        }
    }
    if plan.object.spec.settings.fault == Some(Fault::ProvisioningFails) {
        return plan.stall(
            "ProvisioningFailed",
            format!("InMemoryMachine {name} has spec.fault ProvisioningFails. Remove the field, or delete the Machine"),
        );
    }
    let namespace = plan.object.metadata.namespace.as_deref().unwrap_or_default();
    plan.object.spec.provider_id = Some(ProviderId::new(format!("inmemory://{namespace}/{name}")));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{InMemoryMachineSpec, MachineSettings};

    fn server(settings: MachineSettings) -> InMemoryMachine {
        InMemoryMachine::new("m", InMemoryMachineSpec { settings, provider_id: None })
    }

    fn planned(server: &InMemoryMachine, data: Option<&str>, second: i64) -> Plan {
        let mut machine = Machine::default();
        machine.spec.bootstrap.data_secret_name = data.map(Into::into);
        MachineController::plan(&(server.clone().into(), Some(machine.into())), Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn its_delay_counts_from_its_bootstrap_data() {
        let slow = server(MachineSettings { provisioning_seconds: Some(5), ..Default::default() });
        let idle = planned(&slow, None, 0);
        assert_eq!(idle.outcome.reason(), Some("WaitingForBootstrapData"));
        let started = planned(&idle.object, Some("data"), 100);
        assert_eq!(started.wake_at.unwrap().as_second(), 105);
        let ids = [104, 105].map(|second| planned(&started.object, Some("data"), second).object.spec.provider_id);
        assert_eq!(ids, [None, Some(ProviderId::new("inmemory:///m"))]);
    }

    #[test]
    fn one_that_fails_gets_no_provider_id() {
        let spec = MachineSettings { fault: Some(Fault::ProvisioningFails), ..Default::default() };
        let plan = planned(&server(spec), Some("data"), 0);
        assert_eq!((plan.outcome.reason(), &plan.object.spec.provider_id), (Some("ProvisioningFailed"), &None));
    }
}
