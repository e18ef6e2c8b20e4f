//! One Machine's VM.

mod addresses;
mod node;
mod observe;
mod plan;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod toy;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Secret};
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Change, Connection, Controller, Error, Outcome, Result, View, Waker, Writer};

use crate::controller::CloudController;
use crate::ip_range::Taken;
use crate::pending::PendingRequest;
use crate::poll::PollResult;
use crate::session::Session;
use crate::{Cloud, DesiredVm, OwnerId, Vm, VmLookup, VmState, metadata, user_data};

type Plan<C> = rudderpost_runtime::Plan<<C as Cloud>::Machine, Action>;
pub type MachineController<C> = CloudController<C, VmLookup>;

pub struct Snapshot<C: Cloud> {
    object: Arc<C::Machine>,
    machine: Option<Arc<Machine>>,
    new_id: OwnerId,
    /// The error says what blocks the first call to the cloud.
    work: Result<Observation<C>, Outcome>,
    /// The Nodes that may belong to the VM. `None` while the cluster does not answer.
    nodes: Option<Vec<Arc<Node>>>,
    workload: Option<Connection>,
    waker: Waker,
}

struct Observation<C: Cloud> {
    session: Session<C>,
    desired: DesiredVm<C>,
    reading: PollResult<VmLookup>,
    /// Read only when it may be needed.
    data: Option<Arc<Secret>>,
    /// The addresses that others in the namespace have, when it may need some.
    taken: Taken,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Create,
    Start(Vm),
    Delete(Vm),
    DeletePortsAndDisks,
}

pub enum Action {
    /// With the annotation that the object has during the call.
    Call(Box<Step>, PendingRequest),
    ChangeNode(Box<Change>),
}

impl<C: Cloud> Controller for MachineController<C> {
    type Kind = C::Machine;
    type Snapshot = Snapshot<C>;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("rudderpost.cluster.x-k8s.io/virtual-machine");

    fn is_progress(before: &C::Machine, after: &C::Machine) -> bool {
        plan::is_provisioning_normally(before) && plan::is_provisioning_normally(after)
    }

    async fn observe(&self, object: Arc<C::Machine>, view: &View) -> Result<Snapshot<C>> {
        observe::observe(self, object, view).await
    }

    fn plan(snapshot: &Snapshot<C>, now: Timestamp) -> Plan<C> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot<C>, writer: &Writer) -> Result<()> {
        let unobserved = || Error::other("the cloud or the workload cluster was not read in this reconcile");
        let (step, stored) = match action {
            Action::Call(step, stored) => (*step, stored),
            Action::ChangeNode(change) => {
                return snapshot.workload.as_ref().ok_or_else(unobserved)?.writer().change(&change).await;
            }
        };
        let Observation { session, desired, reading, data, .. } = snapshot.work.as_ref().map_err(|_| unobserved())?;
        if matches!(step, Step::Delete(_) | Step::DeletePortsAndDisks) {
            writer.confirm().await?;
        }
        let user_data = || metadata::user_data(desired, user_data::of(data.as_deref())?);
        let calls = async {
            match &step {
                Step::Create => session.cloud.create(desired, &user_data()?).await,
                Step::Start(vm) => session.cloud.start(desired, vm, &user_data()?).await,
                Step::Delete(vm) => session.cloud.delete(vm).await,
                Step::DeletePortsAndDisks => session.cloud.delete_ports_and_disks(desired).await,
            }
        };
        let object = &*snapshot.object;
        self.poller.act(object, session.interval(), (stored, &reading.pending), calls).await;
        if let Step::Delete(Vm { state: VmState::Failed(fault), .. }) = step
            && plan::is_discarded(object, &fault)
        {
            self.poller.refuse(object, session.interval(), fault);
        }
        snapshot.waker.wake();
        Ok(())
    }
}
