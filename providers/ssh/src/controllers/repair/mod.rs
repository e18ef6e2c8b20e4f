//! SSHRemediation: tries to make an unhealthy Machine healthy where it stands, by ever stronger means.
//!
//! It never judges health: the MachineHealthCheck deletes it once an attempt has worked.

mod attempt;
mod disruption;
mod plan;
mod power_cycle;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Machine;
use rudderpost_runtime::{Change, Connection, Controller, Error, Plan, Result, View, Writer};
use secrecy::SecretString;

use super::polling::{HostAccess, HostPoller, Reading};
use crate::api::{REMEDIATION_FINALIZER, RepairAction, RepairPhase, SSHHost, SSHMachine, SSHRemediation};
use crate::redfish::{self, Power, Redfish, Reset};

/// The ID of the request on the Machine, which has one SSHRemediation at a time.
const REQUEST: &str = "repair";

type RepairPlan = Plan<SSHRemediation, Action>;

#[derive(Default)]
pub struct RepairController {
    runs: HostPoller,
}

#[derive(Default)]
pub struct Snapshot {
    remediation: Arc<SSHRemediation>,
    /// Read live.
    machine: Option<Arc<Machine>>,
    /// The host that the Machine holds, or that is in the middle of a power cycle.
    host: Option<Arc<SSHHost>>,
    /// Whether the cluster answers, without which the health check's verdict may be out of date.
    is_cluster_reachable: bool,
    reading: Option<Reading>,
    power: Option<Result<Power, redfish::Error>>,
    /// During a power cycle: the Node, and whether Pods on it have yet to be removed.
    node: Option<Arc<Node>>,
    has_terminating_pods: bool,
    /// What `apply` needs.
    access: Option<HostAccess>,
    bmc: Option<Redfish>,
    workload: Option<Connection>,
}

#[derive(Debug)]
pub enum Action {
    ChangeMachine(Change),
    ChangeNode(Change),
    Run(SecretString),
    Switch(Reset),
}

impl RepairController {
    async fn observe_host(
        &self,
        snapshot: &mut Snapshot,
        claim_id: Option<&str>,
        view: &View,
        now: Timestamp,
    ) -> Result<()> {
        let (remediation, Some(host)) = (snapshot.remediation.clone(), snapshot.host.clone()) else { return Ok(()) };
        let Some(attempt) = attempt::current(&remediation, now) else { return Ok(()) };
        let phase = attempt.progress.map(|progress| progress.phase);
        let switches = attempt.step.action == RepairAction::PowerCycle && phase != Some(RepairPhase::Booting);
        if let Some(bmc) = host.spec.bmc.as_ref().filter(|_| switches) {
            match Redfish::new(bmc, view.user_secret(&bmc.credentials_ref.name).await?.as_deref()) {
                Ok(bmc) => (snapshot.power, snapshot.bmc) = (Some(bmc.power().await), Some(bmc)),
                Err(error) => snapshot.power = Some(Err(error)),
            }
        }
        let is_off = snapshot.power == Some(Ok(Power::Off));
        if phase.is_none() || phase == Some(RepairPhase::Acting) || (phase == Some(RepairPhase::PoweringOff) && is_off)
        {
            if is_off {
                self.runs.forget(&*remediation);
            }
            let secret = view.user_secret(&host.spec.credentials_ref.name).await?;
            let access = HostAccess::new(&*remediation, &host, secret.as_deref(), claim_id, view.waker());
            let access = access.for_run(&attempt.run_name(&remediation));
            (snapshot.reading, snapshot.access) = (Some(self.runs.inspect(&access, true).await), Some(access));
        }
        let machine = snapshot.machine.as_deref().filter(|_| switches);
        if let (Some(workload), Some(id)) = (&snapshot.workload, machine.and_then(|it| it.spec.provider_id.as_ref()))
            && let Some(cached) = workload.nodes_with(id).await?.pop()
        {
            snapshot.node = workload.get_live("", cached.name()).await?;
            if phase == Some(RepairPhase::Fenced) {
                let on_node = ListParams::default().fields(&format!("spec.nodeName={}", cached.name()));
                snapshot.has_terminating_pods =
                    workload.list_live::<Pod>("", &on_node).await?.iter().any(|pod| pod.is_deleting());
            }
        }
        Ok(())
    }
}

impl Controller for RepairController {
    type Kind = SSHRemediation;
    /// With the moment for which the attempt was chosen.
    type Snapshot = (Snapshot, Timestamp);
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(REMEDIATION_FINALIZER);
    const CONCURRENCY: usize = 32;

    async fn observe(&self, remediation: Arc<SSHRemediation>, view: &View) -> Result<Self::Snapshot> {
        view.confirm(&*remediation).await?;
        let workload = view.cluster().and_then(|cluster| view.workload(&cluster).connection().cloned());
        let mut snapshot = Snapshot {
            remediation: remediation.clone(),
            is_cluster_reachable: workload.is_some(),
            workload,
            ..Default::default()
        };
        let (name, mut claim) = (remediation.owner_name::<Machine>().unwrap_or(remediation.name()), None);
        view.get::<Machine>(name).await?;
        snapshot.machine = view.get_live(name).await?;
        let reference = snapshot.machine.as_ref().map(|machine| machine.spec.infrastructure_ref.clone());
        if let Some(reference) = reference.filter(|reference| reference.is::<SSHMachine>()) {
            view.get::<SSHMachine>(&reference.name).await?;
            claim = view.get_live::<SSHMachine>(&reference.name).await?.and_then(|holder| holder.spec.claim.clone());
        }
        if let Some(progress) = remediation.spec.progress.as_ref().filter(|it| attempt::is_mid_power_cycle(it)) {
            snapshot.host = view.get_live(&progress.host).await?;
        } else if let Some(claim) = &claim {
            view.get::<SSHHost>(&claim.host).await?;
            let host = view.get_live::<SSHHost>(&claim.host).await?;
            snapshot.host = host.filter(|host| host.is_held_by(&claim.id));
        }
        let now = view.now();
        if plan::may_act(&snapshot) {
            self.observe_host(&mut snapshot, claim.as_ref().map(|claim| claim.id.as_str()), view, now).await?;
            // A BMC can take a while.
            snapshot.machine = view.get_live(name).await?;
        } else {
            self.runs.forget(&*remediation);
        }
        Ok((snapshot, now))
    }

    fn plan((snapshot, seen): &Self::Snapshot, now: Timestamp) -> RepairPlan {
        plan::plan(snapshot, *seen, now)
    }

    async fn apply(&self, action: Action, (snapshot, _): &Self::Snapshot, writer: &Writer) -> Result<()> {
        let unobserved = || Error::other("the host or its cluster was not observed");
        match action {
            Action::ChangeMachine(change) => writer.change(&change).await,
            Action::ChangeNode(change) => {
                snapshot.workload.as_ref().ok_or_else(unobserved)?.writer().change(&change).await
            }
            Action::Run(script) => {
                self.runs.operate(snapshot.access.as_ref().ok_or_else(unobserved)?, &script, 1, writer).await
            }
            Action::Switch(reset) => {
                writer.confirm().await?;
                let bmc = snapshot.bmc.as_ref().ok_or_else(unobserved)?;
                bmc.reset(reset).await.map_err(|error| Error::other(error.to_string()))
            }
        }
    }
}
