//! `rudderpost host maintenance`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{Timestamp, Unit};
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::Conditioned;
use rudderpost_api::operation::Kind;
use rudderpost_ssh::api::{HostState, SSHHost};
use serde_json::json;

use super::{follow, stored};
use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback};

const LONGEST: Duration = Duration::from_hours(366 * 24);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Args {
    /// The SSHHost
    #[arg(value_name = "HOST", value_parser = flags::object_name)]
    name: String,
    /// How long from now it lasts, such as 2h. Give it again to extend it
    #[arg(long = "for", value_name = "DURATION", value_parser = length, group = "what")]
    length: Option<Duration>,
    /// What is being done, for `host list` to show
    #[arg(long, value_name = "TEXT", value_parser = flags::reason, conflicts_with = "end")]
    reason: Option<String>,
    /// End it. The Node is uncordoned once it is Ready
    #[arg(long, group = "what")]
    end: bool,
    /// Return once the request is stored
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for the drain, or for the Node to return; 0 is for ever
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "30m")]
    timeout: Duration,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

fn length(text: &str) -> Result<Duration, String> {
    let length = Some(flags::duration(text)?).filter(|length| (Duration::from_secs(1)..=LONGEST).contains(length));
    length.ok_or_else(|| "give between a second and 366d".into())
}

pub async fn run(args: Args) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    target.announce();
    let (namespace, name) = (args.namespace.of(&target), &args.name);
    let before: SSHHost = target.get(namespace, name).await?;
    let until = args.length.map(|length| Timestamp::now().checked_add(length)?.round(Unit::Second)).transpose()?;
    // An extension keeps the reason; a new maintenance does not inherit that of one which has run out.
    let kept = before.maintenance_until(Timestamp::now()).and_then(|_| before.spec.maintenance?.reason);
    let reason = args.reason.or(kept).filter(|reason| !reason.is_empty());
    let patch = json!({"spec": {"maintenance": until.map(|until| json!({"until": until, "reason": reason}))}});
    let params = PatchParams { field_manager: Some("rudderpost-maintenance".into()), ..Default::default() };
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace);
    hosts.patch(name, &params, &Patch::Merge(patch)).await.map_err(|error| target.explain(error))?;
    if args.no_wait {
        return output::print(match until {
            Some(_) => {
                format!("SSHHost {name} asks for maintenance. Leave it on until `host list` shows it in that state.\n")
            }
            None => format!("The maintenance of SSHHost {name} is ending.\n"),
        });
    }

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
        let machine = stored::machine(&target, &host).await?;
        let busy = machine.filter(|machine| machine.operation().is_some_and(|it| it.kind == Kind::Maintenance));
        Ok(busy.map(|machine| follow::blocker(&machine)).or(is_in.then(|| follow::blocker(&host))))
    };
    match (follow::until_done(args.timeout, look).await?, until) {
        (true, Some(until)) => {
            output::print(format!("SSHHost {name} is in maintenance until {until}, and may be switched off.\n"))
        }
        (true, None) => output::print(format!("The maintenance of SSHHost {name} is over.\n")),
        (false, Some(_)) => {
            bail!("SSHHost {name} is not in maintenance yet, so leave it on. The request stands; --end takes it back")
        }
        (false, None) => bail!("SSHHost {name} is not in service yet. Its Node is uncordoned once it is Ready"),
    }
}
