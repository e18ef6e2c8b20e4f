//! A machine template: publishes the size of its VMs, which cluster-autoscaler needs to scale up from zero.

use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_runtime::{Controller, Outcome, Plan, Result, View, Writer};

use crate::api::{Kind, NodeInfo};
use crate::blockers::title;
use crate::controller::CloudController;
use crate::poll::PollResult;
use crate::{Capacity, Cloud};

pub type TemplateController<C> = CloudController<C, Capacity>;

impl<C: Cloud> Controller for TemplateController<C> {
    type Kind = C::Template;
    type Snapshot = (Arc<C::Template>, Result<PollResult<Capacity>, Outcome>);
    type Action = Infallible;

    const FINALIZER: Option<&'static str> = None;

    async fn observe(&self, object: Arc<C::Template>, view: &View) -> Result<Self::Snapshot> {
        let reading = match self.sessions.of_cluster(&title(&*object), view).await? {
            Ok(session) => {
                let reading =
                    self.poller.read(&*object, &session, "", session.cloud.capacity(object.own()), |_| true).await;
                reading.map_err(|fault| fault.outcome(&title(&*object)))
            }
            Err(outcome) => Err(outcome),
        };
        Ok((object, reading))
    }

    fn plan((object, reading): &Self::Snapshot, _: Timestamp) -> Plan<C::Template, Infallible> {
        let mut plan = Plan::new(&**object);
        match reading {
            Err(outcome) => plan.block(outcome),
            // The spec cannot change, so one answer is enough.
            Ok(PollResult { found: Ok(Some(Capacity { cpus, memory_mib, disk_gib })), .. }) => {
                let disk = disk_gib.map(|size| ("ephemeral-storage", format!("{size}Gi")));
                let amounts =
                    [("cpu", cpus.to_string()), ("memory", format!("{memory_mib}Mi"))].into_iter().chain(disk);
                plan.status().capacity = amounts.map(|(name, amount)| (name.to_owned(), amount)).collect();
                plan.status().node_info = Some(NodeInfo { operating_system: Some("linux".into()) });
            }
            Ok(PollResult { found, due, .. }) => {
                found.as_ref().err().into_iter().for_each(|fault| plan.block(&fault.outcome(&title(&**object))));
                plan.wake(*due);
            }
        }
        plan
    }

    async fn apply(&self, action: Infallible, _: &Self::Snapshot, _: &Writer) -> Result<()> {
        match action {}
    }
}
