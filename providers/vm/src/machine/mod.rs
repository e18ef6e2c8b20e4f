//! One Machine's VM.

pub mod addresses;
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

pub use self::plan::{copied, in_doubt};
use crate::pending::Pending;
use crate::poll::{Polls, Reading};
use crate::session::{Sessions, Site};
use crate::{Cloud, Found, Order, OwnerId, State, Vm, metadata, user_data};

type Plan<C> = rudderpost_runtime::Plan<<C as Cloud>::Machine, Action>;

pub struct Machines<C: Cloud> {
    sessions: Arc<Sessions<C>>,
    polls: Polls<Found>,
}

impl<C: Cloud> Machines<C> {
    pub fn new(sessions: Arc<Sessions<C>>) -> Self {
        Self { sessions, polls: Polls::default() }
    }
}

pub struct Snapshot<C: Cloud> {
    object: Arc<C::Machine>,
    machine: Option<Arc<Machine>>,
    new_id: OwnerId,
    /// Or what stands before it.
    work: Result<Work<C>, Outcome>,
    /// Those that may be its own. `None` while the cluster does not answer.
    nodes: Option<Vec<Arc<Node>>>,
    workload: Option<Connection>,
    waker: Waker,
}

struct Work<C: Cloud> {
    site: Site<C>,
    order: Order<C>,
    reading: Reading<Found>,
    /// Read only when it may be needed.
    data: Option<Arc<Secret>>,
    /// The addresses that others in the namespace have, when it may need some.
    taken: addresses::Taken,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Create,
    Start(Vm),
    Delete(Vm),
    Sweep,
}

pub enum Action {
    /// With what the object stores meanwhile.
    Call(Box<Step>, Pending),
    ChangeNode(Box<Change>),
}

impl<C: Cloud> Controller for Machines<C> {
    type Kind = C::Machine;
    type Snapshot = Snapshot<C>;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("rudderpost.cluster.x-k8s.io/virtual-machine");

    fn is_progress(before: &C::Machine, after: &C::Machine) -> bool {
        plan::is_on_its_way(before) && plan::is_on_its_way(after)
    }

    async fn observe(&self, object: Arc<C::Machine>, view: &View) -> Result<Snapshot<C>> {
        observe::observe(self, object, view).await
    }

    fn plan(snapshot: &Snapshot<C>, now: Timestamp) -> Plan<C> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot<C>, writer: &Writer) -> Result<()> {
        let unobserved = || Error::other("it was not observed");
        let (step, stored) = match action {
            Action::Call(step, stored) => (*step, stored),
            Action::ChangeNode(change) => {
                return snapshot.workload.as_ref().ok_or_else(unobserved)?.writer().change(&change).await;
            }
        };
        let Work { site, order, reading, data, .. } = snapshot.work.as_ref().map_err(|_| unobserved())?;
        if matches!(step, Step::Delete(_) | Step::Sweep) {
            writer.confirm().await?;
        }
        let user_data = || metadata::user_data(order, user_data::of(data.as_deref())?);
        let calls = async {
            match &step {
                Step::Create => site.cloud.create(order, &user_data()?).await,
                Step::Start(vm) => site.cloud.start(order, vm, &user_data()?).await,
                Step::Delete(vm) => site.cloud.delete(vm).await,
                Step::Sweep => site.cloud.sweep(order).await,
            }
        };
        let object = &*snapshot.object;
        self.polls.act(object, site.interval(), (stored, &reading.pending), calls).await;
        if let Step::Delete(Vm { state: State::Failed(fault), .. }) = step
            && plan::is_discarded(object, &fault)
        {
            self.polls.refuse(object, site.interval(), fault);
        }
        snapshot.waker.wake();
        Ok(())
    }
}
