//! Takes a host out of service for a time, or brings it back.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{Timestamp, Unit};
use kube::api::{Patch, PatchParams};
use rudderpost_api::Conditioned;
use rudderpost_api::operation::Kind;
use rudderpost_ops_management::Target;
use rudderpost_ssh::api::{HostState, SSHHost};
use rudderpost_ssh::stored;
use serde_json::json;

use super::follow;

pub struct Request {
    /// `None` ends the maintenance.
    pub length: Option<Duration>,
    pub reason: Option<String>,
    /// How long to wait for the drain, or for the Node to return; 0 is for ever.
    pub wait: Option<Duration>,
}

/// Returns the time until which the maintenance lasts, unless it was ended.
pub async fn set(target: &Target, name: &str, args: Request) -> Result<Option<Timestamp>> {
    let namespace = &target.namespace;
    let before: SSHHost = target.get(namespace, name).await?;
    let until = args.length.map(|length| Timestamp::now().checked_add(length)?.round(Unit::Second)).transpose()?;
    // An extension keeps the reason; a new maintenance does not inherit that of one which has run out.
    let kept = before.maintenance_until(Timestamp::now()).and_then(|_| before.spec.maintenance?.reason);
    let reason = args.reason.or(kept).filter(|reason| !reason.is_empty());
    let patch = json!({"spec": {"maintenance": until.map(|until| json!({"until": until, "reason": reason}))}});
    let params = PatchParams { field_manager: Some("rudderpost-maintenance".into()), ..Default::default() };
    let hosts = target.api::<SSHHost>(namespace);
    hosts.patch(name, &params, &Patch::Merge(patch)).await.map_err(|error| target.explain(error))?;
    let Some(timeout) = args.wait else { return Ok(until) };

    let look = async || {
        let host: SSHHost = target.get(namespace, name).await?;
        let is_in = host.state() == HostState::Maintenance;
        if until.is_some() {
            host.maintenance_until(Timestamp::now())
                .context("the maintenance has been ended, or has run out, before it began")?;
            return Ok(
                (!is_in || host.observed_generation() != host.metadata.generation).then(|| follow::blocker(&host))
            );
        }
        let machine = stored::machine(&target.client, &host).await?;
        let busy = machine.filter(|machine| machine.operation().is_some_and(|it| it.kind == Kind::Maintenance));
        Ok(busy.map(|machine| follow::blocker(&machine)).or(is_in.then(|| follow::blocker(&host))))
    };
    match (follow::until_done(&target.ui, timeout, look).await?, until) {
        (true, _) => Ok(until),
        (false, Some(_)) => {
            bail!(
                "SSHHost {name} is not in maintenance yet, so leave it on. The request remains; pass --end to withdraw it"
            )
        }
        (false, None) => bail!("SSHHost {name} is not in service yet. Its Node is uncordoned once it is Ready"),
    }
}
