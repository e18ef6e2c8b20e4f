//! SSHHostRoll: patches and reboots hosts, one at a time.
//!
//! ```text
//! choose -> mark the SSHHost, ask its Machine -> Drain -> Script -> Reboot -> Verify -> withdraw -> Uncordon -> unmark
//! ```
//!
//! Each step is recorded in the roll before it begins. The script and the reboot are runs on the host, so neither happens twice.

mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Change, Controller, Error, Plan, Result, View, Writer};
use secrecy::SecretString;

use super::polling::{HostAccess, HostPoller, Reading};
use crate::api::{ROLL_FINALIZER, SSHHost, SSHHostRoll, SSHMachine, VisitStep};

#[derive(Default)]
pub struct RollController {
    runs: HostPoller,
}

#[derive(Default)]
pub struct Snapshot {
    roll: Arc<SSHHostRoll>,
    /// All of the namespace, until the roll is complete.
    hosts: Vec<Arc<SSHHost>>,
    /// Those of the visit, read live.
    host: Option<Arc<SSHHost>>,
    machine: Option<Arc<Machine>>,
    reading: Option<Reading>,
    access: Option<HostAccess>,
}

#[derive(Debug)]
pub enum Action {
    Change(Box<Change>),
    Run(SecretString),
}

impl Controller for RollController {
    type Kind = SSHHostRoll;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(ROLL_FINALIZER);

    fn cluster_name(roll: &SSHHostRoll) -> Option<&str> {
        roll.visit()?.cluster.as_deref()
    }

    async fn observe(&self, roll: Arc<SSHHostRoll>, view: &View) -> Result<Snapshot> {
        let mut snapshot = Snapshot { roll: roll.clone(), ..Default::default() };
        if roll.spec.progress.as_ref().is_none_or(|progress| progress.complete != Some(true)) {
            snapshot.hosts = view.list_all().await?;
            snapshot.hosts.retain(|host| view.is_in_shard(&**host));
        }
        let Some(visit) = roll.visit() else {
            self.runs.forget(&*roll);
            return Ok(snapshot);
        };
        view.confirm(&*roll).await?;
        snapshot.host = view.get_live(&visit.host).await?;
        if let Some(name) = &visit.machine
            && let Some(holder) = view.get_live::<SSHMachine>(name).await?
            && let Some(name) = holder.owner_name::<Machine>()
        {
            view.get::<Machine>(name).await?;
            snapshot.machine = view.get_live(name).await?;
        }
        if let Some(host) =
            snapshot.host.as_deref().filter(|_| matches!(visit.step, VisitStep::Script | VisitStep::Reboot))
        {
            let secret = view.user_secret(&host.spec.credentials_ref.name).await?;
            let access = HostAccess::new(&*roll, host, secret.as_deref(), visit.claim.as_deref(), view.waker());
            let access = access.for_run(&visit.run_name());
            let mut reading = self.runs.inspect(&access, true).await;
            // The run of a reboot is over long before the reboot is.
            if let Some(since) =
                visit.since.as_ref().filter(|_| visit.step == VisitStep::Reboot && reading.result.is_ok())
            {
                reading.due = self.runs.poll_sooner(&access, since.0).unwrap_or(reading.due);
            }
            (snapshot.reading, snapshot.access) = (Some(reading), Some(access));
        }
        Ok(snapshot)
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<SSHHostRoll, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        match (action, &snapshot.access) {
            (Action::Change(change), _) => writer.change(&change).await,
            (Action::Run(script), Some(access)) => self.runs.operate(access, &script, 1, writer).await,
            (Action::Run(_), None) => Err(Error::other("the host was not observed")),
        }
    }
}
