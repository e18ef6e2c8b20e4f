//! Reads and switches a host's power. It speaks to the BMC itself, so it works while no manager runs.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_machines::operations;
use rudderpost_ops_management::{Target, Ui};
use rudderpost_ssh::api::{ClaimPhase, MAINTENANCE_REQUEST, SSHHost, VISITED_BY};
use rudderpost_ssh::redfish::{Power, Redfish, Reset};
use rudderpost_ssh::stored;
use serde_json::json;

use super::follow;

/// A control plane that runs answers within a few seconds.
const CLEARANCE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    On,
    Off,
    Cycle,
}

pub struct Request {
    pub action: Action,
    /// Ask the operating system to shut down.
    pub soft: bool,
    /// Switch off a claimed host that is not in maintenance.
    pub force: bool,
    /// For each change; 0 is for ever.
    pub timeout: Duration,
}

pub async fn status(target: &Target, name: &str) -> Result<Power> {
    Ok(open(target, name).await?.2)
}

/// The host, its BMC, and its power now.
async fn open(target: &Target, name: &str) -> Result<(SSHHost, Redfish, Power)> {
    let namespace = &target.namespace;
    let host: SSHHost = target.get(namespace, name).await?;
    let Some(settings) = &host.spec.bmc else {
        bail!("SSHHost {name} has no spec.bmc. Set the address and credentials of its BMC there")
    };
    let secret = target.api::<Secret>(namespace).get_opt(&settings.credentials_ref.name).await;
    let about = || format!("SSHHost {name}");
    let bmc = Redfish::new(settings, secret.map_err(|error| target.explain(error))?.as_ref()).with_context(about)?;
    let power = bmc.power().await.with_context(about)?;
    Ok((host, bmc, power))
}

pub async fn switch(target: &Target, name: &str, args: &Request) -> Result<()> {
    let (host, bmc, power) = open(target, name).await?;
    let (namespace, about) = (&target.namespace, || format!("SSHHost {name}"));
    target.announce();
    refuse_if_paused(target, &host).await?;
    if args.action != Action::On && power != Power::Off {
        if !args.force {
            require_maintenance(target, &host).await?;
        }
        let address = host.spec.bmc.as_ref().map_or("", |bmc| &bmc.address);
        target.ui.require_consent(&format!("Switch off SSHHost {name} through {address}?"), "nothing was changed")?;
        // The question may have stood for hours.
        let host: SSHHost = target.get(namespace, name).await?;
        refuse_if_paused(target, &host).await?;
        if !args.force {
            await_clearance(target, &host).await?;
        }
        let reset = if args.soft { Reset::GracefulShutdown } else { Reset::ForceOff };
        reset_until(&target.ui, &bmc, reset, Power::Off, args.timeout).await.with_context(about)?;
    }
    if args.action == Action::Cycle || (args.action == Action::On && power != Power::On) {
        reset_until(&target.ui, &bmc, Reset::On, Power::On, args.timeout).await.with_context(about)?;
    }
    Ok(())
}

async fn reset_until(ui: &Ui, bmc: &Redfish, reset: Reset, wanted: Power, timeout: Duration) -> Result<()> {
    bmc.reset(reset).await?;
    let look = async || Ok((bmc.power().await? != wanted).then(|| format!("Waiting for the BMC to report {wanted:?}")));
    ensure!(
        follow::until_done(ui, timeout, look).await?,
        "the BMC has accepted the request, but still does not report {wanted:?}"
    );
    Ok(())
}

async fn refuse_if_paused(target: &Target, host: &SSHHost) -> Result<()> {
    let Some(claim) = &host.spec.claim else { return Ok(()) };
    let name = &claim.cluster;
    let cluster =
        target.api::<Cluster>(&target.namespace).get_opt(name).await.map_err(|error| target.explain(error))?;
    ensure!(
        !cluster.is_some_and(|it| it.is_paused()),
        "nothing was changed, because Cluster {name} claims SSHHost {} and is paused. Resume it first",
        host.name()
    );
    Ok(())
}

/// Returns the Machine that is in maintenance, if the host has one.
async fn require_maintenance(target: &Target, host: &SSHHost) -> Result<Option<Machine>> {
    if let Some(roll) = host.annotation(VISITED_BY).filter(|_| host.spec.claim.is_none()) {
        bail!("nothing was changed, because SSHHostRoll {roll} is at SSHHost {}. Wait, or pass --force", host.name());
    }
    let Some(claim) = host.spec.claim.as_ref().filter(|claim| claim.phase == ClaimPhase::Held) else { return Ok(None) };
    let machine =
        stored::machine(&target.client, host).await?.filter(|it| operations::running(it, MAINTENANCE_REQUEST).is_ok());
    ensure!(
        machine.is_some(),
        "nothing was changed, because SSHHost {0} serves Cluster {1}. Drain it first with `rudderpost host maintenance {0} \
         --for 1h`, or pass --force",
        host.name(),
        claim.cluster
    );
    Ok(machine)
}

/// Another etcd member may have failed since the maintenance began.
async fn await_clearance(target: &Target, host: &SSHHost) -> Result<()> {
    let look = async || {
        let Some(machine) = require_maintenance(target, host).await? else { return Ok(None) };
        let Err(hold) = operations::may_disrupt(&machine, MAINTENANCE_REQUEST, Timestamp::now()) else {
            return Ok(None);
        };
        let Some(ask) = hold.ask else { return Ok(Some(hold.message)) };
        let mut patch = ask.patch().clone();
        patch["metadata"]["resourceVersion"] = json!(machine.resource_version());
        let machines = target.api::<Machine>(&target.namespace);
        match machines.patch(machine.name(), &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            result => drop(result.map_err(|error| target.explain(error))?),
        }
        Ok(Some(String::new()))
    };
    let is_cleared = follow::until_done(&target.ui, CLEARANCE_TIMEOUT, look).await?;
    ensure!(
        is_cleared,
        "nothing was changed, because the control plane has not confirmed that it can do without SSHHost {}",
        host.name()
    );
    Ok(())
}
