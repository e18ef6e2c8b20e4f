//! `rudderpost host power`. It speaks to the BMC itself, so it works while no manager runs.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_machines::operations;
use rudderpost_ssh::api::{ClaimPhase, MAINTENANCE_REQUEST, SSHHost, VISITED_BY};
use rudderpost_ssh::redfish::{Power, Redfish, Reset};
use serde_json::json;

use super::{follow, stored};
use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback, Target};

/// A control plane that runs answers within a few seconds.
const CLEARANCE_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Verb {
    /// Print On, Off or Changing
    Status,
    /// Switch it on
    On,
    /// Cut its power
    Off,
    /// Cut its power, and switch it on again
    Cycle,
}

#[derive(clap::Args)]
pub struct Args {
    verb: Verb,
    /// The SSHHost
    #[arg(value_name = "HOST", value_parser = flags::object_name)]
    name: String,
    /// Ask the operating system to shut down, in place of cutting the power
    #[arg(long)]
    soft: bool,
    /// Switch off a claimed host that is not in maintenance, even if that costs etcd's quorum
    #[arg(long)]
    force: bool,
    /// How long to wait for the BMC to confirm each change; 0 is for ever
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "5m")]
    timeout: Duration,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let (namespace, name) = (args.namespace.of(&target), &args.name);
    let host: SSHHost = target.get(namespace, name).await?;
    let settings = host
        .spec
        .bmc
        .as_ref()
        .with_context(|| format!("SSHHost {name} has no spec.bmc; give its address and credentials there"))?;
    let secret =
        Api::<Secret>::namespaced(target.client.clone(), namespace).get_opt(&settings.credentials_ref.name).await;
    let about = || format!("SSHHost {name}");
    let bmc = Redfish::new(settings, secret.map_err(|error| target.explain(error))?.as_ref()).with_context(about)?;
    let power = bmc.power().await.with_context(about)?;
    if args.verb == Verb::Status {
        return output::print(format!("{power:?}\n"));
    }

    target.announce();
    refuse_if_paused(&target, &host).await?;
    if args.verb != Verb::On && power != Power::Off {
        if !args.force {
            require_maintenance(&target, &host).await?;
        }
        if !args.yes && !output::confirm(&format!("Switch off SSHHost {name} through {}?", settings.address))? {
            bail!("nothing was changed");
        }
        // The question may have stood for hours.
        let host: SSHHost = target.get(namespace, name).await?;
        refuse_if_paused(&target, &host).await?;
        if !args.force {
            await_clearance(&target, &host).await?;
        }
        let reset = if args.soft { Reset::GracefulShutdown } else { Reset::ForceOff };
        switch(&bmc, reset, Power::Off, args.timeout).await.with_context(about)?;
    }
    if args.verb == Verb::Cycle || (args.verb == Verb::On && power != Power::On) {
        switch(&bmc, Reset::On, Power::On, args.timeout).await.with_context(about)?;
    }
    output::print(format!("SSHHost {name} is {}.\n", if args.verb == Verb::Off { "off" } else { "on" }))
}

async fn switch(bmc: &Redfish, reset: Reset, wanted: Power, patience: Duration) -> Result<()> {
    bmc.reset(reset).await?;
    let look = async || Ok((bmc.power().await? != wanted).then(|| format!("Waiting for the BMC to report {wanted:?}")));
    ensure!(
        follow::until_done(patience, look).await?,
        "the BMC has taken the order, and still does not report {wanted:?}"
    );
    Ok(())
}

async fn refuse_if_paused(target: &Target, host: &SSHHost) -> Result<()> {
    let Some(claim) = &host.spec.claim else { return Ok(()) };
    let (clusters, name) =
        (Api::<Cluster>::namespaced(target.client.clone(), &host.namespace().unwrap_or_default()), &claim.cluster);
    let is_paused =
        clusters.get_opt(name).await.map_err(|error| target.explain(error))?.is_some_and(|it| it.is_paused());
    ensure!(
        !is_paused,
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
        stored::machine(target, host).await?.filter(|it| operations::running(it, MAINTENANCE_REQUEST).is_ok());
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
        let machines = Api::<Machine>::namespaced(target.client.clone(), &host.namespace().unwrap_or_default());
        match machines.patch(machine.name(), &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            result => drop(result.map_err(|error| target.explain(error))?),
        }
        Ok(Some(String::new()))
    };
    let is_cleared = follow::until_done(CLEARANCE_PATIENCE, look).await?;
    ensure!(
        is_cleared,
        "nothing was changed, because the control plane has not said that it can do without SSHHost {}",
        host.name()
    );
    Ok(())
}
